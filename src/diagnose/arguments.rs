//! Says how a call's joined arguments are broken, and what a client would print on parsing them.

use serde_json::{Error, Value};

use crate::model::{Call, Fault, Observation, RequestFacts};
use crate::text::around;

/// The byte at which the arguments stop being JSON.
pub fn broken_at(call: &Call) -> Option<usize> {
    call.parsed()
        .err()
        .filter(|_| !call.is_custom())
        .map(|error| position(&call.arguments, &error))
}

/// Names what is wrong with a call's joined arguments, from the way in which they fail to parse.
pub(super) fn examine(call: &Call, facts: &RequestFacts) -> Option<Observation> {
    let text = &call.arguments;
    let shown = |at| around(text, at, 150);
    let error = match call.parsed() {
        _ if call.is_custom() => return None,
        Ok(Value::Object(_)) => {
            let at = split_character(text).filter(|_| !facts.has_replacement_character)?;
            let detail = format!(
                "The arguments hold U+FFFD, the mark of a broken character: {}",
                shown(at)
            );
            return Some(
                Fault::Utf8SplitCorrupted
                    .observed(detail)
                    .at(call.offset_of(at)),
            );
        }
        Ok(Value::Null) => {
            return Some(
                Fault::ArgsNull
                    .observed("The arguments are `null`.")
                    .at(call.offset_of(0)),
            );
        }
        Ok(other) => {
            // Only a gateway encodes twice; a model can write a list by itself.
            let fault = if other.as_str().is_some_and(|inner| inner.starts_with('{')) {
                Fault::ArgumentsWrongType
            } else {
                Fault::ArgsInvalid
            };
            let detail = format!("The arguments are not an object: {}", shown(0));
            return Some(fault.observed(detail).at(call.offset_of(0)));
        }
        Err(error) => error,
    };
    let values: Vec<Value> = serde_json::Deserializer::from_str(text)
        .into_iter()
        .map_while(Result::ok)
        .take(2)
        .collect();
    let fault = match &values[..] {
        [first, second] if first == second => Fault::ArgsResent,
        [Value::Object(first), _] if first.is_empty() => Fault::ArgsBracePrefix,
        [Value::Object(_), Value::Object(_)] => Fault::CallsMerged,
        _ if is_cumulative(call) => Fault::ArgsCumulative,
        _ if fragments(call)
            .take(2)
            .collect::<Vec<_>>()
            .windows(2)
            .any(|f| f[0] == f[1] && f[0].starts_with('{')) =>
        {
            Fault::CallsMerged
        }
        _ if error.is_eof() => Fault::ArgsFragmentLost,
        _ => Fault::ArgsInvalid,
    };
    let at = position(text, &error);
    let detail = format!(
        "The arguments join to {} and break at byte {at}. A Python client reports: {}",
        shown(at),
        python_error(text, &error, at)
    );
    Some(fault.observed(detail).at(call.offset_of(at)))
}

/// Where U+FFFD stands as a split character leaves it: once for each piece, or amid other text that is
/// not ASCII. One by itself is what a file may hold.
fn split_character(text: &str) -> Option<usize> {
    let is_wide = |c: char| !c.is_ascii();
    let mut marks = text.match_indices('\u{fffd}');
    let amid = marks.find(|&(at, mark)| {
        text[..at].ends_with(is_wide) || text[at + mark.len()..].starts_with(is_wide)
    });
    amid.map(|(at, _)| at).or_else(|| text.find("\\ufffd\\u"))
}

fn fragments(call: &Call) -> impl Iterator<Item = &str> {
    call.fragments.iter().scan(0, |start, fragment| {
        Some(&call.arguments[std::mem::replace(start, fragment.end)..fragment.end])
    })
}

fn is_cumulative(call: &Call) -> bool {
    let grows = fragments(call)
        .zip(fragments(call).skip(1))
        .all(|(before, after)| after.starts_with(before));
    grows
        && fragments(call)
            .skip(1)
            .last()
            .is_some_and(|last| serde_json::from_str::<Value>(last).is_ok())
}

