//! One request of an attempt: what its reply came to, the reply's chunks, and what was sent.

use super::Entries;
use super::explanation::fragments;
use crate::diagnose::{offending_fields, right_form};
use crate::json;
use crate::model::{Attempt, Dialect, Exchange, Finding, Header, JoinedCall};
use crate::text::{count, duration, list, size};
use crate::tui::chunks::{ChunkView, Form, Source, Tree};
use crate::tui::document::{Document, Section, Spot};
use crate::tui::entry::{Entry, raw};
use crate::tui::theme;
use crate::wording::call_title;

/// A reply with more calls than this is hostile.
const MOST_CALLS: usize = 64;
const BYTES_AROUND_BREAK: usize = 1_000;

pub fn evidence(attempt: &Attempt, index: usize, dialect: Dialect, view: ChunkView) -> Document {
    let Some(exchange) = attempt.exchanges.get(index) else {
        let text = match attempt.status {
            Some(_) => "Nothing was sent.",
            None => "Waiting for its turn.",
        };
        return vec![Entry::prose(text, theme::FAINT)].into();
    };
    let finding = attempt.finding_in(index);
    let marked = finding.and_then(|finding| finding.chunk);
    let form = finding.and_then(|finding| right_form(finding, exchange, dialect));
    let cut = marked.map_or(usize::MAX, |chunk| chunk.saturating_add(1));
    let (before, after) = match whole_body(exchange, finding, &view) {
        Some(lines) => (Section::Entries(lines), 0..0),
        None => (Section::Chunks(0..cut), cut..usize::MAX),
    };
    // While the reply arrives, its chunks are the tail that is followed.
    let (head, tail) = match exchange.total_ms {
        None => (
            [request(exchange, &view), response(exchange)].concat(),
            Vec::new(),
        ),
        Some(_) => {
            let mut tail = headers("Headers", &exchange.headers);
            tail.push(Entry::blank());
            tail.extend(request(exchange, &view));
            ([response(exchange), outcome(exchange)].concat(), tail)
        }
    };
    let offending = marked.map(|chunk| Spot {
        section: 1,
        entry: if after.is_empty() { 0 } else { chunk },
    });
    let correction = form.map(|form| {
        let mut entries = vec![Entry::field("  Example", form.caption).styled(theme::GOOD.bold())];
        entries.extend(raw("", &form.text.replace("\n\n", "\n"), theme::GOOD));
        entries
    });
    Document {
        sections: vec![
            Section::Entries(head),
            before,
            Section::Entries(correction.unwrap_or_default()),
            Section::Chunks(after),
            Section::Entries(tail),
        ],
        offending,
        finding: finding.cloned(),
        view,
    }
}

/// A long plain body is kept in slices, which are JSON only together.
fn whole_body(exchange: &Exchange, finding: Option<&Finding>, view: &ChunkView) -> Option<Entries> {
    if view.form != Form::Json || exchange.streamed || exchange.chunks.len() < 2 {
        return None;
    }
    let text: String = exchange
        .chunks
        .iter()
        .map(|chunk| chunk.text.as_str())
        .collect();
    let tree = Tree {
        text: &text,
        source: Source::Chunk(0),
        folds: &view.folds,
        offending: &finding.map_or(Vec::new(), |finding| offending_fields(finding, &text)),
    };
    let json = json::within(&text).filter(|json| json.len() == text.trim().len())?;
    Some(tree.lines(json))
}

fn headers(label: &str, headers: &[Header]) -> Entries {
    let lines = headers
        .iter()
        .enumerate()
        .flat_map(|(index, (name, value))| {
            raw(
                if index == 0 { label } else { "" },
                &format!("{name}: {value}"),
                theme::FAINT,
            )
        });
    lines.collect()
}

fn request(exchange: &Exchange, view: &ChunkView) -> Entries {
    let request = &exchange.request;
    let mut entries = raw(
        "Sent",
        &format!("{} {}", request.method(), request.url),
        theme::STRONG,
    );
    entries.push(
        Entry::field("Proxy", request.proxy.clone().unwrap_or("none".into())).styled(theme::FAINT),
    );
    entries.extend(headers("Headers", &request.headers));
    let mut body = request
        .body
        .as_deref()
        .map_or(Vec::new(), |text| body(text, view));
    if let Some(first) = body.first_mut() {
        first.label = Some(("Body".into(), theme::FAINT));
    }
    entries.extend(body);
    entries
}

/// Unless it is indented, a line for each field, and for each message or tool: dense, and as sent.
fn body(text: &str, view: &ChunkView) -> Entries {
    let fields = json::members(text);
    if fields.is_empty() {
        return raw("", text, theme::PLAIN);
    }
    if view.form == Form::Json {
        let tree = Tree {
            text,
            source: Source::Request,
            folds: &view.folds,
            offending: &[],
        };
        return tree.lines(text);
    }
    let mut lines = Vec::new();
    for field in fields {
        let name = field.key.unwrap_or_default();
        if field.value.starts_with('[') {
            lines.push(format!("{name}:"));
            lines.extend(
                json::members(field.value)
                    .iter()
                    .map(|item| format!("- {}", item.value)),
            );
        } else {
            lines.push(format!("{name}: {}", field.value));
        }
    }
    lines
        .iter()
        .flat_map(|line| raw("", line, theme::PLAIN))
        .collect()
}

fn response(exchange: &Exchange) -> Entries {
    let mut facts = Vec::from_iter(exchange.status.map(|status| format!("HTTP {status}")));
    facts.extend(
        exchange
            .first_byte_ms
            .map(|ms| format!("first byte {}", duration(ms))),
    );
    if let Some(total) = exchange.total_ms {
        facts.push(format!(
            "{} in {}",
            count(exchange.chunks.len(), "chunk"),
            duration(total)
        ));
        let gaps = exchange.chunks.iter().filter_map(|chunk| chunk.left_out);
        facts.extend(
            gaps.reduce(usize::saturating_add)
                .map(|bytes| format!("{} left out", size(bytes))),
        );
    }
    if let Some(input) = exchange.usage.input {
        facts.push(format!(
            "{input}+{} tokens",
            exchange.usage.output.unwrap_or(0)
        ));
    }
    Vec::from_iter(
        (!facts.is_empty()).then(|| Entry::field("Reply", list(facts)).styled(theme::STRONG)),
    )
}

fn outcome(exchange: &Exchange) -> Entries {
    let mut entries = raw("Text", &exchange.text, theme::PLAIN);
    for (each, number) in exchange.calls.iter().take(MOST_CALLS).zip(1..) {
        entries.extend(call(number, each));
    }
    entries
}

fn call(number: usize, call: &JoinedCall) -> Entries {
    let mut entries = vec![Entry::field(format!("Call {number}"), call_title(call))];
    if call.fragment_ends.len() > 1 || call.broken_at.is_some() {
        let mut entry = Entry::pieced("  fragments");
        for (piece, style) in fragments(call, BYTES_AROUND_BREAK) {
            entry.push(&piece, style);
        }
        entries.push(entry);
    }
    entries.extend(raw("  joined", &call.arguments, theme::PLAIN));
    entries
}
