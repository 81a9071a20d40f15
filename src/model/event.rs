//! All that can happen to a run. Once it has started, only [`Run::apply`] changes it.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    Attempt, Cell, CheckId, Chunk, Control, Exchange, Finding, Header, Role, Row, RowId, Run,
    Server, Status, TRAFFIC, Traffic, sort_findings,
};

/// Holds no secret: whatever produces an event masks it first.
pub enum Event {
    /// It gets the next id, and a cell for each check.
    RowAdded(Row),
    CheckAdded {
        check: CheckId,
        column: usize,
    },
    /// Starts a fresh count. Attempts that ended stay as evidence.
    CellRestarted {
        row: RowId,
        check: CheckId,
    },
    Attempt(AttemptId, Update),
    /// One more exchange of a watched client, and the row's tally with it.
    Overheard {
        row: RowId,
        attempt: Attempt,
        traffic: Traffic,
    },
    /// The server at this index as it stands now; the index after the last adds one.
    Server(usize, Box<Server>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttemptId {
    pub row: RowId,
    pub check: CheckId,
    /// An index into the cell's attempts.
    pub number: usize,
}

/// Exchanges are named by their index in the attempt.
pub enum Update {
    Queued,
    /// A rate limit holds its next request back.
    Waiting {
        until: Timestamp,
    },
    Sent(Box<Exchange>),
    Head {
        exchange: usize,
        status: u16,
        headers: Vec<Header>,
    },
    Chunks {
        exchange: usize,
        chunks: Vec<Chunk>,
    },
    Judged {
        exchange: usize,
        whole: Box<Exchange>,
    },
    /// Its request was sent again, so it does not count.
    SetAside {
        exchange: usize,
    },
    Finished {
        findings: Vec<Finding>,
        controls: Vec<Control>,
    },
}

/// What an event did, for those who keep something derived from the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Rows or columns were added.
    Layout,
    /// Chunks were added to an exchange.
    Chunks,
    /// An attempt or an exchange began, or an exchange ended.
    Progress {
        row: RowId,
    },
    Waiting {
        row: RowId,
        until: Timestamp,
    },
    Verdict {
        row: RowId,
        column: usize,
    },
    Server(usize),
}

impl Change {
    pub fn is_result(self) -> bool {
        matches!(self, Self::Verdict { .. } | Self::Server(_))
    }
}

impl Run {
    pub fn apply(&mut self, event: Event) -> Change {
        match event {
            Event::RowAdded(mut row) => {
                row.cells = self.checks.iter().cloned().map(Cell::new).collect();
                self.rows.push(row);
                Change::Layout
            }
            Event::CheckAdded { check, column } => {
                for row in &mut self.rows {
                    row.cells.insert(column, Cell::new(check.clone()));
                }
                self.checks.insert(column, check);
                Change::Layout
            }
            Event::CellRestarted { row, check } => {
                let column = self.column(&check);
                let cell = &mut self[row].cells[column];
                let is_evidence = |attempt: &Arc<Attempt>| match attempt.status {
                    Some(Status::Skipped) => !attempt.exchanges.is_empty(),
                    status => status.is_some(),
                };
                cell.superseded
                    .extend(cell.attempts.drain(..).filter(is_evidence));
                Change::Progress { row }
            }
            Event::Attempt(id, update) => self.update_attempt(&id, update),
            Event::Overheard {
                row,
                attempt,
                traffic,
            } => {
                let column = self.column(&TRAFFIC);
                let cell = &mut self[row].cells[column];
                cell.attempts.push(Arc::new(attempt));
                super::traffic::prune(&mut cell.attempts);
                cell.traffic = Some(Box::new(traffic));
                Change::Verdict { row, column }
            }
            Event::Server(index, server) => {
                match self.servers.get_mut(index) {
                    Some(known) => *known = *server,
                    None => self.servers.push(*server),
                }
                Change::Server(index)
            }
        }
    }

    fn update_attempt(&mut self, id: &AttemptId, update: Update) -> Change {
        let row = id.row;
        let column = self.column(&id.check);
        let attempts = &mut self[row].cells[column].attempts;
        if id.number == attempts.len() {
            attempts.push(Arc::default());
        }
        let attempt = Arc::make_mut(&mut attempts[id.number]);
        match update {
            Update::Queued => {}
            Update::Waiting { until } => {
                attempt.waits_until = Some(until);
                return Change::Waiting { row, until };
            }
            Update::Sent(exchange) => {
                attempt.waits_until = None;
                attempt.exchanges.reserve_exact(1);
                attempt.exchanges.push(*exchange);
            }
            Update::Head {
                exchange,
                status,
                headers,
            } => {
                attempt.exchanges[exchange].status = Some(status);
                attempt.exchanges[exchange].headers = headers;
            }
            Update::Chunks { exchange, chunks } => {
                attempt.exchanges[exchange].chunks.extend(chunks);
                return Change::Chunks;
            }
            Update::Judged { exchange, whole } => attempt.exchanges[exchange] = *whole,
            Update::SetAside { exchange } => attempt.exchanges[exchange].role = Role::Retried,
            Update::Finished {
                mut findings,
                controls,
            } => {
                attempt.status = Some(sort_findings(&mut findings));
                attempt.findings = findings;
                attempt.controls = controls;
                attempt.waits_until = None;
                return Change::Verdict { row, column };
            }
        }
        Change::Progress { row }
    }
}
