//! How far the running checks have come, and how long they may still take.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::checks;
use crate::model::{Attempt, Cell, Run};

/// The pace of fewer replies says too little.
const FEWEST_REPLIES: usize = 3;

/// From when something starts to run until nothing does.
pub struct Progress {
    pub finished_cells: usize,
    pub cells: usize,
    began: Instant,
    last_reply: Instant,
    replies_before: usize,
    replies: usize,
    requests_left: usize,
}

impl Progress {
    /// None while nothing runs.
    pub fn after(earlier: Option<Self>, run: &Run) -> Option<Self> {
        if !run.cells().any(Cell::is_running) {
            return None;
        }
        let now = Instant::now();
        let attempts = run.cells().flat_map(Cell::every_attempt);
        let replies = attempts.map(|attempt| replies(attempt)).sum();
        let is_finished = |cell: &&Cell| !cell.attempts.is_empty() && !cell.is_running();
        let mut progress = Self {
            finished_cells: run.cells().filter(is_finished).count(),
            cells: run.rows.len() * run.checks.len(),
            began: now,
            last_reply: now,
            replies_before: replies,
            replies,
            requests_left: run.cells().map(requests_left).sum(),
        };
        if let Some(earlier) = earlier {
            progress.began = earlier.began;
            progress.replies_before = earlier.replies_before;
            if earlier.replies == replies {
                progress.last_reply = earlier.last_reply;
            }
        }
        Some(progress)
    }

    /// At the pace so far. A relay that has been silent for a time may well be so for as long again.
    pub fn time_left(&self) -> Option<Duration> {
        let replies = self.replies.saturating_sub(self.replies_before);
        (replies >= FEWEST_REPLIES).then(|| {
            let at_pace = self
                .began
                .elapsed()
                .mul_f64(self.requests_left as f64 / replies as f64);
            at_pace.max(self.last_reply.elapsed())
        })
    }
}

fn replies(attempt: &Attempt) -> usize {
    attempt
        .exchanges
        .iter()
        .filter(|exchange| exchange.total_ms.is_some())
        .count()
}

fn requests_left(cell: &Cell) -> usize {
    let usual = || checks::find(&cell.check).map_or(1, |check| check.requests);
    if cell.attempts.is_empty() {
        return usual();
    }
    let running = cell
        .attempts
        .iter()
        .filter(|attempt| attempt.status.is_none());
    running
        .map(|attempt| usual().saturating_sub(replies(attempt)).max(1))
        .sum()
}

/// The whole seconds for which a rate limit still holds one of these cells back.
pub fn rate_limit_wait<'a>(cells: impl Iterator<Item = &'a Cell>) -> Option<u64> {
    let attempts = cells.flat_map(|cell| &cell.attempts);
    let until = attempts.filter_map(|attempt| attempt.waits_until).max()?;
    let seconds = until.duration_since(Timestamp::now()).as_secs_f64().ceil();
    (seconds > 0.0).then_some(seconds as u64)
}
