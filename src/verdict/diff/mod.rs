//! What changed between two runs, and which of it is a setback.

mod servers;

use std::collections::{HashMap, HashSet};

use crate::model::{Cell, CheckId, Code, Dialect, Fault, Finding, Row, Run, Status};
pub use servers::{ServerChange, ToolsChanged};

/// A relay's times wander by less than this factor from one run to the next.
const NOISE_FACTOR: u64 = 2;
const NOISE_MS: u64 = 250;

/// A row is the same in another run by its relay's name, its model and its API.
pub type Identity = (String, String, Dialect);

pub fn identity(row: &Row) -> Identity {
    (row.name.clone(), row.model.clone(), row.dialect)
}

pub fn shares_rows(old: &Run, new: &Run) -> bool {
    let known: HashSet<_> = old.rows.iter().map(identity).collect();
    let shares_checks = new.checks.iter().any(|check| old.checks.contains(check));
    shares_checks && new.rows.iter().any(|row| known.contains(&identity(row)))
}

/// Gives the old run each cell of the new one that it lacks, from the latest earlier run that has it.
/// Otherwise a run of one check or one relay would hide what the others were before.
pub fn fill_in(old: &mut Run, new: &Run, mut earlier: impl Iterator<Item = Run>) {
    let cells_of = |run: &Run| -> HashSet<_> {
        let rows = run.rows.iter();
        rows.flat_map(|row| {
            row.cells
                .iter()
                .map(|cell| (identity(row), cell.check.clone()))
        })
        .collect()
    };
    let mut lacking = &cells_of(new) - &cells_of(old);
    let mut places: HashMap<_, usize> = old.rows.iter().map(identity).zip(0..).collect();
    while !lacking.is_empty()
        && let Some(run) = earlier.next()
    {
        for mut row in run.rows {
            let id = identity(&row);
            row.cells
                .retain(|cell| lacking.remove(&(id.clone(), cell.check.clone())));
            match places.get(&id) {
                _ if row.cells.is_empty() => {}
                Some(&place) => old.rows[place].cells.append(&mut row.cells),
                None => {
                    places.insert(id, old.rows.len());
                    old.rows.push(row);
                }
            }
        }
    }
}

/// How a cell or an MCP server ended.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub status: Status,
    /// The deciding finding's code and title.
    pub cause: Option<(Code, String)>,
    /// The codes of all its failures.
    failures: Vec<Code>,
}

impl State {
    /// None for a cell that was stopped, which says nothing of the relay.
    pub fn of(cell: &Cell) -> Option<Self> {
        let status = cell.status().filter(|_| !cell.is_running())?;
        Self::new(status, cell.finding(), cell.findings())
    }

    fn new<'a>(
        status: Status,
        deciding: Option<&Finding>,
        all: impl Iterator<Item = &'a Finding>,
    ) -> Option<Self> {
        let failures = all.filter(|found| found.status == Status::Fail);
        let state = Self {
            status,
            cause: deciding.map(|found| (found.code.clone(), found.title.clone())),
            failures: failures.map(|found| found.code.clone()).collect(),
        };
        (!state.is(Fault::Interrupted)).then_some(state)
    }

    pub fn code(&self) -> Option<&Code> {
        self.cause.as_ref().map(|(code, _)| code)
    }

    fn is(&self, fault: Fault) -> bool {
        self.code() == Some(&fault.into())
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        let has_other_failure = |left: &Self, right: &Self| {
            left.failures
                .iter()
                .any(|code| !right.failures.contains(code))
        };
        (self.status, self.code()) != (other.status, other.code())
            || has_other_failure(self, other)
            || has_other_failure(other, self)
    }

    /// The status that counts against a run, given what was known: a new failure, a new warning, or
    /// inconclusive for what can no longer be tested.
    fn setback(&self, before: Option<&Self>) -> Option<Status> {
        let was = before.map(|before| before.status);
        let was_tested = was.is_some_and(|was| was.worked() || was == Status::Fail);
        let is_known = |code| before.is_some_and(|before| before.failures.contains(code));
        match self.status {
            Status::Fail if !self.failures.iter().all(is_known) => Some(Status::Fail),
            Status::Inconclusive if was_tested || was.is_none() => Some(Status::Inconclusive),
            // A blocked check has its cause in another cell.
            Status::Skipped if was_tested && !self.is(Fault::Blocked) => Some(Status::Inconclusive),
            Status::Warn if was == Some(Status::Pass) => Some(Status::Warn),
            _ => None,
        }
    }
}

pub struct Change {
    /// None if the old run did not have it.
    pub before: Option<State>,
    pub after: State,
    pub setback: Option<Status>,
}

impl Change {
    /// None if nothing changed, and for something new that has no problem.
    fn between(before: Option<State>, after: Option<State>) -> Option<Self> {
        let after = after?;
        let is_news = match &before {
            Some(before) => before.differs_from(&after),
            None => after.status.is_problem(),
        };
        is_news.then(|| Self {
            setback: after.setback(before.as_ref()),
            before,
            after,
        })
    }

