//! Relays that refuse or damage a request on its way to the model.

use super::{
    ALL, Blame, Chat, Deviation, Gemini, Messages, Relay, Responses, Status, fails, symptom,
    untested, warns,
};
use crate::demo::request::{Choice, ErrorReply, Item, Request, refuse, refuse_if};

pub const RELAYS: &[Relay] = &[
    Relay {
        name: "bad-key",
        about: "Does not know the key.",
        dialects: ALL,
        symptom: untested("key-invalid", Blame::Config),
        deviation: Deviation::Request(|_| {
            refuse(400, "API key not valid. Please pass a valid API key.")
        }),
    },
    Relay {
        name: "empty-wallet",
        about: "The account has no credit left.",
        dialects: ALL,
        symptom: untested("quota-exhausted", Blame::Account),
        deviation: Deviation::Request(|_| refuse(403, "用户额度不足, 剩余额度: $0.00")),
    },
    Relay {
        name: "denies-all",
        about: "Denies the key any access.",
        dialects: ALL,
        symptom: untested("access-denied", Blame::Account),
        deviation: Deviation::Request(|_| refuse(403, "Permission denied")),
    },
    Relay {
        name: "claude-code-only",
        about: "Admits one client only.",
        dialects: &[Messages],
        symptom: untested("client-restricted", Blame::Account),
        deviation: Deviation::Request(|_| {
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
        deviation: Deviation::Request(|_| refuse(502, "Upstream request failed")),
    },
    Relay {
        name: "refuses-tools",
        about: "Refuses any request with tools, without saying why.",
        dialects: ALL,
        symptom: symptom("round-trip", Status::Fail, "tools-refused", Blame::Unknown),
        deviation: Deviation::Request(|request| {
            refuse_if(!request.tools.is_empty(), 400, "Bad request")
        }),
    },
    Relay {
        name: "denies-tools",
        about: "Refuses any request with tools, in words that sound like the account's trouble.",
        dialects: ALL,
        symptom: symptom("round-trip", Status::Fail, "tools-refused", Blame::Unknown),
        deviation: Deviation::Request(|request| {
            refuse_if(
                !request.tools.is_empty(),
                503,
                "upstream error (permission_denied): Unable to process request",
            )
        }),
    },
    Relay {
        name: "refuses-streams",
        about: "Crashes on every stream.",
        dialects: ALL,
        symptom: fails("fragments", "stream-refused"),
        deviation: Deviation::Request(|request| {
            refuse_if(request.stream, 500, "Something went wrong")
        }),
    },
    Relay {
        name: "streams-only",
        about: "Serves nothing but streams.",
        dialects: ALL,
        symptom: warns("round-trip", "unstreamed-only"),
        deviation: Deviation::Request(|request| {
            refuse_if(!request.stream, 400, "Stream must be set to true")
        }),
    },
    Relay {
        name: "refuses-results",
        about: "Crashes on a tool result.",
        dialects: ALL,
        symptom: fails("round-trip", "turn-two-refused"),
        deviation: Deviation::Request(|request| {
            refuse_if(request.has_results(), 500, "Something went wrong")
        }),
    },
    Relay {
        name: "hides-refusal",
        about: "Passes off its refusal of tool results as a busy upstream.",
        dialects: ALL,
        symptom: fails("round-trip", "turn-two-refused"),
        deviation: Deviation::Request(|request| {
            refuse_if(
                request.has_results(),
                429,
                "当前分组上游负载已饱和，请稍后再试",
            )
        }),
    },
    Relay {
        name: "drops-tools",
        about: "Never forwards the tools.",
        dialects: ALL,
        symptom: fails("round-trip", "tools-dropped"),
        deviation: Deviation::Request(|request| {
            request.tools.clear();
            Ok(())
        }),
    },
    Relay {
        name: "drops-results",
        about: "Silently empties tool results.",
        dialects: ALL,
        symptom: fails("round-trip", "tool-history-dropped"),
        deviation: Deviation::Request(|request| {
            results(request).for_each(Vec::clear);
            Ok(())
        }),
    },
    Relay {
        name: "first-result-only",
        about: "Silently empties every result but the first.",
        dialects: ALL,
        symptom: fails("parallel", "tool-history-dropped"),
        deviation: Deviation::Request(|request| {
            results(request).skip(1).for_each(Vec::clear);
            Ok(())
        }),
    },
    Relay {
        name: "loses-results",
        about: "Removes tool results, which its upstream then misses.",
        dialects: ALL,
        symptom: fails("round-trip", "tool-result-missing"),
        deviation: Deviation::Request(|request| {
            request
                .history
                .retain(|item| !matches!(item, Item::Result { .. }));
            Ok(())
        }),
    },
    Relay {
        name: "rewrites-ids",
        about: "Rewrites the ids of calls but not of their results.",
        dialects: ALL,
        symptom: fails("round-trip", "call-dropped-result-orphaned"),
        deviation: Deviation::Request(|request| {
            for item in &mut request.history {
                if let Item::Call { id, .. } = item {
                    id.insert_str(0, "gw_");
                }
            }
            Ok(())
        }),
    },
    Relay {
        name: "ignores-choice",
        about: "Drops tool_choice.",
        dialects: ALL,
        symptom: symptom(
            "tool-choice",
            Status::Warn,
            "tool-choice-lost",
            Blame::Unknown,
        ),
        deviation: Deviation::Request(|request| {
            request.choice = Choice::Auto;
            Ok(())
        }),
    },
    Relay {
        name: "short-names",
        about: "Refuses long tool names.",
        dialects: ALL,
        symptom: fails("tool-names", "tool-name-refused"),
        deviation: Deviation::Request(|request| {
            refuse_if(
                request.tools.iter().any(|tool| tool.name.len() > 60),
                400,
                "Bad request",
            )
        }),
    },
    Relay {
        name: "names-of-64",
        about: "Refuses tool names above 64 characters, which Messages allows.",
        dialects: &[Messages],
        symptom: warns("tool-names", "long-tool-name-refused"),
        deviation: Deviation::Request(|request| {
            refuse_if(
                request.tools.iter().any(|tool| tool.name.len() > 64),
                400,
                "Bad request",
            )
        }),
    },
    Relay {
        name: "hundred-tools",
        about: "Refuses more than 100 tools.",
        dialects: ALL,
        symptom: warns("tool-names", "tool-count-capped"),
        deviation: Deviation::Request(|request| {
            refuse_if(request.tools.len() > 100, 400, "Bad request")
        }),
    },
    Relay {
        name: "keeps-first-tools",
        about: "Silently keeps only the first 100 tools.",
        dialects: ALL,
        symptom: symptom(
            "tool-names",
            Status::Warn,
            "tool-count-capped",
            Blame::Unknown,
        ),
        deviation: Deviation::Request(|request| {
            request.tools.truncate(100);
            Ok(())
        }),
    },
    Relay {
        name: "drops-thinking",
        about: "Strips replayed thinking blocks.",
        dialects: &[Messages],
        symptom: fails("reasoning", "thinking-block-dropped"),
        deviation: Deviation::Request(drop_reasoning),
    },
    Relay {
        name: "drops-reasoning",
        about: "Strips replayed reasoning_content.",
        dialects: &[Chat],
        symptom: fails("reasoning", "reasoning-content-not-replayed"),
        deviation: Deviation::Request(drop_reasoning),
    },
    Relay {
        name: "drops-encrypted",
        about: "Sends encrypted reasoning to another account.",
        dialects: &[Responses],
        symptom: fails("reasoning", "encrypted-reasoning-unverifiable"),
        deviation: Deviation::Request(drop_reasoning),
    },
    Relay {
        name: "drops-signatures",
        about: "Strips thought signatures.",
        dialects: &[Gemini],
        symptom: fails("reasoning", "thought-signature-lost"),
        deviation: Deviation::Request(drop_reasoning),
    },
    Relay {
        name: "first-part-only",
        about: "Keeps only the first part of a result that is an array.",
        dialects: ALL,
        symptom: fails("results", "tool-history-dropped"),
        deviation: Deviation::Request(|request| {
            for parts in results(request) {
                parts.truncate(1);
            }
            Ok(())
        }),
    },
    Relay {
        name: "drops-side-text",
        about: "Drops text that stands beside results.",
        dialects: ALL,
        symptom: fails("results", "sibling-text-lost"),
        deviation: Deviation::Request(|request| {
            if let [.., Item::Result { .. }, Item::User(text)] = &request.history[..]
                && !text.starts_with("Now")
            {
                request.history.pop();
            }
            Ok(())
        }),
    },
    Relay {
        name: "two-tools",
        about: "Takes at most two tools.",
        dialects: ALL,
        symptom: warns("your-tools", "tool-count-capped"),
        deviation: Deviation::Request(|request| {
            refuse_if(request.tools.len() > 2, 400, "Bad request")
        }),
    },
    Relay {
        name: "no-definitions",
        about: "Refuses $defs, without saying why.",
        dialects: ALL,
        symptom: fails("your-tools", "your-tool-refused"),
        deviation: Deviation::Request(|request| {
            refuse_if(
                request
                    .tools
                    .iter()
                    .any(|tool| tool.schema.get("$defs").is_some()),
                400,
                "Bad request",
            )
        }),
    },
];

fn results(request: &mut Request) -> impl Iterator<Item = &mut Vec<String>> {
    request.history.iter_mut().filter_map(|item| {
        if let Item::Result { parts, .. } = item {
            Some(parts)
        } else {
            None
        }
    })
}

fn drop_reasoning(request: &mut Request) -> Result<(), ErrorReply> {
    request
        .history
        .retain(|item| !matches!(item, Item::Signature));
    Ok(())
}
