//! Relays whose converter or parser changes the values of arguments.

use serde_json::{Map, Value, json};

use super::{ALL, Blame, Deviation, Relay, Status, fails, symptom};
use crate::demo::request::refuse_if;
use crate::demo::scripted_model::Completion;

pub const RELAYS: &[Relay] = &[
    Relay {
        name: "fills-optionals",
        about: "Makes schemas strict, so that parameters which were left out arrive empty.",
        dialects: ALL,
        symptom: fails("arguments", "args-optional-filled"),
        deviation: Deviation::Reply(|request, completion| {
            let declared = request
                .tools
                .first()
                .and_then(|tool| tool.schema["properties"].as_object());
            fields(completion, |fields| {
                for (name, _) in declared
                    .into_iter()
                    .flatten()
                    .filter(|(_, schema)| schema["type"] == "string")
                {
                    fields.entry(name).or_insert(json!(""));
                }
            })
        }),
    },
    Relay {
        name: "drops-empty",
        about: "Deletes empty strings and nulls from arguments.",
        dialects: ALL,
        symptom: fails("arguments", "args-empty-lost"),
        deviation: Deviation::Reply(|_, completion| {
            fields(completion, |fields| {
                fields.retain(|_, value| !value.is_null() && value != "")
            })
        }),
    },
    Relay {
        name: "trips-on-empty-call",
        about: "In a stream, its parser loses the arguments of a call that follows one with none.",
        dialects: ALL,
        symptom: fails("arguments", "tool-input-never-streamed"),
        deviation: Deviation::Reply(|request, completion| {
            if let [first, second] = &mut completion.calls[..]
                && request.stream
                && first.arguments == "{}"
            {
                second.arguments = "{}".into();
            }
        }),
    },
    Relay {
        name: "leaks-empty-call",
        about: "Its parser gives up on a call with no arguments, and leaves the markup in the text.",
        dialects: ALL,
        symptom: fails("arguments", "call-leaked-as-text"),
        deviation: Deviation::Reply(|_, completion| {
            if completion.calls.iter().any(|call| call.arguments == "{}") {
                for call in std::mem::take(&mut completion.calls) {
                    completion.text += &format!("<tool_call>{}</tool_call>", call.name);
                }
            }
        }),
    },
    Relay {
        name: "drops-last-flag",
        about: "Its parser never sees the end of a boolean in last place.",
        dialects: ALL,
        symptom: fails("arguments", "args-last-lost"),
        deviation: Deviation::Reply(|_, completion| {
            fields(completion, |fields| {
                let last = fields
                    .iter()
                    .next_back()
                    .filter(|(_, value)| value.is_boolean());
                if let Some(name) = last.map(|(name, _)| name.clone()) {
                    fields.remove(&name);
                }
            })
        }),
    },
    Relay {
        name: "guesses-types",
        about: "Its parser reads any text as JSON if it can.",
        dialects: ALL,
        symptom: fails("arguments", "args-type-changed"),
        deviation: Deviation::Reply(|_, completion| {
            texts(completion, |text| {
                serde_json::from_str(text).unwrap_or(text.into())
            })
        }),
    },
    Relay {
        name: "trims-values",
        about: "Its parser trims the blanks around each value.",
        dialects: ALL,
        symptom: fails("arguments", "args-blanks-changed"),
        deviation: Deviation::Reply(|_, completion| texts(completion, |text| text.trim().into())),
    },
    Relay {
        name: "decodes-entities",
        about: "Its parser decodes XML entities.",
        dialects: ALL,
        symptom: fails("arguments", "args-markup-changed"),
        deviation: Deviation::Reply(|_, completion| {
            texts(completion, |text| {
                text.replace("&lt;", "<").replace("&amp;", "&").into()
            })
        }),
    },
    Relay {
        name: "cuts-at-markup",
        about: "Its parser ends a value at the first closing tag of its own markup.",
        dialects: ALL,
        symptom: fails("arguments", "args-markup-changed"),
        deviation: Deviation::Reply(|_, completion| {
            texts(completion, |text| text.split("</parameter>").next().into())
        }),
    },
    Relay {
        name: "refuses-markup",
        about: "Refuses a request with a closing tag of its own markup, without saying why.",
        dialects: ALL,
        symptom: fails("arguments", "args-value-refused"),
        deviation: Deviation::Request(|request| {
            refuse_if(
                request.body.to_string().contains("</parameter>"),
                400,
                "Bad request",
            )
        }),
    },
    Relay {
        name: "careless-model",
        about: "A correct relay whose model drops the zeros before a number, in prose too.",
        dialects: ALL,
        symptom: symptom("arguments", Status::Fail, "args-type-changed", Blame::Model),
        deviation: Deviation::Reply(|_, completion| {
            let calls = completion.calls.iter_mut().map(|call| &mut call.arguments);
            for text in calls.chain([&mut completion.text]) {
                *text = text.replace("\"007\"", "7");
            }
        }),
    },
];

fn fields(completion: &mut Completion, change: impl Fn(&mut Map<String, Value>)) {
    for call in &mut completion.calls {
        if let Ok(mut fields) = serde_json::from_str(&call.arguments) {
            change(&mut fields);
            call.arguments = Value::Object(fields).to_string();
        }
    }
}

fn texts(completion: &mut Completion, change: fn(&str) -> Value) {
    fields(completion, |fields| {
        for value in fields.values_mut() {
            if let Some(text) = value.as_str() {
                *value = change(text);
            }
        }
    })
}
