//! How each row has fared in its recent runs.

use std::collections::HashMap;

use jiff::Timestamp;

use super::diff::{Identity, State, identity};
use super::{Outlook, RowVerdict};
use crate::model::{Cell, CheckId, Row, Run};

pub const MOST_RUNS: usize = 8;

#[derive(Default)]
pub struct Records(HashMap<Identity, Record>);

#[derive(Default)]
pub struct Record {
    /// The latest first.
    pub outlooks: Vec<Outlook>,
    /// Of each check, from the latest run that finished it.
    previous: HashMap<CheckId, (State, Timestamp)>,
}

impl Records {
    /// From runs that come newest first.
    pub fn of(runs: impl Iterator<Item = Run>) -> Self {
        let mut records = HashMap::<_, Record>::new();
        for run in runs {
            // A watch's rows have another kind of sample.
            for row in run.rows.iter().filter(|row| row.traffic().is_none()) {
                let record = records.entry(identity(row)).or_default();
                if record.outlooks.len() < MOST_RUNS {
                    record.outlooks.push(RowVerdict::of(row).outlook());
                }
                for cell in &row.cells {
                    if let Some(state) = State::of(cell) {
                        record
                            .previous
                            .entry(cell.check.clone())
                            .or_insert((state, run.started));
                    }
                }
            }
        }
        Self(records)
    }

    pub fn get(&self, row: &Row) -> Option<&Record> {
        self.0.get(&identity(row))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Record {
    /// What the cell was before and when, if it has ended otherwise now.
    pub fn before(&self, cell: &Cell) -> Option<&(State, Timestamp)> {
        let now = State::of(cell)?;
        self.previous
            .get(&cell.check)
            .filter(|(before, _)| before.differs_from(&now))
    }

    pub fn worked(&self) -> usize {
        self.outlooks
            .iter()
            .filter(|outlook| outlook.works())
            .count()
    }
}
