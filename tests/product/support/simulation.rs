//! Runs the real checks against the demo's relays, with no socket and on a paused clock.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use relaygrid::testing::config::Provider;
use relaygrid::testing::demo::{Served, Simulator};
use relaygrid::testing::engine::{Plan, Session};
use relaygrid::testing::model::{Capture, Dialect, Fault, Observation, Run};
use relaygrid::testing::transport::{Outgoing, Progress, Received, Reuse, Transport};
use serde_json::{Value, json};
use tokio::time::Instant;

const REPLY_TIME: Duration = Duration::from_millis(300);

/// A request, as the script of a simulation sees it.
pub struct Sent<'a> {
    /// The row's name.
    pub row: &'a str,
    pub headers: &'a [(String, String)],
    pub body: &'a str,
    pub is_stream: bool,
    /// How many requests of this row came before it.
    pub nth: usize,
    pub reuse: Reuse,
    pub elapsed: Duration,
}

pub enum Fate {
    /// These of the demo's relays answer it, with their names joined by `+`.
    Relay(String),
    Error(u16, &'static str),
    /// With status 200.
    Body(String),
    /// A sound reply, whose connection is lost halfway.
    Cut,
    /// A sound stream, whose second half is an overload.
    Overload,
}

impl Fate {
    pub fn relay(names: &str) -> Self {
        Self::Relay(names.into())
    }

    pub fn sound() -> Self {
        Self::relay("sound")
    }
}

impl Sent<'_> {
    pub fn has_header(&self, name: &str) -> bool {
        self.headers.iter().any(|(sent, _)| sent == name)
    }

    pub fn has_results(&self) -> bool {
        self.body.contains("Report code:")
    }
}

/// Rows with one key share a limit.
pub fn simulated_row(name: &str, dialect: Dialect, key: &str) -> String {
    let more = format!("dialect = \"{dialect}\"\napi_key = \"sk-simulated-{key}\"");
    super::provider(name, "http://127.0.0.1:1/v1", &more)
}

pub fn simulate(
    config: &str,
    plan: Plan,
    script: impl FnMut(&Sent) -> Fate + Send + 'static,
) -> Run {
    fastrand::seed(7);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .start_paused(true)
        .build()
        .unwrap();
    runtime.block_on(async {
        let transport = Scripted {
            relays: Simulator::default(),
            script: Mutex::new(script),
            counts: Mutex::default(),
            started: Instant::now(),
        };
        let mut session =
            Session::with_transport(super::parse(config), plan, Some(Arc::new(transport)));
        session.start();
        super::finish(&mut session).await;
        session.run
    })
}

struct Scripted<F> {
    relays: Simulator,
    script: Mutex<F>,
    counts: Mutex<HashMap<String, usize>>,
    started: Instant,
}

impl<F: FnMut(&Sent) -> Fate + Send> Transport for Scripted<F> {
    fn proxy<'a>(&'a self, _: &'a Provider) -> BoxFuture<'a, Result<Option<String>, Observation>> {
        Box::pin(async { Ok(None) })
    }

    fn send<'a>(
        &'a self,
        provider: &'a Provider,
        request: Outgoing<'a>,
        reuse: Reuse,
        _: &'a mut (dyn FnMut(Progress) + Send),
    ) -> BoxFuture<'a, Received> {
        let capture = self.answer(provider, &request, reuse);
        Box::pin(async move {
            tokio::time::sleep(REPLY_TIME).await;
            capture.into()
        })
    }
}

impl<F: FnMut(&Sent) -> Fate> Scripted<F> {
    fn answer(&self, provider: &Provider, request: &Outgoing, reuse: Reuse) -> Capture {
        let body = request.body.as_deref().unwrap_or_default();
        let mut counts = self.counts.lock().unwrap();
        let count = counts.entry(provider.name.clone()).or_default();
        let sent = Sent {
            row: &provider.name,
            headers: request.headers,
            body,
            is_stream: body.contains("\"stream\":true") || request.url.path().contains("stream"),
            nth: *count,
            reuse,
            elapsed: self.started.elapsed(),
        };
        *count += 1;
        let serve = |names: &str| {
            let headers = request
                .headers
                .iter()
                .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            self.relays.answer(
                names,
                request.url.path(),
                headers.collect(),
                body.as_bytes(),
            )
        };
        let fate = (self.script.lock().unwrap())(&sent);
        match fate {
            Fate::Relay(names) => capture_of(serve(&names)),
            Fate::Error(status, message) => capture(
                status,
                json!({"error": {"message": message}}).to_string().into(),
            ),
            Fate::Body(text) => capture(200, text.into()),
            Fate::Cut => {
                let mut cut = capture_of(serve("sound"));
                cut.body.truncate(cut.body.len() / 2);
                cut.failure = Some(Fault::ConnectionLost.observed("connection reset"));
                cut
            }
            Fate::Overload => match serve("sound") {
                Served::Events(mut events) => {
                    events.truncate(events.len() / 2);
                    events.push(overload(provider.dialect).into());
                    capture(200, events.concat())
                }
                whole => capture_of(whole),
            },
        }
    }
}

fn overload(dialect: Dialect) -> String {
    let error: Value =
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    match dialect {
        Dialect::Messages | Dialect::Responses => format!("event: error\ndata: {error}\n\n"),
        Dialect::Chat | Dialect::Gemini => format!("data: {error}\n\n"),
    }
}

fn capture_of(served: Served) -> Capture {
    match served {
        Served::Json { status, body } => capture(status, body.to_string().into()),
        Served::Held(time, whole) => Capture {
            total_ms: time.as_millis() as u32,
            ..capture(200, whole)
        },
        Served::Events(pieces) | Served::Packets(pieces) => capture(200, pieces.concat()),
    }
}

fn capture(status: u16, body: Vec<u8>) -> Capture {
    let kind = if body.starts_with(b"{") {
        "application/json"
    } else {
        "text/event-stream"
    };
    let ms = REPLY_TIME.as_millis() as u32;
    Capture {
        status: Some(status),
        headers: vec![("content-type".into(), kind.into())],
        body,
        first_byte_ms: Some(ms),
        total_ms: ms,
        ..Capture::default()
    }
}
