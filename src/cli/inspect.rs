//! `relaygrid inspect`.

use std::cmp::Reverse;
use std::fmt::Display;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;
use serde_json::Value;

use super::output::{print, read_input, tell};
use super::{Exit, TextOrJson};
use crate::capture::{self, Entry, Unreadable};
use crate::diagnose::Judgement;
use crate::format::{self, pretty};
use crate::model::{Dialect, Finding, Status};
use crate::redact::Redactor;
use crate::text::{count, excerpt, visible};
use crate::wording::plain;

const LARGEST_INPUT: u64 = 256 << 20;
const MOST_LISTED: usize = 20;
const ACCEPTED: &str = "\
Accepted forms, in UTF-8 or in UTF-16 with its byte order mark:
  an SSE stream, a JSON reply or an error, alone or as `curl -i` or `curl -v` prints it
  a stream's events as JSON lines or a JSON array
  a HAR file
  any of these indented, in a Markdown fence, or after a shell prompt";

#[derive(clap::Args)]
pub struct Args {
    /// A stream, a JSON reply, JSON lines, curl's output or a HAR, saved or pasted; - is standard input
    file: PathBuf,
    /// The API that it should be in [default: detected]
    #[arg(long)]
    dialect: Option<Dialect>,
    /// The HTTP status that it came with
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(100..600))]
    status: Option<u16>,
    /// The entry to judge, where the file has several replies [default: the worst]
    #[arg(long, value_name = "N")]
    entry: Option<usize>,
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
    let contents = capture::read(input, args.status)
        .map_err(|why| anyhow!("{}\n{ACCEPTED}", explain_refusal(why)))?;
    let mut statuses = Vec::new();
    let (entry, judgement) = contents
        .entries
        .iter()
        .filter(|entry| {
            args.entry
                .is_none_or(|wanted| entry.number.unwrap_or(1) == wanted)
        })
        .map(|entry| (entry, entry.judge(args.dialect)))
        .inspect(|(entry, judgement)| statuses.push((entry.number, judgement.status())))
        // The first of the worst, so that a sound reply never hides a fault.
        .min_by_key(|(_, judgement)| Reverse(judgement.status()))
        .with_context(|| {
            let numbers = contents
                .entries
                .iter()
                .map(|entry| entry.number.unwrap_or(1));
            format!(
                "that entry is no reply that can be judged; choose from {}",
                some_of(numbers)
            )
        })?;

    let notes = notes(entry, &statuses, &contents.skipped);
    let inspection = Inspection::new(judgement, &Redactor::new(contents.secrets));
    if args.format == TextOrJson::Json {
        let mut json = serde_json::json!({
            "dialect": inspection.dialect,
            "status": inspection.status.to_string(),
            "tool_calls": inspection.tool_calls,
            "findings": inspection.findings.iter().map(format::Finding::from).collect::<Vec<_>>(),
        });
        if let Some(number) = entry.number {
            json["entry"] = number.into();
        }
        notes.iter().for_each(|note| tell(note));
        print(&pretty(&json))?;
    } else {
        let mut text = describe(&inspection, entry);
        text.extend(notes.iter().map(|note| format!("\n{note}\n")));
        print(&text)?;
    }
    Ok(Some(inspection.status).into())
}

impl Inspection {
    fn new(judgement: Judgement, redactor: &Redactor) -> Self {
        let status = judgement.status();
        let calls = judgement.reply.calls.into_iter().map(|mut call| {
            redactor.scrub(&mut call.arguments);
            ToolCall {
                name: redactor.text(&call.name),
                arguments: call.parsed().unwrap_or(Value::String(call.arguments)),
            }
        });
        let mut findings = judgement.findings;
        for finding in &mut findings {
            redactor.scrub(&mut finding.message);
        }
        Self {
            dialect: judgement.dialect,
            status,
            tool_calls: calls.collect(),
            findings,
        }
    }
}

/// What the reader must know of the file to weigh the verdict.
fn notes(entry: &Entry, statuses: &[(Option<usize>, Status)], skipped: &[usize]) -> Vec<String> {
    let mut notes = Vec::new();
    match (entry.number, statuses.len()) {
        (None, _) => {}
        (Some(number), 1) => notes.push(format!("This is entry {number}.")),
        (Some(number), replies) => {
            let each = statuses
                .iter()
                .map(|(number, status)| format!("{} ({status})", number.unwrap_or(1)));
            notes.push(format!(
                "This is entry {number}. Of {replies} replies, none is worse: {}. Choose another with --entry.",
                some_of(each)
            ));
        }
    }
    if !skipped.is_empty() {
        notes.push(format!(
            "Entries not judged, since no readable body was saved: {}.",
            some_of(skipped.iter())
        ));
    }
    if entry.is_cut {
        notes.push(
            "The file ends in the middle of an event. Either the stream or the capture was cut."
                .into(),
        );
    }
    notes
}

fn some_of(items: impl ExactSizeIterator<Item = impl Display>) -> String {
    let more = items.len().saturating_sub(MOST_LISTED);
    let mut listed: Vec<_> = items
        .take(MOST_LISTED)
        .map(|item| item.to_string())
        .collect();
    listed.extend((more > 0).then(|| format!("and {more} more")));
    listed.join(", ")
}

fn explain_refusal(why: Unreadable) -> String {
    let text = match why {
        Unreadable::Unknown => {
            "the input is neither a model's reply nor an error that we know. For an error's text, use `relaygrid explain` or give its --status"
        }
        Unreadable::Gzip => "the input is gzip data; gunzip it first",
        Unreadable::StillCompressed => {
            "the body was saved still compressed; capture it with `curl --compressed`"
        }
        Unreadable::NotText => {
            "the input is binary, or UTF-16 that is damaged or has no byte order mark; save it as UTF-8"
        }
        Unreadable::Repr => {
            "the input is objects as Python or JavaScript prints them; print each event as one line of JSON"
        }
        Unreadable::SdkDump => {
            "the input has an SDK's field names in place of the API's; dump it with `by_alias=True`"
        }
        Unreadable::Cassette => "the input is a VCR cassette; save the response's body by itself",
        Unreadable::Embedded => {
            "the reply stands amid other text, such as a log's prefixes; remove that, or put a fence around the reply"
        }
        Unreadable::Request => "the input is a request; inspect the reply to it",
        Unreadable::SeveralReplies => {
            "the input is a list of whole replies, not the events of one; inspect each by itself"
        }
        Unreadable::Altered { line } => {
            return format!(
                "line {line} is no whole event, so the capture seems wrapped, shortened or edited; save the reply straight to a file"
            );
        }
        Unreadable::ProgressMeter => {
            "curl's progress meter is mixed into the reply; capture it with `curl -s`"
        }
        Unreadable::CurlWithoutBody => {
            "curl's trace holds no reply with a body; capture both with `curl -si`"
        }
        Unreadable::HarInvalid => "the HAR is cut or damaged; export it again",
        Unreadable::HarWithoutReply => "the HAR holds no request to a model API",
        Unreadable::HarWithoutBody => {
            "the HAR holds no body for its model replies; export it with content, or use `curl -si`"
        }
    };
    format!("{text}.")
}

fn describe(inspection: &Inspection, entry: &Entry) -> String {
    let Inspection {
        dialect,
        status,
        tool_calls,
        findings,
    } = inspection;
    let kind = dialect.map_or("no API detected".into(), |dialect| format!("{dialect} API"));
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
                .and_then(|offset| entry.line_of(offset))
                .map(|line| format!("  {:<12} line {line}\n", "Where")),
        );
    }
    text
}
