//! Masks a key that a stream spreads over the deltas of several events.

use std::collections::HashMap;
use std::ops::Range;

use super::{MASK, Redactor, Tail};

/// Real streams have a few dozen field names.
const MOST_FIELDS: usize = 1024;

/// Joins the string values of each JSON field name across events, as any client's accumulator
/// would, and masks the pieces of whatever secret then appears.
#[derive(Default)]
pub struct StreamMask {
    tails: HashMap<Vec<u8>, Tail>,
    /// How much of the stream came before the events at hand.
    offset: usize,
}

impl StreamMask {
    /// Masks a stream that has ended.
    pub fn mask_whole(redactor: &Redactor, stream: &mut [u8]) {
        Self::default().mask(redactor, stream, |text| redactor.stub(text));
    }

    /// Masks the next whole events of a stream that is shown as it comes. What is shown cannot be
    /// taken back, so whatever could be the start of a key is masked too.
    pub fn mask_next(&mut self, redactor: &Redactor, events: &mut [u8]) {
        self.mask(redactor, events, |text| redactor.undecided(text));
    }

    fn mask(&mut self, redactor: &Redactor, events: &mut [u8], held_back: impl Fn(&[u8]) -> usize) {
        let mut masks = Vec::new();
        for (field, value) in string_fields(events) {
            let field = &events[field];
            if !self.tails.contains_key(field) && self.tails.len() < MOST_FIELDS {
                self.tails.insert(field.to_vec(), Tail::default());
            }
            if let Some(tail) = self.tails.get_mut(field) {
                tail.feed(
                    redactor,
                    &events[value.clone()],
                    self.offset + value.start,
                    &mut masks,
                );
            }
        }
        for tail in self.tails.values() {
            masks.extend_from_slice(tail.end(&held_back));
        }
        redactor.mask(events);
        for mask in masks.into_iter().filter(|mask| mask.start >= self.offset) {
            events[mask.start - self.offset..mask.end - self.offset].fill(MASK);
        }
        self.offset += events.len();
    }
}

/// Every `"name": "value"` pair, as the ranges inside the quotes.
fn string_fields(bytes: &[u8]) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let mut position = 0;
    let mut previous: Option<Range<usize>> = None;
    std::iter::from_fn(move || {
        loop {
            let start = position + memchr::memchr(b'"', bytes.get(position..)?)? + 1;
            let mut end = start;
            loop {
                end += memchr::memchr3(b'"', b'\\', b'\n', bytes.get(end..)?)?;
                if bytes[end] != b'\\' {
                    break;
                }
                end += 2;
            }
            position = end + 1;
            let name = previous.replace(start..end);
            if let Some(name) =
                name.filter(|name| bytes[name.end + 1..start - 1].trim_ascii() == b":")
            {
                return Some((name, start..end));
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::super::tests::{KEY, redactor};
    use super::*;

    fn events(text: &str, size: usize) -> Vec<String> {
        let pieces = text
            .as_bytes()
            .chunks(size)
            .map(|piece| str::from_utf8(piece).unwrap());
        pieces
            .map(|text| format!("data: {{\"id\":\"c1\",\"delta\":{{\"text\": \"{text}\"}}}}\n\n"))
            .collect()
    }

    #[test]
    fn a_key_spread_over_deltas_is_masked_in_each_as_they_come_and_at_the_end() {
        let unknown = format!("sk-{}", "upstream0123456789".repeat(6));
        for key in [KEY, &unknown] {
            for size in 1..30 {
                let stream = events(&format!("the key: {key}, ok"), size);
                let wanted =
                    events(&format!("the key: {}, ok", "*".repeat(key.len())), size).concat();

                let mut whole = stream.concat().into_bytes();
                StreamMask::mask_whole(&redactor(KEY), &mut whole);
                assert_eq!(String::from_utf8(whole).unwrap(), wanted);

                let mut mask = StreamMask::default();
                let mut shown = Vec::new();
                for mut event in stream.into_iter().map(String::into_bytes) {
                    mask.mask_next(&redactor(KEY), &mut event);
                    shown.extend(event);
                }
                assert_eq!(String::from_utf8(shown).unwrap(), wanted);
            }
        }
    }
}
