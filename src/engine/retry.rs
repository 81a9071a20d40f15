//! Which failures pass by themselves, and how long the relay asks us to wait.

use std::time::Duration;

use jiff::Timestamp;

use crate::diagnose::{Class, Judgement};
use crate::model::{Capture, Fault};

pub const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setback {
    RateLimit,
    /// An overload or a server's error, whatever status it came with.
    Server,
    Connection,
}

pub fn setback(capture: &Capture, judgement: &Judgement) -> Option<Setback> {
    if capture.header("x-should-retry") == Some("false") {
        return None;
    }
    if let Some(error) = &judgement.error {
        return match error.entry.class {
            Class::RateLimit => Some(Setback::RateLimit),
            _ => error.entry.transient.then_some(Setback::Server),
        };
    }
    let first = judgement.findings.first()?;
    let is_passing = [
        Fault::ConnectionRefused,
        Fault::ConnectionLost,
        Fault::OwnLimit,
    ]
    .iter()
    .any(|&fault| first.is(fault));
    is_passing.then_some(Setback::Connection)
}

/// From the headers, or from the body of one of Google's errors.
pub fn asked_wait(capture: &Capture) -> Option<Duration> {
    let number = |text: &str| {
        text.trim()
            .parse::<f64>()
            .ok()
            .filter(|number| *number >= 0.0)
    };
    let until = |date: &str| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new()
            .parse_timestamp(date)
            .ok()?;
        Some(date.duration_since(Timestamp::now()).as_secs_f64().max(0.0))
    };
    let in_body = || {
        let body = String::from_utf8_lossy(&capture.body);
        number(
            body.split_once("\"retryDelay\"")?
                .1
                .split('"')
                .nth(1)?
                .strip_suffix('s')?,
        )
    };
    let in_milliseconds = capture
        .header("retry-after-ms")
        .and_then(number)
        .map(|ms| ms / 1000.0);
    let in_seconds = || {
        capture
            .header("retry-after")
            .and_then(|text| number(text).or_else(|| until(text)))
    };
    let seconds = in_milliseconds.or_else(in_seconds).or_else(in_body)?;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}
