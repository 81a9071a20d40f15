//! Collects the keys of pasted commands and saved requests, so that an echo of one is masked.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::text::pattern;
use crate::redact::{Secrets, is_secret_name};

/// Bounds on the work of masking. A longer key is masked as far as a message can quote it.
const MOST_KEYS: usize = 256;
const LONGEST_KEY: usize = 2048;

/// A header, a variable or a query parameter. Fields of JSON are left out: they are the conversation.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"([\w-]+)(?::|["']? ?=) *["']?(?i:(?:bearer|basic) +)?([^\s"'?&;,:=\\^`]+)"#)
});
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?:(?i:bearer) +["']?|(?:://|(?:-u|--user) +["']?)[^\s:/@]*:)([^\s"'@/\\]+)"#)
});

#[derive(Default)]
pub struct Keys(BTreeSet<String>);

impl Keys {
    pub fn add_from_line(&mut self, line: &[u8]) {
        let mut from = 0;
        // A value may itself be a name, as in `$env:KEY=…`.
        while let Some(field) = FIELD.captures_at(line, from) {
            let text = |group| String::from_utf8_lossy(&field[group]);
            self.add_field(&text(1), &text(2));
            from = field.get(2).map_or(line.len(), |value| value.start());
        }
        for credential in CREDENTIAL.captures_iter(line) {
            self.add(&String::from_utf8_lossy(&credential[1]));
        }
    }

    pub fn add_field(&mut self, name: &str, value: &str) {
        if is_secret_name(name) {
            self.add(value);
        }
    }

    fn add(&mut self, value: &str) {
        if self.0.len() < MOST_KEYS {
            self.0
                .insert(value[..value.floor_char_boundary(LONGEST_KEY)].into());
        }
    }

    pub fn into_secrets(self) -> Secrets {
        let mut secrets = Secrets::default();
        for key in &self.0 {
            secrets.add(key);
        }
        secrets
    }
}
