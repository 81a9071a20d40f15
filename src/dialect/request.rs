//! Reads what a request asks for from its bytes, so that a reply is judged against what was really sent.

use super::api;
use super::assemble::{Json, filled};
use crate::model::{Dialect, RequestFacts, ToolChoice};

pub fn read_request(dialect: Dialect, path: &str, body: &[u8]) -> RequestFacts {
    let mut facts = RequestFacts {
        dialect: Some(dialect),
        has_replacement_character: ["\u{fffd}", "\\ufffd", "\\uFFFD"]
            .iter()
            .any(|spelling| memchr::memmem::find(body, spelling.as_bytes()).is_some()),
        ..RequestFacts::default()
    };
    if let Ok(body) = serde_json::from_slice::<Json>(body) {
        facts.stream = Some(body.get("stream").as_bool() == Some(true));
        facts.choice = tool_choice(body.get("tool_choice"));
        (api(dialect).read_request)(&body, path, &mut facts);
    }
    facts
}

/// In the spelling of Chat, Messages or Responses.
fn tool_choice(choice: &Json) -> ToolChoice {
    if let Some(name) = filled(choice.get("name")).or(filled(choice.get("function").get("name"))) {
        return ToolChoice::Named(name.into());
    }
    match choice.as_str().or(choice.get("type").as_str()) {
        Some("required" | "any") => ToolChoice::Required,
        Some("none") => ToolChoice::None,
        _ => ToolChoice::Unset,
    }
}

pub fn owned(json: &Json) -> Option<String> {
    filled(json).map(String::from)
}
