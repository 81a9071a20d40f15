//! Writes the documents that the dashboard shows.

use indexmap::IndexMap;
use serde_json::value::RawValue;
use strum::VariantArray;

use super::document::{Document, Entry, Section, Spot, raw};
use super::keymap::{self, Context};
use super::theme;
use crate::checks::{self, CHECKS};
use crate::model::{
    Attempt, CheckId, Control, Exchange, Finding, JoinedCall, Server, Status, TRAFFIC,
};
use crate::text::{count, duration, list, size};
use crate::verdict::Hint;
use crate::wording::{
    self, BASIC_ONLY, RANK_RULE, call_title, exchange_title, fields, server_facts, whose_fault,
};

/// What was sent, the chunks, and what they joined into.
pub const SECTIONS_PER_EXCHANGE: usize = 3;

type Entries = Vec<Entry<'static>>;

/// A reply with more calls or fragments than this is hostile.
const MOST_CALLS: usize = 64;
const MOST_FRAGMENTS: usize = 2_000;

pub fn headline(finding: &Finding) -> Entry<'static> {
    let blame = if finding.status.is_problem() {
        format!(" ({})", whose_fault(finding.blame))
    } else {
        String::new()
    };
    Entry::prose(
        format!("{} {}{blame}", finding.status.glyph(), finding.title),
        theme::status(Some(finding.status)),
    )
}

/// The deciding finding of an attempt is given its controls.
fn finding(finding: &Finding, check: Option<&CheckId>, controls: Option<&[Control]>) -> Entries {
    let fields = fields(finding, check, controls.is_some())
        .into_iter()
        .map(|(label, text)| Entry::field(label, text));

    let code = Entry::field("Code", finding.code.to_string()).styled(theme::FAINT);
    [headline(finding)]
        .into_iter()
        .chain(fields)
        .chain(steps(controls.unwrap_or_default()))
        .chain([code])
        .collect()
}

fn steps(controls: &[Control]) -> impl Iterator<Item = Entry<'static>> {
    controls
        .iter()
        .enumerate()
        .map(|(index, step)| Entry::field(format!("Control {}", index + 1), wording::control(step)))
}

/// For an attempt that has no problem, or none yet.
pub fn expectation(check: &CheckId, status: Option<Status>) -> Entry<'static> {
    let expected = match checks::find(check) {
        Some(check) => check.expected,
        None if *check == TRAFFIC => "The reply is sound, and fits its request.",
        None => "",
    };
    match status {
        Some(_) => Entry::prose(format!("{} {expected}", Status::Pass.glyph()), theme::GOOD),
        None => Entry::prose(format!("Running. Expected: {expected}"), theme::ACCENT),
    }
}

pub fn explanation(attempt: &Attempt, check: &CheckId, elsewhere: Option<Hint>) -> Document {
    let (mut entries, others) = match attempt
        .findings
        .split_first()
        .filter(|(first, _)| first.status != Status::Pass)
    {
        Some((first, others)) => (finding(first, Some(check), Some(&attempt.controls)), others),
        None => (
            [expectation(check, attempt.status)]
                .into_iter()
                .chain(steps(&attempt.controls))
                .collect(),
            &attempt.findings[..],
        ),
    };

    entries.extend(elsewhere.map(|hint| Entry::field("Elsewhere", wording::hint(hint))));
    for other in others {
        entries.push(Entry::blank());
        entries.extend(finding(other, Some(check), None));
    }
    entries.into()
}

pub fn evidence(attempt: &Attempt) -> Document {
    if attempt.exchanges.is_empty() {
        return vec![Entry::prose(
            if attempt.status.is_some() {
                "Nothing was sent."
            } else {
                "Waiting for its turn."
            },
            theme::FAINT,
        )]
        .into();
    }
    let deciding = attempt.deciding_exchange();
    let sections = attempt
        .exchanges
        .iter()
        .enumerate()
        .flat_map(|(index, exchange)| {
            let marked = deciding
                .filter(|deciding| deciding.0 == index)
                .and_then(|deciding| deciding.2);
            [
                Section::Entries(opening(index, exchange)),
                Section::Chunks {
                    exchange: index,
                    marked,
                },
                Section::Entries(outcome(exchange)),
            ]
        });
    let offending = deciding.map(|(index, _, chunk)| match chunk {
        Some(entry) => Spot {
            section: SECTIONS_PER_EXCHANGE * index + 1,
            entry,
        },
        None => Spot {
            section: SECTIONS_PER_EXCHANGE * index + 2,
            entry: 0,
        },
    });
    Document {
        sections: sections.collect(),
        offending,
    }
}

