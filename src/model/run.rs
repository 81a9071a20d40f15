//! The results of a run. The dashboard shows this, and every report derives from it.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Dialect, Exchange, Finding, Role, Status, Tool};

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Run {
    pub started: Timestamp,
    /// The relays were the built-in demo's.
    pub simulated: bool,
    #[serde(rename = "providers")]
    pub rows: Vec<Row>,
    #[serde(rename = "mcp_servers")]
    pub servers: Vec<Server>,
}

impl Run {
    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.rows.iter().flat_map(|row| &row.cells)
    }

    /// Every row has the same checks, in the same order.
    pub fn checks(&self) -> impl Iterator<Item = &CheckId> {
        self.rows
            .first()
            .into_iter()
            .flat_map(|row| &row.cells)
            .map(|cell| &cell.check)
    }

    pub fn requests(&self) -> usize {
        self.cells()
            .flat_map(Cell::every_attempt)
            .map(|attempt| attempt.exchanges.len())
            .sum()
    }
}

/// One model in one dialect through one relay.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Row {
    pub name: String,
    pub model: String,
    pub dialect: Dialect,
    /// Up to and including the API version, without credentials.
    pub base_url: String,
    pub key_env: Option<String>,
    pub cells: Vec<Cell>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CheckId(Cow<'static, str>);

impl CheckId {
    pub const fn new(id: &'static str) -> Self {
        Self(Cow::Borrowed(id))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for CheckId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Cell {
    pub check: CheckId,
    /// The attempts that count.
    #[serde(rename = "evidence")]
    pub attempts: Vec<Arc<Attempt>>,
    /// Attempts from before a rerun.
    pub superseded: Vec<Arc<Attempt>>,
}

impl Cell {
    pub fn new(check: CheckId) -> Self {
        Self {
            check,
            attempts: Vec::new(),
            superseded: Vec::new(),
        }
    }

    pub fn every_attempt(&self) -> impl Iterator<Item = &Arc<Attempt>> {
        self.attempts.iter().chain(&self.superseded)
    }

    pub fn is_running(&self) -> bool {
        self.attempts.iter().any(|attempt| attempt.status.is_none())
    }

    /// The first of the worst attempts: one pass never makes up for a failure.
    pub fn deciding(&self) -> Option<&Arc<Attempt>> {
        self.attempts
            .iter()
            .rev()
            .max_by_key(|attempt| attempt.status)
    }

    /// None until an attempt has ended.
    pub fn status(&self) -> Option<Status> {
        self.deciding()?.status
    }

    /// The finding that decides a cell that did not simply pass.
    pub fn finding(&self) -> Option<&Finding> {
        self.deciding()?
            .findings
            .first()
            .filter(|finding| finding.status != Status::Pass)
    }

    pub fn passed(&self) -> usize {
        self.attempts
            .iter()
            .filter(|attempt| attempt.status.is_some_and(Status::worked))
            .count()
    }

    pub fn is_flaky(&self) -> bool {
        self.passed() > 0 && self.status() > Some(Status::Warn)
    }

    pub fn first_byte_ms(&self) -> Option<u32> {
        median(
            self.attempts
                .iter()
                .filter_map(|attempt| attempt.tests().next()?.first_byte_ms),
        )
    }

    pub fn total_ms(&self) -> Option<u32> {
        median(
            self.attempts
                .iter()
                .filter_map(|attempt| attempt.total_ms()),
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// None while it runs.
    pub status: Option<Status>,
    /// The deciding one first.
    pub findings: Vec<Finding>,
    /// What each control showed, in order.
    pub controls: Vec<String>,
    pub exchanges: Vec<Exchange>,
}

impl Attempt {
    pub fn tests(&self) -> impl Iterator<Item = &Exchange> {
        self.exchanges
            .iter()
            .filter(|exchange| exchange.role == Role::Test)
    }

    /// The exchange that the deciding finding is about, with its place and the offending chunk.
    pub fn deciding_exchange(&self) -> Option<(usize, &Exchange, Option<usize>)> {
        let finding = self
            .findings
            .iter()
            .find(|finding| finding.status.is_problem() && finding.exchange.is_some())?;
        Some((
            finding.exchange?,
            self.exchanges.get(finding.exchange?)?,
            finding.chunk,
        ))
    }

    /// The relay's own time: no queueing, retries or controls.
    pub fn total_ms(&self) -> Option<u32> {
        self.tests()
            .filter_map(|exchange| exchange.total_ms)
            .reduce(u32::saturating_add)
    }
}

/// An MCP server that was asked for its tools.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Server {
    pub name: String,
    /// The command line or URL, redacted.
    pub target: String,
    /// None while it runs.
    pub status: Option<Status>,
    pub revision: Option<String>,
    pub tools: Vec<Tool>,
    pub total_ms: Option<u32>,
    pub findings: Vec<Finding>,
    pub log: Vec<super::Chunk>,
}

pub fn median(values: impl IntoIterator<Item = u32>) -> Option<u32> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_unstable();
    let upper = *values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}
