//! Single changes to a tool's definition that might get it accepted.

use std::fmt;

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use crate::model::Tool;

const LONGEST_NAME: usize = 64;
const LONGEST_DESCRIPTION: usize = 1024;
/// Every provider takes these. `$defs` is removed together with `$ref`.
const PLAIN_KEYWORDS: [&str; 7] = [
    "type",
    "properties",
    "required",
    "description",
    "items",
    "$defs",
    "definitions",
];
const OFTEN_REFUSED: [&str; 8] = [
    "$ref",
    "oneOf",
    "allOf",
    "anyOf",
    "patternProperties",
    "propertyNames",
    "const",
    "exclusiveMinimum",
];
/// Their keys are names, and their values schemas.
const SCHEMA_MAPS: [&str; 5] = [
    "properties",
    "$defs",
    "definitions",
    "patternProperties",
    "dependentSchemas",
];
const DATA_KEYWORDS: [&str; 5] = ["enum", "const", "default", "examples", "required"];

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Edit {
    ShortenName,
    ShortenDescription,
    AddItems,
    AddObjectType,
    AddProperties,
    SingleType,
    Remove(String),
}

impl Edit {
    /// The edits that would change this tool.
    pub fn for_tool(tool: &Tool) -> Vec<Self> {
        let mut keywords = IndexSet::new();
        visit(&mut tool.schema.clone(), &mut |schema| {
            keywords.extend(schema.keys().cloned())
        });
        keywords.retain(|keyword| !PLAIN_KEYWORDS.contains(&keyword.as_str()));
        keywords.sort_by_key(|keyword| !OFTEN_REFUSED.contains(&keyword.as_str()));
        let repairs = [
            Self::ShortenName,
            Self::AddItems,
            Self::AddObjectType,
            Self::AddProperties,
            Self::ShortenDescription,
            Self::SingleType,
        ];
        let repairs = repairs
            .into_iter()
            .filter(|edit| edit.apply(tool.clone()) != *tool);
        repairs
            .chain(keywords.into_iter().map(Self::Remove))
            .collect()
    }

    pub fn apply(&self, mut tool: Tool) -> Tool {
        let shorten = |text: &mut String, length| text.truncate(text.floor_char_boundary(length));
        match self {
            Self::ShortenName => shorten(&mut tool.name, LONGEST_NAME),
            Self::ShortenDescription => shorten(&mut tool.description, LONGEST_DESCRIPTION),
            Self::AddObjectType => tool.schema["type"] = "object".into(),
            _ => visit(&mut tool.schema, &mut |schema| self.apply_to(schema)),
        }
        tool
    }

    fn apply_to(&self, schema: &mut Map<String, Value>) {
        let kind = schema.get("type").cloned().unwrap_or_default();
        match self {
            Self::AddItems if kind == "array" => {
                _ = schema.entry("items").or_insert(json!({"type": "string"}))
            }
            Self::AddProperties if kind == "object" => {
                _ = schema.entry("properties").or_insert(json!({}))
            }
            Self::SingleType if kind.is_array() => schema["type"] = kind[0].clone(),
            Self::Remove(keyword) => {
                let also: &[&str] = if keyword == "$ref" {
                    &["$defs", "definitions"]
                } else {
                    &[]
                };
                schema.retain(|name, _| name != keyword && !also.contains(&name.as_str()));
                if schema.is_empty() {
                    schema.insert("type".into(), "string".into());
                }
            }
            _ => {}
        }
    }

    /// Whether first-party APIs refuse the unedited tool too.
    pub fn mends_invalid_tool(&self) -> bool {
        matches!(
            self,
            Self::ShortenName | Self::AddItems | Self::AddObjectType
        )
    }

    pub fn is_named_in(&self, error: &str) -> bool {
        match self {
            Self::Remove(keyword) => error
                .split(|c: char| !c.is_alphanumeric() && c != '$')
                .any(|word| word == keyword),
            _ => false,
        }
    }
}

impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::ShortenName => {
                write!(
                    f,
                    "shorten the server's or the tool's name, to {LONGEST_NAME} characters together"
                )
            }
            Self::ShortenDescription => {
                write!(
                    f,
                    "shorten its description to {LONGEST_DESCRIPTION} characters"
                )
            }
            Self::AddItems => write!(f, "give every array `items`"),
            Self::AddObjectType => write!(f, "give its schema the type \"object\""),
            Self::AddProperties => write!(f, "give every object `properties`"),
            Self::SingleType => write!(f, "give each `type` one value, not a list"),
            Self::Remove(keyword) if keyword == "$ref" => write!(f, "inline each `$ref`"),
            Self::Remove(keyword) => write!(f, "remove `{keyword}` from its schema"),
        }
    }
}

/// Visits every schema within a schema, but not property names or example data.
fn visit(schema: &mut Value, each: &mut impl FnMut(&mut Map<String, Value>)) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(|schema| visit(schema, each)),
        Value::Object(fields) => {
            each(fields);
            for (keyword, value) in fields {
                match value {
                    Value::Object(named) if SCHEMA_MAPS.contains(&keyword.as_str()) => {
                        for schema in named.values_mut() {
                            visit(schema, each);
                        }
                    }
                    _ if DATA_KEYWORDS.contains(&keyword.as_str()) => {}
                    _ => visit(value, each),
                }
            }
        }
        _ => {}
    }
}
