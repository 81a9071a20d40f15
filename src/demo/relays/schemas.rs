//! Relays that refuse or strip parts of a tool's schema.

use serde_json::Value;

use super::{ALL, Blame, Deviation, Gemini, Relay, Responses, Status, fails, strip, symptom};
use crate::demo::request::{Request, refuse_if};

pub const RELAYS: &[Relay] = &[
    Relay {
        name: "refuses-refs",
        about: "Its upstream does not know $ref.",
        dialects: ALL,
        symptom: fails("schema", "schema-keyword-rejected"),
        deviation: Deviation::Request(|request| {
            refuse_if(
                request
                    .tools
                    .iter()
                    .any(|tool| tool.schema.to_string().contains("$ref")),
                400,
                "Invalid schema for function",
            )
        }),
    },
    Relay {
        name: "strips-defs",
        about: "Removes $defs and leaves $ref dangling.",
        dialects: ALL,
        symptom: fails("schema", "schema-silently-stripped"),
        deviation: Deviation::Request(|request| {
            strip(request, "$defs");
            Ok(())
        }),
    },
    Relay {
        name: "eats-pattern",
        about: "Removes the pattern keyword, and any property of that name.",
        dialects: ALL,
        symptom: fails("schema", "schema-silently-stripped"),
        deviation: Deviation::Request(|request| {
            strip(request, "pattern");
            Ok(())
        }),
    },
    Relay {
        name: "ignores-json-schema",
        about: "Reads only the older of the two schema fields.",
        dialects: &[Gemini],
        symptom: fails("fragments", "gemini-schema-field-ignored"),
        deviation: Deviation::Request(|request| {
            if request.body.to_string().contains("parametersJsonSchema") {
                for tool in &mut request.tools {
                    tool.schema = Value::Null;
                }
            }
            Ok(())
        }),
    },
    Relay {
        name: "refuses-deprecated",
        about: "Its upstream does not know the keyword deprecated, and names it.",
        dialects: ALL,
        symptom: fails("schema", "schema-keyword-rejected"),
        deviation: Deviation::Request(|request| {
            refuse_if(
                holds(request, "\"deprecated\""),
                400,
                "Invalid JSON payload received. Unknown name \"deprecated\" at 'tools[0].function_declarations[0].parameters'",
            )
        }),
    },
    Relay {
        name: "refuses-two-keywords",
        about: "Refuses propertyNames and exclusiveMinimum, without saying why.",
        dialects: ALL,
        symptom: fails("schema", "schema-keyword-rejected"),
        deviation: Deviation::Request(|request| {
            refuse_if(
                holds(request, "propertyNames") || holds(request, "exclusiveMinimum"),
                400,
                "Bad request",
            )
        }),
    },
    Relay {
        name: "needs-items",
        about: "Refuses an array with no items, as OpenAI's Chat API does.",
        dialects: ALL,
        symptom: symptom(
            "schema",
            Status::Warn,
            "schema-loose-rejected",
            Blame::Unknown,
        ),
        deviation: Deviation::Request(|request| {
            refuse_if(
                holds(request, r#"{"type":"array"}"#),
                400,
                "Invalid schema for function: array schema missing items",
            )
        }),
    },
    Relay {
        name: "needs-properties",
        about: "Refuses a schema whose root has no properties, as OpenAI's Chat API does.",
        dialects: ALL,
        symptom: symptom(
            "schema",
            Status::Warn,
            "schema-loose-rejected",
            Blame::Unknown,
        ),
        deviation: Deviation::Request(|request| {
            let is_bare = request
                .tools
                .iter()
                .any(|tool| tool.schema["type"] == "object" && tool.schema["properties"].is_null());
            refuse_if(
                is_bare,
                400,
                "Invalid schema for function 'count_tables': In context=(), object schema missing properties.",
            )
        }),
    },
    Relay {
        name: "needs-root-type",
        about: "Refuses a schema whose root has no type, which Codex can send.",
        dialects: &[Responses],
        symptom: symptom(
            "schema",
            Status::Warn,
            "schema-loose-rejected",
            Blame::Unknown,
        ),
        deviation: Deviation::Request(|request| {
            let is_untyped = request
                .tools
                .iter()
                .any(|tool| tool.schema.is_object() && tool.schema["type"].is_null());
            refuse_if(
                is_untyped,
                400,
                "Invalid schema for function: schema must be a JSON Schema of 'type: \"object\"', got 'type: null'",
            )
        }),
    },
];

fn holds(request: &Request, text: &str) -> bool {
    request
        .tools
        .iter()
        .any(|tool| tool.schema.to_string().contains(text))
}
