//! The vocabulary that every other module shares. No I/O and no judgement.

mod control;
mod conversation;
mod event;
mod exchange;
mod fault;
mod finding;
mod reply;
mod run;
mod traffic;

use serde::{Deserialize, Serialize};

pub use control::*;
pub use conversation::*;
pub use event::*;
pub use exchange::*;
pub use fault::*;
pub use finding::*;
pub use reply::*;
pub use run::*;
pub use traffic::{TRAFFIC, Traffic};

/// A model API.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(ascii_case_insensitive)]
pub enum Dialect {
    #[default]
    #[strum(to_string = "chat", serialize = "openai")]
    Chat,
    #[strum(to_string = "messages", serialize = "anthropic")]
    Messages,
    #[strum(to_string = "responses")]
    Responses,
    #[strum(to_string = "gemini")]
    Gemini,
}

impl Dialect {
    /// In four columns.
    pub fn short(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Messages => "msgs",
            Self::Responses => "resp",
            Self::Gemini => "gem",
        }
    }
}

/// The header that carries a key.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::VariantArray,
)]
#[strum(ascii_case_insensitive, serialize_all = "kebab-case")]
pub enum Auth {
    Bearer,
    XApiKey,
    XGoogApiKey,
    ApiKey,
}

impl Auth {
    pub fn header(self, key: &str) -> Header {
        match self {
            Self::Bearer => ("authorization".into(), format!("Bearer {key}")),
            _ => (self.to_string(), key.into()),
        }
    }
}
