//! What changed between two runs, as text, Markdown or JSON. Rows that did not change are left out.

use serde_json::{Value, json};

use super::markup;
use crate::model::{Row, Run, Status};
use crate::text::{duration, list, visible};
use crate::verdict::diff::{Change, Diff, RowChange, ServerChange, State, ToolsChanged};
use crate::wording::{self, row_title};

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Markdown,
    Json,
}

/// What changed of one row or server.
struct Section {
    title: String,
    lines: Vec<String>,
}

pub fn render(diff: &Diff, format: Format) -> String {
    let time = |run: &Run| run.started.strftime("%Y-%m-%d %H:%M:%S").to_string();
    let sections = sections(diff);
    let outcome = match diff.is_worse() {
        _ if sections.is_empty() => "Nothing changed.",
        true => "Something got worse.",
        false => "Nothing got worse.",
    };
    let mut text = format!(
        "From {} to {} UTC. {outcome}\n",
        time(diff.old),
        time(diff.new)
    );
    let unrun: Vec<_> = diff
        .old
        .checks
        .iter()
        .filter(|check| !diff.new.checks.contains(check))
        .collect();
    if !unrun.is_empty() {
        let remark = format!("Not run this time, so not compared: {}.", list(unrun));
        text += &if format == Format::Markdown {
            markup::escaped(&remark)
        } else {
            visible(&remark).into()
        };
        text.push('\n');
    }
    match format {
        Format::Json => return crate::format::pretty(&as_json(diff)),
        Format::Text => {
            for section in sections {
                text += &format!("\n{}\n", visible(&section.title));
                text.extend(
                    section
                        .lines
                        .iter()
                        .map(|line| format!("  {}\n", visible(line))),
                );
            }
        }
        Format::Markdown => {
            text.insert_str(0, "# What changed\n\n");
            for section in sections {
                text += &format!("\n## {}\n\n", markup::code(&section.title));
                text.extend(
                    section
                        .lines
                        .iter()
                        .map(|line| format!("- {}\n", markup::code(line))),
                );
            }
        }
    }
    text
}

/// What counts against a run whose baseline is the old one.
pub fn setbacks(diff: &Diff) -> Vec<String> {
    let counts = |change: &Change| change.setback > Some(Status::Warn);
    let mut lines = Vec::new();
    for row in &diff.rows {
        for (check, change) in row.cells.iter().filter(|(_, change)| counts(change)) {
            lines.push(format!(
                "{} {check}: {}",
                row_title(row.row),
                change_text(change)
            ));
        }
        lines.extend(row.tools_changed.as_ref().map(tools_changed));
    }
    for server in &diff.servers {
        let change = server.state.iter().filter(|change| counts(change));
        lines.extend(
            change.map(|change| format!("MCP server {}: {}", server.name, change_text(change))),
        );
    }
    lines.iter().map(|line| visible(line).into()).collect()
}

fn sections(diff: &Diff) -> Vec<Section> {
    let removed = diff.removed.iter().map(|row| Section {
        title: row_title(row),
        lines: vec!["Only in the old run.".into()],
    });
    let rows = diff.rows.iter().map(row_section).chain(removed);
    rows.chain(diff.servers.iter().map(server_section))
        .collect()
}

fn row_section(change: &RowChange) -> Section {
    let mut lines = Vec::from_iter(change.is_new.then(|| "Only in the new run.".into()));
    lines.extend(
        change
            .cells
            .iter()
            .map(|(check, change)| format!("{check}: {}", change_text(change))),
    );
    lines.extend(change.time_ms.map(|(before, after)| {
        let word = if after > before { "slower" } else { "faster" };
        let shown = |ms: u64| duration(ms.try_into().unwrap_or(u32::MAX));
        format!(
            "time: {} → {}, {word} in every check",
            shown(before),
            shown(after)
        )
    }));
    lines.extend(change.tools_changed.as_ref().map(tools_changed));
    Section {
        title: row_title(change.row),
        lines,
    }
}

fn change_text(change: &Change) -> String {
    let before = change
        .before
        .as_ref()
        .map_or("not run".into(), wording::state);
    let title = change
        .after
        .cause
        .as_ref()
        .map(|(_, title)| format!(". {title}."));
    format!(
        "{before} → {}{}",
        wording::state(&change.after),
        title.unwrap_or_default()
    )
}

fn tools_changed(changed: &ToolsChanged) -> String {
    let tools = changed
        .tools
        .iter()
        .map(|(server, tool, change)| format!("{tool} of {server} ({change})"));
    format!(
        "The MCP server changed, and the relay did not: it refuses only what is new since the last good run, of {}: {}.",
        changed.since.strftime("%Y-%m-%d %H:%M UTC"),
        list(tools)
    )
}

fn server_section(server: &ServerChange) -> Section {
    let mut lines = Vec::from_iter(server.state.as_ref().map(change_text));
    for (name, pair) in [
        ("version", server.version),
        ("protocol revision", server.revision),
    ] {
        lines.extend(pair.map(|(before, after)| format!("{name}: {before} → {after}")));
    }
    lines.extend(
        server
            .tools
            .iter()
            .map(|(tool, change)| format!("tool {tool}: {change}")),
    );
    Section {
        title: format!("MCP server {}", server.name),
        lines,
    }
}

fn as_json(diff: &Diff) -> Value {
    let state = |state: &State| json!({"status": state.status.to_string(), "code": state.code().map(|code| code.as_str())});
    let change = |change: &Change| json!({"before": change.before.as_ref().map(state), "after": state(&change.after), "worse": change.is_worse()});
    let named = |row: &Row| json!({"name": row.name, "model": row.model, "dialect": row.dialect});
    let pair = |(before, after): (&str, &str)| json!({"before": before, "after": after});
    let rows = diff.rows.iter().map(|row| {
        let mut entry = named(row.row);
        let cells = row.cells.iter().map(|(check, cell)| {
            let mut entry = change(cell);
            entry["check"] = check.as_str().into();
            entry
        });
        entry["new"] = row.is_new.into();
        entry["cells"] = cells.collect();
        entry["total_ms"] = row
            .time_ms
            .map(|(before, after)| json!({"before": before, "after": after}))
            .into();
        entry["server_changed"] = row.tools_changed.as_ref().map(tools_changed).into();
        entry
    });
    let servers = diff.servers.iter().map(|server| {
        let tools = server
            .tools
            .iter()
            .map(|(name, change)| json!({"name": name, "change": change}));
        json!({
            "name": server.name,
            "state": server.state.as_ref().map(change),
            "version": server.version.map(pair),
            "revision": server.revision.map(pair),
            "tools": tools.collect::<Value>(),
        })
    });
    json!({
        "old": diff.old.started,
        "new": diff.new.started,
        "worse": diff.is_worse(),
        "providers": rows.collect::<Value>(),
        "removed": diff.removed.iter().map(|row| named(row)).collect::<Value>(),
        "mcp_servers": servers.collect::<Value>(),
    })
}
