//! A run together with the scheduler that fills it, if it is still being filled.

use std::sync::Arc;

use jiff::Timestamp;

use super::scheduler::ended_with;
use super::{Plan, Scheduler, Watch};
use crate::config::Config;
use crate::diagnose::finding;
use crate::model::{AttemptId, Change, Event, Fault, Run, TRAFFIC};
use crate::transport::Transport;

pub struct Session {
    pub run: Run,
    /// None for a saved run, which holds no keys.
    pub scheduler: Option<Scheduler>,
    /// In place of a scheduler, where a client's own traffic fills the run.
    pub watch: Option<Watch>,
}

impl Session {
    /// Sends nothing yet.
    pub fn new(config: Config, plan: Plan) -> Self {
        Self::with_transport(config, plan, None)
    }

    /// Over the network, unless another transport is given.
    pub fn with_transport(
        config: Config,
        plan: Plan,
        transport: Option<Arc<dyn Transport>>,
    ) -> Self {
        let mut run = Run {
            started: Timestamp::now(),
            ..Run::default()
        };
        let scheduler = Scheduler::new(config, plan, transport, &mut run);
        Self {
            run,
            scheduler: Some(scheduler),
            watch: None,
        }
    }

    pub fn saved(run: Run) -> Self {
        Self {
            run,
            scheduler: None,
            watch: None,
        }
    }

    pub fn watching(watch: Watch) -> Self {
        let run = Run {
            started: Timestamp::now(),
            checks: vec![TRAFFIC],
            ..Run::default()
        };
        Self {
            watch: Some(watch),
            ..Self::saved(run)
        }
    }

    /// Stops a watch, and takes in all that had passed.
    pub async fn end_watch(&mut self) {
        if let Some(watch) = &mut self.watch {
            watch.stop();
            while watch.next(&mut self.run).await.is_some() {}
        }
    }

    /// The scheduler, with the run that it acts on.
    pub fn live(&mut self) -> Option<(&mut Scheduler, &mut Run)> {
        Some((self.scheduler.as_mut()?, &mut self.run))
    }

    pub fn start(&mut self) {
        if let Some((scheduler, run)) = self.live() {
            scheduler.start(run);
        }
    }

    pub fn is_running(&self) -> bool {
        self.scheduler.as_ref().is_some_and(Scheduler::is_running)
    }

    /// Waits for the next change. Safe to cancel; waits for ever when nothing runs.
    pub async fn next(&mut self) -> Change {
        let change = self.next_change().await;
        super::logging::note(change, &self.run);
        change
    }

    async fn next_change(&mut self) -> Change {
        if let Some(watch) = &mut self.watch
            && let Some(change) = watch.next(&mut self.run).await
        {
            return change;
        }
        match self.live() {
            Some((scheduler, run)) => scheduler.next(run).await,
            None => std::future::pending().await,
        }
    }

    /// The run as it would stand if it were stopped now.
    pub fn snapshot(&self) -> Run {
        stopped(self.run.clone())
    }

    /// The same, with the slow part left for another thread.
    pub fn deferred_snapshot(&self) -> impl FnOnce() -> Run + Send + use<> {
        let run = self.run.clone();
        move || stopped(run)
    }
}

fn stopped(mut run: Run) -> Run {
    let interrupted =
        Fault::Interrupted.observed("It had not ended when the run was stopped or saved.");
    let mut endings = Vec::new();
    for row in run.row_ids() {
        for cell in &run[row].cells {
            for (number, attempt) in cell.attempts.iter().enumerate() {
                if attempt.status.is_none() {
                    let check = cell.check.clone();
                    let id = AttemptId { row, check, number };
                    endings.push(Event::Attempt(id, ended_with(interrupted.clone())));
                }
            }
        }
    }
    for (index, server) in run.servers.iter().enumerate() {
        if server.status.is_none() {
            let ended = server.ended_with(finding(interrupted.clone()));
            endings.push(Event::Server(index, Box::new(ended)));
        }
    }
    for ending in endings {
        run.apply(ending);
    }
    run
}
