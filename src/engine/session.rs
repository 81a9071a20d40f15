//! Starts and cancels attempts, and folds their events into the run.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::task::AbortHandle;

use super::endpoint::Endpoint;
use super::recorder::Recorder;
use super::shared::Shared;
use super::{Event, MOST_REPEATS, Plan, Ticket, Update};
use crate::checks::{self, CHECKS, Check, ServerTool, Suite};
use crate::config::{Config, McpServer, Provider, without_credentials};
use crate::diagnose::finding;
use crate::mcp::{self, Detail};
use crate::model::{Attempt, Cell, CheckId, Fault, Row, Run, Server, Tool, sort_findings};

pub struct Session {
    pub run: Run,
    /// Whether chunks are wanted as they arrive, and not only once their reply has ended.
    pub is_watched: bool,
    plan: Plan,
    endpoints: Vec<Arc<Endpoint>>,
    servers: Vec<McpServer>,
    /// Each server's tools with nothing masked, which the run must not hold.
    listed_tools: Vec<Vec<Tool>>,
    shared: Arc<Shared>,
    tasks: HashMap<Ticket, Task>,
    issued: u64,
    sender: mpsc::UnboundedSender<Event>,
    receiver: mpsc::UnboundedReceiver<Event>,
    user_tools: watch::Sender<Option<Vec<ServerTool>>>,
}

struct Task {
    subject: Subject,
    handle: AbortHandle,
}

#[derive(Clone)]
enum Subject {
    Attempt {
        row: usize,
        check: CheckId,
        attempt: usize,
    },
    Server(usize),
}

/// What an event did to the run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// Chunks were added to an exchange.
    Chunks,
    /// An exchange began or ended.
    Progress {
        row: usize,
    },
    Verdict {
        row: usize,
        column: usize,
    },
    Server(usize),
}

impl Change {
    pub fn is_result(self) -> bool {
        matches!(self, Self::Verdict { .. } | Self::Server(_))
    }
}

/// What reading the config again leads to.
pub enum Reload {
    Unchanged,
    /// The same run, with every result kept.
    Extended(Session),
    /// Another run, since some results do not carry over.
    Replaced(Session),
}

impl Drop for Task {
    fn drop(&mut self) {
        self.handle.abort();
    }
}

impl Session {
    /// Sends nothing yet.
    pub fn new(config: Config, plan: Plan, simulated: bool) -> Self {
        let Config {
            providers,
            servers,
            secrets,
        } = config;
        let shared = Arc::new(Shared::new(&providers, secrets));
        let rows = providers.iter().map(|provider| Row {
            name: provider.name.clone(),
            model: provider.model.clone(),
            dialect: provider.dialect,
            base_url: shared
                .redactor
                .text(without_credentials(&provider.base).as_str()),
            key_env: provider.key_env.clone(),
            cells: plan
                .checks
                .iter()
                .map(|check| Cell::new(check.id.clone()))
                .collect(),
        });
        let run = Run {
            started: Timestamp::now(),
            simulated,
            rows: rows.collect(),
            servers: Vec::new(),
        };
        let endpoints = providers
            .into_iter()
            .map(|provider| Arc::new(Endpoint::new(provider, shared.clone())));
        let (sender, receiver) = mpsc::unbounded_channel();
        let (endpoints, user_tools) = (endpoints.collect(), watch::Sender::new(None));
        Self {
            run,
            is_watched: false,
            plan,
            endpoints,
            listed_tools: vec![Vec::new(); servers.len()],
            servers,
            shared,
            tasks: HashMap::new(),
            issued: 0,
            sender,
            receiver,
            user_tools,
        }
    }

    /// A saved run, with no relay to send anything to.
    pub fn of_saved(run: Run) -> Self {
        let mut session = Self::new(
            Config::default(),
            Plan {
                checks: Vec::new(),
                repeat: 1,
            },
            run.simulated,
        );
        session.run = run;
        session
    }

    pub fn is_live(&self) -> bool {
        !self.plan.checks.is_empty()
    }

