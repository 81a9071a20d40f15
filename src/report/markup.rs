//! Markdown in which untrusted text stays text.

use crate::model::{Attempt, CheckId, Finding};
use crate::text::{around, excerpt, visible, visible_lines};
use crate::wording::{self, Label, call_title, exchange_title, fields, tag};

const LONGEST_QUOTE: usize = 1_500;

/// Prose with no markup in it. A relay's own words go in [`code`], since GitHub links even escaped addresses.
pub fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for c in visible(text).chars() {
        if "\\`*_[]<>|~#&$!@".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

pub fn code(text: &str) -> String {
    let fence = fence(text, 1);
    format!("{fence} {} {fence}", visible(text))
}

pub fn block(language: &str, text: &str) -> String {
    let fence = fence(text, 3);
    format!(
        "{fence}{language}\n{}\n{fence}\n\n",
        visible_lines(text.trim_end())
    )
}

/// The title is HTML, where Markdown's escapes mean nothing.
pub fn folded(title: &str, body: &str) -> String {
    let title = visible(title)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    format!(
        "<details>\n<summary>{title}</summary>\n\n{}\n\n</details>\n\n",
        body.trim_end()
    )
}

fn fence(text: &str, shortest: usize) -> String {
    "`".repeat(
        text.split(|c| c != '`')
            .map(|run| run.len() + 1)
            .max()
            .unwrap_or(0)
            .max(shortest),
    )
}

pub fn table(heading: &[String], rows: impl Iterator<Item = Vec<String>>) -> String {
    let line = |cells: &[String]| {
        format!(
            "| {} |\n",
            cells
                .iter()
                .map(|cell| escaped(cell))
                .collect::<Vec<_>>()
                .join(" | ")
        )
    };
    format!(
        "{}|{}\n{}\n",
        line(heading),
        " --- |".repeat(heading.len()),
        rows.map(|row| line(&row)).collect::<String>()
    )
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    User,
    /// Gets more of the stream, and not our advice to the user.
    Operator,
}

pub fn finding(
    finding: &Finding,
    check: Option<&CheckId>,
    is_deciding: bool,
    reader: Reader,
) -> String {
    let fields = fields(finding, check, is_deciding)
        .into_iter()
        .filter(|(label, _)| reader == Reader::User || *label != Label::Remedy)
        .map(|(label, text)| {
            format!(
                "- **{label}:** {}\n",
                if label == Label::Observed {
                    code(&text)
                } else {
                    escaped(&text)
                }
            )
        });
    format!(
        "**{}** ({})\n\n{}\n",
        escaped(&finding.title),
        escaped(&tag(finding)),
        fields.collect::<String>()
    )
}

/// An attempt's problems, its controls, and the reply around the deciding chunk.
pub fn attempt(attempt: &Attempt, check: &CheckId, reader: Reader) -> String {
    let problems = attempt
        .findings
        .iter()
        .filter(|each| each.status.is_problem());
    let findings: String = problems
        .enumerate()
        .map(|(index, each)| finding(each, Some(check), index == 0, reader))
        .collect();
    findings + &evidence(attempt, reader)
}

/// The same without its problems.
pub fn evidence(attempt: &Attempt, reader: Reader) -> String {
    let chunks_around = if reader == Reader::Operator { 20 } else { 3 };
    let mut text = String::new();
    if !attempt.controls.is_empty() {
        let steps =
            attempt.controls.iter().enumerate().map(|(index, step)| {
                format!("{}. {}\n", index + 1, escaped(&wording::control(step)))
            });
        text += &format!("Controls:\n\n{}\n", steps.collect::<String>());
    }
    let Some((index, exchange, marked)) = attempt.deciding_exchange() else {
        return text;
    };
    for call in exchange.calls.iter().take(8) {
        if exchange.is_outline {
            text += &format!("A call to {}\n\n", code(&call_title(call)));
            continue;
        }
        text += &format!("Joined arguments of {}:\n\n", code(&call_title(call)));
        text += &block(
            "text",
            &around(
                &call.arguments,
                call.broken_at.unwrap_or(0),
                LONGEST_QUOTE / 2,
            ),
        );
    }
    let Some(last) = exchange.chunks.len().checked_sub(1) else {
        return text;
    };
    let centre = marked.unwrap_or(last).min(last);
    let shown = centre.saturating_sub(chunks_around)..=last.min(centre + chunks_around);
    text += &format!(
        "{} (HTTP {}), chunks {} to {} of {}:\n\n",
        escaped(&exchange_title(index, exchange)),
        exchange.status.unwrap_or_default(),
        shown.start() + 1,
        shown.end() + 1,
        last + 1
    );
    let chunks = shown.map(|index| {
        let chunk = &exchange.chunks[index];
        let mark = if Some(index) == marked {
            "  <-- here"
        } else {
            ""
        };
        format!(
            "[{} ms]{mark}\n{}\n",
            chunk.ms,
            excerpt(chunk.text.trim_end(), LONGEST_QUOTE)
        )
    });
    text + &block("text", &chunks.collect::<String>())
}
