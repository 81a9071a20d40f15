//! From a file's bytes to UTF-8 with no byte order mark.

use super::Unreadable;
use super::text::start;
use crate::sse::BOM;

pub fn to_utf8(mut input: Vec<u8>) -> Result<Vec<u8>, Unreadable> {
    let mut text = match &input[..] {
        [0xff, 0xfe, rest @ ..] => from_utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => from_utf16(rest, u16::from_be_bytes)?,
        _ => std::mem::take(&mut input),
    };
    if text.starts_with(BOM) {
        text.drain(..BOM.len());
    }
    if is_gzip(&text) {
        return Err(Unreadable::Gzip);
    }
    // Only the start counts: further on, a stray byte may be the relay's own.
    if start(&text, 16).contains(&0) {
        return Err(Unreadable::NotText);
    }
    Ok(text)
}

/// Also after something has read it as text and replaced its second byte.
pub fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x1f\x8b") || bytes.starts_with(b"\x1f\xef\xbf\xbd")
}

/// Strict, since a replacement character of ours would be judged as the relay's.
fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Vec<u8>, Unreadable> {
    let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16(&units)
        .map(String::into_bytes)
        .map_err(|_| Unreadable::NotText)
}
