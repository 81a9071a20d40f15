//! From the format to the model. Migrations stand here.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{SCHEMA_VERSION, read_head, v1};
use crate::dialect::read_request;
use crate::model::{
    Attempt, Cell, Control, Dialect, Exchange, Experiment, Finding, Outcome, Reading, Request, Row,
    Run, Server, Tool, Traffic,
};

const DAMAGED: &str = "it is damaged, or is not a saved run";

#[derive(Deserialize)]
struct Versioned {
    schema_version: u64,
}

pub fn parse(bytes: &[u8]) -> Result<Run> {
    let bytes = bytes.strip_prefix(crate::sse::BOM).unwrap_or(bytes);
    let version = match read_head(bytes) {
        Some(head) => head.schema_version,
        None => {
            serde_json::from_slice::<Versioned>(bytes)
                .context(DAMAGED)?
                .schema_version
        }
    };
    ensure!(
        version <= SCHEMA_VERSION,
        "it has format version {version}, from a newer relaygrid; this one reads up to {SCHEMA_VERSION}, so upgrade it"
    );
    let report: v1::Report<Vec<v1::Row>> = serde_json::from_slice(bytes).context(DAMAGED)?;
    let rows: Vec<_> = report.providers.into_iter().map(row).collect();
    let checks_of = |row: &Row| {
        row.cells
            .iter()
            .map(|cell| cell.check.clone())
            .collect::<Vec<_>>()
    };
    let checks = rows.first().map(checks_of).unwrap_or_default();
    ensure!(
        rows.iter()
            .all(|row| !row.cells.is_empty() && checks_of(row) == checks),
        "{DAMAGED}: its rows do not have the same checks"
    );
    Ok(Run {
        started: report.started,
        simulated: report.simulated,
        clients: all(report.ranked_for),
        checks,
        rows,
        servers: all(report.mcp_servers),
    })
}

fn all<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

fn row(row: v1::Row) -> Row {
    let dialect = row.dialect.into();
    let attempts = |attempts: Vec<_>| {
        attempts
            .into_iter()
            .map(|each| Arc::new(attempt(each, dialect)))
            .collect()
    };
    let cells = row.cells.into_iter().map(|cell| Cell {
        check: cell.check.into(),
        attempts: attempts(cell.evidence),
        superseded: attempts(cell.superseded),
        traffic: cell.traffic.map(|traffic| Box::new(traffic.into())),
    });
    Row {
        name: row.name,
        model: row.model,
        dialect,
        base_url: row.base_url,
        key_env: row.key_env,
        cells: cells.collect(),
    }
}

fn attempt(attempt: v1::Attempt, dialect: Dialect) -> Attempt {
    // Their findings are decided already, so only their sentences matter.
    let control = |sentence| {
        Control::new(
            Experiment::Saved(sentence),
            Outcome::Untested,
            Reading::Once,
        )
    };
    Attempt {
        status: attempt.status.map(Into::into),
        findings: all(attempt.findings),
        controls: attempt.controls.into_iter().map(control).collect(),
        saved_settings: attempt.needed_settings,
        exchanges: attempt
            .exchanges
            .into_iter()
            .map(|each| exchange(each, dialect))
            .collect(),
        waits_until: None,
    }
}

fn exchange(exchange: v1::Exchange, dialect: Dialect) -> Exchange {
    let request = Request::from(exchange.request);
    // 0.1.0 did not save this, but it did save each request whole.
    let streamed = exchange.streamed.unwrap_or_else(|| {
        let path = request.url.split('?').next().unwrap_or_default();
        request
            .body
            .as_ref()
            .is_some_and(|body| read_request(dialect, path, body.as_bytes()).stream == Some(true))
    });
    Exchange {
        label: exchange.label,
        role: exchange.role.into(),
        is_outline: exchange.outline,
        request,
        streamed,
        findings: all(exchange.findings),
        status: exchange.status,
        headers: exchange.headers,
        chunks: all(exchange.chunks),
        calls: all(exchange.calls),
        text: exchange.text,
        usage: exchange.usage.into(),
        first_byte_ms: exchange.first_byte_ms,
        first_token_ms: exchange.first_token_ms,
        total_ms: exchange.total_ms,
    }
}

impl From<v1::Finding> for Finding {
    fn from(finding: v1::Finding) -> Self {
        Self {
            code: finding.code.into(),
            status: finding.status.into(),
            blame: finding.blame.into(),
            title: finding.title,
            requirement: finding.requirement,
            message: finding.message,
            remedy: finding.remedy,
            exchange: finding.exchange,
            chunk: finding.chunk,
            offset: finding.offset,
            clients: finding
                .clients
                .into_iter()
                .map(|(client, support)| (client.into(), support.into()))
                .collect(),
        }
    }
}

impl From<v1::Traffic> for Traffic {
    fn from(traffic: v1::Traffic) -> Self {
        Self {
            client: traffic.client.map(Into::into),
            sound: traffic.sound,
            failed: traffic.failed,
            inconclusive: traffic.inconclusive,
            set_aside: traffic.set_aside,
            round_trips: traffic.round_trips,
            repeated: all(traffic.repeated),
            ongoing: all(traffic.ongoing),
            first_token_ms: traffic.first_token_ms,
            longest_silence_ms: traffic.longest_silence_ms,
            input_tokens: traffic.input_tokens,
            output_tokens: traffic.output_tokens,
            cached_tokens: traffic.cached_tokens,
        }
    }
}

impl From<v1::Server> for Server {
    fn from(server: v1::Server) -> Self {
        Self {
            name: server.name,
            target: server.target,
            status: server.status.map(Into::into),
            revision: server.revision,
            version: server.version,
            tools: server
                .tools
                .into_iter()
                .map(|tool| Tool::new(tool.name, tool.description, tool.schema))
                .collect(),
            total_ms: server.total_ms,
            findings: all(server.findings),
            log: all(server.log),
        }
    }
}
