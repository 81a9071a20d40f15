//! What a check holds while it runs: the way to its relay, and the cases that it has collected.

use std::sync::Mutex;

use super::investigation::investigate;
use super::memory::Memory;
use super::relay::{AgentRun, AgentTask, Answer, Relay, ServerTool};
use super::step::{Expect, Failure, Step, Tried, chance};
use super::{Check, Report};
use crate::diagnose::blame::{self, Case, Context};
use crate::diagnose::{finding, stops_check, weigh};
use crate::model::{
    Control, Conversation, Dialect, Experiment, Fault, Finding, Observation, Outcome, Reading,
    Role, Status, ToolChoice,
};

/// How often in a row something that luck can cause must happen before it counts. A model that slips
/// once in 20 replies then fails fewer than one row in 1,000.
pub const TRIES: usize = 3;
/// For a step that keeps failing, but in different ways.
const MOST_TRIES: usize = 5;

pub struct Probe<'a> {
    check: &'a Check,
    relay: &'a dyn Relay,
    memory: &'a Memory,
    role: Role,
    cases: Mutex<Vec<Case>>,
}

impl<'a> Probe<'a> {
    pub fn new(check: &'a Check, relay: &'a dyn Relay, memory: &'a Memory) -> Self {
        Self {
            check,
            relay,
            memory,
            role: Role::Test,
            cases: Mutex::default(),
        }
    }

    /// A probe for experiments. What it collects counts for nothing, and it investigates nothing.
    pub fn for_controls(&self) -> Self {
        Self {
            role: Role::Control,
            ..Self::new(self.check, self.relay, self.memory)
        }
    }

    pub fn dialect(&self) -> Dialect {
        self.relay.dialect()
    }

    pub fn model(&self) -> &str {
        self.relay.model()
    }

    pub fn is_core(&self) -> bool {
        self.check.is_core()
    }

    pub async fn user_tools(&self) -> Vec<ServerTool> {
        self.relay.user_tools().await
    }

    pub async fn run_agent(&self, task: &AgentTask) -> Result<AgentRun, Observation> {
        self.relay.run_agent(task).await
    }

    pub fn set_aside(&self, answer: &Answer) {
        if let Some(exchange) = answer.exchange {
            self.relay.set_aside(exchange);
        }
    }

    pub fn can_afford(&self, requests: usize) -> bool {
        self.memory.can_afford(self.check, requests)
    }

    /// The usual way to run a step. A failure that it returns has repeated if it had to, and has its controls.
    pub async fn test(&self, step: &Step<'_>) -> Tried {
        let tried = self
            .send(step.label, step.conversation.clone(), step.expect)
            .await;
        self.pursue(step, tried).await
    }

    /// One request, for controls and for a check that has its own way on from a refusal. The outcome
    /// counts only once it is given to [`Self::pursue`], [`Self::accept`] or [`Self::record`].
    pub async fn send(&self, label: &str, conversation: Conversation, expect: Expect<'_>) -> Tried {
        let answer = self.relay.send(label, self.role, conversation).await;
        self.memory.spend(self.check, answer.requests);
        self.hold(answer, expect)
    }

    /// Goes on from a step's first outcome as [`Self::test`] does.
    pub async fn pursue(&self, step: &Step<'_>, mut tried: Tried) -> Tried {
        // Boxed, so that a step that goes well holds no room for an investigation.
        if let Ok(answer) = &tried {
            tried = Box::pin(self.confirm_warning(step, answer))
                .await
                .unwrap_or(tried);
        }
        let answer = match tried {
            Ok(answer) => answer,
            Err(failure) if self.role == Role::Control => {
                Box::pin(self.confirm(step, failure)).await?
            }
            Err(failure) => Box::pin(self.diagnose(step, failure)).await?,
        };
        self.accept(&answer);
        Ok(answer)
    }

