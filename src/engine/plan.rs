//! What to run.

use crate::checks::{CHECKS, CLIENT_SHAPE, Check, Cost, Suite};
use crate::clients::profile;
use crate::model::{Client, Dialect};

pub const MOST_REPEATS: usize = 100;

#[derive(Clone)]
pub struct Plan {
    /// In the order of the columns.
    pub checks: Vec<&'static Check>,
    pub repeat: usize,
    /// The clients for whose rows alone `client-shape` runs. None if it runs for every row.
    shape_only_for: Option<Vec<Client>>,
    /// The user left these out, so no later offer adds them.
    skipped: Vec<&'static Check>,
}

impl Plan {
    pub fn new(checks: impl IntoIterator<Item = &'static Check>, repeat: usize) -> Self {
        Self {
            checks: Vec::new(),
            repeat,
            shape_only_for: None,
            skipped: Vec::new(),
        }
        .with_checks(checks)
    }

    pub fn without(mut self, skipped: Vec<&'static Check>) -> Self {
        self.skipped = skipped;
        self.with_checks([])
    }

    /// With these checks too, for every row.
    pub fn with_checks(&self, more: impl IntoIterator<Item = &'static Check>) -> Self {
        let more: Vec<_> = more.into_iter().map(|check| &check.id).collect();
        let checks = CHECKS
            .iter()
            .copied()
            .filter(|check| self.has(check) || more.contains(&&check.id))
            .filter(|check| self.skipped.iter().all(|skipped| skipped.id != check.id));
        let shape_only_for = self
            .shape_only_for
            .clone()
            .filter(|_| !more.contains(&&CLIENT_SHAPE.id));
        Self {
            checks: checks.collect(),
            repeat: self.repeat,
            skipped: self.skipped.clone(),
            shape_only_for,
        }
    }

    /// With `client-shape` too, for the rows that this client can use.
    pub fn with_client(&self, client: Client) -> Self {
        if self.has(&CLIENT_SHAPE) && self.shape_only_for.is_none() {
            return self.clone();
        }
        let mut clients = self.shape_only_for.clone().unwrap_or_default();
        clients.push(client);
        Self {
            shape_only_for: Some(clients),
            ..self.with_checks([&CLIENT_SHAPE])
        }
    }

    fn has(&self, check: &Check) -> bool {
        self.checks.iter().any(|planned| planned.id == check.id)
    }

    /// Whether a row in this dialect gets the check.
    pub fn runs(&self, check: &Check, dialect: Dialect) -> bool {
        match &self.shape_only_for {
            _ if !self.has(check) => false,
            Some(clients) if check.id == CLIENT_SHAPE.id => clients
                .iter()
                .any(|&client| profile(client).speaks(dialect)),
            _ => true,
        }
    }

    /// MCP servers start only when a check needs them, and such a check runs only when asked for.
    pub fn starts_servers(&self) -> bool {
        self.checks.iter().any(|check| check.suite == Suite::Mcp)
    }

    pub fn starts_agents(&self) -> bool {
        self.checks.iter().any(|check| check.suite == Suite::Agent)
    }

    /// Of a row in this dialect.
    pub fn cost(&self, dialect: Dialect) -> Cost {
        self.cost_beyond(&Self::new([], self.repeat), dialect)
    }

    /// The same, of only the checks that the other plan lacks.
    pub fn cost_beyond(&self, other: &Self, dialect: Dialect) -> Cost {
        let is_added = |check: &&&Check| self.runs(check, dialect) && !other.runs(check, dialect);
        let costs = self.checks.iter().filter(is_added).map(|check| Cost {
            requests: self.repeat * check.requests,
            tokens: self.repeat * check.tokens,
        });
        costs.sum()
    }
}
