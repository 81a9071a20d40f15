//! Feeds a body to a dialect's assembler, and notes the faults of framing that all dialects share.

use serde_json::Value;

use super::{api, detect};
use crate::model::{Call, Dialect, Fault, Finish, Reply};
use crate::sse::{self, Frame};
use crate::text::excerpt;

/// Borrows from the body: building owned values would take most of the time on a long stream.
pub type Json<'a> = serde_json_borrow::Value<'a>;

pub struct Event<'a> {
    pub json: &'a Json<'a>,
    /// The value of the `event:` line.
    pub name: Option<&'a [u8]>,
    pub offset: usize,
}

pub trait Assembler {
    fn whole(&mut self, json: &Json, reply: &mut Reply);
    fn event(&mut self, event: &Event, reply: &mut Reply);
    fn done_marker(&mut self, offset: usize, reply: &mut Reply) {
        reply.observe(
            Fault::DoneMarkerExtra,
            offset,
            || "The stream has a `data: [DONE]` event.",
        );
    }
    /// `last` is the offset of the stream's last event.
    fn end(&mut self, last: usize, reply: &mut Reply);
}

pub fn whole(dialect: Dialect, json: &Json) -> Reply {
    let mut reply = Reply::default();
    (api(dialect).assembler)().whole(json, &mut reply);
    reply
}

/// The dialect of the first event that shows one.
pub fn detect_stream(body: &[u8]) -> Option<Dialect> {
    sse::frames(body)
        .filter_map(|frame| frame.data)
        .take(100)
        .find_map(|data| {
            detect(
                &serde_json::Deserializer::from_slice(&data)
                    .into_iter::<Json>()
                    .next()?
                    .ok()?,
            )
        })
}

pub fn stream(dialect: Dialect, body: &[u8]) -> Reply {
    let mut stream = Stream {
        assembler: (api(dialect).assembler)(),
        reply: Reply::default(),
    };
    let mut last = 0;
    let mut has_ids = false;
    for frame in sse::frames(body) {
        let offset = frame.span.start;
        has_ids |= frame.has_id;
        if frame.has_comment {
            stream.reply.observe(
                Fault::SseComment,
                offset,
                || "The stream has comment lines.",
            );
        }
        if has_ids && frame.has_comment && frame.data.is_none() {
            stream.reply.observe(
                Fault::SseCommentWithId,
                offset,
                || "A comment follows an `id:` line.",
            );
        }
        if let Some(data) = &frame.data {
            last = offset;
            stream.payload(&frame, String::from_utf8_lossy(data).trim());
        } else if body[frame.span].trim_ascii_start().starts_with(b"{") {
            // Relays that fail mid-stream often write their error with no `data:` before it.
            if let Some(Ok(json)) = serde_json::Deserializer::from_slice(&body[offset..])
                .into_iter()
                .next()
            {
                note_error(&json, offset, &mut stream.reply);
            }
        }
        if stream.reply.error.is_some() {
            break;
        }
    }
    stream.assembler.end(last, &mut stream.reply);
    stream.reply
}

struct Stream {
    assembler: Box<dyn Assembler>,
    reply: Reply,
}

impl Stream {
    /// Hands one event's JSON to the dialect. Events that ran together are parted, so that the calls in
    /// them are still judged.
    fn payload(&mut self, frame: &Frame, data: &str) {
        let offset = frame.span.start;
        let reply = &mut self.reply;
        if data == "[DONE]" {
            return self.assembler.done_marker(offset, reply);
        }
        let is_error = frame.event == Some(b"error");
        match serde_json::from_str::<Json>(data) {
            _ if is_error => reply.error = Some((data.into(), offset)),
            Ok(json) if json.is_object() => {
                if !frame.ended {
                    reply.observe(
                        Fault::LastEventUnended,
                        offset,
                        || "No blank line ends the last event.",
                    );
                }
                note_error(&json, offset, reply);
                self.assembler.event(
                    &Event {
                        json: &json,
                        name: frame.event,
                        offset,
                    },
                    reply,
                );
            }
            _ if data.contains('\n') && data.lines().next().is_some_and(is_whole_payload) => {
                reply.observe(Fault::EventsNotSeparated, offset, || {
                    format!(
                        "{} `data:` lines follow each other with no blank line.",
                        data.lines().count()
                    )
                });
                let each = Frame {
                    span: frame.span.clone(),
                    event: frame.event,
                    ended: true,
                    ..Frame::default()
                };
                for line in data.lines() {
                    self.payload(&each, line);
                }
            }
            Err(_) if !frame.ended => {
                reply.observe(
                    Fault::StreamCut,
                    offset,
                    || "The stream ends in the middle of an event.",
                );
            }
            Err(error) if data.starts_with(['{', '[']) => {
                reply.observe(Fault::JsonInvalid, offset, || {
                    format!(
                        "An event is not readable JSON ({error}): {}",
                        excerpt(data, 200)
                    )
                })
            }
            _ => reply.observe(Fault::KeepaliveAsData, offset, || {
                format!(
                    "An event's data is {:?}, which is not a JSON object.",
                    excerpt(data, 80)
                )
            }),
        }
    }
}

