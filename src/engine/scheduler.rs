//! Decides which attempts run, and when. A row's core checks go first, and what they doom is skipped.

use std::sync::Arc;

use super::endpoint::Endpoint;
use super::plan::{MOST_REPEATS, Plan};
use super::recorder::Recorder;
use super::sender::Sender;
use super::servers::Servers;
use super::shared::Shared;
use super::tasks::{Message, Subject, Tasks};
use super::vitals::Vitals;
use crate::checks::{self, Check, Memory};
use crate::config::{Config, McpServer, Provider, without_credentials};
use crate::diagnose::finding;
use crate::mcp::{self, Detail};
use crate::model::{AttemptId, Cell, Change, Event, Fault, Observation, Row, RowId, Run, Update};
use crate::transport::Transport;
use crate::verdict::groundwork;

pub struct Scheduler {
    /// Whether chunks are wanted as they arrive, and not only once their reply has ended.
    pub shows_chunks_live: bool,
    pub(super) plan: Plan,
    /// By the number of their row.
    pub(super) rows: Vec<LiveRow>,
    pub(super) servers: Servers,
    pub(super) shared: Arc<Shared>,
    tasks: Tasks,
}

pub(super) struct LiveRow {
    pub endpoint: Arc<Endpoint>,
    memory: Arc<Memory>,
    vitals: Arc<Vitals>,
    /// Attempts that wait for the core checks to end.
    deferred: Vec<AttemptId>,
}

impl Scheduler {
    pub(super) fn new(
        config: Config,
        plan: Plan,
        transport: Option<Arc<dyn Transport>>,
        run: &mut Run,
    ) -> Self {
        let mut scheduler = Self {
            shows_chunks_live: false,
            plan,
            rows: Vec::new(),
            servers: Servers::new(config.servers),
            shared: Arc::new(Shared::new(&config.providers, config.secrets, transport)),
            tasks: Tasks::new(),
        };
        scheduler.add_columns(run);
        for provider in config.providers {
            scheduler.add_row(provider, run);
        }
        scheduler
    }

