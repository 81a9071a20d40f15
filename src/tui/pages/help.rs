//! The legend and the keys of one screen, in as many columns as fit.

use ratatui::layout::Rect;

use super::Entries;
use crate::checks::CHECKS;
use crate::model::Status;
use crate::text::fit;
use crate::tui::document::Document;
use crate::tui::entry::{Entry, Piece};
use crate::tui::keymap::{self, Action, Context};
use crate::tui::theme;

const COLUMN: usize = 39;
const MOST_COLUMNS: usize = 3;
const KEYS: usize = 8;

pub fn help(context: Context, is_useful: impl Fn(Action) -> bool, area: Rect) -> Document {
    let width = area.width.into();
    let bindings = keymap::in_context(context).filter(|binding| is_useful(binding.action));
    let (moves, others): (Vec<_>, Vec<_>) =
        bindings.partition(|binding| binding.action.is_movement());
    let keys = others
        .iter()
        .map(|binding| ((binding.keys(), theme::KEY), binding.help));
    let mut entries = in_columns(legend(context), width);
    if !entries.is_empty() {
        entries.push(Entry::blank());
    }
    entries.extend(in_columns(keys.collect(), width));
    let moves: Vec<_> = moves.iter().map(|binding| binding.keys()).collect();
    entries.push(Entry::prose(
        format!("Move with {}, or the mouse.", moves.join(", ")),
        theme::PLAIN,
    ));
    entries.push(Entry::prose(
        "To select text, hold Shift while you drag.",
        theme::PLAIN,
    ));
    let checks = CHECKS
        .iter()
        .map(|check| Entry::field(&check.id, format!("✓ {}", check.shown)));
    let checks: Vec<_> = [Entry::blank()].into_iter().chain(checks).collect();
    let lines = entries
        .iter()
        .chain(&checks)
        .map(|entry| entry.rows(width).len());
    if context == Context::Matrix && lines.sum::<usize>() < area.height.into() {
        entries.extend(checks);
    }
    entries.into()
}

fn legend(context: Context) -> Vec<(Piece, &'static str)> {
    let sign = |text: &str, style| (text.to_owned(), style);
    let status = |status: Status| (status.glyph().into(), theme::status(Some(status)));
    let statuses = [
        (status(Status::Pass), "It worked"),
        (status(Status::Warn), "It breaks some clients"),
        (status(Status::Fail), "It is broken"),
        (status(Status::Inconclusive), "It could not be tested"),
    ];
    let offending = (sign("▶", theme::BAD.bold()), "The chunk with the fault");
    let fragments = (sign("┊", theme::ACCENT), "Where two fragments meet");
    let own = match context {
        Context::Page => return Vec::new(),
        Context::List => Vec::new(),
        Context::Matrix => vec![
            (sign("same", theme::FAINT), "The same fault as on its left"),
            (sign("·", theme::FAINT), "Not run, because of a fault"),
            (sign("2/3", theme::PLAIN), "2 of 3 attempts passed"),
            (sign("↻1", theme::PLAIN), "1 fault that did not repeat"),
            (sign("Δ", theme::KEY), "Changed since the last run"),
        ],
        Context::Comparison => vec![(sign("≠", theme::CAUTION), "The relays differ here")],
        Context::Aligned => vec![
            offending,
            fragments,
            (sign("▁▃█", theme::ACCENT), "When chunks came; █ at once"),
        ],
        Context::Cell => vec![
            offending,
            (sign("field", theme::OFFENDING), "The field with the fault"),
            (sign("bright", theme::ADDED), "What a chunk adds"),
            fragments,
        ],
    };
    statuses.into_iter().chain(own).collect()
}

/// Read down each column, and then across.
fn in_columns(items: Vec<(Piece, &str)>, width: usize) -> Entries {
    let columns = (width / COLUMN).clamp(1, MOST_COLUMNS);
    let rows = items.len().div_ceil(columns);
    let line = |row| {
        let mut entry = Entry {
            is_raw: true,
            ..Entry::blank()
        };
        for ((sign, style), meaning) in items.iter().skip(row).step_by(rows) {
            let padding = fit("", KEYS.saturating_sub(crate::text::width(sign)));
            let pieces = [(sign.clone(), *style), (padding + meaning, theme::PLAIN)];
            entry.push_fitted(pieces, COLUMN.min(width));
        }
        entry
    };
    (0..rows).map(line).collect()
}
