//! Gets a check's request answered: adapts it to the endpoint, retries what passes by itself, and waits
//! out rate limits. A failure of tool calling is the check's own business.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::endpoint::Prepared;
use super::recorder::{Judged, Recorder};
use super::retry::{self, LONGEST_WAIT, Setback};
use super::servers::UserTools;
use super::vitals::{Admission, Pass, Sign, Vitals};
use crate::checks::{AgentRun, AgentTask, Answer, Pace, Relay, ServerTool};
use crate::diagnose::{Class, finding};
use crate::model::{
    Adaptation, Conversation, Dialect, Experiment, Fault, Finding, Observation, Role, Status,
    Update,
};
use crate::text::{duration, list, nearest};
use crate::transport::Reuse;

const MOST_RETRIES: u32 = 2;
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// For one request, while the limiter thinks it worth waiting.
const MOST_PAUSES: u32 = 12;

pub struct Sender {
    pub recorder: Recorder,
    /// For the core checks, which are the ones that find a row dead.
    pub vitals: Option<Arc<Vitals>>,
    pub user_tools: UserTools,
    /// A test has ended in a server's error. Controls then ask whether it repeats, so they are not retried.
    pub met_server_error: AtomicBool,
}

/// One request on its way to an answer.
struct Errand<'a> {
    label: &'a str,
    role: Role,
    conversation: Conversation,
    adaptations: Vec<Adaptation>,
    /// The error that the last adaptation answers, and that adaptation.
    unadapted: Option<(Answer, Adaptation)>,
    retries: u32,
    pauses: u32,
    /// The limiter's count when this request last met a rate limit.
    successes_at_pause: Option<u32>,
    requests: usize,
    notes: Vec<Finding>,
}

/// What to do about a reply.
enum Next {
    Stop,
    Adapt(Adaptation),
    Retry(Duration),
    /// The limiter does the waiting.
    Pause,
    /// The relay asks for this long, which is too long.
    GiveUp(Duration),
}

impl Relay for Sender {
    fn dialect(&self) -> Dialect {
        self.recorder.endpoint.provider.dialect
    }

    fn model(&self) -> &str {
        &self.recorder.endpoint.provider.model
    }

    fn send<'a>(
        &'a self,
        label: &'a str,
        role: Role,
        conversation: Conversation,
    ) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let mut errand = Errand {
                label,
                role,
                conversation,
                adaptations: Vec::new(),
                unadapted: None,
                retries: 0,
                pauses: 0,
                successes_at_pause: None,
                requests: 0,
                notes: Vec::new(),
            };
            let answer = self.run(&mut errand).await;
            self.close(errand, answer).await
        })
    }

    fn back_off(&self, earlier_resends: usize) -> BoxFuture<'_, ()> {
        Box::pin(tokio::time::sleep(backoff(earlier_resends as u32)))
    }

    fn set_aside(&self, exchange: usize) {
        self.recorder.report(Update::SetAside { exchange });
    }

    fn run_agent<'a>(
        &'a self,
        task: &'a AgentTask,
    ) -> BoxFuture<'a, Result<AgentRun, Observation>> {
        Box::pin(super::agent::run(&self.recorder, task))
    }

    fn user_tools(&self) -> BoxFuture<'_, Vec<ServerTool>> {
        let mut tools = self.user_tools.clone();
        Box::pin(async move {
            tools
                .wait_for(Option::is_some)
                .await
                .ok()
                .and_then(|tools| tools.clone())
                .unwrap_or_default()
        })
    }
}

