//! Chooses a few models from a long list, by typing part of a name.

use crossterm::event::{Event, KeyCode, KeyEvent};
use indexmap::IndexSet;
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use crate::engine::discovery::{Listing, MOST_MODELS};

pub struct Picker {
    pub listing: Listing,
    pub input: Input,
    pub chosen: IndexSet<String>,
    /// The names that match, the best first. What was typed comes last, in case the list lacks it.
    pub shown: Vec<String>,
    pub cursor: usize,
    /// Whether `chosen` is the user's own, and not only our suggestion.
    is_own_choice: bool,
    lower_case: Vec<String>,
}

impl Picker {
    pub fn new(listing: Listing, suggested: Vec<String>) -> Self {
        let mut picker = Self {
            lower_case: listing
                .models
                .iter()
                .map(|model| model.name.to_lowercase())
                .collect(),
            listing,
            input: Input::default(),
            chosen: suggested.into_iter().collect(),
            shown: Vec::new(),
            cursor: 0,
            is_own_choice: false,
        };
        picker.search();
        picker
    }

    pub fn press(&mut self, key: KeyEvent) {
        const PAGE: usize = 10;
        let last = self.shown.len().saturating_sub(1);
        match key.code {
            KeyCode::Up => self.cursor = self.cursor.saturating_sub(1),
            KeyCode::Down => self.cursor = (self.cursor + 1).min(last),
            KeyCode::PageUp => self.cursor = self.cursor.saturating_sub(PAGE),
            KeyCode::PageDown => self.cursor = (self.cursor + PAGE).min(last),
            KeyCode::Char(' ') | KeyCode::Tab => self.toggle(),
            _ => {
                if self
                    .input
                    .handle_event(&Event::Key(key))
                    .is_some_and(|change| change.value)
                {
                    self.search();
                }
            }
        }
    }

    pub fn paste(&mut self, name: &str) {
        for c in name.chars() {
            self.input.handle(InputRequest::InsertChar(c));
        }
        self.search();
    }

    fn toggle(&mut self) {
        let Some(name) = self.shown.get(self.cursor) else {
            return;
        };
        self.is_own_choice = true;
        if !self.chosen.shift_remove(name) && self.chosen.len() < MOST_MODELS {
            self.chosen.insert(name.clone());
        }
    }

    /// What Enter would test. Someone who has searched and marked nothing means the one that they found.
    pub fn choice(&self) -> Vec<String> {
        let has_searched = !self.input.value().is_empty() && !self.is_own_choice;
        if has_searched || self.chosen.is_empty() {
            return self.shown.get(self.cursor).cloned().into_iter().collect();
        }
        self.chosen.iter().cloned().collect()
    }

    fn search(&mut self) {
        let typed = self.input.value().trim();
        let wanted = typed.to_lowercase();
        let names = self.listing.models.iter().map(|model| &model.name);
        let mut shown: IndexSet<&str> = IndexSet::new();
        if typed.is_empty() {
            shown.extend(self.chosen.iter().chain(names).map(String::as_str));
        } else {
            let scored = names.zip(&self.lower_case).filter_map(|(name, lower)| {
                Some((distance(&wanted, lower)?, name.len(), name.as_str()))
            });
            let mut matches: Vec<_> = scored.collect();
            matches.sort_unstable();
            shown.extend(matches.into_iter().map(|(.., name)| name).chain([typed]));
        }
        self.shown = shown.into_iter().map(String::from).collect();
        self.cursor = 0;
    }
}

/// How many gaps it takes to find the typed characters in a name, in order. None if they are not there.
fn distance(typed: &str, name: &str) -> Option<usize> {
    if name.contains(typed) {
        return Some(0);
    }
    let mut rest = name.chars();
    let mut gaps = 1;
    for wanted in typed.chars() {
        gaps += usize::from(rest.position(|c| c == wanted)? > 0);
    }
    Some(gaps)
}
