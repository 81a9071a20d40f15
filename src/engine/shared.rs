//! What the rows of a run share: the transport, the redactor, and the limits on requests and memory.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use secrecy::ExposeSecret;
use tokio::sync::Semaphore;

use super::evidence::Allowance;
use super::limiter::Limiter;
use crate::config::Provider;
use crate::redact::{Redactor, Secrets};
use crate::transport::{Clients, Transport};

/// File descriptors left for the terminal, files, name look-ups and MCP servers.
const RESERVED_FILES: u64 = 64;
/// Each connection also costs about 50 kB of memory, so more files than this are not used.
const WANTED_FILES: u64 = 2_048;
/// Each takes a core to start, and some hundred megabytes.
const MOST_AGENTS: usize = 3;
const PROXY_VARIABLES: [&str; 6] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
];

/// A host and a key.
type Account = (url::Origin, Option<String>);

pub struct Shared {
    pub clients: Arc<Clients>,
    pub transport: Arc<dyn Transport>,
    /// One permit for each connection that the process can afford.
    pub sockets: Semaphore,
    /// Long replies are brought into memory for one attempt at a time.
    pub long_replies: Arc<Semaphore>,
    /// One permit for each agent CLI that may run.
    pub agents: Semaphore,
    pub live_room: Allowance,
    pub evidence_room: Allowance,
    redactor: Mutex<Arc<Redactor>>,
    limiters: Mutex<HashMap<Account, Arc<Limiter>>>,
    /// The names of all tools that any request has declared.
    declared: Mutex<HashSet<String>>,
}

impl Shared {
    pub fn new(
        providers: &[Provider],
        mut secrets: Secrets,
        transport: Option<Arc<dyn Transport>>,
    ) -> Self {
        for name in PROXY_VARIABLES {
            if let Ok(url) = std::env::var(name) {
                secrets.add_field(name, &url);
            }
        }
        let files = rlimit::increase_nofile_limit(WANTED_FILES)
            .unwrap_or(256)
            .min(WANTED_FILES);
        // A closed connection's descriptor is freed a moment after its permit is.
        let sockets = (files.saturating_sub(RESERVED_FILES) * 3 / 4).max(1) as usize;
        let most_in_flight: usize = limits(providers)
            .into_values()
            .map(|limit| limit as usize)
            .sum();
        let clients = Arc::new(Clients::new(most_in_flight <= sockets));
        let shared = Self {
            transport: transport.unwrap_or(clients.clone()),
            clients,
            sockets: Semaphore::new(sockets),
            long_replies: Arc::new(Semaphore::new(1)),
            agents: Semaphore::new(MOST_AGENTS),
            live_room: Allowance::default(),
            evidence_room: Allowance::default(),
            redactor: Mutex::default(),
            limiters: Mutex::default(),
            declared: Mutex::default(),
        };
        shared.admit(providers, secrets);
        shared
    }

    /// Makes ready for more rows. An account that is in use keeps its limiter.
    pub fn admit(&self, providers: &[Provider], mut secrets: Secrets) {
        let mut redactor = self.redactor.lock().expect("no holder panics");
        secrets.append(redactor.secrets().clone());
        *redactor = Arc::new(Redactor::new(secrets));
        let mut limiters = self.limiters.lock().expect("no holder panics");
        for (account, limit) in limits(providers) {
            limiters
                .entry(account)
                .or_insert_with(|| Arc::new(Limiter::new(limit)));
        }
    }

    pub fn redactor(&self) -> Arc<Redactor> {
        self.redactor.lock().expect("no holder panics").clone()
    }

    pub fn note_tools(&self, names: &[String]) {
        let mut declared = self.declared.lock().expect("no holder panics");
        declared.extend(names.iter().cloned());
    }

    /// Those of these names that a request has declared, once each.
    pub fn declared_among<'a>(&self, names: impl Iterator<Item = &'a String>) -> Vec<String> {
        let names: HashSet<_> = names.collect();
        let declared = self.declared.lock().expect("no holder panics");
        let known = names.into_iter().filter(|&name| declared.contains(name));
        known.cloned().collect()
    }

    pub fn limiter(&self, provider: &Provider) -> Arc<Limiter> {
        self.limiters.lock().expect("no holder panics")[&account(provider)].clone()
    }
}

/// The smallest of each account's limits.
fn limits(providers: &[Provider]) -> HashMap<Account, u32> {
    let mut limits = HashMap::new();
    for provider in providers {
        let limit = limits
            .entry(account(provider))
            .or_insert(provider.concurrency);
        *limit = provider.concurrency.min(*limit);
    }
    limits
}

fn account(provider: &Provider) -> Account {
    (
        provider.base.origin(),
        provider.key.as_ref().map(|key| key.expose_secret().into()),
    )
}