impl Sender {
    /// Sends until there is a reply, or an error that neither waiting nor adapting gets past.
    async fn run(&self, errand: &mut Errand<'_>) -> Answer {
        // The last answer, with the note that it deserves if it is replaced.
        let mut last: Option<(Answer, Option<Observation>)> = None;
        let mut _claim = None;
        loop {
            let pass = match self.admit(errand).await {
                Ok(pass) => pass,
                Err(findings) => {
                    return last.map_or_else(|| unsent(findings), |(answer, _)| answer);
                }
            };
            if let Some((replaced, note)) = last.take() {
                if let Some(exchange) = replaced.exchange {
                    self.set_aside(exchange);
                }
                errand.notes.extend(note.map(|note| Finding {
                    exchange: replaced.exchange,
                    ..finding(note)
                }));
            }
            let prepared = self.prepare(errand);
            // A relay that drops the connections that it keeps has dropped the others too.
            let reuse = if errand.requests == 0 {
                Reuse::Kept
            } else {
                Reuse::Fresh
            };
            let mut judged = match self
                .recorder
                .exchange(errand.label, errand.role, &prepared, reuse)
                .await
            {
                Ok(judged) => judged,
                Err(obstacle) => {
                    let findings = vec![finding(obstacle)];
                    if let Some(pass) = pass {
                        pass.report(Sign::Error {
                            findings: findings.clone(),
                            is_vague: false,
                        });
                    }
                    return unsent(findings);
                }
            };
            errand.requests += 1;
            let next = self.next(errand, &mut judged, &prepared);
            let mut answer = answer_of(judged);
            // Before the report, which wakes the senders that wait.
            if let (Some(vitals), Next::Adapt(_)) = (&self.vitals, &next) {
                _claim = Some(vitals.claim(errand.adaptations.len() + 1));
            }
            if let Some(pass) = pass {
                pass.report(sign(&answer, &next, errand));
            }
            let said = || answer.findings[0].message.clone();
            let note = match next {
                Next::Stop => return answer,
                Next::GiveUp(wait) => {
                    let too_long = format!(
                        " The relay asks for a wait of {} s, which is too long.",
                        wait.as_secs()
                    );
                    answer.findings[0].message += &too_long;
                    return answer;
                }
                Next::Adapt(adaptation) => {
                    errand.adaptations.push(adaptation);
                    if !errand.is_own_doing(&answer) {
                        errand.unadapted = Some((answer.clone(), adaptation));
                    }
                    None
                }
                Next::Retry(wait) => {
                    errand.retries += 1;
                    tokio::time::sleep(wait).await;
                    let wait = duration(wait.as_millis() as u32);
                    Some(Fault::Retried.observed(format!("{} Sent again after {wait}.", said())))
                }
                Next::Pause => {
                    errand.pauses += 1;
                    Some(Fault::RateLimitWaited.observed(said()))
                }
            };
            last = Some((answer, note));
        }
    }

    /// The error holds the findings that the row died of.
    async fn admit(&self, errand: &mut Errand<'_>) -> Result<Option<Pass<'_>>, Vec<Finding>> {
        let Some(vitals) = &self.vitals else {
            return Ok(None);
        };
        loop {
            let pass = match vitals.admit(errand.adaptations.len()).await {
                Admission::Send(pass) => return Ok(Some(pass)),
                Admission::Dead(findings) => return Err(findings),
                Admission::SendPlain(pass) => pass,
            };
            let plain = Conversation::new("Say hello in one short sentence.", Vec::new());
            // In the mode that has not failed yet. A control has chosen its mode for that already.
            let stream = errand.conversation.stream == (errand.role == Role::Control);
            let prepared = self
                .recorder
                .endpoint
                .prepare(&plain.streamed(stream), &errand.adaptations);
            let label = Experiment::NoTools.to_string();
            if let Ok(judged) = self
                .recorder
                .exchange(&label, Role::Control, &prepared, Reuse::Fresh)
                .await
            {
                errand.requests += 1;
                if judged.judgement.status() != Status::Inconclusive {
                    pass.report(Sign::Life);
                }
            }
        }
    }

    /// With all that the row has learned by now.
    fn prepare(&self, errand: &mut Errand) -> Prepared {
        let endpoint = &self.recorder.endpoint;
        for learned in endpoint.learned() {
            if !errand.adaptations.contains(&learned) {
                errand.adaptations.insert(0, learned);
            }
        }
        endpoint.prepare(&errand.conversation, &errand.adaptations)
    }

    /// Also tells the limiter how the request fared.
    fn next(&self, errand: &mut Errand, judged: &mut Judged, sent: &Prepared) -> Next {
        let endpoint = &self.recorder.endpoint;
        let turn = judged.turn.take();
        let offered = judged
            .judgement
            .error
            .as_ref()
            .map_or(&[][..], |error| &error.entry.adapt);
        let changes_request = |&adaptation: &Adaptation| {
            let more = [&errand.adaptations[..], &[adaptation]].concat();
            !errand.adaptations.contains(&adaptation)
                && endpoint.prepare(&errand.conversation, &more) != *sent
        };
        if let Some(adaptation) = offered.iter().copied().find(changes_request) {
            return Next::Adapt(adaptation);
        }
        let Some(setback) = retry::setback(&judged.capture, &judged.judgement) else {
            if let Some(turn) = turn.filter(|_| judged.judgement.error.is_none()) {
                turn.succeeded();
            }
            return Next::Stop;
        };
        let asked = retry::asked_wait(&judged.capture);
        if let Some(wait) = asked.filter(|&wait| wait > LONGEST_WAIT) {
            return Next::GiveUp(wait);
        }
        match setback {
            Setback::RateLimit => {
                let successes = endpoint.limiter.successes();
                let is_stuck = errand.successes_at_pause.replace(successes) == Some(successes);
                // A wait that the relay named, and that keeps letting nothing through, is not the truth.
                let most = if asked.is_some() && is_stuck {
                    MOST_RETRIES
                } else {
                    MOST_PAUSES
                };
                let is_worth_it = turn.is_some_and(|turn| turn.was_limited(asked));
                if is_worth_it && errand.pauses < most {
                    Next::Pause
                } else {
                    Next::Stop
                }
            }
            Setback::Server
                if errand.role == Role::Control && self.met_server_error.load(Relaxed) =>
            {
                Next::Stop
            }
            _ if errand.retries == MOST_RETRIES => {
                self.met_server_error
                    .fetch_or(setback == Setback::Server, Relaxed);
                Next::Stop
            }
            _ => Next::Retry(asked.unwrap_or(backoff(errand.retries))),
        }
    }

    /// Chooses the answer that tells most, and adds what is known beside it.
    async fn close(&self, mut errand: Errand<'_>, mut answer: Answer) -> Answer {
        let endpoint = &self.recorder.endpoint;
        if errand.is_own_doing(&answer)
            && let Some((first, _)) = errand.unadapted.take()
        {
            answer = first;
        } else if answer.error.is_none()
            && answer.exchange.is_some()
            && !answer.findings.iter().any(is_untested)
        {
            let needed = endpoint.learn(&errand.conversation, &errand.adaptations);
            let note = |adaptation| {
                finding(Fault::Adapted.observed(format!("It works with {adaptation}.")))
            };
            errand.notes.extend(needed.into_iter().map(note));
        }
        let is_unknown_model = answer
            .error
            .as_ref()
            .is_some_and(|error| error.entry.class == Class::Model);
        if is_unknown_model && !endpoint.provider.is_full_url {
            let near = endpoint
                .near_models
                .get_or_init(|| self.near_models(&errand.adaptations))
                .await;
            if !near.is_empty() {
                answer.findings[0].message += &format!(" The relay lists: {}.", list(near));
            }
        }
        answer.findings.append(&mut errand.notes);
        Answer {
            conversation: errand.conversation,
            requests: errand.requests,
            ..answer
        }
    }

    async fn near_models(&self, adaptations: &[Adaptation]) -> Vec<String> {
        let prepared = self.recorder.endpoint.prepare_get("models", adaptations);
        let Ok(judged) = self
            .recorder
            .exchange("the model list", Role::Control, &prepared, Reuse::Kept)
            .await
        else {
            return Vec::new();
        };
        let listing: Value = serde_json::from_slice(&judged.capture.body).unwrap_or_default();
        let models = super::discovery::page_of(&listing);
        let near = nearest(self.model(), models.iter().map(|model| model.name.as_str()));
        near.into_iter().take(3).map(String::from).collect()
    }
}

impl Errand<'_> {
    /// Whether an error says no more than that our last adaptation was no help, or was itself refused.
    /// The error from before it is then the one to report.
    fn is_own_doing(&self, answer: &Answer) -> bool {
        let (Some((_, adaptation)), Some(error)) = (&self.unadapted, &answer.error) else {
            return false;
        };
        error.entry.adapt.contains(adaptation)
            || adaptation.is_named_in(&error.text)
            // The others are what the endpoint asked for. This one is our guess at a way round.
            || (*adaptation == Adaptation::NoReasoning && error.entry.class == Class::Opaque && !error.entry.transient)
    }
}

