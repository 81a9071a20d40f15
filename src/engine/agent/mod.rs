//! Runs an installed agent CLI through a relay that must not be able to make it do anything.
//!
//! The client gets a throw-away home, a dummy key and no tool but ours. It is first run against a stub,
//! to see what it declares. Then each request is checked again, and each reply is read whole before the
//! client sees any of it.

mod gate;
mod home;
mod screening;
mod tool_server;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;

use super::recorder::Recorder;
use crate::checks::{AgentRun, AgentStop, AgentTask, Answer, TRIES};
use crate::clients::{Launch, Places, agent, agent_launch, profile};
use crate::config::Provider;
use crate::diagnose::finding;
use crate::model::{Fault, Observation, Status};
use crate::proxy::{Door, Route, Upstream};
use crate::text::{excerpt, list};
use gate::{Gate, Onward, Sighting};
use home::Home;

/// A search, two calls one at a time and an answer, with room for the client's own fallbacks.
const MOST_REQUESTS: usize = 12;
/// Claude Code's fallbacks take four refusals in a row. Other errors get [`TRIES`].
const MOST_REFUSALS: usize = 6;
/// For a client to start and send its first request.
const START_TIME: Duration = Duration::from_secs(60);
/// The client's whole run, in the row's timeouts.
const TIMEOUTS: u32 = 3;
/// Added to those, for a second start of the client.
const RESTART_TIME: Duration = Duration::from_secs(10);

pub async fn run(recorder: &Recorder, task: &AgentTask) -> Result<AgentRun, Observation> {
    let endpoint = &recorder.endpoint;
    let provider = &endpoint.provider;
    let launch = agent_launch(provider.dialect);
    let absent =
        || Fault::AgentNotInstalled.observed(format!("There is no {} on PATH.", launch.program));
    let program = launch.installed().ok_or_else(absent)?;
    if let Some(obstacle) = &provider.obstacle {
        return Err(obstacle.clone());
    }
    let _client = endpoint.shared.agents.acquire().await;
    let setup_failed = |error: anyhow::Error| Fault::SetupFailed.observed(format!("{error:#}"));
    let home = Home::new(program, launch).map_err(|error| setup_failed(error.into()))?;
    let version = home.prepare().await?;
    let runner = Runner {
        recorder,
        task,
        launch,
        home: &home,
    };
    runner.rehearse().await?;
    let onward = Onward {
        upstream: Arc::new(upstream(provider).map_err(setup_failed)?),
        endpoint: endpoint.clone(),
    };
    let _turn = endpoint.limiter.enter(drop).await;
    let mut ran = runner.perform(onward).await?;
    ran.version = version;
    Ok(ran)
}

/// The client is given the row's base URL in its own form, so it calls what it would call for a user.
fn upstream(provider: &Provider) -> anyhow::Result<Upstream> {
    let mut base = provider.base.clone();
    if !provider.is_full_url {
        base.set_path(profile(agent(provider.dialect)).own_form(provider.base.path()));
    }
    let route = Route::new(&base, &provider.proxy, provider.ca_file.as_deref())?;
    Ok(Upstream { base, route })
}

struct Runner<'a> {
    recorder: &'a Recorder,
    task: &'a AgentTask,
    launch: &'static Launch,
    home: &'a Home,
}

/// How one start of the client ended.
enum End<T> {
    Exited(home::Output),
    Stopped(T),
    TimedOut,
}

