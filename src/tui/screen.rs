//! Which screen is on show, and the cells that are open on it.

use std::sync::Arc;

use super::document::Spot;
use super::exchange_list::{ExchangeList, label, place_of};
use super::keymap::Action;
use super::pager::Pager;
use super::pages;
use crate::model::{Attempt, Exchange, Role, RowId, Run};
use crate::verdict::Verdicts;

pub enum Screen {
    Matrix,
    Traffic(ExchangeList),
    Cell {
        open: Box<OpenCell>,
        pane: Pane,
    },
    /// One check of two rows, with the index of the side that has the keys.
    Comparison {
        sides: Box<[OpenCell; 2]>,
        side: usize,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pane {
    Explanation,
    Evidence,
}

/// A row's cell in the grid's column.
pub struct OpenCell {
    pub row: RowId,
    /// Counts on through the superseded attempts.
    pub attempt: usize,
    pub explanation: Pager,
    pub evidence: Pager,
    /// Of an exchange of traffic, whose place changes as older ones are dropped.
    label: Option<String>,
    is_stale: bool,
}

impl OpenCell {
    /// At the attempt that decides the cell.
    fn new(run: &Run, row: RowId, column: usize) -> Self {
        let cell = &run[row].cells[column];
        let deciding = cell.deciding().and_then(|deciding| {
            cell.attempts
                .iter()
                .position(|each| Arc::ptr_eq(each, deciding))
        });
        Self::at(row, deciding.unwrap_or(0))
    }

    fn at(row: RowId, attempt: usize) -> Self {
        let mut evidence = Pager::default();
        evidence.is_following = true;
        Self {
            row,
            attempt,
            explanation: Pager::default(),
            evidence,
            label: None,
            is_stale: true,
        }
    }

    pub fn attempt<'a>(&self, run: &'a Run, column: usize) -> Option<&'a Attempt> {
        run[self.row].cells[column]
            .every_attempt()
            .nth(self.attempt)
            .map(|attempt| &**attempt)
    }

    pub fn exchanges<'a>(&self, run: &'a Run, column: usize) -> &'a [Exchange] {
        self.attempt(run, column)
            .map_or(&[], |attempt| &attempt.exchanges)
    }
}

impl Screen {
    pub fn cell(run: &Run, row: RowId, column: usize) -> Self {
        Self::Cell {
            open: Box::new(OpenCell::new(run, row, column)),
            pane: Pane::Evidence,
        }
    }

    pub fn exchange(run: &Run, list: &ExchangeList) -> Self {
        Self::Cell {
            open: Box::new(OpenCell::at(list.row, list.place(&run[list.row].cells[0]))),
            pane: Pane::Evidence,
        }
    }

    pub fn row(&self) -> Option<RowId> {
        match self {
            Self::Traffic(list) => Some(list.row),
            _ => self.focused().map(|open| open.row),
        }
    }

