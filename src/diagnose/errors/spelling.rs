//! Brings the many spellings of one message to the one that patterns are written for.

/// Labels that stand on every kind of error would pair up with words of the message.
const EMPTY_LABELS: [&str; 5] = [
    "invalid_request_error",
    "invalid_argument",
    "invalid-argument",
    "proxy_error",
    "api_timeout_ms",
];

/// The text as patterns see it. A terminal may wrap a line inside a word, so a text of several lines
/// has a second reading, with the lines run together.
pub fn readings(text: &str) -> Vec<String> {
    // A client draws its frame into what is copied.
    let text = text.replace(['│', '┃', '⎿'], " ");
    let mut readings = vec![normalise(&text)];
    if text.contains('\n') {
        readings.push(normalise(&text.lines().map(str::trim).collect::<String>()));
    }
    readings
}

/// Lower case with no quotes, escapes, underscores or line breaks.
fn normalise(text: &str) -> String {
    let mut text = unescape(text).to_lowercase();
    for label in EMPTY_LABELS {
        text = text.replace(label, "");
    }
    let text = text
        .replace(['`', '\'', '‘', '’', '"', '“', '”'], "")
        .replace('_', " ");
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    without_request_ids(&text).into()
}

/// Each relay in a chain appends its own, where patterns look for the end of the message.
fn without_request_ids(mut text: &str) -> &str {
    while let Some((message, id)) = text.rsplit_once("(request id:")
        && id.find(')').is_some_and(|end| end + 1 == id.len())
    {
        text = message.trim_end();
    }
    text
}

/// Undoes any depth of escaping, in JSON that was cut off or that Python printed.
fn unescape(text: &str) -> String {
    let mut pieces = text.split('\\');
    let mut plain = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let coded = piece
            .strip_prefix('u')
            .and_then(|rest| rest.split_at_checked(4))
            .and_then(|(digits, rest)| {
                Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest))
            });
        let blank = || Some((' ', piece.strip_prefix(['n', 'r', 't'])?));
        match coded.or_else(blank) {
            Some((meant, rest)) => {
                plain.push(meant);
                plain.push_str(rest);
            }
            None => plain.push_str(piece),
        }
    }
    plain
}
