//! `relaygrid inspect`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::Value;

use super::output::{print, read_input};
use super::{Exit, TextOrJson};
use crate::diagnose::judge;
use crate::format::{self, pretty};
use crate::model::{Capture, Dialect, Finding, RequestFacts, Status};
use crate::redact::Redactor;
use crate::text::{count, excerpt, visible};
use crate::wording::plain;

const LARGEST_INPUT: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// A stream or a JSON reply, with or without the headers of `curl -i`; - is standard input
    file: PathBuf,
    /// The dialect that it should be in [default: detected]
    #[arg(long)]
    dialect: Option<Dialect>,
    /// The HTTP status that it came with
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(100..600))]
    status: Option<u16>,
    #[arg(long, value_enum, default_value_t, help = "How to print the verdict")]
    format: TextOrJson,
}

struct Inspection {
    dialect: Option<Dialect>,
    status: Status,
    tool_calls: Vec<ToolCall>,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct ToolCall {
    name: String,
    /// Parsed, or the raw string where it does not parse.
    arguments: Value,
}

pub fn run(args: &Args) -> Result<Exit> {
    let input = read_input(&args.file, LARGEST_INPUT)?;
    ensure!(
        !input.trim_ascii().is_empty() || args.status.is_some(),
        "the input is empty"
    );
    let (mut capture, head_lines) = without_headers(input);
    capture.status = args.status.or(capture.status);
    let judgement = judge(
        &capture,
        &RequestFacts {
            dialect: args.dialect,
            ..RequestFacts::default()
        },
    );

    let status = judgement.status();
    let redactor = Redactor::default();
    let calls = judgement.reply.calls.into_iter().map(|mut call| {
        redactor.scrub(&mut call.arguments);
        ToolCall {
            name: redactor.text(&call.name),
            arguments: call.parsed().unwrap_or(Value::String(call.arguments)),
        }
    });
    let mut inspection = Inspection {
        dialect: judgement.dialect,
        status,
        tool_calls: calls.collect(),
        findings: judgement.findings,
    };
    for finding in &mut inspection.findings {
        redactor.scrub(&mut finding.message);
    }
    let line_of = |offset: usize| {
        head_lines
            + 1
            + memchr::memchr_iter(b'\n', &capture.body[..offset.min(capture.body.len())]).count()
    };
    print(&if args.format == TextOrJson::Json {
        pretty(&serde_json::json!({
            "dialect": inspection.dialect,
            "status": status.to_string(),
            "tool_calls": inspection.tool_calls,
            "findings": inspection.findings.iter().map(format::Finding::from).collect::<Vec<_>>(),
        }))
    } else {
        describe(&inspection, line_of)
    })?;
    Ok(Some(status).into())
}

/// Also returns how many lines the headers took. A proxy or a `100 Continue` adds a block of its own.
fn without_headers(mut input: Vec<u8>) -> (Capture, usize) {
    let mut capture = Capture::default();
    let mut lines = 0;
    let mut start = if input.starts_with(crate::sse::BOM) {
        crate::sse::BOM.len()
    } else {
        0
    };
    while input[start..].trim_ascii_start().starts_with(b"HTTP/") {
        capture = Capture::default();
        for line in input[start..].split_inclusive(|&byte| byte == b'\n') {
            start += line.len();
            lines += 1;
            let line = String::from_utf8_lossy(line.trim_ascii());
            match line.split_once(':') {
                _ if line.starts_with("HTTP/") => {
                    capture.status = line.split(' ').nth(1).and_then(|code| code.parse().ok())
                }
                _ if line.is_empty() && capture.status.is_some() => break,
                header => capture
                    .headers
                    .extend(header.map(|(name, value)| (name.into(), value.trim().into()))),
            }
        }
    }
    input.drain(..start);
    (
        Capture {
            body: input,
            ..capture
        },
        lines,
    )
}

fn describe(inspection: &Inspection, line_of: impl Fn(usize) -> usize) -> String {
    let Inspection {
        dialect,
        status,
        tool_calls,
        findings,
    } = inspection;
    let kind = dialect.map_or("no dialect detected".into(), |dialect| {
        format!("{dialect} dialect")
    });
    let mut text = format!(
        "{} {status}: {kind}, {}\n",
        status.glyph(),
        count(tool_calls.len(), "tool call")
    );
    for call in tool_calls {
        let arguments = call
            .arguments
            .as_str()
            .map_or_else(|| call.arguments.to_string(), String::from);
        text += &format!(
            "  {} {}\n",
            visible(&call.name),
            visible(&excerpt(&arguments, 400))
        );
    }
    for finding in findings {
        text += &format!("\n{}: {}", finding.status, plain(finding, None));
        text.extend(
            finding
                .offset
                .map(|offset| format!("  {:<12} line {}\n", "Where", line_of(offset))),
        );
    }
    text
}
