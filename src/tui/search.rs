//! Typing a filter or a search, and going from match to match.

use crossterm::event::{Event, KeyCode, KeyEvent};
use regex::RegexBuilder;
use tui_input::backend::crossterm::EventHandler;

use super::app::App;
use super::keymap::Context;
use super::open_cell::Pane;
use super::screen::Screen;

impl App {
    pub(super) fn type_in(&mut self, key: KeyEvent) {
        let Some(mut input) = self.prompt.take() else {
            return;
        };
        if key.code == KeyCode::Esc {
            input.reset();
        } else {
            input.handle_event(&Event::Key(key));
        }
        if self.context() == Context::Matrix {
            self.grid.set_filter(input.value());
        } else if key.code == KeyCode::Enter {
            self.search(input.value());
        }
        if !matches!(key.code, KeyCode::Enter | KeyCode::Esc) {
            self.prompt = Some(input);
        }
    }

    fn search(&mut self, words: &str) {
        let query = RegexBuilder::new(&regex::escape(words))
            .case_insensitive(true)
            .build();
        self.query = query.ok().filter(|_| !words.is_empty());
        if let Some((pager, _)) = self.pager() {
            pager.forget_match();
        }
        self.find(true);
    }

    pub(super) fn find(&mut self, forwards: bool) {
        let Some(query) = self.query.clone() else {
            return;
        };
        if self
            .pager()
            .is_some_and(|(pager, chunks)| pager.find(chunks, &query, forwards))
        {
            return;
        }
        let is_found = match (&self.page, &mut self.screen) {
            (None, Screen::Cell(open)) if open.pane == Pane::Evidence => {
                open.find_elsewhere(&self.session.run, &query, forwards)
            }
            _ => self
                .pager()
                .is_some_and(|(pager, chunks)| pager.find_afresh(chunks, &query, forwards)),
        };
        if !is_found {
            self.complain("No match in this pane.");
        }
    }
}
