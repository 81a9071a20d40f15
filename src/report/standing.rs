//! What a row's cells add up to: a conclusion, a verdict for each client, its speed and its rank.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use strum::VariantArray;

use crate::checks::{self, Reach, Suite};
use crate::diagnose::clients::{profile, speaking};
use crate::model::{Blame, Cell, Client, Code, Finding, Row, Run, Status, Support, median};
use crate::sse::looks_like_stream;
use crate::text::list;

pub const RANK_RULE: &str =
    "Rank: what breaks (round trip first), steadiness, warnings, then median time.";
pub const BASIC_ONLY: &str =
    "The three rounds test basic tools, not an agent CLI's own request shape; the full suite does.";

/// Whether MCP tools will work through a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Outlook {
    #[strum(to_string = "testing")]
    Pending,
    #[strum(to_string = "will work")]
    Works,
    #[strum(to_string = "limited")]
    Limited,
    #[strum(to_string = "will not")]
    Broken,
    #[strum(to_string = "not tested")]
    Untested,
}

pub struct Standing {
    /// The worst of the cells that have ended.
    pub status: Option<Status>,
    pub outlook: Outlook,
    pub conclusion: String,
    /// For the clients that speak the row's dialect, with the finding that decides.
    pub clients: BTreeMap<Client, (Support, Option<Code>)>,
    pub shape_tested: bool,
    pub speed: Speed,
    rank_key: RankKey,
}

/// Medians over the row's requests, leaving out controls, retried requests and errors.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Speed {
    pub first_byte_ms: Option<u32>,
    pub first_token_ms: Option<u32>,
    pub median_ms: Option<u32>,
    pub worst_ms: Option<u32>,
    /// Over every request of the attempts that count.
    pub tokens: u64,
}

/// Smaller is better, field by field.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RankKey {
    is_untested: bool,
    /// For each check: it has worked, it could not be tested, or it has only failed.
    broken: Vec<Status>,
    unsteady_permille: usize,
    warnings: usize,
    median_ms: u32,
}

impl Standing {
    pub fn of(row: &Row) -> Self {
        let speed = speed(row);
        let (outlook, conclusion) = conclusion(row);
        let broken = row.cells.iter().map(|cell| match cell.status() {
            Some(status) if cell.passed() > 0 || !status.is_problem() => Status::Pass,
            status => status.unwrap_or(Status::Inconclusive),
        });
        let flaky = row.cells.iter().filter(|cell| cell.is_flaky());
        let rank_key = RankKey {
            is_untested: row
                .cells
                .iter()
                .all(|cell| cell.passed() == 0 && cell.status() != Some(Status::Fail)),
            broken: broken.collect(),
            unsteady_permille: flaky
                .map(|cell| 1000 - 1000 * cell.passed() / cell.attempts.len())
                .sum(),
            warnings: row
                .cells
                .iter()
                .filter(|cell| cell.status() == Some(Status::Warn))
                .count(),
            median_ms: speed.median_ms.unwrap_or(u32::MAX),
        };
        let is_shape = |cell: &Cell| {
            reach(cell) == Reach::AgentOnly
                && cell.status().is_some_and(|s| s != Status::Inconclusive)
        };
        Self {
            status: row.cells.iter().filter_map(Cell::status).max(),
            outlook,
            conclusion,
            clients: speaking(row.dialect)
                .map(|client| (client, support(row, client)))
                .collect(),
            shape_tested: row.cells.iter().any(is_shape),
            speed,
            rank_key,
        }
    }

    pub fn support(&self, client: Client) -> Support {
        self.clients
            .get(&client)
            .map_or(Support::NotTested, |verdict| verdict.0)
    }

    /// As in "Claude Code breaks (calls-merged)".
    pub fn client_lines(&self) -> impl Iterator<Item = (Support, String)> {
        self.clients.iter().map(|(&client, (support, code))| {
            let cause = code
                .as_ref()
                .map_or(String::new(), |code| format!(" ({code})"));
            (
                *support,
                format!("{}: {support}{cause}", profile(client).name),
            )
        })
    }
}

pub struct Standings {
    pub rows: Vec<Standing>,
    /// The rows in which a model of some name has passed the check in some column.
    passes: HashMap<(String, usize), Vec<usize>>,
}

