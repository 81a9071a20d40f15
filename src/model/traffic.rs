//! The tally of a watched client's exchanges. Each is an attempt of the row's one cell, which keeps only some.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Attempt, CheckId, Client, Code, Status};

pub const TRAFFIC: CheckId = CheckId::new("traffic");

/// The latest of each kind, sound and faulty, beside the first with each deciding finding.
const KEPT: usize = 30;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Traffic {
    /// Who sent it, by the user agent.
    pub client: Option<Client>,
    pub sound: usize,
    pub failed: usize,
    /// Errors that say nothing of tool calling, such as an overload.
    pub inconclusive: usize,
    /// Cancelled, not judged, or a side request that found nothing. They count neither way.
    pub set_aside: usize,
    /// Sound replies to a request that ended with a tool's result.
    pub round_trips: usize,
    /// The findings that luck does not explain: those that are frequent, and those that are ongoing.
    pub repeated: Vec<Code>,
    /// The findings that have come three times since the last sound reply of their kind.
    pub ongoing: Vec<Code>,
    /// The median of the latest thousand streams.
    pub first_token_ms: Option<u32>,
    pub longest_silence_ms: Option<u32>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// None if the relay has never stated any.
    pub cached_tokens: Option<u64>,
}

impl Traffic {
    /// Those that count.
    pub fn exchanges(&self) -> usize {
        self.sound + self.failed + self.inconclusive
    }

    pub fn fault_rate(&self) -> Option<f64> {
        let all = self.exchanges();
        (all > 0).then(|| (all - self.sound) as f64 / all as f64)
    }

    pub fn cache_share(&self) -> Option<f64> {
        let cached = self.cached_tokens.filter(|_| self.input_tokens > 0)?;
        Some(cached as f64 / self.input_tokens as f64)
    }
}

/// Drops old exchanges, but never the evidence for a verdict.
pub(super) fn prune(attempts: &mut Vec<Arc<Attempt>>) {
    let is_faulty = |attempt: &Attempt| attempt.status.is_some_and(Status::is_problem);
    let faulty = attempts.iter().filter(|attempt| is_faulty(attempt)).count();
    // How many of each kind are this one or later: sound, and then faulty.
    let mut left = [attempts.len() - faulty, faulty];
    let mut seen = HashSet::new();
    attempts.retain(|attempt| {
        let left = &mut left[usize::from(is_faulty(attempt))];
        let is_recent = *left <= KEPT;
        *left -= 1;
        let problems = attempt
            .findings
            .iter()
            .filter(|found| found.status.is_problem());
        let firsts = problems
            .filter(|found| seen.insert(found.code.clone()))
            .count();
        is_recent || firsts > 0
    });
}
