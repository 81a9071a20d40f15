//! Takes off the indentation, or the `>` of a quotation, that a paste has on every line.

use super::body::opens_json;
use super::text::Text;
use crate::sse::looks_like_stream;

pub fn strip(text: Text) -> Text {
    let margin = margin(&text);
    if margin.is_empty() {
        return text;
    }
    let mut stripped = Text::pasted();
    for line in text.lines() {
        let shared = shared_start(line.bytes, margin);
        stripped.push_unpadded(line.number, &line.bytes[shared.len()..]);
    }
    stripped
}

/// Stops at the first line that has none, so a plain reply costs two lines.
fn margin(text: &Text) -> &[u8] {
    if opens_json(text.bytes()) {
        return b"";
    }
    let is_stream = looks_like_stream(text.bytes());
    let mut indents = text.lines().filter_map(|line| {
        let indent = line.bytes.iter().take_while(|byte| b" \t>".contains(byte));
        let (indent, rest) = line.bytes.split_at(indent.count());
        let counts = if is_stream {
            looks_like_stream(rest)
        } else {
            !rest.trim_ascii().is_empty()
        };
        counts.then_some(indent)
    });
    let mut margin = indents.next().unwrap_or_default();
    if is_stream {
        // A selection often starts after the first line's indentation.
        margin = indents.next().unwrap_or(margin);
    }
    while !margin.is_empty()
        && let Some(indent) = indents.next()
    {
        margin = shared_start(margin, indent);
    }
    margin
}

fn shared_start<'a>(one: &'a [u8], other: &[u8]) -> &'a [u8] {
    &one[..one.iter().zip(other).take_while(|(a, b)| a == b).count()]
}
