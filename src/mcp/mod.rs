//! The second connection: asks an MCP server for its tools. It never calls one.

mod http;
mod outline;
mod stdio;

use std::sync::Mutex;
use std::time::Instant;

use rmcp::model::{ClientConfig, Implementation, PaginatedRequestParams, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RoleClient};
use rmcp::transport::IntoTransport;

use secrecy::ExposeSecret;
use serde_json::Value;

use crate::config::{Connection, McpServer, without_credentials};
use crate::diagnose::finding;
use crate::model::{Chunk, Fault, Observation, Server, Tool, sort_findings};
use crate::redact::Redactor;
use crate::text::{duration, excerpt, list};
use crate::transport::Clients;

use outline::Outline;
pub use outline::surroundings;

const MOST_TOOLS: usize = 10_000;
const MOST_BYTES: usize = 16 << 20;
const MOST_LOG_LINES: usize = 200;
const LONGEST_LOG_LINE: usize = 2_000;

/// A deeper schema could not be read back from a saved run, which nests it further.
const DEEPEST_SAVED_SCHEMA: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Only what is known to be harmless.
    Outline,
    /// For the owner's screen, when they ask. Only known keys are masked.
    Whole,
}

/// The command line or URL.
pub fn target(server: &McpServer, detail: Detail, redactor: &Redactor) -> String {
    let text = match (&server.connection, detail) {
        (_, Detail::Outline) => Outline::of(server).text(),
        (Connection::Http { url, .. }, Detail::Whole) => without_credentials(url).into(),
        (Connection::Stdio(command), Detail::Whole) => {
            let variables = command
                .env
                .iter()
                .map(|(name, value)| format!("{name}={}", value.expose_secret()));
            let words = variables
                .chain([command.program.clone()])
                .chain(command.args.iter().cloned());
            words.collect::<Vec<_>>().join(" ")
        }
    };
    redactor.text(&text)
}

/// What a server answered.
pub struct Examined {
    /// Masked, to be shown and saved.
    pub record: Server,
    /// As the server gave them, to be declared to the relays.
    pub tools: Vec<Tool>,
}

pub async fn examine(server: &McpServer, clients: &Clients, redactor: &Redactor) -> Examined {
    let outline = Outline::of(server);
    let log = Log {
        started: Instant::now(),
        target: redactor.text(&outline.text()),
        program: outline.program().into(),
        redactor,
        own_settings: Redactor::new(outline.hidden),
        lines: Mutex::default(),
        remarks: Mutex::default(),
    };
    let connect = async {
        match (&server.obstacle, &server.connection) {
            (Some(obstacle), _) => Err(obstacle.clone()),
            (_, Connection::Stdio(command)) => stdio::list(command, &log).await,
            (_, Connection::Http { url, headers }) => {
                http::list(url, headers, server.timeout, clients, &log).await
            }
        }
    };
    let late = || {
        Fault::McpTimeout.observed(format!(
            "No list of tools came within {}.",
            duration(server.timeout.as_millis() as u32)
        ))
    };
    let outcome = tokio::time::timeout(server.timeout, connect)
        .await
        .unwrap_or_else(|_| Err(late()));

    let mut record = Server {
        name: server.name.clone(),
        target: log.target.clone(),
        total_ms: Some(log.elapsed_ms()),
        ..Server::default()
    };
    let mut tools = Vec::new();
    match outcome {
        Ok(listing) => {
            if listing.tools.is_empty() {
                log.remark(Fault::McpNoTools.observed("The list of tools is empty."));
            }
            let shown = |text: String| excerpt(&redactor.text(&text), 100).into_owned();
            record.revision = Some(shown(listing.revision));
            record.version = listing.version.map(shown);
            record.tools = listing
                .tools
                .iter()
                .map(|tool| masked(tool, redactor))
                .collect();
            tools = without_keys(listing.tools, &log);
        }
        Err(failure) => log.remark(failure),
    }
    let remarks = std::mem::take(&mut *log.remarks.lock().expect("no holder panics"));
    record.findings = remarks.into_iter().map(finding).collect();
    for finding in &mut record.findings {
        log.scrub(&mut finding.message);
    }
    record.status = Some(sort_findings(&mut record.findings));
    record.log = log.lines.into_inner().expect("no holder panics");
    Examined { record, tools }
}