    /// Holds an answer to an expectation. Findings that do not stop a check stay on the answer.
    pub fn hold(&self, mut answer: Answer, expect: Expect<'_>) -> Tried {
        let unmet = expect(&answer.reply)
            .err()
            .map(|observation| self.finding(observation, &answer));
        let calls_are_whole = answer
            .reply
            .calls
            .iter()
            .all(|call| call.is_custom() || call.parsed().is_ok());
        let is_met = calls_are_whole && !unmet.as_ref().is_some_and(stops_check);
        // These matter only where they explain why the reply is not what was asked for.
        let explanations = [
            Fault::TokenLimit,
            Fault::CallLeakedAsText,
            Fault::CallWrittenAsText,
        ];
        let is_needless =
            |found: &Finding| is_met && explanations.iter().any(|&fault| found.is(fault));
        // Whether an empty reply will do is for the expectation to say.
        let is_blank =
            |found: &Finding| found.is(Fault::ReplyEmpty) || found.is(Fault::NothingToAdd);
        answer
            .findings
            .retain(|found| !is_blank(found) && !is_needless(found));
        if !answer.findings.iter().any(stops_check) {
            answer.findings.extend(unmet);
        }
        let mut stoppers: Vec<_> = answer
            .findings
            .extract_if(.., |found| stops_check(found))
            .collect();
        if stoppers.is_empty() {
            return Ok(answer);
        }
        let mut case = self.case(stoppers.remove(0), &answer);
        case.others = stoppers;
        Err(Box::new(Failure { case, answer }))
    }

    /// Sends the step again if it has a warning that luck can cause, and that has yet to repeat in this row.
    async fn confirm_warning(&self, step: &Step<'_>, answer: &Answer) -> Option<Tried> {
        let is_doubtful =
            |found: &&Finding| found.status == Status::Warn && chance(found).is_some();
        let warning = answer.findings.iter().find(is_doubtful)?;
        if self.role == Role::Control {
            return None;
        }
        let mut confirmed = self.memory.confirmed_warnings.lock().await;
        if confirmed.contains(&warning.code) {
            return None;
        }
        let again = self.resend(step, answer).await?;
        if again.as_ref().is_ok_and(|again| {
            again
                .findings
                .iter()
                .any(|found| found.code == warning.code)
        }) {
            confirmed.insert(warning.code.clone());
        } else {
            self.note_slip(warning);
        }
        Some(again)
    }

    /// Looks into a failure, unless another attempt or another core check already has.
    async fn diagnose(&self, step: &Step<'_>, mut failure: Box<Failure>) -> Tried {
        let diagnoses = self.memory.diagnoses(self.check);
        let mut diagnoses = diagnoses.lock().await;
        if let Some(controls) = diagnoses.recall(self.check, step, &failure) {
            failure.case.controls = controls.to_vec();
            return Err(failure);
        }
        let mut failure = match self.confirm(step, failure).await {
            Ok(answer) => return Ok(answer),
            Err(failure) => failure,
        };
        let controls = investigate(&self.for_controls(), step, &failure).await;
        failure.case.controls.extend(controls);
        if !failure.case.controls.is_empty() {
            diagnoses.remember(self.check, step, &failure);
        }
        Err(failure)
    }

    /// Sends the step again for as long as its failure may be chance, until one failure has come [`TRIES`] times.
    async fn confirm(&self, step: &Step<'_>, mut failure: Box<Failure>) -> Tried {
        let mut earlier: Vec<Finding> = Vec::new();
        let times = |earlier: &[Finding], failure: &Failure| {
            1 + earlier
                .iter()
                .filter(|found| found.code == failure.case.finding.code)
                .count()
        };
        while failure.may_be_chance()
            && times(&earlier, &failure) < TRIES
            && earlier.len() + 1 < MOST_TRIES
        {
            if failure.may_be_burst() && failure.answer.exchange.is_some() {
                self.relay.back_off(earlier.len()).await;
            }
            let Some(again) = self.resend(step, &failure.answer).await else {
                break;
            };
            earlier.push(failure.case.finding);
            failure = match again {
                Ok(answer) => {
                    for slip in &earlier {
                        self.note_slip(slip);
                    }
                    return Ok(answer);
                }
                Err(failure) => failure,
            };
        }
        if failure.may_be_chance() && failure.answer.exchange.is_some() && !earlier.is_empty() {
            let is_same = times(&earlier, &failure) >= TRIES.min(earlier.len() + 1);
            let outcome = if is_same {
                Outcome::Fails
            } else {
                Outcome::Untested
            };
            // An error that is not known to repeat keeps the blame that it has in every other cell.
            if is_same || failure.case.finding.status == Status::Fail {
                let tries = Reading::Tries(earlier.len() + 1);
                failure
                    .case
                    .controls
                    .push(Control::new(Experiment::Again, outcome, tries));
            }
        }
        Err(failure)
    }

