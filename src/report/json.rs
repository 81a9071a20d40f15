//! The JSON report, which is also the saved run. Derived fields are written, and ignored on reading.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::in_memory;
use super::standing::{Outlook, Speed, Standings};
use super::summary::{Side, Summary, side_at_fault};
use crate::model::{
    Attempt, Blame, Cell, CheckId, Client, Code, Dialect, Finding, Run, Server, Status, Support,
};
use crate::text::visible_json;

pub const SCHEMA_VERSION: u64 = 1;

/// The first fields of the file, which are all that `history` reads.
#[derive(Serialize, Deserialize)]
pub struct Head {
    pub schema_version: u64,
    pub started: Timestamp,
    pub simulated: bool,
    pub summary: Summary,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    head: Head,
    providers: Vec<RowReport<'a>>,
    mcp_servers: &'a [Server],
    side_at_fault: Option<Side>,
}

#[derive(Serialize)]
struct RowReport<'a> {
    name: &'a str,
    model: &'a str,
    dialect: Dialect,
    base_url: &'a str,
    key_env: Option<&'a str>,
    status: Option<Status>,
    rank: Option<usize>,
    mcp_tools: Outlook,
    conclusion: &'a str,
    clients: BTreeMap<Client, Support>,
    client_findings: BTreeMap<Client, &'a Code>,
    client_shape_tested: bool,
    speed: Speed,
    cells: Vec<CellReport<'a>>,
}

#[derive(Serialize)]
struct CellReport<'a> {
    check: &'a CheckId,
    status: Option<Status>,
    blame: Option<Blame>,
    attempts: usize,
    passed: usize,
    flaky: bool,
    first_byte_ms: Option<u32>,
    total_ms: Option<u32>,
    findings: &'a [Finding],
    hint: Option<String>,
    evidence: &'a [Arc<Attempt>],
    superseded: &'a [Arc<Attempt>],
}

pub fn write(run: &Run, standings: &Standings, out: &mut impl Write) -> io::Result<()> {
    let rows = run
        .rows
        .iter()
        .zip(&standings.rows)
        .zip(standings.ranks(None))
        .enumerate();
    let providers = rows.map(|(index, ((row, standing), rank))| RowReport {
        name: &row.name,
        model: &row.model,
        dialect: row.dialect,
        base_url: &row.base_url,
        key_env: row.key_env.as_deref(),
        status: standing.status,
        rank,
        mcp_tools: standing.outlook,
        conclusion: &standing.conclusion,
        clients: Client::VARIANTS
            .iter()
            .map(|&client| (client, standing.support(client)))
            .collect(),
        client_findings: standing
            .clients
            .iter()
            .filter_map(|(&client, (_, code))| Some((client, code.as_ref()?)))
            .collect(),
        client_shape_tested: standing.shape_tested,
        speed: standing.speed,
        cells: row
            .cells
            .iter()
            .enumerate()
            .map(|(column, cell)| cell_report(cell, standings.hint(run, index, column)))
            .collect(),
    });
    write_pretty(
        out,
        &Report {
            head: Head::of(run),
            providers: providers.collect(),
            mcp_servers: &run.servers,
            side_at_fault: side_at_fault(run).map(|(side, _)| side),
        },
    )
}

impl Head {
    pub fn of(run: &Run) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            started: run.started,
            simulated: run.simulated,
            summary: Summary::of(run),
        }
    }
}

fn cell_report(cell: &Cell, hint: Option<String>) -> CellReport<'_> {
    CellReport {
        check: &cell.check,
        status: cell.status(),
        blame: cell
            .finding()
            .filter(|finding| finding.status.is_problem())
            .map(|finding| finding.blame),
        attempts: cell.attempts.len(),
        passed: cell.passed(),
        flaky: cell.is_flaky(),
        first_byte_ms: cell.first_byte_ms(),
        total_ms: cell.total_ms(),
        findings: cell.deciding().map_or(&[], |attempt| &attempt.findings),
        hint,
        evidence: &cell.attempts,
        superseded: &cell.superseded,
    }
}

/// JSON that is safe to print to a terminal.
pub fn pretty(value: &impl Serialize) -> String {
    in_memory(|out| write_pretty(out, value))
}

fn write_pretty(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    /// serde_json writes whole characters, so each write can be escaped on its own.
    struct Escaping<W>(W);

    impl<W: Write> Write for Escaping<W> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            if bytes.iter().all(|&byte| byte < 0x7f) {
                return self.0.write(bytes);
            }
            self.0
                .write_all(visible_json(&String::from_utf8_lossy(bytes)).as_bytes())
                .map(|()| bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            self.0.flush()
        }
    }

    serde_json::to_writer_pretty(Escaping(&mut *out), value)?;
    out.write_all(b"\n")
}

pub fn parse(bytes: &[u8]) -> Result<Run> {
    #[derive(Deserialize)]
    struct Versioned {
        schema_version: u64,
    }

    const DAMAGED: &str = "it is damaged, or is not a saved run";
    let bytes = bytes.strip_prefix(crate::sse::BOM).unwrap_or(bytes);
    let Versioned { schema_version } = serde_json::from_slice(bytes).context(DAMAGED)?;
    if schema_version > SCHEMA_VERSION {
        bail!(
            "it has format version {schema_version}, from a newer relaygrid; this one reads up to {SCHEMA_VERSION}, so upgrade it"
        );
    }
    let run: Run = serde_json::from_slice(bytes).context(DAMAGED)?;
    let is_regular = |row: &crate::model::Row| {
        !row.cells.is_empty() && row.cells.iter().map(|cell| &cell.check).eq(run.checks())
    };
    ensure!(
        run.rows.iter().all(is_regular),
        "{DAMAGED}: its rows do not have the same checks"
    );
    Ok(run)
}
