//! The HTTP status that a client wrote into its message. All text here is normalised.

/// What stands just before a status. Any other number may be a count, a column or a port.
const LEAD_INS: [&str; 18] = [
    "error",
    "exception",
    "code",
    "status",
    "http",
    "http/1.1",
    "http/2",
    "failed",
    "failed with",
    "returned",
    "responded with",
    "rejected",
    "状态码",
    "错误码",
    "错误",
    "报错",
    "返回",
    "失败",
];
/// What follows a count.
const UNITS: [&str; 10] = [
    "tokens",
    "tools",
    "characters",
    "bytes",
    "ms",
    "seconds",
    "items",
    "lines",
    "rows",
    "requests",
];
const PHRASES: [&str; 14] = [
    "400 bad request",
    "401 unauthorized",
    "402 payment required",
    "403 forbidden",
    "404 not found",
    "405 method not allowed",
    "413 payload too large",
    "413 request entity too large",
    "422 unprocessable",
    "429 too many requests",
    "500 internal server error",
    "502 bad gateway",
    "503 service unavailable",
    "504 gateway timeout",
];

/// The first error status that the text states as one.
pub fn stated(text: &str) -> Option<u16> {
    text.match_indices(['4', '5']).find_map(|(start, _)| {
        let (before, rest) = text.split_at(start);
        let (digits, after) = rest.split_at_checked(3)?;
        let status = digits.parse().ok()?;
        let is_marked = PHRASES.iter().any(|phrase| rest.starts_with(phrase))
            || after.starts_with(" status code")
            || after.starts_with(" {")
            || (before.ends_with('[') && after.starts_with(']') && !is_index(before))
            || is_led_in(before, after);
        (is_marked && stands_alone(before, after)).then_some(status)
    })
}

fn is_led_in(before: &str, after: &str) -> bool {
    let lead = before.trim_end_matches([' ', ':', '：', '=', '(', '（', '<']);
    // The official SDKs begin with the bare status.
    let is_announced = lead.is_empty() || LEAD_INS.iter().any(|word| lead.ends_with(word));
    let is_count = UNITS.iter().any(|unit| {
        let rest = after.trim_start().strip_prefix(unit);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    });
    is_announced && !lead.ends_with("exit code") && !is_count
}

/// As in `messages[404]`.
fn is_index(before: &str) -> bool {
    before
        .trim_end_matches('[')
        .ends_with(|c: char| c.is_ascii_alphanumeric())
}

/// Whether the digits are not part of a longer number, an id or an address.
fn stands_alone(before: &str, after: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric();
    let goes_on = after
        .strip_prefix(['.', ',', '-'])
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    !before.ends_with(is_word) && !after.starts_with(is_word) && !goes_on
}

/// The text without the standard names of statuses.
pub fn without_phrases(text: &str) -> String {
    PHRASES
        .iter()
        .fold(text.into(), |text, phrase| text.replace(phrase, ""))
}
