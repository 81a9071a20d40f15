//! Holds a call's arguments to the schema that a real client declared.

use boon::{Compiler, ErrorKind, Schemas, SchemeUrlLoader, ValidationError};
use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::{Value, json};

use crate::text::excerpt;

const LOCATION: &str = "tool:/schema";

/// In the schema's words alone, since the values are the user's. A schema that is itself invalid
/// proves nothing.
pub fn breach(mut schema: Value, arguments: &Value) -> Option<String> {
    normalise(&mut schema);
    let mut compiler = Compiler::new();
    // With no loader, a `$ref` reads no file.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    compiler.add_resource(LOCATION, schema.clone()).ok()?;
    let mut schemas = Schemas::new();
    let root = compiler.compile(LOCATION, &mut schemas).ok()?;
    let error = schemas.validate(arguments, root).err()?;
    describe(&error, &schema, arguments)
}

fn describe(error: &ValidationError, schema: &Value, arguments: &Value) -> Option<String> {
    let (_, place) = error.schema_url.split_once('#')?;
    let place = percent_decode_str(place).decode_utf8_lossy();
    // Gemini's older schemas allow null in a way of their own.
    // The schemas above count too, since the error of a lone branch stands for its parent's.
    let ends = place
        .match_indices('/')
        .map(|(end, _)| end)
        .chain([place.len()]);
    let mut enclosing = ends.filter_map(|end| schema.pointer(&place[..end]));
    let is_nullable = enclosing.any(|each| each["nullable"] == true);
    let value = arguments.pointer(&error.instance_location.to_string());
    if is_nullable && value.is_some_and(Value::is_null) {
        return None;
    }
    match &error.kind {
        ErrorKind::Schema { .. } | ErrorKind::Group | ErrorKind::Reference { .. } => {
            let mut causes = error.causes.iter();
            causes.find_map(|cause| describe(cause, schema, arguments))
        }
        ErrorKind::RefCycle { .. } => None,
        ErrorKind::Required { want } => {
            let name = json!(want.first()?).to_string();
            Some(format!("the required {} is missing", excerpt(&name, 80)))
        }
        kind => {
            let rule = match kind.keyword_path() {
                Some(keyword) => format!("{place}/{keyword}"),
                None => place.into(),
            };
            Some(format!(
                "the arguments break the rule at {}",
                excerpt(&rule, 160)
            ))
        }
    }
}

/// Lowers Gemini's types, which are in capitals, and drops the rules that could raise a false alarm.
fn normalise(schema: &mut Value) {
    let keywords = match schema {
        Value::Object(keywords) => keywords,
        Value::Array(schemas) => return schemas.iter_mut().for_each(normalise),
        _ => return,
    };
    keywords.retain(|keyword, value| match (keyword.as_str(), value) {
        // Clients take a format as a hint, and 0.3 is no multiple of 0.1 in floating point.
        ("format" | "multipleOf", _) => false,
        // One look-ahead would void the whole schema, and `\s` is wider in JavaScript.
        ("pattern", Value::String(pattern)) => {
            !pattern.contains(r"\s") && Regex::new(pattern).is_ok()
        }
        // Under these, a dropped rule would make the schema stricter.
        ("not" | "if" | "maxContains" | "unevaluatedProperties" | "unevaluatedItems", _) => false,
        _ => true,
    });
    // So it would under `oneOf`, where a second branch could come to fit.
    if let Some(branches) = keywords.remove("oneOf") {
        keywords.entry("anyOf").or_insert(branches);
    }
    for (keyword, value) in keywords.iter_mut() {
        match (keyword.as_str(), value) {
            ("type", Value::String(kind)) => kind.make_ascii_lowercase(),
            ("enum" | "const" | "dependentRequired", _) => {}
            (
                "properties" | "patternProperties" | "$defs" | "definitions",
                Value::Object(named),
            ) => {
                named.values_mut().for_each(normalise);
            }
            (_, value) => normalise(value),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn breach_of(property: Value, value: Value) -> Option<String> {
        let schema = json!({
            "$schema": "http://json-schema.org/draft-07/schema#",
            "type": "object",
            "properties": {"format": property},
            "definitions": {"note": {"type": "object", "required": ["text"]}},
        });
        breach(schema, &json!({"format": value}))
    }

    #[test]
    fn a_breach_is_named_by_its_rule() {
        let of_type = "the arguments break the rule at /properties/format/type";
        for (property, value, expected) in [
            (json!({"type": "STRING"}), json!(1), of_type),
            (
                json!({"type": "string", "nullable": true}),
                json!(1),
                of_type,
            ),
            (
                json!({"type": "string", "pattern": "^(?!a)"}),
                json!(1),
                of_type,
            ),
            (
                json!({"$ref": "#/definitions/note"}),
                json!({}),
                "the required \"text\" is missing",
            ),
        ] {
            assert_eq!(breach_of(property, value).as_deref(), Some(expected));
        }
    }

    #[test]
    fn what_clients_accept_is_no_breach() {
        for (property, value) in [
            (json!({"type": "string", "format": "uri"}), json!("a b")),
            (json!({"multipleOf": 0.1}), json!(0.3)),
            (
                json!({"type": "STRING", "enum": ["a"], "nullable": true}),
                Value::Null,
            ),
            (
                json!({"anyOf": [{"type": "string"}], "nullable": true}),
                Value::Null,
            ),
            (json!({"const": "a", "nullable": true}), Value::Null),
            (
                json!({"allOf": [{"$ref": "#/definitions/note"}], "nullable": true}),
                Value::Null,
            ),
            (
                json!({"oneOf": [{"pattern": "^(?!/)"}, {"pattern": "^/"}]}),
                json!("/x"),
            ),
            (json!({"not": {"multipleOf": 3}}), json!(10)),
            (json!({"pattern": r"^\s$"}), json!("\u{3000}")),
            (json!({"type": "integer"}), json!(2.0)),
            (json!({"$ref": "#/properties/format"}), json!(1)),
        ] {
            assert_eq!(breach_of(property, value), None);
        }
    }

    #[test]
    fn a_reference_reads_no_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "false").unwrap();
        let reference = url::Url::from_file_path(file.path()).unwrap();
        assert_eq!(
            breach_of(json!({"$ref": reference.as_str()}), json!(1)),
            None
        );
    }
}
