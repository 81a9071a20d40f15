//! One attempt at one cell: sends what its check asks for, retries and adapts, and reports it all.

use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, mpsc, watch};

use super::endpoint::{Endpoint, Prepared};
use super::evidence::{self, LiveView};
use super::{Event, Ticket, Update, retry};
use crate::checks::{Answer, Check, Relay, ServerTool};
use crate::diagnose::{Class, Judgement, RequestFacts, finding, judge};
use crate::dialect::api;
use crate::model::{
    Adaptation, Capture, Conversation, Dialect, Exchange, Fault, Finding, Role, ToolChoice,
};
use crate::text::{duration, list, nearest};
use crate::transport::{self, Outgoing, Progress, Route};

/// Larger replies, and errors, take long enough to judge that other cells must not wait behind them.
const LARGEST_JUDGED_INLINE: usize = 64 << 10;

/// A reply with more text than this keeps its attempt's turn at the memory, since later turns replay it.
const LARGEST_LIGHT_REPLY: usize = 256 << 10;

pub struct Recorder {
    /// Held from a long reply's end until nothing long is left of it.
    pub long_reply_turn: tokio::sync::Mutex<Option<OwnedSemaphorePermit>>,
    pub endpoint: Arc<Endpoint>,
    pub ticket: Ticket,
    pub is_watched: bool,
    pub events: mpsc::UnboundedSender<Event>,
    pub user_tools: watch::Receiver<Option<Vec<ServerTool>>>,
    /// For each exchange, the offsets at which its chunks start.
    pub chunk_starts: Mutex<Vec<Vec<usize>>>,
}

/// An exchange that is judged, but whose role is still open.
struct Done {
    place: usize,
    exchange: Exchange,
    capture: Capture,
    judgement: Judgement,
}

impl Relay for Recorder {
    fn dialect(&self) -> Dialect {
        self.endpoint.provider.dialect
    }

    fn send<'a>(
        &'a self,
        label: &'a str,
        role: Role,
        conversation: &'a Conversation,
    ) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            match self.endpoint.route().await {
                Ok(route) => {
                    self.send_with_retries(&route, label, role, conversation)
                        .await
                }
                Err(obstacle) => Answer {
                    findings: vec![finding(obstacle)],
                    ..Answer::default()
                },
            }
        })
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

impl Recorder {
    pub async fn run(self, check: &Check) {
        let mut verdict = check.run(&self).await;
        let redactor = &self.endpoint.shared.redactor;
        let starts = self.chunk_starts.lock().expect("no holder panics");
        for finding in &mut verdict.findings {
            redactor.scrub(&mut finding.message);
            let place = finding.exchange.zip(finding.offset);
            finding.chunk = place.and_then(|(exchange, offset)| {
                starts[exchange]
                    .partition_point(|&start| start <= offset)
                    .checked_sub(1)
            });
        }
        verdict
            .controls
            .iter_mut()
            .for_each(|sentence| redactor.scrub(sentence));
        self.emit(Update::Finished {
            findings: verdict.findings,
            controls: verdict.controls,
        });
    }

    fn emit(&self, update: Update) {
        // Nobody listens once the session has ended.
        let _ = self.events.send(Event {
            ticket: self.ticket,
            update,
        });
    }

