//! Judges one captured reply, from the connection inwards.

use super::catalogue::{Chance, catalogue, finding};
use super::effects::weigh;
use super::errors::{ApiError, classify};
use crate::model::{
    Capture, Dialect, Fault, Finding, Finish, Observation, Reply, RequestFacts, Status, ToolChoice,
    sort_findings,
};
use crate::text::{count, duration, excerpt};
use crate::{dialect, sse};

/// Streams that start this late and then arrive at once were held back somewhere.
const BUFFERED_AFTER_MS: u32 = 2_000;

#[derive(Default)]
pub struct Judgement {
    pub dialect: Option<Dialect>,
    pub reply: Reply,
    /// The deciding one first.
    pub findings: Vec<Finding>,
    pub error: Option<ApiError>,
}

impl Judgement {
    pub fn status(&self) -> Status {
        self.findings
            .first()
            .map_or(Status::Pass, |finding| finding.status)
    }

    fn refuse(&mut self, error: &str, status: Option<u16>, offset: usize) {
        let (found, refusal) = classify(error, status).swap_remove(0);
        self.findings.push(Finding {
            offset: Some(offset),
            ..found
        });
        self.error = Some(refusal);
    }
}

pub fn judge(capture: &Capture, facts: &RequestFacts) -> Judgement {
    let mut judgement = Judgement {
        dialect: facts.dialect,
        ..Judgement::default()
    };
    let is_stream = sse::looks_like_stream(&capture.body);
    let observations = match (capture.status, &capture.failure) {
        (Some(status @ 300..400), _) => {
            let target = excerpt(capture.header("location").unwrap_or("nowhere"), 300);
            vec![Fault::Redirected.observed(format!("HTTP {status} points to {target}"))]
        }
        (Some(status @ 400..), _) => {
            let event = sse::frames(&capture.body)
                .find_map(|frame| frame.data)
                .filter(|_| is_stream);
            judgement.refuse(
                &String::from_utf8_lossy(event.as_deref().unwrap_or(&capture.body)),
                Some(status),
                0,
            );
            Vec::new()
        }
        (_, Some(failure)) if failure.fault != Fault::ConnectionLost || !is_stream => {
            vec![failure.clone()]
        }
        _ => success(capture, facts, is_stream, &mut judgement),
    };
    judgement
        .findings
        .extend(observations.into_iter().map(finding));
    if facts.choice == ToolChoice::None {
        excuse_stopped_call(&mut judgement);
    }
    if let Some(dialect) = judgement.dialect {
        let streamed = facts.stream.unwrap_or(is_stream);
        judgement.findings = judgement
            .findings
            .into_iter()
            .map(|each| weigh(each, dialect, streamed))
            .collect();
    }
    // What breaks a call matters more to the reader than what breaks its framing.
    let breaks_a_call =
        |each: &Finding| each.is(Fault::IndexCollapsed) || each.is(Fault::CallsMerged);
    judgement.findings.sort_by_key(|each| !breaks_a_call(each));
    sort_findings(&mut judgement.findings);
    judgement
}

/// With calls forbidden, Gemini and Groq report the call that they stopped as the model's error.
fn excuse_stopped_call(judgement: &mut Judgement) {
    let is_stopped_call = |found: &Finding| match &judgement.error {
        Some(error) => {
            error.entry.chance == Some(Chance::Model) && catalogue()[&found.code].chance.is_some()
        }
        None => found.is(Fault::ModelCallMalformed),
    };
    if let Some(found) = judgement
        .findings
        .iter_mut()
        .find(|found| is_stopped_call(found))
    {
        *found = finding(Fault::CallsForbidden.observed(&found.message));
        judgement.error = None;
        judgement.reply.finish = Some(Finish::Stop);
    }
}

/// The findings of a reply whose status is a success.
fn success(
    capture: &Capture,
    facts: &RequestFacts,
    is_stream: bool,
    judgement: &mut Judgement,
) -> Vec<Observation> {
    let body = &capture.body[..];
    let assembled = if body.trim_ascii().is_empty() {
        Err(Some(Fault::Empty200.observed(format!(
            "The body has {}.",
            count(body.len(), "byte")
        ))))
    } else if body.starts_with(b"\x1f\x8b") || body.starts_with(b"\x1f\xef\xbf\xbd") {
        Err(Some(
            Fault::CompressionMishandled
                .observed("The body is gzip data with no `Content-Encoding`.")
                .at(0),
        ))
    } else if is_stream {
        read_stream(body, facts)
    } else {
        read_whole(body, facts)
    };
    let (dialect, mut reply) = match assembled {
        Ok(assembled) => assembled,
        Err(Some(observation)) => return vec![capture.failure.clone().unwrap_or(observation)],
        Err(None) => return not_a_reply(capture, judgement),
    };
    judgement.dialect = facts.dialect.or(dialect);
    let mut observations = match (reply.error.take(), dialect) {
        (Some((error, offset)), _) => {
            judgement.refuse(&error, None, offset);
            vec![
                Fault::ErrorInside200
                    .observed("The error came with a success status.")
                    .at(offset),
            ]
        }
        (None, None)
            if is_stream
                && sse::frames(body).all(|frame| frame.data.is_none_or(|data| data.len() <= 8)) =>
        {
            vec![
                capture.failure.clone().unwrap_or(
                    Fault::Empty200
                        .observed("The stream holds no events.")
                        .at(0),
                ),
            ]
        }
        (None, None) => match reply
            .observations
            .iter()
            .find(|seen| matches!(seen.fault, Fault::JsonInvalid | Fault::StreamCut))
        {
            Some(broken) => vec![capture.failure.clone().unwrap_or(broken.clone())],
            None => return not_a_reply(capture, judgement),
        },
        (None, Some(dialect)) if judgement.dialect != Some(dialect) => {
            vec![
                Fault::WrongDialectReply
                    .observed(format!("The reply is in the {dialect} API."))
                    .at(0),
            ]
        }
        (None, Some(dialect)) => {
            super::calls::examine(
                &mut reply,
                dialect,
                is_stream,
                facts,
                body.trim_ascii_end().len() - 1,
            );
            let mut observations = std::mem::take(&mut reply.observations);
            observations.extend(framing(capture, facts, is_stream, &reply));
            // In a saved capture, the mark may be the editor's.
            if facts.stream == Some(true) && is_stream && body.starts_with(sse::BOM) {
                let detail = "The first three bytes are EF BB BF.";
                observations.push(Fault::StreamStartsWithBom.observed(detail).at(0));
            }
            if observations
                .iter()
                .any(|seen| seen.fault == Fault::Utf8Invalid)
            {
                // The marks in the arguments are then of our own decoding.
                observations.retain(|seen| seen.fault != Fault::Utf8SplitCorrupted);
            }
            lost_connection(capture, &reply, observations)
        }
    };
    if facts.stream.is_none() {
        // Whoever saved the capture may have trimmed its end.
        observations.retain(|seen| seen.fault != Fault::LastEventUnended);
    }
    judgement.reply = reply;
    observations
}

