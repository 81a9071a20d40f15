//! The structure of an exchange, with none of the user's work in it. Only what is known to be harmless
//! is kept; anything else becomes its size.

use std::ops::Range;

use serde_json::{Map, Value, json};

use crate::diagnose::broken_at;
use crate::engine::evidence::{self, MOST_CALLS};
use crate::engine::hearing::Heard;
use crate::model::{Chunk, Exchange, Fault, Finding, JoinedCall, Past, Request};
use crate::redact::Redactor;
use crate::sse::{self, Frame};
use crate::text::{count, excerpt, size};

/// Fields whose own fields are the API's, and no user's.
const CONTAINERS: &str = "choices delta message tool_calls function function_call content content_block item response \
    output part parts candidates functionCall usage usageMetadata error incomplete_details prompt_tokens_details \
    completion_tokens_details input_tokens_details output_tokens_details";
/// Fields whose values are kinds, ids and the names of tools.
const LABELS: &str = "type object id call_id item_id role name namespace model status finish_reason \
    native_finish_reason stop_reason finishReason execution";
const CONTENT: [&str; 5] = ["arguments", "input", "args", "text", "partial_json"];
const PLAIN_HEADERS: [&str; 6] = [
    "accept",
    "accept-encoding",
    "anthropic-beta",
    "anthropic-version",
    "content-type",
    "user-agent",
];

const LONGEST_LABEL: usize = 128;
const LONGEST_CHUNK: usize = 1024;
const MOST_ITEMS: usize = 16;
const MOST_TOOLS: usize = 64;
const MOST_FRAGMENTS: usize = 1000;
/// Of a run of like events, this many are shown and the rest are counted.
const SHOWN_IN_A_RUN: usize = 3;
/// Past this, only the offending events and the last few are shown.
const MOST_CHUNKS: usize = 60;

/// Their messages quote only ids, indexes, names and the network's own errors.
const PLAIN_FAULTS: &[Fault] = {
    use Fault::*;
    &[
        DnsFailed,
        ConnectionRefused,
        ConnectionLost,
        TlsFailed,
        ProxyFailed,
        Timeout,
        Redirected,
        Empty200,
        WrongDialectReply,
        StreamNotStreamed,
        StreamUnasked,
        StreamModeMislabelled,
        StreamBuffered,
        StreamStartsWithBom,
        CallIdDuplicated,
        CallIdNotString,
        CallIdNotPortable,
        CallIdChanges,
        CallOfAnotherRequest,
        IndexOffset,
        BlockIndexBroken,
        BlockNotOpen,
        BlockTypeMismatch,
        EmptyDeltaStray,
        EmptyDeltaMismatch,
        ItemLifecycleBroken,
        ItemDoneMissing,
        NamespaceToolLost,
        ArgsBreakSchema,
        SideRequestUnserved,
        NotJudged,
    ]
};

/// A finding's message, with nothing quoted that may be content.
pub fn message(finding: &Finding, heard: &Heard) -> String {
    if PLAIN_FAULTS.iter().any(|&fault| finding.is(fault)) {
        return finding.message.clone();
    }
    if let Some(error) = &heard.judgement.error {
        let status = error
            .status
            .map_or("An error in a success.".into(), |status| {
                format!("HTTP {status}.")
            });
        return format!("{status} Its text may quote your work, so only --keep-content keeps it.");
    }
    let calls = &heard.judgement.reply.calls;
    let at = finding.offset.unwrap_or(0);
    let nearest = calls.iter().rfind(|call| call.offset <= at);
    match nearest.filter(|_| finding.offset.is_some()) {
        Some(call) => {
            let broken = broken_at(call).map(|at| format!(", which break at byte {at}"));
            let arguments = size(call.arguments.len());
            format!(
                "The call to {} has {arguments} of arguments{}.",
                label(&call.name),
                broken.unwrap_or_default()
            )
        }
        None => finding.title.clone(),
    }
}

/// With the offset at which each of its chunks starts.
pub fn exchange(title: String, heard: &Heard, redactor: &Redactor) -> (Exchange, Vec<usize>) {
    let reply = &heard.judgement.reply;
    let calls = reply.calls.iter().take(MOST_CALLS).map(|call| JoinedCall {
        id: call.id.as_deref().map(|id| redactor.text(&label(id))),
        name: redactor.text(&label(&call.name)),
        arguments: String::new(),
        fragment_ends: call
            .fragments
            .iter()
            .take(MOST_FRAGMENTS)
            .map(|fragment| fragment.end)
            .collect(),
        broken_at: broken_at(call),
    });
    let (starts, mut chunks): (Vec<_>, Vec<_>) = chunks(heard).into_iter().unzip();
    for chunk in &mut chunks {
        chunk.text = redactor.text(&chunk.text);
    }
    let mut exchange = Exchange {
        label: title,
        is_outline: true,
        request: Request {
            body: Some(redactor.text(&request(heard).to_string())),
            ..heard.request_head(redactor, |name| PLAIN_HEADERS.contains(&name))
        },
        streamed: heard.facts.stream == Some(true),
        calls: calls.collect(),
        chunks,
        ..Exchange::default()
    };
    evidence::add_figures(&mut exchange, &heard.capture, reply, redactor);
    (exchange, starts)
}

