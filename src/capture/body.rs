//! Decides what a body is when no headers vouch for it.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::de::IgnoredAny;
use serde_json_borrow::Value as Json;

use super::events::{Values, is_snake_case};
use super::text::{Text, pattern, start};
use super::{Entry, Evidence, Unreadable, errors, http, unreadable};
use crate::dialect;
use crate::model::{Capture, Dialect};
use crate::sse::looks_like_stream;

/// A reply that is longer than this is known by its start, and parsed only by the judge.
const WINDOW: usize = 256 << 10;

/// The first of these to appear tells a request (the group) from a reply, where JSON is not parsed.
static TELLING_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) "(messages|contents|input)"\s*:
        | "(?:choices|candidates|output|content)"\s*:\s*\[ | "error"\s*:\s*[{"]
        | "(?:object|type)"\s*:\s*"(?:chat\.completion|response|message) | "id"\s*:\s*"(?:chatcmpl|msg_|resp_)"#,
    )
});

/// Whether it starts as something that a relay sends, and so has no wrapping at its start.
pub fn opens_reply(bytes: &[u8]) -> bool {
    looks_like_stream(bytes) || opens_json(bytes) || http::opens_head(bytes) || opens_html(bytes)
}

/// An object or an array of them. A log's `[12:00:00]` and Python's `{'id'` are neither.
pub fn opens_json(bytes: &[u8]) -> bool {
    let mut marks = bytes.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!(
        [marks.next(), marks.next(), marks.next()],
        [Some(b'{'), Some(b'"'), _] | [Some(b'['), Some(b'{'), Some(b'"')]
    )
}

fn opens_html(bytes: &[u8]) -> bool {
    let opening = start(bytes.trim_ascii_start(), 16).to_ascii_lowercase();
    ["<!doctype html", "<html", "<head", "<body"]
        .iter()
        .any(|tag| opening.starts_with(tag.as_bytes()))
}

pub fn is_request(json: &Json) -> bool {
    let has = |name| !json.get(name).is_null();
    let has_turns = has("messages") || has("contents") || (has("input") && has("model"));
    has_turns && !has("error") && dialect::detect(json).is_none()
}

pub fn entry(text: Text, status: Option<u16>) -> Result<Entry, Unreadable> {
    let bytes = text.bytes();
    let evidence = if looks_like_stream(bytes) {
        stream(&text)
    } else if opens_html(bytes) || is_long_reply(bytes) || is_gemini_array(bytes) {
        Ok(Evidence::Structure)
    } else if opens_json(bytes) {
        let values = Values::of(bytes);
        if values.are_events(bytes)? {
            return values.into_stream(&text);
        }
        json(&text)
    } else if let Some(why) = unreadable::recognise(bytes) {
        Err(why)
    } else if errors::is_message(bytes) {
        Ok(Evidence::Wording)
    } else {
        Err(Unreadable::Unknown)
    };
    let evidence = match (evidence, status) {
        _ if text.is_pasted && text.is_blank() => return Err(Unreadable::Unknown),
        // An error's body may be anything, and quote anything.
        (Err(Unreadable::Unknown), Some(_)) => Evidence::Status,
        (Err(why), Some(300..)) if why != Unreadable::Cassette => Evidence::Status,
        (evidence, _) => evidence?,
    };
    Ok(Entry::new(text, Capture::default(), evidence))
}

/// YAML and prose can start with `id:` or `data:` too.
fn stream(text: &Text) -> Result<Evidence, Unreadable> {
    let has_json = |line: &[u8]| {
        opens_json(line.strip_prefix(b"data:").unwrap_or(line)) || line.starts_with(b"event: error")
    };
    let mut filled = text.lines().filter(|line| !line.is_blank());
    let is_stream = text.lines().any(|line| has_json(line.bytes))
        || filled.all(|line| looks_like_stream(line.bytes));
    is_stream
        .then_some(Evidence::Structure)
        .ok_or(Unreadable::Unknown)
}

