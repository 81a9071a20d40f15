//! The HTTP client for relays. It captures bytes with their arrival times, within fixed limits.

mod clients;
pub mod clock;
mod ending;
mod failure;
mod wire;

use std::io::{self, Read as _, Seek, Write};
use std::time::Duration;

use futures_util::future::BoxFuture;
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use tempfile::SpooledTempFile;
use url::Url;

use crate::config::Provider;
use crate::model::{Arrival, Capture, Fault, Header, Observation};
use crate::sse::Ending;
use crate::text::{count, duration};

pub use clients::{
    Clients, Reuse, RoutedClient, needs_tls, proxy_for, read_certificates, shown_proxy,
};
pub use ending::EndWatch;
pub use failure::{Stage, describe};
pub use wire::SOCKETS;
use wire::{Read, Wire};

pub const LARGEST_REPLY: usize = 16 << 20;
/// What is kept of a reply that passes the limit.
const KEPT_OF_OVERSIZED: usize = 64 << 10;
/// A longer body waits in a nameless file, so that many long replies at once do not fill the memory.
const LARGEST_IN_MEMORY: usize = 256 << 10;

pub const USER_AGENT: &str = concat!("relaygrid/", env!("CARGO_PKG_VERSION"));

pub struct Outgoing<'a> {
    pub url: Url,
    pub headers: &'a [Header],
    /// None for a GET.
    pub body: Option<String>,
    pub timeout: Duration,
    pub ending: fn(data: &[u8]) -> Option<Ending>,
}

/// The way to the relays. A simulation puts its own in place of the network.
pub trait Transport: Send + Sync {
    /// The proxy that a row's requests take, without credentials, or why none can be sent.
    fn proxy<'a>(
        &'a self,
        provider: &'a Provider,
    ) -> BoxFuture<'a, Result<Option<String>, Observation>>;

    fn send<'a>(
        &'a self,
        provider: &'a Provider,
        request: Outgoing<'a>,
        reuse: Reuse,
        progress: &'a mut (dyn FnMut(Progress) + Send),
    ) -> BoxFuture<'a, Received>;
}

impl Transport for Clients {
    fn proxy<'a>(
        &'a self,
        provider: &'a Provider,
    ) -> BoxFuture<'a, Result<Option<String>, Observation>> {
        Box::pin(async move { Ok(self.route_of(provider, Reuse::Kept).await?.proxy) })
    }

    fn send<'a>(
        &'a self,
        provider: &'a Provider,
        request: Outgoing<'a>,
        reuse: Reuse,
        progress: &'a mut (dyn FnMut(Progress) + Send),
    ) -> BoxFuture<'a, Received> {
        Box::pin(async move {
            match self.route_of(provider, reuse).await {
                Ok(route) => send(&route, request, progress).await,
                Err(failure) => Capture {
                    failure: Some(failure),
                    ..Capture::default()
                }
                .into(),
            }
        })
    }
}

/// What has just come of a reply.
pub enum Progress<'a> {
    Head {
        status: u16,
        headers: &'a [Header],
    },
    /// Whole events of a stream.
    Events {
        ms: u32,
        bytes: Vec<u8>,
    },
}

/// A reply that has ended, with its body not yet in memory.
pub struct Received {
    capture: Capture,
    body: SpooledTempFile,
    length: usize,
}

impl From<Capture> for Received {
    fn from(mut capture: Capture) -> Self {
        let bytes = std::mem::take(&mut capture.body);
        let mut received = Self {
            capture,
            body: SpooledTempFile::new(LARGEST_IN_MEMORY),
            length: 0,
        };
        if !bytes.is_empty()
            && let Err(failure) = received.append(&bytes, received.capture.total_ms)
        {
            received.capture.failure = Some(failure);
        }
        received
    }
}

impl Received {
    pub fn is_long(&self) -> bool {
        self.length > LARGEST_IN_MEMORY
    }

    pub fn load(mut self) -> Capture {
        self.capture.body = vec![0; self.length];
        if let Err(error) = self
            .body
            .rewind()
            .and_then(|()| self.body.read_exact(&mut self.capture.body))
        {
            self.capture.body.clear();
            self.capture.failure = Some(spool_failure(&error));
        }
        self.capture
    }

