//! What a whole run adds up to.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::{Blame, Cell, Run, Status};
use crate::text::{count, list};

/// Rows by their status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub rows: usize,
    pub pass: usize,
    pub warn: usize,
    pub fail: usize,
    pub inconclusive: usize,
    pub requests: usize,
}

impl Summary {
    pub fn of(run: &Run) -> Self {
        let statuses: Vec<_> = run
            .rows
            .iter()
            .map(|row| row.cells.iter().filter_map(Cell::status).max())
            .collect();
        let with = |status| {
            statuses
                .iter()
                .filter(|&&each| each == Some(status))
                .count()
        };
        Self {
            rows: run.rows.len(),
            pass: with(Status::Pass),
            warn: with(Status::Warn),
            fail: with(Status::Fail),
            inconclusive: with(Status::Inconclusive),
            requests: run.requests(),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let counts = [
            (self.pass, Status::Pass),
            (self.warn, Status::Warn),
            (self.fail, Status::Fail),
            (self.inconclusive, Status::Inconclusive),
        ];
        let counts = counts
            .iter()
            .filter(|(rows, _)| *rows > 0)
            .map(|(rows, status)| format!("{rows} {status}"));
        write!(
            f,
            "{} ({}), {}",
            count(self.rows, "row"),
            list(counts),
            count(self.requests, "request")
        )
    }
}

/// The worst status of any cell or MCP server.
pub fn worst(run: &Run) -> Option<Status> {
    run.cells()
        .filter_map(Cell::status)
        .chain(run.servers.iter().filter_map(|server| server.status))
        .max()
}

/// Which of the two connections is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Side {
    Neither,
    Relay,
    McpServer,
    Both,
}

/// The side at fault and a sentence on it, once every MCP server has answered.
pub fn side_at_fault(run: &Run) -> Option<(Side, String)> {
    if run.servers.is_empty() || run.servers.iter().any(|server| server.status.is_none()) {
        return None;
    }
    let rows_with = |wanted: &dyn Fn(Status, Blame) -> bool| {
        let has = |cell: &Cell| {
            cell.finding()
                .is_some_and(|finding| wanted(finding.status, finding.blame))
        };
        run.rows
            .iter()
            .filter(|row| row.cells.iter().any(has))
            .count()
    };
    let relays = rows_with(&|status, blame| status == Status::Fail && blame != Blame::Config);
    let mut servers = list(
        run.servers
            .iter()
            .filter(|server| server.status > Some(Status::Warn))
            .map(|server| &server.name),
    );
    if servers.is_empty()
        && rows_with(&|status, blame| status == Status::Fail && blame == Blame::Config) > 0
    {
        servers = "a tool's definition".into();
    }
    let rows = format!("{relays} of {}", count(run.rows.len(), "row"));
    let (side, mut sentence) = match (relays > 0, !servers.is_empty()) {
        (true, true) => (
            Side::Both,
            format!(
                "Both sides are at fault: the relay or its model in {rows}, and the MCP server ({servers})."
            ),
        ),
        (true, false) => (
            Side::Relay,
            format!("The relay or its model is at fault in {rows}; the MCP servers work."),
        ),
        (false, true) => (
            Side::McpServer,
            format!("The MCP server is at fault ({servers}), not the relay."),
        ),
        (false, false) => (Side::Neither, "Neither side is at fault.".into()),
    };
    let untested = rows_with(&|status, _| status == Status::Inconclusive);
    if untested > 0 {
        sentence += &format!(" {} could not be fully tested.", count(untested, "row"));
    }
    Some((side, sentence))
}
