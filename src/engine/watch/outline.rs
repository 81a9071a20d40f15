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
/// Fields whose numbers are the API's.
const FIGURES: &str = "index output_index content_index summary_index sequence_number created created_at code status \
    input_tokens output_tokens prompt_tokens completion_tokens total_tokens cached_tokens reasoning_tokens \
    cache_creation_input_tokens cache_read_input_tokens promptTokenCount candidatesTokenCount totalTokenCount \
    thoughtsTokenCount cachedContentTokenCount thought willContinue";
/// Fields that are shown with their size. The name of any other may be the user's.
const CONTENT: &str = "arguments input args text partial_json partialArgs thinking signature data reasoning \
    reasoning_content reasoning_details encrypted_content summary refusal thoughtSignature stop_sequence param \
    promptFeedback";
/// One of these shows that an object is a reply, an event or an error.
const SIGNS: [&str; 8] = [
    "type",
    "object",
    "choices",
    "candidates",
    "usage",
    "usageMetadata",
    "promptFeedback",
    "error",
];
const PLAIN_HEADERS: [&str; 6] = [
    "accept",
    "accept-encoding",
    "anthropic-beta",
    "anthropic-version",
    "content-type",
    "user-agent",
];
const PLAIN_REPLY_HEADERS: [&str; 9] = [
    "content-type",
    "content-encoding",
    "content-length",
    "transfer-encoding",
    "date",
    "server",
    "cf-ray",
    "retry-after",
    "retry-after-ms",
];
/// Parts of the names of request ids and rate limits, which each relay spells in its own way.
const PLAIN_REPLY_STEMS: [&str; 4] = ["request-id", "requestid", "ratelimit", "rate-limit"];

const LONGEST_LABEL: usize = 128;
const LONGEST_NAME: usize = 64;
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
    if finding.is(Fault::Redirected) {
        return finding
            .message
            .split(['?', '#'])
            .next()
            .unwrap_or_default()
            .into();
    }
    let title = &finding.title;
    if let Some(error) = &heard.judgement.error {
        let status = error
            .status
            .map_or("An error in a success.".into(), |status| {
                format!("HTTP {status}.")
            });
        return format!(
            "{title}. {status} Its text may quote your work, so only --keep-content keeps it."
        );
    }
    let calls = &heard.judgement.reply.calls;
    let at = finding.offset.unwrap_or(0);
    let nearest = calls.iter().rfind(|call| call.offset <= at);
    match nearest.filter(|_| finding.offset.is_some()) {
        Some(call) => {
            let broken = broken_at(call).map(|at| format!(", which break at byte {at}"));
            let arguments = size(call.arguments.len());
            format!(
                "{title}. The call to {} has {arguments} of arguments{}.",
                tool_name(&call.name, &heard.facts.tools),
                broken.unwrap_or_default()
            )
        }
        None => format!("{title}."),
    }
}

/// With the offset at which each of its chunks starts.
pub fn exchange(title: String, heard: &Heard, redactor: &Redactor) -> (Exchange, Vec<usize>) {
    let reply = &heard.judgement.reply;
    let calls = reply.calls.iter().take(MOST_CALLS).map(|call| JoinedCall {
        id: call.id.as_deref().map(|id| redactor.text(&label(id))),
        name: redactor.text(&tool_name(&call.name, &heard.facts.tools)),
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
    for (name, value) in &mut exchange.headers {
        let has_stem = PLAIN_REPLY_STEMS.iter().any(|stem| name.contains(stem));
        if !has_stem && !PLAIN_REPLY_HEADERS.contains(&name.as_str()) {
            *value = hidden(value.len());
        }
    }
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
    let tools = &heard.facts.tools;
    let mut findings = heard.judgement.findings.iter();
    if findings.any(|found| found.is(Fault::ReplyUnrecognised)) {
        return vec![(0, Chunk::new(capture.total_ms, hidden(body.len())))];
    }
    if !sse::looks_like_stream(body) {
        let whole = Chunk::new(
            capture.total_ms,
            excerpt(&payload(body, tools), 4 * LONGEST_CHUNK),
        );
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
        let text = event(&frame, tools);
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

fn event(frame: &Frame, tools: &[String]) -> String {
    let name = frame
        .event
        .map(|name| format!("event: {}\n", label(&String::from_utf8_lossy(name))));
    let rest = match frame.data.as_deref() {
        Some(data) if data.trim_ascii() == b"[DONE]" => "data: [DONE]".into(),
        Some(data) => format!("data: {}", excerpt(&payload(data, tools), LONGEST_CHUNK)),
        None if frame.has_comment => ": (a comment)".into(),
        None => hidden(frame.span.len()),
    };
    format!("{}{rest}\n\n", name.unwrap_or_default())
}

fn payload(bytes: &[u8], tools: &[String]) -> String {
    let is_known = |json: &Value| SIGNS.iter().any(|sign| json.get(sign).is_some());
    match serde_json::from_slice::<Value>(bytes) {
        // Gemini can send its events as one list.
        Ok(json) if is_known(&json) || is_known(&json[0]) => container(&json, tools).to_string(),
        _ => hidden(bytes.len()),
    }
}

fn container(json: &Value, tools: &[String]) -> Value {
    match json {
        Value::Object(fields) => {
            let known = fields
                .iter()
                .filter_map(|(name, value)| Some((name.clone(), field(name, value, tools)?)));
            let mut known: Map<_, _> = known.collect();
            if known.len() < fields.len() {
                known.insert(
                    "…".into(),
                    count(fields.len() - known.len(), "other field").into(),
                );
            }
            known.into()
        }
        Value::Array(items) => items
            .iter()
            .take(MOST_ITEMS)
            .map(|item| container(item, tools))
            .collect(),
        other => sized(other),
    }
}

/// None for a field that no API has.
fn field(name: &str, value: &Value, tools: &[String]) -> Option<Value> {
    let is_among = |names: &str| names.split_whitespace().any(|each| each == name);
    Some(match value {
        _ if name == "content" && !holds_blocks(value) => sized(value),
        Value::Object(_) | Value::Array(_) if is_among(CONTAINERS) => container(value, tools),
        Value::String(text) if is_among("name namespace") => tool_name(text, tools).into(),
        Value::String(text) if is_among(LABELS) => label(text).into(),
        Value::Number(_) | Value::Bool(_) if is_among(FIGURES) || is_among("id call_id") => {
            value.clone()
        }
        _ if [CONTENT, CONTAINERS, LABELS, FIGURES]
            .into_iter()
            .any(is_among) =>
        {
            sized(value)
        }
        _ => return None,
    })
}

/// Some relays put the model's JSON answer itself in `content`.
fn holds_blocks(content: &Value) -> bool {
    let is_block = |block: &Value| {
        let kind = block["type"].as_str().unwrap_or_default();
        ["text", "thinking", "tool_use", "tool_result", "refusal"]
            .iter()
            .any(|end| kind.ends_with(end))
    };
    content["parts"].is_array()
        || content
            .as_array()
            .is_some_and(|blocks| blocks.iter().all(is_block))
}

/// A model or a parser can run an argument into a name, as in `Read:/home/me/notes`.
fn tool_name(name: &str, declared: &[String]) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let is_name = name.len() <= LONGEST_NAME && name.chars().all(is_plain);
    if is_name || declared.iter().any(|tool| tool == name) {
        label(name)
    } else {
        hidden(name.len())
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
