//! What a check holds while it runs: the way to its relay, and what it has found so far.

use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;

use crate::diagnose::{self, ApiError, Class};
use crate::dialect::{Api, api};
use crate::model::{
    Blame, Conversation, Dialect, Fault, Finding, Observation, Reply, Role, Status, Tool,
};

/// One row's endpoint, with retries and limits taken care of.
pub trait Relay: Sync {
    fn dialect(&self) -> Dialect;
    fn send<'a>(
        &'a self,
        label: &'a str,
        role: Role,
        conversation: &'a Conversation,
    ) -> BoxFuture<'a, Answer>;
    /// The tools of the user's MCP servers, once all have answered.
    fn user_tools(&self) -> BoxFuture<'_, Vec<ServerTool>>;
}

#[derive(Clone)]
pub struct ServerTool {
    pub server: String,
    pub tool: Tool,
}

/// A judged reply.
#[derive(Clone, Default)]
pub struct Answer {
    pub reply: Arc<Reply>,
    /// The deciding one first.
    pub findings: Vec<Finding>,
    pub refusal: Option<ApiError>,
    pub exchange: Option<usize>,
}

pub struct Verdict {
    pub findings: Vec<Finding>,
    pub controls: Vec<String>,
}

/// An answer that a check cannot go on from. `finding` decides; the answer keeps any others.
pub struct Failure {
    pub finding: Finding,
    pub answer: Answer,
}

pub type Outcome<T = Answer> = Result<T, Box<Failure>>;
pub type Expect<'a> = &'a (dyn Fn(&Reply) -> Result<(), Observation> + Sync);

pub fn anything(_: &Reply) -> Result<(), Observation> {
    Ok(())
}

impl Failure {
    pub fn class(&self) -> Option<Class> {
        self.answer
            .refusal
            .as_ref()
            .map(|refusal| refusal.entry.class)
    }

    /// Refused, perhaps for something that the request held.
    pub fn is_refusal(&self) -> bool {
        self.class().is_some_and(Class::may_be_content)
    }

    /// Whether this says anything of the request, as a spent quota or an outage does not.
    pub fn is_telling(&self) -> bool {
        self.finding.status == Status::Fail || self.is_refusal()
    }

    pub fn is_undecided(&self) -> bool {
        self.finding.status == Status::Fail && self.finding.blame == Blame::Unknown
    }

    /// An empty reply may have been emptied on its way, so it is never held against the model.
    pub fn is_silence(&self) -> bool {
        self.answer.reply.text.trim().is_empty() && self.answer.reply.calls.is_empty()
    }

    pub fn convicts_gateway(&self) -> bool {
        self.finding.status == Status::Fail && self.finding.blame == Blame::Gateway
    }

    pub fn error_text(&self) -> &str {
        self.answer
            .refusal
            .as_ref()
            .map_or("", |refusal| &refusal.text)
    }

    pub fn blaming(mut self: Box<Self>, blame: Blame) -> Box<Self> {
        diagnose::blame(&mut self.finding, blame);
        self
    }
}

pub struct Probe<'a> {
    relay: &'a dyn Relay,
    role: Role,
    findings: Mutex<Vec<Finding>>,
    controls: Mutex<Vec<String>>,
}

impl<'a> Probe<'a> {
    pub fn new(relay: &'a dyn Relay) -> Self {
        Self {
            relay,
            role: Role::Test,
            findings: Mutex::default(),
            controls: Mutex::default(),
        }
    }

    /// A probe for experiments. Its findings count for nothing, and it runs no controls of its own.
    pub fn control(&self) -> Self {
        Self {
            role: Role::Control,
            ..Self::new(self.relay)
        }
    }

    pub fn is_control(&self) -> bool {
        self.role == Role::Control
    }

    pub fn dialect(&self) -> Dialect {
        self.relay.dialect()
    }

    pub fn api(&self) -> &'static Api {
        api(self.relay.dialect())
    }

    pub async fn user_tools(&self) -> Vec<ServerTool> {
        self.relay.user_tools().await
    }

    /// Sends one request and holds the reply to `expect`. Runs no controls.
    pub async fn ask(
        &self,
        label: &str,
        conversation: &Conversation,
        expect: Expect<'_>,
    ) -> Outcome {
        let mut answer = self.relay.send(label, self.role, conversation).await;
        let unmet = expect(&answer.reply).err();
        // These matter only where they explain why the reply is not what was asked for.
        let explanations = [
            Fault::TokenLimit,
            Fault::CallLeakedAsText,
            Fault::CallWrittenAsText,
        ];
        let is_met = unmet.is_none()
            && answer
                .reply
                .calls
                .iter()
                .all(|call| call.custom || call.parsed().is_ok());
        answer.findings.retain(|found| {
            !(found.is(Fault::ReplyEmpty) || is_met && explanations.iter().any(|&f| found.is(f)))
        });
        let (mut stoppers, minor): (Vec<_>, Vec<_>) =
            answer.findings.into_iter().partition(Finding::stops);
        minor.into_iter().for_each(|finding| self.record(finding));
        let finding = (!stoppers.is_empty()).then(|| stoppers.remove(0));
        answer.findings = stoppers;
        match finding.or_else(|| Some(self.finding(unmet?, &answer))) {
            Some(finding) => Err(Box::new(Failure { finding, answer })),
            None => Ok(answer),
        }
    }

    /// A finding about an answer as a whole, or about the offset that the observation gives.
    pub fn finding(&self, observation: Observation, answer: &Answer) -> Finding {
        let finding = diagnose::weigh(diagnose::finding(observation), self.relay.dialect(), true);
        Finding {
            exchange: answer.exchange,
            ..finding
        }
    }

    pub fn failure(&self, observation: Observation, answer: Answer) -> Box<Failure> {
        Box::new(Failure {
            finding: self.finding(observation, &answer),
            answer,
        })
    }

    /// Gives a failure the name that controls have earned it, with `more` before what was observed.
    pub fn rename(&self, mut failure: Box<Failure>, fault: Fault, more: &str) -> Box<Failure> {
        let detail = format!("{more} {}", failure.finding.message)
            .trim_start()
            .to_owned();
        failure.finding = self.finding(
            Observation {
                fault,
                detail,
                offset: failure.finding.offset,
            },
            &failure.answer,
        );
        failure
    }

    /// Keeps the first finding of each kind.
    pub fn record(&self, finding: Finding) {
        let mut findings = self.findings.lock().expect("no holder panics");
        let is_repeat = |known: &Finding| {
            known.code == finding.code
                && known.status == finding.status
                && (known.message == finding.message || (known.offset.is_some() && !known.stops()))
        };
        if !findings.iter().any(is_repeat) {
            findings.push(finding);
        }
    }

    /// Records the outcome of one of a check's cases, so that the others can go on.
    pub fn record_outcome<T>(&self, outcome: Outcome<T>) {
        if let Err(failure) = outcome {
            std::iter::once(failure.finding)
                .chain(failure.answer.findings)
                .for_each(|finding| self.record(finding));
        }
    }

    /// Adds a link to the chain of evidence.
    pub fn add_control(&self, sentence: impl Into<String>) {
        self.controls
            .lock()
            .expect("no holder panics")
            .push(sentence.into());
    }

    pub fn verdict(&self, outcome: Outcome<()>) -> Verdict {
        self.record_outcome(outcome);
        Verdict {
            findings: std::mem::take(&mut self.findings.lock().expect("no holder panics")),
            controls: std::mem::take(&mut self.controls.lock().expect("no holder panics")),
        }
    }
}