    /// What was never tested has not got worse.
    pub fn is_worse(&self) -> bool {
        self.before.is_some() && self.setback.is_some()
    }
}

pub struct RowChange<'a> {
    pub row: &'a Row,
    pub is_new: bool,
    pub cells: Vec<(&'a CheckId, Change)>,
    /// What the checks that passed in both runs took in all, before and after.
    pub time_ms: Option<(u64, u64)>,
    /// Where the relay refuses only tools that it had never been shown.
    pub tools_changed: Option<ToolsChanged>,
}

pub struct Diff<'a> {
    pub old: &'a Run,
    pub new: &'a Run,
    pub rows: Vec<RowChange<'a>>,
    pub removed: Vec<&'a Row>,
    pub servers: Vec<ServerChange<'a>>,
}

impl<'a> Diff<'a> {
    pub fn between(old: &'a Run, new: &'a Run) -> Self {
        let mut old_rows: HashMap<_, _> = old.rows.iter().map(|row| (identity(row), row)).collect();
        let mut rows = Vec::new();
        for row in &new.rows {
            let before = old_rows.remove(&identity(row));
            let cells = row.cells.iter().filter_map(|cell| {
                let old_state = before.and_then(|before| State::of(same_check(before, cell)?));
                Some((&cell.check, Change::between(old_state, State::of(cell))?))
            });
            let change = RowChange {
                row,
                is_new: before.is_none(),
                cells: cells.collect(),
                time_ms: before.and_then(|before| time_beyond_noise(before, row)),
                tools_changed: before.and_then(|before| ToolsChanged::since(old, before, new, row)),
            };
            if change.is_new || !change.cells.is_empty() || change.time_ms.is_some() {
                rows.push(change);
            }
        }
        let is_removed = |row: &&Row| old_rows.contains_key(&identity(row));
        Self {
            old,
            new,
            rows,
            removed: old.rows.iter().filter(is_removed).collect(),
            servers: servers::changes(old, new),
        }
    }

    /// For refused tools that the old run cannot explain, finds the last run in which the row took them all.
    pub fn look_back(&mut self, mut earlier: impl Iterator<Item = Run>) {
        let is_open = |change: &&mut RowChange| {
            change.tools_changed.is_none() && servers::refuses_tools(change.row)
        };
        let mut open: Vec<_> = self.rows.iter_mut().filter(is_open).collect();
        while !open.is_empty()
            && let Some(run) = earlier.next()
        {
            open.retain_mut(|change| {
                let is_good =
                    |row: &&Row| identity(row) == identity(change.row) && servers::takes_tools(row);
                let Some(good) = run.rows.iter().find(is_good) else {
                    return true;
                };
                change.tools_changed = ToolsChanged::since(&run, good, self.new, change.row);
                false
            });
        }
    }

    fn changes(&self) -> impl Iterator<Item = &Change> {
        let cells = self
            .rows
            .iter()
            .flat_map(|row| &row.cells)
            .map(|(_, change)| change);
        cells.chain(
            self.servers
                .iter()
                .filter_map(|server| server.state.as_ref()),
        )
    }

    pub fn is_worse(&self) -> bool {
        let is_slower = |row: &RowChange| row.time_ms.is_some_and(|(before, after)| after > before);
        self.changes().any(Change::is_worse) || self.rows.iter().any(is_slower)
    }

    /// What a run's exit code counts, with the old run as its baseline.
    pub fn worst_setback(&self) -> Option<Status> {
        self.changes().filter_map(|change| change.setback).max()
    }
}

fn same_check<'a>(row: &'a Row, cell: &Cell) -> Option<&'a Cell> {
    row.cells.iter().find(|each| each.check == cell.check)
}

/// One slow request is noise, so each check must have moved the same way.
fn time_beyond_noise(old: &Row, new: &Row) -> Option<(u64, u64)> {
    let time = |cell: &Cell| {
        let is_timed = cell.status()?.worked() && cell.traffic.is_none();
        cell.total_ms().filter(|_| is_timed).map(u64::from)
    };
    let pairs = new
        .cells
        .iter()
        .filter_map(|cell| time(same_check(old, cell)?).zip(time(cell)));
    let (before, after): (Vec<_>, Vec<_>) = pairs.unzip();
    let has_grown = |from: &[u64], to: &[u64]| {
        let each = from.iter().zip(to).all(|(from, to)| 2 * to > 3 * from);
        let (from, to): (u64, u64) = (from.iter().sum(), to.iter().sum());
        each && to >= NOISE_FACTOR * from && to - from >= NOISE_MS
    };
    let has_moved = before.len() > 1 && (has_grown(&before, &after) || has_grown(&after, &before));
    has_moved.then(|| (before.iter().sum(), after.iter().sum()))
}
