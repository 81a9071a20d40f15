//! Asks each API for a few tokens from each model, the likeliest API first, within one budget.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use futures_util::future::join_all;

use super::{Listing, MOST_REQUESTS, Scout, judged};
use crate::config::Served;
use crate::diagnose::Class;
use crate::engine::retry::{self, LONGEST_WAIT, Setback};
use crate::model::Dialect::{self, Chat, Gemini, Messages, Responses};
use crate::model::{Adaptation, Conversation, Fault, OutputLimit, Status};

/// The least that the Responses API takes.
const OUTPUT_TOKENS: u32 = 16;
/// A relay may bar one API or model alone. This many in a row are about the key.
const MOST_BARRED: usize = 3;
/// Only an API that is there objects to one of these, and the checks adapt to that or explain it.
const OPTIONS: [&str; 6] = [
    "_tokens",
    "maxOutputTokens",
    "stream_options",
    "nstructions",
    "encrypted_content",
    "store",
];
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Discovered {
    pub served: Served,
    /// The models that no API was seen to serve, each with the reason.
    pub unserved: Vec<(String, String)>,
    pub requests: usize,
    met_rate_limit: bool,
}

struct Candidate<'a> {
    model: &'a str,
    /// Each with whether it has been tried once already.
    untried: VecDeque<(Dialect, bool)>,
    served: Vec<Dialect>,
    reason: Option<String>,
}

enum Outcome {
    Served,
    Refused,
    /// The relay has no such path, whatever the model.
    NoSuchApi,
    /// The key is refused.
    Barred,
    OtherAuth(Adaptation),
    /// By a rate limit, for this long.
    Limited(Duration),
    Busy,
}

impl Scout {
    pub async fn probe(&self, models: &[String], listing: &Listing) -> Discovered {
        let mut candidates: Vec<_> = models
            .iter()
            .map(|model| self.candidate(model, listing))
            .collect();
        // Gemini's rows would not find that style by themselves.
        let dialects = [Chat, Messages, Responses].into_iter();
        let mut auth: HashMap<_, _> = dialects
            .filter_map(|dialect| Some((dialect, listing.auth?)))
            .collect();
        let budget = MOST_REQUESTS.saturating_sub(listing.tries);
        let mut requests = 0;
        let mut barred = Vec::new();
        // Whether anything has come but a refusal of the key.
        let mut was_admitted = false;
        // Once a rate limit is met, requests go one at a time and this far apart.
        let mut spacing = None;
        while requests < budget
            && (was_admitted || barred.len() < MOST_BARRED || !barred.contains(&Chat))
        {
            let width = spacing.map_or(self.rows[0].concurrency as usize, |_| 1);
            let round = next_round(&mut candidates, width.min(budget - requests));
            if round.is_empty() {
                break;
            }
            tokio::time::sleep(spacing.unwrap_or_default()).await;
            spacing = spacing.map(|spacing| spacing.min(PAUSE));
            requests += round.len();
            let asking = round.iter().map(|&(index, dialect, _)| {
                self.ask(
                    candidates[index].model,
                    dialect,
                    auth.get(&dialect).copied(),
                )
            });
            for ((outcome, reason), (index, dialect, is_retry)) in
                join_all(asking).await.into_iter().zip(round)
            {
                let candidate = &mut candidates[index];
                was_admitted |= !matches!(outcome, Outcome::OtherAuth(_) | Outcome::Barred);
                match outcome {
                    Outcome::Served => candidate.served.push(dialect),
                    Outcome::OtherAuth(other) if !is_retry => {
                        auth.insert(dialect, other);
                        candidate.untried.push_front((dialect, true));
                    }
                    Outcome::OtherAuth(_) | Outcome::Barred => barred.push(dialect),
                    Outcome::Limited(wait) if !is_retry => {
                        spacing = spacing.max(Some(wait.max(PAUSE)));
                        candidate.untried.push_front((dialect, true));
                    }
                    Outcome::Busy if !is_retry => candidate.untried.push_back((dialect, true)),
                    _ => {}
                }
                if !matches!(outcome, Outcome::Served) {
                    candidate.reason.get_or_insert(reason);
                }
                if matches!(outcome, Outcome::NoSuchApi) {
                    for each in &mut candidates {
                        each.untried.retain(|&(untried, _)| untried != dialect);
                    }
                }
            }
        }
        Discovered {
            met_rate_limit: spacing.is_some(),
            ..discovered(candidates, requests)
        }
    }

