//! The checks. Each is written once, against a neutral conversation, and runs in every dialect.
//!
//! A check is a few [`step::Step`]s. Its [`probe::Probe`] sends each, sends it again where luck may have
//! spoilt it, and runs controls on what repeats. `diagnose::blame` then decides what that comes to.

mod agent;
mod arguments;
mod client_shape;
mod controls;
mod fragments;
mod images;
mod investigation;
mod memory;
mod narrowing;
mod parallel;
mod probe;
mod reasoning;
mod relay;
mod results;
mod round_trip;
mod schema;
mod size;
mod step;
mod tool_choice;
mod tool_names;
mod tool_results;
mod weather;
mod your_tools;

use futures_util::future::BoxFuture;

use crate::model::{CheckId, Control, Finding};
use probe::Probe;
use step::Tried;

pub use agent::CHECK as AGENT;
pub use client_shape::CHECK as CLIENT_SHAPE;
pub use memory::Memory;
pub use probe::TRIES;
pub use relay::{AgentRun, AgentStop, AgentTask, Answer, Pace, Relay, ServerTool};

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
    &images::CHECK,
    &size::CHECK,
    &client_shape::CHECK,
    &your_tools::CHECK,
    &agent::CHECK,
];

pub struct Check {
    pub id: CheckId,
    pub expected: &'static str,
    /// What a pass has shown to work.
    pub shown: &'static str,
    pub suite: Suite,
    /// The most that a sound row costs.
    pub requests: usize,
    /// An estimate of the same, in and out together, for a model that thinks little.
    pub tokens: usize,
    pub reach: Reach,
    /// With less than this, the core checks doom it, and it is skipped.
    pub needs: Ability,
    run: for<'a> fn(&'a Probe<'a>) -> BoxFuture<'a, Tried<()>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suite {
    Core,
    Full,
    /// Needs the user's MCP servers.
    Mcp,
    /// Runs a program of the user's.
    Agent,
}

/// Whom a failure of the check hurts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    EveryTool,
    /// Tools, or uses of them, that are less plain than the three rounds'.
    SomeTools,
    AgentOnly,
}

/// How much a row's core checks leave to build on, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ability {
    Nothing,
    AcceptsTools,
    /// One call at a time, though the relay loses the others.
    CompletesTrips,
    /// One call at a time, and none is lost.
    KeepsCalls,
    ParallelCalls,
}

/// The most that some checks cost, where the rows are sound.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub requests: usize,
    pub tokens: usize,
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |sum, cost| Self {
            requests: sum.requests + cost.requests,
            tokens: sum.tokens + cost.tokens,
        })
    }
}

/// What one attempt at a check found.
#[derive(Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub controls: Vec<Control>,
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
    pub fn is_core(&self) -> bool {
        self.suite == Suite::Core
    }

    pub async fn run(&self, relay: &dyn Relay, memory: &Memory) -> Report {
        let probe = Probe::new(self, relay, memory);
        probe.record((self.run)(&probe).await);
        probe.into_report()
    }
}
