//! What the name and the look of a value say about whether it is a secret.

const SECRET_WORDS: [&str; 13] = [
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
/// A name that ends in one of these is about a secret, as `TOKEN_FILE` is, and holds none.
const SETTING_WORDS: [&str; 15] = [
    "budget", "count", "dir", "expiry", "file", "length", "limit", "mode", "path", "size",
    "timeout", "ttl", "type", "uri", "url",
];
/// How the tokens of well-known services start.
const TOKEN_PREFIXES: [&str; 11] = [
    "sk-",
    "sk_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xox",
    "AIza",
    "AKIA",
    "eyJ",
];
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
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    let is_secret_word = |word: &String| {
        let is_joined_key = word.trim_end_matches('s').ends_with("key") && word != "portkey";
        is_joined_key
            || SECRET_WORDS.contains(&word.as_str())
            || SECRET_STEMS.iter().any(|stem| word.contains(stem))
    };
    let is_setting = words
        .last()
        .is_some_and(|last| SETTING_WORDS.contains(&last.as_str()));
    let counts_tokens = has("tokens") && (has("max") || has("min") || has("budget"));
    words.iter().any(is_secret_word) && !(is_setting || counts_tokens || has("cache"))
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
    let words = spaced.split(is_separator).filter(|word| !word.is_empty());
    words.map(String::from).collect()
}

/// Whether it has a run of letters and digits that no word, date or version has.
pub fn looks_random(value: &str) -> bool {
    let is_mixed = |run: &str| has_digit(run) && !is_number(run);
    let mut pieces = value.split_inclusive(is_separator);
    pieces.any(|piece| {
        let run = piece.trim_end_matches(is_separator);
        if is_mixed(run) {
            return run.len() >= 12;
        }
        // The scope of a package, as in `@modelcontextprotocol/server`, is words run together.
        let is_scope = piece.ends_with('/') && !run.contains(char::is_uppercase);
        run.len() > LONGEST_WORD && !is_words(run) && !is_scope
    })
}

pub fn is_known_token(value: &str) -> bool {
    TOKEN_PREFIXES
        .iter()
        .any(|prefix| value.starts_with(prefix))
        && looks_random(value)
}

/// Such as `gpt-6.2-sol`, `@acme/files@1.2` or `Server2.py`.
pub fn is_label(value: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_./@:=".contains(c);
    let extension = value.rsplit_once('.').map(|(_, extension)| extension);
    let is_file =
        extension.is_some_and(|end| (1..=4).contains(&end.len()) && end.chars().all(is_plain));
    (is_file || value.chars().all(is_plain)) && !looks_random(value)
}

/// Whether this is how people name environment variables, and so no key that was typed in its place.
pub fn is_usual_variable_name(name: &str) -> bool {
    let is_word = |word: &str| {
        let digit_groups = word
            .split(|c: char| !c.is_ascii_digit())
            .filter(|group| !group.is_empty());
        match digit_groups.count() {
            0 => word.len() <= LONGEST_WORD,
            1 => word.len() <= 11,
            _ => word.len() <= 9 && name.contains('_'),
        }
    };
    name.chars()
        .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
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
        let mut humps = word
            .split(char::is_uppercase)
            .map(|hump| hump.chars().count());
        humps.next() <= Some(LONGEST_WORD) && humps.all(|hump| (2..LONGEST_WORD).contains(&hump))
    };
    let mut words = value.split([' ', ',', '_', '-', '.', '/', ':']);
    words.all(|word| word.chars().all(char::is_alphabetic) && is_word(word))
}

pub fn is_number(value: &str) -> bool {
    value
        .chars()
        .all(|c| c.is_ascii_digit() || matches!(c, '.' | '-'))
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

fn is_separator(c: char) -> bool {
    !c.is_ascii_alphanumeric()
}
