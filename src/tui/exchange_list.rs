//! The list of a watched row's exchanges, the latest first.

use super::keymap::Action;
use crate::model::{Attempt, Cell, RowId};

pub struct ExchangeList {
    pub row: RowId,
    /// The label of the chosen exchange, whose place changes as others come and go. None follows the latest.
    pub chosen: Option<String>,
    /// Of the screen, as last drawn.
    pub height: usize,
}

impl ExchangeList {
    pub fn new(row: RowId) -> Self {
        Self {
            row,
            chosen: None,
            height: 1,
        }
    }

    /// An index into the cell's attempts.
    pub fn place(&self, cell: &Cell) -> usize {
        let chosen = self
            .chosen
            .as_deref()
            .and_then(|chosen| place_of(chosen, cell));
        chosen.unwrap_or(cell.attempts.len().saturating_sub(1))
    }

    pub fn act(&mut self, action: Action, cell: &Cell) {
        let last = cell.attempts.len().saturating_sub(1);
        let line = moved(
            last - self.place(cell),
            action,
            cell.attempts.len(),
            self.height,
        );
        self.chosen = (line > 0).then(|| label(&cell.attempts[last - line]).into());
    }
}

pub fn label(attempt: &Attempt) -> &str {
    attempt
        .exchanges
        .first()
        .map_or("", |exchange| &exchange.label)
}

/// None once it has been dropped.
pub fn place_of(wanted: &str, cell: &Cell) -> Option<usize> {
    cell.attempts
        .iter()
        .position(|attempt| label(attempt) == wanted)
}

/// Where a key takes the cursor of a list.
pub fn moved(line: usize, action: Action, lines: usize, page: usize) -> usize {
    let line = match action {
        Action::Up => line.saturating_sub(1),
        Action::Down => line + 1,
        Action::PageUp => line.saturating_sub(page),
        Action::PageDown => line + page,
        Action::Top => 0,
        Action::Bottom => lines,
        _ => line,
    };
    line.min(lines.saturating_sub(1))
}
