//! The results of a run. The dashboard shows this, and every report derives from it.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use jiff::Timestamp;

use super::{Client, Control, Dialect, Exchange, Experiment, Finding, Role, Status, Tool, Traffic};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    pub started: Timestamp,
    /// The relays were the built-in demo's.
    pub simulated: bool,
    /// The clients that the user asked to rank for.
    pub clients: Vec<Client>,
    /// Every row has a cell for each, in this order.
    pub checks: Vec<CheckId>,
    pub rows: Vec<Row>,
    pub servers: Vec<Server>,
}

/// Names a row for the life of its run, since rows are only ever added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowId(usize);

impl RowId {
    /// How many rows were added before this one.
    pub fn number(self) -> usize {
        self.0
    }
}

impl Run {
    pub fn row_ids(&self) -> impl DoubleEndedIterator<Item = RowId> + use<> {
        (0..self.rows.len()).map(RowId)
    }

    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.rows.iter().flat_map(|row| &row.cells)
    }

    pub fn has_one_model(&self) -> bool {
        self.rows.iter().all(|row| row.model == self.rows[0].model)
    }

    /// Of a check that the run has.
    pub fn column(&self, check: &CheckId) -> usize {
        self.checks
            .iter()
            .position(|each| each == check)
            .expect("a check is added before it runs")
    }

    pub fn requests(&self) -> usize {
        let sent = |cell: &Cell| match &cell.traffic {
            Some(traffic) => traffic.exchanges() + traffic.set_aside,
            None => cell
                .every_attempt()
                .map(|attempt| attempt.exchanges.len())
                .sum(),
        };
        self.cells().map(sent).sum()
    }
}

impl Index<RowId> for Run {
    type Output = Row;

    fn index(&self, id: RowId) -> &Row {
        &self.rows[id.0]
    }
}

impl IndexMut<RowId> for Run {
    fn index_mut(&mut self, id: RowId) -> &mut Row {
        &mut self.rows[id.0]
    }
}

/// One model in one dialect through one relay.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub name: String,
    pub model: String,
    pub dialect: Dialect,
    /// Up to and including the API version, without credentials.
    pub base_url: String,
    pub key_env: Option<String>,
    pub cells: Vec<Cell>,
}

