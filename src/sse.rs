//! Splits a server-sent event stream into frames. Unlike a client's decoder it keeps what a tester
//! needs: byte offsets, comments, and an event that never ended.

use std::borrow::Cow;
use std::ops::Range;

pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// The lines up to and including one blank line.
#[derive(Debug, Default, PartialEq)]
pub struct Frame<'a> {
    pub span: Range<usize>,
    pub event: Option<&'a [u8]>,
    pub data: Option<Cow<'a, [u8]>>,
    pub has_comment: bool,
    pub has_id: bool,
    /// False when the stream ended before the blank line.
    pub ended: bool,
}

/// The frames of `stream`. Their spans cover it without gaps.
pub fn frames(stream: &[u8]) -> impl Iterator<Item = Frame<'_>> {
    let mut position = 0;
    std::iter::from_fn(move || {
        let start = position;
        if start == stream.len() {
            return None;
        }
        if start == 0 && stream.starts_with(BOM) {
            position = BOM.len();
        }
        let mut frame = Frame::default();
        while position < stream.len() && !frame.ended {
            let rest = &stream[position..];
            let length = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            let line_end = match rest[length..] {
                [] => 0,
                [b'\r', b'\n', ..] => 2,
                _ => 1,
            };
            position += length + line_end;
            frame.read_line(&rest[..length]);
        }
        frame.span = start..position;
        Some(frame)
    })
}

impl<'a> Frame<'a> {
    fn read_line(&mut self, line: &'a [u8]) {
        let (field, value) = match line.iter().position(|&byte| byte == b':') {
            Some(colon) => (&line[..colon], &line[colon + 1..]),
            None => (line, &[][..]),
        };
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match (field, &mut self.data) {
            _ if line.is_empty() => self.ended = true,
            (b"", _) => self.has_comment = true,
            (b"event", _) => self.event = Some(value),
            (b"id", _) => self.has_id = true,
            (b"data", None) => self.data = Some(Cow::Borrowed(value)),
            (b"data", Some(data)) => {
                data.to_mut().push(b'\n');
                data.to_mut().extend_from_slice(value);
            }
            _ => {}
        }
    }
}

/// Where the last whole frame ends, looking only at the bytes from `fresh` on, so that a growing
/// stream is scanned once.
pub fn last_boundary(stream: &[u8], fresh: usize) -> Option<usize> {
    let from = fresh.saturating_sub(2);
    memchr::memrchr_iter(b'\n', &stream[from..])
        .map(|at| from + at + 1)
        .find(|&end| stream[..end].ends_with(b"\n\n") || stream[..end].ends_with(b"\n\r\n"))
}

/// How an event says that its reply is complete.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// Nothing follows it.
    LastEvent,
    /// Usage may follow it, and from a careless relay anything.
    FinishReason,
}

/// Collects the reads of a growing stream into whole events.
#[derive(Default)]
pub struct Splitter {
    unended: Vec<u8>,
    /// An event grew past [`Self::LONGEST_EVENT`], so this is no stream that can be followed.
    has_given_up: bool,
}

impl Splitter {
    const LONGEST_EVENT: usize = 1 << 20;

    /// The events that this read completes.
    pub fn push(&mut self, read: &[u8]) -> Vec<u8> {
        if self.has_given_up {
            return Vec::new();
        }
        let fresh = self.unended.len();
        self.unended.extend_from_slice(read);
        let Some(end) = last_boundary(&self.unended, fresh) else {
            if self.unended.len() > Self::LONGEST_EVENT {
                *self = Self {
                    unended: Vec::new(),
                    has_given_up: true,
                };
            }
            return Vec::new();
        };
        let rest = self.unended.split_off(end);
        std::mem::replace(&mut self.unended, rest)
    }
}

pub fn looks_like_stream(body: &[u8]) -> bool {
    let start = body.strip_prefix(BOM).unwrap_or(body).trim_ascii_start();
    [&b"data:"[..], b"event:", b":", b"id:", b"retry:"]
        .iter()
        .any(|field| start.starts_with(field))
}
