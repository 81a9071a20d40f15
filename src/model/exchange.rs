//! One request and its reply: as captured, and as kept for evidence.

use super::{Finding, Observation, ToolChoice, Usage};

pub type Header = (String, String);

pub fn header<'a>(headers: &'a [Header], name: &str) -> Option<&'a str> {
    let found = headers
        .iter()
        .find(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map(|(_, value)| value.as_str())
}

/// Stands for the provider's key in recorded request headers.
pub const KEY_PLACEHOLDER: &str = "<key>";
/// Stands for any other secret header value.
pub const SECRET_PLACEHOLDER: &str = "<secret>";

/// The original bytes of a reply. Holds whatever the relay echoed, so it is never shown.
#[derive(Default)]
pub struct Capture {
    /// None when no response began.
    pub status: Option<u16>,
    pub headers: Vec<Header>,
    pub body: Vec<u8>,
    pub arrivals: Vec<Arrival>,
    /// Why the reply did not end by itself.
    pub failure: Option<Observation>,
    pub first_byte_ms: Option<u32>,
    pub total_ms: u32,
}

/// The body was this long at this time.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub length: usize,
    pub ms: u32,
}

impl Capture {
    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }

    /// When the byte at `offset` arrived.
    pub fn arrival_of(&self, offset: usize) -> u32 {
        let index = self
            .arrivals
            .partition_point(|arrival| arrival.length <= offset);
        self.arrivals
            .get(index)
            .map_or(self.total_ms, |arrival| arrival.ms)
    }

    /// The longest wait for a byte of the body, from the request on.
    pub fn longest_silence_ms(&self) -> u32 {
        let times = || self.arrivals.iter().map(|arrival| arrival.ms);
        let before = std::iter::once(0).chain(times());
        let gaps = before
            .zip(times())
            .map(|(from, to)| to.saturating_sub(from));
        gaps.max().unwrap_or(self.total_ms)
    }
}

/// What a request asks for, read from its bytes. Of a reply captured elsewhere, nothing may be known.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RequestFacts {
    pub dialect: Option<super::Dialect>,
    pub stream: Option<bool>,
    /// The names of the tools that it declares.
    pub tools: Vec<String>,
    pub choice: ToolChoice,
    /// The output limit.
    pub limit: Option<u64>,
    pub model: String,
    /// The tools that stand in a namespace, each with its namespace.
    pub namespaces: Vec<(String, String)>,
    pub history: Vec<Past>,
    /// The relay is to supply the start of the history.
    pub continues_stored: bool,
    /// Whether it holds U+FFFD, which the model may then copy.
    pub has_replacement_character: bool,
    /// Whether a message holds a text block with no text, which Anthropic refuses.
    pub has_empty_text: bool,
    /// Tools that it never names, and that another request to the relay declared.
    pub foreign_tools: Vec<String>,
}

/// What a request's history holds, in order. An id is empty where there is none.
#[derive(Clone, Debug, PartialEq)]
pub enum Past {
    /// A user's own words.
    Prompt,
    /// Reasoning, a signature or encrypted content.
    Reasoning,
    Call(String),
    Result(String),
}

impl RequestFacts {
    pub fn call_ids(&self) -> impl Iterator<Item = &str> {
        self.history.iter().filter_map(|past| match past {
            Past::Call(id) if !id.is_empty() => Some(id.as_str()),
            _ => None,
        })
    }

    pub fn ends_with_result(&self) -> bool {
        matches!(self.history.last(), Some(Past::Result(_)))
    }
}

/// Why a request was sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Test,
    /// An experiment after a failure.
    Control,
    /// It was sent again, as it was or adapted.
    Retried,
}

/// A request and its judged reply, masked.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exchange {
    pub label: String,
    pub role: Role,
    /// Only its structure was kept: its body, chunks and calls are described, and not quoted.
    pub is_outline: bool,
    pub request: Request,
    /// Whether the request asked for a stream.
    pub streamed: bool,
    /// What is wrong with the reply by itself, whatever a check made of it. The deciding one first.
    pub findings: Vec<Finding>,
    pub status: Option<u16>,
    pub headers: Vec<Header>,
    pub chunks: Vec<Chunk>,
    pub calls: Vec<JoinedCall>,
    pub text: String,
    pub usage: Usage,
    pub first_byte_ms: Option<u32>,
    pub first_token_ms: Option<u32>,
    /// None while the reply is arriving.
    pub total_ms: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub url: String,
    pub proxy: Option<String>,
    pub headers: Vec<Header>,
    /// None for a GET.
    pub body: Option<String>,
}

impl Request {
    pub fn method(&self) -> &'static str {
        if self.body.is_some() { "POST" } else { "GET" }
    }
}

/// One event of a stream, or a slice of a long event or plain body. Joined, chunks are the body,
/// but for what was left out.
#[derive(Clone, Debug, PartialEq)]
pub struct Chunk {
    pub ms: u32,
    pub text: String,
    /// How many bytes of the body this stands for, if it is our own note on a gap.
    pub left_out: Option<usize>,
}

impl Chunk {
    pub fn new(ms: u32, text: impl Into<String>) -> Self {
        Self {
            ms,
            text: text.into(),
            left_out: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct JoinedCall {
    pub id: Option<String>,
    pub name: String,
    pub arguments: String,
    /// Where each fragment ends in `arguments`.
    pub fragment_ends: Vec<usize>,
    /// The byte of `arguments` where the JSON breaks.
    pub broken_at: Option<usize>,
}
