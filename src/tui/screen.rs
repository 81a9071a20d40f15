//! Which screen is on show.

use super::comparison::{Aligned, Comparison};
use super::exchange_list::ExchangeList;
use super::keymap::{Action, Context};
use super::open_cell::OpenCell;
use super::pager::Pager;
use crate::model::{Attempt, Chunk, RowId, Run};

#[derive(Default)]
pub enum Screen {
    #[default]
    Matrix,
    Traffic(ExchangeList),
    Cell(Box<OpenCell>),
    Comparison(Comparison),
    Aligned(Box<Aligned>),
}

impl Screen {
    pub fn context(&self) -> Context {
        match self {
            Self::Matrix => Context::Matrix,
            Self::Traffic(_) => Context::List,
            Self::Cell(_) => Context::Cell,
            Self::Comparison(_) => Context::Comparison,
            Self::Aligned(_) => Context::Aligned,
        }
    }

    pub fn row(&self) -> Option<RowId> {
        match self {
            Self::Matrix => None,
            Self::Traffic(list) => Some(list.row),
            Self::Cell(open) => Some(open.row),
            Self::Comparison(comparison) => Some(comparison.sides.row()),
            Self::Aligned(aligned) => Some(aligned.sides.row()),
        }
    }

    /// The one that is open, or under the cursor of a list.
    pub fn attempt<'a>(&self, run: &'a Run) -> Option<&'a Attempt> {
        match self {
            Self::Cell(open) => open.attempt(run),
            Self::Traffic(list) => {
                let cell = &run[list.row].cells[0];
                cell.attempts
                    .get(list.place(cell))
                    .map(|attempt| &**attempt)
            }
            _ => None,
        }
    }

    /// The pager that has the keys, with the chunks that it shows.
    pub fn pager<'a>(&'a mut self, run: &'a Run) -> Option<(&'a mut Pager, &'a [Chunk])> {
        match self {
            Self::Cell(open) => {
                let chunks = open.chunks(run);
                Some((open.pager(), chunks))
            }
            Self::Aligned(aligned) => Some((&mut aligned.pager, &[])),
            _ => None,
        }
    }

    pub fn act(&mut self, action: Action, run: &Run) {
        match self {
            Self::Matrix => {}
            Self::Traffic(list) => list.act(action, &run[list.row].cells[0]),
            Self::Cell(open) => open.act(action, run),
            Self::Comparison(comparison) => comparison.act(action, run),
            Self::Aligned(aligned) => aligned.act(action),
        }
    }

    pub fn show_column(&mut self, run: &Run, column: usize) {
        match self {
            Self::Cell(open) => open.replace(OpenCell::new(run, open.row, column)),
            Self::Aligned(aligned) => **aligned = Aligned::new(aligned.sides.clone()),
            _ => {}
        }
    }

    pub fn show_newest_attempt(&mut self, run: &Run) {
        if let Self::Cell(open) = self {
            let attempts = run[open.row].cells[open.column].attempts.len();
            open.replace(OpenCell::at(
                open.row,
                open.column,
                attempts.saturating_sub(1),
            ));
        }
    }

    pub fn mark_stale(&mut self, row: RowId) {
        match self {
            Self::Cell(open) => open.is_stale |= open.row == row,
            Self::Aligned(aligned) if aligned.sides.rows.contains(&row) => aligned.layout = None,
            _ => {}
        }
    }
}
