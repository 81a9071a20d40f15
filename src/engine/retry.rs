//! Which failures are sent again, and after how long. A failure of tool calling never is.

use std::time::Duration;

use jiff::Timestamp;

use crate::diagnose::Judgement;
use crate::model::{Capture, Fault, Role};

const MOST_RETRIES: u32 = 2;
const STALE_WITHIN_MS: u32 = 1_000;
const FIRST_WAIT: Duration = Duration::from_millis(500);
pub const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// How long to wait before sending again. It may be longer than we are willing to wait.
pub fn wait(
    capture: &Capture,
    judgement: &Judgement,
    role: Role,
    retries: u32,
) -> Option<Duration> {
    let is_passing = match (capture.status, &judgement.refusal) {
        (Some(408 | 409 | 429), Some(refusal)) => refusal.entry.transient,
        // A control is often sent to see whether a server error repeats.
        (Some(500..600), Some(refusal)) => refusal.entry.transient && role == Role::Test,
        (None, _) => capture
            .failure
            .as_ref()
            .is_some_and(|seen| match seen.fault {
                Fault::ConnectionRefused | Fault::OwnLimit => true,
                // A kept connection that the relay closed as we reused it is our doing.
                Fault::ConnectionLost => capture.total_ms < STALE_WITHIN_MS,
                _ => false,
            }),
        _ => false,
    };
    let is_allowed =
        is_passing && retries < MOST_RETRIES && capture.header("x-should-retry") != Some("false");
    is_allowed.then(|| asked_wait(capture).unwrap_or(FIRST_WAIT * 2u32.pow(retries)))
}

fn asked_wait(capture: &Capture) -> Option<Duration> {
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
    let seconds = (capture
        .header("retry-after-ms")
        .and_then(number)
        .map(|ms| ms / 1000.0))
    .or_else(|| {
        capture
            .header("retry-after")
            .and_then(|text| number(text).or_else(|| until(text)))
    })
    .or_else(in_body)?;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}
