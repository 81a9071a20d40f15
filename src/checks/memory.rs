//! What the checks of one row share, so that a cause is investigated once.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::Check;
use super::step::{Failure, Step};
use crate::diagnose::blame::Case;
use crate::model::{CheckId, Code, Control};

/// What the core checks may spend on a row, controls included. A row that fails them runs little
/// else, so it costs no more than a sound one does on the full suite.
const CORE_BUDGET: usize = 18;

/// Forgotten whenever the user asks for more requests, since the relay may have changed.
pub struct Memory {
    /// The core checks share an entry, under None: they send the same tools, and meet the same causes.
    diagnoses: Mutex<HashMap<Option<CheckId>, Arc<tokio::sync::Mutex<Diagnoses>>>>,
    /// Those that luck can cause, and that have repeated. Whoever holds this is the one who confirms.
    pub(super) confirmed_warnings: tokio::sync::Mutex<HashSet<Code>>,
    core_requests: AtomicUsize,
    core_budget: usize,
}

/// Failures that repeated, with their controls. Whoever holds this is the one who investigates.
#[derive(Default)]
pub(super) struct Diagnoses(Vec<Diagnosis>);

struct Diagnosis {
    /// The core checks' steps differ only in their prompts, so they have none.
    label: Option<String>,
    is_first_turn: bool,
    case: Case,
}

impl Memory {
    pub fn new(attempts_per_cell: usize) -> Self {
        Self {
            diagnoses: Mutex::default(),
            confirmed_warnings: tokio::sync::Mutex::default(),
            core_requests: AtomicUsize::new(0),
            core_budget: CORE_BUDGET * attempts_per_cell,
        }
    }

    pub(super) fn diagnoses(&self, check: &Check) -> Arc<tokio::sync::Mutex<Diagnoses>> {
        let scope = (!check.is_core()).then(|| check.id.clone());
        self.diagnoses
            .lock()
            .expect("no holder panics")
            .entry(scope)
            .or_default()
            .clone()
    }

    pub(super) fn spend(&self, check: &Check, requests: usize) {
        if check.is_core() {
            self.core_requests.fetch_add(requests, Relaxed);
        }
    }

    pub(super) fn can_afford(&self, check: &Check, requests: usize) -> bool {
        !check.is_core() || self.core_requests.load(Relaxed) + requests <= self.core_budget
    }
}

impl Diagnoses {
    /// The controls that were run on the same failure.
    pub fn recall(&self, check: &Check, step: &Step, failure: &Failure) -> Option<&[Control]> {
        let new = Diagnosis::of(check, step, failure);
        let is_same = |known: &&Diagnosis| {
            let is_same_mode = known.case.context.streamed == new.case.context.streamed;
            known.case.finding.code == new.case.finding.code
                && known.label == new.label
                && known.is_first_turn == new.is_first_turn
                && (is_same_mode || !known.case.works_in_other_mode())
        };
        self.0
            .iter()
            .find(is_same)
            .map(|known| &known.case.controls[..])
    }

    pub fn remember(&mut self, check: &Check, step: &Step, failure: &Failure) {
        self.0.push(Diagnosis::of(check, step, failure));
    }
}

impl Diagnosis {
    fn of(check: &Check, step: &Step, failure: &Failure) -> Self {
        Self {
            label: (!check.is_core()).then(|| step.label.to_owned()),
            is_first_turn: step.conversation.turns.is_empty(),
            case: failure.case.clone(),
        }
    }
}
