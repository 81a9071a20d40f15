//! The HTTP client for relays. It captures bytes with their arrival times, within fixed limits.

mod clients;
mod failure;
mod wire;

use std::time::{Duration, Instant};

use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::model::{Arrival, Capture, Fault, Header, Observation};
use crate::text::{count, duration};

pub use clients::{Clients, Route};
use failure::describe;
use wire::{Read, Wire};

const LARGEST_REPLY: usize = 16 << 20;
/// What is kept of a reply that passes the limit.
const KEPT_OF_OVERSIZED: usize = 64 << 10;
/// How long a relay may keep the connection open after its stream's last event.
const LINGER: Duration = Duration::from_millis(500);
pub const USER_AGENT: &str = concat!("relaygrid/", env!("CARGO_PKG_VERSION"));

pub struct Outgoing<'a> {
    pub url: Url,
    pub headers: &'a [Header],
    /// None for a GET.
    pub body: Option<String>,
    pub timeout: Duration,
    pub terminal_markers: &'a [&'a str],
}

/// Sends one request. `progress` sees the capture after the headers and after each read.
pub async fn send(route: &Route, request: Outgoing<'_>, mut progress: impl FnMut(&Capture)) -> Capture {
    let mut capture = Capture::default();
    let method = if request.body.is_some() { Method::POST } else { Method::GET };
    let mut wire = match header_map(request.headers) {
        Ok(headers) => Wire::open(route.client.request(method, request.url).headers(headers), request.body),
        Err(failure) => return Capture { failure: Some(failure), ..capture },
    };
    let mut deadline = Instant::now() + request.timeout;
    // When the stream's last event came. Whatever befalls the connection after that is no failure.
    let mut finished = None;
    let (ended, failure) = loop {
        let Some((at, read)) = wire.next(deadline).await else {
            break (deadline, Some(timed_out(&capture, request.timeout)));
        };
        let ms = wire.milliseconds(at);
        match read {
            Read::End(end) => {
                break (at, end.err().map(|error| describe(&error.without_url(), route.proxy.is_some())));
            }
            Read::Head(status, headers) => {
                let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
                capture.headers =
                    headers.iter().map(|(name, value)| (name.to_string(), text(value))).collect();
                (capture.status, capture.first_byte_ms) = (Some(status), Some(ms));
            }
            Read::Body(bytes) if capture.body.len() + bytes.len() > LARGEST_REPLY => {
                capture.body = capture.body.iter().chain(&bytes).take(KEPT_OF_OVERSIZED).copied().collect();
                break (
                    at,
                    Some(Fault::ReplyTooLarge.seen("The reply passed 16 MiB; its first 64 KiB are kept.")),
                );
            }
            Read::Body(bytes) => {
                let fresh = capture.body.len();
                capture.body.extend_from_slice(&bytes);
                capture.arrivals.pop_if(|last| last.ms == ms);
                capture.arrivals.push(Arrival { length: capture.body.len(), ms });
                if finished.is_none() && has_marker(&capture.body, fresh, request.terminal_markers) {
                    (finished, deadline) = (Some(at), deadline.min(at + LINGER));
                }
            }
        }
        progress(&capture);
    };
    capture.total_ms = wire.milliseconds(finished.unwrap_or(ended));
    capture.failure = failure.filter(|failure| finished.is_none() || failure.fault == Fault::ReplyTooLarge);
    capture
}

/// Whether a marker stands in an event that these bytes completed.
fn has_marker(body: &[u8], fresh: usize, markers: &[&str]) -> bool {
    let Some(end) = crate::sse::last_boundary(body, fresh) else { return false };
    let start = crate::sse::last_boundary(&body[..fresh], 0).unwrap_or(0);
    markers.iter().any(|marker| memchr::memmem::find(&body[start..end], marker.as_bytes()).is_some())
}

pub fn header_map(headers: &[Header]) -> Result<HeaderMap, Observation> {
    let typed = headers.iter().map(|(name, value)| {
        let pair = HeaderName::try_from(name).ok().zip(HeaderValue::from_bytes(value.as_bytes()).ok());
        pair.ok_or_else(|| {
            Fault::SetupFailed.seen(format!("The header {name} has a character that HTTP does not allow."))
        })
    });
    typed.collect()
}

fn timed_out(capture: &Capture, timeout: Duration) -> Observation {
    let limit = duration(timeout.as_millis() as u32);
    Fault::Timeout.seen(match (capture.status, capture.body.len()) {
        (None, _) => format!("No response began within {limit}."),
        (_, 0) => format!("The headers came, and then nothing within {limit}."),
        (_, size) if !capture.body.contains(&b'{') => {
            format!("Only keep-alives ({}) came within {limit}.", count(size, "byte"))
        }
        (_, size) => format!("The reply had not ended after {limit} and {}.", count(size, "byte")),
    })
}
