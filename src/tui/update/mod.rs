//! What each key does. Whatever needs I/O comes back as an [`Effect`].

mod matrix;
mod reading;
mod running;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use super::app::{App, Notice, OpenCell, Page, Topic};
use super::keymap::{self, Action, Context};
use super::pager::Pager;
use super::{Exit, pages};
use crate::model::Status;
use crate::report::bug;

pub enum Effect {
    Exit(Exit),
    Suspend,
    Copy(String),
    Export,
    SaveBugReport { relay: String, text: String },
    Reload,
}

/// A filter or a search is a few words.
const LONGEST_PASTE: usize = 200;

impl App {
    pub fn press(&mut self, key: KeyEvent) -> Option<Effect> {
        self.refresh();
        self.notice = None;
        let is_chord = key
            .modifiers
            .intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        if is_chord && key.code == KeyCode::Char('c') {
            return Some(Effect::Exit(Exit::Interrupted));
        }
        if key.modifiers == KeyModifiers::CONTROL && key.code == KeyCode::Char('z') {
            return Some(Effect::Suspend);
        }
        if self.prompt.is_some() {
            self.type_in(key);
            return None;
        }
        if let Some(Topic::Question(suite)) = self.topic() {
            self.answer(suite, if is_chord { KeyCode::Esc } else { key.code });
            return None;
        }
        self.act(keymap::action(self.context(), key.code).filter(|_| !is_chord)?)
    }

    /// A paste is text for the filter or the search, or else nothing.
    pub fn paste(&mut self, text: &str) {
        if matches!(self.topic(), Some(Topic::Question(_))) {
            self.page = None;
        }
        let Some(input) = &mut self.prompt else {
            self.notice = Some(Notice::trouble(
                "The pasted text was ignored. To filter or search, press / first.",
            ));
            return;
        };
        for c in text.trim().chars().take(LONGEST_PASTE) {
            input.handle(InputRequest::InsertChar(if c.is_control() {
                ' '
            } else {
                c
            }));
        }
        let typed = input.value().to_owned();
        if self.context() == Context::Matrix {
            self.grid.filter = typed;
            self.grid.is_stale = true;
        }
    }

    /// Whether these keys can do no more than fill in the prompt and close it.
    pub(super) fn is_typing(&self, keys: &[KeyEvent]) -> bool {
        let closes = |key: &KeyEvent| matches!(key.code, KeyCode::Enter | KeyCode::Esc);
        self.prompt.is_some() && !keys.iter().rev().skip(1).any(closes)
    }

    pub(super) fn has_effect(&self, key: KeyEvent) -> bool {
        self.prompt.is_none()
            && keymap::action(self.context(), key.code).is_some_and(Action::has_effect)
    }

    pub(super) fn topic(&self) -> Option<Topic> {
        self.page.as_ref().map(|page| page.topic)
    }

    fn act(&mut self, action: Action) -> Option<Effect> {
        match action {
            Action::Quit => return Some(Effect::Exit(Exit::Quit)),
            Action::Export => return Some(Effect::Export),
            Action::BugReport => return self.bug_report(),
            Action::Copy => return self.copy(),
            Action::Help if self.topic() == Some(Topic::Help) => self.page = None,
            Action::Help => {
                self.page = Some(Page {
                    topic: Topic::Help,
                    pager: Pager::new(pages::help()),
                })
            }
            Action::Search => self.prompt = Some(Input::default()),
            Action::Filter => self.prompt = Some(Input::new(self.grid.filter.clone())),
            Action::Left | Action::Right => {
                let last = self.session.run.checks().count().saturating_sub(1);
                let column = self
                    .grid
                    .column
                    .saturating_add_signed(if action == Action::Left { -1 } else { 1 })
                    .min(last);
                self.grid.column = column;
                self.open
                    .iter_mut()
                    .for_each(|open| *open = OpenCell::new(&self.session.run, open.row, column));
            }
            Action::Rerun
            | Action::RerunRow
            | Action::Repeat
            | Action::FullSuite
            | Action::Mcp
            | Action::Reload => {
                return self.spend(action);
            }
            _ if self.context() == Context::Matrix => self.act_in_matrix(action),
            _ => self.act_in_text(action),
        }
        None
    }

    fn type_in(&mut self, key: KeyEvent) {
        let Some(mut input) = self.prompt.take() else {
            return;
        };
        match key.code {
            KeyCode::Esc => input.reset(),
            _ => _ = input.handle_event(&Event::Key(key)),
        }
        if self.context() == Context::Matrix {
            (self.grid.filter, self.grid.is_stale) = (input.value().into(), true);
        } else if key.code == KeyCode::Enter {
            self.search(input.value());
        }
        self.prompt = (!matches!(key.code, KeyCode::Enter | KeyCode::Esc)).then_some(input);
    }

    fn bug_report(&mut self) -> Option<Effect> {
        let (run, cell) = (&self.session.run, self.cell()?);
        let row = &run.rows[self.row()?];
        let open = self
            .open
            .get(self.focused_cell())
            .and_then(|open| open.attempt(run, self.grid.column));
        let attempt = open.or(cell.deciding().map(|attempt| &**attempt))?;
        if attempt.status.is_some_and(Status::is_problem) {
            return Some(Effect::SaveBugReport {
                relay: row.name.clone(),
                text: bug::render(row, cell, attempt),
            });
        }
        let failed = row
            .cells
            .iter()
            .find(|cell| cell.status().is_some_and(Status::is_problem));
        let pointer = failed.map_or(String::new(), |cell| {
            format!(" Move to this row's {} cell.", cell.check)
        });
        self.notice = Some(Notice::trouble(format!(
            "This cell has nothing to report.{pointer}"
        )));
        None
    }

    fn copy(&mut self) -> Option<Effect> {
        let (what, text) = match self.pane() {
            Some((pager, exchanges)) => ("this pane", pager.text(exchanges).to_plain()),
            None => self.matrix_clipping()?,
        };
        self.notice = Some(Notice::done(format!(
            "Sent {what} to the terminal's clipboard."
        )));
        Some(Effect::Copy(text))
    }
}
