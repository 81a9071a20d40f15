//! A row's times, and how much it rests on.

use crate::model::{Cell, Exchange, Row, median};

/// Medians over the row's requests, leaving out controls, retried requests and errors.
#[derive(Clone, Copy, Default)]
pub struct Speed {
    pub first_byte_ms: Option<u32>,
    pub first_token_ms: Option<u32>,
    pub median_ms: Option<u32>,
    pub worst_ms: Option<u32>,
    /// Over every request of the attempts that count.
    pub tokens: u64,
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
