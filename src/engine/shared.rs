//! What the rows of a session share: clients, the redactor, and the limits on requests in flight.

use std::collections::HashMap;
use std::sync::Arc;

use secrecy::ExposeSecret;
use tokio::sync::Semaphore;

use super::evidence::Allowance;
use super::limiter::Limiter;
use crate::config::Provider;
use crate::redact::{Redactor, Secrets};
use crate::transport::Clients;

/// File descriptors left for the terminal, files, name look-ups and MCP servers.
const RESERVED_FILES: u64 = 64;
/// Each connection also costs about 50 kB of memory, so more files than this are not used.
const WANTED_FILES: u64 = 2_048;

/// A host and a key.
type Account = (url::Origin, Option<String>);

pub struct Shared {
    pub clients: Clients,
    pub redactor: Redactor,
    /// One permit for each connection that the process can afford.
    pub sockets: Semaphore,
    /// Long replies are brought into memory for one attempt at a time.
    pub long_replies: Arc<Semaphore>,
    pub live_room: Allowance,
    pub evidence_room: Allowance,
    limiters: HashMap<Account, Arc<Limiter>>,
}

impl Shared {
    pub fn new(providers: &[Provider], mut secrets: Secrets) -> Self {
        for name in [
            "HTTP_PROXY",
            "HTTPS_PROXY",
            "ALL_PROXY",
            "http_proxy",
            "https_proxy",
            "all_proxy",
        ] {
            std::env::var(name)
                .into_iter()
                .for_each(|url| secrets.add_field(name, &url));
        }
        let mut limits = HashMap::new();
        for provider in providers {
            let limit = limits
                .entry(account(provider))
                .or_insert(provider.concurrency);
            *limit = provider.concurrency.min(*limit);
        }
        let files = rlimit::increase_nofile_limit(WANTED_FILES)
            .unwrap_or(256)
            .min(WANTED_FILES);
        // A closed connection's descriptor is freed a moment after its permit is.
        let sockets = (files.saturating_sub(RESERVED_FILES) * 3 / 4).max(1) as usize;
        Self {
            clients: Clients::new(
                limits.values().map(|&limit| limit as usize).sum::<usize>() <= sockets,
            ),
            redactor: Redactor::new(secrets),
            sockets: Semaphore::new(sockets),
            long_replies: Arc::new(Semaphore::new(1)),
            live_room: Allowance::default(),
            evidence_room: Allowance::default(),
            limiters: limits
                .into_iter()
                .map(|(account, limit)| (account, Arc::new(Limiter::new(limit))))
                .collect(),
        }
    }

    pub fn limiter(&self, provider: &Provider) -> Arc<Limiter> {
        self.limiters[&account(provider)].clone()
    }
}

fn account(provider: &Provider) -> Account {
    (
        provider.base.origin(),
        provider.key.as_ref().map(|key| key.expose_secret().into()),
    )
}
