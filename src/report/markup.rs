//! Markdown in which untrusted text stays text.

use crate::model::{CheckId, Finding};
use crate::text::{visible, visible_lines};
use crate::wording::{Label, fields, tag};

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
