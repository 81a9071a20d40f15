//! Digs the message out of an error and finds it in the catalogue.

use serde_json::Value;

use super::catalogue::{Entry, catalogue};
use crate::model::{Code, Fault, Finding};
use crate::text::excerpt;

const SEARCHED_BYTES: usize = 32 * 1024;
const QUOTED_BYTES: usize = 600;
const MESSAGE_FIELDS: [&str; 9] = [
    "message",
    "msg",
    "error",
    "errors",
    "detail",
    "raw",
    "error_msg",
    "error_description",
    "title",
];
const WRAPPER_FIELDS: [&str; 7] = [
    "metadata",
    "details",
    "response",
    "data",
    "body",
    "innererror",
    "base_resp",
];
const LABEL_FIELDS: [&str; 7] = [
    "code",
    "type",
    "status",
    "reason",
    "param",
    "loc",
    "status_msg",
];

/// An error in place of a reply.
#[derive(Clone)]
pub struct ApiError {
    pub entry: &'static Entry,
    /// The messages, unwrapped.
    pub text: String,
    /// None for an error inside a success.
    pub status: Option<u16>,
}

/// The entries that match, best first. Text decides before status, since relays rewrite statuses.
pub(super) fn classify(error: &str, status: Option<u16>) -> Vec<(Finding, ApiError)> {
    let error = excerpt(error.trim(), SEARCHED_BYTES);
    let mut unwrapped = Unwrapped::default();
    unwrapped.text(&error, 0);
    let text = html_title(&error).map_or_else(
        || unwrapped.messages.join(" · "),
        |title| format!("an HTML page: {title}"),
    );
    let text = if text.is_empty() {
        error.to_string()
    } else {
        text
    };
    let searched = normalise(&format!(
        "{} {}",
        unwrapped.messages.join(" "),
        unwrapped.labels.join(" ")
    ));

    let status = status.filter(|&status| status >= 300);
    let mut matches: Vec<_> = catalogue()
        .iter()
        .filter(|(_, entry)| entry.matches(&searched))
        .collect();
    matches.retain(|(_, entry)| status.is_none() || !entry.only_on_success);
    if matches.is_empty() {
        let meant = status.or(unwrapped.status).unwrap_or_default();
        let by_status = catalogue()
            .iter()
            .find(|(_, entry)| entry.statuses.contains(&meant));
        matches.extend(by_status.or(catalogue().get_key_value(&Code::from(Fault::ErrorUnknown))));
    }
    let quoted = if text.is_empty() {
        "no message".into()
    } else {
        excerpt(&text, QUOTED_BYTES)
    };
    let message = status.map_or_else(
        || quoted.to_string(),
        |status| format!("HTTP {status}: {quoted}"),
    );
    let found = matches.into_iter();
    found
        .map(|(code, entry)| {
            (
                entry.finding(code, message.clone()),
                ApiError {
                    entry,
                    text: text.clone(),
                    status,
                },
            )
        })
        .collect()
}

/// Explains an error's text or a finding's code.
pub fn explain(text: &str, status: Option<u16>) -> Vec<Finding> {
    match catalogue()
        .iter()
        .find(|(code, _)| code.as_str().eq_ignore_ascii_case(text.trim()))
    {
        Some((code, entry)) => vec![entry.finding(code, entry.title.clone())],
        None => classify(text, status)
            .into_iter()
            .map(|(finding, _)| finding)
            .collect(),
    }
}

#[derive(Default)]
struct Unwrapped {
    messages: Vec<String>,
    labels: Vec<String>,
    status: Option<u16>,
}

impl Unwrapped {
    /// Gateways in a chain each wrap the error below in a string, often after words of their own.
    fn text(&mut self, text: &str, depth: usize) {
        let start = if text.starts_with("[{") {
            Some(0)
        } else {
            text.find('{')
        };
        let nested = start.filter(|_| depth < 8).and_then(|start| {
            let mut values =
                serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>();
            Some((start, values.next()?.ok()?, start + values.byte_offset()))
        });
        let Some((start, value, end)) = nested else {
            return self.add(text);
        };
        let mut inner = Self::default();
        inner.value(&value, depth + 1);
        if inner.messages.is_empty() {
            self.add(text);
        } else {
            self.add(&text[..start]);
            for message in &inner.messages {
                self.add(message);
            }
            self.add(&text[end..]);
        }
        self.labels.append(&mut inner.labels);
        self.status = inner.status.or(self.status);
    }

    fn value(&mut self, value: &Value, depth: usize) {
        match value {
            Value::String(text) => self.text(text, depth),
            Value::Array(items) => items.iter().for_each(|item| self.value(item, depth)),
            Value::Object(fields) => {
                for (name, value) in fields {
                    let name = name.to_lowercase();
                    let is_wrapper = WRAPPER_FIELDS.contains(&name.as_str()) && !value.is_string();
                    if is_wrapper || MESSAGE_FIELDS.contains(&name.as_str()) {
                        self.value(value, depth);
                    } else if let Some(status @ 400..600) = value
                        .as_u64()
                        .filter(|_| name.contains("code") || name == "status")
                    {
                        self.status = Some(status as u16);
                    } else if LABEL_FIELDS.contains(&name.as_str()) && !value.is_null() {
                        self.labels.push(value.to_string());
                    }
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, message: &str) {
        let message = message.trim();
        if !message.is_empty() && !self.messages.iter().any(|known| known == message) {
            self.messages.push(message.into());
        }
    }
}

/// Lower case with no quotes, underscores or line breaks, so that one pattern fits every spelling.
fn normalise(text: &str) -> String {
    let text = text
        .to_lowercase()
        .replace(['`', '\'', '’', '"', '\\'], "")
        .replace('_', " ");
    // Labels that stand on every kind of error would pair up with words of the message.
    let text = text
        .replace("invalid request error", "")
        .replace("invalid argument", "");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn html_title(text: &str) -> Option<&str> {
    if !text.starts_with('<') {
        return None;
    }
    let title = text
        .split_once("<title>")
        .and_then(|(_, rest)| rest.split_once("</title>"));
    Some(title.map_or("(no title)", |(title, _)| title.trim()))
}
