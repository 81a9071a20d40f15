//! The run as plain text.

use super::explanation::{cell_text, server_facts, tag};
use super::standing::{BASIC_ONLY, Standings};
use super::summary::{Summary, side_at_fault};
use crate::checks;
use crate::model::{Cell, CheckId, Run, Status};
use crate::text::{clip, excerpt, fit, list, visible, width};

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Glyphs,
    Words,
    Everything,
}

/// Only the matrix, with as much as fits in `room` columns.
pub fn matrix(run: &Run, room: usize) -> String {
    let standings = Standings::of(run);
    let mut grids = [Detail::Everything, Detail::Words]
        .into_iter()
        .map(|detail| grid(run, &standings, detail));
    let fitting = grids.find(|lines| lines.iter().all(|line| width(line) <= room));
    format!(
        "{}\n{}.\n",
        fitting
            .unwrap_or_else(|| grid(run, &standings, Detail::Glyphs))
            .join("\n"),
        Summary::of(run)
    )
}

fn grid(run: &Run, standings: &Standings, detail: Detail) -> Vec<String> {
    let line =
        |[rank, name, model, api]: [String; 4], cells: Vec<String>, outlook: String| match detail {
            Detail::Everything => [vec![rank, name, model, api], cells, vec![outlook]].concat(),
            Detail::Words => [vec![name, api], cells].concat(),
            Detail::Glyphs => vec![
                clip(&name, 15),
                api,
                cells.iter().map(|cell| fit(cell, 5)).collect(),
            ],
        };
    let heading = |id: &CheckId| {
        checks::find(id)
            .filter(|_| detail == Detail::Glyphs)
            .map_or(id.to_string(), |check| check.short.into())
    };
    let text = |cell: &Cell| {
        cell.status()
            .filter(|_| detail == Detail::Glyphs)
            .map_or_else(|| cell_text(cell), |status| status.glyph().into())
    };
    let mut grid = vec![line(
        ["Rank", "Relay", "Model", "API"].map(String::from),
        run.checks().map(heading).collect(),
        "MCP tools".into(),
    )];
    for ((row, standing), rank) in run
        .rows
        .iter()
        .zip(&standings.rows)
        .zip(standings.ranks(None))
    {
        let api = if detail == Detail::Glyphs {
            row.dialect.short().into()
        } else {
            row.dialect.to_string()
        };
        let names = [
            rank.unwrap_or_default().to_string(),
            row.name.clone(),
            row.model.clone(),
            api,
        ];
        grid.push(line(
            names,
            row.cells.iter().map(text).collect(),
            standing.outlook.to_string(),
        ));
    }
    let label = run.simulated.then(|| "These relays are simulated.".into());
    label
        .into_iter()
        .chain(columns(&grid).into_iter().filter(|_| !run.rows.is_empty()))
        .collect()
}

pub fn render(run: &Run, standings: &Standings) -> String {
    let mut lines = grid(run, standings, Detail::Everything);
    for (row, standing) in run.rows.iter().zip(&standings.rows) {
        lines.push(format!(
            "\n{} ({}, {}): {}",
            visible(&row.name),
            visible(&row.model),
            row.dialect,
            visible(&standing.conclusion)
        ));
        let mut said = Vec::new();
        for (cell, finding) in row
            .cells
            .iter()
            .filter_map(|cell| Some((cell, cell.finding()?)))
        {
            if finding.status.is_problem() && !said.contains(&&finding.code) {
                said.push(&finding.code);
                lines.push(format!(
                    "  {}",
                    visible(&format!(
                        "{}: {}. {}",
                        cell.check,
                        tag(finding),
                        excerpt(&finding.message, 400)
                    ))
                ));
                lines.push(format!("    Remedy: {}", visible(&finding.remedy)));
            }
        }
        if standing.status != Some(Status::Inconclusive) {
            lines.push(format!(
                "  {}",
                visible(&list(standing.client_lines().map(|(_, line)| line)))
            ));
        }
    }
    if let Some((_, sentence)) = side_at_fault(run) {
        lines.push("\nMCP servers".into());
        let servers = run.servers.iter().map(|server| {
            let status = server.status.unwrap_or(Status::Inconclusive);
            vec![
                format!("  {}", server.name),
                format!("{} {status}", status.glyph()),
                server_facts(server),
            ]
        });
        lines.extend(columns(&servers.collect::<Vec<_>>()));
        for (server, finding) in run
            .servers
            .iter()
            .filter_map(|server| Some((server, server.findings.first()?)))
        {
            lines.push(format!(
                "  {}",
                visible(&format!(
                    "{}: {} Remedy: {}",
                    server.name, finding.message, finding.remedy
                ))
            ));
        }
        lines.push(visible(&sentence).into());
    }
    lines.push(format!("\n{}.", Summary::of(run)));
    if standings
        .rows
        .iter()
        .any(|standing| !standing.shape_tested && standing.status.is_some_and(Status::worked))
    {
        lines.push(BASIC_ONLY.into());
    }
    lines.join("\n") + "\n"
}

/// Aligns a grid whose rows have equal lengths.
pub fn columns(grid: &[Vec<String>]) -> Vec<String> {
    let count = grid.first().map_or(0, Vec::len);
    let widths: Vec<_> = (0..count)
        .map(|column| {
            grid.iter()
                .map(|row| width(&row[column]))
                .max()
                .unwrap_or(0)
        })
        .collect();
    let line = |row: &Vec<String>| {
        row.iter()
            .zip(&widths)
            .map(|(text, &width)| fit(text, width))
            .collect::<Vec<_>>()
            .join("  ")
    };
    grid.iter().map(|row| line(row).trim_end().into()).collect()
}
