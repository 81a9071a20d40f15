//! Finds which models a relay has, and which APIs serve them, in as few requests as will do.

mod listing;
mod probing;
mod suggestion;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};

use super::endpoint::{Endpoint, Prepared};
use super::shared::Shared;
use crate::config::{Config, Provider};
use crate::diagnose::{Judgement, judge};
use crate::dialect::api;
use crate::model::{Capture, Dialect, Finding, RequestFacts};
use crate::transport::{Outgoing, Reuse};

pub(super) use listing::page_of;
pub use listing::{Listed, Listing};
pub use probing::Discovered;

/// With the requests for the list, though not its later pages.
pub const MOST_REQUESTS: usize = 20;
/// Each needs at least one request.
pub const MOST_MODELS: usize = 16;
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30);

pub const PROBING_MAY_BE_FORBIDDEN: &str = "Some relays forbid probing, and fine or ban for it. If yours does, use `relaygrid watch`, which sends no request of its own.";

pub struct Scout {
    /// The relay's row in each API that may be tried.
    rows: Vec<Provider>,
    shared: Arc<Shared>,
}

impl Scout {
    /// Refuses a relay to which nothing may be sent.
    pub fn new(config: Config) -> Result<Self> {
        if let Some(obstacle) = config.providers.iter().find_map(|row| row.obstacle.clone()) {
            let found = crate::diagnose::finding(obstacle);
            bail!("{} {}", found.message, found.remedy);
        }
        let shared = Shared::new(&config.providers, config.secrets, None);
        Ok(Self {
            rows: config.providers,
            shared: Arc::new(shared),
        })
    }

    fn endpoint(&self, dialect: Dialect, change: impl FnOnce(&mut Provider)) -> Option<Endpoint> {
        let mut row = self.rows.iter().find(|row| row.dialect == dialect)?.clone();
        change(&mut row);
        Some(Endpoint::new(row, self.shared.clone()))
    }

    async fn send(&self, endpoint: &Endpoint, prepared: Prepared) -> Capture {
        let provider = &endpoint.provider;
        let outgoing = Outgoing {
            url: prepared.url,
            headers: &prepared.headers,
            body: prepared.body,
            timeout: provider.timeout.min(LONGEST_TIMEOUT),
            ending: api(provider.dialect).ending,
        };
        let transport = &self.shared.transport;
        let received = transport
            .send(provider, outgoing, Reuse::Kept, &mut |_| {})
            .await;
        received.load()
    }

    /// With the relay's own words, masked.
    fn reason(&self, found: &Finding) -> String {
        let said = self.shared.redactor().text(&found.message);
        format!("{}. {}", found.title, crate::text::excerpt(&said, 200))
    }
}

fn judged(capture: &Capture, dialect: Dialect) -> Judgement {
    let facts = RequestFacts {
        dialect: Some(dialect),
        ..RequestFacts::default()
    };
    judge(capture, &facts)
}
