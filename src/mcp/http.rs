//! Connects to a server over Streamable HTTP.

use std::time::Duration;

use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use url::Url;

use super::{Listing, Log, MOST_BYTES, any_revision, list_tools};
use crate::config::Proxy;
use crate::model::{Capture, Fault, Header, Observation, SECRET_PLACEHOLDER};
use crate::sse::Ending;
use crate::text::{count, excerpt};
use crate::transport::{self, Clients, Outgoing, Reuse};

/// Lists a server's tools over Streamable HTTP, and on a failure gets the reply that explains it.
pub async fn list(
    url: &Url,
    headers: &[(String, SecretString)],
    timeout: Duration,
    clients: &Clients,
    log: &Log<'_>,
) -> Result<Listing, Observation> {
    let route = clients
        .route(url, &Proxy::System, None, Reuse::Kept)
        .await?;
    let mut headers: Vec<Header> = headers
        .iter()
        .map(|(name, value)| (name.clone(), value.expose_secret().into()))
        .collect();
    let typed = transport::header_map(&headers)?
        .into_iter()
        .filter_map(|(name, value)| Some((name?, value)));
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(typed.collect())
        .max_sse_event_size(MOST_BYTES)
        .max_json_response_size(MOST_BYTES);
    log.line("sent  ", &format!("POST {}", log.target));
    let failure = match list_tools(
        StreamableHttpClientTransport::with_client(route.client.clone(), config),
        any_revision(),
    )
    .await
    {
        Ok(listing) => {
            log.line(
                "note  ",
                &format!(
                    "revision {}, {}",
                    listing.revision,
                    count(listing.tools.len(), "tool")
                ),
            );
            return Ok(listing);
        }
        Err(failure) => failure,
    };
    log.line("note  ", &failure.detail);

    // The client library keeps the reply to itself, so one plain handshake gets the evidence.
    let handshake = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18",
        "capabilities": {}, "clientInfo": {"name": "relaygrid", "version": env!("CARGO_PKG_VERSION")}}});
    log.line("sent  ", &handshake.to_string());
    headers.push(("content-type".into(), "application/json".into()));
    headers.push((
        "accept".into(),
        "application/json, text/event-stream".into(),
    ));
    let body = Some(handshake.to_string());
    let request = Outgoing {
        url: url.clone(),
        headers: &headers,
        body,
        timeout,
        ending: |data| data.starts_with(b"{").then_some(Ending::LastEvent),
    };
    Err(explain(&transport::send(&route, request, |_| {}).await.load(), log).unwrap_or(failure))
}

fn explain(capture: &Capture, log: &Log) -> Option<Observation> {
    let body = String::from_utf8_lossy(&capture.body);
    let Some(status) = capture.status else {
        return capture
            .failure
            .as_ref()
            .map(|failure| Fault::McpUnreachable.observed(&failure.detail));
    };
    log.line("reply ", &format!("HTTP {status}"));
    for (name, value) in &capture.headers {
        let value = if name == "set-cookie" {
            SECRET_PLACEHOLDER
        } else {
            value
        };
        log.line("reply ", &format!("{name}: {value}"));
    }
    log.line("reply ", &body);
    let quoted = format!("HTTP {status}: {}", excerpt(body.trim(), 200));
    match status {
        _ if capture
            .failure
            .as_ref()
            .is_some_and(|failure| failure.fault == Fault::ReplyTooLarge) =>
        {
            Some(Fault::McpFlood.observed("Its reply passed 16 MiB."))
        }
        401 | 403 => Some(Fault::McpUnauthorized.observed(quoted)),
        300..=399 => Some(Fault::Redirected.observed(format!(
            "HTTP {status} points to {}",
            capture.header("location")?
        ))),
        404 | 405 => Some(Fault::McpWrongPath.observed(quoted)),
        200 if !body.contains("jsonrpc") => Some(Fault::McpWrongPath.observed(quoted)),
        502..=504 => Some(Fault::McpUnreachable.observed(quoted)),
        _ => None,
    }
}
