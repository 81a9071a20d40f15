//! The model APIs. Each encodes a conversation and assembles a reply, with no I/O.

mod assemble;
mod chat;
mod gemini;
mod messages;
mod responses;

use serde_json::Value;
use strum::VariantArray;

use crate::model::{Adaptation, Auth, Conversation, Dialect, Feature, Header};
use assemble::{Assembler, Json};

pub use assemble::{detect_stream, stream, whole};

/// The namespace that holds the tools when a conversation has [`Feature::Namespace`].
pub const NAMESPACE: &str = "mcp__weather";
const SYSTEM_PROMPT: &str = "You are a helpful assistant. Use the tools that you are given.";
const SYSTEM_REMINDER: &str = "Keep your answers short.";

/// Everything that differs between the APIs.
pub struct Api {
    pub auth: Auth,
    pub encode: fn(&Conversation, &Target) -> Encoded,
    /// Sent with every request.
    pub headers: &'static [(&'static str, &'static str)],
    /// Bytes that stand only in a stream's last event.
    pub terminal_markers: &'static [&'static str],
    pub has_parallel_flag: bool,
    /// Whether results are paired with calls by id.
    pub needs_call_ids: bool,
    pub has_older_schema_field: bool,
    pub agent: Agent,
    assembler: fn() -> Box<dyn Assembler>,
    recognises: fn(&Json) -> bool,
}

/// How the agent CLI that speaks a dialect shapes its requests.
pub struct Agent {
    pub features: &'static [Feature],
    /// Dropped by the client when a request is refused: always, or only when the error has this word.
    pub fallbacks: &'static [(Feature, Option<&'static str>)],
    pub has_custom_tools: bool,
    /// What it calls a tool of an MCP server.
    pub tool_name: fn(server: &str, tool: &str) -> String,
}

/// What a request needs to know of its row.
pub struct Target<'a> {
    pub model: &'a str,
    pub max_tokens: u32,
    pub adaptations: &'a [Adaptation],
}

impl Target<'_> {
    fn wants(&self, adaptation: Adaptation) -> bool {
        self.adaptations.contains(&adaptation)
    }

    pub fn limit(&self) -> u32 {
        if self.wants(Adaptation::LowerLimit) {
            self.max_tokens.min(1024)
        } else {
            self.max_tokens
        }
    }
}

#[derive(PartialEq)]
pub struct Encoded {
    /// Follows the base URL.
    pub path: String,
    pub query: Option<&'static str>,
    pub headers: Vec<Header>,
    pub body: Value,
}

impl Encoded {
    fn new(path: impl Into<String>, body: Value) -> Self {
        Self {
            path: path.into(),
            query: None,
            headers: Vec::new(),
            body,
        }
    }
}

pub fn api(dialect: Dialect) -> &'static Api {
    match dialect {
        Dialect::Chat => &chat::API,
        Dialect::Messages => &messages::API,
        Dialect::Responses => &responses::API,
        Dialect::Gemini => &gemini::API,
    }
}

/// The dialect of a whole reply or of one event.
pub fn detect(json: &Json) -> Option<Dialect> {
    let json = json.as_array().and_then(<[_]>::first).unwrap_or(json);
    Dialect::VARIANTS
        .iter()
        .copied()
        .find(|&dialect| (api(dialect).recognises)(json))
}
