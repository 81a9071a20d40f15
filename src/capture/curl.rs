//! Turns what `curl -v` prints into what `curl -i` does.
//!
//! The trace and the body share a terminal or a file, and are buffered apart, so a note of curl's
//! can land anywhere in a line of the body.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Unreadable;
use super::body::{opens_json, opens_reply};
use super::keys::Keys;
use super::text::{Line, Text, pattern, start};
use crate::sse::looks_like_stream;

static TRACE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^(< HTTP/[\d.]+ \d{3}|> [A-Z]+ \S+ HTTP/|\* +Trying \S+\.\.\.)")
});
static REQUEST_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^> [A-Z]+ \S+ HTTP/"));
/// Notes that no body would hold at the end of a line.
static NOTE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"([{}] \[\d+ bytes data\]|(curl: \(\d+\) |\* (Connection #\d|Closing connection|TLSv1|HTTP/\d stream))[^"]*)\s*\z"#,
    )
});
/// Any note. A line of JSON would go on to close its string.
static NOTE_IN_JSON: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\* +[\w\[(][^"{}\\*]*\z"#));
static METER_HEADING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^ *(% Total +% Received|Dload +Upload +Total)"));
/// Its columns have fixed widths, and the body may follow the last with no space.
static METER: LazyLock<Regex> = LazyLock::new(|| {
    let size = r"[ \d.]{4}[\dkMG]";
    pattern(&format!(
        r"\r?([ \d]{{2}}\d {size}  ){{3}}{size}  {size}( [ \d-]{{2}}:[\d-]{{2}}:[\d-]{{2}}){{3}} {size}"
    ))
});
/// curl has shown itself within this many bytes.
const SAMPLE: usize = 64 << 10;

/// The replies of a trace, or the text itself if it is none.
pub fn replies(mut text: Text, keys: &mut Keys) -> Result<Vec<Text>, Unreadable> {
    if opens_reply(text.bytes()) {
        return Ok(vec![text]);
    }
    if METER_HEADING.is_match(start(text.bytes(), SAMPLE)) {
        text = without_meter(&text)?;
    }
    if !TRACE.is_match(start(text.bytes(), SAMPLE)) {
        return Ok(vec![text]);
    }
    let mut trace = Trace::default();
    for line in text.lines() {
        trace.read(line, keys);
    }
    trace.replies.extend(trace.reply.and_then(Reply::last));
    if trace.replies.is_empty() {
        return Err(Unreadable::CurlWithoutBody);
    }
    Ok(trace.replies)
}

fn without_meter(text: &Text) -> Result<Text, Unreadable> {
    let last = METER.find_iter(text.bytes()).last();
    let end = last.ok_or(Unreadable::ProgressMeter)?.end();
    let mut rest = Text::pasted();
    for line in text.lines() {
        if METER_HEADING.is_match(line.bytes) {
            continue;
        }
        // Only the last reading has a line end of its own.
        let ends_meter = line.offset + line.bytes.trim_ascii_end().len() == end;
        let bytes = if ends_meter {
            line.bytes.trim_ascii_end()
        } else {
            line.bytes
        };
        for piece in METER.split(bytes) {
            rest.push(line.number, piece);
        }
    }
    Ok(rest)
}

#[derive(Default)]
struct Trace {
    replies: Vec<Text>,
    /// None before the status line.
    reply: Option<Reply>,
}

struct Reply {
    text: Text,
    has_all_headers: bool,
    /// None until the body has begun.
    body: Option<Body>,
    /// The headers say that it failed, or that it has no body.
    needs_no_body: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Body {
    Json,
    Prose,
}

impl Trace {
    fn read(&mut self, line: Line, keys: &mut Keys) {
        let is_status = line.bytes.starts_with(b"< HTTP/");
        if is_status || (line.bytes.starts_with(b"> ") && REQUEST_LINE.is_match(line.bytes)) {
            // One with no body was a proxy's, a `100 Continue` or a redirect that curl followed.
            let earlier = self.reply.take().filter(|reply| reply.body.is_some());
            self.replies.extend(earlier.map(|reply| reply.text));
            self.reply = is_status.then(Reply::new);
        }
        match &mut self.reply {
            None => keys.add_from_line(line.bytes),
            Some(reply) if !reply.has_all_headers => reply.read_header(line),
            Some(reply) => reply.read_body(line),
        }
    }
}

impl Reply {
    fn new() -> Self {
        Self {
            text: Text::pasted(),
            has_all_headers: false,
            body: None,
            needs_no_body: false,
        }
    }

    fn read_header(&mut self, line: Line) {
        let Some(header) = line.bytes.strip_prefix(b"<") else {
            // Whoever tidied the paste took the lone `<` out.
            if looks_like_stream(line.bytes) || opens_json(line.bytes) {
                self.end_headers(line.number);
                self.read_body(line);
            }
            return;
        };
        let header = header.trim_ascii();
        if header.is_empty() {
            return self.end_headers(line.number);
        }
        let status = header.split(|&byte| byte == b' ').nth(1);
        self.needs_no_body |= header.eq_ignore_ascii_case(b"content-length: 0")
            || (header.starts_with(b"HTTP/") && matches!(status, Some([b'3'..=b'5', ..])));
        self.text.push(line.number, header);
        self.text.push(line.number, b"\n");
    }

    fn end_headers(&mut self, number: usize) {
        self.text.push(number, b"\n");
        self.has_all_headers = true;
    }

    fn read_body(&mut self, line: Line) {
        let known = NOTE.find(line.bytes).map(|note| note.start());
        let kept = &line.bytes[..known.unwrap_or(line.bytes.len())];
        if self.body.is_none() {
            if kept.trim_ascii().is_empty() || kept.starts_with(b"* ") {
                return;
            }
            let is_json = opens_reply(kept) || kept.starts_with(b"{") || kept.starts_with(b"[");
            let is_json = is_json && !kept.starts_with(b"<");
            self.body = Some(if is_json { Body::Json } else { Body::Prose });
        }
        let note = match (known, self.body) {
            (None, Some(Body::Json)) => NOTE_IN_JSON.find(line.bytes).map(|note| note.start()),
            _ => known,
        };
        self.text
            .push(line.number, &line.bytes[..note.unwrap_or(line.bytes.len())]);
    }

    /// A success with no body was most likely written elsewhere, by `-o` or `>`.
    fn last(self) -> Option<Text> {
        (self.body.is_some() || self.needs_no_body).then_some(self.text)
    }
}