fn is_whole_payload(line: &str) -> bool {
    line == "[DONE]" || serde_json::from_str::<serde::de::IgnoredAny>(line).is_ok()
}

/// Records the `error` of an object that has one.
pub fn note_error(json: &Json, offset: usize, reply: &mut Reply) {
    let error = json.get("error");
    let has_error = error
        .as_object()
        .is_some_and(|fields| fields.values().any(|v| filled(v).is_some()));
    if has_error || filled(error).is_some() || json.get("type").as_str() == Some("error") {
        let source = if has_error { error } else { json };
        reply
            .error
            .get_or_insert_with(|| (Value::from(source).to_string(), offset));
    }
}

/// Tests an event's data, but parses only data that holds `word`, since nearly every event does not.
pub fn event_with(word: &str, data: &[u8], test: impl Fn(&Json) -> bool) -> bool {
    memchr::memmem::find(data, word.as_bytes()).is_some()
        && serde_json::from_slice::<Json>(data).is_ok_and(|json| test(&json))
}

/// A string that is not empty.
pub fn filled<'a>(json: &'a Json) -> Option<&'a str> {
    json.as_str().filter(|text| !text.is_empty())
}

pub fn string<'a>(json: &'a Json) -> &'a str {
    json.as_str().unwrap_or_default()
}

pub fn items<'a, 'b>(json: &'a Json<'b>) -> &'a [Json<'b>] {
    json.as_array().unwrap_or_default()
}

/// Appends to a string field, or starts it.
pub fn append(field: &mut Value, more: &str) {
    match field {
        Value::String(text) => text.push_str(more),
        _ => *field = more.into(),
    }
}

/// A call's id. One that is a number is noted, and read as its digits.
pub fn call_id(id: &Json, offset: usize, reply: &mut Reply) -> Option<String> {
    if !id.is_number() {
        return id.as_str().map(String::from);
    }
    let digits = Value::from(id).to_string();
    reply.observe(Fault::CallIdNotString, offset, || {
        format!("A call's id is the number {digits}.")
    });
    Some(digits)
}

/// Adds a fragment in a dialect whose arguments are a string of JSON.
pub fn add_arguments(position: usize, arguments: &Json, offset: usize, reply: &mut Reply) {
    match arguments {
        Json::Null => {}
        Json::Str(fragment) => reply.calls[position].add_fragment(fragment, offset),
        other => {
            let text = Value::from(other).to_string();
            reply.observe(Fault::ArgumentsWrongType, offset, || {
                format!("`arguments` is not a string: {}", excerpt(&text, 200))
            });
            reply.calls[position].add_fragment(&text, offset);
        }
    }
}

/// Notes a call that has no argument string at all, in a dialect that has them.
pub fn note_empty_arguments(reply: &mut Reply) {
    if let Some(offset) = reply
        .calls
        .iter()
        .find(|call| call.arguments.is_empty())
        .map(|call| call.offset)
    {
        reply.observe(
            Fault::ZeroArgEmptyString,
            offset,
            || "A call's arguments are an empty string.",
        );
    }
}

/// What a client sends back as the arguments of a call.
pub fn replayed_arguments(call: &Call) -> &str {
    if matches!(call.arguments.trim(), "" | "null") {
        "{}"
    } else {
        &call.arguments
    }
}

/// Sets the finish from the dialect's own words, and understands those that leak from other APIs.
pub fn set_finish(reason: &str, known: &[(&str, Finish)], offset: usize, reply: &mut Reply) {
    let finish = known
        .iter()
        .find(|(word, _)| *word == reason)
        .map(|&(_, finish)| finish);
    reply.finish = Some(finish.unwrap_or_else(|| {
        reply.observe(Fault::FinishReasonUnmapped, offset, || {
            format!("The reason given is {:?}.", excerpt(reason, 60))
        });
        finish_of_any_api(reason)
    }));
}

pub fn finish_of_any_api(reason: &str) -> Finish {
    match reason.to_lowercase().as_str() {
        "length" | "max_tokens" | "max_output_tokens" => Finish::Length,
        "safety" | "content_filter" | "refusal" | "sensitive" => Finish::Refusal,
        "malformed_function_call" => Finish::MalformedCall,
        "tool_calls" | "tool_use" => Finish::ToolCalls,
        _ => Finish::Done,
    }
}
