//! Keys that send requests.

use crossterm::event::KeyCode;

use super::Effect;
use crate::checks::{self, Suite};
use crate::mcp::Detail;
use crate::report::standing::Standings;
use crate::tui::app::{App, Cursor, Notice, OpenCell, Page, Topic};
use crate::tui::keymap::Action;
use crate::tui::pager::Pager;
use crate::tui::pages;

impl App {
    pub(super) fn spend(&mut self, action: Action) -> Option<Effect> {
        if !self.session.is_live() {
            self.notice = Some(Notice::trouble(
                "This is a saved run. It holds no keys, so nothing can be sent.",
            ));
            return None;
        }
        match (action, self.row(), self.grid.cursor) {
            (Action::Reload, ..) => return Some(Effect::Reload),
            (Action::FullSuite, ..) => self.ask(Suite::Full),
            (Action::Mcp, ..) => self.ask(Suite::Mcp),
            (_, Some(row), _) => self.run_again(action, row),
            (Action::Rerun, None, Cursor::Server(index)) => self.session.start_server(index),
            _ => {}
        }
        None
    }

    fn run_again(&mut self, action: Action, row: usize) {
        let whole_row = 0..self.session.run.rows[row].cells.len();
        match action {
            Action::Rerun => self.session.rerun(row, self.grid.column),
            Action::RerunRow => whole_row.for_each(|column| self.session.rerun(row, column)),
            _ => whole_row.for_each(|column| self.session.add_attempts(row, column, 1)),
        }
        let newest = self.session.run.rows[row].cells[self.grid.column]
            .attempts
            .len()
            - 1;
        self.open
            .iter_mut()
            .filter(|open| open.row == row)
            .for_each(|open| *open = OpenCell::at(row, newest));
        self.reassess(row);
    }

    fn ask(&mut self, suite: Suite) {
        let planned = &self.session.plan().checks;
        if checks::of_suite(suite).all(|check| planned.iter().any(|each| each.id == check.id)) {
            self.notice = Some(Notice::done("Those checks are in the matrix already."));
        } else if suite == Suite::Mcp && self.session.servers().is_empty() {
            self.notice = Some(Notice::trouble("The config has no [[mcp_server]]."));
        } else {
            self.show_question(suite, Detail::Outline);
        }
    }

    fn show_question(&mut self, suite: Suite, detail: Detail) {
        let pager = Pager::new(pages::question(suite, &self.session, detail));
        self.page = Some(Page {
            topic: Topic::Question(suite),
            pager,
        });
    }

    /// Only `y` to a question that has been on screen agrees. Any key that does not help to read it dismisses it.
    pub(super) fn answer(&mut self, suite: Suite, key: KeyCode) {
        let Some(Page { pager, .. }) = &self.page else {
            return;
        };
        let was_seen = pager.height > 0;
        let is_long = was_seen && pager.is_longer_than_screen();
        match key {
            KeyCode::Char('y' | 'Y') if was_seen => {
                self.page = None;
                self.add_suite(suite);
            }
            KeyCode::Tab if suite == Suite::Mcp => self.show_question(suite, Detail::Whole),
            KeyCode::Up if is_long => self.act_in_text(Action::Up),
            KeyCode::Down if is_long => self.act_in_text(Action::Down),
            KeyCode::PageUp if is_long => self.act_in_text(Action::PageUp),
            KeyCode::PageDown if is_long => self.act_in_text(Action::PageDown),
            _ => self.page = None,
        }
    }

    fn add_suite(&mut self, suite: Suite) {
        self.session.add_suite(suite);
        (self.standings, self.grid.is_stale) = (Standings::of(&self.session.run), true);
    }
}
