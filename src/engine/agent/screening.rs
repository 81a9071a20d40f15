//! Decides what may pass between a launched client and the relay.

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::bytes::Regex;

use crate::clients::Launch;
use crate::dialect::{deferred_in, with_tools};
use crate::engine::hearing::Heard;
use crate::model::{Fault, Observation};
use crate::sse;
use crate::text::excerpt;

/// Items that a client runs by their type, and not by a name.
const HARMLESS_CALLS: [&str; 3] = ["function_call", "tool_search_call", "web_search_call"];

fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the tests screen requests and replies")
}

pub fn declared_in(request: &[u8]) -> IndexSet<String> {
    with_tools(request, |tools| {
        tools.iter().map(|tool| tool.name.into()).collect()
    })
}

/// Also those that a message names as deferred. Only for a request that holds no word of the relay's.
pub fn declared_or_deferred_in(request: &[u8]) -> IndexSet<String> {
    static MCP_NAMES: LazyLock<Regex> = LazyLock::new(|| regex(r"mcp__[\w-]+__[\w-]+"));
    let mut tools = declared_in(request);
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    tools.extend(deferred_in(request));
    if tools.contains("ToolSearch") {
        tools.extend(
            MCP_NAMES
                .find_iter(request)
                .map(|name| text(name.as_bytes())),
        );
    }
    tools
}

/// Why the client must not see this reply. Its parser is not ours, so the bytes are searched too: no
/// reading of them may give another name.
pub fn objection(heard: &Heard, launch: &Launch) -> Option<Observation> {
    static NAMES: LazyLock<Regex> = LazyLock::new(|| regex(r#""name"\s*:\s*(?:"([^"]*)"|(\[))"#));
    static CALL_TYPES: LazyLock<Regex> = LazyLock::new(|| regex(r#""type"\s*:\s*"(\w+_call)""#));
    // Such as the speaker's name, "MiniMax AI". No trimming makes a tool's name of it.
    static WORDS: LazyLock<Regex> = LazyLock::new(|| regex(r"^[\w.-]+( [\w.-]+)+$"));
    static CALLS: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r#""(tool_calls|function_call|functionCall)"\s*:|"type"\s*:\s*"(tool_use|(function|tool|\w*shell|custom_tool|apply_patch|computer|mcp)_call)""#,
        )
    });
    // No encoder spells a letter so, except to hide it.
    static SPELT_LETTER: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?i)\\u00(4[1-9a-f]|5[0-9af]|6[1-9a-f]|7[0-9a])"));
    let withheld = |what: &[u8]| {
        let what = String::from_utf8_lossy(what);
        Fault::AgentReplyWithheld.observed(format!("The reply holds {}.", excerpt(&what, 100)))
    };
    let capture = &heard.capture;
    let is_error = capture.status >= Some(400);
    // In another encoding, such as UTF-16, a name would pass the search. A cut may split the last character.
    let is_misencoded =
        str::from_utf8(&capture.body).is_err_and(|error| error.error_len().is_some());
    if !is_error && (is_misencoded || capture.body.contains(&0)) {
        return Some(withheld(b"bytes that are not UTF-8 text"));
    }
    // A client runs nothing under a name that it does not know, such as ours twice over.
    let is_ours = |name: &str| {
        launch
            .callable
            .iter()
            .any(|own| name.replace(own, "").is_empty())
    };
    if let Some(call) = heard
        .judgement
        .reply
        .calls
        .iter()
        .find(|call| !is_ours(&call.name))
    {
        return Some(withheld(format!("a call to {}", call.name).as_bytes()).at(call.offset));
    }
    let events = sse::frames(&capture.body).filter_map(|frame| frame.data);
    [capture.body.as_slice().into()]
        .into_iter()
        .chain(events)
        .find_map(|data| {
            // An error has names of its own, such as "ZodError".
            if is_error && !CALLS.is_match(&data) && !SPELT_LETTER.is_match(&data) {
                return None;
            }
            let is_allowed = |name: &[u8]| {
                let name = String::from_utf8_lossy(name);
                launch.allows(&name)
                    || WORDS.is_match(name.as_bytes())
                    || is_ours(&name)
                    || launch.callable.iter().any(|own| own.contains(&*name))
            };
            let name = NAMES.captures_iter(&data).find(|found| {
                found.get(2).is_some()
                    || found
                        .get(1)
                        .is_some_and(|name| !is_allowed(name.as_bytes()))
            });
            let is_harmful = |found: &regex::bytes::Captures| {
                !HARMLESS_CALLS
                    .iter()
                    .any(|kind| kind.as_bytes() == &found[1])
            };
            let found = name.or_else(|| CALL_TYPES.captures_iter(&data).find(is_harmful));
            found
                .or_else(|| SPELT_LETTER.captures(&data))
                .map(|found| withheld(&found[0]))
        })
}
