//! The status line and headers that `curl -i` puts before a body.

use super::Unreadable;
use super::body::opens_reply;
use super::encoding::is_gzip;
use super::text::{Text, start};
use crate::model::{Capture, Header};

pub fn opens_head(bytes: &[u8]) -> bool {
    status(bytes.trim_ascii_start()).is_some()
}

fn status(line: &[u8]) -> Option<u16> {
    let mut words = start(line.strip_prefix(b"HTTP/")?, 16).split(u8::is_ascii_whitespace);
    str::from_utf8(words.nth(1)?).ok()?.parse().ok()
}

/// Leaves the body. A proxy or a `100 Continue` adds a block of its own, and the last one counts.
pub fn take_head(text: &mut Text) -> Option<Capture> {
    let mut head = None;
    let mut length = 0;
    while opens_head(&text.bytes()[length..]) {
        let head = head.insert(Capture::default());
        for line in text.bytes()[length..].split_inclusive(|&byte| byte == b'\n') {
            length += line.len();
            let line = line.trim_ascii();
            if let Some(status) = status(line) {
                head.status = Some(status);
            } else if line.is_empty() && head.status.is_some() {
                break;
            } else if let Some((name, value)) = String::from_utf8_lossy(line).split_once(':') {
                head.headers.push((name.into(), value.trim().into()));
            }
        }
    }
    if head.is_some() {
        text.drop_start(length);
    }
    head
}

/// Compressed bytes are the relay's fault only where its headers do not declare them.
pub fn check_compression(headers: &[Header], body: &[u8]) -> Result<(), Unreadable> {
    let is_declared = headers.iter().any(|(name, value)| {
        name.eq_ignore_ascii_case("content-encoding") && !value.eq_ignore_ascii_case("identity")
    });
    // `curl --compressed` and browsers keep the header, though they decode the body.
    let is_binary = str::from_utf8(start(body, 64)).is_err_and(|error| error.error_len().is_some());
    if is_declared && (is_gzip(body) || (is_binary && !opens_reply(body))) {
        return Err(Unreadable::StillCompressed);
    }
    Ok(())
}
