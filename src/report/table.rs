//! The run as plain text.

use crate::clients::profile;
use crate::diagnose::short_name;
use crate::model::{Client, Finding, RowId, Run, Status};
use crate::text::{excerpt, fit, visible, width};
use crate::verdict::{Best, Sides, Summary, Verdicts};
use crate::wording::{self, BASIC_ONLY, cell_text, server_facts, tag};

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Conclusions,
    /// For rows that all have one model.
    Checks,
    Everything,
}

/// Only the matrix, with its checks if they fit in `room` columns, and the best row.
pub fn matrix(run: &Run, room: usize) -> String {
    let verdicts = Verdicts::of(run);
    let details = [
        Some(Detail::Everything),
        run.has_one_model().then_some(Detail::Checks),
    ];
    let mut grids = details
        .into_iter()
        .flatten()
        .map(|detail| grid(run, &verdicts, detail));
    let fitting = grids.find(|lines| lines.iter().all(|line| width(line) <= room));
    let mut lines = fitting.unwrap_or_else(|| grid(run, &verdicts, Detail::Conclusions));
    let answers = match &run.clients[..] {
        [] => Vec::from_iter(ranked_first(run, &verdicts)),
        clients => clients
            .iter()
            .map(|&client| best(run, &verdicts, client))
            .collect(),
    };
    lines.extend(answers.iter().map(|answer| visible(answer).into()));
    format!(
        "{}\n{}.\n",
        lines.join("\n"),
        wording::summary(&Summary::of(run))
    )
}

fn grid(run: &Run, verdicts: &Verdicts, detail: Detail) -> Vec<String> {
    let line =
        |[rank, name, model, api]: [String; 4], cells: Vec<String>, outlook: String| match detail {
            Detail::Everything => [vec![rank, name, model, api], cells, vec![outlook]].concat(),
            Detail::Checks => [vec![name, api], cells].concat(),
            Detail::Conclusions => vec![rank, name, model, api, outlook],
        };
    let mut grid = vec![line(
        ["Rank", "Relay", "Model", "API"].map(String::from),
        run.checks.iter().map(ToString::to_string).collect(),
        "MCP tools".into(),
    )];
    for standing in verdicts.standings_by_row(run, &run.clients) {
        let row = &run[standing.row];
        let verdict = &verdicts[standing.row];
        let names = [
            standing.rank.to_string(),
            row.name.clone(),
            row.model.clone(),
            row.dialect.to_string(),
        ];
        let outlook = match verdict.conclusion.cause() {
            Some(cause) => format!("{}: {}", verdict.outlook(), short_name(&cause.code)),
            None => verdict.outlook().to_string(),
        };
        grid.push(line(
            names,
            row.cells.iter().map(cell_text).collect(),
            outlook,
        ));
    }
    let label = run.simulated.then(|| "These relays are simulated.".into());
    label
        .into_iter()
        .chain(columns(&grid).into_iter().filter(|_| !run.rows.is_empty()))
        .collect()
}

pub fn render(run: &Run, verdicts: &Verdicts) -> String {
    let mut lines = grid(run, verdicts, Detail::Everything);
    for id in run.row_ids() {
        let verdict = &verdicts[id];
        let conclusion = format!(
            "{}: {}",
            wording::row_title(&run[id]),
            wording::conclusion(&verdict.conclusion)
        );
        lines.push(format!("\n{}", visible(&conclusion)));
        lines.extend(problems(run, verdicts, id));
        lines.extend(
            wording::measurements(&run[id])
                .iter()
                .map(|each| format!("  {}", visible(each))),
        );
        if verdict.status != Some(Status::Inconclusive) {
            lines.push(format!("  {}", visible(&wording::clients(verdict))));
        }
    }
    lines.extend(
        run.clients
            .iter()
            .map(|&client| format!("\n{}", visible(&best(run, verdicts, client)))),
    );
    if let Some(sides) = Sides::of(run) {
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
        lines.push(visible(&wording::sides(&sides)).into());
    }
    lines.push(format!("\n{}.", wording::summary(&Summary::of(run))));
    if verdicts.lack_client_shapes() {
        lines.push(BASIC_ONLY.into());
    }
    lines.join("\n") + "\n"
}

/// Each of the row's faults once. A cell that goes on past one can have several.
fn problems(run: &Run, verdicts: &Verdicts, row: RowId) -> Vec<String> {
    let mut lines = Vec::new();
    let mut said = Vec::new();
    for (column, cell) in run[row].cells.iter().enumerate() {
        let findings = cell.telling().into_iter().flat_map(|attempt| {
            let first = &attempt.findings[0];
            let has_own_request = |finding: &&Finding| finding.exchange != first.exchange;
            [first]
                .into_iter()
                .chain(attempt.findings.iter().filter(has_own_request))
        });
        for finding in findings {
            if !finding.status.is_problem() || said.contains(&&finding.code) {
                continue;
            }
            said.push(&finding.code);
            let observed = format!(
                "{}: {}. {}",
                cell.check,
                tag(finding),
                excerpt(&finding.message, 400)
            );
            let remedy = wording::remedy(finding, verdicts.hint(run, row, column));
            lines.push(format!("  {}", visible(&observed)));
            lines.push(format!("    Remedy: {}", visible(&remedy)));
        }
    }
    lines
}

fn best(run: &Run, verdicts: &Verdicts, client: Client) -> String {
    let profile = profile(client);
    let Best::Row(row) = verdicts.best_for(run, client) else {
        return format!("No row has been seen to work for {}.", profile.name);
    };
    let best = format!(
        "Best for {}: {}, with {} ({}).",
        profile.name,
        wording::row_title(&run[row]),
        profile.setting(&run[row].base_url),
        wording::sample(verdicts[row].sample)
    );
    with_equals(best, wording::equals_of_best(run, verdicts, row, &[client]))
}

/// None unless it works and has a rival.
fn ranked_first(run: &Run, verdicts: &Verdicts) -> Option<String> {
    let [row, _, ..] = verdicts.order(run, &[])[..] else {
        return None;
    };
    verdicts[row].outlook().works().then(|| {
        let first = format!("Ranked first: {}.", wording::row_title(&run[row]));
        with_equals(first, wording::equals_of_best(run, verdicts, row, &[]))
    })
}

fn with_equals(best: String, equals: Option<String>) -> String {
    match equals {
        Some(equals) => format!("{best} {equals}"),
        None => best,
    }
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