    /// Sends until there is a reply, or an error that neither waiting nor adapting gets past.
    async fn send_with_retries(
        &self,
        route: &Route,
        label: &str,
        role: Role,
        conversation: &Conversation,
    ) -> Answer {
        let endpoint = &self.endpoint;
        let mut adaptations = endpoint.learned.lock().expect("no holder panics").clone();
        let (mut notes, mut retries) = (Vec::new(), 0);
        // The answer that the first adaptation of its kind tried to get past.
        let mut unadapted: Option<(Adaptation, Answer)> = None;
        let mut answer = loop {
            let prepared = endpoint.prepare(conversation, &adaptations);
            let mut done = self
                .exchange(
                    route,
                    label,
                    role,
                    &prepared,
                    Some((conversation, &adaptations)),
                )
                .await;
            let offered = done
                .judgement
                .refusal
                .as_ref()
                .map_or(&[][..], |refusal| &refusal.entry.adapt);
            let is_new = |&next: &Adaptation| {
                endpoint.prepare(conversation, &[&adaptations[..], &[next]].concat()) != prepared
            };
            let next = offered
                .iter()
                .copied()
                .filter(|next| !adaptations.contains(next))
                .find(is_new);
            unadapted
                .take_if(|(tried, _)| done.judgement.status().worked() || !offered.contains(tried));
            let wait = retry::wait(&done.capture, &done.judgement, role, retries);
            if let Some(next) = next {
                adaptations.push(next);
                let answer = self.publish(done, Role::Retried);
                unadapted.get_or_insert((next, answer));
            } else if let Some(wait) = wait.filter(|&wait| wait <= retry::LONGEST_WAIT) {
                let failed = self.publish(done, Role::Retried);
                let detail = format!(
                    "{} Sent again after {}.",
                    failed.findings[0].message,
                    duration(wait.as_millis() as u32)
                );
                notes.push(Finding {
                    exchange: failed.exchange,
                    ..finding(Fault::Retried.observed(detail))
                });
                retries += 1;
                tokio::time::sleep(wait).await;
            } else {
                if let Some(wait) = wait {
                    done.judgement.findings[0].message += &format!(
                        " The relay asks for a wait of {} s, which is too long.",
                        wait.as_secs()
                    );
                }
                break self.publish(done, role);
            }
        };

        if let Some((_, first)) = unadapted {
            answer = first;
        } else if answer.refusal.is_none()
            && answer
                .findings
                .first()
                .is_none_or(|first| first.offset.is_some() || !first.stops())
        {
            notes.extend(self.learn(conversation, &adaptations));
        }
        if answer
            .refusal
            .as_ref()
            .is_some_and(|refusal| refusal.entry.class == Class::Model)
            && !endpoint.provider.is_full_url
        {
            let near = endpoint
                .near_models
                .get_or_init(|| self.near_models(route, &adaptations))
                .await;
            if !near.is_empty() {
                answer.findings[0].message += &format!(" The relay lists: {}.", list(near));
            }
        }
        answer.findings.extend(notes);
        answer
    }

    /// Remembers for the row what worked, and says so where it changed this request.
    fn learn(&self, conversation: &Conversation, adaptations: &[Adaptation]) -> Vec<Finding> {
        let endpoint = &self.endpoint;
        let mut learned = endpoint.learned.lock().expect("no holder panics");
        let mut notes = Vec::new();
        for &adaptation in adaptations {
            if !learned.contains(&adaptation) {
                learned.push(adaptation);
            }
            let others: Vec<_> = adaptations
                .iter()
                .copied()
                .filter(|&other| other != adaptation)
                .collect();
            if endpoint.prepare(conversation, &others)
                != endpoint.prepare(conversation, adaptations)
            {
                notes.push(finding(
                    Fault::Adapted.observed(format!("It works with {adaptation}.")),
                ));
            }
        }
        notes
    }

    async fn near_models(&self, route: &Route, adaptations: &[Adaptation]) -> Vec<String> {
        let prepared = self.endpoint.prepare_model_list(adaptations);
        let done = self
            .exchange(route, "the model list", Role::Control, &prepared, None)
            .await;
        let listing: Value = serde_json::from_slice(&done.capture.body).unwrap_or_default();
        self.publish(done, Role::Control);
        let models = listing["data"]
            .as_array()
            .or(listing["models"].as_array())
            .into_iter()
            .flatten();
        let names = models
            .filter_map(|model| model["id"].as_str().or(model["name"].as_str()))
            .filter(|name| name.len() < 200);
        nearest(&self.endpoint.provider.model, names)
            .into_iter()
            .take(3)
            .map(String::from)
            .collect()
    }

