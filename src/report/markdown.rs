//! The run as Markdown for a GitHub issue: the answer first, and the rest folded.

use indexmap::{IndexMap, IndexSet};
use strum::VariantArray;

use super::markup::{self, Reader, code, escaped, folded, table};
use crate::clients::profile;
use crate::model::{Client, Row, Run, Status, Support};
use crate::text::duration;
use crate::verdict::{Best, Sides, Summary, Verdicts};
use crate::wording::{self, BASIC_ONLY, RANK_RULE, cell_text, row_title, server_facts};

/// What GitHub takes in one issue or comment.
const MOST_CHARACTERS: usize = 65_536;
/// More models than this do not fit side by side.
const MOST_COLUMNS: usize = 6;

/// `scope` says which rows these are, if not all of the run's.
pub fn render(run: &Run, verdicts: &Verdicts, scope: Option<&str>) -> String {
    let mut text = format!(
        "# Tool calling through LLM relays\n\nrelaygrid {}, {}: {}.",
        env!("CARGO_PKG_VERSION"),
        run.started.strftime("%Y-%m-%d %H:%M UTC"),
        wording::summary(&Summary::of(run))
    );
    text.extend(run.simulated.then_some(" **These relays are simulated.**"));
    text.extend(scope.map(|scope| format!(" **{}**", escaped(scope))));
    text += &format!(
        "\n\n{}{}{}",
        best_rows(run, verdicts),
        overview(run, verdicts),
        servers(run)
    );
    let details = format!(
        "## Details\n\n{}{}{}",
        folded("Every check", &matrix(run)),
        folded("Conclusions and clients", &conclusions(run, verdicts)),
        folded("Ranking and speed", &ranking(run, verdicts))
    );
    let room = MOST_CHARACTERS.saturating_sub(text.len() + details.len());
    text + &super::faults::render(run, verdicts, room) + &details
}

fn best_rows(run: &Run, verdicts: &Verdicts) -> String {
    let mut text = String::from("## The best row for each client\n\n");
    for &client in Client::VARIANTS {
        let profile = profile(client);
        let supports = verdicts
            .iter()
            .filter_map(|verdict| verdict.clients.get(&client));
        let Some(best) = supports.map(|each| each.support).min() else {
            continue;
        };
        let answer = match verdicts.best_for(run, client) {
            Best::Row(row) => format!(
                "**{}**, with {} ({}). {}",
                escaped(&row_title(&run[row])),
                code(&profile.setting(&run[row].base_url)),
                wording::sample(verdicts[row].sample),
                escaped(
                    &wording::equals_of_best(run, verdicts, row, &[client]).unwrap_or_default()
                )
            ),
            _ if best == Support::Breaks => "none works".into(),
            _ => "not tested".into(),
        };
        text += &format!(
            "- Best for {} (as of {}): {}\n",
            profile.name,
            profile.version,
            answer.trim_end()
        );
    }
    if verdicts.lack_client_shapes() {
        text += &format!("\n{BASIC_ONLY}\n");
    }
    text + "\n"
}

/// Relays by models, the best relay first.
fn overview(run: &Run, verdicts: &Verdicts) -> String {
    let mut relays: IndexMap<&str, IndexMap<&str, Vec<String>>> = IndexMap::new();
    for id in verdicts.order(run, &run.clients) {
        let row = &run[id];
        let verdict = &verdicts[id];
        let cause = verdict
            .conclusion
            .cause()
            .map(|cause| format!(" ({})", cause.title));
        let result = format!(
            "{} {}: {}{}",
            verdict.outlook().glyph(),
            row.dialect,
            verdict.outlook(),
            cause.unwrap_or_default()
        );
        let models = relays.entry(&row.name).or_default();
        models.entry(&row.model).or_default().push(result);
    }
    let models: IndexSet<_> = run.rows.iter().map(|row| row.model.as_str()).collect();
    let grid = if models.len() > MOST_COLUMNS {
        let lines = relays.iter().flat_map(|(&relay, models)| {
            models
                .iter()
                .map(move |(&model, results)| vec![relay.into(), model.into(), results.join("; ")])
        });
        table(&["Relay", "Model", "MCP tools"].map(String::from), lines)
    } else {
        let heading = ["Relay"].iter().chain(&models).map(|&name| name.into());
        let lines = relays.iter().map(|(&relay, own)| {
            let results = models.iter().map(|model| {
                own.get(model)
                    .map_or("–".into(), |results| results.join("; "))
            });
            [relay.into()].into_iter().chain(results).collect()
        });
        table(&heading.collect::<Vec<_>>(), lines)
    };
    format!("## Do MCP tools work?\n\n{grid}")
}

fn matrix(run: &Run) -> String {
    let names = ["Relay", "Model", "API"].map(String::from);
    let heading: Vec<_> = names
        .into_iter()
        .chain(run.checks.iter().map(ToString::to_string))
        .collect();
    let line = |row: &Row| {
        let names = [row.name.clone(), row.model.clone(), row.dialect.to_string()];
        names
            .into_iter()
            .chain(row.cells.iter().map(cell_text))
            .collect()
    };
    table(&heading, run.rows.iter().map(line))
}

fn conclusions(run: &Run, verdicts: &Verdicts) -> String {
    let mut text = String::new();
    for (row, verdict) in run.rows.iter().zip(verdicts.iter()) {
        text += &format!(
            "- **{}**: {} {}.\n",
            escaped(&row_title(row)),
            escaped(&wording::conclusion(&verdict.conclusion)),
            escaped(&wording::clients(verdict))
        );
        let measurements = wording::measurements(row);
        text.extend(
            measurements
                .iter()
                .map(|each| format!("  - {}\n", code(each))),
        );
    }
    text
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
        "Why",
    ]
    .map(String::from);
    let rows = verdicts
        .standings(run, &run.clients)
        .into_iter()
        .map(|standing| {
            let row = standing.row;
            let verdict = &verdicts[row];
            let speed = verdict.speed;
            let times = [
                speed.first_byte_ms,
                speed.first_token_ms,
                speed.median_ms,
                speed.worst_ms,
            ];
            let mut cells = vec![
                standing.rank.to_string(),
                row_title(&run[row]),
                verdict.outlook().to_string(),
            ];
            cells.extend(times.map(|ms| ms.map_or("–".into(), duration)));
            cells.extend([
                speed.tokens.to_string(),
                verdict.sample.requests.to_string(),
                wording::rank_reason(run, verdicts, standing, None).short,
            ]);
            cells
        });
    format!("{RANK_RULE}\n\n{}", table(&heading, rows))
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
