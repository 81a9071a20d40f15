//! Writes a run's changes to the log, as numbers and codes: no name, address or text of a relay.

use log::{Level, info, log_enabled};

use crate::model::{Cell, Change, Exchange, Finding, Run};

pub fn note(change: Change, run: &Run) {
    if !log_enabled!(Level::Info) {
        return;
    }
    match change {
        Change::Chunks => {}
        Change::Layout => info!("{} rows, {} checks", run.rows.len(), run.checks.len()),
        Change::Progress { row } => {
            let running = run[row].cells.iter().filter(|cell| cell.is_running());
            let running: Vec<_> = running.map(requests_so_far).collect();
            info!("row {} runs {}", row.number() + 1, running.join(", "));
        }
        Change::Waiting { row, until } => {
            info!(
                "row {} waits for a rate limit until {until:.0}",
                row.number() + 1
            );
        }
        Change::Verdict { row, column } => {
            let cell = &run[row].cells[column];
            let ended = cell
                .attempts
                .iter()
                .rev()
                .find_map(|attempt| Some((attempt, attempt.status?)));
            let Some((attempt, status)) = ended else {
                return;
            };
            let exchanges: Vec<_> = attempt.exchanges.iter().map(outline).collect();
            info!(
                "row {} ({}) {}: {status} [{}] after [{}]",
                row.number() + 1,
                run[row].dialect,
                cell.check,
                codes(&attempt.findings),
                exchanges.join(", ")
            );
        }
        Change::Server(index) => {
            let server = &run.servers[index];
            if let Some(status) = server.status {
                info!(
                    "server {}: {status} [{}]",
                    index + 1,
                    codes(&server.findings)
                );
            }
        }
    }
}

fn requests_so_far(cell: &Cell) -> String {
    let requests: usize = cell
        .attempts
        .iter()
        .map(|attempt| attempt.exchanges.len())
        .sum();
    format!("{} ({requests} sent)", cell.check)
}

fn outline(exchange: &Exchange) -> String {
    let reply = match exchange.status {
        Some(status) => format!("HTTP {status} with {} chunks", exchange.chunks.len()),
        None => "no reply".into(),
    };
    format!(
        "{:?}: {reply} in {} ms",
        exchange.role,
        exchange.total_ms.unwrap_or(0)
    )
}

fn codes(findings: &[Finding]) -> String {
    let codes: Vec<_> = findings
        .iter()
        .map(|finding| finding.code.as_str())
        .collect();
    codes.join(" ")
}
