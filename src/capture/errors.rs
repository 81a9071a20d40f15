//! Tells an error from other text, where no status says that it is one.
//!
//! The catalogue looks for words such as "quota" anywhere, which is right only for what is known
//! to be an error. So the text must have an error's shape as well.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json_borrow::Value as Json;

use super::text::pattern;
use crate::diagnose::is_catalogued;

const LONGEST_MESSAGE: usize = 2000;
const MOST_LINES: usize = 5;
/// Such as "Bad Gateway", which needs no word of complaint.
const LONGEST_LABEL: usize = 4;

const MESSAGE_FIELDS: [&str; 3] = ["message", "msg", "detail"];
const CODE_FIELDS: [&str; 6] = [
    "code",
    "status",
    "statuscode",
    "status_code",
    "success",
    "type",
];
const WRAPPER_FIELDS: [&str; 3] = ["data", "body", "response"];

static ANNOUNCEMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^\W*((\w+ )?[\w.]*(error|exception)( code)?\s*[:(\d]|traceback \(|(http )?[45]\d\d\b)",
    )
});
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) error | exception | fail | invalid | incorrect | exceed | exhaust | insufficient | denied
        | forbidden | refus | reject | block | restrict | missing | requir | expect | expired | revoked
        | disabled | suspended | banned | deactivated | deprecated | decommissioned | overload | busy | throttl
        | malformed | duplicate | reached | used\ up | limited | \bhit\b | time.?out | timed\ out | n't | cannot | retry
        | try\ again | extra\ data | trailing | closed | disconnected | incomplete | incompatible | blank
        | \b(no|not|must|should|only|too|without|out\ of|under|bad|wrong|empty|please)\b
        | \bun(able|auth|avail|known|supp|recog|term|match|answ) 
        | (?u:[不无未没错失超尽禁限过满忙欠仅只请缺]|饱和|异常|敏感|拦截|维护|用完|频繁)",
    )
});
/// A person writing about an error, or a log that has one among its lines.
static REPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(I|[Mm]y|[Hh]i|[Hh]ello|[Tt]hanks|Dear|TODO)[ ,!']|(?u:我[^们])|^\W*\d{4}[-/]\d\d[-/]\d\d|^# ",
    )
});

pub fn is_message(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else {
        return false;
    };
    let text = text.trim();
    let first = text.lines().next().unwrap_or_default();
    if ANNOUNCEMENT.is_match(first.as_bytes()) || text.starts_with('<') {
        return is_catalogued(text);
    }
    let is_short = text.len() <= LONGEST_MESSAGE && text.lines().count() <= MOST_LINES;
    let is_label = text.split_whitespace().nth(LONGEST_LABEL).is_none();
    is_short
        && (is_label || COMPLAINT.is_match(text.as_bytes()))
        && !REPORT.is_match(text.as_bytes())
        && is_catalogued(first)
}

/// `source` is the JSON's own text.
pub fn is_object(json: &Json, source: &str) -> bool {
    let json = json.as_array().and_then(<[_]>::first).unwrap_or(json);
    let Some(fields) = json.as_object() else {
        return false;
    };
    let names: Vec<_> = fields
        .iter()
        .filter(|(_, value)| !value.is_null() && value.as_bool() != Some(true))
        .map(|(name, _)| name.to_lowercase())
        .collect();
    let has_any = |wanted: &[&str]| names.iter().any(|name| wanted.contains(&name.as_str()));
    if has_any(&["level", "severity"]) {
        return false;
    }
    let wraps_error = |name: &&str| !json.get(*name).get("error").is_null();
    let says_so = names.iter().any(|name| name.starts_with("err"))
        || has_any(&["base_resp"])
        || WRAPPER_FIELDS.iter().any(wraps_error);
    let has_message = has_any(&MESSAGE_FIELDS);
    let has_code = has_any(&CODE_FIELDS);
    says_so
        || (has_message && has_code)
        || ((has_message || has_code) && names.len() <= 2 && is_catalogued(source))
}
