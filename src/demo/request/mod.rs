//! Reads a request as a strict provider would.

mod read;
mod validate;

use axum::http::HeaderMap;
use serde_json::Value;

use crate::model::Dialect;

/// In the id of a call that came with reasoning, which must then be sent back with it.
pub const REASONED: &str = "think";
pub const SIGNATURE: &str = "c2ltdWxhdGVkLXNpZ25hdHVyZQ==";

pub struct Request {
    pub dialect: Dialect,
    pub headers: HeaderMap,
    pub body: Value,
    pub stream: bool,
    pub tools: Vec<Tool>,
    /// System blocks and developer messages.
    pub instructions: Vec<String>,
    /// System-role messages among the turns of a Messages request.
    pub reminders: Vec<String>,
    pub history: Vec<Item>,
    pub choice: Choice,
    pub parallel: bool,
    pub thinking: bool,
    /// How many requests like this one the relay has had before.
    pub nth: usize,
}

pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Value,
    pub namespace: Option<String>,
    pub kind: Kind,
    pub source: Source,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Function,
    Custom,
    Search,
    Hosted,
}

/// Where a tool is declared.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Tools,
    /// Among the tools, and hidden from the model until a result refers to it.
    Deferred,
    SearchOutput,
    AdditionalTools,
}

pub enum Item {
    User(String),
    Call {
        id: String,
        name: String,
    },
    /// Loads the deferred tool of this name.
    Reference(String),
    /// A PNG file, in base64.
    Picture(String),
    Result {
        id: String,
        parts: Vec<String>,
    },
    /// Reasoning state, sent back intact.
    Signature,
}

impl Item {
    pub fn result(&self) -> Option<String> {
        match self {
            Self::Result { parts, .. } => Some(parts.join(" ")),
            _ => None,
        }
    }
}

#[derive(PartialEq)]
pub enum Choice {
    Auto,
    Required,
    Named(String),
    None,
}

pub struct ErrorReply {
    pub status: u16,
    pub message: String,
}

pub fn refuse<T>(status: u16, message: impl Into<String>) -> Result<T, ErrorReply> {
    Err(ErrorReply {
        status,
        message: message.into(),
    })
}

pub fn refuse_if(condition: bool, status: u16, message: &str) -> Result<(), ErrorReply> {
    if condition {
        refuse(status, message)
    } else {
        Ok(())
    }
}

pub fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl Request {
    pub fn read(path: &str, headers: HeaderMap, body: &[u8]) -> Result<Self, ErrorReply> {
        let dialect = match path.rsplit(['/', ':']).next() {
            Some("completions") => Dialect::Chat,
            Some("messages") => Dialect::Messages,
            Some("responses") => Dialect::Responses,
            Some("generateContent" | "streamGenerateContent") => Dialect::Gemini,
            _ => return refuse(404, format!("Invalid URL (POST /{path})")),
        };
        let Ok(body @ Value::Object(_)) = serde_json::from_slice(body) else {
            return refuse(400, "The body is not a JSON object.");
        };
        let choice = &body["tool_choice"];
        let named = choice["name"]
            .as_str()
            .or(choice["function"]["name"].as_str());
        let mut request = Self {
            dialect,
            headers,
            stream: body["stream"] == true || path.ends_with("streamGenerateContent"),
            tools: Vec::new(),
            instructions: Vec::new(),
            reminders: Vec::new(),
            history: Vec::new(),
            choice: match (named, choice.as_str().or(choice["type"].as_str())) {
                (Some(name), _) => Choice::Named(name.into()),
                (_, Some("required" | "any")) => Choice::Required,
                (_, Some("none")) => Choice::None,
                _ => Choice::Auto,
            },
            parallel: body["parallel_tool_calls"] != false
                && choice["disable_parallel_tool_use"] != true,
            thinking: body["reasoning_effort"]
                .as_str()
                .is_some_and(|effort| effort != "none")
                || [
                    &body["thinking"],
                    &body["reasoning"],
                    read::either(read::either(&body, "generationConfig"), "thinkingConfig"),
                ]
                .iter()
                .any(|v| v.is_object()),
            body: Value::Null,
            nth: 0,
        };
        match dialect {
            Dialect::Chat => request.read_chat(&body),
            Dialect::Messages => request.read_messages(&body)?,
            Dialect::Responses => request.read_responses(&body),
            Dialect::Gemini => request.read_gemini(&body),
        }
        Ok(Self { body, ..request })
    }

    /// The tools that the model is shown.
    pub fn visible_tools(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().filter(|tool| {
            let refers = |item: &Item| matches!(item, Item::Reference(name) if *name == tool.name);
            tool.kind != Kind::Hosted
                && (tool.source != Source::Deferred || self.history.iter().any(refers))
        })
    }

    /// The output limit, under any of its names.
    pub fn limit(&self) -> Option<u64> {
        let names = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
        let limit = names.iter().find_map(|&name| self.body[name].as_u64());
        limit.or(self.body["generationConfig"]["maxOutputTokens"].as_u64())
    }

    pub fn has_picture(&self) -> bool {
        self.history
            .iter()
            .any(|item| matches!(item, Item::Picture(_)))
    }

    pub fn has_results(&self) -> bool {
        self.history
            .iter()
            .any(|item| matches!(item, Item::Result { .. }))
    }
}