/// A changed tool would get a verdict that is not its own, so one that holds a key is not sent at all.
fn without_keys(tools: Vec<Tool>, log: &Log) -> Vec<Tool> {
    let holds_key = |tool: &Tool| {
        log.redactor.secrets().has_key_in(&format!(
            "{} {} {}",
            tool.name, tool.description, tool.schema
        ))
    };
    let (withheld, tools): (Vec<_>, Vec<_>) = tools.into_iter().partition(holds_key);
    if !withheld.is_empty() {
        let names = list(withheld.iter().take(10).map(|tool| &tool.name));
        log.remark(Fault::McpToolHoldsKey.observed(format!("Not tested: {names}.")));
    }
    tools
}

fn masked(tool: &Tool, redactor: &Redactor) -> Tool {
    let schema = masked_json(&tool.schema, redactor, DEEPEST_SAVED_SCHEMA);
    Tool::new(
        redactor.text(&tool.name),
        redactor.text(&tool.description),
        schema,
    )
}

fn masked_json(json: &Value, redactor: &Redactor, depth: usize) -> Value {
    let inner = |value| masked_json(value, redactor, depth - 1);
    match json {
        Value::Object(_) | Value::Array(_) if depth == 0 => {
            "[relaygrid left out what is nested deeper]".into()
        }
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| (redactor.text(name), inner(value)))
            .collect(),
        Value::Array(items) => items.iter().map(inner).collect(),
        Value::String(text) => redactor.text(text).into(),
        other => other.clone(),
    }
}

struct Listing {
    revision: String,
    version: Option<String>,
    tools: Vec<Tool>,
}

/// The evidence of one connection.
struct Log<'a> {
    started: Instant,
    target: String,
    program: String,
    redactor: &'a Redactor,
    /// Masks what the outline hides, since a server that fails often prints its arguments.
    own_settings: Redactor,
    lines: Mutex<Vec<Chunk>>,
    remarks: Mutex<Vec<Observation>>,
}

impl Log<'_> {
    fn elapsed_ms(&self) -> u32 {
        self.started.elapsed().as_millis() as u32
    }

    fn line(&self, source: &str, text: &str) {
        self.push(source, text, |text| self.scrub(text));
    }

    /// A result of the protocol, whose tool names may well stand in the server's own settings too.
    fn result(&self, text: &str) {
        self.push("stdout", text, |text| self.redactor.scrub(text));
    }

    fn push(&self, source: &str, text: &str, scrub: impl Fn(&mut String)) {
        let mut lines = self.lines.lock().expect("no holder panics");
        if lines.len() < MOST_LOG_LINES {
            let mut text = excerpt(text.trim_end(), LONGEST_LOG_LINE).into_owned();
            scrub(&mut text);
            lines.push(Chunk::new(self.elapsed_ms(), format!("{source} {text}")));
        }
    }

    fn scrub(&self, text: &mut String) {
        self.redactor.scrub(text);
        self.own_settings.scrub(text);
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
    let broken = |error: anyhow::Error| {
        Fault::McpProtocolError.observed(excerpt(&format!("{error:#}"), 600))
    };
    let mut identity = ClientConfig::default();
    identity.client_info = Implementation::new("relaygrid", env!("CARGO_PKG_VERSION"));
    identity.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
    let client = identity
        .serve_with_lifecycle(transport, mode)
        .await
        .map_err(|error| match error {
            // Its own text names no cause.
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => broken(fallback.into()),
            error => broken(error.into()),
        })?;
    let peer = client.peer_info();
    let revision = peer
        .as_ref()
        .map(|peer| peer.protocol_version.to_string())
        .unwrap_or_default();
    let version = peer
        .as_ref()
        .and_then(|peer| Some(peer.server_info.as_ref()?.version.clone()));
    let mut tools = Vec::new();
    let mut cursor = None;
    let mut bytes = 0;
    for _ in 0..MOST_TOOLS {
        let page = match client
            .list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor)))
            .await
        {
            Err(_)
                if peer
                    .as_ref()
                    .is_some_and(|peer| peer.capabilities.tools.is_none()) =>
            {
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
            bytes += tool.name.len() + tool.description.len() + tool.schema.to_string().len();
            tools.push(tool);
        }
        if tools.len() > MOST_TOOLS || bytes > MOST_BYTES {
            break;
        }
        cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
        if cursor.is_none() {
            return Ok(Listing {
                revision,
                version,
                tools,
            });
        }
    }
    Err(Fault::McpFlood.observed(format!(
        "The list had not ended after {} tools.",
        tools.len()
    )))
}
