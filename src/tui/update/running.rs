//! Keys that send requests.

use std::time::{Duration, Instant};

use super::Effect;
use crate::checks::{self, Suite};
use crate::report::standing::Standings;
use crate::tui::app::{App, Cursor, Notice, OpenCell, Page, Topic};
use crate::tui::keymap::Action;
use crate::tui::pager::Pager;
use crate::tui::pages;

/// The same key again within this time is a key held down. Requests cost money, so it counts once.
const HELD: Duration = Duration::from_millis(150);

impl App {
    pub(super) fn spend(&mut self, action: Action) -> Option<Effect> {
        let press = (action, self.grid.cursor, self.grid.column);
        let last = self.last_costly.replace((action, press.1, press.2, Instant::now()));
        if last.is_some_and(|(action, cursor, column, at)| {
            (action, cursor, column) == press && at.elapsed() < HELD
        }) {
            return None;
        }
        if !self.session.is_live() {
            self.notice =
                Some(Notice::trouble("This is a saved run. It holds no keys, so nothing can be sent."));
            return None;
        }
        match (action, self.row(), self.grid.cursor) {
            (Action::Reload, ..) => return Some(Effect::Reload),
            (Action::FullSuite, ..) => self.ask(Suite::Full),
            (Action::Mcp, ..) => self.ask(Suite::Mcp),
            (_, Some(row), _) => self.run_again(action, row),
            (Action::Rerun, None, Cursor::Server(place)) => self.session.start_server(place),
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
        let newest = self.session.run.rows[row].cells[self.grid.column].attempts.len() - 1;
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
        } else if suite == Suite::Mcp && self.session.server_targets().is_empty() {
            self.notice = Some(Notice::trouble("The config has no [[mcp_server]]."));
        } else {
            self.page = Some(Page {
                topic: Topic::Question(suite),
                pager: Pager::new(pages::question(suite, &self.session)),
            });
        }
    }

    pub(super) fn add_suite(&mut self, suite: Suite) {
        self.session.add_suite(suite);
        (self.standings, self.grid.is_stale) = (Standings::of(&self.session.run), true);
    }
}
