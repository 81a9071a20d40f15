//! The wording and weight of every finding, read from `findings.toml` and `errors.toml`.

use std::sync::{LazyLock, OnceLock};

use indexmap::IndexMap;
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use crate::model::{Adaptation, Blame, Code, Finding, Observation, Status};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub status: Status,
    pub blame: Blame,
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
    /// Under an error status, the same text means something else.
    #[serde(default)]
    pub only_on_success: bool,
    #[serde(default)]
    patterns: Vec<String>,
    #[serde(skip)]
    regex: OnceLock<Regex>,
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
    /// It may hide anything, so controls decide.
    Opaque,
    Parameter,
    History,
    Schema,
    ToolCount,
    ToolChoice,
    Thinking,
}

impl Class {
    /// Whether something in the request's own content may have drawn the error.
    pub fn may_be_content(self) -> bool {
        !matches!(self, Self::Unrelated | Self::Model | Self::RateLimit)
    }
}

fn accepted_request() -> String {
    "A valid request gets a reply from the model.".into()
}

/// Errors first, in the order in which they are tried.
pub fn catalogue() -> &'static IndexMap<Code, Entry> {
    static CATALOGUE: LazyLock<IndexMap<Code, Entry>> = LazyLock::new(|| {
        toml::from_str(concat!(
            include_str!("errors.toml"),
            include_str!("findings.toml")
        ))
        .expect("the tests parse the catalogue")
    });
    &CATALOGUE
}

impl Entry {
    pub(super) fn matches(&self, normalised: &str) -> bool {
        let compile = || {
            let mut builder = RegexBuilder::new(&self.patterns.join("|"));
            builder
                .unicode(false)
                .build()
                .expect("the tests compile every pattern")
        };
        !self.patterns.is_empty()
            && self
                .regex
                .get_or_init(compile)
                .is_match(normalised.as_bytes())
    }

    pub(super) fn remedy(&self, blame: Blame) -> String {
        let usual = match blame {
            Blame::Model => "Try another model on this relay.",
            Blame::Unknown => {
                "Try another model on this relay, or this model on another relay, to see which is at fault."
            }
            _ => "Send the relay's operator the bug report, or use another dialect or relay.",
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
            assert!(
                !entry.matches("a harmless sentence"),
                "{code} matches anything"
            );
        }
    }
}