fn opening(index: usize, exchange: &Exchange) -> Entries {
    let request = &exchange.request;
    let headers = |headers: &[(String, String)]| -> Entries {
        headers
            .iter()
            .flat_map(|(name, value)| raw("", &format!("{name}: {value}"), theme::FAINT))
            .collect()
    };
    let mut entries = vec![Entry::prose(exchange_title(index, exchange), theme::KEY)];
    entries.extend(raw(request.method(), &request.url, theme::PLAIN));
    entries.push(
        Entry::field("Proxy", request.proxy.clone().unwrap_or("none".into())).styled(theme::FAINT),
    );
    entries.extend(headers(&request.headers));
    for (index, line) in request
        .body
        .iter()
        .flat_map(|body| body_lines(body))
        .enumerate()
    {
        entries.extend(raw(
            if index == 0 { "Body" } else { "" },
            &line,
            theme::PLAIN,
        ));
    }
    if let Some(status) = exchange.status {
        let first_byte = exchange
            .first_byte_ms
            .map(|ms| format!("first byte {}", duration(ms)));
        entries.push(
            Entry::field(
                "Response",
                list([format!("HTTP {status}")].into_iter().chain(first_byte)),
            )
            .styled(theme::STRONG),
        );
        entries.extend(headers(&exchange.headers));
    }
    entries
}

/// A line for each field, and for each message or tool: denser than pretty JSON, and as sent.
fn body_lines(body: &str) -> Vec<String> {
    let Ok(fields) = serde_json::from_str::<IndexMap<String, &RawValue>>(body) else {
        return vec![body.into()];
    };
    let lines = fields.into_iter().flat_map(|(name, value)| {
        match serde_json::from_str::<Vec<&RawValue>>(value.get()) {
            Ok(items) => [format!("{name}:")]
                .into_iter()
                .chain(items.iter().map(|item| format!("- {item}")))
                .collect(),
            Err(_) => vec![format!("{name}: {value}")],
        }
    });
    lines.collect()
}

fn outcome(exchange: &Exchange) -> Entries {
    let Some(total) = exchange.total_ms else {
        return Vec::new();
    };
    let mut entries = raw("Text", &exchange.text, theme::PLAIN);
    entries.extend(
        exchange
            .calls
            .iter()
            .take(MOST_CALLS)
            .enumerate()
            .flat_map(|(index, each)| call(index, each)),
    );
    let tokens = exchange.usage.input.map(|input| {
        format!(
            "{input} tokens in, {} out",
            exchange.usage.output.unwrap_or(0)
        )
    });
    let left_out = exchange
        .chunks
        .iter()
        .filter_map(|chunk| chunk.left_out)
        .reduce(usize::saturating_add);
    let gap = left_out.map(|bytes| format!("{} left out", size(bytes)));
    let facts = [duration(total), count(exchange.chunks.len(), "chunk")]
        .into_iter()
        .chain(gap)
        .chain(tokens);
    entries.extend([
        Entry::field("Ended", list(facts)).styled(theme::FAINT),
        Entry::blank(),
    ]);
    entries
}

fn call(index: usize, call: &JoinedCall) -> Entries {
    let mut entries =
        vec![Entry::field(format!("Call {}", index + 1), call_title(call)).styled(theme::STRONG)];
    if call.arguments.is_empty() {
        return entries;
    }
    if call.fragment_ends.len() > 1 {
        let starts = [0].into_iter().chain(call.fragment_ends.iter().copied());
        let pieces = starts
            .zip(&call.fragment_ends)
            .filter_map(|(start, &end)| call.arguments.get(start..end));
        entries.extend(raw(
            "  fragments",
            &pieces.take(MOST_FRAGMENTS).collect::<Vec<_>>().join("┊"),
            theme::PLAIN,
        ));
    }
    entries.extend(raw("  joined", &call.arguments, theme::PLAIN));
    // Of very long arguments, the place may have been left out; the finding quotes it.
    if let Some(at) = call.broken_at.filter(|&at| at <= call.arguments.len()) {
        let rest = call
            .arguments
            .get(at..)
            .filter(|rest| !rest.is_empty())
            .unwrap_or("(nothing: the text ends here)");
        entries.extend(raw(
            &format!("  at {at}"),
            &crate::text::excerpt(rest, 200),
            theme::BAD.bold(),
        ));
    }
    entries
}

