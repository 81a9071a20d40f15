//! Finds an error in the catalogue.

pub(super) mod pattern;
mod spelling;
mod status;
mod unwrap;

use self::spelling::readings;
use self::unwrap::{Unwrapped, html_title};
use super::catalogue::{Class, Entry, Scope, catalogue};
use crate::model::{Code, Fault, Finding};
use crate::text::excerpt;

const SEARCHED_BYTES: usize = 32 * 1024;
const QUOTED_BYTES: usize = 600;

/// An error in place of a reply.
#[derive(Clone)]
pub struct ApiError {
    pub entry: &'static Entry,
    /// The messages, unwrapped.
    pub text: String,
    /// None for an error inside a success.
    pub status: Option<u16>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    /// The body of a relay's reply.
    Reply,
    /// Whatever a person copied, which may be the words of a client or an MCP server.
    Paste,
}

/// The entries that match the error in a reply, best first.
pub(super) fn classify(error: &str, status: Option<u16>) -> Vec<(Finding, ApiError)> {
    place(error, status, Source::Reply)
}

/// Explains an error's text or a finding's code.
pub fn explain(text: &str, status: Option<u16>) -> Vec<Finding> {
    match catalogue()
        .iter()
        .find(|(code, _)| code.as_str().eq_ignore_ascii_case(text.trim()))
    {
        Some((code, entry)) => vec![entry.finding(code, entry.title.clone())],
        None => place(text, status, Source::Paste)
            .into_iter()
            .map(|(finding, _)| finding)
            .collect(),
    }
}

fn place(error: &str, status: Option<u16>, source: Source) -> Vec<(Finding, ApiError)> {
    let error = excerpt(error.trim(), SEARCHED_BYTES);
    let unwrapped = Unwrapped::new(&error);
    let text = match html_title(&error) {
        Some(title) => format!("an HTML page: {title}"),
        None if unwrapped.messages.is_empty() => error.to_string(),
        None => unwrapped.messages.join(" · "),
    };
    let searched = readings(&[unwrapped.messages, unwrapped.labels].concat().join(" "));

    let status = status.filter(|&status| status >= 300);
    let meant = status
        .or(unwrapped.status)
        .or_else(|| status::stated(&searched[0]));
    let quoted = if text.is_empty() {
        "no message".into()
    } else {
        excerpt(&text, QUOTED_BYTES)
    };
    let message = status.map_or_else(
        || quoted.to_string(),
        |status| format!("HTTP {status}: {quoted}"),
    );
    let found = ranked(&searched, meant, source).into_iter();
    found
        .map(|(code, entry)| {
            (
                entry.finding(code, message.clone()),
                ApiError {
                    entry,
                    text: text.clone(),
                    status,
                },
            )
        })
        .collect()
}

/// Never empty. Text decides before status, since relays rewrite statuses.
fn ranked(
    readings: &[String],
    status: Option<u16>,
    source: Source,
) -> Vec<(&'static Code, &'static Entry)> {
    let applies = |entry: &Entry| match entry.scope {
        Scope::Any => true,
        Scope::Success => status.is_none(),
        Scope::ServerError => status.is_some_and(|status| status >= 500),
        Scope::Pasted => source == Source::Paste,
        Scope::PastedRefusal => source == Source::Paste && matches!(status, Some(400 | 422)),
    };
    let mut matches: Vec<_> = catalogue()
        .iter()
        .filter(|(_, entry)| applies(entry) && readings.iter().any(|text| entry.matches(text)))
        .collect();

    // "401 Unauthorized" only spells out the status, so a cause beside it comes first.
    let bare = status::without_phrases(&readings[0]);
    if bare != readings[0]
        && let Some(index) = matches.iter().position(|(_, entry)| entry.matches(&bare))
        && matches[index].1.class != Class::Opaque
    {
        matches[..=index].rotate_right(1);
    }

    let by_status = catalogue()
        .iter()
        .find(|(_, entry)| status.is_some_and(|status| entry.statuses.contains(&status)));
    let Some((_, best)) = matches.first() else {
        let unknown = || catalogue().get_key_value(&Code::from(Fault::ErrorUnknown));
        return by_status.or_else(unknown).into_iter().collect();
    };
    // Under a vague text these two still tell. A 401 or a 404 may be the upstream's, and not the user's.
    let telling =
        by_status.filter(|(_, entry)| matches!(entry.class, Class::RateLimit | Class::BodySize));
    if let Some(telling) = telling.filter(|_| best.class == Class::Opaque) {
        matches.retain(|(code, _)| *code != telling.0);
        matches.insert(0, telling);
    }
    matches
}
