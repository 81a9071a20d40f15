//! Why a file gets no verdict, and the forms that we know but do not read.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::text::{pattern, start};

/// No variant holds text of the file, which may have a key in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Unknown,
    Gzip,
    /// The headers declare a compression that whoever saved the body did not undo.
    StillCompressed,
    /// Binary data, or UTF-16 that is damaged or has no byte order mark.
    NotText,
    /// Objects as Python or JavaScript prints them.
    Repr,
    /// An SDK's objects as JSON, with the SDK's names for the fields.
    SdkDump,
    Cassette,
    /// Events behind a log's prefixes, or amid other text.
    Embedded,
    Request,
    SeveralReplies,
    /// A line that was wrapped, shortened or added after the reply was received.
    Altered {
        line: usize,
    },
    ProgressMeter,
    CurlWithoutBody,
    HarInvalid,
    HarWithoutReply,
    HarWithoutBody,
}

/// A form shows itself within this many bytes.
const SAMPLE: usize = 64 << 10;

static FORMS: LazyLock<[(Regex, Unreadable); 3]> = LazyLock::new(|| {
    let cassette = r"(?m)^(http_)?interactions:";
    let repr = r#"(?x) \A \s* \[? \s* (
        \{ \s* ('\w+'|\w+): | b['"] | [A-Z]\w*(Chunk|Event|Completion|Message|Response)(\[\w+\])?\(
        | (Message|Response)\( | (candidates|sdk_http_response)= )"#;
    let embedded = r#"(?x) \bdata:\ ?(\{|\[DONE\])
        | ["'](choices|candidates)\\?["']:\s*\[ | \b(choices|candidates)=\[
        | ["'](message_start|content_block_delta|response\.created)\\?["']"#;
    [
        (pattern(cassette), Unreadable::Cassette),
        (pattern(repr), Unreadable::Repr),
        (pattern(embedded), Unreadable::Embedded),
    ]
});

/// The form of text that is neither a stream nor JSON.
pub fn recognise(text: &[u8]) -> Option<Unreadable> {
    let sample = start(text, SAMPLE);
    let form = FORMS.iter().find(|(sign, _)| sign.is_match(sample));
    form.map(|&(_, why)| why)
}