impl Standings {
    pub fn of(run: &Run) -> Self {
        let mut standings = Self {
            rows: run.rows.iter().map(Standing::of).collect(),
            passes: HashMap::new(),
        };
        (0..run.rows.len()).for_each(|row| standings.note_passes(run, row));
        standings
    }

    pub fn update(&mut self, run: &Run, row: usize) {
        self.rows[row] = Standing::of(&run.rows[row]);
        self.note_passes(run, row);
    }

    fn note_passes(&mut self, run: &Run, index: usize) {
        let row = &run.rows[index];
        for (column, _) in row
            .cells
            .iter()
            .enumerate()
            .filter(|(_, cell)| cell.status().is_some_and(Status::worked))
        {
            self.passes
                .entry((model_family(&row.model), column))
                .or_default()
                .push(index);
        }
    }

    /// The rows from best to worst. For a client, its own verdict comes first and only rows in its dialects count.
    pub fn order(&self, client: Option<Client>) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.rows.len()).collect();
        order.retain(|&row| {
            client.is_none_or(|client| self.rows[row].clients.contains_key(&client))
        });
        order.sort_by_key(|&row| {
            let standing = &self.rows[row];
            let fit = client.map(|client| match standing.support(client) {
                _ if standing.rank_key.is_untested => 4,
                Support::Works => 0,
                Support::Degraded => 1,
                Support::NotTested => 2,
                Support::Breaks => 3,
            });
            (fit, &standing.rank_key)
        });
        order
    }

    /// Each row's rank, from 1.
    pub fn ranks(&self, client: Option<Client>) -> Vec<Option<usize>> {
        let mut ranks = vec![None; self.rows.len()];
        self.order(client)
            .into_iter()
            .enumerate()
            .for_each(|(index, row)| ranks[row] = Some(index + 1));
        ranks
    }

    pub fn best_for(&self, client: Client) -> Option<usize> {
        let best = self.order(Some(client)).into_iter().next()?;
        matches!(
            self.rows[best].support(client),
            Support::Works | Support::Degraded
        )
        .then_some(best)
    }

    /// For each client that has one, the best row.
    pub fn best(&self) -> impl Iterator<Item = (Client, usize)> {
        Client::VARIANTS
            .iter()
            .filter_map(|&client| Some((client, self.best_for(client)?)))
    }

    /// What a model of the same name did through another relay. Names can lie, so this sets no blame.
    pub fn hint(&self, run: &Run, row: usize, column: usize) -> Option<String> {
        let own = &run.rows[row];
        own.cells[column]
            .status()
            .filter(|&status| status == Status::Fail)?;
        let mut others = self
            .passes
            .get(&(model_family(&own.model), column))?
            .iter()
            .map(|&other| &run.rows[other]);
        let other =
            others.find(|other| other.cells[column].status().is_some_and(Status::worked))?;
        Some(format!(
            "A model of the same name passed this check through {} ({}).",
            other.name, other.dialect
        ))
    }
}

/// The base URL in the form that the client wants, as in `ANTHROPIC_BASE_URL=https://host`.
pub fn client_setting(row: &Row, client: Client) -> String {
    let profile = profile(client);
    let base = row.base_url.trim_end_matches('/');
    let bare = ["/v1", "/v1beta"]
        .iter()
        .find_map(|version| base.strip_suffix(version))
        .filter(|_| profile.adds_version);
    profile.setting.replace("{url}", bare.unwrap_or(base))
}

fn model_family(model: &str) -> String {
    model.rsplit('/').next().unwrap_or(model).to_lowercase()
}

fn reach(cell: &Cell) -> Reach {
    checks::find(&cell.check).map_or(Reach::SomeTools, |check| check.reach)
}

fn has_core(row: &Row, holds: impl Fn(Status) -> bool) -> bool {
    checks::of_suite(Suite::Core).all(|check| {
        row.cells
            .iter()
            .any(|cell| cell.check == check.id && cell.status().is_some_and(&holds))
    })
}

