//! The limit on requests in flight that rows with one host and key share.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

/// Successes in a row after which a gate that backed off opens again by one step.
const RECOVERY: u32 = 16;

/// Backs off by making each request take more of the permits.
pub struct Limiter {
    permits: Semaphore,
    limit: u32,
    weight: AtomicU32,
    successes: AtomicU32,
    /// Makes a waiting request read the weight when its turn comes, not when it joins the queue.
    turnstile: Mutex<()>,
}

impl Limiter {
    pub fn new(limit: u32) -> Self {
        Self {
            permits: Semaphore::new(limit as usize),
            limit,
            weight: 1.into(),
            successes: 0.into(),
            turnstile: Mutex::new(()),
        }
    }

    pub async fn enter(&self) -> SemaphorePermit<'_> {
        let _turn = self.turnstile.lock().await;
        self.permits
            .acquire_many(self.weight.load(Relaxed))
            .await
            .expect("the semaphore is never closed")
    }

    pub fn observe(&self, status: Option<u16>) {
        let weight = self.weight.load(Relaxed);
        if status == Some(429) {
            self.successes.store(0, Relaxed);
            self.weight.store(self.limit.min(weight * 2), Relaxed);
        } else if self.successes.fetch_add(1, Relaxed) % RECOVERY == RECOVERY - 1 {
            self.weight.store(weight.div_ceil(2), Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn room(limiter: &Limiter) -> usize {
        std::iter::from_fn(|| limiter.enter().now_or_never())
            .collect::<Vec<_>>()
            .len()
    }

    #[test]
    fn a_429_halves_the_limit_and_successes_restore_it() {
        let limiter = Limiter::new(4);
        let mut seen = vec![room(&limiter)];
        for _ in 0..3 {
            limiter.observe(Some(429));
            seen.push(room(&limiter));
        }
        (0..2 * RECOVERY).for_each(|_| limiter.observe(Some(200)));
        seen.push(room(&limiter));
        assert_eq!(seen, [4, 2, 1, 1, 4]);
    }
}
