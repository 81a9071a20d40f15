//! The order of rows, and the best one for a client.
//!
//! Results come first, and are compared between any two rows. Time is compared only between rows with the
//! same results and the same model, and only where the difference is beyond noise. Other rows tie.

use std::collections::HashMap;

use super::conclusion::Conclusion;
use super::hints::model_family;
use super::speed::Sample;
use super::{Outlook, Verdicts};
use crate::model::{Cell, Client, Row, RowId, Run, Status, Support};

/// A row's results. Smaller is better, field by field.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RankKey {
    tier: Tier,
    /// For each check: it has worked, it could not be tested, or it has only failed.
    checks: Vec<Status>,
    failed_quarters: usize,
    warnings: usize,
    slip_quarters: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    Works,
    Limited,
    Undecided,
    Broken,
    NothingKnown,
}

/// Where a row stands.
#[derive(Clone, Copy, Default)]
pub struct Standing {
    pub row: RowId,
    /// One more than the number of rows that are better, so rows that tie share it.
    pub rank: usize,
    pub time: RelativeTime,
}

/// A row's time, beside the rows that have its results and its model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RelativeTime {
    #[default]
    Alone,
    Fastest,
    /// Within noise of this row.
    Level(RowId),
    SlowerThan(RowId),
}

/// The answer to "which row should this client use?"
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Best {
    Row(RowId),
    /// A check that is running could change it.
    Pending,
    None,
}

impl RankKey {
    pub fn of(row: &Row, conclusion: &Conclusion, sample: Sample) -> Self {
        let tier = match conclusion.outlook() {
            Outlook::Works => Tier::Works,
            Outlook::Limited => Tier::Limited,
            Outlook::Broken => Tier::Broken,
            _ if row
                .cells
                .iter()
                .any(|cell| cell.passed() + cell.failed() > 0) =>
            {
                Tier::Undecided
            }
            _ => Tier::NothingKnown,
        };
        let at_best = |cell: &Cell| match cell.status() {
            Some(status) if cell.passed() > 0 || !status.is_problem() => Status::Pass,
            status => status.unwrap_or(Status::Inconclusive),
        };
        let flaky = row.cells.iter().filter(|cell| cell.is_flaky());
        Self {
            tier,
            checks: row.cells.iter().map(at_best).collect(),
            failed_quarters: flaky
                .map(|cell| quarters(cell.tries() - cell.passed(), cell.tries()))
                .sum(),
            warnings: row
                .cells
                .iter()
                .filter(|cell| cell.status() == Some(Status::Warn))
                .count(),
            slip_quarters: quarters(sample.slips, sample.requests),
        }
    }
}

/// Samples are small, so a finer share would order rows by chance.
fn quarters(part: usize, whole: usize) -> usize {
    (4 * part).div_ceil(whole.max(1))
}

impl Verdicts {
    /// Every row, from best to worst, and in the run's order where they tie. For clients, a row's verdict
    /// for them comes first, and rows that none of them can use come last.
    pub fn standings(&self, run: &Run, clients: &[Client]) -> Vec<Standing> {
        let results = |row: RowId| {
            let verdict = &self[row];
            let supports = clients
                .iter()
                .filter_map(|client| verdict.clients.get(client));
            let support = supports.map(|each| each.support).max();
            let is_unknown = verdict.rank_key.tier == Tier::NothingKnown;
            (support.is_none(), is_unknown, support, &verdict.rank_key)
        };
        let mut rows: Vec<_> = run.row_ids().map(|row| (results(row), row)).collect();
        rows.sort();
        let mut standings = Vec::new();
        for equals in rows.chunk_by(|one, other| one.0 == other.0) {
            let mut by_model: HashMap<_, Vec<_>> = HashMap::new();
            for &(_, row) in equals {
                by_model
                    .entry(model_family(&run[row].model))
                    .or_default()
                    .push(row);
            }
            let first_rank = standings.len() + 1;
            for peers in by_model.values() {
                standings.extend(self.by_time(peers, first_rank));
            }
        }
        standings.sort_by_key(|standing| (standing.rank, standing.row));
        standings
    }

    fn by_time(&self, peers: &[RowId], first_rank: usize) -> Vec<Standing> {
        let band = |row: RowId| self[row].speed.band;
        let timed = peers.iter().filter_map(|&row| Some((band(row)?.high, row)));
        let mut highs: Vec<_> = timed.collect();
        highs.sort();
        let faster_than = |row| {
            band(row).map_or(0, |band| {
                highs.partition_point(|&(high, _)| high < band.low)
            })
        };
        let leaders: Vec<_> = peers
            .iter()
            .copied()
            .filter(|&row| faster_than(row) == 0)
            .collect();
        let standing = |&row: &RowId| {
            let faster = faster_than(row);
            let time = match leaders.iter().find(|&&leader| leader != row) {
                _ if faster > 0 => RelativeTime::SlowerThan(highs[0].1),
                Some(&leader) => RelativeTime::Level(leader),
                None if peers.len() > 1 => RelativeTime::Fastest,
                None => RelativeTime::Alone,
            };
            Standing {
                row,
                rank: first_rank + faster,
                time,
            }
        };
        peers.iter().map(standing).collect()
    }

    /// The same standings, by the number of the row.
    pub fn standings_by_row(&self, run: &Run, clients: &[Client]) -> Vec<Standing> {
        let mut standings = self.standings(run, clients);
        standings.sort_by_key(|standing| standing.row);
        standings
    }

    pub fn order(&self, run: &Run, clients: &[Client]) -> Vec<RowId> {
        let standings = self.standings(run, clients);
        standings.iter().map(|standing| standing.row).collect()
    }

    /// The other rows that share the best one's rank for these clients.
    pub fn equals_of(&self, best: RowId, run: &Run, clients: &[Client]) -> Vec<RowId> {
        let standings = self.standings_by_row(run, clients);
        let rank = standings[best.number()].rank;
        let equals = standings
            .iter()
            .filter(|each| each.rank == rank && each.row != best);
        equals.map(|standing| standing.row).collect()
    }

    pub fn best_for(&self, run: &Run, client: Client) -> Best {
        // No check that is still to end can fix a client that breaks.
        let may_change = self.iter().any(|verdict| {
            verdict.clients.contains_key(&client)
                && verdict.outlook() == Outlook::Pending
                && verdict.support(client) != Support::Breaks
        });
        if may_change {
            return Best::Pending;
        }
        let mut order = self.order(run, &[client]).into_iter();
        let best = order.find(|&row| self[row].support(client) <= Support::Degraded);
        best.map_or(Best::None, Best::Row)
    }
}