fn position(text: &str, error: &Error) -> usize {
    if error.is_eof() {
        return text.len();
    }
    let line_start: usize = text
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1))
        .map(str::len)
        .sum();
    text.floor_char_boundary((line_start + error.column()).saturating_sub(1))
}

/// What `json.loads` raises, which is the wording that people search for.
fn python_error(text: &str, error: &Error, at: usize) -> String {
    let reason = error.to_string();
    let says = |start: &str| reason.starts_with(start);
    let last_token = text[..at].trim_end().chars().last();
    let (message, at) = if says("trailing characters") {
        ("Extra data", at)
    } else if says("EOF while parsing a string") {
        ("Unterminated string starting at", last_quote(text))
    } else if says("control character") {
        ("Invalid control character at", at)
    } else if says("invalid escape") {
        ("Invalid \\escape", text[..at].rfind('\\').unwrap_or(at))
    } else if says("expected `:`") || (says("EOF while parsing an object") && ends_with_name(text))
    {
        ("Expecting ':' delimiter", at)
    } else if says("key must be")
        || last_token == Some('{')
        || (last_token == Some(',') && is_in_object(&text[..at]))
    {
        ("Expecting property name enclosed in double quotes", at)
    } else if says("expected `,`")
        || (error.is_eof() && !says("EOF while parsing a value") && last_token != Some('['))
    {
        ("Expecting ',' delimiter", at)
    } else {
        (
            "Expecting value",
            text[..at].trim_end_matches(char::is_alphabetic).len(),
        )
    };
    let before = &text[..at];
    let column = before
        .rsplit('\n')
        .next()
        .unwrap_or_default()
        .chars()
        .count()
        + 1;
    format!(
        "{message}: line {} column {column} (char {})",
        before.matches('\n').count() + 1,
        before.chars().count()
    )
}

fn last_quote(text: &str) -> usize {
    let is_unescaped = |&at: &usize| {
        text[..at]
            .bytes()
            .rev()
            .take_while(|&byte| byte == b'\\')
            .count()
            % 2
            == 0
    };
    text.rmatch_indices('"')
        .map(|(at, _)| at)
        .find(is_unescaped)
        .unwrap_or(0)
}

fn ends_with_name(text: &str) -> bool {
    can_continue(text, ":")
}

fn is_in_object(text: &str) -> bool {
    can_continue(text, "\"\":")
}

fn can_continue(text: &str, more: &str) -> bool {
    serde_json::from_str::<Value>(&format!("{text}{more}")).is_err_and(|error| error.is_eof())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The messages are CPython 3.11's.
    #[test]
    fn the_client_error_is_the_one_python_prints() {
        for (text, expected) in [
            (
                r#"{"city": "北京"}{"city": "b"}"#,
                "Extra data: line 1 column 15 (char 14)",
            ),
            (
                r#"{"city": "Beijing""#,
                "Expecting ',' delimiter: line 1 column 19 (char 18)",
            ),
            (
                r#"{"city": "Bei"jing"}"#,
                "Expecting ',' delimiter: line 1 column 15 (char 14)",
            ),
            (
                r#"{"city": "Bei"#,
                "Unterminated string starting at: line 1 column 10 (char 9)",
            ),
            (
                r#"{"city""#,
                "Expecting ':' delimiter: line 1 column 8 (char 7)",
            ),
            (r#"{"city":"#, "Expecting value: line 1 column 9 (char 8)"),
            (
                r#"{"a": 1,"#,
                "Expecting property name enclosed in double quotes: line 1 column 9 (char 8)",
            ),
            (r#"{"a": [1,"#, "Expecting value: line 1 column 10 (char 9)"),
            (
                "{\n'a': 1}",
                "Expecting property name enclosed in double quotes: line 2 column 1 (char 2)",
            ),
            (
                r#"{"a": "\d"}"#,
                "Invalid \\escape: line 1 column 8 (char 7)",
            ),
        ] {
            let error = serde_json::from_str::<Value>(text).unwrap_err();
            assert_eq!(
                python_error(text, &error, position(text, &error)),
                expected,
                "{text}"
            );
        }
    }
}
