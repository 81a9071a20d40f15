//! Keys that scroll and search an open cell or a page.

use regex::RegexBuilder;

use crate::model::Exchange;
use crate::tui::app::{App, Notice, OpenCell};
use crate::tui::document::Spot;
use crate::tui::keymap::Action;
use crate::tui::pager::Pager;

impl App {
    /// The pager that has the keys, with the exchanges that it shows.
    pub(super) fn pane(&mut self) -> Option<(&mut Pager, &[Exchange])> {
        let (focused, on_explanation) = (
            self.focused_cell(),
            self.open.len() == 1 && !self.second_pane,
        );
        if let Some(page) = &mut self.page {
            return Some((&mut page.pager, &[]));
        }
        let open = self.open.get_mut(focused)?;
        let exchanges = open.exchanges(&self.session.run, self.grid.column);
        Some((
            if on_explanation {
                &mut open.explanation
            } else {
                &mut open.evidence
            },
            exchanges,
        ))
    }

    pub(super) fn act_in_text(&mut self, action: Action) {
        match action {
            Action::Back if self.page.is_some() => self.page = None,
            Action::Back => self.open.clear(),
            Action::Pane => self.second_pane = !self.second_pane,
            Action::NextMatch | Action::PreviousMatch => self.find(action == Action::NextMatch),
            Action::PreviousAttempt | Action::NextAttempt => {
                self.turn_attempt(if action == Action::NextAttempt { 1 } else { -1 })
            }
            Action::Follow => self
                .open
                .iter_mut()
                .for_each(|open| open.evidence.is_following = !open.evidence.is_following),
            Action::Offending => {
                for evidence in self.open.iter_mut().map(|open| &mut open.evidence) {
                    evidence
                        .document
                        .offending
                        .into_iter()
                        .for_each(|spot| evidence.show(spot));
                }
            }
            _ => self.scroll(action),
        }
    }

    fn scroll(&mut self, action: Action) {
        let Some((pager, exchanges)) = self.pane() else {
            return;
        };
        let page = pager.height.saturating_sub(1).max(1) as isize;
        pager.forget_match();
        match action {
            Action::Up => pager.scroll(exchanges, -1),
            Action::Down => pager.scroll(exchanges, 1),
            Action::PageUp => pager.scroll(exchanges, -page),
            Action::PageDown => pager.scroll(exchanges, page),
            Action::Top => pager.show(Spot::default()),
            Action::Bottom => pager.is_following = true,
            _ => {}
        }
    }

    fn turn_attempt(&mut self, by: isize) {
        let (focused, attempts) = (
            self.focused_cell(),
            self.cell().map_or(0, |cell| cell.every_attempt().count()),
        );
        let Some(open) = self.open.get_mut(focused) else {
            return;
        };
        if let Some(attempt) = open
            .attempt
            .checked_add_signed(by)
            .filter(|&attempt| attempt < attempts)
        {
            *open = OpenCell::at(open.row, attempt);
        }
    }

    pub(super) fn search(&mut self, words: &str) {
        self.query = RegexBuilder::new(&regex::escape(words))
            .case_insensitive(true)
            .build()
            .ok()
            .filter(|_| !words.is_empty());
        self.pane()
            .into_iter()
            .for_each(|(pager, _)| pager.forget_match());
        self.find(true);
    }

    fn find(&mut self, forwards: bool) {
        let Some(query) = self.query.clone() else {
            return;
        };
        if self
            .pane()
            .is_some_and(|(pager, exchanges)| !pager.find(exchanges, &query, forwards))
        {
            self.notice = Some(Notice::trouble("No match in this pane."));
        }
    }
}
