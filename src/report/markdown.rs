//! The run as Markdown for a GitHub issue.

use strum::VariantArray;

use super::markup::{self, Reader, code, escaped, table};
use crate::clients::profile;
use crate::model::{Client, Row, Run, Status};
use crate::text::duration;
use crate::verdict::{Best, Sides, Summary, Verdicts};
use crate::wording::{self, BASIC_ONLY, RANK_RULE, cell_text, row_title, server_facts};

pub fn render(run: &Run, verdicts: &Verdicts) -> String {
    let simulated = if run.simulated {
        " **These relays are simulated.**"
    } else {
        ""
    };
    let mut text = format!(
        "# Tool calling through LLM relays\n\nrelaygrid {}, {}: {}.{simulated}\n\n",
        env!("CARGO_PKG_VERSION"),
        run.started.strftime("%Y-%m-%d %H:%M UTC"),
        wording::summary(&Summary::of(run))
    );
    let heading: Vec<_> = ["Relay", "Model", "API"]
        .map(String::from)
        .into_iter()
        .chain(run.checks.iter().map(ToString::to_string))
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
    for (row, verdict) in run.rows.iter().zip(verdicts.iter()) {
        text += &format!(
            "- **{}**: {} {}.\n",
            escaped(&row_title(row)),
            escaped(&wording::conclusion(&verdict.conclusion)),
            escaped(&wording::clients(verdict))
        );
        text.extend(
            wording::measurements(row)
                .iter()
                .map(|each| format!("  - {}\n", code(each))),
        );
    }
    if verdicts.iter().any(|verdict| !verdict.shape_tested) {
        text += &format!("\n{BASIC_ONLY}\n");
    }
    text + "\n" + &ranking(run, verdicts) + &servers(run) + &problems(run, verdicts)
}

fn ranking(run: &Run, verdicts: &Verdicts) -> String {
    let heading = [
        "Rank",
        "Relay",
        "MCP tools",
        "First byte",
        "First token",
        "Median",
        "Worst",
        "Tokens",
        "Requests",
    ]
    .map(String::from);
    let rows = verdicts
        .order(run, &run.clients)
        .into_iter()
        .enumerate()
        .map(|(index, row)| {
            let verdict = &verdicts[row];
            let speed = verdict.speed;
            let times = [
                speed.first_byte_ms,
                speed.first_token_ms,
                speed.median_ms,
                speed.worst_ms,
            ];
            let mut cells = vec![
                (index + 1).to_string(),
                row_title(&run[row]),
                verdict.outlook().to_string(),
            ];
            cells.extend(times.map(|ms| ms.map_or("–".into(), duration)));
            cells.extend([
                speed.tokens.to_string(),
                verdict.sample.requests.to_string(),
            ]);
            cells
        });
    let mut text = format!("## Ranking\n\n{RANK_RULE}\n\n{}", table(&heading, rows));
    for &client in Client::VARIANTS {
        let Best::Row(row) = verdicts.best_for(run, client) else {
            continue;
        };
        let profile = profile(client);
        text += &format!(
            "- Best for {} ({}): **{}**, with {} ({})\n",
            profile.name,
            profile.version,
            escaped(&row_title(&run[row])),
            code(&profile.setting(&run[row].base_url)),
            wording::sample(verdicts[row].sample)
        );
    }
    text + "\n"
}

fn servers(run: &Run) -> String {
    let Some(sides) = Sides::of(run) else {
        return String::new();
    };
    let mut text = format!("## MCP servers\n\n{}\n\n", escaped(&wording::sides(&sides)));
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
                .map(|finding| markup::finding(finding, None, false, Reader::User)),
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

fn problems(run: &Run, verdicts: &Verdicts) -> String {
    let mut text = String::new();
    for (id, row) in run.row_ids().zip(&run.rows) {
        let mut explained = Vec::new();
        for (column, cell) in row.cells.iter().enumerate() {
            let Some(finding) = cell.finding().filter(|finding| finding.status.is_problem()) else {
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
                    row_title(row),
                    cell.check,
                    cell_text(cell)
                ))
            );
            if let Some(hint) = verdicts.hint(run, id, column) {
                text += &format!("{}\n\n", escaped(&wording::hint(hint)));
            }
            for attempt in cell.telling() {
                text += &markup::attempt(attempt, &cell.check, Reader::User);
            }
        }
    }
    if text.is_empty() {
        text
    } else {
        format!("## Findings\n\n{text}")
    }
}
