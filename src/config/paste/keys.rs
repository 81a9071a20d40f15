//! The keys in a paste.

use std::collections::HashSet;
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
/// How the tokens of services that are no relay start.
const FOREIGN_PREFIXES: [&str; 7] = [
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xox",
    "AKIA",
];
const SHORTEST: usize = 6;
/// With no label and no known prefix.
const SHORTEST_UNMARKED: usize = 20;

static CLIENTS_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?:ANTHROPIC|OPENAI|GEMINI|GOOGLE)_(?:API_KEY|AUTH_TOKEN)"));

struct Search<'a> {
    text: &'a str,
    /// Each with its offset.
    keys: IndexMap<&'a str, usize>,
    /// The values of other services' variables.
    foreign: HashSet<&'a str>,
    references: Vec<&'a str>,
    has_placeholder: bool,
    is_keyless: bool,
}

pub fn find(text: &str, pasted: &mut Pasted) {
    let mut search = Search {
        text,
        keys: IndexMap::new(),
        foreign: HashSet::new(),
        references: Vec::new(),
        has_placeholder: false,
        is_keyless: false,
    };
    search.by_label();
    search.by_shape();
    let mut keys = search.keys;
    keys.retain(|key, _| {
        !FOREIGN_PREFIXES
            .iter()
            .any(|prefix| key.starts_with(prefix))
    });
    // Beside what is plainly a key, a labelled word is a name in someone's code.
    if keys.keys().any(|key| is_plainly_key(key)) {
        keys.retain(|key, _| is_plainly_key(key));
    }
    keys.sort_by(|_, left, _, right| left.cmp(right));
    let line_ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let written = |(key, at): (&str, usize)| {
        Key::Written(key.into(), line_ends.partition_point(|&end| end < at) + 1)
    };
    pasted.keys = keys.into_iter().map(written).collect();
    if search.is_keyless && pasted.keys.is_empty() {
        pasted.keys.push(Key::None);
    }
    pasted.has_placeholder = search.has_placeholder;
    pasted.reference = search
        .references
        .into_iter()
        .find(|name| looks_like_variable(name))
        .map(String::from);
}

impl<'a> Search<'a> {
    fn by_label(&mut self) {
        static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
            regex(concat!(
                r#"(?i)(?:(?<name>[a-z0-9_]{0,60}(?:key|token|secret|authorization)|密钥|秘钥|令牌)"#,
                r#"(?<sign>["'`* ]*[:=]["'`* ]*)(?:bearer +)?|bearer +|setx +\w*(?:key|token) +"?)"#,
                r"(?<value>[$%<{]*[a-z0-9_.+/=~*:-]+)"
            ))
        });
        let text = self.text;
        let mut named = Vec::new();
        for found in LABELLED.captures_iter(text) {
            let name = found.name("name").map_or("", |name| name.as_str());
            let (value, at) = value_of(&found, text);
            let bare = value.trim_start_matches(['$', '%', '{']);
            let bare = REFERENCES
                .iter()
                .fold(bare, |bare, start| bare.trim_start_matches(start));
            if value.eq_ignore_ascii_case("none") || value == "EMPTY" {
                self.is_keyless = true;
            } else if is_placeholder(value, &text[at + value.len()..]) {
                self.has_placeholder = true;
            } else if bare != value
                || looks_like_variable(value)
                || (name == "env_key" && !is_plainly_key(value))
            {
                self.references.push(bare.trim_end_matches(['}', '%']));
            } else if value.len() >= SHORTEST
                && !is_number(value)
                && is_more_than_a_word(&found, value)
            {
                named.push((name, value, at));
            }
        }
        // Where a client's own variable is set, even to nothing, the others hold other services' keys.
        let has_clients_variable = CLIENTS_VARIABLE.is_match(text);
        let references: HashSet<_> = self.references.iter().copied().collect();
        for (name, value, at) in named {
            let is_others =
                looks_like_variable(name) && name != "API_KEY" && !CLIENTS_VARIABLE.is_match(name);
            if has_clients_variable && is_others && !references.contains(name) {
                self.foreign.insert(value);
            } else {
                self.keys.entry(value).or_insert(at);
            }
        }
    }

    fn by_shape(&mut self) {
        static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"[A-Za-z0-9][A-Za-z0-9_.*-]*"));
        let text = self.text;
        let urls: Vec<_> = URL.find_iter(text).map(|url| url.range()).collect();
        let is_in_url = |at: usize| {
            let next = urls.partition_point(|url| url.end <= at);
            urls.get(next).is_some_and(|url| url.contains(&at))
        };
        let labelled: HashSet<_> = self.keys.values().copied().collect();
        let mut unmarked = Vec::new();
        for found in WORD.find_iter(text) {
            let (word, at) = (trimmed(found.as_str()), found.start());
            if is_in_url(at) || labelled.contains(&at) || self.foreign.contains(word) {
                continue;
            }
            let is_filled_in = !is_placeholder(word, &text[at + word.len()..]);
            if word.starts_with("sk-") || is_known_token(word) {
                self.has_placeholder |= !is_filled_in;
                if is_filled_in && word.len() >= SHORTEST {
                    self.keys.entry(word).or_insert(at);
                }
            } else if is_filled_in && word.len() >= SHORTEST_UNMARKED && looks_random(word) {
                unmarked.push((word, at));
            }
        }
        // An order's number looks no different, so these count only where nothing else speaks of a key.
        if self.keys.is_empty()
            && self.foreign.is_empty()
            && !self.is_keyless
            && !self.has_placeholder
        {
            self.keys.extend(unmarked);
        }
    }
}

