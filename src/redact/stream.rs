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
}

impl StreamMask {
    /// Masks `stream[fresh..]`, which holds whole events, and any earlier piece that it completes.
    pub fn advance(&mut self, redactor: &Redactor, stream: &mut [u8], fresh: usize) {
        let mut masks = Vec::new();
        for (field, value) in string_fields(stream, fresh) {
            let field = &stream[field];
            if let Some(tail) = self.tails.get_mut(field) {
                tail.feed(redactor, stream, value, &mut masks);
            } else if self.tails.len() < MOST_FIELDS {
                self.tails.entry(field.to_vec()).or_default().feed(redactor, stream, value, &mut masks);
            }
        }
        redactor.mask(&mut stream[fresh..]);
        masks.into_iter().for_each(|mask| stream[mask].fill(MASK));
    }
}

/// Every `"name": "value"` pair from `position` on, as the ranges inside the quotes.
fn string_fields(bytes: &[u8], mut position: usize) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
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
            if let Some(name) = name.filter(|name| bytes[name.end + 1..start - 1].trim_ascii() == b":") {
                return Some((name, start..end));
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::super::tests::{KEY, redactor};
    use super::*;

    #[test]
    fn a_key_spread_over_deltas_is_masked_in_each() {
        let event = |text: &str| format!("data: {{\"id\":\"c1\",\"delta\":{{\"text\": \"{text}\"}}}}\n\n");
        let spread = |text: &str| -> String {
            text.as_bytes().chunks(3).map(|piece| event(str::from_utf8(piece).unwrap())).collect()
        };
        let mut stream = spread(&format!("it is {KEY}, ok")).into_bytes();
        StreamMask::default().advance(&redactor(KEY), &mut stream, 0);
        assert_eq!(
            String::from_utf8(stream).unwrap(),
            spread(&format!("it is {}, ok", "*".repeat(KEY.len())))
        );
    }
}
