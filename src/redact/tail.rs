//! Searches text that is escaped, or that comes in pieces, in bounded memory.

use std::ops::Range;

use super::{Redactor, SHORTEST_UNKNOWN_KEY};

const BLOCK: usize = 16 << 10;
/// Enough to hold the start of any match that the next piece may complete.
const KEPT: usize = 2 * SHORTEST_UNKNOWN_KEY;
/// A key that is known only by its start stays known while that start is kept.
const LONGEST_UNKNOWN_KEY: usize = 512;

/// The last bytes of some unescaped text, with where each was spelt.
#[derive(Default)]
pub struct Tail {
    bytes: Vec<u8>,
    sources: Vec<Range<usize>>,
}

impl Tail {
    /// Continues the text with `piece`, which stands at `offset` in its source, and adds what must be
    /// masked in that source to `masks`.
    pub fn feed(
        &mut self,
        redactor: &Redactor,
        piece: &[u8],
        offset: usize,
        masks: &mut Vec<Range<usize>>,
    ) {
        let mut unescaped = unescape(piece).peekable();
        while unescaped.peek().is_some() {
            for (byte, spelt) in unescaped.by_ref().take(BLOCK) {
                self.bytes.push(byte);
                self.sources.push(offset + spelt.start..offset + spelt.end);
            }
            let mut dropped = self.bytes.len().saturating_sub(KEPT);
            for found in redactor.find(&self.bytes) {
                if found.end == self.bytes.len() && found.len() < LONGEST_UNKNOWN_KEY {
                    dropped = dropped.min(found.start);
                }
                masks.extend_from_slice(&self.sources[found]);
            }
            self.bytes.drain(..dropped);
            self.sources.drain(..dropped);
        }
    }

    /// Where the last `length` bytes of the text were spelt, with `length` as `measure` finds it.
    pub fn end(&self, measure: impl Fn(&[u8]) -> usize) -> &[Range<usize>] {
        &self.sources[self.bytes.len() - measure(&self.bytes)..]
    }
}

/// Each byte as a reader would get it after undoing JSON escapes, nested to any depth, with the
/// bytes that spelt it.
fn unescape(bytes: &[u8]) -> impl Iterator<Item = (u8, Range<usize>)> {
    let mut position = 0;
    std::iter::from_fn(move || {
        let start = position;
        position += bytes[start..]
            .iter()
            .take_while(|&&byte| byte == b'\\')
            .count();
        let escaped = position > start;
        let mut byte = *bytes.get(position)?;
        position += 1;
        if escaped && byte == b'u' {
            let digits = bytes
                .get(position..position + 4)
                .and_then(|digits| str::from_utf8(digits).ok());
            if let Some(code) = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
                byte = code;
                position += 4;
            }
        } else if escaped && matches!(byte, b'n' | b'r' | b't') {
            byte = b' ';
        }
        Some((byte, start..position))
    })
}
