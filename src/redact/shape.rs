//! What the name and the look of a value say about whether it is a secret.

const SECRET_WORDS: [&str; 16] = [
    "key",
    "keys",
    "apikey",
    "auth",
    "authorization",
    "bearer",
    "cookie",
    "jwt",
    "pass",
    "passphrase",
    "pat",
    "pin",
    "pw",
    "pwd",
    "sig",
    "signature",
];
/// These mean a secret inside a longer word too, as `key` in `x-portkey-provider` does not.
const SECRET_STEMS: [&str; 4] = ["token", "secret", "passw", "credential"];
/// A name with one of these is about secrets or tokens, as `MAX_TOKENS` is, and holds none.
const SETTING_WORDS: [&str; 12] =
    ["budget", "count", "expiry", "length", "limit", "max", "min", "mode", "size", "timeout", "ttl", "type"];
const PUBLIC_FIELDS: [&str; 14] = [
    "accept",
    "accept-encoding",
    "accept-language",
    "anthropic-beta",
    "anthropic-version",
    "api-version",
    "cache-control",
    "content-type",
    "openai-beta",
    "originator",
    "user-agent",
    "x-app",
    "x-goog-api-client",
    "x-title",
];
/// No word that people put in a name is longer.
const LONGEST_WORD: usize = 15;

/// Headers and query parameters are secret unless they are plainly not: a known public name, a short
/// word, a path or a URL.
pub fn is_secret_field(name: &str, value: &str) -> bool {
    let lower = name.to_lowercase();
    if PUBLIC_FIELDS.contains(&lower.as_str()) || lower.starts_with("x-stainless-") {
        return false;
    }
    let is_short_word = value.len() <= LONGEST_WORD && !has_digit(value);
    is_secret_name(name) || !(is_short_word || is_place(value))
}

pub fn is_secret_name(name: &str) -> bool {
    let words = words_of(name);
    let has_any = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    let has_stem = words.iter().any(|word| SECRET_STEMS.iter().any(|stem| word.contains(stem)));
    (has_stem || has_any(&SECRET_WORDS)) && !has_any(&SETTING_WORDS)
}

/// The lower-case words of `snake_case`, `kebab-case` or `camelCase`.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for c in name.chars() {
        if c.is_uppercase() && follows_lower_case {
            spaced.push(' ');
        }
        follows_lower_case = c.is_lowercase();
        spaced.extend(c.to_lowercase());
    }
    runs(&spaced).map(String::from).collect()
}

/// Whether it has a run of letters and digits that no word, date or version has.
pub fn looks_random(value: &str) -> bool {
    let is_mixed = |run: &str| has_digit(run) && !is_number(run);
    runs(value)
        .any(|run| if is_mixed(run) { run.len() >= 12 } else { run.len() > LONGEST_WORD && !is_words(run) })
}

/// Whether this is how people name environment variables, and so no key that was typed in its place.
pub fn is_usual_variable_name(name: &str) -> bool {
    let is_word = |word: &str| {
        let digit_groups = word.split(|c: char| !c.is_ascii_digit()).filter(|group| !group.is_empty());
        let longest = if has_digit(word) { 11 } else { LONGEST_WORD };
        word.len() <= longest && digit_groups.count() <= 1
    };
    name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
        && name.contains(|c: char| c.is_ascii_uppercase())
        && name.split('_').all(is_word)
}

/// Only words, as in `repos,pull_requests`, `listPullRequests` or `New York`.
pub fn is_words(value: &str) -> bool {
    let is_word = |word: &str| {
        if !word.contains(char::is_lowercase) {
            return word.len() <= LONGEST_WORD;
        }
        // What follows each capital. Random letters have capitals side by side.
        let mut humps = word.split(char::is_uppercase).map(|hump| hump.chars().count());
        humps.next() <= Some(LONGEST_WORD) && humps.all(|hump| (2..LONGEST_WORD).contains(&hump))
    };
    let mut words = value.split([' ', ',', '_', '-', '.', '/', ':']);
    words.all(|word| word.chars().all(char::is_alphabetic) && is_word(word))
}

pub fn is_number(value: &str) -> bool {
    value.chars().all(|c| c.is_ascii_digit() || matches!(c, '.' | '-'))
}

/// A URL, or a path that is no key in base64.
pub fn is_place(value: &str) -> bool {
    let is_path = value.starts_with(['/', '.', '~']) || value.get(1..3) == Some(":\\");
    let scheme = value.split_once("://").map(|(scheme, _)| scheme);
    let is_url = scheme.is_some_and(|scheme| !scheme.contains([' ', '=', '"', ';']));
    is_url || (is_path && !looks_random(value))
}

pub fn has_digit(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_digit())
}

fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|run| !run.is_empty())
}
