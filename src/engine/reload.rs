//! Takes a config that was read again into a session, and keeps every result that still holds.

use std::collections::HashMap;

use super::{Plan, Scheduler, Session};
use crate::checks::{self, Suite};
use crate::config::{Config, McpServer, Provider};
use crate::model::Run;

pub enum Reload {
    Unchanged,
    /// Rows were added to the same run, and nothing that was running has been disturbed.
    Extended,
    /// Another run, since rows or servers changed or left.
    Replaced(Box<Session>),
}

impl Scheduler {
    /// Starts nothing.
    pub fn reload(&mut self, config: Config, run: &mut Run) -> Reload {
        let fingerprints = |servers: &[McpServer]| {
            servers
                .iter()
                .map(|server| server.fingerprint)
                .collect::<Vec<_>>()
        };
        let same_servers = fingerprints(self.servers()) == fingerprints(&config.servers);
        let settings = |provider: &Provider| (provider.fingerprint, provider.concurrency);
        let mut new: indexmap::IndexMap<_, _> = config
            .providers
            .iter()
            .map(|row| (settings(row), row))
            .collect();
        let keeps_rows = self
            .rows
            .iter()
            .all(|row| new.swap_remove(&settings(&row.endpoint.provider)).is_some());
        if !keeps_rows || !(same_servers || run.servers.is_empty()) {
            return Reload::Replaced(Box::new(self.successor(config, same_servers, run)));
        }
        if new.is_empty() && same_servers {
            return Reload::Unchanged;
        }
        let added: Vec<_> = config
            .providers
            .iter()
            .filter(|row| new.contains_key(&settings(row)))
            .cloned()
            .collect();
        self.shared.admit(&added, config.secrets);
        for provider in added {
            self.add_row(provider, run);
        }
        if !same_servers {
            self.servers = super::servers::Servers::new(config.servers);
        }
        Reload::Extended
    }

    fn successor(&self, config: Config, same_servers: bool, old: &Run) -> Session {
        // The user agreed to start the servers of the old config, not whatever the new one names.
        let mut plan = self.plan.clone();
        plan.checks
            .retain(|check| same_servers || check.suite != Suite::Mcp);
        if plan.checks.is_empty() {
            plan = Plan::new(checks::of_suite(Suite::Core), plan.repeat);
        }
        let mut run = Run {
            started: jiff::Timestamp::now(),
            simulated: old.simulated,
            clients: old.clients.clone(),
            ..Run::default()
        };
        let mut next = Self::new(config, plan, None, &mut run);
        if same_servers {
            next.servers.inherit(&self.servers, old, &mut run);
        }
        let old_rows: HashMap<_, _> = self
            .rows
            .iter()
            .map(|row| row.endpoint.provider.fingerprint)
            .zip(&old.rows)
            .collect();
        for (live, row) in next.rows.iter().zip(&mut run.rows) {
            let Some(old) = old_rows.get(&live.endpoint.provider.fingerprint) else {
                continue;
            };
            for cell in &mut row.cells {
                if let Some(kept) = old
                    .cells
                    .iter()
                    .find(|old| old.check == cell.check && !old.is_running())
                {
                    *cell = kept.clone();
                }
            }
        }
        Session {
            run,
            scheduler: Some(next),
            watch: None,
        }
    }
}
