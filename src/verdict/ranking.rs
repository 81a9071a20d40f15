//! The order of rows, and the best one for a client.

use super::conclusion::Conclusion;
use super::speed::{Sample, Speed};
use super::{Outlook, Verdicts};
use crate::model::{Cell, Client, Row, RowId, Run, Status, Support};

/// Smaller is better, field by field.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RankKey {
    tier: Tier,
    /// For each check: it has worked, it could not be tested, or it has only failed.
    checks: Vec<Status>,
    failed_permille: usize,
    warnings: usize,
    slips_permille: usize,
    median_ms: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    Works,
    Limited,
    Undecided,
    Broken,
    NothingKnown,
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
    pub fn of(row: &Row, conclusion: &Conclusion, speed: Speed, sample: Sample) -> Self {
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
            failed_permille: flaky
                .map(|cell| 1000 - 1000 * cell.passed() / cell.tries())
                .sum(),
            warnings: row
                .cells
                .iter()
                .filter(|cell| cell.status() == Some(Status::Warn))
                .count(),
            slips_permille: 1000 * sample.slips / sample.requests.max(1),
            median_ms: speed.median_ms.unwrap_or(u32::MAX),
        }
    }
}

impl Verdicts {
    /// Every row, from best to worst. For clients, a row's verdict for them comes first, and rows that
    /// none of them can use come last.
    pub fn order(&self, run: &Run, clients: &[Client]) -> Vec<RowId> {
        let mut order: Vec<_> = run.row_ids().collect();
        order.sort_by_cached_key(|&row| {
            let verdict = &self[row];
            let support = clients
                .iter()
                .filter_map(|client| verdict.clients.get(client))
                .map(|each| each.support)
                .max();
            let is_unknown = verdict.rank_key.tier == Tier::NothingKnown;
            (support.is_none(), is_unknown, support, &verdict.rank_key)
        });
        order
    }

    /// Each row's rank, from 1, by the number of the row.
    pub fn ranks(&self, run: &Run, clients: &[Client]) -> Vec<usize> {
        let mut ranks = vec![0; run.rows.len()];
        for (index, row) in self.order(run, clients).into_iter().enumerate() {
            ranks[row.number()] = index + 1;
        }
        ranks
    }

    pub fn best_for(&self, run: &Run, client: Client) -> Best {
        let usable = || {
            run.row_ids()
                .filter(|&row| self[row].clients.contains_key(&client))
        };
        // No check that is still to end can mend a client that breaks.
        if usable().any(|row| {
            self[row].outlook() == Outlook::Pending && self[row].support(client) != Support::Breaks
        }) {
            return Best::Pending;
        }
        let working = usable().filter(|&row| self[row].support(client) <= Support::Degraded);
        working
            .min_by_key(|&row| (self[row].support(client), &self[row].rank_key))
            .map_or(Best::None, Best::Row)
    }
}
