//! A request in no dialect. Checks write these, and each dialect encodes them.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::{Call, Reply};

#[derive(Clone, Debug, Default)]
pub struct Conversation {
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
    pub beta_flags: &'static [String],
    /// A smaller output limit than the row's, where only the count of input tokens is wanted.
    pub output_cap: Option<u32>,
    /// Keeps the settings that the agent CLI cannot change, even where the row has adapted them.
    pub as_agent: bool,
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
            Some(Turn::User { results, .. }) => {
                if let Some(part) = results
                    .last_mut()
                    .and_then(|result| result.parts.last_mut())
                {
                    *part += &format!(" (Reading no. {nonce})");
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
}

#[derive(Clone, Debug)]
pub enum Turn {
    Assistant(Arc<Reply>),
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
    pub is_error: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Value,
    /// Takes free text in place of JSON.
    pub custom: bool,
}

impl Tool {
    pub fn new(name: impl Into<String>, description: impl Into<String>, schema: Value) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            schema,
            custom: false,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Feature {
    #[strum(to_string = "a system prompt")]
    SystemPrompt,
    #[strum(to_string = "a system-role message")]
    SystemRole,
    #[strum(to_string = "cache markers")]
    CacheMarkers,
    #[strum(to_string = "beta flags")]
    BetaFlags,
    #[strum(to_string = "context_management")]
    ContextManagement,
    #[strum(to_string = "reasoning settings")]
    ReasoningSettings,
    #[strum(to_string = "the other form of the thinking setting")]
    OtherThinking,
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
    #[strum(to_string = "sampling settings")]
    Sampling,
    #[strum(to_string = "the older schema field")]
    OlderSchemaField,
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
