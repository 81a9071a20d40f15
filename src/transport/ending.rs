//! Knows a reply that is complete though its connection stays open.

use std::time::{Duration, Instant};

use crate::model::{Header, header};
use crate::sse::{self, Ending, Splitter};

/// How long a relay may keep the connection open after its stream's last event.
const LINGER: Duration = Duration::from_millis(500);
/// The same where more may follow: usage after a finish reason, or another line after a line of JSON.
const LINGER_FOR_MORE: Duration = Duration::from_secs(3);

pub struct EndWatch {
    ending: fn(&[u8]) -> Option<Ending>,
    splitter: Splitter,
    state: State,
    plain: PlainBody,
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

/// Follows a body that may be one JSON object, and looks at each byte once.
enum PlainBody {
    NotBegun,
    Within {
        depth: usize,
        place: Place,
    },
    Closed {
        at: Instant,
        linger: Duration,
    },
    /// It is something else, or its headers say where it ends.
    Ignored,
}

#[derive(Clone, Copy)]
enum Place {
    Structure,
    String,
    Escape,
}

impl EndWatch {
    pub fn new(ending: fn(&[u8]) -> Option<Ending>) -> Self {
        Self {
            ending,
            splitter: Splitter::default(),
            state: State::Open,
            plain: PlainBody::NotBegun,
        }
    }

    pub fn see_headers(&mut self, headers: &[Header]) {
        let kind = header(headers, "content-type")
            .unwrap_or_default()
            .to_lowercase();
        let is_lines = kind.contains("ndjson") || kind.contains("jsonl");
        if is_lines || header(headers, "content-length").is_some() {
            self.plain = PlainBody::Ignored;
        }
    }

    /// Takes the next read of the body, and returns the events that it completes.
    pub fn see_body(&mut self, read: &[u8], at: Instant) -> Vec<u8> {
        self.plain.see(read, at);
        let events = self.splitter.push(read);
        self.see_events(&events, at);
        events
    }

    fn see_events(&mut self, events: &[u8], at: Instant) {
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

    /// When the reply was complete. Whatever befalls the connection after that is no failure.
    pub fn completed(&self) -> Option<Instant> {
        self.completion().map(|(at, _)| at)
    }

    /// When to stop reading. None while the reply is not complete.
    pub fn deadline(&self) -> Option<Instant> {
        self.completion().map(|(at, linger)| at + linger)
    }

    fn completion(&self) -> Option<(Instant, Duration)> {
        match (self.state, &self.plain) {
            (State::Ended(at), _) => Some((at, LINGER)),
            (State::Finishing(_, at), _) => Some((at, LINGER_FOR_MORE)),
            (_, &PlainBody::Closed { at, linger }) => Some((at, linger)),
            _ => None,
        }
    }
}

impl PlainBody {
    fn see(&mut self, read: &[u8], at: Instant) {
        for &byte in read {
            match self {
                Self::Ignored => return,
                Self::Within { depth, place } => {
                    match (*place, byte) {
                        (Place::Structure, b'{') => *depth += 1,
                        (Place::Structure, b'}') => *depth -= 1,
                        (Place::Structure, b'"') | (Place::Escape, _) => *place = Place::String,
                        (Place::String, b'"') => *place = Place::Structure,
                        (Place::String, b'\\') => *place = Place::Escape,
                        _ => {}
                    }
                    if *depth == 0 {
                        *self = Self::Closed { at, linger: LINGER };
                    }
                }
                Self::NotBegun if byte == b'{' => {
                    *self = Self::Within {
                        depth: 1,
                        place: Place::Structure,
                    };
                }
                Self::Closed { linger, .. } if byte == b'\n' => *linger = LINGER_FOR_MORE,
                _ if byte.is_ascii_whitespace() => {}
                _ => *self = Self::Ignored,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn linger(content_type: &str, body: &str) -> Option<Duration> {
        let at = Instant::now();
        let mut end = EndWatch::new(|_| None);
        end.see_headers(&[("content-type".into(), content_type.into())]);
        for read in body.as_bytes().chunks(1) {
            end.see_body(read, at);
        }
        end.deadline().map(|deadline| deadline - at)
    }

    #[test]
    fn a_plain_body_is_complete_only_while_it_is_one_object() {
        for (body, expected) in [
            (r#"{"a":{"b":"}\"}\\"}}"#, Some(LINGER)),
            (r#"{"a":{"b":"}\"}"}"#, None),
            ("\n\n {}", Some(LINGER)),
            ("{}\n", Some(LINGER_FOR_MORE)),
            ("{}\n{", None),
            ("{}\n{}\n", None),
            ("data: {}", None),
        ] {
            assert_eq!(linger("application/json", body), expected, "{body}");
        }
        assert_eq!(linger("application/x-ndjson", "{}\n"), None);
    }

    #[test]
    fn a_long_body_that_comes_byte_by_byte_is_followed_to_its_end() {
        let body = format!(r#"{{"a":"{}"}}"#, "}".repeat(300 << 10));
        assert_eq!(linger("application/json", &body), Some(LINGER));
    }
}
