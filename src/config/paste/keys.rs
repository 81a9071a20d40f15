//! The keys in a paste.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::{Captures, Regex};

use super::urls::URL;
use super::{Key, Pasted, regex};
use crate::redact::{has_digit, is_known_token, is_number, looks_random};

/// How code and settings name a variable, after any `$`, `%` or `{`.
const REFERENCES: [&str; 6] = [
    "env:",
    "os.environ/",
    "os.environ.get",
    "os.environ",
    "os.getenv",
    "process.env.",
];
const SHORTEST: usize = 6;
/// With no label and no known prefix.
const SHORTEST_UNMARKED: usize = 20;

pub fn find(text: &str, pasted: &mut Pasted) {
    static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
        regex(concat!(
            r#"(?i)(?:(?:key|token|secret|authorization|密钥|秘钥|令牌)(?<sign>["'`* ]*[:=]["'`* ]*)(?:bearer +)?"#,
            r#"|bearer +|setx? +\w*(?:key|token) +"?)(?<value>[$%<{]*[a-z0-9_.+/=~*:-]+)"#
        ))
    });
    static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"[A-Za-z0-9][A-Za-z0-9_.*-]*"));
    let lines: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let mut keys = IndexMap::new();
    let mut add = |key: &str, at: usize| {
        let line = lines.partition_point(|&end| end < at) + 1;
        keys.entry(key.to_owned()).or_insert(line);
    };
    let mut is_keyless = false;
    for found in LABELLED.captures_iter(text) {
        let place = found.name("value").expect("the pattern needs one");
        let value = place.as_str().trim_end_matches(['.', ':']);
        let value = value
            .strip_suffix("**")
            .filter(|rest| !rest.contains('*'))
            .unwrap_or(value);
        let name = REFERENCES
            .iter()
            .fold(value.trim_start_matches(['$', '%', '{']), |name, start| {
                name.trim_start_matches(start)
            });
        if value == "none" {
            is_keyless = true;
        } else if is_placeholder(value) {
            pasted.has_placeholder = true;
        } else if name != value || is_variable(value) {
            pasted.reference = Some(name.into()).filter(|_| is_variable(name));
        } else if value.len() >= SHORTEST && !is_number(value) && is_more_than_a_word(&found, value)
        {
            add(value, place.start());
        }
    }
    let urls: Vec<_> = URL.find_iter(text).map(|url| url.range()).collect();
    let is_in_url = |at: usize| {
        let next = urls.partition_point(|url| url.end <= at);
        urls.get(next).is_some_and(|url| url.contains(&at))
    };
    let words = || {
        let words = WORD.find_iter(text).filter(|word| !is_in_url(word.start()));
        words.map(|word| {
            (
                word.as_str().trim_end_matches('.').trim_end_matches("**"),
                word.start(),
            )
        })
    };
    for (word, at) in words().filter(|(word, _)| word.starts_with("sk-") || is_known_token(word)) {
        if is_placeholder(word) {
            pasted.has_placeholder = true;
        } else if word.len() >= SHORTEST {
            add(word, at);
        }
    }
    if keys.is_empty() && !is_keyless {
        // An order's number looks no different, so these count only where nothing else does.
        let is_random = |word: &str| word.len() >= SHORTEST_UNMARKED && looks_random(word);
        for (word, at) in words().filter(|(word, _)| is_random(word) && !is_placeholder(word)) {
            let line = lines.partition_point(|&end| end < at) + 1;
            keys.entry(word.to_owned()).or_insert(line);
        }
    }
    // A search by words finds only the start of a key that holds `+` or `/`.
    let whole: Vec<_> = keys
        .keys()
        .filter(|key| key.contains(['+', '/', '=', '~', ':']))
        .take(16)
        .cloned()
        .collect();
    keys.retain(|key, _| {
        !whole
            .iter()
            .any(|other| other != key && other.starts_with(key.as_str()))
    });
    keys.sort_by(|_, left, _, right| left.cmp(right));
    pasted.keys = keys
        .into_iter()
        .map(|(key, line)| Key::Written(key.into(), line))
        .collect();
    if is_keyless && pasted.keys.is_empty() {
        pasted.keys.push(Key::None);
    }
}

/// In prose, a word after "key:" may only start a sentence.
fn is_more_than_a_word(found: &Captures, value: &str) -> bool {
    let is_assigned = found
        .name("sign")
        .is_some_and(|sign| sign.as_str().contains(['=', '"', '\'']));
    let is_url = value.contains("://");
    !is_url && (is_assigned || has_digit(value) || value.contains(['-', '_']))
}

fn is_variable(word: &str) -> bool {
    let is_spelt_so = word
        .chars()
        .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    is_spelt_so && word.contains(['_', 'K']) && !looks_random(word)
}

/// As in `sk-xxxx`, `YOUR_API_KEY`, `<key>`, and a key that its vendor's page shows masked.
fn is_placeholder(word: &str) -> bool {
    let lower = word.to_lowercase();
    let is_masked =
        word.starts_with('<') || word.contains('*') || word.contains("..") || word == "sk-";
    let is_filler = lower.ends_with("xxx") && lower.matches('x').count() * 2 >= lower.len();
    let is_advice = lower.split(['-', '_']).any(|part| part == "your") && !looks_random(word);
    is_masked || is_filler || is_advice
}
