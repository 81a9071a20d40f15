//! A request in no dialect. Checks write these, and each dialect encodes them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Call, Reply};

#[derive(Clone, Debug, Default)]
pub struct Conversation {
    /// System blocks or developer messages. An API that has room for one joins them.
    pub instructions: Vec<String>,
    /// Names the deferred tools, where the agent CLI would.
    pub reminder: Option<String>,
    pub prompt: String,
    /// Ends the prompt, so that no cache can answer it.
    nonce: String,
    pub turns: Vec<Turn>,
    pub tools: Vec<Tool>,
    pub stream: bool,
    pub choice: ToolChoice,
    pub parallel: Option<bool>,
    pub thinking: bool,
    pub features: Vec<Feature>,
    pub beta_flags: Vec<&'static str>,
    pub effort: Option<Effort>,
    pub limit: OutputLimit,
    /// The reply is long, and gets more time than the row's timeout.
    pub is_slow: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutputLimit {
    #[default]
    Row,
    /// The row's, but no more than this.
    AtMost(u32),
    /// The row's, but no less than this.
    AtLeast(u32),
    Exactly(u32),
    Unset,
}

/// How hard an agent CLI asks the model to think.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Low,
    Medium,
    High,
    Xhigh,
}

impl Conversation {
    pub fn new(prompt: impl Into<String>, tools: Vec<Tool>) -> Self {
        Self {
            prompt: prompt.into(),
            tools,
            stream: true,
            ..Self::default()
        }
        .again()
    }

    /// The same conversation, which no cache has seen.
    pub fn again(&self) -> Self {
        let mut fresh = self.clone();
        let nonce = std::iter::repeat_with(|| fastrand::digit(10))
            .take(10)
            .collect();
        // Thinking signatures are bound to all that came before them, so only the last turn may change.
        match fresh.turns.last_mut() {
            Some(Turn::User { results, text }) => {
                let last_part = results
                    .last_mut()
                    .filter(|result| result.found_tool().is_none())
                    .and_then(|result| result.parts.last_mut());
                match (last_part, text) {
                    (Some(part), _) => *part += &format!(" (Reading no. {nonce})"),
                    (None, Some(text)) => *text += &format!(" (Message no. {nonce})"),
                    (None, None) => {}
                }
            }
            _ => fresh.nonce = nonce,
        }
        fresh
    }

    pub fn streamed(&self, stream: bool) -> Self {
        Self {
            stream,
            ..self.again()
        }
    }

    pub fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed.again()
    }

    pub fn opening(&self) -> String {
        format!("{}\n\n(Message no. {})", self.prompt, self.nonce)
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Whether what the row has learned may change this request.
    pub fn allows(&self, adaptation: Adaptation) -> bool {
        use Adaptation::*;
        // A user chooses the auth style, a client replays only what it knows, and its limit is its own.
        !self.has(Feature::Unadapted)
            || matches!(
                adaptation,
                BearerAuth | ApiKeyAuth | PlainReplay | LowerLimit
            )
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }
}

#[derive(Clone, Debug)]
pub enum Turn {
    Assistant(Arc<Reply>),
    /// An assistant's turn that we wrote. It has no signature, which no API demands of turns that a
    /// user's message has closed.
    WrittenCall(Call),
    WrittenText(String),
    /// Text that ends the message of the written call before it. Only Messages keeps that order.
    TextAfterCall(String),
    /// A developer message among the turns. Only Responses has them, and the other APIs leave it out.
    Notice(String),
    /// Results, text, or text beside results.
    User {
        results: Vec<ToolResult>,
        text: Option<String>,
    },
}

#[derive(Clone, Debug)]
pub struct ToolResult {
    pub call: Call,
    /// One part is sent as a string and several as an array.
    pub parts: Vec<String>,
    pub attachment: Option<Attachment>,
    pub is_error: bool,
}

#[derive(Clone, Debug)]
pub enum Attachment {
    /// A PNG file, in base64.
    Picture(String),
    /// The name of the tool that a search found. It stands in place of the parts while that tool is deferred.
    FoundTool(String),
}

impl ToolResult {
    pub fn new(call: &Call, text: impl Into<String>) -> Self {
        Self {
            call: call.clone(),
            parts: vec![text.into()],
            attachment: None,
            is_error: false,
        }
    }

    pub fn picture(&self) -> Option<&str> {
        match &self.attachment {
            Some(Attachment::Picture(png)) => Some(png),
            _ => None,
        }
    }