/// The dialect that the body shows, and the reply. `Err(None)` is a body that is no reply at all.
type Assembled = Result<(Option<Dialect>, Reply), Option<Observation>>;

fn read_stream(body: &[u8], facts: &RequestFacts) -> Assembled {
    let shown = dialect::detect_stream(body);
    Ok((
        shown,
        dialect::stream(shown.or(facts.dialect).unwrap_or_default(), body),
    ))
}

fn read_whole(body: &[u8], facts: &RequestFacts) -> Assembled {
    let text = String::from_utf8_lossy(body.strip_prefix(sse::BOM).unwrap_or(body));
    match serde_json::from_str(&text) {
        Ok(json) => {
            let shown = dialect::detect(&json).ok_or(None)?;
            Ok((Some(shown), dialect::whole(shown, &json)))
        }
        Err(error) if error.is_eof() && facts.stream.is_some() && text.starts_with('{') => {
            Err(Some(
                Fault::StreamCut
                    .observed("The body ends in the middle of its JSON.")
                    .at(0),
            ))
        }
        Err(error)
            if text.trim_start().starts_with(['{', '['])
                && (facts.stream.is_some() || text.contains('"')) =>
        {
            Err(Some(
                Fault::JsonInvalid
                    .observed(format!("The body is not readable JSON: {error}."))
                    .at(0),
            ))
        }
        Err(_) => Err(None),
    }
}

/// A success status over something else: an error, a web page, or another service's reply.
fn not_a_reply(capture: &Capture, judgement: &mut Judgement) -> Vec<Observation> {
    let text = String::from_utf8_lossy(&capture.body);
    judgement.refuse(&text, None, 0);
    let calls_itself_an_error = ["\"error", "\"message\"", "\"msg\""]
        .iter()
        .any(|field| text.contains(field));
    if judgement.findings[0].is(Fault::ErrorUnknown) && !calls_itself_an_error {
        judgement.findings.clear();
        judgement.error = None;
        return vec![
            Fault::ReplyUnrecognised
                .observed(format!("The body begins: {}", excerpt(text.trim(), 200)))
                .at(0),
        ];
    }
    Vec::new()
}

/// Faults of the body as a whole: its encoding, and whether it streamed as asked.
fn framing(
    capture: &Capture,
    facts: &RequestFacts,
    is_stream: bool,
    reply: &Reply,
) -> Vec<Observation> {
    let mut found = Vec::new();
    if let Some(error) = str::from_utf8(&capture.body)
        .err()
        .filter(|error| error.error_len().is_some())
    {
        let at = error.valid_up_to();
        found.push(
            Fault::Utf8Invalid
                .observed(format!("Byte {at} of the body is not UTF-8."))
                .at(at),
        );
    }
    match (facts.stream, is_stream) {
        (Some(true), false) => found.push(
            Fault::StreamNotStreamed
                .observed("A stream was asked for, and JSON came.")
                .at(0),
        ),
        (Some(false), true) => found.push(
            Fault::StreamUnasked
                .observed("JSON was asked for, and a stream came.")
                .at(0),
        ),
        (Some(true), true) => {
            let label = capture.header("content-type").unwrap_or("missing");
            if !label.to_lowercase().contains("text/event-stream") {
                found.push(
                    Fault::StreamModeMislabelled
                        .observed(format!("The content type is {}.", excerpt(label, 60))),
                );
            }
            let first = capture.arrival_of(0);
            let is_fragmented = reply.calls.iter().any(|call| call.fragments.len() > 3);
            if is_fragmented
                && first >= BUFFERED_AFTER_MS
                && capture.total_ms.saturating_sub(first) < first / 200
            {
                found.push(Fault::StreamBuffered.observed(format!(
                    "Every chunk arrived at once, after {}.",
                    duration(first)
                )));
            }
        }
        _ => {}
    }
    found
}

/// A connection that breaks mid-call fails. Anywhere else before the finish, it is only the network.
fn lost_connection(
    capture: &Capture,
    reply: &Reply,
    mut observations: Vec<Observation>,
) -> Vec<Observation> {
    let Some(failure) = &capture.failure else {
        return observations;
    };
    match observations
        .iter_mut()
        .find(|seen| seen.fault == Fault::StreamCut && !reply.calls.is_empty())
    {
        Some(cut) => cut.detail += &format!(" The connection broke: {}", failure.detail),
        None if reply.finish.is_none() => return vec![failure.clone()],
        None => {}
    }
    observations
}
