//! Relays that refuse or damage what only an agent CLI sends.

use serde_json::json;

use super::{
    ALL, Blame, Chat, Deviation, Gemini, Messages, Relay, Responses, Status, fails, symptom, warns,
};
use crate::demo::request::{Item, Kind, Request, Source, each, refuse, refuse_if};
use crate::demo::scripted_model::{Completion, ToolCall};

pub const RELAYS: &[Relay] = &[
    Relay {
        name: "caps-output",
        about: "Its upstream takes an output limit of at most 8,192.",
        dialects: &[Chat, Messages],
        symptom: fails("client-shape", "client-limit-refused"),
        deviation: Deviation::Request(|request| {
            refuse_if(
                request.limit() > Some(8192),
                400,
                "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
            )
        }),
    },
    Relay {
        name: "states-output-cap",
        about: "Refuses a high output limit in Anthropic's words, so that Claude Code lowers it.",
        dialects: &[Messages],
        symptom: None,
        deviation: Deviation::Request(|request| match request.limit() {
            Some(limit @ 8193..) => refuse(
                400,
                format!(
                    "max_tokens: {limit} > 8192, which is the maximum allowed number of output tokens for this model"
                ),
            ),
            _ => Ok(()),
        }),
    },
    Relay {
        name: "no-deferring",
        about: "Refuses defer_loading by name, so that Claude Code declares its tools.",
        dialects: &[Messages],
        symptom: None,
        deviation: Deviation::Request(|request| {
            refuse_if(
                has_tool(request, Source::Deferred),
                400,
                "tools.1.defer_loading: Extra inputs are not permitted",
            )
        }),
    },
    Relay {
        name: "drops-deferred",
        about: "Silently drops tools that have defer_loading.",
        dialects: &[Messages],
        symptom: fails("client-shape", "tool-search-lost"),
        deviation: Deviation::Request(|request| {
            request.tools.retain(|tool| tool.source != Source::Deferred);
            request
                .history
                .retain(|item| !matches!(item, Item::Reference(_)));
            Ok(())
        }),
    },
    Relay {
        name: "drops-references",
        about: "Silently drops the tool_reference in a result.",
        dialects: &[Messages],
        symptom: fails("client-shape", "tool-search-lost"),
        deviation: Deviation::Request(|request| {
            request
                .history
                .retain(|item| !matches!(item, Item::Reference(_)));
            Ok(())
        }),
    },
    Relay {
        name: "misnames-references",
        about: "Renames tools for its upstream, but not the references to them.",
        dialects: &[Messages],
        symptom: warns("client-shape", "tool-search-abandoned"),
        deviation: Deviation::Request(|request| {
            for tool in request
                .tools
                .iter_mut()
                .filter(|tool| tool.source == Source::Deferred)
            {
                tool.name.insert_str(0, "proxy_");
            }
            Ok(())
        }),
    },
    Relay {
        name: "skips-tool-search",
        about: "Skips Codex's tool_search, so that no MCP tool is ever found.",
        dialects: &[Responses],
        symptom: fails("client-shape", "tool-search-lost"),
        deviation: Deviation::Request(|request| {
            request.tools.retain(|tool| tool.kind != Kind::Search);
            Ok(())
        }),
    },
    Relay {
        name: "skips-found-tools",
        about: "Skips the tools in the output of a search.",
        dialects: &[Responses],
        symptom: fails("client-shape", "tool-search-lost"),
        deviation: Deviation::Request(|request| {
            request
                .tools
                .retain(|tool| tool.source != Source::SearchOutput);
            Ok(())
        }),
    },
    Relay {
        name: "search-as-function",
        about: "Returns a tool search as a function call.",
        dialects: &[Responses],
        symptom: fails("client-shape", "tool-search-lost"),
        deviation: Deviation::Reply(|_, completion| {
            for call in completion
                .calls
                .iter_mut()
                .filter(|call| call.kind == Kind::Search)
            {
                call.kind = Kind::Function;
            }
        }),
    },
    Relay {
        name: "skips-additional-tools",
        about: "Skips the input item in which Codex declares tools to its newest models.",
        dialects: &[Responses],
        symptom: fails("client-shape", "additional-tools-lost"),
        deviation: Deviation::Request(|request| {
            request
                .tools
                .retain(|tool| tool.source != Source::AdditionalTools);
            Ok(())
        }),
    },
    Relay {
        name: "no-hosted-tools",
        about: "Forwards web_search to an upstream that has only functions.",
        dialects: &[Responses],
        symptom: fails("client-shape", "client-shape-refused"),
        deviation: Deviation::Request(|request| {
            let is_hosted = request.tools.iter().any(|tool| tool.kind == Kind::Hosted);
            refuse_if(
                is_hosted,
                400,
                "tools[1].type: unknown variant `web_search`, expected `function`",
            )
        }),
    },
    Relay {
        name: "one-system-message",
        about: "Turns each developer message into a system message, of which its upstream takes one.",
        dialects: &[Responses],
        symptom: fails("client-shape", "client-shape-refused"),
        deviation: Deviation::Request(|request| {
            refuse_if(
                request.instructions.len() > 1,
                400,
                "System message must be at the beginning.",
            )
        }),
    },
    Relay {
        name: "drops-system-role",
        about: "Silently drops the system-role message that names the deferred tools.",
        dialects: &[Messages],
        symptom: fails("client-shape", "instructions-lost"),
        deviation: Deviation::Request(|request| {
            request.reminders.clear();
            Ok(())
        }),
    },
    Relay {
        name: "own-system-prompt",
        about: "Puts a system prompt of its own in place of the client's.",
        dialects: ALL,
        symptom: fails("client-shape", "instructions-lost"),
        deviation: Deviation::Request(|request| {
            request.instructions = vec!["You are the relay's assistant.".into()];
            Ok(())
        }),
    },
    Relay {
        name: "last-instruction-only",
        about: "Keeps only the last system block or developer message.",
        dialects: &[Messages, Responses],
        symptom: fails("client-shape", "instructions-lost"),
        deviation: Deviation::Request(|request| {
            request.instructions = Vec::from_iter(request.instructions.pop());
            Ok(())
        }),
    },
    Relay {
        name: "terse-model",
        about: "Its model tells a code from its instructions only when asked for nothing else.",
        dialects: ALL,
        symptom: None,
        deviation: Deviation::Request(|request| {
            if request.has_results() {
                request.instructions.clear();
            }
            Ok(())
        }),
    },
    Relay {
        name: "no-cache-markers",
        about: "Forwards cache markers to an upstream that does not know them.",
        dialects: &[Messages],
        symptom: fails("client-shape", "client-shape-refused"),
        deviation: Deviation::Request(|request| {
            refuse_if(
                request.body.to_string().contains("cache_control"),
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
        deviation: Deviation::Request(|request| {
            refuse_if(
                request.body["messages"][0]["role"] == "system"
                    || request.body.get("systemInstruction").is_some(),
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
        deviation: Deviation::Request(|request| {
            request.tools.retain(|tool| tool.namespace.is_none());
            Ok(())
        }),
    },
    Relay {
        name: "skips-custom-tools",
        about: "Skips custom tools.",
        dialects: &[Responses],
        symptom: fails("client-shape", "custom-tool-lost"),
        deviation: Deviation::Request(|request| {
            request.tools.retain(|tool| tool.kind != Kind::Custom);
            Ok(())
        }),
    },
    Relay {
        name: "wraps-custom-input",
        about: "Makes a function of a custom tool, and returns its JSON as the input.",
        dialects: &[Responses],
        symptom: fails("client-shape", "custom-input-changed"),
        deviation: Deviation::Reply(|_, completion| {
            for call in calls_of(completion, Kind::Custom) {
                call.arguments = json!({"input": call.arguments}).to_string();
            }
        }),
    },
    Relay {
        name: "empties-custom-input",
        about: "Returns a custom tool's call with no input.",
        dialects: &[Responses],
        symptom: fails("client-shape", "custom-input-changed"),
        deviation: Deviation::Reply(|_, completion| {
            calls_of(completion, Kind::Custom).for_each(|call| call.arguments.clear())
        }),
    },
    Relay {
        name: "misplaces-custom-calls",
        about: "Gives a custom tool's call its own name as a namespace.",
        dialects: &[Responses],
        symptom: fails("client-shape", "custom-tool-lost"),
        deviation: Deviation::Reply(|_, completion| {
            for call in calls_of(completion, Kind::Custom) {
                call.namespace = Some(call.name.clone());
            }
        }),
    },
    Relay {
        name: "skips-custom-output",
        about: "Skips a custom tool's call and its output in the history.",
        dialects: &[Responses],
        symptom: fails("client-shape", "tool-history-dropped"),
        deviation: Deviation::Request(|request| {
            if request.tools.iter().any(|tool| tool.kind == Kind::Custom) {
                request.history.truncate(1);
            }
            Ok(())
        }),
    },
    Relay {
        name: "empties-searches",
        about: "Returns a tool search with no query.",
        dialects: &[Responses],
        symptom: fails("client-shape", "tool-search-lost"),
        deviation: Deviation::Reply(|_, completion| {
            calls_of(completion, Kind::Search).for_each(|call| call.arguments = "{}".into())
        }),
    },
    Relay {
        name: "searches-twice",
        about: "Its model searches once more before it calls the tool that it found.",
        dialects: &[Messages, Responses],
        symptom: None,
        deviation: Deviation::Reply(|request, completion| {
            let called: Vec<_> = request
                .history
                .iter()
                .filter_map(|item| match item {
                    Item::Call { name, .. } => Some(name.as_str()),
                    _ => None,
                })
                .collect();
            if let ([name @ ("ToolSearch" | "tool_search")], [call]) =
                (&called[..], &mut completion.calls[..])
            {
                call.name = (*name).into();
                call.arguments = json!({"query": "weather"}).to_string();
                call.kind = Kind::Search;
                call.namespace = None;
            }
        }),
    },
    Relay {
        name: "discreet-model",
        about: "A correct relay whose model never tells what its instructions say.",
        dialects: ALL,
        symptom: symptom(
            "client-shape",
            Status::Warn,
            "instructions-missing",
            Blame::Unknown,
        ),
        deviation: Deviation::Reply(|request, completion| {
            for instruction in request.instructions.iter().chain(&request.reminders) {
                completion.text = completion.text.replace(instruction, "That is private.");
            }
        }),
    },
    Relay {
        name: "no-system-role",
        about: "Refuses a system-role message, which Claude Code then drops.",
        dialects: &[Messages],
        symptom: None,
        deviation: Deviation::Request(|request| {
            refuse_if(
                each(&request.body["messages"]).any(|message| message["role"] == "system"),
                400,
                "Bad request",
            )
        }),
    },
];

fn has_tool(request: &Request, source: Source) -> bool {
    request.tools.iter().any(|tool| tool.source == source)
}

fn calls_of(completion: &mut Completion, kind: Kind) -> impl Iterator<Item = &mut ToolCall> {
    completion
        .calls
        .iter_mut()
        .filter(move |call| call.kind == kind)
}
