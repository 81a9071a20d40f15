//! What a whole run adds up to.

use crate::model::{Blame, Cell, Finding, Run, Status};

/// Rows by their status.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    pub rows: usize,
    pub pass: usize,
    pub warn: usize,
    pub fail: usize,
    pub inconclusive: usize,
    pub skipped: usize,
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
            skipped: with(Status::Skipped),
            requests: run.requests(),
        }
    }
}

/// The worst status of any cell or MCP server.
pub fn worst(run: &Run) -> Option<Status> {
    let servers = run.servers.iter().filter_map(|server| server.status);
    run.cells().filter_map(Cell::status).chain(servers).max()
}

/// Which of the two connections is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Neither,
    Relay,
    McpServer,
    Both,
}

/// How the two connections fared.
pub struct Sides<'a> {
    pub rows: usize,
    /// Those in which the relay or its model failed.
    pub failed_rows: usize,
    pub untested_rows: usize,
    pub failed_servers: Vec<&'a str>,
    pub has_invalid_tool: bool,
}

impl<'a> Sides<'a> {
    /// None until every MCP server has answered.
    pub fn of(run: &'a Run) -> Option<Self> {
        if run.servers.is_empty() || run.servers.iter().any(|server| server.status.is_none()) {
            return None;
        }
        let rows_with = |is_wanted: fn(&Finding) -> bool| {
            let has = |cell: &Cell| cell.finding().is_some_and(is_wanted);
            run.rows
                .iter()
                .filter(|row| row.cells.iter().any(has))
                .count()
        };
        let failed = run
            .servers
            .iter()
            .filter(|server| server.status > Some(Status::Warn));
        Some(Self {
            rows: run.rows.len(),
            failed_rows: rows_with(|finding| {
                finding.status == Status::Fail && finding.blame != Blame::Config
            }),
            untested_rows: rows_with(|finding| finding.status == Status::Inconclusive),
            failed_servers: failed.map(|server| server.name.as_str()).collect(),
            has_invalid_tool: rows_with(|finding| {
                finding.status == Status::Fail && finding.blame == Blame::Config
            }) > 0,
        })
    }

    pub fn at_fault(&self) -> Side {
        match (
            self.failed_rows > 0,
            self.has_invalid_tool || !self.failed_servers.is_empty(),
        ) {
            (true, true) => Side::Both,
            (true, false) => Side::Relay,
            (false, true) => Side::McpServer,
            (false, false) => Side::Neither,
        }
    }
}
