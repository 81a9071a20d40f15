//! Turns the original bytes of a reply into redacted chunks, as they arrive and once more at the end.

use crate::diagnose::broken_at;
use crate::model::{Capture, Chunk, Exchange, Header, JoinedCall, Reply};
use crate::redact::{Redactor, StreamMask};
use crate::sse;

/// Longer events are sliced, so that drawing or quoting one chunk is always cheap.
const LONGEST_CHUNK: usize = 4096;
/// Past this many, events share chunks.
const MOST_CHUNKS: usize = 200_000;

/// The masked copy of a growing body.
#[derive(Default)]
pub struct Transcript {
    masked: Vec<u8>,
    mask: StreamMask,
    /// How much of the body has been searched for the end of an event.
    searched: usize,
    shown: usize,
}

impl Transcript {
    /// The events that the last read completed.
    pub fn fresh_chunks(&mut self, capture: &Capture, redactor: &Redactor) -> Vec<Chunk> {
        let boundary =
            sse::last_boundary(&capture.body, std::mem::replace(&mut self.searched, capture.body.len()));
        let start = self.masked.len();
        let Some(end) = boundary.filter(|&end| end > start && self.shown < MOST_CHUNKS) else {
            return Vec::new();
        };
        self.extend(&capture.body[..end], redactor);
        let chunks = self.chunks(start, capture).0;
        self.shown += chunks.len();
        chunks
    }

    /// Completes the exchange, and returns the offset at which each of its chunks starts.
    pub fn settle(
        mut self,
        exchange: &mut Exchange,
        capture: &Capture,
        reply: &Reply,
        redactor: &Redactor,
    ) -> Vec<usize> {
        self.masked.truncate(capture.body.len());
        self.extend(&capture.body, redactor);
        let (chunks, starts) = self.chunks(0, capture);
        exchange.chunks = chunks;
        exchange.chunks.shrink_to_fit();
        exchange.status = capture.status;
        exchange.headers = headers(capture, redactor);
        exchange.text = redactor.text(&reply.text);
        exchange.usage = reply.usage;
        exchange.first_byte_ms = capture.first_byte_ms;
        exchange.first_token_ms = reply.first_token.map(|offset| arrival(capture, offset));
        exchange.total_ms = Some(capture.total_ms);
        let calls = reply.calls.iter().map(|call| JoinedCall {
            id: call.id.as_deref().map(|id| redactor.text(id)),
            name: redactor.text(&call.name),
            arguments: redactor.text(&call.arguments),
            fragment_ends: call.fragments.iter().map(|fragment| fragment.end).collect(),
            broken_at: broken_at(call),
        });
        exchange.calls = calls.collect();
        starts
    }

    fn extend(&mut self, body: &[u8], redactor: &Redactor) {
        let start = self.masked.len();
        self.masked.extend_from_slice(&body[start..]);
        self.mask.advance(redactor, &mut self.masked, start);
    }

    fn chunks(&self, from: usize, capture: &Capture) -> (Vec<Chunk>, Vec<usize>) {
        let (mut chunks, mut starts) = (Vec::<Chunk>::new(), Vec::new());
        let mut last_was_filler = false;
        for frame in sse::frames(&self.masked[from..]) {
            let (start, end) = (from + frame.span.start, from + frame.span.end);
            let (text, ms) = (String::from_utf8_lossy(&self.masked[start..end]), capture.arrival_of(end - 1));
            let is_filler = frame.data.is_none();
            let is_crowded = chunks.len() >= MOST_CHUNKS;
            match chunks.last_mut().filter(|last| last.text.len() + text.len() <= LONGEST_CHUNK) {
                Some(last) if is_crowded || (is_filler && last_was_filler && last.ms == ms) => {
                    last.text += &text
                }
                _ => {
                    for (at, slice) in crate::text::slices(&text, LONGEST_CHUNK) {
                        chunks.push(Chunk { ms, text: slice.into() });
                        starts.push((start + at).min(end - 1));
                    }
                }
            }
            last_was_filler = is_filler;
        }
        (chunks, starts)
    }
}

/// When the event that starts at `offset` was complete.
fn arrival(capture: &Capture, offset: usize) -> u32 {
    let length =
        sse::frames(&capture.body[offset.min(capture.body.len())..]).next().map_or(1, |frame| frame.span.end);
    capture.arrival_of(offset + length - 1)
}

pub fn headers(capture: &Capture, redactor: &Redactor) -> Vec<Header> {
    let shown = capture.headers.iter().map(|(name, value)| {
        let value =
            if name == "set-cookie" { crate::model::SECRET_PLACEHOLDER.into() } else { redactor.text(value) };
        (redactor.text(name), value)
    });
    shown.collect()
}