fn request(heard: &Heard) -> Value {
    let facts = &heard.facts;
    let counted =
        |is_kind: fn(&Past) -> bool| facts.history.iter().filter(|past| is_kind(past)).count();
    let mut tools: Vec<_> = facts
        .tools
        .iter()
        .take(MOST_TOOLS)
        .map(|name| label(name))
        .collect();
    tools.extend(
        (facts.tools.len() > MOST_TOOLS)
            .then(|| format!("and {} more", facts.tools.len() - MOST_TOOLS)),
    );
    json!({
        "size": size(heard.request.len()),
        "model": label(&facts.model),
        "stream": facts.stream,
        "output limit": facts.limit,
        "tools": tools.join(", "),
        "history": {
            "prompts": counted(|past| *past == Past::Prompt),
            "calls": counted(|past| matches!(past, Past::Call(_))),
            "results": counted(|past| matches!(past, Past::Result(_))),
        },
    })
}

/// Each with its offset in the body.
fn chunks(heard: &Heard) -> Vec<(usize, Chunk)> {
    let capture = &heard.capture;
    let body = &capture.body[..];
    if !sse::looks_like_stream(body) {
        let whole = Chunk::new(capture.total_ms, excerpt(&payload(body), 4 * LONGEST_CHUNK));
        return Vec::from_iter((!body.is_empty()).then_some((0, whole)));
    }
    let marks: Vec<_> = heard
        .judgement
        .findings
        .iter()
        .filter_map(|found| found.offset)
        .collect();
    let total = sse::frames(body).count();
    let mut chunks = Vec::new();
    // The events that are not shown, and how many they are.
    let mut gap: Option<(Range<usize>, usize)> = None;
    let mut run = (String::new(), 0);
    for (place, frame) in sse::frames(body).enumerate() {
        let text = event(&frame);
        let form: String = text.chars().filter(|c| !c.is_ascii_digit()).collect();
        run = if form == run.0 {
            (form, run.1 + 1)
        } else {
            (form, 1)
        };
        let is_wanted =
            place + SHOWN_IN_A_RUN >= total || marks.iter().any(|mark| frame.span.contains(mark));
        if !is_wanted && (run.1 > SHOWN_IN_A_RUN || chunks.len() >= MOST_CHUNKS) {
            let (span, events) = gap.get_or_insert((frame.span.clone(), 0));
            span.end = frame.span.end;
            *events += 1;
            continue;
        }
        if let Some((span, events)) = gap.take() {
            let note = Chunk::new(
                capture.arrival_of(span.end - 1),
                format!("[and {}]", count(events, "more event")),
            );
            chunks.push((
                span.start,
                Chunk {
                    left_out: Some(span.len()),
                    ..note
                },
            ));
        }
        chunks.push((
            frame.span.start,
            Chunk::new(capture.arrival_of(frame.span.end - 1), text),
        ));
    }
    chunks
}

fn event(frame: &Frame) -> String {
    let name = frame
        .event
        .map(|name| format!("event: {}\n", label(&String::from_utf8_lossy(name))));
    let rest = match frame.data.as_deref() {
        Some(data) if data.trim_ascii() == b"[DONE]" => "data: [DONE]".into(),
        Some(data) => format!("data: {}", excerpt(&payload(data), LONGEST_CHUNK)),
        None if frame.has_comment => ": (a comment)".into(),
        None => hidden(frame.span.len()),
    };
    format!("{}{rest}\n\n", name.unwrap_or_default())
}

fn payload(bytes: &[u8]) -> String {
    match serde_json::from_slice(bytes) {
        Ok(json @ (Value::Object(_) | Value::Array(_))) => container(&json).to_string(),
        _ => hidden(bytes.len()),
    }
}

fn container(json: &Value) -> Value {
    match json {
        Value::Object(fields) => {
            let is_name = |name: &str| {
                name.len() <= 40 && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
            };
            let fields = fields.iter().filter(|(name, _)| is_name(name));
            let fields: Map<_, _> = fields
                .map(|(name, value)| (name.clone(), field(name, value)))
                .collect();
            fields.into()
        }
        Value::Array(items) => items.iter().take(MOST_ITEMS).map(container).collect(),
        other => sized(other),
    }
}

fn field(name: &str, value: &Value) -> Value {
    let is_among = |names: &str| names.split_whitespace().any(|each| each == name);
    match value {
        _ if CONTENT.contains(&name) => sized(value),
        Value::Object(_) | Value::Array(_) if is_among(CONTAINERS) => container(value),
        Value::String(text) if is_among(LABELS) => label(text).into(),
        Value::Number(_) | Value::Bool(_) if !is_among(CONTAINERS) => value.clone(),
        _ => sized(value),
    }
}

/// An empty value says nothing of the user, and much of the relay.
fn sized(value: &Value) -> Value {
    let length = value
        .as_str()
        .map_or_else(|| value.to_string().len(), str::len);
    let is_empty = value.is_null() || length == 0 || *value == json!({}) || *value == json!([]);
    if is_empty {
        value.clone()
    } else {
        hidden(length).into()
    }
}

/// Text that is meant to be a name, unless it is not written like one.
fn label(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.:/@|,".contains(c);
    if text.len() <= LONGEST_LABEL && text.chars().all(is_plain) {
        text.into()
    } else {
        hidden(text.len())
    }
}

fn hidden(bytes: usize) -> String {
    format!("‹{bytes} B›")
}