    /// One request. Its clock starts only once it is through the queues.
    async fn exchange(
        &self,
        route: &Route,
        label: &str,
        role: Role,
        prepared: &Prepared,
        asking: Option<(&Conversation, &[Adaptation])>,
    ) -> Done {
        let Endpoint {
            provider,
            limiter,
            shared,
            ..
        } = &*self.endpoint;
        let turn = limiter.enter().await;
        let socket = shared.sockets.acquire().await;
        let request = self.endpoint.shown(prepared, route);
        let mut exchange = Exchange {
            label: label.into(),
            role,
            request,
            ..Exchange::default()
        };
        let place = {
            let mut starts = self.chunk_starts.lock().expect("no holder panics");
            starts.push(Vec::new());
            self.emit(Update::Sent(Box::new(exchange.clone())));
            starts.len() - 1
        };

        let mut live = LiveView::default();
        let is_stream = asking.is_some_and(|(conversation, _)| conversation.stream);
        let outgoing = Outgoing {
            url: prepared.url.clone(),
            headers: &prepared.headers,
            body: prepared.body.clone(),
            timeout: provider.timeout,
            terminal_markers: api(provider.dialect).terminal_markers,
        };
        let received = transport::send(route, outgoing, |progress| match progress {
            _ if !self.is_watched => {}
            Progress::Head { status, headers } => {
                let headers = evidence::headers(headers, &shared.redactor);
                self.emit(Update::Head {
                    exchange: place,
                    status: Some(status),
                    headers,
                });
            }
            Progress::Events { ms, bytes } if is_stream => {
                let chunks = live.chunks(bytes, ms, &shared.redactor, &shared.live_room);
                if !chunks.is_empty() {
                    self.emit(Update::Chunks {
                        exchange: place,
                        chunks,
                    });
                }
            }
            Progress::Events { .. } => {}
        });
        let received = received.await;
        limiter.observe(received.status());
        drop((turn, socket));

        let mut own_turn = self.long_reply_turn.lock().await;
        let mut new_turn = None;
        if received.is_long() && own_turn.is_none() {
            new_turn = shared.long_replies.clone().acquire_owned().await.ok();
        }
        let mut capture = received.load();
        let is_slow = capture.body.len() > LARGEST_JUDGED_INLINE || capture.status >= Some(400);
        let mut judge_reply = || {
            let judgement =
                asking.map_or_else(Judgement::default, |(conversation, adaptations)| {
                    let asked = RequestFacts {
                        dialect: Some(provider.dialect),
                        stream: Some(conversation.stream),
                        tools: &conversation.tools,
                        forced: conversation.choice != ToolChoice::Unset,
                        limit: Some(self.endpoint.target(adaptations).limit()),
                    };
                    judge(&capture, &asked)
                });
            let room = &shared.evidence_room;
            (
                evidence::complete(&mut exchange, &capture, &judgement, &shared.redactor, room),
                judgement,
            )
        };
        let (starts, judgement) = if is_slow {
            tokio::task::block_in_place(judge_reply)
        } else {
            judge_reply()
        };
        self.chunk_starts.lock().expect("no holder panics")[place] = starts;
        if new_turn.is_some() && judgement.reply.size() > LARGEST_LIGHT_REPLY {
            *own_turn = new_turn;
        }
        if asking.is_some() {
            // Only an error's wish for a wait is still read from it.
            capture.body.truncate(LARGEST_JUDGED_INLINE);
            capture.body.shrink_to_fit();
        }
        Done {
            place,
            exchange,
            capture,
            judgement,
        }
    }

    fn publish(&self, done: Done, role: Role) -> Answer {
        let Done {
            place,
            exchange,
            judgement:
                Judgement {
                    reply,
                    mut findings,
                    refusal,
                    ..
                },
            ..
        } = done;
        self.emit(Update::Ended {
            exchange: place,
            whole: Box::new(Exchange { role, ..exchange }),
        });
        findings
            .iter_mut()
            .for_each(|finding| finding.exchange = Some(place));
        Answer {
            reply: Arc::new(reply),
            findings,
            refusal,
            exchange: Some(place),
        }
    }
}
