//! Collects the values of a config that must be masked.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use super::shape::{
    has_digit, is_known_token, is_label, is_number, is_place, is_secret_field, is_secret_name,
    is_words, looks_random,
};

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
/// A URL may stand in another's query, and each level costs as much as all that is within it.
const DEEPEST_URL: usize = 3;
const RESERVED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone, Default)]
pub struct Secrets {
    values: Vec<Secret>,
    /// How many URLs enclose the value that is being added.
    depth: usize,
}

#[derive(Clone)]
struct Secret {
    text: SecretString,
    /// Its place in the config says that it is a secret, and it is no word that others would use too.
    is_certain: bool,
}

impl Secrets {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(|secret| secret.text.expose_secret())
    }

    pub fn has_key(&self) -> bool {
        self.values.iter().any(|secret| secret.is_certain)
    }

    pub fn append(&mut self, mut other: Self) {
        self.values.append(&mut other.values);
    }

    /// Whether a value that can be nothing but a key stands whole in the text.
    pub fn has_key_in(&self, text: &str) -> bool {
        self.values
            .iter()
            .any(|secret| secret.is_certain && text.contains(secret.text.expose_secret()))
    }

    /// A value that stands where only a secret does.
    pub fn add(&mut self, value: &str) {
        let value = without_scheme(value);
        self.push(
            value,
            looks_random(value) || !(is_words(value) || is_number(value)),
        );
    }

    /// A value that may be a secret.
    pub fn add_suspect(&mut self, value: &str) {
        self.push(without_scheme(value), is_known_token(without_scheme(value)));
    }

    /// For text in which a short value is worth masking, though it shreds a word here and there.
    pub fn add_however_short(&mut self, value: &str) {
        self.values.push(Secret {
            text: value.into(),
            is_certain: false,
        });
    }

    fn add_named(&mut self, name: &str, value: &str) {
        if is_secret_name(name) {
            self.add(value)
        } else {
            self.add_suspect(value)
        }
    }

    fn push(&mut self, value: &str, is_certain: bool) {
        let shortest = if has_digit(value) { 6 } else { 8 };
        if value.len() < shortest || PLACEHOLDERS.contains(&value.to_lowercase().as_str()) {
            return;
        }
        self.values.push(Secret {
            text: value.into(),
            is_certain,
        });
        if value.contains(['/', '+', '=', '@', ':']) {
            let text = utf8_percent_encode(value, RESERVED_IN_URLS)
                .to_string()
                .into();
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

    /// A variable, an argument or a string in `extra_body`. These are as often a limit or a list of
    /// tools, whose masks would shred the evidence, so words, numbers and labels count only under a
    /// telling name.
    pub fn add_setting(&mut self, name: &str, value: &str) {
        if let Ok(json @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(value) {
            return self.add_json(name, &json);
        }
        self.add_urls_in(value);
        if is_secret_name(name) && !value.contains("://") {
            return self.add(value);
        }
        if is_place(value) {
            return;
        }
        // Settings within the value, as in `Server=db;Password=x` or `Authorization: Bearer x`.
        let pieces: Vec<_> = value.split([';', '&', ',']).collect();
        let pairs: Vec<_> = pieces
            .iter()
            .filter_map(|piece| piece.split_once(['=', ':']))
            .collect();
        for (name, value) in &pairs {
            let value = value.trim().trim_matches(['"', '\'']);
            if is_secret_name(name) || looks_random(value) || value.contains("://") {
                self.add_urls_in(value);
                if !value.contains("://") {
                    self.add_named(name, value);
                }
            }
        }
        let words: Vec<_> = value.split_whitespace().collect();
        let has_pairs = pairs
            .iter()
            .any(|(name, value)| !value.trim_matches('=').is_empty() && !looks_random(name));
        if words.len() > 1 {
            self.add_arguments(&words);
        } else if !has_pairs && (looks_random(value) || !(is_words(value) || is_label(value))) {
            self.add_suspect(value);
        }
    }

    /// Every string at any depth, under the first telling name on the way to it.
    pub fn add_json(&mut self, name: &str, json: &Value) {
        match json {
            Value::Object(fields) => {
                // As in `{name = "x-api-key", value = "…"}`.
                let given = fields
                    .get("name")
                    .or(fields.get("key"))
                    .and_then(Value::as_str);
                for (inner, value) in fields {
                    if looks_random(inner) {
                        self.add_suspect(inner);
                    }
                    let inner = given.filter(|_| inner == "value").unwrap_or(inner);
                    self.add_json(if is_secret_name(name) { name } else { inner }, value);
                }
            }
            Value::Array(items) => match &items[..] {
                [Value::String(name), value] if is_words(name) && is_secret_name(name) => {
                    self.add_json(name, value)
                }
                _ => items.iter().for_each(|item| self.add_json(name, item)),
            },
            Value::String(text) => self.add_setting(name, text),
            Value::Number(number) if is_secret_name(name) => self.add(&number.to_string()),
            _ => {}
        }
    }

    /// The words of a command line, where a flag names the word after it.
    pub fn add_arguments(&mut self, arguments: &[impl AsRef<str>]) {
        let mut flag = "";
        for argument in arguments.iter().map(AsRef::as_ref) {
            let is_flag =
                argument.starts_with('-') && !argument.contains('=') && !looks_random(argument);
            if !is_flag {
                self.add_setting(flag, argument);
            }
            flag = if is_flag { argument } else { "" };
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
        for segment in url
            .path()
            .split('/')
            .filter(|segment| segment.len() >= 24 && looks_random(segment))
        {
            self.add_suspect(segment);
        }
    }

    fn add_urls_in(&mut self, text: &str) {
        if let Some(url) = Url::parse(text).ok().filter(Url::has_host) {
            if self.depth < DEEPEST_URL {
                self.depth += 1;
                self.add_url(&url);
                self.depth -= 1;
            } else {
                self.add_suspect(text);
            }
        }
        // Database URLs with several hosts, or with `#` in the password, are beyond the parser.
        let credentials = text
            .split_once("://")
            .and_then(|(_, rest)| rest.rsplit_once('@'));
        if let Some((_, password)) =
            credentials.and_then(|(credentials, _)| credentials.split_once(':'))
        {
            self.add(password);
        }
    }

    /// Takes back values that are known to be public.
    pub fn allow(&mut self, public: &HashSet<&str>) {
        self.values
            .retain(|secret| !public.contains(secret.text.expose_secret()));
    }
}

/// A key without the `Bearer` or `Basic` that people copy along with it.
pub fn without_scheme(value: &str) -> &str {
    match value.split_once(char::is_whitespace) {
        Some((scheme, key)) if ["bearer", "basic"].contains(&scheme.to_lowercase().as_str()) => {
            key.trim()
        }
        _ => value,
    }
}
