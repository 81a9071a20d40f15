//! Digs the messages out of the JSON around them.

use serde_json::Value;

const MESSAGE_FIELDS: [&str; 13] = [
    "message",
    "msg",
    "error",
    "errors",
    "detail",
    "raw",
    "error_msg",
    "error_description",
    "title",
    "cause",
    "errormessage",
    "error_message",
    "responsebody",
];
const WRAPPER_FIELDS: [&str; 8] = [
    "metadata",
    "details",
    "response",
    "data",
    "body",
    "innererror",
    "base_resp",
    "attempts",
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

#[derive(Default)]
pub struct Unwrapped {
    pub messages: Vec<String>,
    /// Codes, types and the names of parameters, which are searched but not quoted.
    pub labels: Vec<String>,
    pub status: Option<u16>,
}

impl Unwrapped {
    pub fn new(error: &str) -> Self {
        let mut unwrapped = Self::default();
        unwrapped.text(error, 0);
        unwrapped
    }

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

pub fn html_title(text: &str) -> Option<&str> {
    if !text.starts_with('<') {
        return None;
    }
    let title = text
        .split_once("<title>")
        .and_then(|(_, rest)| rest.split_once("</title>"));
    Some(title.map_or("(no title)", |(title, _)| title.trim()))
}
