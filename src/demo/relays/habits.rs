//! Sound endpoints with a habit of their provider's. Each is at most a limit, and none is a gateway's fault,
//! unless the real client was seen to break on it.

use serde_json::json;

use super::{ALL, Blame, Chat, Deviation, FRAGMENTED, Gemini, Messages, Relay, Responses, Status};
use super::{fails, strip, symptom, warns};
use crate::demo::request::{Choice, Item, Kind, refuse_if};

pub const RELAYS: &[Relay] = &[
    Relay {
        name: "one-call-model",
        about: "Its model makes one call at a time, as gpt-oss does.",
        dialects: ALL,
        symptom: symptom("parallel", Status::Fail, "one-call-only", Blame::Unknown),
        deviation: Deviation::Reply(|_, completion| completion.calls.truncate(1)),
    },
    Relay {
        name: "drops-const",
        about: "Ignores the const keyword, as Gemini does.",
        dialects: &[Gemini],
        symptom: None,
        deviation: Deviation::Request(|request| {
            strip(request, "const");
            Ok(())
        }),
    },
    Relay {
        name: "pairs-by-position",
        about: "Its model pairs results with calls by their order, and not by their ids.",
        dialects: &[Chat, Responses, Gemini],
        symptom: symptom("results", Status::Warn, "results-swapped", Blame::Unknown),
        deviation: Deviation::Reply(|request, completion| {
            if let [
                ..,
                first @ Item::Result { .. },
                second @ Item::Result { .. },
                Item::User(beside),
            ] = &request.history[..]
            {
                let [first, second] = [first, second].map(|item| item.result().unwrap_or_default());
                completion.text = format!("Beijing: {first}\nShanghai: {second}\n{beside}");
            }
        }),
    },
    Relay {
        name: "always-parallel",
        about: "Ignores the switch for parallel calls, as DeepSeek does.",
        dialects: FRAGMENTED,
        symptom: symptom(
            "tool-choice",
            Status::Warn,
            "parallel-flag-lost",
            Blame::Unknown,
        ),
        deviation: Deviation::Request(|request| {
            request.parallel = true;
            Ok(())
        }),
    },
    Relay {
        name: "ignores-named-choice",
        about: "Ignores a tool_choice that names a tool, as llama-server does.",
        dialects: ALL,
        symptom: symptom(
            "tool-choice",
            Status::Warn,
            "tool-choice-lost",
            Blame::Unknown,
        ),
        deviation: Deviation::Request(|request| {
            if matches!(request.choice, Choice::Named(_)) {
                request.choice = Choice::Auto;
            }
            Ok(())
        }),
    },
    Relay {
        name: "ends-forbidden-calls",
        about: "Ends a forbidden call with UNEXPECTED_TOOL_CALL, as Gemini does.",
        dialects: &[Gemini],
        symptom: None,
        deviation: Deviation::Events(|request, events| {
            if request.choice == Choice::None {
                *events = vec![
                    json!({"candidates": [{"finishReason": "UNEXPECTED_TOOL_CALL", "index": 0}]}),
                ];
            }
        }),
    },
    Relay {
        name: "refuses-forbidden-calls",
        about: "Answers a forbidden call with a 400, as Groq does.",
        dialects: &[Chat, Responses],
        symptom: None,
        deviation: Deviation::Request(|request| {
            refuse_if(
                request.choice == Choice::None,
                400,
                "Tool choice is none, but model called a tool",
            )
        }),
    },
    Relay {
        name: "apply-patch-only",
        about: "Takes one custom tool, apply_patch, as DeepSeek does.",
        dialects: &[Responses],
        symptom: None,
        deviation: Deviation::Request(|request| {
            let has_another = request
                .tools
                .iter()
                .any(|tool| tool.kind == Kind::Custom && tool.name != "apply_patch");
            refuse_if(
                has_another,
                400,
                "Unsupported custom tool. Only 'apply_patch' is supported.",
            )
        }),
    },
    Relay {
        name: "budget-thinking-only",
        about: "Refuses adaptive thinking, so that Claude Code sends a budget.",
        dialects: &[Messages],
        symptom: None,
        deviation: Deviation::Request(|request| {
            let is_adaptive = request.body["thinking"]["type"] == "adaptive";
            refuse_if(
                is_adaptive,
                400,
                "adaptive thinking is not supported on this model",
            )
        }),
    },
    Relay {
        name: "no-thinking-field",
        about: "Refuses the thinking field by name. The real Claude Code does not recover from that.",
        dialects: &[Messages],
        symptom: symptom(
            "client-shape",
            Status::Fail,
            "client-shape-refused",
            Blame::Model,
        ),
        deviation: Deviation::Request(|request| {
            refuse_if(
                request.body.get("thinking").is_some(),
                400,
                "thinking: Extra inputs are not permitted",
            )
        }),
    },
    Relay {
        name: "no-text-after-results",
        about: "Refuses user text straight after a result, as Mistral does.",
        dialects: &[Chat],
        symptom: symptom(
            "results",
            Status::Warn,
            "text-after-result-refused",
            Blame::Unknown,
        ),
        deviation: Deviation::Request(|request| {
            let messages = request.body["messages"]
                .as_array()
                .map_or(&[][..], Vec::as_slice);
            let follows = messages
                .windows(2)
                .any(|pair| pair[0]["role"] == "tool" && pair[1]["role"] == "user");
            refuse_if(follows, 400, "Unexpected role 'user' after role 'tool'")
        }),
    },
    Relay {
        name: "new-limit-name",
        about: "Wants max_completion_tokens. Only opencode cannot adapt.",
        dialects: &[Chat],
        symptom: fails("client-shape", "client-shape-refused"),
        deviation: Deviation::Request(|request| {
            refuse_if(
                request.body.get("max_tokens").is_some(),
                400,
                "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
            )
        }),
    },
    Relay {
        name: "tools-or-reasoning",
        about: "Takes tools only with reasoning off. Only opencode cannot adapt.",
        dialects: &[Chat],
        symptom: symptom(
            "client-shape",
            Status::Fail,
            "client-shape-refused",
            Blame::Model,
        ),
        deviation: Deviation::Request(|request| {
            refuse_if(
                !request.tools.is_empty() && request.body["reasoning_effort"] != "none",
                400,
                "Function tools with reasoning_effort are not supported for this model",
            )
        }),
    },
    Relay {
        name: "small-context",
        about: "Refuses an output limit that its context cannot hold, as vLLM does. Only opencode cannot adapt.",
        dialects: &[Chat],
        symptom: fails("client-shape", "client-limit-refused"),
        deviation: Deviation::Request(|request| {
            refuse_if(
                request.limit() > Some(3000),
                400,
                "'max_tokens' or 'max_completion_tokens' is too large: 4096. This model's maximum context length is 4096 tokens",
            )
        }),
    },
    Relay {
        name: "overloads-in-stream",
        about: "Its first stream of each kind is a 200 that holds an overloaded_error, as Anthropic's can be.",
        dialects: &[Messages],
        symptom: None,
        deviation: Deviation::Events(|request, events| {
            if request.nth == 0 {
                events.truncate(2);
                events.push(json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}));
            }
        }),
    },
    Relay {
        name: "thinks-when-needed",
        about: "Its model skips thinking for an easy question.",
        dialects: ALL,
        symptom: None,
        deviation: Deviation::Request(|request| {
            request.thinking &= matches!(request.history.first(), Some(Item::User(text)) if text.contains("step by step"));
            Ok(())
        }),
    },
    Relay {
        name: "drops-params-for-agents",
        about: "Drops unknown parameters only for the real agent CLIs, as LiteLLM does.",
        dialects: &[Messages],
        symptom: symptom(
            "client-shape",
            Status::Inconclusive,
            "client-shape-unproven",
            Blame::Unknown,
        ),
        deviation: Deviation::Request(|request| {
            let agent = request
                .headers
                .get("user-agent")
                .and_then(|agent| agent.to_str().ok());
            refuse_if(
                request.body.get("thinking").is_some()
                    && !agent.is_some_and(|agent| agent.starts_with("claude-cli/")),
                400,
                "litellm.UnsupportedParamsError: openai does not support parameters: ['thinking']. To drop these, set `litellm.drop_params=True`",
            )
        }),
    },
    Relay {
        name: "call-ids-only",
        about: "Its streamed calls have a call_id, but no id or index, as llama-server's do.",
        dialects: &[Responses],
        symptom: warns("parallel", "item-lifecycle-broken"),
        deviation: Deviation::Events(|_, events| {
            let mut call_id = serde_json::Value::Null;
            for event in events {
                if event["item"]["type"] == "function_call" {
                    call_id = event["item"]["call_id"].clone();
                    event["item"]
                        .as_object_mut()
                        .expect("it has a type")
                        .remove("id");
                    event
                        .as_object_mut()
                        .expect("events are objects")
                        .remove("output_index");
                } else if event["type"]
                    .as_str()
                    .is_some_and(|kind| kind.contains("function_call_arguments"))
                {
                    event["item_id"] = call_id.clone();
                    event
                        .as_object_mut()
                        .expect("events are objects")
                        .remove("output_index");
                }
            }
        }),
    },
];
