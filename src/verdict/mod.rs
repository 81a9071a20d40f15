//! What a run's findings add up to. All of it is derived from the `Run` alone, changes nothing in it, and
//! is made of types; `wording` turns those into sentences.

mod conclusion;
pub mod groundwork;
mod ranking;
mod speed;
mod summary;

use std::collections::{BTreeMap, HashMap};
use std::ops::Index;

use crate::model::{Cell, Client, Row, RowId, Run, Status, Support};
use ranking::RankKey;

pub use conclusion::{Cause, ClientVerdict, Conclusion, Extent, Outlook, effect};
pub use ranking::Best;
pub use speed::{Sample, Speed};
pub use summary::{Side, Sides, Summary, worst};

pub struct RowVerdict {
    /// The worst of the cells that have ended.
    pub status: Option<Status>,
    pub conclusion: Conclusion,
    /// For the clients that speak the row's dialect.
    pub clients: BTreeMap<Client, ClientVerdict>,
    pub shape_tested: bool,
    pub speed: Speed,
    pub sample: Sample,
    rank_key: RankKey,
}

impl RowVerdict {
    pub fn of(row: &Row) -> Self {
        let clients = conclusion::clients(row);
        let conclusion = conclusion::conclude(row, &clients);
        let speed = Speed::of(row);
        let sample = Sample::of(row);
        Self {
            status: row.cells.iter().filter_map(Cell::status).max(),
            rank_key: RankKey::of(row, &conclusion, speed, sample),
            shape_tested: conclusion::shape_was_tested(row),
            conclusion,
            clients,
            speed,
            sample,
        }
    }

    pub fn outlook(&self) -> Outlook {
        self.conclusion.outlook()
    }

    pub fn support(&self, client: Client) -> Support {
        self.clients
            .get(&client)
            .map_or(Support::NotTested, |verdict| verdict.support)
    }
}

/// A verdict for each row of a run.
pub struct Verdicts {
    rows: Vec<RowVerdict>,
    /// The rows in which a model of some name has passed the check in some column.
    passes: HashMap<(String, usize), Vec<RowId>>,
}

impl Verdicts {
    pub fn of(run: &Run) -> Self {
        let mut verdicts = Self {
            rows: run.rows.iter().map(RowVerdict::of).collect(),
            passes: HashMap::new(),
        };
        for row in run.row_ids() {
            verdicts.note_passes(run, row);
        }
        verdicts
    }

    /// After a change to one row's cells.
    pub fn update(&mut self, run: &Run, row: RowId) {
        self.rows[row.number()] = RowVerdict::of(&run[row]);
        self.note_passes(run, row);
    }

    pub fn iter(&self) -> impl Iterator<Item = &RowVerdict> {
        self.rows.iter()
    }

    fn note_passes(&mut self, run: &Run, row: RowId) {
        for (column, cell) in run[row].cells.iter().enumerate() {
            if cell.status().is_some_and(Status::worked) {
                self.passes
                    .entry((model_family(&run[row].model), column))
                    .or_default()
                    .push(row);
            }
        }
    }

    /// For a failed cell, a row in which a model of the same name passed. Names can lie, so this sets no blame.
    pub fn passed_elsewhere<'a>(&self, run: &'a Run, row: RowId, column: usize) -> Option<&'a Row> {
        if run[row].cells[column].status() != Some(Status::Fail) {
            return None;
        }
        let others = self.passes.get(&(model_family(&run[row].model), column))?;
        others
            .iter()
            .map(|&other| &run[other])
            .find(|other| other.cells[column].status().is_some_and(Status::worked))
    }
}

impl Index<RowId> for Verdicts {
    type Output = RowVerdict;

    fn index(&self, row: RowId) -> &RowVerdict {
        &self.rows[row.number()]
    }
}

fn model_family(model: &str) -> String {
    model.rsplit('/').next().unwrap_or(model).to_lowercase()
}
