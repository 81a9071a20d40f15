//! The model APIs. Each encodes a conversation and assembles a reply, with no I/O.

mod assemble;
mod chat;
mod gemini;
mod messages;
mod request;
mod responses;
mod slots;

use serde_json::Value;
use strum::VariantArray;

use crate::model::{Adaptation, Auth, Conversation, Dialect, Header, OutputLimit, RequestFacts};
use crate::sse::Ending;
use assemble::{Assembler, Json};

pub use assemble::{detect_stream, stream, whole};
pub use request::{Declared, deferred_in, dialect_at, read_request, with_tools};
pub use slots::Slot;

/// The namespace that holds the tools when a conversation has `Feature::Namespace`.
const NAMESPACE: &str = "mcp__weather";
/// What Responses calls its search for deferred tools, whose calls have no name.
const TOOL_SEARCH: &str = "tool_search";
/// Google's documented signature for a call that its model did not make.
const STAND_IN_SIGNATURE: &str = "skip_thought_signature_validator";
const STAND_IN_THOUGHT: &str = "I will go on with the task.";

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

    fn limit(&self, conversation: &Conversation) -> Option<u32> {
        let mut row = self.max_tokens;
        if self.wants(Adaptation::LowerLimit) {
            row = row.min(1024);
        }
        match conversation.limit {
            OutputLimit::Row => Some(row),
            OutputLimit::AtMost(most) => Some(row.min(most)),
            OutputLimit::AtLeast(least) => Some(row.max(least)),
            OutputLimit::Exactly(limit) => Some(limit),
            OutputLimit::Unset => None,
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

fn data_url(png: &str) -> String {
    format!("data:image/png;base64,{png}")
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
