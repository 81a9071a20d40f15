//! Rebuilds a stream from its events, saved as JSON lines, as an array, or one after another.

use std::ops::Range;

use serde::de::IgnoredAny;
use serde_json_borrow::Value as Json;

use super::body::is_request;
use super::text::Text;
use super::{Entry, Evidence, Unreadable};
use crate::dialect;
use crate::model::{Capture, Dialect, Fault};

const DONE: &[u8] = b"[DONE]";
/// A stream shows its dialect within this many events.
const SAMPLE: usize = 100;
/// More lines than this that are not JSON make a file something other than JSON lines.
const MOST_BROKEN_LINES: usize = 16;

/// The values of a file, as far as it has any.
#[derive(Default)]
pub struct Values {
    spans: Vec<Range<usize>>,
    is_cut: bool,
    /// Where something else follows them.
    stray: Option<usize>,
}

impl Values {
    pub fn of(bytes: &[u8]) -> Self {
        let bytes = bytes.trim_ascii_end();
        let mut at = bytes.len() - bytes.trim_ascii_start().len();
        let is_array = bytes[at..].starts_with(b"[");
        if is_array {
            at += 1;
        }
        let mut values = Self::default();
        let mut broken_lines = 0;
        loop {
            let is_separator = |byte: &&u8| byte.is_ascii_whitespace() || **byte == b',';
            at += bytes[at..].iter().take_while(is_separator).count();
            let rest = &bytes[at..];
            if rest.is_empty() || (is_array && rest == b"]") {
                return values;
            }
            let mut parser = serde_json::Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
            let length = match parser.next() {
                _ if rest.starts_with(DONE) => Some(DONE.len()),
                Some(Ok(_)) if rest.starts_with(b"\"[DONE]\"") => {
                    values.spans.push(at + 1..at + 1 + DONE.len());
                    at += parser.byte_offset();
                    continue;
                }
                _ if !rest.starts_with(b"{") => None,
                Some(Ok(_)) => Some(parser.byte_offset()),
                Some(Err(error)) if error.is_eof() => {
                    values.is_cut = true;
                    Some(rest.len())
                }
                _ => {
                    broken_lines += 1;
                    broken_line(rest).filter(|_| broken_lines <= MOST_BROKEN_LINES)
                }
            };
            let Some(length) = length else {
                values.stray = Some(at);
                return values;
            };
            values.spans.push(at..at + length);
            at += length;
        }
    }

    /// Whether they are a stream's events. It is an error if they are, but cannot be judged.
    pub fn are_events(&self, bytes: &[u8]) -> Result<bool, Unreadable> {
        let mut whole_replies = 0;
        let mut follows_request = false;
        for json in self.sample(bytes) {
            follows_request |= is_request(&json);
            match dialect::detect(&json) {
                _ if follows_request && is_event(&json) => return Err(Unreadable::Embedded),
                Some(Dialect::Gemini) if is_snake_case(&json) => return Err(Unreadable::SdkDump),
                // Its events and its whole replies are alike.
                Some(Dialect::Gemini) => return Ok(self.spans.len() > 1),
                _ if is_event(&json) => return Ok(true),
                Some(_) => whole_replies += 1,
                None => {}
            }
        }
        if whole_replies > 1 || (whole_replies == 1 && bytes.trim_ascii_start().starts_with(b"[")) {
            return Err(Unreadable::SeveralReplies);
        }
        // A stream may fail before any event shows its dialect.
        let is_framing = |json: Json| json.get("type").as_str() == Some("ping");
        let has_done = self.spans.iter().any(|span| bytes[span.clone()] == *DONE);
        Ok(whole_replies == 0
            && (has_done || self.sample(bytes).any(is_framing))
            && self.sample(bytes).any(|json| !json.get("error").is_null()))
    }

    fn sample<'a>(&self, bytes: &'a [u8]) -> impl Iterator<Item = Json<'a>> {
        let spans = self.spans.iter().take(SAMPLE);
        spans.filter_map(|span| serde_json::from_slice(&bytes[span.clone()]).ok())
    }

    pub fn into_stream(self, text: &Text) -> Result<Entry, Unreadable> {
        let mut lines = text.lines().peekable();
        let mut number = 1;
        let mut number_at = |offset| {
            while let Some(line) = lines.next_if(|line| line.offset <= offset) {
                number = line.number;
            }
            number
        };
        if let Some(offset) = self.stray {
            let line = number_at(offset);
            return Err(Unreadable::Altered { line });
        }
        let mut stream = Text::default();
        for span in &self.spans {
            let number = number_at(span.start);
            stream.push(number, b"data: ");
            for piece in text.bytes()[span.clone()].split(|byte| matches!(byte, b'\r' | b'\n')) {
                stream.push(number, piece);
            }
            // The judge knows a cut by the blank line that does not come.
            if !(self.is_cut && Some(span) == self.spans.last()) {
                stream.push(number, b"\n");
                stream.push(number + 1, b"\n");
            }
        }
        let mut artefacts = vec![Fault::EventLinesMissing];
        if self.sample(text.bytes()).any(|json| has_sdk_nulls(&json)) {
            artefacts.push(Fault::CallTypeBlanked);
        }
        Ok(Entry {
            artefacts,
            is_cut: self.is_cut,
            ..Entry::new(stream, Capture::default(), Evidence::Structure)
        })
    }
}

/// The length of a line that is a damaged event. A wrapped one has its rest on the next line.
fn broken_line(rest: &[u8]) -> Option<usize> {
    let length = memchr::memchr(b'\n', rest).unwrap_or(rest.len());
    let next = rest[length..].trim_ascii_start();
    let next_line = &next[..memchr::memchr(b'\n', next).unwrap_or(next.len())];
    let is_event = serde_json::from_slice(next_line).is_ok_and(|json: Json| {
        dialect::detect(&json).is_some() || json.get("type").as_str() == Some("ping")
    });
    (next.is_empty() || next.starts_with(DONE) || is_event).then_some(length)
}

/// In a dialect whose events differ from its whole replies.
fn is_event(json: &Json) -> bool {
    let choice = json.get("choices").get(0);
    let kind = json.get("type").as_str().unwrap_or_default();
    (choice.get("delta").is_object() && choice.get("message").is_null())
        || ["message_", "content_block_", "response."]
            .iter()
            .any(|start| kind.starts_with(start))
}

/// Google's Python SDK renames the fields, so no call would be found.
pub fn is_snake_case(json: &Json) -> bool {
    has_field(json, "usage_metadata") || has_field(json.get("candidates").get(0), "finish_reason")
}

/// OpenAI's Python SDK writes every field that the relay left out as null.
fn has_sdk_nulls(json: &Json) -> bool {
    let delta = json.get("choices").get(0).get("delta");
    ["content", "function_call", "refusal", "role", "tool_calls"]
        .iter()
        .all(|name| has_field(delta, name))
}

fn has_field(json: &Json, name: &str) -> bool {
    json.as_object()
        .is_some_and(|fields| fields.get(name).is_some())
}
