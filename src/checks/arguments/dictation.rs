//! The arguments that are dictated. A parser that streams sees a value end only when the next begins, so
//! each JSON type stands last in one of them.

use serde_json::{Value, json};

use crate::checks::weather::fresh_code;
use crate::model::{Conversation, Tool};

const AWKWARD: [&str; 4] = [
    "北京今天天气晴朗，上海明天有小雨，请记得带伞。🌤️🚄🎉",
    "She said \"hello\" and saved it as C:\\Users\\me\\notes.txt.",
    "第二行：故宫、长城、外滩、豫园，一个都不能少。🐼🥟",
    "Bookkeeper Mississippi 1000000 {\"a\": [1, 2]} — café naïve.",
];

pub struct Dictation {
    pub tool: &'static str,
    pub arguments: Value,
    /// Declared, and to be left out. Only the types of these values count.
    optional: Value,
    /// Fields that may be null and are not. A parser that looks for one plain type finds none.
    nullable: &'static [&'static str],
}

pub fn all() -> [Dictation; 6] {
    let lines = (1..=8).map(|number| format!("{number}. {}", AWKWARD[number % AWKWARD.len()]));
    [
        Dictation::new(
            "save_note",
            json!({
                "title": format!("Trip {}", fresh_code()),
                "details": {"tags": ["travel", "天气"], "days": 3, "urgent": true, "stops": [{"name": "Bund", "hours": 2.5}]},
                "text": lines.collect::<Vec<_>>().join("\n"),
            }),
        ),
        Dictation {
            optional: json!({"pages": "", "limit": 0, "raw": false, "columns": []}),
            ..Dictation::new(
                "read_file",
                json!({"path": "notes/trip.txt", "scale": -0.25, "offset": 1_048_576}),
            )
        },
        Dictation::new(
            "edit_file",
            json!({"old_text": "    if ready:\n\t\tstart()\n", "new_text": "", "anchor": "\n end  ", "separator": " ", "replace_all": true}),
        ),
        Dictation {
            nullable: &["reviewer", "estimate"],
            ..Dictation::new(
                "update_ticket",
                json!({"ticket": "T-17", "reviewer": "Li Wei", "estimate": 3, "labels": [], "fields": {}, "votes": 0,
                    "is_open": false, "owner": null, "room": "B4", "due": null}),
            )
        },
        Dictation::new(
            "fill_form",
            json!({"zip": "10115", "pin": "007", "version": "1.10", "answer": "true", "surname": "null",
                "range": "[1, 2]", "snippet": "{\"a\": 1}", "choices": ["2", "false", "third"]}),
        ),
        Dictation::new(
            "save_page",
            json!({
                "html": "<p class=\"a\">x &lt; y &amp;&amp; y > z</p><!-- end -->",
                "template": "<think>plan</think> <parameter name=\"p\">value</parameter> done",
                "script": "print(\"a\\nb\\u0041\", `$HOME`, r\"\\d+\")",
                "margins": {"top": 1, "side": {"left": 2.5}},
            }),
        ),
    ]
}

impl Dictation {
    pub fn new(tool: &'static str, arguments: Value) -> Self {
        Self {
            tool,
            arguments,
            optional: json!({}),
            nullable: &[],
        }
    }

    pub fn conversation(&self) -> Conversation {
        self.dictating(&self.arguments)
    }

    /// Tells a value that is refused from a schema that is.
    pub fn with_bland_values(&self) -> Conversation {
        self.dictating(&bland(&self.arguments))
    }

    fn dictating(&self, arguments: &Value) -> Conversation {
        let tool = &self.tool;
        let mut schema = schema_of(&self.arguments);
        for (name, example) in self.optional.as_object().into_iter().flatten() {
            schema["properties"][name] = schema_of(example);
            schema["properties"][name]["description"] =
                "Optional. Leave it out unless it is asked for.".into();
        }
        for &name in self.nullable {
            let field = &mut schema["properties"][name];
            *field = json!({"anyOf": [field, {"type": "null"}]});
        }
        let prompt = format!(
            "Call the {tool} tool once, with exactly these arguments and no others:\n\n```json\n{arguments}\n```"
        );
        let description = format!("Does what its name says: {}.", tool.replace('_', " "));
        Conversation::new(prompt, vec![Tool::new(*tool, description, schema)])
    }
}

/// A value that fits the same schema, with nothing in it that is empty or odd.
fn bland(value: &Value) -> Value {
    match value {
        Value::Object(fields) if fields.is_empty() => json!({"note": "plain"}),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| (name.clone(), bland(value)))
            .collect(),
        Value::Array(items) => json!([bland(items.first().unwrap_or(&Value::Null))]),
        Value::Number(_) => json!(1),
        Value::Bool(_) => json!(true),
        Value::String(_) | Value::Null => json!("plain"),
    }
}

/// Every field is required, so that no model leaves one out by choice.
fn schema_of(value: &Value) -> Value {
    match value {
        Value::Object(fields) if fields.is_empty() => {
            json!({"type": "object", "properties": {"note": {"type": "string"}}})
        }
        Value::Object(fields) => {
            let properties: Value = fields
                .iter()
                .map(|(name, value)| (name.clone(), schema_of(value)))
                .collect();
            json!({"type": "object", "properties": properties, "required": fields.keys().collect::<Vec<_>>()})
        }
        Value::Array(items) => {
            json!({"type": "array", "items": items.first().map_or(json!({"type": "string"}), schema_of)})
        }
        Value::Number(number) if number.is_f64() => json!({"type": "number"}),
        Value::Number(_) => json!({"type": "integer"}),
        Value::Bool(_) => json!({"type": "boolean"}),
        Value::String(_) => json!({"type": "string"}),
        Value::Null => json!({"anyOf": [{"type": "string"}, {"type": "null"}]}),
    }
}
