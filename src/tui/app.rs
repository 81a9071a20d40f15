//! The dashboard's state, and how engine events change it.

use std::time::Instant;

use regex::Regex;
use tui_input::Input;

use super::document::Spot;
use super::keymap::Context;
use super::pager::Pager;
use super::pages;
use crate::checks::Suite;
use crate::engine::{Change, Session};
use crate::model::{Attempt, Cell, Client, Exchange, Run};
use crate::report::explanation::{TOOLS_ARE_SENT, word};
use crate::report::standing::Standings;

pub struct App {
    pub session: Session,
    pub(super) source: String,
    pub(super) standings: Standings,
    pub(super) grid: Grid,
    /// One open cell, or two side by side. None is the matrix.
    pub(super) open: Vec<OpenCell>,
    /// Which of the two panes of an open cell or comparison has the keys.
    pub(super) second_pane: bool,
    /// Shown in place of the rest.
    pub(super) page: Option<Page>,
    pub(super) prompt: Option<Input>,
    pub(super) query: Option<Regex>,
    pub(super) notice: Option<Notice>,

    pub(super) born: Instant,
}

/// How the matrix is being looked at.
#[derive(Default)]
pub struct Grid {
    pub cursor: Cursor,
    pub column: usize,
    pub sort: Sort,
    pub filter: String,
    pub client: Option<Client>,
    pub shows_ranking: bool,
    pub marks: Vec<usize>,
    /// The rows on show, in order. Derived, like the ranks.
    pub order: Vec<usize>,
    pub ranks: Vec<Option<usize>>,
    pub is_stale: bool,
    pub scroll: usize,
    pub height: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cursor {
    Row(usize),
    Server(usize),
}

impl Default for Cursor {
    fn default() -> Self {
        Self::Row(0)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Sort {
    #[default]
    Config,
    Rank,
    Speed,
    Name,
}

pub struct OpenCell {
    pub row: usize,
    /// Counts on through the superseded attempts.
    pub attempt: usize,
    pub explanation: Pager,
    pub evidence: Pager,
    pub is_stale: bool,
}

pub struct Page {
    pub topic: Topic,
    pub pager: Pager,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Help,
    Question(Suite),
    Server(usize),
}

pub struct Notice {
    pub text: String,
    pub is_trouble: bool,
}

impl Notice {
    pub fn done(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            is_trouble: false,
        }
    }

    pub fn trouble(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            is_trouble: true,
        }
    }
}

impl OpenCell {
    pub fn new(run: &Run, row: usize, column: usize) -> Self {
        let cell = &run.rows[row].cells[column];
        let deciding = cell.deciding().and_then(|deciding| {
            cell.attempts
                .iter()
                .position(|each| std::sync::Arc::ptr_eq(each, deciding))
        });
        Self::at(row, deciding.unwrap_or(0))
    }

    pub fn at(row: usize, attempt: usize) -> Self {
        let mut evidence = Pager::default();
        evidence.is_following = true;
        Self {
            row,
            attempt,
            explanation: Pager::default(),
            evidence,
            is_stale: true,
        }
    }

    pub fn attempt<'a>(&self, run: &'a Run, column: usize) -> Option<&'a Attempt> {
        run.rows[self.row].cells[column]
            .every_attempt()
            .nth(self.attempt)
            .map(|attempt| &**attempt)
    }

    pub fn exchanges<'a>(&self, run: &'a Run, column: usize) -> &'a [Exchange] {
        self.attempt(run, column)
            .map_or(&[], |attempt| &attempt.exchanges)
    }
}

impl App {
    pub fn new(session: Session, source: String) -> Self {
        Self {
            standings: Standings::of(&session.run),
            session,
            source,
            grid: Grid {
                is_stale: true,
                ..Grid::default()
            },
            open: Vec::new(),
            second_pane: false,
            page: None,
            prompt: None,
            query: None,
            notice: None,

            born: Instant::now(),
        }
    }

    pub fn start(&mut self) {
        if self.session.plan().starts_servers() && self.session.run.servers.is_empty() {
            self.notice = Some(Notice::done(format!(
                "Starting the MCP servers. {TOOLS_ARE_SENT}"
            )));
        }
        self.session.is_watched = true;
        self.session.start();
    }

    pub fn absorb(&mut self, change: Change) {
        match change {
            Change::Chunks => {}
            Change::Progress { row } => self
                .open
                .iter_mut()
                .for_each(|open| open.is_stale |= open.row == row),
            Change::Verdict { row, .. } => self.reassess(row),
            Change::Server(index) => {
                if let Some(page) = self
                    .page
                    .as_mut()
                    .filter(|page| page.topic == Topic::Server(index))
                {
                    page.pager.document = pages::server(&self.session.run.servers[index]);
                }
            }
        }
    }

