//! Decides which values of a config are secrets.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};
use url::Url;

const SECRET_WORDS: [&str; 10] =
    ["key", "keys", "apikey", "auth", "authorization", "cookie", "pass", "pwd", "sig", "signature"];
/// These mean a secret inside a longer word too, as `key` in `x-portkey-provider` does not.
const SECRET_STEMS: [&str; 4] = ["token", "secret", "passw", "credential"];
const PUBLIC_FIELDS: [&str; 7] =
    ["anthropic-beta", "anthropic-version", "api-version", "openai-beta", "user-agent", "x-title", "accept"];
/// What people type where a local server wants no key. Masking these would shred the evidence.
const PLACEHOLDERS: [&str; 9] = [
    "lm-studio",
    "lmstudio",
    "not-needed",
    "anything",
    "placeholder",
    "no-key-required",
    "llama.cpp",
    "password",
    "whatever",
];

#[derive(Clone, Default)]
pub struct Secrets(Vec<SecretString>);

impl Secrets {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(ExposeSecret::expose_secret)
    }

    pub fn add(&mut self, value: &str) {
        let value =
            ["Bearer ", "Basic "].iter().find_map(|scheme| value.strip_prefix(scheme)).unwrap_or(value);
        let shortest = if has_digit(value) { 6 } else { 8 };
        if value.len() < shortest || PLACEHOLDERS.contains(&value.to_lowercase().as_str()) {
            return;
        }
        self.0.push(value.into());
        if value.contains(['/', '+', '=', '@', ':']) {
            const RESERVED: &percent_encoding::AsciiSet =
                &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
            self.0.push(utf8_percent_encode(value, RESERVED).to_string().into());
        }
    }

    /// A header, an environment variable or a query parameter.
    pub fn add_field(&mut self, name: &str, value: &str) {
        if is_secret_field(name, value) {
            self.add(value);
        }
        if name.eq_ignore_ascii_case("cookie") {
            value.split(';').filter_map(|pair| pair.split_once('=')).for_each(|(_, value)| self.add(value));
        }
        if let Some(url) = as_url(value) {
            self.add_url(&url);
        }
    }

    pub fn add_url(&mut self, url: &Url) {
        if let Some(password) = url.password() {
            let pair = format!("{}:{password}", url.username());
            self.add(&BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>()));
        }
        // A user name with no password is a token.
        self.add(&percent_decode_str(url.password().unwrap_or(url.username())).decode_utf8_lossy());
        for (name, value) in url.query_pairs() {
            self.add_field(&name, &value);
        }
        let segments = url.path().split('/').filter(|s| s.len() >= 24 && looks_like_token(s));
        segments.for_each(|segment| self.add(segment));
    }

    /// A value that is public unless its name or its shape says otherwise.
    pub fn add_setting(&mut self, name: &str, value: &str) {
        if has_secret_word(name) || looks_like_token(value) || as_url(value).is_some() {
            self.add_field(name, value);
        }
    }

    pub fn add_settings(&mut self, settings: &Map<String, Value>) {
        for (name, value) in settings {
            match value {
                Value::String(text) if has_secret_word(name) => self.add(text),
                Value::Object(nested) => self.add_settings(nested),
                _ => {}
            }
        }
    }

    /// Takes back values that are known to be public.
    pub fn allow(&mut self, public: HashSet<&str>) {
        self.0.retain(|secret| !public.contains(secret.expose_secret()));
    }

    /// A command line: `--token X`, `--token=X`, `TOKEN=X`, `Authorization: X`, URLs and bare tokens.
    pub fn add_arguments(&mut self, arguments: &[String]) {
        let mut flag = "";
        for argument in arguments {
            self.add_setting(flag, argument);
            if let (None, Some((name, value))) = (as_url(argument), argument.split_once(['=', ':'])) {
                self.add_setting(name, value.trim());
            }
            if argument.contains(' ') {
                self.add_arguments(&argument.split_whitespace().map(String::from).collect::<Vec<_>>());
            }
            flag = if argument.starts_with('-') && !argument.contains('=') { argument } else { "" };
        }
    }
}

/// Fields are secret unless they are plainly not: a known public name, a word, a path or a URL.
pub fn is_secret_field(name: &str, value: &str) -> bool {
    if PUBLIC_FIELDS.contains(&name.to_lowercase().as_str()) {
        return false;
    }
    let is_word = value.len() < 16 && !has_digit(value);
    let is_place = value.starts_with(['/', '.', '~']) || value.contains(":\\") || as_url(value).is_some();
    has_secret_word(name) || !(is_word || is_place)
}

pub fn looks_like_token(value: &str) -> bool {
    value.len() >= 16
        && has_digit(value)
        && value.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '+' | '='))
}

fn has_secret_word(name: &str) -> bool {
    let lower = name.to_lowercase();
    name.contains("Key")
        || lower.split(|c: char| !c.is_alphanumeric()).any(|word| SECRET_WORDS.contains(&word))
        || SECRET_STEMS.iter().any(|stem| lower.contains(stem))
}

fn has_digit(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_digit())
}

fn as_url(value: &str) -> Option<Url> {
    Url::parse(value).ok().filter(Url::has_host)
}
