//! Turns the original bytes of a reply into masked evidence of bounded size.

use std::ops::Range;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::diagnose::{Judgement, broken_at};
use crate::model::{
    Call, Capture, Chunk, Exchange, Finding, Header, JoinedCall, Reply, SECRET_PLACEHOLDER,
};
use crate::redact::{Redactor, StreamMask};
use crate::sse;
use crate::text::{size, slices};

/// Longer events are sliced, so that drawing or quoting one chunk is always cheap.
const LONGEST_CHUNK: usize = 4096;
/// What a chunk costs in memory or in a saved run, beside its text.
const CHUNK_OVERHEAD: usize = 128;
/// What is kept of each end of a long reply, overhead included.
const KEPT_AT_EACH_END: usize = 64 << 10;
/// What is kept on each side of a finding or of a call's start.
const KEPT_AROUND_MARK: usize = 4 << 10;
const MOST_MARKS: usize = 8;
/// Masking reads this far past what is kept, to know a key that stands across the cut.
const MASK_MARGIN: usize = 16 << 10;
/// What is kept of a reply's text, and of the arguments of all its calls.
const LONGEST_TEXT: usize = 32 << 10;
pub const MOST_CALLS: usize = 64;
/// Of a request that replays a long reply.
const LONGEST_REPLAY: usize = 128 << 10;

/// Room that the rows of a run share, for more of a reply than each may always keep.
pub struct Allowance(Arc<Semaphore>);

impl Default for Allowance {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(32 << 20)))
    }
}

impl Allowance {
    fn take(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        self.0
            .clone()
            .try_acquire_many_owned(bytes.try_into().ok()?)
            .ok()
    }
}

/// The chunks of a stream that is shown as it comes.
#[derive(Default)]
pub struct LiveView {
    mask: StreamMask,
    cost: usize,
    borrowed: Option<OwnedSemaphorePermit>,
    is_paused: bool,
}

impl LiveView {
    pub fn chunks(
        &mut self,
        mut events: Vec<u8>,
        ms: u32,
        redactor: &Redactor,
        room: &Allowance,
    ) -> Vec<Chunk> {
        if self.is_paused {
            return Vec::new();
        }
        if !self.afford(cost(&events), room) {
            self.is_paused = true;
            let text = "[relaygrid shows the rest of this long reply once it has ended]";
            return vec![Chunk {
                left_out: Some(events.len()),
                ..Chunk::new(ms, text)
            }];
        }
        self.mask.mask_next(redactor, &mut events);
        let mut transcript = Transcript::default();
        transcript.add(&events, 0, |_| ms);
        transcript.chunks
    }

    fn afford(&mut self, cost: usize, room: &Allowance) -> bool {
        self.cost += cost;
        if self.cost <= 2 * KEPT_AT_EACH_END {
            return true;
        }
        let Some(more) = room.take(cost) else {
            return false;
        };
        match &mut self.borrowed {
            Some(borrowed) => borrowed.merge(more),
            None => self.borrowed = Some(more),
        }
        true
    }
}

/// Completes the exchange, and returns the offset at which each of its chunks starts. A long reply
/// with a fault is kept whole while there is room; of any other, the ends and what surrounds its findings.
pub fn complete(
    exchange: &mut Exchange,
    capture: &Capture,
    judgement: &Judgement,
    redactor: &Redactor,
    room: &Allowance,
) -> Vec<usize> {
    let reply = &judgement.reply;
    let body = &capture.body[..];
    let cost = cost(body);
    let is_whole = cost <= 2 * KEPT_AT_EACH_END
        || (judgement.status().is_problem()
            && room.take(cost).map(OwnedSemaphorePermit::forget).is_some());
    let findings = judgement
        .findings
        .iter()
        .filter_map(|finding| finding.offset);
    let marks = findings
        .chain(reply.calls.iter().map(|call| call.offset))
        .take(MOST_MARKS);
    let kept = if is_whole {
        vec![0..body.len(); 1]
    } else {
        parts_to_keep(body, marks)
    };

    let mut transcript = Transcript::default();
    let mut done = 0;
    for part in kept {
        if part.start > done {
            transcript.add_gap(done..part.start, capture.arrival_of(done));
        }
        transcript.add(&masked(body, part.clone(), redactor), part.start, |end| {
            capture.arrival_of(end - 1)
        });
        done = part.end;
    }
    exchange.chunks = transcript.chunks;
    exchange.chunks.shrink_to_fit();
    add_figures(exchange, capture, reply, redactor);
    exchange.text = shortened(&reply.text, LONGEST_TEXT, redactor);
    let calls = &reply.calls[..reply.calls.len().min(MOST_CALLS)];
    exchange.calls = calls
        .iter()
        .map(|call| joined(call, LONGEST_TEXT / calls.len(), redactor))
        .collect();
    transcript.starts
}

/// The reply's status, headers, tokens and times.
pub fn add_figures(exchange: &mut Exchange, capture: &Capture, reply: &Reply, redactor: &Redactor) {
    exchange.status = capture.status;
    exchange.headers = headers(&capture.headers, redactor);
    exchange.usage = reply.usage;
    exchange.first_byte_ms = capture.first_byte_ms;
    exchange.first_token_ms = reply.first_token.map(|offset| arrival(capture, offset));
    exchange.total_ms = Some(capture.total_ms);
}

