//! From the model to the format.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use strum::VariantArray;

use super::{SCHEMA_VERSION, v1, write_pretty};
use crate::model::{Attempt, Client, Exchange, Finding, RowId, Run, Server, Traffic};
use crate::verdict::{Sides, Summary, Verdicts};
use crate::wording;

pub fn write(run: &Run, verdicts: &Verdicts, out: &mut impl Write) -> io::Result<()> {
    let report = v1::Report {
        schema_version: SCHEMA_VERSION,
        started: run.started,
        simulated: run.simulated,
        summary: (&Summary::of(run)).into(),
        providers: Rows { run, verdicts },
        mcp_servers: all(&run.servers),
        side_at_fault: Sides::of(run).map(|sides| sides.at_fault().into()),
        ranked_for: run.clients.iter().map(|&client| client.into()).collect(),
    };
    write_pretty(out, &report)
}

/// Converted one at a time, since they hold all of the evidence.
struct Rows<'a> {
    run: &'a Run,
    verdicts: &'a Verdicts,
}

impl Serialize for Rows<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut ranks = vec![0; self.run.rows.len()];
        let order = self.verdicts.order(self.run, &self.run.clients);
        for (index, row) in order.into_iter().enumerate() {
            ranks[row.number()] = index + 1;
        }
        serializer.collect_seq(
            self.run
                .row_ids()
                .zip(ranks)
                .map(|(row, rank)| self.row(row, rank)),
        )
    }
}

impl Rows<'_> {
    fn row(&self, id: RowId, rank: usize) -> v1::Row {
        let row = &self.run[id];
        let verdict = &self.verdicts[id];
        let speed = verdict.speed;
        let causes = verdict
            .clients
            .iter()
            .filter_map(|(&client, each)| Some((client, each.cause.as_ref()?)));
        v1::Row {
            name: row.name.clone(),
            model: row.model.clone(),
            dialect: row.dialect.into(),
            base_url: row.base_url.clone(),
            key_env: row.key_env.clone(),
            status: verdict.status.map(Into::into),
            rank,
            mcp_tools: verdict.outlook().into(),
            conclusion: wording::conclusion(&verdict.conclusion),
            clients: Client::VARIANTS
                .iter()
                .map(|&client| (client.into(), verdict.support(client).into()))
                .collect(),
            client_findings: causes
                .map(|(client, cause)| (client.into(), cause.code.to_string()))
                .collect(),
            client_shape_tested: verdict.shape_tested,
            speed: v1::Speed {
                first_byte_ms: speed.first_byte_ms,
                first_token_ms: speed.first_token_ms,
                median_ms: speed.median_ms,
                worst_ms: speed.worst_ms,
                tokens: speed.tokens,
            },
            sample: v1::Sample {
                attempts: verdict.sample.attempts,
                requests: verdict.sample.requests,
            },
            cells: (0..row.cells.len())
                .map(|column| self.cell(id, column))
                .collect(),
        }
    }

    fn cell(&self, row: RowId, column: usize) -> v1::Cell {
        let cell = &self.run[row].cells[column];
        let problem = cell.finding().filter(|finding| finding.status.is_problem());
        v1::Cell {
            check: cell.check.to_string(),
            status: cell.status().map(Into::into),
            blame: problem.map(|finding| finding.blame.into()),
            attempts: cell.tries(),
            traffic: cell.traffic.as_deref().map(Into::into),
            passed: cell.passed(),
            flaky: cell.is_flaky(),
            slips: cell.slips(),
            first_byte_ms: cell.first_byte_ms(),
            total_ms: cell.total_ms(),
            findings: cell
                .deciding()
                .map(|attempt| all(&attempt.findings))
                .unwrap_or_default(),
            hint: self.verdicts.hint(self.run, row, column).map(wording::hint),
            evidence: cell.attempts.iter().map(|each| attempt(each)).collect(),
            superseded: cell.superseded.iter().map(|each| attempt(each)).collect(),
        }
    }
}

fn all<'a, A, B: From<&'a A>>(items: &'a [A]) -> Vec<B> {
    items.iter().map(Into::into).collect()
}

fn attempt(attempt: &Attempt) -> v1::Attempt {
    v1::Attempt {
        status: attempt.status.map(Into::into),
        findings: all(&attempt.findings),
        needed_settings: attempt.needed_settings().into(),
        controls: attempt.controls.iter().map(wording::control).collect(),
        exchanges: all(&attempt.exchanges),
    }
}

impl From<&Exchange> for v1::Exchange {
    fn from(exchange: &Exchange) -> Self {
        Self {
            label: exchange.label.clone(),
            role: exchange.role.into(),
            outline: exchange.is_outline,
            request: (&exchange.request).into(),
            streamed: Some(exchange.streamed),
            status: exchange.status,
            headers: exchange.headers.clone(),
            chunks: all(&exchange.chunks),
            calls: all(&exchange.calls),
            text: exchange.text.clone(),
            usage: (&exchange.usage).into(),
            first_byte_ms: exchange.first_byte_ms,
            first_token_ms: exchange.first_token_ms,
            total_ms: exchange.total_ms,
            findings: all(&exchange.findings),
        }
    }
}

impl From<&Finding> for v1::Finding {
    fn from(finding: &Finding) -> Self {
        Self {
            code: finding.code.to_string(),
            status: finding.status.into(),
            blame: finding.blame.into(),
            title: finding.title.clone(),
            requirement: finding.requirement.clone(),
            message: finding.message.clone(),
            remedy: finding.remedy.clone(),
            exchange: finding.exchange,
            chunk: finding.chunk,
            offset: finding.offset,
            clients: finding
                .clients
                .iter()
                .map(|(&client, &support)| (client.into(), support.into()))
                .collect(),
        }
    }
}

impl From<&Traffic> for v1::Traffic {
    fn from(traffic: &Traffic) -> Self {
        Self {
            client: traffic.client.map(Into::into),
            sound: traffic.sound,
            failed: traffic.failed,
            inconclusive: traffic.inconclusive,
            set_aside: traffic.set_aside,
            fault_rate: traffic.fault_rate(),
            round_trips: traffic.round_trips,
            repeated: traffic.repeated.iter().map(ToString::to_string).collect(),
            ongoing: traffic.ongoing.iter().map(ToString::to_string).collect(),
            first_token_ms: traffic.first_token_ms,
            longest_silence_ms: traffic.longest_silence_ms,
            input_tokens: traffic.input_tokens,
            output_tokens: traffic.output_tokens,
            cached_tokens: traffic.cached_tokens,
            cache_share: traffic.cache_share(),
        }
    }
}

impl From<&Server> for v1::Server {
    fn from(server: &Server) -> Self {
        let tools = server.tools.iter().cloned();
        Self {
            name: server.name.clone(),
            target: server.target.clone(),
            status: server.status.map(Into::into),
            revision: server.revision.clone(),
            version: server.version.clone(),
            tools: tools
                .map(|tool| v1::Tool {
                    name: tool.name,
                    description: tool.description,
                    schema: tool.schema,
                })
                .collect(),
            total_ms: server.total_ms,
            findings: all(&server.findings),
            log: all(&server.log),
        }
    }
}