    fn append(&mut self, bytes: &[u8], ms: u32) -> Result<(), Observation> {
        self.body
            .write_all(bytes)
            .map_err(|error| spool_failure(&error))?;
        self.length += bytes.len();
        if self.length > LARGEST_REPLY {
            self.length = KEPT_OF_OVERSIZED;
            return Err(Fault::ReplyTooLarge
                .observed("The reply passed 16 MiB; its first 64 KiB are kept."));
        }
        self.capture.arrivals.pop_if(|last| last.ms == ms);
        self.capture.arrivals.push(Arrival {
            length: self.length,
            ms,
        });
        Ok(())
    }
}

fn spool_failure(error: &io::Error) -> Observation {
    Fault::OwnLimit.observed(format!(
        "A long reply could not be kept in the temporary directory: {error}"
    ))
}

/// Sends one request, and reports its reply to `progress` as it comes.
pub async fn send(
    route: &RoutedClient,
    request: Outgoing<'_>,
    mut progress: impl FnMut(Progress),
) -> Received {
    let mut received = Received::from(Capture::default());
    let method = if request.body.is_some() {
        Method::POST
    } else {
        Method::GET
    };
    let mut wire = match header_map(request.headers) {
        Ok(headers) => Wire::open(
            route.client.request(method, request.url).headers(headers),
            request.body,
        ),
        Err(failure) => {
            received.capture.failure = Some(failure);
            return received;
        }
    };
    let deadline = clock::now() + request.timeout;
    let mut has_json = false;
    let mut end = EndWatch::new(request.ending);
    let (ended, failure) = loop {
        let until = end.deadline().map_or(deadline, |at| at.min(deadline));
        let Some((at, read)) = wire.next(until).await else {
            let failure = timed_out(&received, has_json, request.timeout);
            break (deadline, end.completed().is_none().then_some(failure));
        };
        let ms = wire.milliseconds(at);
        match read {
            Read::End(Err(error)) if end.completed().is_none() => {
                let stage = match route.proxy {
                    _ if !error.is_connect() => Stage::Connected,
                    Some(_) => Stage::ConnectingByProxy,
                    None => Stage::Connecting,
                };
                break (at, Some(describe(&error.without_url(), stage)));
            }
            Read::End(_) => break (at, None),
            Read::Panicked => {
                break (
                    at,
                    Some(Fault::InternalError.observed("The connection's task panicked.")),
                );
            }
            Read::Head(status, headers) => {
                let capture = &mut received.capture;
                capture.headers = header_list(&headers);
                end.see_headers(&capture.headers);
                capture.status = Some(status);
                capture.first_byte_ms = Some(ms);
                progress(Progress::Head {
                    status,
                    headers: &capture.headers,
                });
            }
            Read::Body(bytes, _backlog) => {
                if let Err(failure) = received.append(&bytes, ms) {
                    break (at, Some(failure));
                }
                has_json = has_json || bytes.contains(&b'{');
                let events = end.see_body(&bytes, at);
                if !events.is_empty() {
                    progress(Progress::Events { ms, bytes: events });
                }
            }
        }
    };
    received.capture.total_ms = wire.milliseconds(end.completed().unwrap_or(ended));
    received.capture.failure = failure;
    received
}

pub fn header_list(headers: &HeaderMap) -> Vec<Header> {
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    let pairs = headers
        .iter()
        .map(|(name, value)| (name.to_string(), text(value)));
    pairs.collect()
}

pub fn header_map(headers: &[Header]) -> Result<HeaderMap, Observation> {
    let typed = headers.iter().map(|(name, value)| {
        let pair = HeaderName::try_from(name)
            .ok()
            .zip(HeaderValue::from_bytes(value.as_bytes()).ok());
        pair.ok_or_else(|| {
            Fault::SetupFailed.observed(format!(
                "The header {name} has a character that HTTP does not allow."
            ))
        })
    });
    typed.collect()
}

fn timed_out(received: &Received, has_json: bool, timeout: Duration) -> Observation {
    let limit = duration(timeout.as_millis() as u32);
    Fault::Timeout.observed(match (received.capture.status, received.length) {
        (None, _) => format!("No response began within {limit}."),
        (_, 0) => format!("The headers came, and then nothing within {limit}."),
        (_, size) if !has_json => {
            format!(
                "Only keep-alives ({}) came within {limit}.",
                count(size, "byte")
            )
        }
        (_, size) => format!(
            "The reply had not ended after {limit} and {}.",
            count(size, "byte")
        ),
    })
}