pub fn server_summary(server: &Server) -> Entries {
    let mut entries: Entries = server
        .findings
        .iter()
        .flat_map(|each| finding(each, None, None))
        .collect();
    if entries.is_empty() {
        let text = server.status.map_or("Connecting.".into(), |status| {
            format!(
                "{} It lists its tools: {}.",
                status.glyph(),
                server_facts(server)
            )
        });
        entries.push(Entry::prose(text, theme::status(server.status)));
    }
    entries.push(Entry::field("Target", server.target.clone()));
    entries
}

pub fn server(server: &Server) -> Document {
    let mut entries = server_summary(server);
    if !server.tools.is_empty() {
        entries.extend(raw(
            "Tools",
            &list(server.tools.iter().map(|tool| &tool.name)),
            theme::PLAIN,
        ));
    }
    entries.extend([Entry::blank(), Entry::prose("Evidence", theme::KEY)]);
    entries.extend(
        server
            .log
            .iter()
            .flat_map(|line| raw(&format!("  {:>6} ms", line.ms), &line.text, theme::PLAIN)),
    );
    entries.into()
}

/// Raw and with no gutter, so that a line which is selected with the mouse is whole.
pub fn invitations(invitations: &[(String, String)], chosen: Option<usize>) -> Entries {
    let each = invitations
        .iter()
        .enumerate()
        .flat_map(|(index, (title, line))| {
            let title = match chosen {
                Some(chosen) if chosen == index => Entry::prose(format!("› {title}"), theme::KEY),
                _ => Entry::prose(title.clone(), theme::STRONG),
            };
            let line = Entry {
                is_raw: true,
                ..Entry::prose(line.clone(), theme::PLAIN)
            };
            [title, line, Entry::blank()]
        });
    each.collect()
}

/// The legend, and then the keys of the screen at hand.
pub fn help(context: Context) -> Document {
    let mut entries = vec![Entry::prose("Cells", theme::STRONG)];
    entries.extend(Status::VARIANTS.iter().map(|&status| {
        let meaning = match status {
            Status::Pass => "it worked",
            Status::Warn => "it worked, with a deviation that breaks some clients",
            Status::Fail => "tool calling is broken; flaky, if some attempts pass",
            Status::Inconclusive => "it could not be tested: key, quota, URL, outage or limit",
            Status::Skipped => "it does not apply, or an earlier check dooms it",
        };
        Entry {
            label: Some((format!("  {}", status.glyph()), theme::status(Some(status)))),
            ..Entry::prose(format!("{status}: {meaning}"), theme::PLAIN)
        }
    }));
    entries.push(Entry::field(
        "  ↻1",
        "one fault or error came, and did not repeat",
    ));
    entries.push(Entry::field("  Δ", "it differs from the previous run"));
    entries.extend([
        Entry::blank(),
        Entry::prose("Keys on this screen", theme::STRONG),
    ]);
    entries.extend(keymap::in_context(context).map(|binding| Entry {
        label: Some((format!("  {}", binding.keys()), theme::KEY)),
        ..Entry::prose(binding.help, theme::PLAIN)
    }));
    entries.extend([Entry::blank(), Entry::prose("Checks", theme::STRONG)]);
    entries.extend(CHECKS.iter().map(|check| {
        Entry::field(
            format!("  {}", check.short),
            format!("{}: {}", check.id, check.expected),
        )
    }));
    entries.extend([
        Entry::blank(),
        Entry::prose(RANK_RULE, theme::PLAIN),
        Entry::prose(BASIC_ONLY, theme::PLAIN),
    ]);
    entries.into()
}