/// Masks a finding, and points it at the chunk that holds its byte.
pub fn shown_finding(mut finding: Finding, chunk_starts: &[usize], redactor: &Redactor) -> Finding {
    redactor.scrub(&mut finding.message);
    if let Some(offset) = finding.offset {
        finding.chunk = chunk_starts
            .partition_point(|&start| start <= offset)
            .checked_sub(1);
    }
    finding
}

/// A request's body. The first turn is kept whole, since it is all ours and reproduces the fault.
pub fn request_body(body: &str, replays_a_reply: bool, redactor: &Redactor) -> String {
    if replays_a_reply {
        shortened(body, LONGEST_REPLAY, redactor)
    } else {
        redactor.text(body)
    }
}

pub fn headers(headers: &[Header], redactor: &Redactor) -> Vec<Header> {
    let shown = headers.iter().map(|(name, value)| {
        let value = if name == "set-cookie" {
            SECRET_PLACEHOLDER.into()
        } else {
            redactor.text(value)
        };
        (redactor.text(name), value)
    });
    shown.collect()
}

fn joined(call: &Call, limit: usize, redactor: &Redactor) -> JoinedCall {
    let ends = call.fragments.iter().map(|fragment| fragment.end);
    JoinedCall {
        id: call.id.as_deref().map(|id| shortened(id, limit, redactor)),
        name: shortened(&call.name, limit, redactor),
        arguments: shortened(&call.arguments, limit, redactor),
        fragment_ends: ends.take_while(|&end| end <= limit).collect(),
        broken_at: broken_at(call),
    }
}

fn shortened(text: &str, limit: usize, redactor: &Redactor) -> String {
    let kept = redactor.unfinished_text(&text[..text.floor_char_boundary(limit)]);
    match text.len().saturating_sub(kept.len()) {
        0 => kept,
        left_out => kept + &gap_note(left_out),
    }
}

fn gap_note(bytes: usize) -> String {
    format!("[relaygrid left out {} here]", size(bytes))
}

fn cost(events: &[u8]) -> usize {
    events.len() + CHUNK_OVERHEAD * sse::frames(events).count()
}

/// The two ends of the body and what surrounds each mark, in order, apart, and cut between events
/// unless those are long themselves.
fn parts_to_keep(body: &[u8], marks: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    let bytes_within =
        |budget: usize| (budget as u64 * body.len() as u64 / cost(body) as u64) as usize;
    let end = bytes_within(KEPT_AT_EACH_END);
    let around = KEPT_AROUND_MARK;
    let mut wanted = vec![0..end, body.len() - end..body.len()];
    wanted.extend(marks.map(|mark| mark.saturating_sub(around)..body.len().min(mark + around)));
    wanted.sort_by_key(|part| part.start);

    let event_start = |at: usize| {
        let searched = at.saturating_sub(LONGEST_CHUNK);
        sse::last_boundary(&body[..at], searched)
            .filter(|_| at < body.len())
            .unwrap_or(at)
    };
    let mut parts: Vec<Range<usize>> = Vec::new();
    for part in wanted {
        let part = event_start(part.start)..event_start(part.end);
        match parts.last_mut() {
            Some(last) if part.start <= last.end => last.end = last.end.max(part.end),
            _ => parts.push(part),
        }
    }
    parts
}

fn masked(body: &[u8], part: Range<usize>, redactor: &Redactor) -> Vec<u8> {
    let start = part.start.saturating_sub(MASK_MARGIN);
    let mut bytes = body[start..body.len().min(part.end + MASK_MARGIN)].to_vec();
    StreamMask::mask_whole(redactor, &mut bytes);
    bytes.truncate(part.end - start);
    bytes.drain(..part.start - start);
    bytes
}

#[derive(Default)]
struct Transcript {
    chunks: Vec<Chunk>,
    /// Where in the body each chunk starts.
    starts: Vec<usize>,
}

impl Transcript {
    /// Adds a chunk for each event. Comments that came together share one.
    fn add(&mut self, events: &[u8], offset: usize, time_of_end: impl Fn(usize) -> u32) {
        let mut last_was_filler = false;
        for frame in sse::frames(events) {
            let text = String::from_utf8_lossy(&events[frame.span.clone()]);
            let start = offset + frame.span.start;
            let end = offset + frame.span.end;
            let ms = time_of_end(end);
            let is_filler = frame.data.is_none();
            match self
                .chunks
                .last_mut()
                .filter(|last| last.text.len() + text.len() <= LONGEST_CHUNK)
            {
                Some(last) if is_filler && last_was_filler && last.ms == ms => last.text += &text,
                _ => {
                    for (at, slice) in slices(&text, LONGEST_CHUNK) {
                        self.chunks.push(Chunk::new(ms, slice));
                        self.starts.push((start + at).min(end - 1));
                    }
                }
            }
            last_was_filler = is_filler;
        }
    }

    fn add_gap(&mut self, gap: Range<usize>, ms: u32) {
        self.chunks.push(Chunk {
            left_out: Some(gap.len()),
            ..Chunk::new(ms, gap_note(gap.len()))
        });
        self.starts.push(gap.start);
    }
}

/// When the event that starts at `offset` was complete.
fn arrival(capture: &Capture, offset: usize) -> u32 {
    let rest = &capture.body[offset.min(capture.body.len())..];
    let length = sse::frames(rest).next().map_or(1, |frame| frame.span.end);
    capture.arrival_of(offset + length - 1)
}
