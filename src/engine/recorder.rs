//! Makes one attempt's exchanges: sends a request, judges its reply, and reports both as masked evidence.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::OwnedSemaphorePermit;

use super::endpoint::{Endpoint, Prepared};
use super::evidence::{self, LiveView};
use super::hearing::Heard;
use super::limiter::Turn;
use super::tasks::{Message, Reporter};
use crate::checks::Report;
use crate::diagnose::{Judgement, judge};
use crate::dialect::{api, read_request};
use crate::model::{Capture, Exchange, Fault, Finding, Observation, RequestFacts, Role, Update};
use crate::transport::{Outgoing, Progress, Received, Reuse};

/// Larger replies, and errors, take long enough to judge that other cells must not wait behind them.
const LARGEST_JUDGED_INLINE: usize = 64 << 10;
/// A reply with more text than this keeps its attempt's turn at the memory, since later turns replay it.
const LARGEST_LIGHT_REPLY: usize = 256 << 10;

pub struct Recorder {
    pub endpoint: Arc<Endpoint>,
    reporter: Reporter,
    shows_chunks_live: bool,
    /// For each exchange, the offsets at which its chunks start.
    chunk_starts: Mutex<Vec<Vec<usize>>>,
    /// Held from a long reply's end until nothing long is left of it.
    long_reply_turn: tokio::sync::Mutex<Option<OwnedSemaphorePermit>>,
}

/// An exchange that has ended, with nothing masked.
pub struct Judged<'a> {
    /// Its index in the attempt.
    pub index: usize,
    pub capture: Capture,
    pub judgement: Judgement,
    /// Still held, so that a rate limit closes the gate before another request slips through.
    pub turn: Option<Turn<'a>>,
}

impl Recorder {
    pub fn new(endpoint: Arc<Endpoint>, reporter: Reporter, shows_chunks_live: bool) -> Self {
        Self {
            endpoint,
            reporter,
            shows_chunks_live,
            chunk_starts: Mutex::default(),
            long_reply_turn: Default::default(),
        }
    }

    pub fn report(&self, update: Update) {
        self.reporter.send(Message::Attempt(update));
    }

    /// One request. Its clock starts only once it is through the queues. The error is why none can be sent.
    pub async fn exchange(
        &self,
        label: &str,
        role: Role,
        prepared: &Prepared,
        reuse: Reuse,
    ) -> Result<Judged<'_>, Observation> {
        let Endpoint {
            provider,
            limiter,
            shared,
            ..
        } = &*self.endpoint;
        if let Some(obstacle) = &provider.obstacle {
            return Err(obstacle.clone());
        }
        let proxy = shared.transport.proxy(provider).await?;
        let facts = prepared
            .body
            .as_ref()
            .map(|body| read_request(provider.dialect, prepared.url.path(), body.as_bytes()));
        if let Some(facts) = &facts {
            shared.note_tools(&facts.tools);
        }
        let turn = limiter.enter(|pause| self.report_pause(pause)).await;
        let socket = shared.sockets.acquire().await;

