//! Bisects a refused request to the parts that are refused.

use std::sync::Arc;

use super::probe::Probe;
use super::step::{Failure, anything};
use crate::model::{Control, Conversation, Experiment, Outcome, Reading};
use crate::text::count;

/// Each costs a search, and whoever refuses this many refuses more.
const MOST_CULPRITS: usize = 3;

type Build = dyn Fn(&[usize]) -> Conversation + Send + Sync;

/// The parts of a request that is accepted with none of them.
#[derive(Clone)]
pub struct Parts {
    pub each: Vec<Part>,
    /// The request with the parts at these places.
    pub build: Arc<Build>,
}

#[derive(Clone)]
pub struct Part {
    /// Fails if this part is refused. One that is `Only` must be refused by itself too.
    pub experiment: Experiment,
    /// By which an error may name it.
    pub words: Vec<&'static str>,
}

/// A failed control for each culprit, and then [`Experiment::TheRest`].
pub async fn narrow(probe: &Probe<'_>, parts: &Parts, failure: &Failure) -> Vec<Control> {
    let mut search = Search {
        probe,
        parts,
        failure,
        controls: Vec::new(),
    };
    let outcome = search.run().await.unwrap_or(Outcome::Untested);
    if !search.controls.is_empty() {
        let rest = Control::new(Experiment::TheRest, outcome, Reading::Once);
        search.controls.push(rest);
    }
    search.controls
}

struct Search<'a> {
    probe: &'a Probe<'a>,
    parts: &'a Parts,
    failure: &'a Failure,
    controls: Vec<Control>,
}

impl Search<'_> {
    /// What became of the request without its culprits. None if the search could not go on.
    async fn run(&mut self) -> Option<Outcome> {
        let error = self.failure.error_text();
        let is_named = |place: usize| {
            let words = &self.parts.each[place].words;
            words.iter().any(|word| error.contains(word))
        };
        let mut rest: Vec<_> = (0..self.parts.each.len()).collect();
        rest.sort_by_key(|&place| !is_named(place));
        // The first `accepted` of the rest are accepted together, and the first `refused` are not.
        let mut accepted = 0;
        while self.controls.len() < MOST_CULPRITS {
            let mut refused = rest.len();
            while refused - accepted > 1 {
                let middle = if is_named(rest[accepted]) {
                    accepted + 1
                } else {
                    accepted.midpoint(refused)
                };
                if self.is_refused(&rest[..middle]).await? {
                    refused = middle;
                } else {
                    accepted = middle;
                }
            }
            let culprit = rest.remove(accepted);
            let experiment = self.parts.each[culprit].experiment.clone();
            let must_stand_alone = accepted > 0 && matches!(experiment, Experiment::Only(_));
            if must_stand_alone && !self.is_refused(&[culprit]).await? {
                return None;
            }
            let reading = Reading::Finding(self.failure.case.finding.code.clone());
            self.controls
                .push(Control::new(experiment, Outcome::Fails, reading));
            if rest.len() == accepted || !self.is_refused(&rest).await? {
                return Some(Outcome::Works);
            }
        }
        Some(Outcome::Fails)
    }

    async fn is_refused(&self, places: &[usize]) -> Option<bool> {
        let label = match places {
            [only] => self.parts.each[*only].experiment.to_string(),
            _ => format!(
                "with {} of {}",
                places.len(),
                count(self.parts.each.len(), "part")
            ),
        };
        let conversation = (self.parts.build)(places);
        match self.probe.send(&label, conversation, &anything).await {
            Ok(_) => Some(false),
            Err(other) if other.is_like(self.failure) => Some(true),
            Err(other) => other.is_telling().then(|| other.case.is_refusal()),
        }
    }
}
