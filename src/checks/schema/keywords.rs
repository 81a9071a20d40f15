//! What MCP servers put in their schemas. `docs/checks.md` says where the list is from.

use serde_json::{Value, json};

pub struct Keyword {
    pub name: &'static str,
    /// By which an error may name it.
    pub words: &'static [&'static str],
    pub place: Place,
}

pub enum Place {
    /// A required field of this name. Its schema allows only the value that it is given.
    Hiding(&'static str, fn(only: Value, value: &str) -> Value),
    /// An optional field, which must only be accepted.
    Field(&'static str, &'static str),
    /// A keyword of the root, and its value.
    Root(&'static str, &'static str),
}

pub const REF: &str = "$ref with $defs";
pub const CONST: &str = "const";

const fn keyword(name: &'static str, words: &'static [&'static str], place: Place) -> Keyword {
    Keyword { name, words, place }
}

#[rustfmt::skip]
pub const KEYWORDS: &[Keyword] = {
    use Place::{Field, Hiding, Root};
    &[
        keyword(REF, &["$ref", "$defs"], Hiding("place", |_, _| json!({"$ref": "#/$defs/Place"}))),
        keyword("oneOf", &["oneOf", "one_of"], Hiding("channel", |only, _| json!({"oneOf": [only, {"type": "boolean"}]}))),
        keyword("anyOf", &["anyOf", "any_of"], Hiding("level", |only, _| json!({"anyOf": [only, {"type": "null"}]}))),
        keyword("a list of types", &["start list"], Hiding("owner", |_, value| json!({"type": ["string", "null"], "enum": [value]}))),
        keyword(CONST, &["const"], Hiding("version", |_, value| json!({"type": "string", "const": value}))),
        keyword("a property named pattern", &[], Hiding("pattern", |only, _| only)),
        keyword("a property named format", &[], Hiding("format", |only, _| only)),
        keyword("a property named title", &[], Hiding("title", |only, _| only)),
        keyword("$schema", &["$schema"], Root("$schema", r#""https://json-schema.org/draft/2020-12/schema""#)),
        keyword("additionalProperties: false", &["additionalProperties"], Root("additionalProperties", "false")),
        keyword("title", &["title"], Root("title", r#""Report""#)),
        keyword("default", &["default"], Field("unit", r#"{"type": "string", "default": "celsius"}"#)),
        keyword("a default of null", &["default"], Field("cursor", r#"{"type": "string", "default": null}"#)),
        keyword("minimum and maximum", &["minimum", "maximum"], Field("depth", r#"{"type": "integer", "minimum": -9007199254740991, "maximum": 9007199254740991}"#)),
        keyword("exclusiveMinimum", &["exclusiveMinimum"], Field("width", r#"{"type": "number", "exclusiveMinimum": 0}"#)),
        keyword("exclusiveMaximum", &["exclusiveMaximum"], Field("height", r#"{"type": "number", "exclusiveMaximum": 1000}"#)),
        keyword("minLength and maxLength", &["minLength", "maxLength"], Field("author", r#"{"type": "string", "minLength": 1, "maxLength": 80}"#)),
        keyword("minItems and maxItems", &["minItems", "maxItems"], Field("tags", r#"{"type": "array", "items": {"type": "string"}, "minItems": 1, "maxItems": 5}"#)),
        keyword("pattern", &["pattern"], Field("slug", r#"{"type": "string", "pattern": "^[a-z0-9_-]+$"}"#)),
        keyword("a pattern with no anchors", &["pattern"], Field("selector", r#"{"type": "string", "pattern": "[a-z]+=\\S+"}"#)),
        keyword("a pattern with a lookahead", &["pattern", "lookaround"], Field("email", r#"{"type": "string", "pattern": "^(?!\\.)[a-z0-9.]+@[a-z0-9.]+$"}"#)),
        keyword("a pattern with \\d", &["pattern"], Field("day", r#"{"type": "string", "pattern": "^\\d{4}-\\d{2}$"}"#)),
        keyword("a large maxLength", &["maxLength"], Field("summary", r#"{"type": "object", "properties": {"text": {"type": "string", "maxLength": 10000}}}"#)),
        keyword("format: uri", &["format"], Field("link", r#"{"type": "string", "format": "uri"}"#)),
        keyword("format: uuid", &["format"], Field("parent", r#"{"type": "string", "format": "uuid"}"#)),
        keyword("format: date-time", &["format"], Field("since", r#"{"type": "string", "format": "date-time"}"#)),
        keyword("format: int32", &["format"], Field("size", r#"{"type": "integer", "format": "int32"}"#)),
        keyword("an object with no properties", &["non-empty"], Field("extra", r#"{"type": "object"}"#)),
        keyword("additionalProperties: true", &["additionalProperties"], Field("options", r#"{"type": "object", "properties": {"mode": {"type": "string"}}, "additionalProperties": true}"#)),
        keyword("additionalProperties as a schema", &["additionalProperties"], Field("labels", r#"{"type": "object", "properties": {"team": {"type": "string"}}, "additionalProperties": {"type": "string"}}"#)),
        keyword("propertyNames", &["propertyNames"], Field("headers", r#"{"type": "object", "properties": {"accept": {"type": "string"}}, "propertyNames": {"type": "string"}}"#)),
        keyword("an empty required", &["required"], Field("filter", r#"{"type": "object", "properties": {"word": {"type": "string"}}, "required": []}"#)),
        keyword("a field with no type", &[], Field("payload", "{}")),
        keyword("a property named type", &[], Field("type", r#"{"type": "string"}"#)),
        keyword("a property named properties", &[], Field("properties", r#"{"type": "string"}"#)),
        keyword("deprecated", &["deprecated"], Field("legacy", r#"{"type": "string", "deprecated": true}"#)),
        keyword("examples", &["examples"], Field("country", r#"{"type": "string", "examples": ["CN"]}"#)),
        keyword("allOf", &["allOf", "all_of"], Field("topic", r#"{"allOf": [{"type": "string"}]}"#)),
        keyword("patternProperties", &["patternProperties"], Field("variables", r#"{"type": "object", "properties": {"HOME": {"type": "string"}}, "patternProperties": {"^.*$": {"type": "string"}}}"#)),
        keyword("uniqueItems", &["uniqueItems"], Field("readers", r#"{"type": "array", "items": {"type": "string"}, "uniqueItems": true}"#)),
        keyword("prefixItems", &["prefixItems"], Field("point", r#"{"type": "array", "prefixItems": [{"type": "number"}], "items": {"type": "number"}}"#)),
        keyword("multipleOf", &["multipleOf"], Field("step", r#"{"type": "integer", "multipleOf": 5}"#)),
        keyword("an enum of numbers", &["enum"], Field("priority", r#"{"type": "integer", "enum": [1, 2, 3]}"#)),
        keyword("nullable", &["nullable"], Field("comment", r#"{"type": "string", "nullable": true}"#)),
        keyword("readOnly", &["readOnly"], Field("serial", r#"{"type": "string", "readOnly": true}"#)),
        keyword("$comment", &["$comment"], Field("source", r#"{"type": "string", "$comment": "Kept for older callers."}"#)),
        keyword("$id", &["$id"], Field("kind", r#"{"type": "string", "$id": "urn:report:kind"}"#)),
        keyword("writeOnly", &["writeOnly"], Field("remark", r#"{"type": "string", "writeOnly": true}"#)),
        keyword("contentEncoding", &["contentEncoding"], Field("attachment", r#"{"type": "string", "contentEncoding": "base64"}"#)),
        keyword("contains", &["\"contains"], Field("roles", r#"{"type": "array", "items": {"type": "string"}, "contains": {"type": "string"}}"#)),
        keyword("dependentRequired", &["dependentRequired"], Field("span", r#"{"type": "object", "properties": {"from": {"type": "string"}, "to": {"type": "string"}}, "dependentRequired": {"to": ["from"]}}"#)),
        keyword("unevaluatedProperties", &["unevaluatedProperties"], Field("style", r#"{"type": "object", "properties": {"font": {"type": "string"}}, "unevaluatedProperties": false}"#)),
        keyword("a vendor's x- keyword", &["x-order"], Field("group", r#"{"type": "string", "x-order": 1}"#)),
        keyword("an unknown keyword, ref", &["\"ref\""], Field("option", r#"{"type": "string", "ref": "Option"}"#)),
    ]
};
