//! Names the cause of a failed connection.

use std::error::Error;
use std::io;

use crate::model::{Fault, Observation};

/// How far a request had come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Connecting,
    ConnectingByProxy,
    Connected,
}

/// The libraries keep their causes' types private, so their wording is most of what there is to go on.
pub fn describe(error: &dyn Error, stage: Stage) -> Observation {
    let sources = || std::iter::successors(error.source(), |&cause| cause.source());
    // Windows has other words for it, in the user's language.
    let has_timed_out = sources()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::TimedOut);
    let causes: Vec<_> = sources().map(ToString::to_string).collect();
    let detail = if causes.is_empty() {
        error.to_string()
    } else {
        causes.join(": ")
    };
    let lower = detail.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    let fault = if says(&["too many open files"]) {
        Fault::OwnLimit
    } else if says(&["certificate", "tls", "corrupt message", "fatal alert"])
        && stage != Stage::Connected
    {
        Fault::TlsFailed
    } else if stage == Stage::Connected {
        Fault::ConnectionLost
    } else if stage == Stage::ConnectingByProxy {
        Fault::ProxyFailed
    } else if says(&["dns error"]) {
        Fault::DnsFailed
    } else if has_timed_out || says(&["timed out"]) {
        Fault::Timeout
    } else {
        Fault::ConnectionRefused
    };
    fault.observed(
        detail
            .trim_start_matches("client error (Connect): ")
            .trim_start_matches("client error (SendRequest): "),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_known_in_any_words() {
        let cause = io::Error::new(io::ErrorKind::TimedOut, "连接尝试失败");
        let error = anyhow::Error::new(cause).context("connecting");
        assert_eq!(describe(&*error, Stage::Connecting).fault, Fault::Timeout);
    }
}
