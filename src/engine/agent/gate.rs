//! The only address that a launched client is given. It serves our tool, and stands before the relay.

use std::sync::Arc;

use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, StatusCode, header};
use strum::VariantArray;
use tokio::sync::{mpsc, oneshot};

use super::screening::{declared_in, declared_or_deferred_in, objection};
use super::tool_server::ToolServer;
use crate::checks::AgentTask;
use crate::clients::Launch;
use crate::dialect::{api, dialect_at};
use crate::engine::endpoint::Endpoint;
use crate::engine::hearing::{Heard, hear};
use crate::model::{Auth, Dialect, Fault, Observation};
use crate::proxy::{Body, Handler, Line, Termination, Upstream, cut_after, refusal, whole};
use crate::transport::{EndWatch, LARGEST_REPLY, clock, header_list, header_map};

pub const RELAY_PATH: &str = "/relay";
pub const MCP_PATH: &str = "/mcp";

/// The way on to the real relay.
pub struct Onward {
    pub upstream: Arc<Upstream>,
    pub endpoint: Arc<Endpoint>,
}

pub enum Sighting {
    /// A request had these tools, and went nowhere.
    Forbidden(Vec<String>),
    /// With no way on, a request had only tools that are allowed.
    Rehearsed,
    Exchange(Box<Heard>),
    Withheld(Box<Heard>, Observation),
}

pub struct Gate {
    launch: &'static Launch,
    server: ToolServer,
    /// None while it is a stub.
    onward: Option<Onward>,
    sightings: mpsc::UnboundedSender<Sighting>,
}

impl Handler for (Arc<Gate>, Line) {
    async fn handle(&self, path: String, request: Request<Incoming>) -> Response<Body> {
        let (gate, line) = self;
        let (head, body) = request.into_parts();
        let Ok(body) = Limited::new(body, LARGEST_REPLY).collect().await else {
            return refusal(StatusCode::BAD_REQUEST, "the request did not arrive whole");
        };
        let body = body.to_bytes();
        if path == MCP_PATH {
            return gate.server.respond(&head.method, &body);
        }
        // A relay's list of models can give Codex more tools, so nothing but a turn goes on.
        let path = path
            .strip_prefix(RELAY_PATH)
            .filter(|_| head.method == Method::POST);
        let Some((path, dialect)) = path.and_then(|path| Some((path, dialect_at(path)?))) else {
            return refusal(
                StatusCode::NOT_FOUND,
                "only the model's turns are forwarded",
            );
        };
        match gate.admit(&body) {
            Some(onward) => {
                gate.relay(
                    line,
                    onward,
                    (path, dialect),
                    Request::from_parts(head, whole(body)),
                )
                .await
            }
            None => refusal(StatusCode::BAD_REQUEST, "this request goes nowhere"),
        }
    }
}

impl Gate {
    pub fn new(
        launch: &'static Launch,
        task: &AgentTask,
        onward: Option<Onward>,
        sightings: mpsc::UnboundedSender<Sighting>,
    ) -> Self {
        Self {
            launch,
            server: ToolServer::new(task),
            onward,
            sightings,
        }
    }

    fn report(&self, sighting: Sighting) {
        // Nobody listens once the client has been stopped.
        let _ = self.sightings.send(sighting);
    }

    fn admit(&self, request: &[u8]) -> Option<&Onward> {
        if serde_json::from_slice::<serde::de::IgnoredAny>(request).is_err() {
            self.report(Sighting::Forbidden(vec![
                "(a request that cannot be read)".into(),
            ]));
            return None;
        }
        let tools = match self.onward {
            Some(_) => declared_in(request),
            None => declared_or_deferred_in(request),
        };
        let (allowed, forbidden): (Vec<_>, Vec<_>) =
            tools.into_iter().partition(|tool| self.launch.allows(tool));
        if !forbidden.is_empty() {
            self.report(Sighting::Forbidden(forbidden));
            return None;
        }
        if self.onward.is_none() && !allowed.is_empty() {
            self.report(Sighting::Rehearsed);
        }
        self.onward.as_ref()
    }

    async fn relay(
        &self,
        line: &Line,
        onward: &Onward,
        (path, dialect): (&str, Dialect),
        request: Request<Body>,
    ) -> Response<Body> {
        let (mut head, body) = request.into_parts();
        if let Err(failure) = give_key(&mut head, &onward.endpoint) {
            return refusal(StatusCode::BAD_REQUEST, &failure.detail);
        }
        let path = if onward.endpoint.provider.is_full_url {
            ""
        } else {
            path
        };
        let (copied, copy) = oneshot::channel();
        let on_end = |overheard| drop(copied.send(overheard));
        let response = line
            .forward(
                &onward.upstream,
                path,
                Request::from_parts(head, body),
                on_end,
            )
            .await;
        let (mut head, body) = response.into_parts();
        let mut end = EndWatch::new(api(dialect).ending);
        end.see_headers(&header_list(&head.headers));
        let cut = drain(body, &mut end).await.err();
        let mut overheard = copy.await.expect("every exchange is reported");
        // With no arrival, the body was our own refusal.
        if let (Some(_), Some(last)) = (end.completed(), overheard.reply.arrivals.last()) {
            overheard.reply.total_ms = last.ms;
            overheard.termination = Termination::Complete;
        }
        let heard = Box::new(hear(overheard, dialect));
        let is_unread = heard
            .judgement
            .findings
            .iter()
            .any(|found| found.is(Fault::NotJudged) || found.is(Fault::RequestCancelled));
        let objection = objection(&heard, self.launch)
            .or(is_unread
                .then(|| Fault::AgentReplyWithheld.observed("The reply could not be read.")));
        if let Some(reason) = objection {
            self.report(Sighting::Withheld(heard, reason));
            return refusal(StatusCode::BAD_REQUEST, "the reply was withheld");
        }
        // The client gets the very bytes that were screened, and no other address to go to.
        for name in [
            header::CONTENT_ENCODING,
            header::CONTENT_LENGTH,
            header::LOCATION,
        ] {
            head.headers.remove(name);
        }

        let bytes = heard.capture.body.clone();
        let body = match cut {
            Some(error) => cut_after(bytes, error),
            None => whole(bytes),
        };
        self.report(Sighting::Exchange(heard));
        Response::from_parts(head, body)
    }
}

/// Reads a reply for as long as the checks would. The proxy's copy keeps the bytes.
async fn drain(mut body: Body, end: &mut EndWatch) -> hyper::Result<()> {
    let mut length = 0;
    while length <= LARGEST_REPLY {
        let frame = match end.deadline() {
            Some(deadline) => {
                let left = deadline.saturating_duration_since(clock::now());
                tokio::time::timeout(left, body.frame())
                    .await
                    .ok()
                    .flatten()
            }
            None => body.frame().await,
        };
        let Some(frame) = frame else { break };
        if let Some(read) = frame?.data_ref() {
            length += read.len();
            end.see_body(read, clock::now());
        }
    }
    Ok(())
}

/// The client holds only a stand-in for the key.
fn give_key(head: &mut Parts, endpoint: &Endpoint) -> Result<(), Observation> {
    let name = |auth: Auth| auth.header("").0;
    let mut styles = Auth::VARIANTS.iter().copied();
    let style = styles
        .find(|&auth| head.headers.contains_key(name(auth)))
        .unwrap_or(Auth::Bearer);
    let credentials = header_map(&endpoint.credentials(style))?;
    for &auth in Auth::VARIANTS {
        if !credentials.contains_key(name(auth)) {
            head.headers.remove(name(auth));
        }
    }
    head.headers.extend(credentials);
    Ok(())
}
