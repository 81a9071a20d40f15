//! Finds an error in the catalogue.

pub(super) mod pattern;
mod spelling;
mod status;
mod topics;
mod unwrap;

use self::spelling::readings;
use self::topics::Fit;
use self::unwrap::{Unwrapped, html_title};
use super::catalogue::{Class, Entry, Scope, catalogue};
use crate::model::{Code, Fault, Finding};
use crate::text::excerpt;

const SEARCHED_BYTES: usize = 32 * 1024;
const QUOTED_BYTES: usize = 600;
const UNKNOWN: &str = "error-unknown";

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

/// An error, made ready to be searched.
struct Reading {
    /// The messages, unwrapped.
    text: String,
    searched: Vec<String>,
    /// The error status that came with it.
    given: Option<u16>,
    /// That, or else the one that it states.
    meant: Option<u16>,
}

/// The entries that match the error in a reply, best first.
pub(super) fn classify(error: &str, status: Option<u16>) -> Vec<(Finding, ApiError)> {
    let reading = Reading::new(error, status);
    let found = ranked(&reading.searched, reading.meant, Source::Reply).into_iter();
    found
        .map(|(code, entry)| {
            let error = ApiError {
                entry,
                text: reading.text.clone(),
                status: reading.given,
            };
            (entry.finding(code, reading.message()), error)
        })
        .collect()
}

/// Whether an entry knows this pasted text. Topics do not count, since prose fits them too.
pub fn is_catalogued(text: &str) -> bool {
    let is_known = |found: &Finding| !found.is(Fault::ErrorUnknown);
    match named_entry(text.trim()) {
        Some(found) => is_known(&found),
        None => is_known(&Reading::new(text, None).pasted_findings()[0]),
    }
}

/// Explains an error's text or a finding's code.
pub fn explain(text: &str, status: Option<u16>) -> Vec<Finding> {
    if let Some(found) = named_entry(text.trim()).or_else(|| topics::named(text.trim())) {
        return vec![found];
    }
    let reading = Reading::new(text, status);
    let mut findings = reading.pasted_findings();
    if let Some(better) = reading.general_finding(&findings[0]) {
        findings.retain(|found| !found.is(Fault::ErrorUnknown));
        findings.insert(0, better);
    }
    findings
}

fn named_entry(name: &str) -> Option<Finding> {
    let mut entries = catalogue().iter();
    let (code, entry) = entries.find(|(code, _)| code.as_str().eq_ignore_ascii_case(name))?;
    Some(entry.finding(code, entry.title.clone()))
}

fn entry(code: &str) -> (&'static Code, &'static Entry) {
    catalogue()
        .get_key_value(&Code::from(code.to_owned()))
        .expect("the tests reach every entry that is asked for by name")
}

impl Reading {
    fn new(error: &str, status: Option<u16>) -> Self {
        let error = excerpt(error.trim(), SEARCHED_BYTES);
        let unwrapped = Unwrapped::new(&error);
        let text = match html_title(&error) {
            Some(title) => format!("an HTML page: {title}"),
            None if unwrapped.messages.is_empty() => error.to_string(),
            None => unwrapped.messages.join(" · "),
        };
        let searched = readings(&[unwrapped.messages, unwrapped.labels].concat().join(" "));
        let given = status.filter(|&status| status >= 300);
        let meant = given
            .or(unwrapped.status)
            .or_else(|| status::stated(&searched[0]));
        Self {
            text,
            searched,
            given,
            meant,
        }
    }

    fn message(&self) -> String {
        let quoted = if self.text.is_empty() {
            "no message".into()
        } else {
            excerpt(&self.text, QUOTED_BYTES)
        };
        self.given.map_or_else(
            || quoted.to_string(),
            |status| format!("HTTP {status}: {quoted}"),
        )
    }

    fn pasted_findings(&self) -> Vec<Finding> {
        let found = ranked(&self.searched, self.meant, Source::Paste).into_iter();
        found
            .map(|(code, entry)| entry.finding(code, self.message()))
            .collect()
    }

    /// What can still be said of a paste when `best`, the catalogue's answer, names no cause.
    fn general_finding(&self, best: &Finding) -> Option<Finding> {
        if !topics::may_improve(&best.code) {
            return None;
        }
        let normalised = &self.searched[0];
        match topics::fit(normalised, best) {
            Fit::Better(topic) => Some(topic),
            Fit::None
                if best.is(Fault::ErrorUnknown)
                    && topics::gives_no_reason(&self.text, normalised) =>
            {
                let is_refusal =
                    matches!(self.meant, Some(400 | 422)) || normalised.contains("bad request");
                let (code, entry) = entry(if is_refusal {
                    "request-refused"
                } else {
                    "client-reason-withheld"
                });
                Some(entry.finding(code, self.message()))
            }
            Fit::None | Fit::Unhelpful => None,
        }
    }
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
        return vec![by_status.unwrap_or_else(|| entry(UNKNOWN))];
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
