//! The gate that rows with one host and key share. It limits the requests in flight, and a rate limit
//! pauses all of them.

use std::time::Duration;

use tokio::sync::{Mutex, Semaphore, SemaphorePermit, watch};
use tokio::time::{Instant, sleep_until};

/// Where the relay names no wait. They add up to just over the minute that most limits count in.
const PAUSES: [Duration; 4] = [
    Duration::from_secs(1),
    Duration::from_secs(4),
    Duration::from_secs(12),
    Duration::from_secs(45),
];
/// After pauses this long with no success, waiting is not what the limit wants.
const PATIENCE: Duration = Duration::from_secs(62);
/// Successes after which a gate that has narrowed lets twice as many through.
const RECOVERY: u32 = 4;

/// Narrows by making each request take more of the permits.
pub struct Limiter {
    permits: Semaphore,
    limit: u32,
    state: watch::Sender<State>,
    /// Makes a waiting request read the weight when its turn comes, not when it joins the queue.
    turnstile: Mutex<()>,
}

#[derive(Clone, Copy, Default)]
struct State {
    paused_until: Option<Instant>,
    /// Tells requests that set out before the last pause, whose refusals are no news.
    pauses: u64,
    /// Pauses since the last success, and their length.
    streak: usize,
    waited: Duration,
    weight: u32,
    successes: u32,
}

/// The right to send one request.
pub struct Turn<'a> {
    limiter: &'a Limiter,
    pauses: u64,
    _permit: SemaphorePermit<'a>,
}

impl Limiter {
    pub fn new(limit: u32) -> Self {
        Self {
            permits: Semaphore::new(limit as usize),
            limit,
            state: watch::Sender::new(State {
                weight: 1,
                ..State::default()
            }),
            turnstile: Mutex::new(()),
        }
    }

    /// Tells `on_pause` how long each pause is that holds this request back.
    pub async fn enter(&self, on_pause: impl Fn(Duration)) -> Turn<'_> {
        let mut changes = self.state.subscribe();
        loop {
            let state = *changes.borrow_and_update();
            if let Some(until) = state.paused_until.filter(|&until| until > Instant::now()) {
                on_pause(until - Instant::now());
                sleep_until(until).await;
                continue;
            }
            let acquire = async {
                let _first_in_line = self.turnstile.lock().await;
                let weight = self.state.borrow().weight;
                self.permits
                    .acquire_many(weight)
                    .await
                    .expect("the semaphore is never closed")
            };
            tokio::select! {
                biased;
                _ = changes.changed() => {}
                permit = acquire => return Turn { limiter: self, pauses: state.pauses, _permit: permit },
            }
        }
    }

    /// Goes up with each success, so a request can tell whether others are getting through.
    pub fn successes(&self) -> u32 {
        self.state.borrow().successes
    }
}

impl Turn<'_> {
    pub fn succeeded(self) {
        // Waiting requests need to hear only of pauses.
        self.limiter.state.send_if_modified(|state| {
            state.successes += 1;
            state.streak = 0;
            state.waited = Duration::ZERO;
            if state.successes % RECOVERY == 0 {
                state.weight = state.weight.div_ceil(2);
            }
            false
        });
    }

    /// Pauses the gate, for as long as the relay asked if it did. Returns whether waiting is worth it.
    pub fn was_limited(self, asked: Option<Duration>) -> bool {
        let now = Instant::now();
        let mut is_worth_it = true;
        self.limiter.state.send_modify(|state| {
            if state
                .paused_until
                .is_some_and(|until| now > until + PATIENCE)
            {
                state.streak = 0;
                state.waited = Duration::ZERO;
            }
            if self.pauses < state.pauses {
                state.paused_until = state.paused_until.max(asked.map(|asked| now + asked));
            } else if state.waited >= PATIENCE {
                is_worth_it = false;
            } else {
                let pause = asked.unwrap_or(PAUSES[state.streak.min(PAUSES.len() - 1)]);
                let limit = self.limiter.limit;
                // Once a pause has not helped, a single request finds out whether the next one has.
                state.weight = if state.streak == 0 {
                    limit.min(state.weight * 2)
                } else {
                    limit
                };
                state.paused_until = Some(now + pause);
                state.pauses += 1;
                state.streak += 1;
                state.waited += pause;
            }
        });
        is_worth_it
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn room(limiter: &Limiter) -> usize {
        std::iter::from_fn(|| limiter.enter(drop).now_or_never())
            .collect::<Vec<_>>()
            .len()
    }

    #[tokio::test(start_paused = true)]
    async fn rate_limits_pause_and_narrow_the_gate_and_successes_open_it() {
        let limiter = Limiter::new(4);
        let started = Instant::now();
        let mut seen = Vec::new();
        while limiter.enter(drop).await.was_limited(None) {
            assert_eq!(room(&limiter), 0);
            drop(limiter.enter(drop).await);
            seen.push((started.elapsed().as_secs(), room(&limiter)));
        }
        assert_eq!(seen, [(1, 2), (5, 1), (17, 1), (62, 1)]);
        for _ in 0..2 * RECOVERY {
            limiter.enter(drop).await.succeeded();
        }
        assert_eq!(room(&limiter), 4);
    }
}