/// With its offset. A value in quotes runs to their end, whatever characters it has.
fn value_of<'a>(found: &Captures<'a>, text: &'a str) -> (&'a str, usize) {
    const LONGEST_QUOTED: usize = 4096;
    let value = found.name("value").expect("the pattern needs one");
    let at = value.start();
    let is_ended = |c: char| !c.is_ascii_graphic() || c == '"' || c == '\'';
    let near = &text[at..text.floor_char_boundary(at + LONGEST_QUOTED)];
    let end = near
        .find(is_ended)
        .filter(|&end| near[end..].starts_with(['"', '\'']));
    match end.filter(|_| text[..at].ends_with(['"', '\''])) {
        Some(end) => (&near[..end], at),
        None => (trimmed(value.as_str()), at),
    }
}

/// Without the punctuation or the bold type that ends a sentence.
fn trimmed(word: &str) -> &str {
    let word = word.trim_end_matches(['.', ':']);
    word.strip_suffix("**")
        .filter(|rest| !rest.contains('*'))
        .unwrap_or(word)
}

fn is_plainly_key(word: &str) -> bool {
    word.starts_with("sk-") || looks_random(word)
}

/// In prose, a word after "key:" may only start a sentence.
fn is_more_than_a_word(found: &Captures, value: &str) -> bool {
    let sign = found.name("sign").map_or("", |sign| sign.as_str());
    let is_assigned = sign.contains(['=', '"', '\'']);
    !value.contains("://") && (is_assigned || has_digit(value) || value.contains(['-', '_']))
}

pub fn looks_like_variable(word: &str) -> bool {
    let is_spelt_so = word
        .chars()
        .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    is_spelt_so && (word.contains('_') || word.ends_with("KEY")) && !looks_random(word)
}

/// As in `sk-xxxx`, `YOUR_API_KEY`, `<key>`, and a key that its vendor's page shows in part.
fn is_placeholder(word: &str, after: &str) -> bool {
    let lower = word.to_lowercase();
    let is_cut = word.contains('*')
        || word.contains("..")
        || after.starts_with(['…', '•'])
        || after.starts_with("...");
    let last_part = lower.rsplit(['-', '_']).next().unwrap_or_default();
    let is_filler =
        last_part.chars().all(|c| c == 'x') && !looks_random(word.trim_end_matches(['x', 'X']));
    let is_advice =
        ["your", "replace"].iter().any(|hint| lower.contains(hint)) && !looks_random(word);
    word.starts_with('<') || is_cut || is_filler || is_advice
}
