//! Collects the values of a config that must be masked.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use super::shape::{has_digit, is_number, is_place, is_secret_field, is_secret_name, is_words, looks_random};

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
const RESERVED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone, Default)]
pub struct Secrets {
    values: Vec<Secret>,
}

#[derive(Clone)]
struct Secret {
    text: SecretString,
    /// Both its place in the config and its look say that it is a key.
    is_certain: bool,
}

impl Secrets {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(|secret| secret.text.expose_secret())
    }

    pub(super) fn get(&self, index: usize) -> &str {
        self.values[index].text.expose_secret()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn append(&mut self, mut other: Self) {
        self.values.append(&mut other.values);
    }

    /// Whether a value that can be nothing but a key stands whole in the text.
    pub fn has_key_in(&self, text: &str) -> bool {
        self.values.iter().any(|secret| secret.is_certain && text.contains(secret.text.expose_secret()))
    }

    /// A value that stands where only a secret does.
    pub fn add(&mut self, value: &str) {
        self.push(value, looks_random(value));
    }

    /// A value that may be a secret.
    pub fn add_suspect(&mut self, value: &str) {
        self.push(value, false);
    }

    fn add_named(&mut self, name: &str, value: &str) {
        self.push(value, is_secret_name(name) && looks_random(value));
    }

    fn push(&mut self, value: &str, is_certain: bool) {
        let value = without_scheme(value);
        let shortest = if has_digit(value) { 6 } else { 8 };
        if value.len() < shortest || PLACEHOLDERS.contains(&value.to_lowercase().as_str()) {
            return;
        }
        self.values.push(Secret { text: value.into(), is_certain });
        if value.contains(['/', '+', '=', '@', ':']) {
            let text = utf8_percent_encode(value, RESERVED_IN_URLS).to_string().into();
            self.values.push(Secret { text, is_certain });
        }
    }

    /// A header or a query parameter.
    pub fn add_field(&mut self, name: &str, value: &str) {
        if let Ok(json @ Value::Object(_)) = serde_json::from_str(value) {
            return self.add_json(name, &json);
        }
        if is_secret_field(name, value) {
            self.add_named(name, value);
        }
        if name.eq_ignore_ascii_case("cookie") {
            for (_, value) in value.split(';').filter_map(|pair| pair.split_once('=')) {
                self.add(value);
            }
        }
        self.add_urls_in(value);
    }

    /// An environment variable or an argument. These are as often a limit or a list of tools, whose
    /// masks would shred the evidence, so plain words and numbers count only under a telling name.
    pub fn add_setting(&mut self, name: &str, value: &str) {
        if let Ok(json @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(value) {
            return self.add_json(name, &json);
        }
        if is_place(value) {
            return self.add_urls_in(value);
        }
        if is_secret_name(name) || looks_random(value) || !(is_words(value) || is_number(value)) {
            self.add_named(name, value);
        }
    }

    /// Every string at any depth that stands under a telling name, or that looks like a key.
    pub fn add_json(&mut self, name: &str, json: &Value) {
        match json {
            Value::Object(fields) => {
                for (inner, value) in fields {
                    self.add_json(if is_secret_name(name) { name } else { inner }, value);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.add_json(name, item)),
            Value::String(text) if text.starts_with('{') => self.add_setting(name, text),
            Value::String(text) if is_place(text) => self.add_urls_in(text),
            Value::String(text) if is_secret_name(name) => self.add(text),
            Value::String(text) => {
                for word in text.split_whitespace().filter(|word| looks_random(word)) {
                    self.add_suspect(word);
                }
            }
            _ => {}
        }
    }

    /// A command line: `--token X`, `--token=X`, `A=X;B=Y`, `Authorization: X`, JSON, URLs and bare tokens.
    pub fn add_arguments(&mut self, arguments: &[String]) {
        let mut flag = "";
        for argument in arguments {
            self.add_json(flag, &argument.as_str().into());
            for piece in argument.split([';', '&', ',']).filter(|piece| !is_place(piece)) {
                if let Some((name, value)) = piece.split_once(['=', ':']) {
                    self.add_json(name, &value.trim().trim_matches(['"', '\'']).into());
                }
            }
            let words: Vec<_> = argument.split_whitespace().map(String::from).collect();
            if words.len() > 1 {
                self.add_arguments(&words);
            }
            flag = if argument.starts_with('-') && !argument.contains('=') { argument } else { "" };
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
        for segment in url.path().split('/').filter(|segment| segment.len() >= 24 && looks_random(segment)) {
            self.add_suspect(segment);
        }
    }

    fn add_urls_in(&mut self, text: &str) {
        if let Some(url) = Url::parse(text).ok().filter(Url::has_host) {
            self.add_url(&url);
        }
        // Database URLs with several hosts, or with `#` in the password, are beyond the parser.
        let credentials = text.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
        if let Some((_, password)) = credentials.and_then(|(credentials, _)| credentials.split_once(':')) {
            self.add(password);
        }
    }

    /// Takes back values that are known to be public.
    pub fn allow(&mut self, public: &HashSet<&str>) {
        self.values.retain(|secret| !public.contains(secret.text.expose_secret()));
    }
}

/// A key without the `Bearer` or `Basic` that people copy along with it.
pub fn without_scheme(value: &str) -> &str {
    match value.split_once(char::is_whitespace) {
        Some((scheme, key)) if ["bearer", "basic"].contains(&scheme.to_lowercase().as_str()) => key.trim(),
        _ => value,
    }
}
