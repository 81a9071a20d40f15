//! The model APIs. Each encodes a conversation and assembles a reply, with no I/O.

mod assemble;
mod chat;
mod gemini;
mod messages;
mod request;
mod responses;

use serde_json::Value;
use strum::VariantArray;

use crate::model::{Adaptation, Auth, Conversation, Dialect, Header, RequestFacts};
use crate::sse::Ending;
use assemble::{Assembler, Json};

pub use assemble::{detect_stream, stream, whole};
pub use request::read_request;

/// The namespace that holds the tools when a conversation has `Feature::Namespace`.
pub const NAMESPACE: &str = "mcp__weather";
const SYSTEM_PROMPT: &str = "You are a helpful assistant. Use the tools that you are given.";
const SYSTEM_REMINDER: &str = "Keep your answers short.";

/// Everything that differs between the APIs.
pub struct Api {
    pub auth: Auth,
    pub encode: fn(&Conversation, &Target) -> Encoded,
    /// Sent with every request.
    pub headers: &'static [(&'static str, &'static str)],
    /// Whether an event's data says that the reply is complete.
    pub ending: fn(data: &[u8]) -> Option<Ending>,
    pub has_parallel_flag: bool,
    /// Whether results are paired with calls by id.
    pub needs_call_ids: bool,
    pub has_older_schema_field: bool,
    read_request: fn(body: &Json, path: &str, &mut RequestFacts),
    assembler: fn() -> Box<dyn Assembler>,
    recognises: fn(&Json) -> bool,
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

    fn limit(&self, conversation: &Conversation) -> u32 {
        let mut limit = self.max_tokens;
        if self.wants(Adaptation::LowerLimit) {
            limit = limit.min(1024);
        }
        conversation.output_cap.map_or(limit, |cap| cap.min(limit))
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