fn backoff(earlier_retries: u32) -> Duration {
    FIRST_WAIT * 2u32.pow(earlier_retries.min(MOST_RETRIES))
}

fn is_untested(finding: &Finding) -> bool {
    finding.status == Status::Inconclusive && finding.offset.is_none()
}

fn sign(answer: &Answer, next: &Next, errand: &Errand) -> Sign {
    let is_error = answer.error.is_some() || answer.reply.finish.is_none();
    let Some(first) = answer
        .findings
        .first()
        .filter(|first| is_error && first.status == Status::Inconclusive)
    else {
        return Sign::Life;
    };
    let is_past_one_error = errand.unadapted.is_some() && !errand.is_own_doing(answer);
    let will_adapt = matches!(next, Next::Adapt(_));
    if matches!(next, Next::Pause) || (will_adapt && is_past_one_error) {
        return Sign::Hope;
    }
    let may_be_content = answer
        .error
        .as_ref()
        .is_some_and(|error| error.entry.class.may_be_content());
    if is_past_one_error && may_be_content {
        return Sign::Life;
    }
    let is_denial = answer
        .error
        .as_ref()
        .is_some_and(|error| error.entry.class == Class::Denial);
    Sign::Error {
        findings: vec![first.clone()],
        is_vague: (may_be_content || is_denial) && !will_adapt,
    }
}

fn answer_of(judged: Judged) -> Answer {
    let Judged {
        index,
        judgement,
        capture,
        ..
    } = judged;
    Answer {
        pace: Pace::of(&capture, &judgement.reply),
        reply: Arc::new(judgement.reply),
        findings: judgement.findings,
        error: judgement.error,
        exchange: Some(index),
        ..Answer::default()
    }
}

/// The findings may be another attempt's, so they point at no exchange.
fn unsent(findings: Vec<Finding>) -> Answer {
    let detached = findings.into_iter().map(|finding| Finding {
        exchange: None,
        offset: None,
        ..finding
    });
    Answer {
        findings: detached.collect(),
        ..Answer::default()
    }
}
