//! Cells that say nothing new about their row.

use crate::model::{Fault, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Echo {
    /// It has the fault of a cell before it.
    Repeat,
    /// It was not run, for the fault of another.
    Blocked,
}

impl Echo {
    pub fn of(row: &Row, column: usize) -> Option<Self> {
        let cell = &row.cells[column];
        let finding = cell.finding()?;
        if finding.is(Fault::Blocked) {
            return Some(Self::Blocked);
        }
        let mut earlier = row.cells[..column].iter().filter_map(|cell| cell.finding());
        let repeats =
            earlier.any(|other| other.code == finding.code && other.status == finding.status);
        (repeats && finding.status.is_problem() && !cell.is_flaky()).then_some(Self::Repeat)
    }
}
