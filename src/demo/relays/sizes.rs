//! Relays that work only while calls and histories are small.

use std::time::Duration;

use super::{
    ALL, Blame, Chat, Deviation, FRAGMENTED, Gemini, Messages, Relay, Responses, Status, fails,
    symptom, warns,
};
use crate::demo::request::{Item, Request, each, refuse_if};

const LONGEST_ARGUMENTS: usize = 9_000;
const MOST_ITEMS: usize = 20;

pub const RELAYS: &[Relay] = &[
    Relay {
        name: "empties-long-calls",
        about: "Passes long arguments on as {}.",
        dialects: ALL,
        symptom: fails("size", "long-call-lost"),
        deviation: Deviation::Reply(|_, completion| {
            for call in completion
                .calls
                .iter_mut()
                .filter(|call| call.arguments.len() > LONGEST_ARGUMENTS)
            {
                call.arguments = "{}".into();
            }
        }),
    },
    Relay {
        name: "cuts-long-calls",
        about: "Cuts long arguments in the middle of their JSON.",
        dialects: FRAGMENTED,
        symptom: fails("size", "long-call-lost"),
        deviation: Deviation::Reply(|_, completion| {
            for call in &mut completion.calls {
                call.arguments
                    .truncate(call.arguments.floor_char_boundary(LONGEST_ARGUMENTS));
            }
        }),
    },
    Relay {
        name: "shortens-long-values",
        about: "Cuts a long value, and repairs the JSON around it.",
        dialects: ALL,
        symptom: fails("size", "long-call-lost"),
        deviation: Deviation::Reply(|_, completion| {
            for call in &mut completion.calls {
                if let Some(at) = call.arguments.find("\\n100. The") {
                    call.arguments.replace_range(at.., "\\n100. T\"}");
                }
            }
        }),
    },
    Relay {
        name: "holds-long-calls",
        about: "Sends nothing of a long call until it has ended.",
        dialects: FRAGMENTED,
        symptom: warns("size", "long-call-held"),
        deviation: Deviation::HoldsLong(Duration::from_millis(5_200)),
    },
    Relay {
        name: "rewrites-late-ids",
        about: "Rewrites the ids of calls, but not of results, once a history is long.",
        dialects: ALL,
        symptom: fails("size", "long-history-refused"),
        deviation: Deviation::Request(|request| {
            for item in request.history.iter_mut().skip(MOST_ITEMS) {
                if let Item::Call { id, .. } = item {
                    id.insert_str(0, "gw_");
                }
            }
            Ok(())
        }),
    },
    Relay {
        name: "small-bodies",
        about: "A proxy before it takes only small requests.",
        dialects: ALL,
        symptom: fails("size", "long-history-refused"),
        deviation: Deviation::Request(|request| {
            refuse_if(is_large(request), 413, "Request Entity Too Large")
        }),
    },
    Relay {
        name: "trims-history",
        about: "Silently keeps only the latest turns.",
        dialects: ALL,
        symptom: fails("size", "long-history-cut"),
        deviation: Deviation::Request(|request| {
            let excess = request.history.len().saturating_sub(MOST_ITEMS);
            if excess > 0 {
                // From the first call to a later result, so that the rest still pairs up.
                request.history.drain(1..=excess / 2 * 2);
            }
            Ok(())
        }),
    },
    Relay {
        name: "empties-old-results",
        about: "Empties the results that came before the user's latest message.",
        dialects: ALL,
        symptom: fails("size", "tool-history-dropped"),
        deviation: Deviation::Request(|request| {
            let is_user = |item: &Item| matches!(item, Item::User(_));
            let latest = request.history.iter().rposition(is_user).unwrap_or(0);
            for item in &mut request.history[..latest] {
                if let Item::Result { parts, .. } = item {
                    parts.clear();
                }
            }
            Ok(())
        }),
    },
    Relay {
        name: "parses-json-results",
        about: "Parses a JSON result for Gemini, which takes its $ref for a reference.",
        dialects: ALL,
        symptom: warns("size", "history-form-refused"),
        deviation: Deviation::Request(|request| {
            let mut results = request.history.iter().filter_map(Item::result);
            refuse_if(
                results.any(|result| result.contains("\"$ref\"")),
                400,
                "The referenced name `#/$defs/Page` in function_response.response does not match to a display_name in the function_response.parts.",
            )
        }),
    },
    Relay {
        name: "splits-outputs",
        about: "Leaves a developer message between parallel outputs, where its upstream takes none.",
        dialects: &[Responses],
        symptom: warns("size", "history-form-refused"),
        deviation: Deviation::Request(|request| {
            let items: Vec<_> = each(&request.body["input"]).collect();
            let is_split = items.windows(2).any(|pair| {
                pair[0]["role"] == "developer" && pair[1]["type"] == "function_call_output"
            });
            refuse_if(is_split, 400, "No tool output found for tool call")
        }),
    },
    Relay {
        name: "parses-old-arguments",
        about: "Parses the arguments of each call in the history, and crashes on any that were cut.",
        dialects: &[Responses],
        symptom: warns("size", "history-form-refused"),
        deviation: Deviation::Request(|request| {
            let mut arguments =
                each(&request.body["input"]).filter_map(|item| item["arguments"].as_str());
            refuse_if(
                arguments.any(|text| serde_json::from_str::<serde_json::Value>(text).is_err()),
                500,
                "Failed to parse tool call arguments as JSON: unexpected end of input",
            )
        }),
    },
    Relay {
        name: "wants-alternation",
        about: "Does not join two assistant messages in a row, which its upstream refuses.",
        dialects: &[Messages],
        symptom: warns("size", "history-form-refused"),
        deviation: Deviation::Request(|request| {
            let is_assistant: Vec<_> = each(&request.body["messages"])
                .map(|message| message["role"] == "assistant")
                .collect();
            refuse_if(
                is_assistant.windows(2).any(|pair| pair == [true, true]),
                400,
                "Improperly formed request.",
            )
        }),
    },
    Relay {
        name: "wants-calls-last",
        about: "Cannot convert a message in which text follows a call.",
        dialects: &[Messages],
        symptom: warns("size", "history-form-refused"),
        deviation: Deviation::Request(|request| {
            let has_text_after_call = each(&request.body["messages"]).any(|message| {
                let mut rest =
                    each(&message["content"]).skip_while(|block| block["type"] != "tool_use");
                rest.any(|block| block["type"] == "text")
            });
            refuse_if(has_text_after_call, 400, "Improperly formed request.")
        }),
    },
    Relay {
        name: "wants-message-ids",
        about: "Takes an earlier answer only with an id, which many clients leave out.",
        dialects: &[Responses],
        symptom: fails("size", "assistant-text-refused"),
        deviation: Deviation::Request(|request| {
            let mut items = each(&request.body["input"]);
            refuse_if(
                items.any(|item| item["role"] == "assistant" && item["id"].is_null()),
                400,
                "2 validation errors: Input should be a valid string",
            )
        }),
    },
    Relay {
        name: "small-window",
        about: "A correct relay whose model has a window of 16,000 tokens.",
        dialects: ALL,
        symptom: symptom("size", Status::Warn, "model-limit", Blame::Model),
        deviation: Deviation::Request(|request| {
            refuse_if(
                is_large(request),
                400,
                "This model's maximum context length is 16384 tokens",
            )
        }),
    },
    Relay {
        name: "wants-all-reasoning",
        about: "Wants reasoning_content on every call that it did not make itself, as DeepSeek does.",
        dialects: &[Chat],
        symptom: None,
        deviation: Deviation::Request(|request| {
            let is_bare = each(&request.body["messages"]).any(|message| {
                let id = message["tool_calls"][0]["id"].as_str();
                id.is_some_and(|id| !id.starts_with("call_"))
                    && message["reasoning_content"].is_null()
            });
            refuse_if(
                is_bare,
                400,
                "The `reasoning_content` in the thinking mode must be passed back to the API",
            )
        }),
    },
    Relay {
        name: "wants-all-signatures",
        about: "Signs every turn, and takes no call without a signature or Google's stand-in for one.",
        dialects: &[Gemini],
        symptom: None,
        deviation: Deviation::Request(|request| {
            request.thinking = true;
            let is_bare = each(&request.body["contents"]).any(|content| {
                let first = each(&content["parts"]).find(|part| part["functionCall"].is_object());
                first.is_some_and(|part| part["thoughtSignature"].is_null())
            });
            refuse_if(
                is_bare,
                400,
                "Function call is missing a thought_signature in functionCall parts",
            )
        }),
    },
];

fn is_large(request: &Request) -> bool {
    request.body.to_string().len() > 64_000
}
