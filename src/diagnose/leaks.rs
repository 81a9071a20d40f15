//! Finds a call that stands in a reply's text, and tells it from prose that only quotes one.

use serde_json::Value;

use crate::model::{Fault, Observation, RequestFacts};
use crate::text::around;

/// Markup that opens a call written in JSON.
const JSON_MARKERS: [&str; 4] = [
    "<tool_call>",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "<tool_calls>",
];
/// Other markup that opens a call, and what a whole call then holds.
const CALL_MARKERS: [(&str, &str); 7] = [
    ("<｜DSML｜", "invoke"),
    ("<｜tool▁call", "end｜>"),
    ("<|tool_call_begin|>", "<|tool_call_end|>"),
    ("<function=", "</function>"),
    ("<invoke name=", "</invoke>"),
    ("<arg_key>", "</arg_value>"),
    ("<|channel|>commentary to=", "<|message|>"),
];
/// A reply with more words than this around bare JSON is explaining it.
const LONGEST_ASIDE: usize = 80;

/// A well-formed call in the model's own markup should have been parsed by the server. A broken
/// one, or bare JSON, may be the model's own slip.
pub(super) fn examine(text: &str, facts: &RequestFacts) -> Option<Observation> {
    if facts.stream.is_some() && facts.tools.is_empty() {
        return None;
    }
    let quote = |at| format!("The text holds: {}", around(text, at + 100, 100));
    let find = |marker: &str| text.find(marker).filter(|&at| !is_quoted(text, at));
    let names_a_tool = facts.tools.is_empty() || facts.tools.iter().any(|tool| text.contains(tool));
    let whole = |&(open, close): &(&str, &str)| {
        find(open).filter(|&at| names_a_tool && text[at..].contains(close))
    };
    if let Some(at) = CALL_MARKERS.iter().find_map(whole) {
        return Some(Fault::CallLeakedAsText.observed(quote(at)));
    }
    let marked = JSON_MARKERS
        .iter()
        .find_map(|marker| Some((find(marker)?, marker.len())));
    if let Some((at, length)) = marked {
        let body = text[at + length..].trim_start();
        if is_bare_name(body, facts) {
            return Some(Fault::CallLeakedAsText.observed(quote(at)));
        }
        let fault = if call_length(body, facts).is_some() {
            Fault::CallLeakedAsText
        } else {
            Fault::CallWrittenAsText
        };
        return body
            .starts_with(['{', '['])
            .then(|| fault.observed(quote(at)));
    }
    let at = text.find('{').filter(|_| !facts.tools.is_empty())?;
    let mut end = at + call_length(&text[at..], facts)?;
    let mut aside = at;
    // Further calls are no aside.
    while let Some(gap) = text[end..].find('{')
        && let Some(length) = call_length(&text[end + gap..], facts)
    {
        aside += gap;
        end += gap + length;
    }
    aside += text.len() - end;
    let is_marked = JSON_MARKERS.iter().any(|marker| text.contains(marker));
    (aside <= LONGEST_ASIDE && !is_marked).then(|| Fault::CallWrittenAsText.observed(quote(at)))
}

/// Whether the markup stands in Markdown code, or inside a sentence that goes on after it.
fn is_quoted(text: &str, at: usize) -> bool {
    let (before, after) = text.split_at(at);
    let line_so_far = before.rsplit('\n').next().unwrap_or_default();
    let is_code =
        before.matches("```").count() % 2 == 1 || line_so_far.matches('`').count() % 2 == 1;
    let lead = line_so_far.trim();
    let is_mid_sentence = !lead.is_empty() && !lead.ends_with(['>', '.', '!', '。', '！']);
    let goes_on = !after.trim_end().ends_with(['>', '}', ']']);
    is_code || (is_mid_sentence && goes_on)
}

/// The length of the JSON that the text starts with, if that is a call to a declared tool.
fn call_length(text: &str, facts: &RequestFacts) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let value = values.next()?.ok()?;
    let call = value.get(0).unwrap_or(&value);
    let name = call["name"]
        .as_str()
        .filter(|_| call["arguments"].is_object() || call["parameters"].is_object())?;
    may_be_declared(name, facts).then(|| values.byte_offset())
}

/// Whether the text starts with a tool's name and the closing tag, as GLM writes a call with no arguments.
fn is_bare_name(text: &str, facts: &RequestFacts) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c));
    let name = &text[..text.len() - rest.len()];
    !name.is_empty()
        && rest.trim_start().starts_with("</tool_call>")
        && may_be_declared(name, facts)
}

fn may_be_declared(name: &str, facts: &RequestFacts) -> bool {
    facts.tools.is_empty() || facts.tools.iter().any(|tool| tool == name)
}