    fn candidate<'a>(&self, model: &'a str, listing: &Listing) -> Candidate<'a> {
        let listed = listing.models.iter().find(|each| each.name == model);
        let mut order = listed
            .map(|listed| listed.dialects.clone())
            .unwrap_or_default();
        let name = model.to_lowercase();
        let own_apis = [("claude", Messages), ("gpt", Responses), ("gemini", Gemini)];
        order.extend(
            own_apis
                .iter()
                .filter(|(family, _)| name.contains(family))
                .map(|(_, dialect)| dialect),
        );
        order.extend([Chat, Messages, Responses, Gemini]);
        let mut untried = VecDeque::new();
        for dialect in order {
            if !untried.contains(&(dialect, false))
                && self.rows.iter().any(|row| row.dialect == dialect)
            {
                untried.push_back((dialect, false));
            }
        }
        Candidate {
            model,
            untried,
            served: Vec::new(),
            reason: None,
        }
    }

    async fn ask(
        &self,
        model: &str,
        dialect: Dialect,
        auth: Option<Adaptation>,
    ) -> (Outcome, String) {
        let endpoint = self.endpoint(dialect, |row| row.model = model.into());
        let endpoint = endpoint.expect("only the rows' dialects are tried");
        let mut conversation = Conversation::new("Say OK.", Vec::new());
        conversation.limit = OutputLimit::Exactly(OUTPUT_TOKENS);
        let prepared = endpoint.prepare(&conversation, auth.as_slice());
        let capture = self.send(&endpoint, prepared).await;
        let judgement = judged(&capture, dialect);
        let first = judgement.findings.first();
        let reason = first.map(|found| self.reason(found)).unwrap_or_default();
        if let Some(setback) = retry::setback(&capture, &judgement) {
            let wait = retry::asked_wait(&capture)
                .unwrap_or(PAUSE)
                .min(LONGEST_WAIT);
            let outcome = if setback == Setback::RateLimit {
                Outcome::Limited(wait)
            } else {
                Outcome::Busy
            };
            return (outcome, reason);
        }
        let Some(error) = &judgement.error else {
            let is_no_reply = first.is_some_and(|found| {
                let is_untested =
                    found.status == Status::Inconclusive && !found.is(Fault::TokenLimit);
                is_untested || found.is(Fault::WrongDialectReply) || found.is(Fault::Empty200)
            });
            // A reply that is broken is for the checks to explain.
            let has_begun = judgement.reply.finish.is_some() || !judgement.reply.text.is_empty();
            return (
                if has_begun || !is_no_reply {
                    Outcome::Served
                } else {
                    Outcome::Refused
                },
                reason,
            );
        };
        let entry = &error.entry;
        let changes_request = |&other: &Adaptation| {
            matches!(other, Adaptation::BearerAuth | Adaptation::ApiKeyAuth)
                && endpoint.prepare(&conversation, &[other])
                    != endpoint.prepare(&conversation, auth.as_slice())
        };
        let outcome = match entry.adapt.iter().copied().find(changes_request) {
            Some(other) => Outcome::OtherAuth(other),
            None if entry.class == Class::OutputLimit => Outcome::Served,
            None if entry.class.may_be_content()
                && OPTIONS.iter().any(|option| error.text.contains(option)) =>
            {
                Outcome::Served
            }
            None if entry.class == Class::Model => Outcome::Refused,
            // Gemini has the model in its path, and some relays answer so for one model alone.
            None if first.is_some_and(|found| found.code.as_str() == "url-wrong")
                && reason.contains("Invalid URL")
                && dialect != Gemini =>
            {
                Outcome::NoSuchApi
            }
            None if capture.status == Some(401) => Outcome::Barred,
            None => Outcome::Refused,
        };
        (outcome, reason)
    }
}

/// One request for each of the models that most need one: its place, its API, and whether that is a retry.
fn next_round(candidates: &mut [Candidate], most: usize) -> Vec<(usize, Dialect, bool)> {
    let mut order: Vec<_> = (0..candidates.len())
        .filter(|&index| !candidates[index].untried.is_empty())
        .collect();
    order.sort_by_key(|&index| {
        std::cmp::Reverse((
            candidates[index].untried.len(),
            candidates[index].served.is_empty(),
        ))
    });
    let take = |index: usize| {
        let (dialect, is_retry) = candidates[index].untried.pop_front()?;
        Some((index, dialect, is_retry))
    };
    order.into_iter().take(most).filter_map(take).collect()
}

fn discovered(candidates: Vec<Candidate>, requests: usize) -> Discovered {
    let mut discovered = Discovered {
        requests,
        ..Discovered::default()
    };
    for candidate in candidates {
        let model = candidate.model.to_owned();
        if candidate.served.is_empty() {
            let reason = candidate
                .reason
                .unwrap_or("The search ended before its turn.".into());
            discovered.unserved.push((model, reason));
        } else {
            discovered.served.insert(model, candidate.served);
        }
    }
    discovered
}

impl Discovered {
    /// One line for each model.
    pub fn lines(&self) -> Vec<String> {
        let served = self
            .served
            .iter()
            .map(|(model, dialects)| format!("{model}: {}", crate::text::list(dialects)));
        let unserved = self
            .unserved
            .iter()
            .map(|(model, reason)| format!("{model}: not served. {reason}"));
        let limit = self.met_rate_limit.then(|| {
            "A rate limit used up some of the requests, so further APIs may serve these.".into()
        });
        served.chain(unserved).chain(limit).collect()
    }
}
