//! Config errors. They give a place and never quote a value, since any value may be a key.

use std::path::Path;

use toml::Spanned;

use crate::text::{list, nearest, visible};

/// Names that other tools give to our fields.
const SYNONYMS: [(&str, &str); 6] = [
    ("url", "base_url"),
    ("api_base", "base_url"),
    ("endpoint", "base_url"),
    ("key", "api_key"),
    ("token", "api_key"),
    ("env_key", "api_key_env"),
];

#[derive(Debug, thiserror::Error)]
#[error("{place}: {reason}")]
pub struct Error {
    place: String,
    reason: String,
}

impl Error {
    pub fn new(path: &Path, reason: String) -> Self {
        Self {
            place: path.display().to_string(),
            reason,
        }
    }

    pub fn reason(&self) -> &str {
        &self.reason
    }
}

/// An error at a byte offset.
pub struct Problem {
    offset: usize,
    message: String,
}

impl Problem {
    pub fn at<T>(value: &Spanned<T>, message: impl Into<String>) -> Self {
        Self {
            offset: value.span().start,
            message: message.into(),
        }
    }

    pub fn into_message(self) -> String {
        self.message
    }

    pub fn locate(mut self, path: &Path, text: &str) -> Error {
        let (before, after) = text.split_at(text.floor_char_boundary(self.offset));
        let line = before.matches('\n').count() + 1;
        let start = before.rsplit('\n').next().unwrap_or_default();
        let column = start.chars().count() + 1;
        let whole_line = format!("{start}{}", after.lines().next().unwrap_or_default());
        if whole_line.contains(['“', '”', '‘', '’', '＝', '，', '［', '\u{3000}']) {
            self.message += "; this line has typographic or full-width punctuation, where TOML needs plain \" = , [ and spaces";
        } else if self.message.contains("escape") {
            self.message += "; put a Windows path in single quotes";
        } else if self.message.contains("map, expected a sequence") {
            self.message += "; write [[provider]] and [[mcp_server]] with double brackets";
        }
        Error {
            place: format!("{}, line {line}, column {column}", path.display()),
            reason: visible(&self.message).into(),
        }
    }
}

impl From<toml::de::Error> for Problem {
    fn from(error: toml::de::Error) -> Self {
        let message = error.message().trim();
        let message = if let Some(rest) = message.strip_prefix("unknown field `") {
            let (name, known) = rest.rsplit_once("`, expected").unwrap_or((rest, ""));
            unknown(
                "field",
                name,
                &known.split('`').skip(1).step_by(2).collect::<Vec<_>>(),
            )
        } else if let (true, Some((found, expected))) = (
            message.starts_with("invalid "),
            message.rsplit_once(", expected"),
        ) {
            let kind = found
                .split(['"', '`'])
                .next()
                .unwrap_or_default()
                .trim_end();
            format!("{kind}, expected{expected}")
        } else {
            message.into()
        };
        Self {
            offset: error.span().map_or(0, |span| span.start),
            message,
        }
    }
}

/// Repeats the unknown word only when it is near a known one, and so is no key.
pub fn unknown(what: &str, word: &str, known: &[&str]) -> String {
    let synonym = SYNONYMS
        .iter()
        .find(|(other, ours)| *other == word && known.contains(ours))
        .map(|pair| pair.1);
    match synonym
        .or(nearest(word, known.iter().copied()).first().copied())
        .filter(|near| word.len() < near.len() + 6)
    {
        Some(near) => format!("unknown {what} `{word}`; did you mean `{near}`?"),
        None => format!("unknown {what}; expected one of {}", list(known)),
    }
}
