//! The second connection: asks an MCP server for its tools. It never calls one.

mod http;
mod stdio;

use std::sync::Mutex;
use std::time::Instant;

use rmcp::model::{ClientConfig, Implementation, PaginatedRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RoleClient};
use rmcp::transport::IntoTransport;

use crate::config::{Connection, McpServer, without_credentials};
use crate::diagnose::finding;
use crate::model::{Chunk, Fault, Observation, Server, Tool, conclude};
use crate::redact::Redactor;
use crate::text::{duration, excerpt};
use crate::transport::Clients;

const MOST_TOOLS: usize = 10_000;
const MOST_BYTES: usize = 16 << 20;
const MOST_LOG_LINES: usize = 200;
const LONGEST_LOG_LINE: usize = 2_000;

/// The command line or URL, safe to show.
pub fn target(server: &McpServer, redactor: &Redactor) -> String {
    redactor.text(&match &server.connection {
        Connection::Stdio { command, args, .. } => [std::slice::from_ref(command), args].concat().join(" "),
        Connection::Http { url, .. } => without_credentials(url).into(),
    })
}

pub async fn examine(server: &McpServer, clients: &Clients, redactor: &Redactor) -> Server {
    let log = Log { started: Instant::now(), redactor, lines: Mutex::default(), remarks: Mutex::default() };
    let connect = async {
        match (&server.obstacle, &server.connection) {
            (Some(obstacle), _) => Err(obstacle.clone()),
            (_, Connection::Stdio { command, args, env }) => stdio::list(command, args, env, &log).await,
            (_, Connection::Http { url, headers }) => {
                http::list(url, headers, server.timeout, clients, &log).await
            }
        }
    };
    let late = || {
        Fault::McpTimeout
            .seen(format!("No list of tools came within {}.", duration(server.timeout.as_millis() as u32)))
    };
    let outcome = tokio::time::timeout(server.timeout, connect).await.unwrap_or_else(|_| Err(late()));

    let mut result =
        Server { name: server.name.clone(), target: target(server, redactor), ..Server::default() };
    result.total_ms = Some(log.elapsed_ms());
    match outcome {
        Ok(listing) => {
            if listing.tools.is_empty() {
                log.remark(Fault::McpNoTools.seen("The list of tools is empty."));
            }
            result.revision = Some(redactor.text(&listing.revision));
            result.tools = listing.tools.into_iter().map(|tool| redacted(tool, redactor)).collect();
        }
        Err(failure) => log.remark(failure),
    }
    result.findings = log.remarks.into_inner().expect("no holder panics").into_iter().map(finding).collect();
    result.findings.iter_mut().for_each(|finding| redactor.scrub(&mut finding.message));
    result.status = Some(conclude(&mut result.findings));
    result.log = log.lines.into_inner().expect("no holder panics");
    result
}

/// A secret that a server puts in a tool's definition must not go on to the relays.
fn redacted(tool: Tool, redactor: &Redactor) -> Tool {
    let schema = serde_json::from_str(&redactor.text(&tool.schema.to_string()));
    let schema = schema.unwrap_or_else(|_| serde_json::json!({"type": "object"}));
    Tool::new(redactor.text(&tool.name), redactor.text(&tool.description), schema)
}

struct Listing {
    revision: String,
    tools: Vec<Tool>,
}

/// The evidence of one connection.
struct Log<'a> {
    started: Instant,
    redactor: &'a Redactor,
    lines: Mutex<Vec<Chunk>>,
    remarks: Mutex<Vec<Observation>>,
}

impl Log<'_> {
    fn elapsed_ms(&self) -> u32 {
        self.started.elapsed().as_millis() as u32
    }

    fn line(&self, source: &str, text: &str) {
        let mut lines = self.lines.lock().expect("no holder panics");
        if lines.len() < MOST_LOG_LINES {
            let mut text = excerpt(text.trim_end(), LONGEST_LOG_LINE).into_owned();
            self.redactor.scrub(&mut text);
            lines.push(Chunk { ms: self.elapsed_ms(), text: format!("{source} {text}") });
        }
    }

    fn remark(&self, observation: Observation) {
        let mut remarks = self.remarks.lock().expect("no holder panics");
        if remarks.iter().all(|known| known.fault != observation.fault) {
            remarks.push(observation);
        }
    }
}

/// Tries the newest revision's discovery, then the older revisions' handshake.
fn any_revision() -> ClientLifecycleMode {
    ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    }
}

async fn list_tools<E, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
    mode: ClientLifecycleMode,
) -> Result<Listing, Observation>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let broken = |error: anyhow::Error| Fault::McpProtocolError.seen(excerpt(&format!("{error:#}"), 600));
    let mut identity = ClientConfig::default();
    identity.client_info = Implementation::new("relaygrid", env!("CARGO_PKG_VERSION"));
    identity.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
    let client =
        identity.serve_with_lifecycle(transport, mode).await.map_err(|error| broken(error.into()))?;
    let peer = client.peer_info();
    let revision = peer.as_ref().map(|peer| peer.protocol_version.to_string()).unwrap_or_default();
    let (mut tools, mut cursor, mut bytes) = (Vec::new(), None, 0);
    for _ in 0..MOST_TOOLS {
        let page = match client.list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor))).await
        {
            Err(_) if peer.as_ref().is_some_and(|peer| peer.capabilities.tools.is_none()) => {
                Default::default()
            }
            page => page.map_err(|error| broken(error.into()))?,
        };
        for tool in page.tools {
            let tool = Tool::new(
                tool.name,
                tool.description.unwrap_or_default(),
                (*tool.input_schema).clone().into(),
            );
            bytes += tool.description.len() + tool.schema.to_string().len();
            tools.push(tool);
        }
        if tools.len() > MOST_TOOLS || bytes > MOST_BYTES {
            break;
        }
        cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
        if cursor.is_none() {
            return Ok(Listing { revision, tools });
        }
    }
    Err(Fault::McpFlood.seen(format!("The list had not ended after {} tools.", tools.len())))
}
