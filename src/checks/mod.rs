//! The checks. Each is written once, against a neutral conversation, and runs in every dialect.

mod arguments;
mod client_shape;
mod controls;
mod fragments;
mod parallel;
mod probe;
mod reasoning;
mod results;
mod round_trip;
mod schema;
mod tool_choice;
mod tool_names;
mod tool_results;
mod weather;
mod your_tools;

use futures_util::future::BoxFuture;

use crate::model::{CheckId, Support};
use probe::{Outcome, Probe};

pub use probe::{Answer, Relay, ServerTool, Verdict};

/// In the order of the matrix's columns, which is also their weight in the ranking.
pub static CHECKS: &[&Check] = &[
    &round_trip::CHECK,
    &fragments::CHECK,
    &parallel::CHECK,
    &schema::CHECK,
    &arguments::CHECK,
    &tool_choice::CHECK,
    &tool_names::CHECK,
    &reasoning::CHECK,
    &results::CHECK,
    &client_shape::CHECK,
    &your_tools::CHECK,
];

pub struct Check {
    pub id: CheckId,
    /// A column heading of at most four letters.
    pub short: &'static str,
    pub expected: &'static str,
    pub suite: Suite,
    /// The most that a sound row costs.
    pub requests: usize,
    pub reach: Reach,
    run: for<'a> fn(&'a Probe<'a>) -> BoxFuture<'a, Outcome<()>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suite {
    Core,
    Full,
    /// Needs the user's MCP servers.
    Mcp,
}

/// Whom a failure of the check hurts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    EveryTool,
    /// Tools, or uses of them, that are less plain than the three rounds'.
    SomeTools,
    AgentOnly,
}

impl Reach {
    /// The effect of a finding on a client, given where the finding was made.
    pub fn limit(self, support: Support, is_agent: bool) -> Support {
        match self {
            Self::SomeTools => support.min(Support::Degraded),
            Self::AgentOnly if !is_agent => Support::Works,
            _ => support,
        }
    }
}

pub fn find(id: &CheckId) -> Option<&'static Check> {
    CHECKS.iter().copied().find(|check| check.id == *id)
}

pub fn of_suite(suite: Suite) -> impl Iterator<Item = &'static Check> {
    CHECKS
        .iter()
        .copied()
        .filter(move |check| check.suite == suite)
}

impl Check {
    pub async fn run(&self, relay: &dyn Relay) -> Verdict {
        let probe = Probe::new(relay);
        let outcome = (self.run)(&probe).await;
        probe.verdict(outcome)
    }
}
