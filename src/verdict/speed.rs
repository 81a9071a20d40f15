//! A row's times, and how much it rests on.

use crate::model::{Cell, Exchange, Row, median};

/// Medians over the row's requests, leaving out controls, retried requests and errors.
#[derive(Clone, Copy, Default)]
pub struct Speed {
    pub first_byte_ms: Option<u32>,
    pub first_token_ms: Option<u32>,
    pub median_ms: Option<u32>,
    pub worst_ms: Option<u32>,
    pub band: Option<Band>,
    /// Over every request of the attempts that count.
    pub tokens: u64,
}

/// Where a row's true median time may lie. Two rows differ only if their bands do not meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Band {
    pub low: u32,
    pub high: u32,
}

impl Band {
    /// The 95% interval of a median, from its order statistics, and no narrower than what anyone would
    /// notice. None for too few times.
    fn of(mut times: Vec<u32>) -> Option<Self> {
        const FEWEST_TIMES: usize = 3;
        const UNNOTICED_MS: u32 = 50;
        if times.len() < FEWEST_TIMES {
            return None;
        }
        times.sort_unstable();
        let count = times.len() as f64;
        let outside = (count / 2.0 - 0.98 * count.sqrt()).max(0.0) as usize;
        let high = times[times.len() - 1 - outside];
        Some(Self {
            low: times[outside],
            high: high.saturating_add(UNNOTICED_MS.max(high / 10)),
        })
    }
}

#[derive(Clone, Copy, Default)]
pub struct Sample {
    /// Of the cell with the fewest, among those that sent anything.
    pub attempts: usize,
    pub requests: usize,
    /// Faults and passing errors that did not repeat.
    pub slips: usize,
}

impl Speed {
    pub(super) fn of(row: &Row) -> Self {
        let tests = row
            .cells
            .iter()
            .flat_map(|cell| &cell.attempts)
            .flat_map(|attempt| attempt.tests());
        let timed: Vec<_> = tests
            .filter(|exchange| matches!(exchange.status, Some(200..300)))
            .collect();
        // An unstreamed reply's first byte comes only once the model has finished.
        let streams = || timed.iter().filter(|exchange| exchange.streamed);
        let totals = || timed.iter().filter_map(|exchange| exchange.total_ms);
        Self {
            first_byte_ms: median(streams().filter_map(|exchange| exchange.first_byte_ms))
                .or_else(|| median(timed.iter().filter_map(|exchange| exchange.first_byte_ms))),
            first_token_ms: median(streams().filter_map(|exchange| exchange.first_token_ms)),
            median_ms: median(totals()),
            worst_ms: totals().max(),
            band: Band::of(totals().collect()),
            tokens: match row.traffic() {
                Some(traffic) => traffic.input_tokens.saturating_add(traffic.output_tokens),
                None => exchanges(row)
                    .map(|exchange| exchange.usage.total())
                    .fold(0, u64::saturating_add),
            },
        }
    }
}

impl Sample {
    pub(super) fn of(row: &Row) -> Self {
        if let Some(traffic) = row.traffic() {
            return Self {
                attempts: traffic.exchanges(),
                requests: traffic.exchanges() + traffic.set_aside,
                slips: 0,
            };
        }
        let sent = |cell: &Cell| {
            cell.attempts
                .iter()
                .filter(|attempt| !attempt.exchanges.is_empty())
                .count()
        };
        Self {
            attempts: row
                .cells
                .iter()
                .map(sent)
                .filter(|&attempts| attempts > 0)
                .min()
                .unwrap_or(0),
            requests: exchanges(row).count(),
            slips: row.cells.iter().map(Cell::slips).sum(),
        }
    }
}

fn exchanges(row: &Row) -> impl Iterator<Item = &Exchange> {
    row.cells
        .iter()
        .flat_map(|cell| &cell.attempts)
        .flat_map(|attempt| &attempt.exchanges)
}