fn conclusion(row: &Row) -> (Outlook, String) {
    let first = |status, wanted: &dyn Fn(&Cell) -> bool| {
        let mut cells = row
            .cells
            .iter()
            .filter(|cell| cell.status() == Some(status) && wanted(cell));
        cells.find_map(|cell| Some((cell, cell.finding()?)))
    };
    let is_core =
        |cell: &Cell| checks::find(&cell.check).is_some_and(|check| check.suite == Suite::Core);
    let why = |(cell, finding): (&Cell, &Finding)| format!("{} ({}).", finding.title, cell.check);
    if row.cells.iter().any(|cell| cell.status().is_none()) {
        return (Outlook::Pending, "Still testing.".into());
    }
    if let Some(failed @ (cell, finding)) =
        first(Status::Fail, &|cell| reach(cell) == Reach::EveryTool)
    {
        let sentence = match finding.blame {
            _ if cell.is_flaky() => {
                format!(
                    "MCP tools will not work reliably here. {} Only some attempts pass.",
                    why(failed)
                )
            }
            Blame::Model => {
                format!(
                    "MCP tools will not work with this model; try another model. {}",
                    why(failed)
                )
            }
            Blame::Config => format!("Your MCP tools will not work as they are. {}", why(failed)),
            Blame::Unknown => format!(
                "MCP tools will not work with this relay and model; either may be at fault. {}",
                why(failed)
            ),
            _ => format!("MCP tools will not work here. {}", why(failed)),
        };
        return (Outlook::Broken, sentence);
    }
    let core_works = has_core(row, Status::worked);
    if let Some((_, finding)) = first(Status::Inconclusive, &|cell| is_core(cell) || !core_works) {
        return (
            Outlook::Untested,
            format!("Could not be tested. {}.", finding.title),
        );
    }
    match (
        first(Status::Fail, &|_| true).or_else(|| first(Status::Warn, &|_| true)),
        core_works,
    ) {
        (Some(limit), true) => (
            Outlook::Limited,
            format!("MCP tools will work here, with limits. {}", why(limit)),
        ),
        (Some(limit), false) => (
            Outlook::Untested,
            format!(
                "Only the three rounds together give a verdict. {}",
                why(limit)
            ),
        ),
        (None, false) => (
            Outlook::Untested,
            "The chosen checks pass; only the three rounds together give a verdict.".into(),
        ),
        (None, true) => {
            let open = list(
                row.cells
                    .iter()
                    .filter(|cell| cell.status() == Some(Status::Inconclusive))
                    .map(|cell| &cell.check),
            );
            let rest = if open.is_empty() {
                open
            } else {
                format!(" Not tested: {open}.")
            };
            (Outlook::Works, format!("MCP tools will work here.{rest}"))
        }
    }
}

fn support(row: &Row, client: Client) -> (Support, Option<Code>) {
    let mut worst = (
        if has_core(row, |status| status != Status::Inconclusive) {
            Support::Works
        } else {
            Support::NotTested
        },
        None,
    );
    for cell in &row.cells {
        for finding in cell.attempts.iter().flat_map(|attempt| &attempt.findings) {
            let Some(&effect) = finding.clients.get(&client) else {
                continue;
            };
            let effect = reach(cell).limit(effect, profile(client).agent);
            if effect > worst.0 {
                worst = (effect, Some(finding.code.clone()));
            }
        }
    }
    worst
}

fn speed(row: &Row) -> Speed {
    let attempts = || row.cells.iter().flat_map(|cell| &cell.attempts);
    let timed = || {
        attempts()
            .flat_map(|attempt| attempt.tests())
            .filter(|exchange| matches!(exchange.status, Some(200..300)))
    };
    // An unstreamed reply's first byte comes only once the model has finished.
    let streams = || {
        timed().filter(|exchange| {
            exchange
                .chunks
                .first()
                .is_some_and(|chunk| looks_like_stream(chunk.text.as_bytes()))
        })
    };
    let totals = || timed().filter_map(|exchange| exchange.total_ms);
    Speed {
        first_byte_ms: median(streams().filter_map(|exchange| exchange.first_byte_ms))
            .or_else(|| median(timed().filter_map(|exchange| exchange.first_byte_ms))),
        first_token_ms: median(streams().filter_map(|exchange| exchange.first_token_ms)),
        median_ms: median(totals()),
        worst_ms: totals().max(),
        tokens: attempts()
            .flat_map(|attempt| &attempt.exchanges)
            .fold(0, |sum, exchange| {
                sum.saturating_add(exchange.usage.total())
            }),
    }
}