fn is_long_reply(bytes: &[u8]) -> bool {
    if bytes.len() <= WINDOW || !opens_json(bytes) || bytes.trim_ascii_start().starts_with(b"[") {
        return false;
    }
    let window = &bytes[..WINDOW];
    let is_open = serde_json::from_slice::<IgnoredAny>(window).is_err_and(|error| error.is_eof());
    // JSON lines may have one long event first.
    let has_more = memchr::memmem::find(&bytes[WINDOW..], b"\n{").is_some();
    is_open && !has_more && by_fields(window).is_ok()
}

/// Without `alt=sse`, this is the stream as Gemini sends it.
fn is_gemini_array(bytes: &[u8]) -> bool {
    let Some(items) = bytes.trim_ascii_start().strip_prefix(b"[") else {
        return false;
    };
    let first = serde_json::Deserializer::from_slice(items)
        .into_iter()
        .next();
    first.is_some_and(|first| {
        first.is_ok_and(|json: Json| {
            dialect::detect(&json) == Some(Dialect::Gemini) && !is_snake_case(&json)
        })
    })
}

fn json(text: &Text) -> Result<Evidence, Unreadable> {
    let source = String::from_utf8_lossy(text.bytes());
    let mut values = serde_json::Deserializer::from_str(&source).into_iter::<Json>();
    let Some(Ok(json)) = values.next() else {
        check_wrapping(text)?;
        return by_fields(text.bytes());
    };
    let rest = source[values.byte_offset()..].trim();
    if is_request(&json) {
        return Err(Unreadable::Request);
    }
    // After one reply, more may be the relay's doing. In a paste it is more likely a person's.
    let may_have_more = !text.is_pasted || looks_like_stream(rest.as_bytes());
    let is_known = match dialect::detect(&json) {
        Some(_) => rest.is_empty() || may_have_more,
        None => rest.is_empty() && errors::is_object(&json, &source),
    };
    is_known
        .then_some(Evidence::Structure)
        .ok_or(Unreadable::Unknown)
}

/// JSON that parses once its lines are joined was wrapped, unless it is one reply as it was saved:
/// a relay may fail to escape a line end.
fn check_wrapping(text: &Text) -> Result<(), Unreadable> {
    let mut joined = text.bytes().to_vec();
    joined.retain(|byte| !matches!(byte, b'\r' | b'\n'));
    let values = serde_json::Deserializer::from_slice(&joined).into_iter::<IgnoredAny>();
    let whole = values.take(2).flatten().count();
    if whole == 2 || (whole == 1 && text.is_pasted) {
        let first = text.lines().find(|line| !line.is_blank());
        let line = first.map_or(1, |line| line.number);
        return Err(Unreadable::Altered { line });
    }
    Ok(())
}

fn by_fields(bytes: &[u8]) -> Result<Evidence, Unreadable> {
    match TELLING_FIELD.captures(start(bytes, WINDOW)) {
        Some(field) if field.get(1).is_some() => Err(Unreadable::Request),
        Some(_) => Ok(Evidence::Structure),
        None => Err(Unreadable::Unknown),
    }
}

/// Refuses a paste that was wrapped, shortened or unevenly indented: its faults would be its own.
pub fn check_paste(text: &Text) -> Result<(), Unreadable> {
    if !text.is_pasted || !looks_like_stream(text.bytes()) {
        return Ok(());
    }
    let mut is_event_open = false;
    for line in text.lines() {
        let content = line.bytes.trim_ascii();
        let is_altered = if looks_like_stream(content) {
            // A space before the first event may be the relay's keep-alive.
            let allowed = usize::from(line.offset == 0);
            line.bytes.len() - line.bytes.trim_ascii_start().len() > allowed
        } else {
            let is_gap = ["...", "…", "[...]", "[…]", "(...)"]
                .iter()
                .any(|gap| content.starts_with(gap.as_bytes()));
            is_gap || (is_event_open && content.iter().any(|byte| b"\"}".contains(byte)))
        };
        if is_altered {
            return Err(Unreadable::Altered { line: line.number });
        }
        is_event_open = content.strip_prefix(b"data:").is_some_and(|data| {
            opens_json(data) && serde_json::from_slice::<IgnoredAny>(data).is_err()
        });
    }
    Ok(())
}
