//! Knows a reply that is complete though its connection stays open.

use std::time::{Duration, Instant};

use crate::sse::{self, Ending};

/// How long a relay may keep the connection open after its stream's last event.
const LINGER: Duration = Duration::from_millis(500);
/// The same after a finish reason, since usage may still follow.
const LINGER_FOR_USAGE: Duration = Duration::from_secs(3);

pub struct EndWatch {
    ending: fn(&[u8]) -> Option<Ending>,
    state: State,
}

#[derive(Clone, Copy)]
enum State {
    Open,
    /// A finish reason came, and this many events since. The last of them came at this time.
    Finishing(usize, Instant),
    /// Output went on after a finish reason, so only a last event counts.
    Careless,
    Ended(Instant),
}

impl EndWatch {
    pub fn new(ending: fn(&[u8]) -> Option<Ending>) -> Self {
        Self {
            ending,
            state: State::Open,
        }
    }

    pub fn see_events(&mut self, events: &[u8], at: Instant) {
        for data in sse::frames(events).filter_map(|frame| frame.data) {
            self.state = match (self.state, (self.ending)(&data)) {
                (State::Ended(_), _) => return,
                (_, Some(Ending::LastEvent)) => State::Ended(at),
                (State::Open, Some(Ending::FinishReason)) => State::Finishing(0, at),
                (State::Finishing(0, _), _) => State::Finishing(1, at),
                (State::Finishing(..), _) => State::Careless,
                (state, _) => state,
            };
        }
    }

    /// For a body that is one JSON object, and whose length the headers do not give.
    pub fn see_plain_body(&mut self, body: &[u8], at: Instant) {
        let may_be_whole = body.starts_with(b"{") && body.trim_ascii_end().ends_with(b"}");
        if may_be_whole && serde_json::from_slice::<serde::de::IgnoredAny>(body).is_ok() {
            self.state = State::Ended(at);
        }
    }

    /// When the reply was complete. Whatever befalls the connection after that is no failure.
    pub fn completed(&self) -> Option<Instant> {
        match self.state {
            State::Finishing(_, at) | State::Ended(at) => Some(at),
            State::Open | State::Careless => None,
        }
    }

    /// When to stop reading, given the request's own deadline.
    pub fn deadline(&self, deadline: Instant) -> Instant {
        match self.state {
            State::Finishing(_, at) => deadline.min(at + LINGER_FOR_USAGE),
            State::Ended(at) => deadline.min(at + LINGER),
            State::Open | State::Careless => deadline,
        }
    }
}
