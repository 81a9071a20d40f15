//! A cell that is open: which attempt and which request it shows, and how.

use std::sync::Arc;

use regex::Regex;

use super::chunks::{ChunkView, Form};
use super::exchange_list::{label, place_of};
use super::keymap::Action;
use super::pager::Pager;
use super::pages;
use crate::model::{Attempt, Chunk, RowId, Run};
use crate::verdict::Verdicts;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Pane {
    Explanation,
    #[default]
    Evidence,
}

#[derive(Default)]
pub struct OpenCell {
    pub row: RowId,
    pub column: usize,
    /// Counts on through the superseded attempts.
    pub attempt: usize,
    /// An index into the attempt's exchanges.
    pub request: usize,
    pub pane: Pane,
    pub explanation: Pager,
    pub evidence: Pager,
    /// Of an exchange of traffic, whose place changes as older ones are dropped.
    pub label: Option<String>,
    pub is_stale: bool,
    view: ChunkView,
    /// It has been seen with its verdict, so nothing moves it but the user.
    has_ended: bool,
}

impl OpenCell {
    /// At the attempt that decides the cell.
    pub fn new(run: &Run, row: RowId, column: usize) -> Self {
        let cell = &run[row].cells[column];
        let is_deciding = |each| {
            cell.deciding()
                .is_some_and(|deciding| Arc::ptr_eq(each, deciding))
        };
        Self::at(
            row,
            column,
            cell.attempts.iter().position(is_deciding).unwrap_or(0),
        )
    }

    pub fn at(row: RowId, column: usize, attempt: usize) -> Self {
        let mut open = Self {
            row,
            column,
            attempt,
            is_stale: true,
            ..Self::default()
        };
        open.evidence.is_following = true;
        open
    }

    /// Shows the other in the way that this one was being read.
    pub fn replace(&mut self, mut other: Self) {
        other.pane = self.pane;
        other.view.form = self.view.form;
        *self = other;
    }

    pub fn attempt<'a>(&self, run: &'a Run) -> Option<&'a Attempt> {
        let mut attempts = run[self.row].cells[self.column].every_attempt();
        attempts.nth(self.attempt).map(|attempt| &**attempt)
    }

    pub fn chunks<'a>(&self, run: &'a Run) -> &'a [Chunk] {
        let exchange = self
            .attempt(run)
            .and_then(|attempt| attempt.exchanges.get(self.request));
        exchange.map_or(&[], |exchange| &exchange.chunks)
    }

    pub fn form(&self) -> Form {
        self.view.form
    }

    pub fn pager(&mut self) -> &mut Pager {
        match self.pane {
            Pane::Explanation => &mut self.explanation,
            Pane::Evidence => &mut self.evidence,
        }
    }

    pub fn act(&mut self, action: Action, run: &Run) {
        let attempts = run[self.row].cells[self.column].every_attempt().count();
        match action {
            Action::Pane if self.pane == Pane::Evidence => self.pane = Pane::Explanation,
            Action::Pane => self.pane = Pane::Evidence,
            Action::PreviousAttempt if self.attempt > 0 => {
                self.replace(Self::at(self.row, self.column, self.attempt - 1));
            }
            Action::NextAttempt if self.attempt + 1 < attempts => {
                self.replace(Self::at(self.row, self.column, self.attempt + 1));
            }
            Action::PreviousRequest => self.show_request(self.request.saturating_sub(1), run),
            Action::NextRequest => self.show_request(self.request + 1, run),
            Action::Offending => {
                self.show_request(self.attempt(run).map_or(0, Attempt::telling_exchange), run);
            }
            Action::Follow => {
                self.evidence.is_following = !self.evidence.is_following;
                self.is_stale = true;
            }
            Action::Form => {
                self.view.form = self.view.form.next();
                self.show_request(self.request, run);
            }
            Action::Fold => {
                if let Some(node) = self.evidence.node_at_cursor() {
                    self.view.folds.toggle(node);
                    self.write_evidence(run);
                }
            }
            Action::FoldAll => {
                self.view.folds.toggle_all();
                self.evidence.keep_top_entry();
                self.write_evidence(run);
            }
            _ => {
                let chunks = self.chunks(run);
                self.pager().act(action, chunks);
            }
        }
    }

    /// At its offending chunk, or else at its top.
    pub fn show_request(&mut self, request: usize, run: &Run) {
        let requests = self
            .attempt(run)
            .map_or(0, |attempt| attempt.exchanges.len());
        if request >= requests {
            return;
        }
        self.request = request;
        self.view.folds.forget_nodes();
        self.evidence = self.pager_for(request, run);
        self.evidence.show_offending();
    }

    fn pager_for(&self, request: usize, run: &Run) -> Pager {
        let dialect = run[self.row].dialect;
        let evidence = |attempt| {
            Pager::new(pages::evidence(
                attempt,
                request,
                dialect,
                self.view.clone(),
            ))
        };
        self.attempt(run).map(evidence).unwrap_or_default()
    }

    fn write_evidence(&mut self, run: &Run) {
        self.evidence.document = self.pager_for(self.request, run).document;
    }

    /// In the evidence, a search goes on through the other requests, and around to this one.
    pub fn find_elsewhere(&mut self, run: &Run, query: &Regex, forwards: bool) -> bool {
        let exchanges = self
            .attempt(run)
            .map_or(&[][..], |attempt| &attempt.exchanges);
        let requests = exchanges.len();
        for step in 1..=requests {
            let request = (self.request + if forwards { step } else { requests - step }) % requests;
            let mut pager = self.pager_for(request, run);
            if pager.find_afresh(&exchanges[request].chunks, query, forwards) {
                self.request = request;
                self.evidence = pager;
                return true;
            }
        }
        false
    }

    pub fn refresh(&mut self, run: &Run, verdicts: &Verdicts) {
        if !std::mem::take(&mut self.is_stale) {
            return;
        }
        let cell = &run[self.row].cells[self.column];
        if let Some(place) = self
            .label
            .as_deref()
            .and_then(|label| place_of(label, cell))
        {
            self.attempt = place;
            return;
        }
        let Some(attempt) = self.attempt(run) else {
            return;
        };
        self.label = cell.traffic.is_some().then(|| label(attempt).into());
        let hint = verdicts.hint(run, self.row, self.column);
        self.explanation.document = pages::explanation(attempt, &cell.check, hint);
        let is_led = self.evidence.is_following && !self.has_ended;
        self.has_ended = attempt.status.is_some();
        if is_led && self.has_ended {
            self.request = attempt.telling_exchange();
        } else if is_led {
            self.request = attempt.exchanges.len().saturating_sub(1);
        }
        self.write_evidence(run);
        if is_led && self.has_ended {
            self.evidence.show_offending();
        }
    }
}