    pub fn is_running(&self) -> bool {
        !self.tasks.is_empty()
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn servers(&self) -> &[McpServer] {
        &self.servers.configured
    }

    /// A server's command line or URL.
    pub fn describe(&self, server: &McpServer, detail: Detail) -> String {
        mcp::target(server, detail, &self.shared.redactor())
    }

    /// The row runs from the next [`Self::start`] on. Its secrets must be known to the redactor.
    pub(super) fn add_row(&mut self, provider: Provider, run: &mut Run) {
        run.apply(Event::RowAdded(Row {
            name: provider.name.clone(),
            model: provider.model.clone(),
            dialect: provider.dialect,
            base_url: self
                .shared
                .redactor()
                .text(without_credentials(&provider.base).as_str()),
            key_env: provider.key_env.clone(),
            cells: Vec::new(),
        }));
        self.rows.push(LiveRow {
            endpoint: Arc::new(Endpoint::new(provider, self.shared.clone())),
            memory: Arc::new(Memory::new(self.plan.repeat)),
            vitals: Arc::default(),
            deferred: Vec::new(),
        });
    }

    fn add_columns(&self, run: &mut Run) {
        for (column, check) in self.plan.checks.iter().enumerate() {
            if !run.checks.contains(&check.id) {
                run.apply(Event::CheckAdded {
                    check: check.id.clone(),
                    column,
                });
            }
        }
    }

    /// Takes a plan that holds the present one, and starts what is new in it.
    pub fn extend(&mut self, plan: Plan, run: &mut Run) {
        self.plan = plan;
        self.add_columns(run);
        self.start(run);
    }

    /// Starts every cell that has not run, and the MCP servers if the plan needs them.
    pub fn start(&mut self, run: &mut Run) {
        if self.plan.starts_servers() && run.servers.is_empty() {
            for index in 0..self.servers.configured.len() {
                self.start_server(index, run);
            }
        }
        for row in run.row_ids() {
            for column in 0..run.checks.len() {
                let cell = &run[row].cells[column];
                let was_left_out = cell
                    .finding()
                    .is_some_and(|finding| finding.is(Fault::ClientNotChosen));
                if cell.attempts.is_empty()
                    || (was_left_out && self.plan.runs(self.plan.checks[column], run[row].dialect))
                {
                    self.restart(row, column, run);
                }
            }
            self.release(row, run);
        }
    }

    pub fn start_server(&mut self, index: usize, run: &mut Run) {
        self.servers
            .start(index, &self.shared, &mut self.tasks, run);
    }

    /// Starts a fresh count for one cell. It was asked for by itself, so nothing dooms it.
    pub fn rerun_cell(&mut self, row: RowId, column: usize, run: &mut Run) {
        self.forget(row, self.plan.repeat);
        self.restart(row, column, run);
        let deferred = &mut self.rows[row.number()].deferred;
        let own: Vec<_> = deferred
            .extract_if(.., |id| id.check == run.checks[column])
            .collect();
        for id in own {
            self.spawn(id, self.plan.checks[column]);
        }
    }

    pub fn rerun_row(&mut self, row: RowId, run: &mut Run) {
        self.forget(row, self.plan.repeat);
        for column in 0..run.checks.len() {
            self.restart(row, column, run);
        }
        self.release(row, run);
    }

    /// Adds an attempt to each cell of the row.
    pub fn repeat_row(&mut self, row: RowId, run: &mut Run) {
        self.forget(row, 1);
        for column in 0..run.checks.len() {
            self.queue(row, column, run);
        }
        self.release(row, run);
    }

    fn forget(&mut self, row: RowId, attempts_per_cell: usize) {
        let row = &mut self.rows[row.number()];
        row.memory = Arc::new(Memory::new(attempts_per_cell));
        row.vitals = Arc::default();
    }

    fn restart(&mut self, row: RowId, column: usize, run: &mut Run) {
        let check = run.checks[column].clone();
        if run[row].cells[column].is_running() {
            self.tasks.cancel(|subject| matches!(subject, Subject::Attempt(id) if id.row == row && id.check == check));
            self.rows[row.number()]
                .deferred
                .retain(|id| id.check != check);
        }
        run.apply(Event::CellRestarted { row, check });
        for _ in 0..self.plan.repeat {
            self.queue(row, column, run);
        }
    }

    fn queue(&mut self, row: RowId, column: usize, run: &mut Run) {
        let check = self.plan.checks[column];
        let id = AttemptId {
            row,
            check: check.id.clone(),
            number: run[row].cells[column].attempts.len(),
        };
        if id.number == MOST_REPEATS {
            return;
        }
        run.apply(Event::Attempt(id.clone(), Update::Queued));
        if check.is_core() {
            self.spawn(id, check);
        } else {
            self.rows[row.number()].deferred.push(id);
        }
    }

    /// Runs or skips the row's deferred attempts, if its core checks have ended.
    fn release(&mut self, row: RowId, run: &Run) {
        let is_core = |cell: &&Cell| checks::find(&cell.check).is_some_and(Check::is_core);
        if self.rows[row.number()].deferred.is_empty()
            || run[row].cells.iter().filter(is_core).any(Cell::is_running)
        {
            return;
        }
        let shortfall = groundwork::shortfall(&run[row]);
        for id in std::mem::take(&mut self.rows[row.number()].deferred) {
            let check = self.plan.checks[run.column(&id.check)];
            let doom = shortfall
                .as_ref()
                .filter(|shortfall| shortfall.ability < check.needs);
            if !self.plan.runs(check, run[row].dialect) {
                self.skip(
                    id,
                    Fault::ClientNotChosen.observed("It runs for the rows of the chosen clients."),
                );
            } else if let Some(doom) = doom {
                let cause = doom.finding;
                self.skip(
                    id,
                    Fault::Blocked.observed(format!(
                        "In {}: {} ({}).",
                        doom.check, cause.title, cause.code
                    )),
                );
            } else {
                self.spawn(id, check);
            }
        }
    }

    /// As a task, so that it is reported like any other verdict.
    fn skip(&mut self, id: AttemptId, reason: Observation) {
        self.tasks.spawn(Subject::Attempt(id), async |_| {
            Message::Attempt(ended_with(reason))
        });
    }

    fn spawn(&mut self, id: AttemptId, check: &'static Check) {
        let row = &self.rows[id.row.number()];
        let endpoint = row.endpoint.clone();
        let memory = row.memory.clone();
        let vitals = check.is_core().then(|| row.vitals.clone());
        let user_tools = self.servers.user_tools();
        let shows_chunks_live = self.shows_chunks_live;
        self.tasks
            .spawn(Subject::Attempt(id), async move |reporter| {
                let sender = Sender {
                    recorder: Recorder::new(endpoint, reporter, shows_chunks_live),
                    vitals,
                    user_tools,
                    met_server_error: false.into(),
                };
                let report = check.run(&sender, &memory).await;
                Message::Attempt(sender.recorder.finish(report))
            });
    }

    /// Waits for the next event, and applies it. Safe to cancel; waits for ever when nothing runs.
    pub async fn next(&mut self, run: &mut Run) -> Change {
        let panicked = || Fault::InternalError.observed("Its task panicked.");
        let (id, update) = match self.tasks.next().await {
            (Subject::Attempt(id), Message::Attempt(update)) => (id, update),
            (Subject::Attempt(id), _) => (id, ended_with(panicked())),
            (Subject::Server(index), Message::Server(examined)) => {
                return self
                    .servers
                    .finish(index, examined.record, examined.tools, run);
            }
            (Subject::Server(index), _) => {
                let record = run.servers[index].ended_with(finding(panicked()));
                return self.servers.finish(index, record, Vec::new(), run);
            }
        };
        let change = run.apply(Event::Attempt(id, update));
        if let Change::Verdict { row, .. } = change {
            self.release(row, run);
        }
        change
    }
}

/// The last update of an attempt that ends with no report of its own.
pub(super) fn ended_with(observation: Observation) -> Update {
    Update::Finished {
        findings: vec![finding(observation)],
        controls: Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::checks::CHECKS;

    #[tokio::test]
    async fn a_task_that_panics_ends_its_cell_or_server_and_hangs_nothing() {
        let config = "[[provider]]\nbase_url = 'localhost'\nmodel = 'm'\n[[mcp_server]]\nname = 's'\ncommand = 's'";
        let config = Config::parse(config, Path::new(""), &|_| None).unwrap();
        let mut run = Run::default();
        let mut scheduler = Scheduler::new(config, Plan::new([CHECKS[0]], 1), None, &mut run);
        let id = AttemptId {
            row: RowId::default(),
            check: CHECKS[0].id.clone(),
            number: 0,
        };
        run.apply(Event::Server(0, Box::default()));
        for subject in [Subject::Server(0), Subject::Attempt(id)] {
            scheduler
                .tasks
                .spawn(subject, async |_| panic!("on purpose"));
        }
        while scheduler.is_running() {
            scheduler.next(&mut run).await;
        }
        assert!(
            run.rows[0].cells[0]
                .finding()
                .unwrap()
                .is(Fault::InternalError)
        );
        assert!(run.servers[0].findings[0].is(Fault::InternalError));
        assert!(scheduler.servers.user_tools().borrow().is_some());
    }
}
