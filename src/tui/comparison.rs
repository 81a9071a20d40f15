//! Rows side by side: a table of their results, and one check's turns and chunks.

use strum::VariantArray;

use super::exchange_list::moved;
use super::keymap::Action;
use super::pager::Pager;
use super::view::Figure;
use crate::clients::profile;
use crate::model::{Client, RowId, Run};

/// The rows that are compared, of which a window may show only some.
#[derive(Clone)]
pub struct Sides {
    pub rows: Vec<RowId>,
    /// The one that keys act on.
    pub chosen: usize,
    first: usize,
}

/// A line of the table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Outlook,
    Check(usize),
    Client(Client),
    Figure(Figure),
    Requests,
    Record,
}

pub struct Comparison {
    pub sides: Sides,
    pub subject: Subject,
    pub scroll: usize,
    /// Of the screen, as last drawn.
    pub height: usize,
}

pub struct Aligned {
    pub sides: Sides,
    pub pager: Pager,
    /// What the document was written for: the rows on show, and a column's width. None once it is stale.
    pub layout: Option<(Vec<RowId>, usize)>,
}

impl Sides {
    pub fn row(&self) -> RowId {
        self.rows[self.chosen]
    }

    pub fn act(&mut self, action: Action) {
        self.chosen = match action {
            Action::Left => self.chosen.saturating_sub(1),
            Action::Right => (self.chosen + 1).min(self.rows.len() - 1),
            _ => (self.chosen + 1) % self.rows.len(),
        };
    }

    /// The places of those on show, scrolled so that the chosen one is among them.
    pub fn window(&mut self, fitting: usize) -> std::ops::Range<usize> {
        let count = fitting.clamp(1, self.rows.len());
        self.first = self
            .first
            .clamp((self.chosen + 1).saturating_sub(count), self.chosen);
        self.first = self.first.min(self.rows.len() - count);
        self.first..self.first + count
    }
}

impl Comparison {
    pub fn new(rows: Vec<RowId>, chosen: Option<RowId>, column: usize) -> Self {
        Self {
            sides: Sides {
                chosen: rows
                    .iter()
                    .position(|&row| Some(row) == chosen)
                    .unwrap_or(0),
                rows,
                first: 0,
            },
            subject: Subject::Check(column),
            scroll: 0,
            height: 1,
        }
    }

    pub fn subjects(&self, run: &Run) -> Vec<Subject> {
        let speaks_to_one = |&&client: &&Client| {
            let dialects = &profile(client).dialects;
            self.sides
                .rows
                .iter()
                .any(|&row| dialects.contains(&run[row].dialect))
        };
        let mut subjects = vec![Subject::Outlook];
        subjects.extend((0..run.checks.len()).map(Subject::Check));
        subjects.extend(
            Client::VARIANTS
                .iter()
                .filter(speaks_to_one)
                .copied()
                .map(Subject::Client),
        );
        subjects.extend(Figure::VARIANTS.iter().copied().map(Subject::Figure));
        subjects.extend([Subject::Requests, Subject::Record]);
        subjects
    }

    pub fn act(&mut self, action: Action, run: &Run) {
        if matches!(action, Action::Left | Action::Right | Action::Pane) {
            return self.sides.act(action);
        }
        let subjects = self.subjects(run);
        let line = subjects.iter().position(|&each| each == self.subject);
        self.subject = subjects[moved(line.unwrap_or(0), action, subjects.len(), self.height)];
    }
}

impl Aligned {
    pub fn new(sides: Sides) -> Self {
        Self {
            sides,
            pager: Pager::default(),
            layout: None,
        }
    }

    pub fn act(&mut self, action: Action) {
        match action {
            Action::Pane => self.sides.act(action),
            Action::Offending => self.pager.show_offending(),
            _ => self.pager.act(action, &[]),
        }
    }
}