    /// None if nothing could be sent, so that the earlier answer stands.
    pub async fn resend(&self, step: &Step<'_>, earlier: &Answer) -> Option<Tried> {
        let exchange = earlier.exchange?;
        let again = self
            .send(step.label, step.conversation.again(), step.expect)
            .await;
        if let Err(failure) = &again {
            failure.answer.exchange?;
        }
        self.relay.set_aside(exchange);
        Some(again)
    }

    pub fn note_slip(&self, slip: &Finding) {
        let note = finding(
            Fault::DidNotRepeat
                .observed(format!("{} ({}). {}", slip.title, slip.code, slip.message)),
        );
        self.keep(self.case(
            Finding {
                exchange: slip.exchange,
                ..note
            },
            &Answer::default(),
        ));
    }

    /// Something that the check itself has found in an answer.
    pub fn failure(&self, observation: Observation, answer: Answer) -> Box<Failure> {
        let case = self.case(self.finding(observation, &answer), &answer);
        Box::new(Failure { case, answer })
    }

    /// An error that means something else in this check than its own entry says.
    pub fn restated(&self, failure: &Failure, fault: Fault, before: &str) -> Box<Failure> {
        let detail = format!("{before}{}", failure.case.finding.message);
        let mut answer = failure.answer.clone();
        answer.error = None;
        self.failure(fault.observed(detail), answer)
    }

    /// Keeps a note or a warning that the check itself has made.
    pub fn remark(&self, observation: Observation, answer: &Answer) {
        self.keep(self.case(self.finding(observation, answer), answer));
    }

    /// Keeps a failure, so that the check's other steps can go on.
    pub fn record<T>(&self, tried: Tried<T>) {
        if let Err(failure) = tried {
            self.accept(&failure.answer);
            self.keep(failure.case);
        }
    }

    pub fn into_report(self) -> Report {
        let mut report = Report::default();
        for case in self.cases.into_inner().expect("no holder panics") {
            for decided in blame::decide(&case) {
                if !report.findings.iter().any(|known| repeats(&decided, known)) {
                    report.findings.push(decided);
                }
            }
            report.controls.extend(case.controls);
        }
        report
    }

    fn keep(&self, case: Case) {
        self.cases.lock().expect("no holder panics").push(case);
    }

    /// Keeps the warnings and notes of an answer that counts.
    pub fn accept(&self, answer: &Answer) {
        for found in &answer.findings {
            self.keep(Case {
                error: None,
                ..self.case(found.clone(), answer)
            });
        }
    }

    fn finding(&self, observation: Observation, answer: &Answer) -> Finding {
        let found = weigh(finding(observation), self.dialect(), true);
        Finding {
            exchange: answer.exchange,
            ..found
        }
    }

    fn case(&self, finding: Finding, answer: &Answer) -> Case {
        let Answer {
            conversation,
            reply,
            ..
        } = answer;
        let context = Context {
            dialect: self.dialect(),
            is_gemini_model: self.dialect() == Dialect::Gemini
                || self.model().to_lowercase().contains("gemini"),
            is_gpt_model: self.model().to_lowercase().contains("gpt"),
            streamed: conversation.stream,
            sets_choice: conversation.choice != ToolChoice::Unset
                || conversation.parallel == Some(false),
            asks_to_think: conversation.thinking,
            is_silent: reply.text.trim().is_empty() && reply.calls.is_empty(),
        };
        Case {
            finding,
            others: Vec::new(),
            error: answer.error.clone(),
            controls: Vec::new(),
            context,
        }
    }
}

/// A deviation of the wire is told once for an attempt, and a slip each time, since slips are counted.
fn repeats(new: &Finding, known: &Finding) -> bool {
    let is_same_deviation = known.offset.is_some() && !stops_check(known);
    !new.is_slip()
        && new.code == known.code
        && new.status == known.status
        && (new.message == known.message || is_same_deviation)
}
