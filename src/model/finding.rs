//! What a verdict is made of.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

use super::Fault;

/// Ordered so that the worst of several is their maximum. A finding that passes is a note.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Skipped,
    Pass,
    Warn,
    Inconclusive,
    Fail,
}

impl Status {
    pub fn worked(self) -> bool {
        matches!(self, Self::Pass | Self::Warn)
    }

    pub fn is_problem(self) -> bool {
        self > Self::Pass
    }

    pub fn glyph(self) -> char {
        match self {
            Self::Skipped => '–',
            Self::Pass => '✓',
            Self::Warn => '!',
            Self::Inconclusive => '?',
            Self::Fail => '✗',
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Blame {
    /// Anything between us and the model, the inference server included.
    Gateway,
    Model,
    Config,
    Account,
    Network,
    Unknown,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Client {
    ClaudeCode,
    Codex,
    GeminiCli,
    Opencode,
    OpenaiSdk,
    AnthropicSdk,
    VercelSdk,
}

/// How a client fares. Ordered so that the worst of several is their maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Support {
    Works,
    #[strum(to_string = "limited")]
    Degraded,
    #[strum(to_string = "not tested")]
    NotTested,
    #[strum(to_string = "broken")]
    Breaks,
}

/// The stable name of a catalogue entry.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct Code(Cow<'static, str>);

impl Code {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for Code {
    fn from(code: String) -> Self {
        Self(code.into())
    }
}

impl From<Fault> for Code {
    fn from(fault: Fault) -> Self {
        Self(Cow::Borrowed(fault.into()))
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub code: Code,
    pub status: Status,
    pub blame: Blame,
    /// What is wrong, in our words.
    pub title: String,
    pub requirement: String,
    /// What was observed. May quote the relay.
    pub message: String,
    pub remedy: String,
    /// An index into the attempt's exchanges.
    pub exchange: Option<usize>,
    /// An index into that exchange's chunks.
    pub chunk: Option<usize>,
    /// A byte offset into the reply's body.
    pub offset: Option<usize>,
    pub clients: BTreeMap<Client, Support>,
}

impl Finding {
    pub fn is(&self, fault: Fault) -> bool {
        self.code == fault.into()
    }

    /// Whether it notes a fault or a passing error that did not repeat.
    pub fn is_slip(&self) -> bool {
        self.is(Fault::DidNotRepeat) || self.is(Fault::Retried)
    }
}

/// Puts the deciding finding first, and returns the status that the findings add up to.
pub fn sort_findings(findings: &mut [Finding]) -> Status {
    // A skip outweighs notes only.
    findings
        .sort_by_key(|finding| std::cmp::Reverse((finding.status != Status::Pass, finding.status)));
    findings
        .first()
        .map_or(Status::Pass, |finding| finding.status)
}
