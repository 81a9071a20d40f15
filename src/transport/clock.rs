//! A clock that stands still while the process is suspended, so that Ctrl-Z times no relay out.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

static SUSPENDED: Mutex<Duration> = Mutex::new(Duration::ZERO);

pub fn now() -> Instant {
    let suspended = SUSPENDED.lock().unwrap_or_else(PoisonError::into_inner);
    Instant::now() - *suspended
}

/// The time from `start` to `end`, which is none if they came the other way round.
pub fn milliseconds(start: Instant, end: Instant) -> u32 {
    let elapsed = end.duration_since(start);
    elapsed.as_millis().try_into().unwrap_or(u32::MAX)
}

/// Other threads that wake first wait here to read the clock, until the pause has been counted.
#[cfg(unix)]
pub fn stand_still(suspend: impl FnOnce()) {
    let mut suspended = SUSPENDED.lock().unwrap_or_else(PoisonError::into_inner);
    let started = Instant::now();
    suspend();
    *suspended += started.elapsed();
}
