//! Runs checks against relays. Tasks send typed events, and a [`Session`] folds them into a `Run`.

mod endpoint;
mod evidence;
mod limiter;
mod recorder;
mod retry;
mod session;
mod shared;

use crate::checks::{Check, Suite};
use crate::mcp::Examined;
use crate::model::{Chunk, Exchange, Finding, Header};

pub use endpoint::first_url;
pub use session::{Change, Reload, Session};

pub const MOST_REPEATS: usize = 100;

/// What to run.
#[derive(Clone)]
pub struct Plan {
    pub checks: Vec<&'static Check>,
    pub repeat: usize,
}

impl Plan {
    /// MCP servers start only when a check needs them, and such a check runs only when asked for.
    pub fn starts_servers(&self) -> bool {
        self.checks.iter().any(|check| check.suite == Suite::Mcp)
    }

    /// The most requests that one sound row costs.
    pub fn requests(&self) -> usize {
        self.repeat
            * self
                .checks
                .iter()
                .map(|check| check.requests)
                .sum::<usize>()
    }
}

/// Names one task. A cancelled task's ticket is void, which drops its late events.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Ticket(u64);

pub struct Event {
    ticket: Ticket,
    update: Update,
}

/// All redacted. Numbers are places among the attempt's exchanges.
enum Update {
    Sent(Box<Exchange>),
    Head {
        exchange: usize,
        status: Option<u16>,
        headers: Vec<Header>,
    },
    Chunks {
        exchange: usize,
        chunks: Vec<Chunk>,
    },
    Ended {
        exchange: usize,
        whole: Box<Exchange>,
    },
    Finished {
        findings: Vec<Finding>,
        controls: Vec<String>,
    },
    Server(Box<Examined>),
    Panicked,
}