impl Row {
    pub fn traffic(&self) -> Option<&Traffic> {
        self.cells.first()?.traffic.as_deref()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CheckId(Cow<'static, str>);

impl From<String> for CheckId {
    fn from(id: String) -> Self {
        Self(id.into())
    }
}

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

/// One check of one row.
#[derive(Clone, Debug, PartialEq)]
pub struct Cell {
    pub check: CheckId,
    /// The attempts that count.
    pub attempts: Vec<Arc<Attempt>>,
    /// Attempts from before a rerun.
    pub superseded: Vec<Arc<Attempt>>,
    /// Of a watched client, whose older attempts are not all kept.
    pub traffic: Option<Box<Traffic>>,
}

impl Cell {
    pub fn new(check: CheckId) -> Self {
        Self {
            check,
            attempts: Vec::new(),
            superseded: Vec::new(),
            traffic: None,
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
        self.deciding()?.finding()
    }

    /// The attempts that explain the cell: the deciding one, and for traffic the first with each other fault.
    pub fn telling(&self) -> Vec<&Attempt> {
        let others = self.attempts.iter().filter(|_| self.traffic.is_some());
        let mut seen = std::collections::HashSet::new();
        let is_news = |attempt: &&Attempt| {
            let first = attempt.findings.first();
            first.is_some_and(|first| first.status.is_problem() && seen.insert(first.code.clone()))
        };
        let all = self.deciding().into_iter().chain(others);
        all.map(|attempt| &**attempt).filter(is_news).collect()
    }

    /// How many attempts count.
    pub fn tries(&self) -> usize {
        self.traffic
            .as_ref()
            .map_or(self.attempts.len(), |traffic| traffic.exchanges())
    }

    pub fn passed(&self) -> usize {
        if let Some(traffic) = &self.traffic {
            return traffic.sound;
        }
        self.attempts
            .iter()
            .filter(|attempt| attempt.status.is_some_and(Status::worked))
            .count()
    }

    pub fn failed(&self) -> usize {
        if let Some(traffic) = &self.traffic {
            return traffic.failed;
        }
        self.attempts
            .iter()
            .filter(|attempt| attempt.status == Some(Status::Fail))
            .count()
    }

    /// How many faults and passing errors did not repeat.
    pub fn slips(&self) -> usize {
        self.findings().filter(|finding| finding.is_slip()).count()
    }

    /// Those of every attempt that counts.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.attempts.iter().flat_map(|attempt| &attempt.findings)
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

/// One run of a check.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attempt {
    /// None while it runs.
    pub status: Option<Status>,
    /// The deciding one first.
    pub findings: Vec<Finding>,
    pub controls: Vec<Control>,
    /// Of a saved run, whose controls are only sentences.
    pub saved_settings: Vec<String>,
    pub exchanges: Vec<Exchange>,
    /// While a rate limit holds it back.
    pub waits_until: Option<Timestamp>,
}

impl Attempt {
    pub fn tests(&self) -> impl Iterator<Item = &Exchange> {
        self.exchanges
            .iter()
            .filter(|exchange| exchange.role == Role::Test)
    }

    /// The agent CLI's own settings with which a trip that had failed then worked.
    pub fn needed_settings(&self) -> &[String] {
        let mut controls = self.controls.iter().filter(|control| control.works());
        let settings = controls.find_map(|control| match &control.experiment {
            Experiment::Settings(settings) => Some(&settings.0),
            _ => None,
        });
        settings.unwrap_or(&self.saved_settings)
    }

    /// The one that decides an attempt that did not simply pass.
    pub fn finding(&self) -> Option<&Finding> {
        self.findings
            .first()
            .filter(|finding| finding.status != Status::Pass)
    }

    /// The worst problem that was found in one of its exchanges.
    pub fn finding_in(&self, exchange: usize) -> Option<&Finding> {
        let mut problems = self
            .findings
            .iter()
            .filter(|finding| finding.status.is_problem());
        problems.find(|finding| finding.exchange == Some(exchange))
    }

    /// The place of the exchange that decided: the worst problem's, or else the last that counts.
    pub fn telling_exchange(&self) -> usize {
        let mut problems = self
            .findings
            .iter()
            .filter(|finding| finding.status.is_problem());
        let last_test = || {
            self.exchanges
                .iter()
                .rposition(|each| each.role == Role::Test)
        };
        problems
            .find_map(|finding| finding.exchange)
            .or_else(last_test)
            .unwrap_or(0)
    }

    /// The relay's own time: no queueing, retries or controls.
    pub fn total_ms(&self) -> Option<u32> {
        self.tests()
            .filter_map(|exchange| exchange.total_ms)
            .reduce(u32::saturating_add)
    }
}

/// An MCP server that was asked for its tools.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Server {
    pub name: String,
    /// The command line or URL, redacted.
    pub target: String,
    /// None while it runs.
    pub status: Option<Status>,
    /// Of the protocol.
    pub revision: Option<String>,
    /// Of the server itself, as it states it.
    pub version: Option<String>,
    pub tools: Vec<Tool>,
    pub total_ms: Option<u32>,
    pub findings: Vec<Finding>,
    pub log: Vec<super::Chunk>,
}

impl Server {
    /// For a connection that did not run to its own end.
    pub fn ended_with(&self, finding: Finding) -> Self {
        Self {
            status: Some(finding.status),
            findings: vec![finding],
            ..self.clone()
        }
    }
}

pub fn median(values: impl IntoIterator<Item = u32>) -> Option<u32> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_unstable();
    let upper = *values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}
