//! The HTTP client for relays. It captures bytes with their arrival times, within fixed limits.

mod clients;
mod failure;

use std::time::{Duration, Instant};

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::model::{Arrival, Capture, Fault, Header, Observation};
use crate::text::{count, duration};

pub use clients::{Clients, Route};
pub use failure::describe;

pub const LARGEST_REPLY: usize = 16 << 20;
/// What is kept of a reply that passes the limit.
pub const KEPT_OF_OVERSIZED: usize = 64 << 10;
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
    let (started, timeout) = (Instant::now(), request.timeout);
    let mut is_finished = false;
    let exchange = receive(route, request, &mut capture, &mut is_finished, started, &mut progress);
    let outcome = tokio::time::timeout(timeout, exchange).await;
    capture.failure = match outcome {
        _ if is_finished && capture.body.len() <= LARGEST_REPLY => None,
        Ok(outcome) => outcome.err(),
        Err(_) => Some(timed_out(&capture, timeout)),
    };
    let last_read = capture.arrivals.last().map(|arrival| arrival.ms).filter(|_| is_finished);
    capture.total_ms = last_read.unwrap_or_else(|| elapsed_ms(started));
    if capture.body.len() > LARGEST_REPLY {
        capture.body = capture.body[..KEPT_OF_OVERSIZED].to_vec();
    }
    capture
}

async fn receive(
    route: &Route,
    request: Outgoing<'_>,
    capture: &mut Capture,
    is_finished: &mut bool,
    started: Instant,
    progress: &mut impl FnMut(&Capture),
) -> Result<(), Observation> {
    let builder = match request.body {
        Some(body) => route.client.post(request.url).body(body),
        None => route.client.get(request.url),
    };
    let failed = |error: reqwest::Error| describe(&error.without_url(), route.proxy.is_some());
    let mut response = builder.headers(header_map(request.headers)?).send().await.map_err(failed)?;
    capture.first_byte_ms = Some(elapsed_ms(started));
    capture.status = Some(response.status().as_u16());
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    capture.headers =
        response.headers().iter().map(|(name, value)| (name.to_string(), text(value))).collect();
    progress(capture);

    loop {
        let patience = if *is_finished { LINGER } else { request.timeout };
        let last_event =
            capture.arrivals.last().filter(|_| *is_finished).map_or(elapsed_ms(started), |last| last.ms);
        let deadline = started + Duration::from_millis(last_event.into()) + patience;
        let Ok(read) = tokio::time::timeout_at(deadline.into(), response.chunk()).await else {
            return Ok(());
        };
        let Some(bytes) = read.map_err(failed)? else { return Ok(()) };
        let fresh = capture.body.len();
        capture.body.extend_from_slice(&bytes);
        if capture.body.len() > LARGEST_REPLY {
            return Err(Fault::ReplyTooLarge.seen("The reply passed 16 MiB; its first 64 KiB are kept."));
        }
        let arrival = Arrival { length: capture.body.len(), ms: elapsed_ms(started) };
        match capture.arrivals.last_mut() {
            // Keep-alives after the last event do not extend the wait.
            Some(last) if last.ms == arrival.ms || (*is_finished && !bytes.contains(&b'{')) => {
                last.length = arrival.length
            }
            _ => capture.arrivals.push(arrival),
        }
        *is_finished = *is_finished || has_marker(&capture.body, fresh, request.terminal_markers);
        progress(capture);
    }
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

pub fn elapsed_ms(since: Instant) -> u32 {
    since.elapsed().as_millis().try_into().unwrap_or(u32::MAX)
}