    /// The one that is open, or under the cursor of a list.
    pub fn attempt<'a>(&self, run: &'a Run, column: usize) -> Option<&'a Attempt> {
        let Self::Traffic(list) = self else {
            return self.focused()?.attempt(run, column);
        };
        let cell = &run[list.row].cells[column];
        cell.attempts
            .get(list.place(cell))
            .map(|attempt| &**attempt)
    }

    pub fn comparison(run: &Run, rows: [RowId; 2], column: usize) -> Self {
        Self::Comparison {
            sides: Box::new(rows.map(|row| OpenCell::new(run, row, column))),
            side: 0,
        }
    }

    fn open_cells(&mut self) -> &mut [OpenCell] {
        match self {
            Self::Matrix | Self::Traffic(_) => &mut [],
            Self::Cell { open, .. } => std::slice::from_mut(open),
            Self::Comparison { sides, .. } => &mut sides[..],
        }
    }

    /// The open cell that has the keys.
    pub fn focused(&self) -> Option<&OpenCell> {
        match self {
            Self::Matrix | Self::Traffic(_) => None,
            Self::Cell { open, .. } => Some(open),
            Self::Comparison { sides, side } => Some(&sides[*side]),
        }
    }

    fn focused_mut(&mut self) -> Option<&mut OpenCell> {
        let index = if let Self::Comparison { side, .. } = self {
            *side
        } else {
            0
        };
        self.open_cells().get_mut(index)
    }

    /// The pager that has the keys, with the exchanges that it shows.
    pub fn pager<'a>(
        &'a mut self,
        run: &'a Run,
        column: usize,
    ) -> Option<(&'a mut Pager, &'a [Exchange])> {
        let is_on_explanation = matches!(
            self,
            Self::Cell {
                pane: Pane::Explanation,
                ..
            }
        );
        let open = self.focused_mut()?;
        let exchanges = open.exchanges(run, column);
        Some((
            if is_on_explanation {
                &mut open.explanation
            } else {
                &mut open.evidence
            },
            exchanges,
        ))
    }

    pub fn act(&mut self, action: Action, run: &Run, column: usize) {
        match (action, &mut *self) {
            (Action::Back, Self::Cell { open, .. }) if open.label.is_some() => {
                *self = Self::Traffic(ExchangeList {
                    chosen: open.label.take(),
                    ..ExchangeList::new(open.row)
                });
            }
            (Action::Back, _) => *self = Self::Matrix,
            (_, Self::Traffic(list)) => list.act(action, &run[list.row].cells[column]),
            (Action::Pane, Self::Cell { pane, .. }) => {
                *pane = if *pane == Pane::Evidence {
                    Pane::Explanation
                } else {
                    Pane::Evidence
                };
            }
            (Action::Pane, Self::Comparison { side, .. }) => *side = 1 - *side,
            (Action::PreviousAttempt, _) => self.turn_attempt(-1, run, column),
            (Action::NextAttempt, _) => self.turn_attempt(1, run, column),
            (Action::Follow, _) => {
                for open in self.open_cells() {
                    open.evidence.is_following = !open.evidence.is_following;
                }
            }
            (Action::Offending, _) => {
                for open in self.open_cells() {
                    if let Some(spot) = open.evidence.document.offending {
                        open.evidence.show(spot);
                    }
                }
            }
            _ => {
                if let Some((pager, exchanges)) = self.pager(run, column) {
                    pager.act(action, exchanges);
                }
            }
        }
    }

    fn turn_attempt(&mut self, by: isize, run: &Run, column: usize) {
        let Some(open) = self.focused_mut() else {
            return;
        };
        let attempts = run[open.row].cells[column].every_attempt().count();
        if let Some(attempt) = open
            .attempt
            .checked_add_signed(by)
            .filter(|&attempt| attempt < attempts)
        {
            *open = OpenCell::at(open.row, attempt);
        }
    }

    pub fn show_column(&mut self, run: &Run, column: usize) {
        for open in self.open_cells() {
            *open = OpenCell::new(run, open.row, column);
        }
    }

    pub fn show_newest_attempt(&mut self, run: &Run, row: RowId, column: usize) {
        for open in self.open_cells().iter_mut().filter(|open| open.row == row) {
            *open = OpenCell::at(row, run[row].cells[column].attempts.len() - 1);
        }
    }

    pub fn mark_stale(&mut self, row: RowId) {
        for open in self.open_cells() {
            open.is_stale |= open.row == row;
        }
    }

    pub fn refresh(&mut self, run: &Run, verdicts: &Verdicts, column: usize) {
        // Beside another cell, the chunks are what is compared.
        let start = Spot {
            section: usize::from(matches!(self, Self::Comparison { .. })),
            entry: 0,
        };
        for open in self.open_cells().iter_mut().filter(|open| open.is_stale) {
            open.is_stale = false;
            let cell = &run[open.row].cells[column];
            if let Some(place) = open
                .label
                .as_deref()
                .and_then(|label| place_of(label, cell))
            {
                open.attempt = place;
                continue;
            }
            let Some(attempt) = open.attempt(run, column) else {
                continue;
            };
            open.label = cell.traffic.is_some().then(|| label(attempt).into());
            let elsewhere = verdicts.hint(run, open.row, column);
            open.explanation.document = pages::explanation(attempt, &run.checks[column], elsewhere);
            open.evidence.document = pages::evidence(attempt);
            if open.evidence.is_following && attempt.status.is_some() {
                // Past any request that was sent again, such as one with the key in another header.
                let first_test = attempt
                    .exchanges
                    .iter()
                    .position(|each| each.role == Role::Test);
                let start = Spot {
                    section: start.section + pages::SECTIONS_PER_EXCHANGE * first_test.unwrap_or(0),
                    ..start
                };
                open.evidence
                    .show(open.evidence.document.offending.unwrap_or(start));
            }
        }
    }
}
