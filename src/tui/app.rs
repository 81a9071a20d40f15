//! The dashboard's state, and how the engine's events change it. Each part of the screen has a type of
//! its own, which sees only what it needs; `update` hands keys to them.

use std::path::PathBuf;
use std::time::Instant;

use regex::Regex;
use tui_input::Input;

use super::adding::Adding;
use super::comparison::Subject;
use super::grid::{Cursor, Grid};
use super::keymap::Context;
use super::mouse::Targets;
use super::page::Page;
use super::pager::Pager;
use super::progress::Progress;
use super::screen::Screen;
use crate::engine::Session;
use crate::model::{Cell, Change, Chunk, RowId};
use crate::verdict::Verdicts;
use crate::verdict::record::Records;
use crate::wording::TOOLS_ARE_SENT;

pub struct App {
    pub session: Session,
    /// Where the rows came from, for the title.
    pub(super) source: String,
    pub(super) verdicts: Verdicts,
    pub(super) grid: Grid,
    pub(super) screen: Screen,
    /// The screens that lead to it.
    pub(super) behind: Vec<Screen>,
    pub(super) targets: Targets,
    /// The terminal has the mouse, for selecting text.
    pub(super) is_mouse_released: bool,
    pub(super) progress: Option<Progress>,
    /// Shown over the screen, which is still there when it closes.
    pub(super) page: Option<Page>,
    /// A filter or a search that is being typed.
    pub(super) prompt: Option<Input>,
    pub(super) query: Option<Regex>,
    pub(super) notice: Option<Notice>,
    /// The cursor among a watch's lines for starting a client.
    pub(super) invitation: usize,
    /// Takes the whole screen, and every key.
    pub(super) adding: Option<Adding>,
    pub(super) has_added: bool,
    /// The file to which relays may be added.
    pub(super) config: Option<PathBuf>,
    pub(super) records: Records,
    pub(super) born: Instant,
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

impl App {
    pub fn new(session: Session, source: String) -> Self {
        Self {
            verdicts: Verdicts::of(&session.run),
            grid: Grid::new(&session.run),
            session,
            source,
            screen: Screen::Matrix,
            behind: Vec::new(),
            targets: Targets::default(),
            is_mouse_released: false,
            progress: None,
            page: None,
            prompt: None,
            query: None,
            notice: None,
            invitation: 0,
            adding: None,
            has_added: false,
            config: None,
            records: Records::default(),
            born: Instant::now(),
        }
    }

    /// Starts whatever has not run.
    pub fn start(&mut self) {
        let Some((scheduler, run)) = self.session.live() else {
            return;
        };
        if scheduler.plan().starts_servers() && run.servers.is_empty() {
            self.notice = Some(Notice::done(format!(
                "Starting the MCP servers. {TOOLS_ARE_SENT}"
            )));
        }
        scheduler.shows_chunks_live = true;
        scheduler.start(run);
        self.absorb(Change::Layout);
    }

    pub fn absorb(&mut self, change: Change) {
        let run = &self.session.run;
        match change {
            Change::Chunks | Change::Waiting { .. } => {}
            Change::Layout => {
                self.verdicts = Verdicts::of(run);
                self.grid.is_stale = true;
            }
            Change::Progress { row } => self.screen.mark_stale(row),
            Change::Verdict { row, .. } => {
                self.verdicts.update(run, row);
                self.grid.is_stale |= self.grid.follows_verdicts();
                self.screen.mark_stale(row);
            }
            Change::Server(index) => {
                if let Some(page) = &mut self.page {
                    page.update_server(index, run);
                }
            }
        }
    }

    /// Brings everything derived up to date. Once a frame, however many events came.
    pub(super) fn refresh(&mut self) {
        let run = &self.session.run;
        match &mut self.screen {
            Screen::Cell(open) => open.refresh(run, &self.verdicts),
            Screen::Comparison(comparison) if let Subject::Check(column) = comparison.subject => {
                self.grid.column = column;
            }
            _ => {}
        }
        self.grid.refresh(run, &self.verdicts);
    }

    pub(super) fn context(&self) -> Context {
        match self.page {
            Some(_) => Context::Page,
            None => self.screen.context(),
        }
    }

    /// The pager that has the keys, with the chunks that it shows.
    pub(super) fn pager(&mut self) -> Option<(&mut Pager, &[Chunk])> {
        match &mut self.page {
            Some(page) => Some((&mut page.pager, &[])),
            None => self.screen.pager(&self.session.run),
        }
    }

    pub(super) fn complain(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice::trouble(text));
    }

    /// The row that keys act on: the open one that has them, or the one under the cursor.
    pub(super) fn row(&self) -> Option<RowId> {
        self.screen.row().or(self.grid.row())
    }

    pub(super) fn cell(&self) -> Option<&Cell> {
        self.session.run[self.row()?].cells.get(self.grid.column)
    }

    pub(super) fn server(&self) -> Option<usize> {
        match (&self.screen, self.grid.cursor) {
            (Screen::Matrix, Cursor::Server(index)) => Some(index),
            _ => None,
        }
    }
}
