//! Relays that refuse or damage a request on its way to the model.

use serde_json::Value;

use super::{
    ALL, Blame, Chat, FRAGMENTED, Gemini, Messages, Relay, Responses, Status, Twist, each_object,
    fails, symptom, untested, warns,
};
use crate::demo::ask::{Ask, Choice, Item, Refusal, refuse, refuse_if};

pub const RELAYS: &[Relay] = &[
    Relay {
        name: "bad-key",
        about: "Does not know the key.",
        dialects: ALL,
        symptom: untested("key-invalid", Blame::Config),
        twist: Twist::Request(|_| refuse(400, "API key not valid. Please pass a valid API key.")),
    },
    Relay {
        name: "empty-wallet",
        about: "The account has no credit left.",
        dialects: ALL,
        symptom: untested("quota-exhausted", Blame::Account),
        twist: Twist::Request(|_| refuse(403, "用户额度不足, 剩余额度: $0.00")),
    },
    Relay {
        name: "claude-code-only",
        about: "Admits one client only.",
        dialects: &[Messages],
        symptom: untested("client-restricted", Blame::Account),
        twist: Twist::Request(|_| {
            refuse(
                503,
                "No available accounts: this group only allows Claude Code clients",
            )
        }),
    },
    Relay {
        name: "outage",
        about: "Is down.",
        dialects: ALL,
        symptom: untested("upstream-error", Blame::Gateway),
        twist: Twist::Request(|_| refuse(502, "Upstream request failed")),
    },
    Relay {
        name: "refuses-tools",
        about: "Refuses any request with tools, without saying why.",
        dialects: ALL,
        symptom: symptom("round-trip", Status::Fail, "tools-refused", Blame::Unknown),
        twist: Twist::Request(|ask| refuse_if(!ask.tools.is_empty(), 400, "Bad request")),
    },
    Relay {
        name: "refuses-streams",
        about: "Crashes on every stream.",
        dialects: ALL,
        symptom: fails("fragments", "stream-refused"),
        twist: Twist::Request(|ask| refuse_if(ask.stream, 500, "Something went wrong")),
    },
    Relay {
        name: "streams-only",
        about: "Serves nothing but streams.",
        dialects: ALL,
        symptom: warns("round-trip", "unstreamed-only"),
        twist: Twist::Request(|ask| refuse_if(!ask.stream, 400, "Stream must be set to true")),
    },
    Relay {
        name: "refuses-results",
        about: "Crashes on a tool result.",
        dialects: ALL,
        symptom: fails("round-trip", "turn-two-refused"),
        twist: Twist::Request(|ask| refuse_if(ask.has_results(), 500, "Something went wrong")),
    },
    Relay {
        name: "hides-refusal",
        about: "Passes off its refusal of tool results as a busy upstream.",
        dialects: ALL,
        symptom: fails("round-trip", "turn-two-refused"),
        twist: Twist::Request(|ask| {
            refuse_if(ask.has_results(), 429, "当前分组上游负载已饱和，请稍后再试")
        }),
    },
    Relay {
        name: "drops-tools",
        about: "Never forwards the tools.",
        dialects: ALL,
        symptom: fails("round-trip", "tools-dropped"),
        twist: Twist::Request(|ask| {
            ask.tools.clear();
            Ok(())
        }),
    },
    Relay {
        name: "drops-results",
        about: "Silently empties tool results.",
        dialects: ALL,
        symptom: fails("round-trip", "tool-history-dropped"),
        twist: Twist::Request(|ask| {
            results(ask).for_each(Vec::clear);
            Ok(())
        }),
    },
    Relay {
        name: "first-result-only",
        about: "Silently empties every result but the first.",
        dialects: ALL,
        symptom: fails("parallel", "tool-history-dropped"),
        twist: Twist::Request(|ask| {
            results(ask).skip(1).for_each(Vec::clear);
            Ok(())
        }),
    },
    Relay {
        name: "loses-results",
        about: "Removes tool results, which its upstream then misses.",
        dialects: ALL,
        symptom: fails("round-trip", "tool-result-missing"),
        twist: Twist::Request(|ask| {
            ask.history
                .retain(|item| !matches!(item, Item::Result { .. }));
            Ok(())
        }),
    },
    Relay {
        name: "rewrites-ids",
        about: "Rewrites the ids of calls but not of their results.",
        dialects: ALL,
        symptom: fails("round-trip", "call-dropped-result-orphaned"),
        twist: Twist::Request(|ask| {
            for item in &mut ask.history {
                if let Item::Call { id } = item {
                    id.insert_str(0, "gw_");
                }
            }
            Ok(())
        }),
    },
    Relay {
        name: "refuses-refs",
        about: "Its upstream does not know $ref.",
        dialects: ALL,
        symptom: fails("schema", "schema-keyword-rejected"),
        twist: Twist::Request(|ask| {
            refuse_if(
                ask.tools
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
        twist: Twist::Request(|ask| {
            strip(ask, "$defs");
            Ok(())
        }),
    },
    Relay {
        name: "eats-pattern",
        about: "Removes the pattern keyword, and any property of that name.",
        dialects: ALL,
        symptom: fails("schema", "schema-silently-stripped"),
        twist: Twist::Request(|ask| {
            strip(ask, "pattern");
            Ok(())
        }),
    },
    Relay {
        name: "ignores-json-schema",
        about: "Reads only the older of the two schema fields.",
        dialects: &[Gemini],
        symptom: fails("fragments", "gemini-schema-field-ignored"),
        twist: Twist::Request(|ask| {
            if ask.body.to_string().contains("parametersJsonSchema") {
                ask.tools
                    .iter_mut()
                    .for_each(|tool| tool.schema = Value::Null);
            }
            Ok(())
        }),
    },
    Relay {
        name: "ignores-choice",
        about: "Drops tool_choice.",
        dialects: ALL,
        symptom: fails("tool-choice", "tool-choice-lost"),
        twist: Twist::Request(|ask| {
            ask.choice = Choice::Auto;
            Ok(())
        }),
    },
    Relay {
        name: "always-parallel",
        about: "Drops the switch for parallel calls.",
        dialects: FRAGMENTED,
        symptom: fails("tool-choice", "parallel-flag-lost"),
        twist: Twist::Request(|ask| {
            ask.parallel = true;
            Ok(())
        }),
    },
    Relay {
        name: "short-names",
        about: "Refuses long tool names.",
        dialects: ALL,
        symptom: fails("tool-names", "tool-name-refused"),
        twist: Twist::Request(|ask| {
            refuse_if(
                ask.tools.iter().any(|tool| tool.name.len() > 60),
                400,
                "Bad request",
            )
        }),
    },
    Relay {
        name: "drops-thinking",
        about: "Strips replayed thinking blocks.",
        dialects: &[Messages],
        symptom: fails("reasoning", "thinking-block-dropped"),
        twist: Twist::Request(drop_reasoning),
    },
    Relay {
        name: "drops-reasoning",
        about: "Strips replayed reasoning_content.",
        dialects: &[Chat],
        symptom: fails("reasoning", "reasoning-content-not-replayed"),
        twist: Twist::Request(drop_reasoning),
    },
    Relay {
        name: "drops-encrypted",
        about: "Sends encrypted reasoning to another account.",
        dialects: &[Responses],
        symptom: fails("reasoning", "encrypted-reasoning-unverifiable"),
        twist: Twist::Request(drop_reasoning),
    },
    Relay {
        name: "drops-signatures",
        about: "Strips thought signatures.",
        dialects: &[Gemini],
        symptom: fails("reasoning", "thought-signature-lost"),
        twist: Twist::Request(drop_reasoning),
    },
    Relay {
        name: "first-part-only",
        about: "Keeps only the first part of a result that is an array.",
        dialects: ALL,
        symptom: fails("results", "tool-history-dropped"),
        twist: Twist::Request(|ask| {
            results(ask).for_each(|parts| parts.truncate(1));
            Ok(())
        }),
    },
    Relay {
        name: "drops-side-text",
        about: "Drops text that stands beside results.",
        dialects: ALL,
        symptom: fails("results", "sibling-text-lost"),
        twist: Twist::Request(|ask| {
            if let [.., Item::Result { .. }, Item::User(text)] = &ask.history[..]
                && !text.starts_with("Now")
            {
                ask.history.pop();
            }
            Ok(())
        }),
    },
    Relay {
        name: "no-cache-markers",
        about: "Forwards cache markers to an upstream that does not know them.",
        dialects: &[Messages],
        symptom: fails("client-shape", "client-shape-refused"),
        twist: Twist::Request(|ask| {
            refuse_if(
                ask.body.to_string().contains("cache_control"),
                400,
                "cache_control: Extra inputs are not permitted",
            )
        }),
    },
    Relay {
        name: "no-system-prompt",
        about: "Refuses a system prompt.",
        dialects: &[Chat, Gemini],
        symptom: fails("client-shape", "client-shape-refused"),
        twist: Twist::Request(|ask| {
            refuse_if(
                ask.body["messages"][0]["role"] == "system"
                    || ask.body.get("systemInstruction").is_some(),
                400,
                "Bad request",
            )
        }),
    },
    Relay {
        name: "skips-namespaces",
        about: "Skips tools in a namespace, as Codex sends MCP servers.",
        dialects: &[Responses],
        symptom: fails("client-shape", "namespace-tool-lost"),
        twist: Twist::Request(|ask| {
            ask.tools.retain(|tool| tool.namespace.is_none());
            Ok(())
        }),
    },
    Relay {
        name: "skips-custom-tools",
        about: "Skips custom tools.",
        dialects: &[Responses],
        symptom: fails("client-shape", "custom-tool-lost"),
        twist: Twist::Request(|ask| {
            ask.tools.retain(|tool| !tool.custom);
            Ok(())
        }),
    },
    Relay {
        name: "two-tools",
        about: "Takes at most two tools.",
        dialects: ALL,
        symptom: warns("your-tools", "tool-count-capped"),
        twist: Twist::Request(|ask| refuse_if(ask.tools.len() > 2, 400, "Bad request")),
    },
    Relay {
        name: "no-definitions",
        about: "Refuses $defs, without saying why.",
        dialects: ALL,
        symptom: fails("your-tools", "your-tool-refused"),
        twist: Twist::Request(|ask| {
            refuse_if(
                ask.tools
                    .iter()
                    .any(|tool| tool.schema.get("$defs").is_some()),
                400,
                "Bad request",
            )
        }),
    },
];

fn results(ask: &mut Ask) -> impl Iterator<Item = &mut Vec<String>> {
    ask.history.iter_mut().filter_map(|item| {
        if let Item::Result { parts, .. } = item {
            Some(parts)
        } else {
            None
        }
    })
}

fn strip(ask: &mut Ask, name: &str) {
    ask.tools
        .iter_mut()
        .for_each(|tool| each_object(&mut tool.schema, &|fields| _ = fields.remove(name)));
}

fn drop_reasoning(ask: &mut Ask) -> Result<(), Refusal> {
    ask.history.retain(|item| !matches!(item, Item::Signature));
    Ok(())
}
