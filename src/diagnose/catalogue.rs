//! The wording and weight of every finding, read from `findings.toml` and `errors/families/`.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

use super::errors::pattern::Pattern;
use super::offence::Form;
use crate::dialect::Slot;
use crate::model::{Adaptation, Blame, Code, Finding, Observation, Status};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub status: Status,
    pub blame: Blame,
    /// The cause in a word or two, for a cell.
    pub short: String,
    /// What to point at in the offending chunk, other than an error's message.
    pub(super) slot: Option<Slot>,
    pub(super) right_form: Option<Form>,
    pub title: String,
    #[serde(default = "accepted_request")]
    pub requirement: String,
    remedy: Option<String>,
    #[serde(default)]
    pub class: Class,
    /// Set where luck can cause it, so that it must repeat before it counts.
    pub chance: Option<Chance>,
    /// A failure that loses no call, so that a client which was not measured may survive it.
    #[serde(default)]
    pub keeps_calls: bool,
    /// Worth sending again, when the HTTP status allows it too.
    #[serde(default)]
    pub transient: bool,
    /// Changes to our request that may get past this error, most likely first.
    #[serde(default)]
    pub adapt: Vec<Adaptation>,
    /// HTTP statuses that mean this when no pattern matches.
    #[serde(default)]
    pub statuses: Vec<u16>,
    #[serde(default)]
    pub scope: Scope,
    /// Regular expressions over the unwrapped message and its code, in lower case, with quotes and
    /// escapes removed and underscores as spaces.
    #[serde(default)]
    pub(super) patterns: Vec<Pattern>,
    /// A text that matches one of these belongs to another entry, whatever `patterns` say.
    #[serde(default)]
    pub(super) unless: Vec<Pattern>,
    /// Errors that must land here. A test runs them.
    #[serde(default)]
    pub examples: Vec<String>,
}

/// Where an entry's patterns apply. Elsewhere the same text means something else.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    #[default]
    Any,
    /// With no error status.
    Success,
    /// With a status of 500 or more.
    ServerError,
    /// In a text given to `explain`, and never in a relay's reply.
    Pasted,
    /// The same, with a status of 400 or 422.
    PastedRefusal,
}

/// Whose bad luck can cause a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Chance {
    Model,
    /// A reply that is cut short, which leaves other marks on it too.
    Connection,
}

/// What an error says about the request that drew it. Checks branch on this, never on wording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    /// Nothing: the key, the wallet, the URL or the weather is in the way.
    #[default]
    Unrelated,
    /// The model name is not served.
    Model,
    /// It is to be waited out.
    RateLimit,
    /// Access is denied. That is the account's trouble, unless only requests with tools meet it.
    Denial,
    /// It may hide anything, so controls decide.
    Opaque,
    Parameter,
    History,
    /// A history whose reasoning or signatures are missing or wrong.
    ReasoningState,
    Schema,
    ToolCount,
    ToolChoice,
    Thinking,
    Image,
    /// The limit on the reply is set higher than the model allows.
    OutputLimit,
    /// The conversation does not fit the model's context.
    Window,
    /// The request has too many bytes.
    BodySize,
}

impl Class {
    /// Whether something in the request's own content may have drawn the error.
    pub fn may_be_content(self) -> bool {
        !matches!(
            self,
            Self::Unrelated | Self::Model | Self::RateLimit | Self::Denial
        )
    }
}

fn accepted_request() -> String {
    "A valid request gets a reply from the model.".into()
}

/// In the order in which errors are tried; the first match wins. The head of each family says why it
/// stands where it does.
pub fn catalogue() -> &'static IndexMap<Code, Entry> {
    static CATALOGUE: LazyLock<IndexMap<Code, Entry>> = LazyLock::new(|| {
        toml::from_str(concat!(
            include_str!("errors/families/mcp.toml"),
            include_str!("errors/families/client-checks.toml"),
            include_str!("errors/families/edges.toml"),
            include_str!("errors/families/features.toml"),
            include_str!("errors/families/history.toml"),
            include_str!("errors/families/tools.toml"),
            include_str!("errors/families/limits.toml"),
            include_str!("errors/families/messages.toml"),
            include_str!("errors/families/accounts.toml"),
            include_str!("errors/families/parsers.toml"),
            include_str!("findings.toml"),
            include_str!("errors/families/wrappers.toml"),
        ))
        .expect("the tests parse the catalogue")
    });
    &CATALOGUE
}

impl Entry {
    pub(super) fn matches(&self, normalised: &str) -> bool {
        let any = |patterns: &[Pattern]| patterns.iter().any(|each| each.is_match(normalised));
        any(&self.patterns) && !any(&self.unless)
    }

    pub(super) fn remedy(&self, blame: Blame) -> String {
        let usual = match blame {
            Blame::Model => "Try another model on this relay.",
            Blame::Unknown => {
                "Try another model on this relay, or this model on another relay, to see which is at fault."
            }
            _ => "Send the relay's operator the bug report, or use another API or relay.",
        };
        self.remedy.as_deref().unwrap_or(usual).into()
    }

    pub fn finding(&self, code: &Code, message: String) -> Finding {
        Finding {
            code: code.clone(),
            status: self.status,
            blame: self.blame,
            title: self.title.clone(),
            requirement: self.requirement.clone(),
            message,
            remedy: self.remedy(self.blame),
            exchange: None,
            chunk: None,
            offset: None,
            clients: Default::default(),
        }
    }
}

/// The catalogue's view of an observation, with no regard to any client.
pub fn finding(observation: Observation) -> Finding {
    let code = Code::from(observation.fault);
    Finding {
        offset: observation.offset,
        ..catalogue()[&code].finding(&code, observation.detail)
    }
}

/// A code of another release stands for itself.
pub fn short_name(code: &Code) -> &str {
    catalogue()
        .get(code)
        .map_or(code.as_str(), |entry| &entry.short)
}

/// Whether a check cannot go on after a finding. One that fails only because some client trips over it
/// leaves the reply usable, so the check goes on and earns the other clients their verdicts.
pub fn stops_check(finding: &Finding) -> bool {
    let is_usable = |entry: &Entry| entry.status.worked() && entry.chance.is_none();
    !finding.status.worked() && !catalogue().get(&finding.code).is_some_and(is_usable)
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::model::Fault;

    #[test]
    fn every_fault_has_an_entry_and_every_entry_can_be_reached() {
        let raised: Vec<Code> = Fault::VARIANTS.iter().map(|&fault| fault.into()).collect();
        for code in &raised {
            assert!(catalogue().contains_key(code), "{code} has no entry");
        }
        for (code, entry) in catalogue() {
            assert!(
                raised.contains(code) || !entry.patterns.is_empty(),
                "nothing raises {code}"
            );
            assert_eq!(
                entry.patterns.is_empty(),
                entry.examples.is_empty(),
                "{code} needs both patterns and examples, or neither"
            );
            assert!(entry.short.len() <= 10, "{code} has no room in a cell");
            assert!(
                !entry.matches("a harmless sentence"),
                "{code} matches anything"
            );
        }
    }
}
