//! What a run's findings add up to. All of it is derived from the `Run` alone, changes nothing in it, and
//! is made of types; `wording` turns those into sentences.

mod conclusion;
pub mod diff;
mod echo;
pub mod groundwork;
mod hints;
mod ranking;
pub mod record;
mod speed;
mod summary;
mod traffic;

use std::collections::BTreeMap;
use std::ops::Index;

use crate::model::{Cell, Client, Row, RowId, Run, Status, Support};
use hints::Passes;
use ranking::RankKey;

pub use conclusion::{Cause, ClientVerdict, Conclusion, Extent, Outlook, effect};
pub use echo::Echo;
pub use hints::Hint;
pub use ranking::{Best, RelativeTime, Standing};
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
        let (conclusion, clients) = match row.traffic() {
            Some(tally) => (
                traffic::conclude(&row.cells[0], tally),
                traffic::clients(&row.cells[0], tally, row.dialect),
            ),
            None => {
                let clients = conclusion::clients(row);
                (conclusion::conclude(row, &clients), clients)
            }
        };
        let speed = Speed::of(row);
        let sample = Sample::of(row);
        Self {
            status: row.cells.iter().filter_map(Cell::status).max(),
            rank_key: RankKey::of(row, &conclusion, sample),
            shape_tested: row.traffic().is_some() || conclusion::shape_was_tested(row),
            conclusion,
            clients,
            speed,
            sample,
        }
    }

    pub fn outlook(&self) -> Outlook {
        self.conclusion.outlook()
    }

    /// Whether it works as far as it was tested, which was without its agent CLI's requests.
    pub fn lacks_client_shape(&self) -> bool {
        !self.shape_tested && self.status.is_some_and(Status::worked)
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
    passes: Passes,
}

impl Verdicts {
    pub fn of(run: &Run) -> Self {
        let mut verdicts = Self {
            rows: run.rows.iter().map(RowVerdict::of).collect(),
            passes: Passes::default(),
        };
        for row in run.row_ids() {
            verdicts.passes.note(run, row);
        }
        verdicts
    }

    /// After a change to one row's cells.
    pub fn update(&mut self, run: &Run, row: RowId) {
        self.rows[row.number()] = RowVerdict::of(&run[row]);
        self.passes.note(run, row);
    }

    pub fn iter(&self) -> impl Iterator<Item = &RowVerdict> {
        self.rows.iter()
    }

    pub fn lack_client_shapes(&self) -> bool {
        self.iter().any(RowVerdict::lacks_client_shape)
    }

    pub fn hint<'a>(&self, run: &'a Run, row: RowId, column: usize) -> Option<Hint<'a>> {
        self.passes.hint(run, row, column)
    }
}

impl Index<RowId> for Verdicts {
    type Output = RowVerdict;

    fn index(&self, row: RowId) -> &RowVerdict {
        &self.rows[row.number()]
    }
}