    pub fn found_tool(&self) -> Option<&str> {
        match &self.attachment {
            Some(Attachment::FoundTool(name)) => Some(name),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Value,
    pub kind: ToolKind,
    /// The model is not to see it until a search has found it.
    pub is_deferred: bool,
    /// It stands for a tool of the client's own, so it is in no MCP server's namespace.
    pub is_built_in: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ToolKind {
    #[default]
    Function,
    /// Takes free text in place of JSON.
    Custom,
    /// Finds deferred tools. Only Responses tells it from a function.
    Search,
}

impl Tool {
    pub fn new(name: impl Into<String>, description: impl Into<String>, schema: Value) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            schema,
            kind: ToolKind::Function,
            is_deferred: false,
            is_built_in: false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ToolChoice {
    #[default]
    Unset,
    Required,
    Named(String),
    None,
}

/// Something that a request may carry beyond the baseline, mostly as agent CLIs send it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Feature {
    /// What the row has learned does not apply, since the agent CLI cannot learn it.
    #[strum(to_string = "a field that the three rounds had to change")]
    Unadapted,
    #[strum(to_string = "the client's output limit")]
    OutputLimit,
    #[strum(to_string = "its system or developer messages")]
    SystemPrompt,
    #[strum(to_string = "a system-role message")]
    SystemRole,
    #[strum(to_string = "cache markers")]
    CacheMarkers,
    #[strum(to_string = "beta flags")]
    BetaFlags,
    #[strum(to_string = "context_management and thinking.display")]
    ContextManagement,
    /// Adaptive thinking, a summary of the reasoning, or thoughts included.
    #[strum(to_string = "reasoning settings")]
    ReasoningSettings,
    #[strum(to_string = "a thinking budget")]
    ThinkingBudget,
    #[strum(to_string = "an effort level")]
    Effort,
    #[strum(to_string = "an effort level on a message")]
    TurnEffort,
    #[strum(to_string = "text.verbosity")]
    Verbosity,
    #[strum(to_string = "metadata")]
    Metadata,
    #[strum(to_string = "an explicit tool_choice")]
    AutoChoice,
    #[strum(to_string = "empty assistant content")]
    EmptyContent,
    #[strum(to_string = "results as arrays")]
    ArrayResults,
    #[strum(to_string = "a namespace tool")]
    Namespace,
    #[strum(to_string = "the hosted web_search tool")]
    WebSearch,
    #[strum(to_string = "tool search")]
    ToolSearch,
    #[strum(to_string = "tools in an additional_tools item")]
    AdditionalTools,
    /// Stand-ins for the tools that the client has with no MCP server.
    #[strum(to_string = "the client's number of tools")]
    BuiltInTools,
    #[strum(to_string = "sampling settings")]
    Sampling,
    #[strum(to_string = "a picture inside its result")]
    NestedPicture,
    #[strum(to_string = "stand-ins for reasoning state")]
    StandInReasoning,
    #[strum(to_string = "the older schema field")]
    OlderSchemaField,
}

impl Feature {
    /// By which an error may name it.
    pub fn words(self) -> &'static [&'static str] {
        match self {
            Self::Unadapted => &["max_completion_tokens", "stream_options", "include"],
            Self::OutputLimit => &["max_tokens"],
            Self::SystemPrompt | Self::SystemRole => &["system", "System", "developer"],
            Self::CacheMarkers => &["cache_control"],
            Self::BetaFlags => &["beta"],
            Self::ContextManagement => &["context_management", "display"],
            Self::ReasoningSettings | Self::ThinkingBudget => &["thinking", "summary"],
            Self::Effort | Self::TurnEffort => &["effort", "output_config", "thinking_level"],
            Self::Verbosity => &["verbosity"],
            Self::Metadata => &["metadata", "prompt_cache_key"],
            Self::AutoChoice => &["tool_choice", "parallel_tool_calls"],
            Self::Namespace => &["namespace"],
            Self::WebSearch => &["web_search", "external_web_access"],
            Self::ToolSearch => &["tool_search", "defer_loading"],
            Self::AdditionalTools => &["additional_tools"],
            Self::BuiltInTools => &["many tools", "number of tools"],
            Self::Sampling => &["temperature", "top_p", "topP", "topK"],
            _ => &[],
        }
    }
}

/// A change that an endpoint can demand of our requests without being at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Adaptation {
    #[strum(to_string = "max_completion_tokens in place of max_tokens")]
    CompletionTokens,
    #[strum(to_string = "an output limit of 1024 tokens")]
    LowerLimit,
    #[strum(to_string = "reasoning_effort set to \"none\"")]
    NoReasoning,
    #[strum(to_string = "no stream_options")]
    NoStreamOptions,
    #[strum(to_string = "no request for encrypted reasoning")]
    NoEncryptedReasoning,
    #[strum(to_string = "the other form of the thinking setting")]
    OtherThinking,
    #[strum(to_string = "parameters in place of parametersJsonSchema")]
    OlderSchemaField,
    #[strum(to_string = "only standard fields in the replayed turn")]
    PlainReplay,
    #[strum(to_string = "the key as a Bearer token")]
    BearerAuth,
    #[strum(to_string = "the key in x-api-key")]
    ApiKeyAuth,
}

impl Adaptation {
    /// Whether an error is about what this changed, and so of our own making.
    pub fn is_named_in(self, error: &str) -> bool {
        let field = match self {
            Self::CompletionTokens => "max_completion_tokens",
            Self::NoReasoning => "reasoning",
            Self::OtherThinking => "thinking",
            _ => return false,
        };
        error.contains(field)
    }
}