        let mut exchange = Exchange {
            label: label.into(),
            role,
            request: self.endpoint.shown(prepared, proxy),
            streamed: facts
                .as_ref()
                .is_some_and(|facts| facts.stream == Some(true)),
            ..Exchange::default()
        };
        let index = self.begin(&exchange);
        let received = self
            .receive(index, prepared, reuse, exchange.streamed)
            .await;
        drop(socket);
        // Whoever waits for the memory must not hold the gate, which its holder may need.
        let turn = (!received.is_long()).then_some(turn);
        let (capture, judgement) = self
            .judge(index, &mut exchange, received, prepared, facts.as_ref())
            .await;
        self.report(Update::Judged {
            exchange: index,
            whole: Box::new(exchange),
        });
        Ok(Judged {
            index,
            capture,
            judgement,
            turn,
        })
    }

    fn report_pause(&self, pause: Duration) {
        if let Ok(until) = Timestamp::now().checked_add(pause) {
            self.report(Update::Waiting { until });
        }
    }

    fn begin(&self, exchange: &Exchange) -> usize {
        let mut starts = self.chunk_starts.lock().expect("no holder panics");
        starts.push(Vec::new());
        self.report(Update::Sent(Box::new(exchange.clone())));
        starts.len() - 1
    }

    async fn receive(
        &self,
        index: usize,
        prepared: &Prepared,
        reuse: Reuse,
        is_stream: bool,
    ) -> Received {
        let Endpoint {
            provider, shared, ..
        } = &*self.endpoint;
        let redactor = shared.redactor();
        let mut live = LiveView::default();
        let mut show = |progress: Progress| match progress {
            _ if !self.shows_chunks_live => {}
            Progress::Head { status, headers } => {
                self.report(Update::Head {
                    exchange: index,
                    status,
                    headers: evidence::headers(headers, &redactor),
                });
            }
            Progress::Events { ms, bytes } if is_stream => {
                let chunks = live.chunks(bytes, ms, &redactor, &shared.live_room);
                if !chunks.is_empty() {
                    self.report(Update::Chunks {
                        exchange: index,
                        chunks,
                    });
                }
            }
            Progress::Events { .. } => {}
        };
        let outgoing = Outgoing {
            url: prepared.url.clone(),
            headers: &prepared.headers,
            body: prepared.body.clone(),
            timeout: prepared.timeout,
            ending: api(provider.dialect).ending,
        };
        shared
            .transport
            .send(provider, outgoing, reuse, &mut show)
            .await
    }

    /// With no facts, the request was for no model's reply, and only its evidence is kept.
    async fn judge(
        &self,
        index: usize,
        exchange: &mut Exchange,
        received: Received,
        prepared: &Prepared,
        facts: Option<&RequestFacts>,
    ) -> (Capture, Judgement) {
        let shared = &self.endpoint.shared;
        let mut own_turn = None;
        let mut new_turn = None;
        if received.is_long() {
            let held = own_turn.insert(self.long_reply_turn.lock().await);
            if held.is_none() {
                new_turn = shared.long_replies.clone().acquire_owned().await.ok();
            }
        }
        let mut capture = received.load();
        let is_slow = capture.body.len() > LARGEST_JUDGED_INLINE || capture.status >= Some(400);
        let mut judgement = run_aside_if(is_slow, || {
            let judgement = facts
                .map(|facts| self.judge_among_others(&capture, prepared, facts))
                .unwrap_or_default();
            let starts = evidence::complete(
                exchange,
                &capture,
                &judgement,
                &shared.redactor(),
                &shared.evidence_room,
            );
            self.chunk_starts.lock().expect("no holder panics")[index] = starts;
            judgement
        });
        exchange.findings = self.point_at(index, &mut judgement);
        if let Some(mut held) = own_turn
            && new_turn.is_some()
            && judgement.reply.size() > LARGEST_LIGHT_REPLY
        {
            *held = new_turn;
        }
        if facts.is_some() {
            // Only an error's wish for a wait is still read from it.
            capture.body.truncate(LARGEST_JUDGED_INLINE);
            capture.body.shrink_to_fit();
        }
        (capture, judgement)
    }

    /// A call to a tool that only another request declared is no invention of the model's.
    fn judge_among_others(
        &self,
        capture: &Capture,
        prepared: &Prepared,
        facts: &RequestFacts,
    ) -> Judgement {
        let judgement = judge(capture, facts);
        let mut findings = judgement.findings.iter();
        if !findings.any(|found| found.is(Fault::ToolUndeclared)) {
            return judgement;
        }
        let body = prepared.body.as_deref().unwrap_or_default();
        let called = judgement.reply.calls.iter().map(|call| &call.name);
        let mut foreign_tools = self.endpoint.shared.declared_among(called);
        foreign_tools.retain(|name| !body.contains(name));
        if foreign_tools.is_empty() {
            return judgement;
        }
        let facts = RequestFacts {
            foreign_tools,
            ..facts.clone()
        };
        judge(capture, &facts)
    }

    /// The attempt's last update.
    pub fn finish(&self, report: Report) -> Update {
        let findings = report
            .findings
            .into_iter()
            .map(|finding| self.shown(finding))
            .collect();
        Update::Finished {
            findings,
            controls: report.controls,
        }
    }

    /// Adds an exchange that a real client made, and points its findings at it.
    pub fn add_heard(&self, label: String, heard: &mut Heard) -> usize {
        let shared = &self.endpoint.shared;
        let (mut exchange, starts) =
            heard.evidence(label, &shared.redactor(), &shared.evidence_room);
        let index = self.begin(&Exchange::default());
        self.chunk_starts.lock().expect("no holder panics")[index] = starts;
        exchange.findings = self.point_at(index, &mut heard.judgement);
        self.report(Update::Judged {
            exchange: index,
            whole: Box::new(exchange),
        });
        index
    }

    /// Points the findings at their exchange, and returns them as they may be shown.
    fn point_at(&self, index: usize, judgement: &mut Judgement) -> Vec<Finding> {
        for finding in &mut judgement.findings {
            finding.exchange = Some(index);
        }
        let findings = judgement.findings.iter().cloned();
        findings.map(|finding| self.shown(finding)).collect()
    }

    fn shown(&self, finding: Finding) -> Finding {
        let starts = self.chunk_starts.lock().expect("no holder panics");
        let starts = finding
            .exchange
            .map_or(&[][..], |exchange| &starts[exchange]);
        evidence::shown_finding(finding, starts, &self.endpoint.shared.redactor())
    }
}

/// Lets other tasks move to another thread meanwhile, where there is one.
fn run_aside_if<T>(is_slow: bool, work: impl FnOnce() -> T) -> T {
    if is_slow && Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread {
        tokio::task::block_in_place(work)
    } else {
        work()
    }
}
