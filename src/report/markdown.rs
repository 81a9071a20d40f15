//! The run as Markdown for a GitHub issue.

use super::explanation::{cell_text, server_facts};
use super::markup::{self, Reader, code, escaped, table};
use super::standing::{BASIC_ONLY, RANK_RULE, Standings, client_setting};
use super::summary::{Summary, side_at_fault};
use crate::diagnose::clients::profile;
use crate::model::{Row, Run, Status};
use crate::text::{duration, list};

pub fn render(run: &Run, standings: &Standings) -> String {
    let simulated = if run.simulated {
        " **These relays are simulated.**"
    } else {
        ""
    };
    let mut text = format!(
        "# Tool calling through LLM relays\n\nrelaygrid {}, {}: {}.{simulated}\n\n",
        env!("CARGO_PKG_VERSION"),
        run.started.strftime("%Y-%m-%d %H:%M UTC"),
        Summary::of(run)
    );
    let heading: Vec<_> = ["Relay", "Model", "API"]
        .map(String::from)
        .into_iter()
        .chain(run.checks().map(ToString::to_string))
        .collect();
    let names = |row: &Row| [row.name.clone(), row.model.clone(), row.dialect.to_string()];
    text += &table(
        &heading,
        run.rows.iter().map(|row| {
            names(row)
                .into_iter()
                .chain(row.cells.iter().map(cell_text))
                .collect()
        }),
    );

    text += "## Conclusions\n\n";
    for (row, standing) in run.rows.iter().zip(&standings.rows) {
        let clients = list(standing.client_lines().map(|(_, line)| line));
        text += &format!(
            "- **{}**: {} {}.\n",
            escaped(&title(row)),
            escaped(&standing.conclusion),
            escaped(&clients)
        );
    }
    if standings.rows.iter().any(|standing| !standing.shape_tested) {
        text += &format!("\n{BASIC_ONLY}\n");
    }
    text + "\n" + &ranking(run, standings) + &servers(run) + &problems(run, standings)
}

fn title(row: &Row) -> String {
    format!("{} ({}, {})", row.name, row.model, row.dialect)
}

fn ranking(run: &Run, standings: &Standings) -> String {
    let heading = [
        "Rank",
        "Relay",
        "MCP tools",
        "First byte",
        "First token",
        "Median",
        "Worst",
        "Tokens",
    ]
    .map(String::from);
    let rows = standings
        .order(None)
        .into_iter()
        .enumerate()
        .map(|(index, row)| {
            let (standing, speed) = (&standings.rows[row], standings.rows[row].speed);
            let times = [
                speed.first_byte_ms,
                speed.first_token_ms,
                speed.median_ms,
                speed.worst_ms,
            ]
            .map(|ms| ms.map_or("–".into(), duration));
            let names = [
                (index + 1).to_string(),
                title(&run.rows[row]),
                standing.outlook.to_string(),
            ];
            names
                .into_iter()
                .chain(times)
                .chain([speed.tokens.to_string()])
                .collect()
        });
    let best = standings.best().map(|(client, row)| {
        let (profile, row) = (profile(client), &run.rows[row]);
        format!(
            "- Best for {} ({}): **{}**, with {}\n",
            profile.name,
            profile.version,
            escaped(&title(row)),
            code(&client_setting(row, client))
        )
    });
    format!(
        "## Ranking\n\n{RANK_RULE}\n\n{}{}\n",
        table(&heading, rows),
        best.collect::<String>()
    )
}

fn servers(run: &Run) -> String {
    let Some((_, sentence)) = side_at_fault(run) else {
        return String::new();
    };
    let mut text = format!("## MCP servers\n\n{}\n\n", escaped(&sentence));
    for server in &run.servers {
        let status = server.status.unwrap_or(Status::Inconclusive);
        text += &format!(
            "### {}: {status}\n\n{}: {}\n\n",
            escaped(&server.name),
            code(&server.target),
            code(&server_facts(server))
        );
        text.extend(
            server
                .findings
                .iter()
                .map(|finding| markup::finding(finding, None, Reader::User)),
        );
        if status.is_problem() && !server.log.is_empty() {
            text += &markup::block(
                "text",
                &server
                    .log
                    .iter()
                    .take(20)
                    .map(|line| format!("{}\n", line.text))
                    .collect::<String>(),
            );
        }
    }
    text
}

fn problems(run: &Run, standings: &Standings) -> String {
    let mut text = String::new();
    for (index, row) in run.rows.iter().enumerate() {
        let mut explained = Vec::new();
        for (column, cell) in row.cells.iter().enumerate() {
            let Some((attempt, finding)) = cell
                .deciding()
                .zip(cell.finding())
                .filter(|(_, finding)| finding.status.is_problem())
            else {
                continue;
            };
            // A bad key needs explaining once, not once for each check.
            if finding.status == Status::Inconclusive && explained.contains(&&finding.code) {
                continue;
            }
            explained.push(&finding.code);
            text += &format!(
                "### {}\n\n",
                escaped(&format!(
                    "{}, {}: {}",
                    title(row),
                    cell.check,
                    cell_text(cell)
                ))
            );
            text.extend(
                standings
                    .hint(run, index, column)
                    .map(|hint| escaped(&hint) + "\n\n"),
            );
            text += &markup::attempt(attempt, &cell.check, Reader::User);
        }
    }
    if text.is_empty() {
        text
    } else {
        format!("## Findings\n\n{text}")
    }
}