    pub fn is_running(&self) -> bool {
        !self.tasks.is_empty()
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn servers(&self) -> &[McpServer] {
        &self.servers
    }

    /// A server's command line or URL.
    pub fn describe(&self, server: &McpServer, detail: Detail) -> String {
        mcp::target(server, detail, &self.shared.redactor)
    }

    /// Starts every cell that has not run, and the MCP servers if the plan needs them.
    pub fn start(&mut self) {
        if self.plan.starts_servers() && self.run.servers.is_empty() {
            self.start_servers();
        }
        for row in 0..self.run.rows.len() {
            for column in 0..self.plan.checks.len() {
                if self.run.rows[row].cells[column].attempts.is_empty() {
                    self.add_attempts(row, column, self.plan.repeat);
                }
            }
        }
    }

    /// Adds a suite's missing columns, and runs them.
    pub fn add_suite(&mut self, suite: Suite) {
        let is_planned = |check: &Check| {
            self.plan
                .checks
                .iter()
                .any(|planned| planned.id == check.id)
        };
        let checks: Vec<_> = CHECKS
            .iter()
            .copied()
            .filter(|check| check.suite == suite || is_planned(check))
            .collect();
        for (column, check) in checks
            .iter()
            .enumerate()
            .filter(|(_, check)| !is_planned(check))
        {
            self.run
                .rows
                .iter_mut()
                .for_each(|row| row.cells.insert(column, Cell::new(check.id.clone())));
        }
        self.plan.checks = checks;
        self.start();
    }

    /// Starts a fresh count for the cell. Attempts that ended stay as evidence.
    pub fn rerun(&mut self, row: usize, column: usize) {
        let cell = &mut self.run.rows[row].cells[column];
        self.tasks.retain(|_, task| !matches!(&task.subject, Subject::Attempt { row: r, check, .. } if *r == row && *check == cell.check));
        cell.superseded.extend(
            cell.attempts
                .drain(..)
                .filter(|attempt| attempt.status.is_some()),
        );
        self.add_attempts(row, column, self.plan.repeat);
    }

    pub fn add_attempts(&mut self, row: usize, column: usize, more: usize) {
        let check = self.plan.checks[column];
        let first = self.run.rows[row].cells[column].attempts.len();
        for attempt in first..MOST_REPEATS.min(first + more) {
            self.run.rows[row].cells[column]
                .attempts
                .push(Arc::default());
            let (endpoint, user_tools, is_watched) = (
                self.endpoints[row].clone(),
                self.user_tools.subscribe(),
                self.is_watched,
            );
            self.spawn(
                Subject::Attempt {
                    row,
                    check: check.id.clone(),
                    attempt,
                },
                |ticket, events| {
                    Recorder {
                        endpoint,
                        ticket,
                        events,
                        user_tools,
                        is_watched,
                        chunk_starts: Default::default(),
                        long_reply_turn: Default::default(),
                    }
                    .run(check)
                },
            );
        }
    }

    fn start_servers(&mut self) {
        self.run.servers = vec![Server::default(); self.servers.len()];
        (0..self.servers.len()).for_each(|index| self.start_server(index));
        self.publish_tools();
    }

    pub fn start_server(&mut self, index: usize) {
        self.tasks
            .retain(|_, task| !matches!(task.subject, Subject::Server(other) if other == index));
        let (server, shared) = (self.servers[index].clone(), self.shared.clone());
        self.run.servers[index] = Server {
            name: server.name.clone(),
            target: self.describe(&server, Detail::Outline),
            ..Server::default()
        };
        self.publish_tools();
        self.spawn(Subject::Server(index), async move |ticket, events| {
            let result = mcp::examine(&server, &shared.clients, &shared.redactor).await;
            let _ = events.send(Event {
                ticket,
                update: Update::Server(Box::new(result)),
            });
        });
    }

    fn publish_tools(&self) {
        let servers = &self.run.servers;
        let tools = servers
            .iter()
            .zip(&self.listed_tools)
            .flat_map(|(server, tools)| {
                tools.iter().map(|tool| ServerTool {
                    server: server.name.clone(),
                    tool: tool.clone(),
                })
            });
        self.user_tools.send_replace(
            servers
                .iter()
                .all(|server| server.status.is_some())
                .then(|| tools.collect()),
        );
    }

    fn spawn<F>(
        &mut self,
        subject: Subject,
        task: impl FnOnce(Ticket, mpsc::UnboundedSender<Event>) -> F,
    ) where
        F: Future<Output = ()> + Send + 'static,
    {
        self.issued += 1;
        let ticket = Ticket(self.issued);
        let sender = self.sender.clone();
        let work = AssertUnwindSafe(task(ticket, sender.clone())).catch_unwind();
        let handle = tokio::spawn(async move {
            if work.await.is_err() {
                let _ = sender.send(Event {
                    ticket,
                    update: Update::Panicked,
                });
            }
        });
        self.tasks.insert(
            ticket,
            Task {
                subject,
                handle: handle.abort_handle(),
            },
        );
    }

    /// Waits for the next change. Safe to cancel; waits for ever when nothing runs.
    pub async fn next(&mut self) -> Change {
        loop {
            let event = self
                .receiver
                .recv()
                .await
                .expect("the session holds a sender");
            if let Some(change) = self.apply(event) {
                return change;
            }
        }
    }

    fn apply(&mut self, Event { ticket, update }: Event) -> Option<Change> {
        let subject = self.tasks.get(&ticket)?.subject.clone();
        if matches!(
            update,
            Update::Finished { .. } | Update::Server(_) | Update::Panicked
        ) {
            self.tasks.remove(&ticket);
        }
        let panicked = || finding(Fault::InternalError.observed("Its task panicked."));
        let (row, check, attempt) = match subject {
            Subject::Attempt {
                row,
                check,
                attempt,
            } => (row, check, attempt),
            Subject::Server(index) => {
                let server = &mut self.run.servers[index];
                if let Update::Server(examined) = update {
                    *server = examined.record;
                    self.listed_tools[index] = examined.tools;
                } else {
                    server.findings = vec![panicked()];
                    server.status = Some(sort_findings(&mut server.findings));
                }
                self.publish_tools();
                return Some(Change::Server(index));
            }
        };
        let update = match update {
            Update::Panicked => Update::Finished {
                findings: vec![panicked()],
                controls: Vec::new(),
            },
            update => update,
        };
        let column = self
            .plan
            .checks
            .iter()
            .position(|planned| planned.id == check)?;
        let attempt: &mut Attempt =
            Arc::make_mut(&mut self.run.rows[row].cells[column].attempts[attempt]);
        match update {
            Update::Sent(exchange) => {
                attempt.exchanges.reserve_exact(1);
                attempt.exchanges.push(*exchange);
            }
            Update::Head {
                exchange,
                status,
                headers,
            } => {
                (
                    attempt.exchanges[exchange].status,
                    attempt.exchanges[exchange].headers,
                ) = (status, headers);
            }
            Update::Chunks { exchange, chunks } => {
                attempt.exchanges[exchange].chunks.extend(chunks);
                return Some(Change::Chunks);
            }
            Update::Ended { exchange, whole } => attempt.exchanges[exchange] = *whole,
            Update::Finished {
                mut findings,
                controls,
            } => {
                attempt.status = Some(sort_findings(&mut findings));
                (attempt.findings, attempt.controls) = (findings, controls);
                return Some(Change::Verdict { row, column });
            }
            Update::Server(_) | Update::Panicked => return None,
        }
        Some(Change::Progress { row })
    }

    /// Cancels what runs, and marks it as interrupted.
    pub fn stop(&mut self) {
        self.tasks.clear();
        self.run = interrupted(self.run.clone());
    }

    /// A session for a changed config keeps the results of the rows that did not change.
    pub fn reload(&self, config: Config) -> Reload {
        // The user agreed to start the servers of the old config, not whatever the new one names.
        let fingerprints = |servers: &[McpServer]| {
            servers
                .iter()
                .map(|server| server.fingerprint)
                .collect::<Vec<_>>()
        };
        let same_servers = fingerprints(&self.servers) == fingerprints(&config.servers);
        let settings = |provider: &Provider| (provider.fingerprint, provider.concurrency);
        let old_settings = self
            .endpoints
            .iter()
            .map(|endpoint| settings(&endpoint.provider));
        if same_servers && old_settings.eq(config.providers.iter().map(settings)) {
            return Reload::Unchanged;
        }
        let mut checks = self.plan.checks.clone();
        checks.retain(|check| same_servers || check.suite != Suite::Mcp);
        if checks.is_empty() {
            checks.extend(checks::of_suite(Suite::Core));
        }
        let mut next = Self::new(
            config,
            Plan {
                checks,
                ..self.plan
            },
            self.run.simulated,
        );
        if same_servers
            && !self.run.servers.is_empty()
            && self
                .run
                .servers
                .iter()
                .all(|server| server.status.is_some())
        {
            next.run.servers.clone_from(&self.run.servers);
            next.listed_tools.clone_from(&self.listed_tools);
            next.publish_tools();
        }
        let mut old_rows: HashMap<_, _> = self
            .endpoints
            .iter()
            .map(|endpoint| endpoint.provider.fingerprint)
            .zip(&self.run.rows)
            .collect();
        for (endpoint, row) in next.endpoints.iter().zip(&mut next.run.rows) {
            let Some(old) = old_rows.remove(&endpoint.provider.fingerprint) else {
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
        let keeps_servers = same_servers || self.run.servers.is_empty();
        if old_rows.is_empty() && keeps_servers && !self.is_running() {
            next.run.started = self.run.started;
            return Reload::Extended(next);
        }
        Reload::Replaced(next)
    }

    /// The run as it would stand if it were stopped now.
    pub fn snapshot(&self) -> Run {
        interrupted(self.run.clone())
    }
}

fn interrupted(mut run: Run) -> Run {
    let stopped =
        finding(Fault::Interrupted.observed("It had not ended when the run was stopped or saved."));
    let attempts = run
        .rows
        .iter_mut()
        .flat_map(|row| &mut row.cells)
        .flat_map(|cell| &mut cell.attempts);
    for attempt in attempts
        .filter(|attempt| attempt.status.is_none())
        .map(Arc::make_mut)
    {
        (attempt.status, attempt.findings) = (Some(stopped.status), vec![stopped.clone()]);
    }
    for server in run
        .servers
        .iter_mut()
        .filter(|server| server.status.is_none())
    {
        (server.status, server.findings) = (Some(stopped.status), vec![stopped.clone()]);
    }
    run
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[tokio::test]
    async fn a_task_that_panics_ends_its_cell_or_server_and_hangs_nothing() {
        let config = "[[provider]]\nbase_url = 'localhost'\nmodel = 'm'\n[[mcp_server]]\nname = 's'\ncommand = 's'";
        let config = Config::parse(config, Path::new(""), &|_| None).unwrap();
        let mut session = Session::new(
            config,
            Plan {
                checks: vec![CHECKS[0]],
                repeat: 1,
            },
            false,
        );
        session.run.rows[0].cells[0].attempts.push(Arc::default());
        session.run.servers.push(Server::default());
        for subject in [
            Subject::Server(0),
            Subject::Attempt {
                row: 0,
                check: CHECKS[0].id.clone(),
                attempt: 0,
            },
        ] {
            session.spawn(subject, async |_, _| panic!("on purpose"));
        }
        while session.is_running() {
            session.next().await;
        }
        assert!(
            session.run.rows[0].cells[0]
                .finding()
                .unwrap()
                .is(Fault::InternalError)
        );
        assert!(session.run.servers[0].findings[0].is(Fault::InternalError));
        assert!(session.user_tools.borrow().is_some());
    }
}
