//! Turns each copy into an attempt of its row's cell, with every key in it masked.

use indexmap::{IndexMap, IndexSet};
use url::Url;

use super::tally::Tally;
use super::{WatchedRelay, outline};
use crate::config::without_credentials;
use crate::diagnose::history_remark;
use crate::engine::evidence::{self, Allowance};
use crate::engine::hearing::{Heard, dialect_of, hear, path_of};
use crate::model::{Attempt, Dialect, Header, Row, Traffic, sort_findings};
use crate::proxy::Overheard;
use crate::redact::{Redactor, Secrets, is_secret_field, is_secret_name};
use crate::text::excerpt;

/// Any further models share one row for each relay and dialect.
const MOST_ROWS: usize = 32;
/// A client that rotates its token would otherwise fill the memory with old ones.
const MOST_KEYS: usize = 16;

pub enum Entry {
    /// A request for no model's reply, in a few words.
    Side(String),
    Exchange {
        row: usize,
        new_row: Option<Row>,
        attempt: Box<Attempt>,
        traffic: Box<Traffic>,
    },
}

pub struct Clerk {
    relays: Vec<WatchedRelay>,
    keeps_content: bool,
    /// By the relay's name, the model and the dialect, in the order of the run's rows.
    tallies: IndexMap<(String, String, Dialect), Tally>,
    configured: Secrets,
    /// The keys that requests have carried, the latest last.
    seen: IndexSet<Header>,
    /// What else may be a key in the latest request. It may as well be an id, so it is not remembered.
    suspects: Vec<Header>,
    redactor: Redactor,
    room: Allowance,
}

impl Clerk {
    pub fn new(relays: Vec<WatchedRelay>, configured: Secrets, keeps_content: bool) -> Self {
        Self {
            relays,
            keeps_content,
            tallies: IndexMap::new(),
            redactor: Redactor::new(configured.clone()),
            configured,
            seen: IndexSet::new(),
            suspects: Vec::new(),
            room: Allowance::default(),
        }
    }

    pub fn enter(&mut self, relay: usize, overheard: Overheard) -> Entry {
        let Some(dialect) = dialect_of(&overheard) else {
            self.learn_keys(&overheard.url, &overheard.headers, "");
            let status = overheard
                .reply
                .status
                .map_or("no reply".into(), |status| format!("HTTP {status}"));
            let url = self.redactor.text(path_of(&overheard.url));
            return Entry::Side(format!(
                "{} {} ({status})",
                overheard.method,
                excerpt(&url, 200)
            ));
        };
        let heard = hear(overheard, dialect);
        self.learn_keys(&heard.url, &heard.headers, &heard.facts.model);
        let relay = &self.relays[relay];
        let mut key = (
            relay.name.clone(),
            excerpt(&self.redactor.text(&heard.facts.model), 100).into_owned(),
            dialect,
        );
        if key.1.is_empty() {
            key.1 = "(model not known)".into();
        }
        if self.tallies.len() >= MOST_ROWS && !self.tallies.contains_key(&key) {
            key.1 = "(other models)".into();
        }
        let new_row = (!self.tallies.contains_key(&key)).then(|| Row {
            name: key.0.clone(),
            model: key.1.clone(),
            dialect,
            base_url: self.redactor.text(&base_url(&heard)),
            key_env: relay.key_env.clone(),
            cells: Vec::new(),
        });
        let number = self.tallies.get(&key).map_or(0, Tally::requests) + 1;
        let attempt = self.attempt(number, &heard);
        let entry = self.tallies.entry(key);
        let row = entry.index();
        Entry::Exchange {
            row,
            new_row,
            traffic: Box::new(entry.or_default().add(&heard, &attempt.exchanges[0])),
            attempt: Box::new(attempt),
        }
    }

    fn learn_keys(&mut self, url: &str, headers: &[Header], model: &str) {
        let url = Url::parse(url).ok();
        let query = url.iter().flat_map(|url| url.query_pairs().into_owned());
        let fields = headers.iter().cloned().chain(query);
        let (keys, mut suspects): (Vec<_>, Vec<_>) = fields
            .filter(|(name, value)| is_secret_field(name, value) && !name.contains("idempotency"))
            .partition(|(name, _)| is_secret_name(name));
        suspects.retain(|(name, _)| {
            name != "host" && name != "content-length" && !name.ends_with("-id")
        });
        let mut is_news = suspects != self.suspects;
        self.suspects = suspects;
        for key in keys {
            // A key in use moves to the end, so that nothing which rotates pushes it out.
            is_news |= !self.seen.shift_remove(&key);
            self.seen.insert(key);
        }
        self.seen.drain(..self.seen.len().saturating_sub(MOST_KEYS));
        if !is_news {
            return;
        }
        let mut secrets = Secrets::default();
        for (name, value) in &self.suspects {
            secrets.add_setting(name, value);
        }
        secrets.allow(&[model].into());
        for (name, value) in &self.seen {
            secrets.add_field(name, value);
        }
        secrets.append(self.configured.clone());
        self.redactor = Redactor::new(secrets);
    }

    fn attempt(&self, number: usize, heard: &Heard) -> Attempt {
        let label = format!(
            "no. {number}, at {}",
            jiff::ZonedDateTime::now().strftime("%H:%M:%S")
        );
        let mut findings = heard.judgement.findings.clone();
        let (mut exchange, starts) = if self.keeps_content {
            heard.evidence(label, &self.redactor, &self.room)
        } else {
            for finding in &mut findings {
                finding.message = outline::message(finding, heard);
            }
            outline::exchange(label, heard, &self.redactor)
        };
        if let Some((first, remark)) = findings
            .first_mut()
            .zip(history_remark(&heard.judgement, &heard.facts))
        {
            first.message = format!("{} {remark}", first.message);
        }
        let status = sort_findings(&mut findings);
        for mut finding in findings {
            finding.exchange = Some(0);
            exchange
                .findings
                .push(evidence::shown_finding(finding, &starts, &self.redactor));
        }
        Attempt {
            status: Some(status),
            findings: exchange.findings.clone(),
            exchanges: vec![exchange],
            ..Attempt::default()
        }
    }
}

/// Up to and including the API version, as in any other row.
fn base_url(heard: &Heard) -> String {
    let url = Url::parse(&heard.url).map(|url| crate::config::base_url(&url, heard.dialect));
    url.map_or(String::new(), |url| without_credentials(&url).into())
}