impl Runner<'_> {
    /// Sees the client's first request that has tools, which goes nowhere.
    async fn rehearse(&self) -> Result<(), Observation> {
        let declared = |sighting| match sighting {
            Sighting::Forbidden(tools) => Some(Err(not_locked(&tools))),
            Sighting::Rehearsed => Some(Ok(())),
            Sighting::Exchange(_) | Sighting::Withheld(..) => None,
        };
        match self.start(None, START_TIME, declared).await? {
            End::Stopped(outcome) => outcome,
            End::TimedOut => Err(Fault::AgentNotStarted
                .observed("It sent no request with our tool within a minute.")),
            End::Exited(output) => {
                let words = excerpt(output.last_words(), 400);
                Err(Fault::AgentNotStarted.observed(format!(
                    "It ended before any request with our tool. It said: {words}"
                )))
            }
        }
    }

    async fn perform(&self, onward: Onward) -> Result<AgentRun, Observation> {
        let time = self.recorder.endpoint.provider.timeout * TIMEOUTS + RESTART_TIME;
        let mut answers = Vec::new();
        let follow = |sighting| match sighting {
            Sighting::Forbidden(tools) => Some(Err(not_locked(&tools))),
            Sighting::Rehearsed => None,
            Sighting::Withheld(mut heard, reason) => {
                heard.judgement.findings.insert(0, finding(reason));
                answers.push(self.record(answers.len(), *heard));
                Some(Ok(AgentStop::Withheld))
            }
            Sighting::Exchange(heard) => {
                answers.push(self.record(answers.len(), *heard));
                reason_to_stop(&answers).map(Ok)
            }
        };
        let (output, stop) = match self.start(Some(onward), time, follow).await? {
            End::Exited(output) => (output, None),
            End::Stopped(stop) => (home::Output::default(), Some(stop?)),
            End::TimedOut => (home::Output::default(), Some(AgentStop::Time)),
        };
        Ok(AgentRun {
            version: String::new(),
            answers,
            complaint: output.last_words().into(),
            said: output.said,
            stop,
        })
    }

    fn record(&self, earlier: usize, mut heard: super::hearing::Heard) -> Answer {
        let index = self
            .recorder
            .add_heard(format!("the client's turn {}", earlier + 1), &mut heard);
        let mut answer = Answer {
            reply: Arc::new(heard.judgement.reply),
            findings: heard.judgement.findings,
            error: heard.judgement.error,
            exchange: Some(index),
            requests: 1,
            ..Answer::default()
        };
        answer.conversation.stream = heard.facts.stream == Some(true);
        answer
    }

    /// Runs the client until it ends, the time is up, or `follow` gives a reason to stop.
    async fn start<T>(
        &self,
        onward: Option<Onward>,
        time: Duration,
        mut follow: impl FnMut(Sighting) -> Option<T>,
    ) -> Result<End<T>, Observation> {
        let not_started =
            |error: std::io::Error| Fault::AgentNotStarted.observed(error.to_string());
        let door = Door::open(0).map_err(not_started)?;
        let url = format!("{}{}", door.url(), gate::RELAY_PATH);
        let mcp = format!("{}{}", door.url(), gate::MCP_PATH);
        let places = Places {
            url: &url,
            mcp: &mcp,
            model: &self.recorder.endpoint.provider.model,
            key: "relaygrid-stand-in",
            prompt: self.task.prompt,
            ..Places::default()
        };
        let (sightings, mut seen) = mpsc::unbounded_channel();
        let gate = Arc::new(Gate::new(self.launch, self.task, onward, sightings));
        let serving = door.serve(|| (gate.clone(), Default::default()));
        let client = tokio::time::timeout(time, self.home.run_task(places));
        tokio::pin!(serving, client);
        loop {
            tokio::select! {
                biased;
                Some(sighting) = seen.recv() => if let Some(reason) = follow(sighting) {
                    return Ok(End::Stopped(reason));
                },
                ended = &mut client => return match ended {
                    Ok(output) => output.map(End::Exited).map_err(not_started),
                    Err(_) => Ok(End::TimedOut),
                },
                Err(error) = &mut serving => return Err(not_started(error)),
            }
        }
    }
}

fn not_locked(tools: &[String]) -> Observation {
    let tools = list(tools.iter().take(12).map(|name| excerpt(name, 80)));
    Fault::AgentNotLocked.observed(format!(
        "It declares or defers tools that are not known to be harmless: {tools}."
    ))
}

/// Clients retry for minutes what a check would give up on at once.
fn reason_to_stop(answers: &[Answer]) -> Option<AgentStop> {
    let has_no_reply = |answer: &&Answer| {
        let is_untested = answer
            .findings
            .first()
            .is_some_and(|first| first.status == Status::Inconclusive);
        answer.error.is_some() || (is_untested && answer.reply.finish.is_none())
    };
    let in_a_row = answers.iter().rev().take_while(has_no_reply).count();
    let most = match answers.last()?.error.as_ref() {
        Some(error) if error.entry.transient => TRIES,
        Some(error) if error.entry.class.may_be_content() => MOST_REFUSALS,
        Some(_) => 1,
        None => TRIES,
    };
    if in_a_row >= most {
        return Some(AgentStop::Errors);
    }
    (answers.len() >= MOST_REQUESTS).then_some(AgentStop::Requests)
}