    pub(super) fn reassess(&mut self, row: usize) {
        self.standings.update(&self.session.run, row);
        self.grid.is_stale = true;
        self.open
            .iter_mut()
            .for_each(|open| open.is_stale |= open.row == row);
    }

    pub(super) fn replace_session(&mut self, session: Session) {
        let source = std::mem::take(&mut self.source);
        *self = Self::new(session, source);
        self.start();
        self.notice = Some(Notice::done(
            "Reloaded. Rows that did not change keep their results.",
        ));
    }

    pub(super) fn context(&self) -> Context {
        match (&self.page, self.open.is_empty()) {
            (Some(_), _) => Context::Page,
            (None, true) => Context::Matrix,
            (None, false) => Context::Cell,
        }
    }

    /// The row that keys act on: the open one that has them, or the one under the cursor.
    pub(super) fn row(&self) -> Option<usize> {
        match (self.open.get(self.focused_cell()), self.grid.cursor) {
            (Some(open), _) => Some(open.row),
            (None, Cursor::Row(row)) if self.grid.order.contains(&row) => Some(row),
            _ => None,
        }
    }

    pub(super) fn cell(&self) -> Option<&Cell> {
        self.session.run.rows[self.row()?]
            .cells
            .get(self.grid.column)
    }

    pub(super) fn focused_cell(&self) -> usize {
        usize::from(self.second_pane && self.open.len() == 2)
    }

    /// Brings everything derived up to date. Once a frame, however many events came.
    pub(super) fn refresh(&mut self) {
        let (run, column, is_comparison) =
            (&self.session.run, self.grid.column, self.open.len() == 2);
        for open in self.open.iter_mut().filter(|open| open.is_stale) {
            open.is_stale = false;
            let Some(attempt) = open.attempt(run, column) else {
                continue;
            };
            let hint = self.standings.hint(run, open.row, column);
            open.explanation.document =
                pages::explanation(attempt, &run.rows[open.row].cells[column].check, hint);
            open.evidence.document = pages::evidence(attempt);
            if open.evidence.is_following && attempt.status.is_some() {
                // Beside another cell, the chunks are what is compared.
                let start = Spot {
                    section: usize::from(is_comparison),
                    entry: 0,
                };
                open.evidence
                    .show(open.evidence.document.offending.unwrap_or(start));
            }
        }
        if std::mem::take(&mut self.grid.is_stale) {
            self.arrange();
        }
    }

    fn arrange(&mut self) {
        let (grid, rows, standings) = (&mut self.grid, &self.session.run.rows, &self.standings);
        grid.ranks = standings.ranks(grid.client);
        let filter = grid.filter.trim().to_lowercase();
        let words: Vec<_> = filter.split_whitespace().collect();
        let matches = |index: usize, wanted: &str| {
            let row = &rows[index];
            let names = [
                row.name.to_lowercase(),
                row.model.to_lowercase(),
                row.dialect.to_string(),
                row.dialect.short().into(),
            ];
            let status = standings.rows[index]
                .status
                .map(|status| status.to_string());
            let flaky = row.cells.iter().filter(|cell| cell.is_flaky()).map(word);
            names.iter().any(|name| name.contains(wanted))
                || status
                    .into_iter()
                    .chain(flaky)
                    .any(|word| word.starts_with(wanted))
        };
        grid.order = (0..rows.len())
            .filter(|&row| {
                grid.ranks[row].is_some()
                    && (words.iter().all(|word| matches(row, word))
                        || standings.rows[row].outlook.to_string() == filter)
            })
            .collect();
        match grid.sort() {
            Sort::Config => {}
            Sort::Rank => grid.order.sort_by_key(|&row| grid.ranks[row]),
            Sort::Speed => grid
                .order
                .sort_by_key(|&row| standings.rows[row].speed.median_ms.unwrap_or(u32::MAX)),
            Sort::Name => grid
                .order
                .sort_by_cached_key(|&row| rows[row].name.to_lowercase()),
        }
        if matches!(grid.cursor, Cursor::Row(row) if !grid.order.contains(&row)) {
            grid.cursor = grid
                .order
                .first()
                .map_or(grid.cursor, |&row| Cursor::Row(row));
        }
    }
}

impl Grid {
    /// Asking for the ranking or for a client is asking for rank order, unless another was chosen.
    pub fn sort(&self) -> Sort {
        if self.sort == Sort::Config && (self.shows_ranking || self.client.is_some()) {
            Sort::Rank
        } else {
            self.sort
        }
    }
}
