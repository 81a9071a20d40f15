//! A cell in a few columns: its cause, its time, or how far it has come.

use ratatui::text::Span;

use crate::model::{Cell, Role, Row, Status};
use crate::text::{fit, width};
use crate::tui::progress::rate_limit_wait;
use crate::tui::theme;
use crate::verdict::Echo;
use crate::wording::{cell_cause, cell_figure, cell_status};

/// Room for any cause.
pub const CELL: usize = 12;
/// Room for a pass with its word and its time.
pub const ROOMY_CELL: usize = 14;

/// The columns that a cell's cause needs. One that only echoes another needs none.
pub fn cause_width(row: &Row, column: usize) -> usize {
    let cell = &row.cells[column];
    let has_own_cause = cell.finding().is_some() && Echo::of(row, column).is_none();
    has_own_cause
        .then(|| cell_cause(cell))
        .flatten()
        .map_or(0, |cause| width(&cause))
}

/// The first check from `start` on that has a problem of its own.
pub fn first_cause(row: &Row, start: usize) -> Option<usize> {
    let is_problem = |column: usize| row.cells[column].status().is_some_and(Status::is_problem);
    (start..row.cells.len()).find(|&column| is_problem(column) && cause_width(row, column) > 0)
}

/// In exactly `room` columns. `is_roomy` gives a pass its word.
pub fn spans(
    row: &Row,
    column: usize,
    room: usize,
    is_roomy: bool,
    spinner: char,
) -> Vec<Span<'static>> {
    let cell = &row.cells[column];
    let Some(status) = ended(cell) else {
        return vec![Span::styled(
            fit(&format!("{spinner} {}", progress(cell)), room),
            theme::status(None),
        )];
    };
    let faint = |text: &str| vec![Span::styled(fit(text, room), theme::FAINT)];
    match (Echo::of(row, column), cell_cause(cell)) {
        (Some(Echo::Blocked), _) => faint("·"),
        (Some(Echo::Repeat), _) => faint(&format!("{} same", status.glyph())),
        (None, Some(cause)) => vec![Span::styled(fit(&cause, room), theme::status(Some(status)))],
        (None, None) if is_roomy => with_figure(cell_status(cell), cell, room),
        (None, None) => with_figure(status.glyph().into(), cell, room),
    }
}

/// For a check that is scrolled out of sight.
pub fn glyph(row: &Row, column: usize, spinner: char) -> Span<'static> {
    let status = ended(&row.cells[column]);
    let glyph = status.map_or(spinner, Status::glyph);
    match Echo::of(row, column) {
        Some(Echo::Blocked) => Span::styled("·", theme::FAINT),
        Some(Echo::Repeat) => Span::styled(glyph.to_string(), theme::FAINT),
        None => Span::styled(glyph.to_string(), theme::status(status)),
    }
}

fn ended(cell: &Cell) -> Option<Status> {
    cell.status().filter(|_| !cell.is_running())
}

/// The figure is set back. Short of room, a count of slips is the part of it that stays.
fn with_figure(status: String, cell: &Cell, room: usize) -> Vec<Span<'static>> {
    let rest = room.saturating_sub(width(&status));
    let figure = match cell_figure(cell) {
        Some(figure) if width(&figure) >= rest && cell.slips() > 0 => format!(" ↻{}", cell.slips()),
        Some(figure) => format!(" {figure}"),
        None => String::new(),
    };
    vec![
        Span::styled(status, theme::status(cell.status())),
        Span::styled(fit(&figure, rest), theme::FAINT),
    ]
}

fn progress(cell: &Cell) -> String {
    if let Some(seconds) = rate_limit_wait([cell].into_iter()) {
        return format!("wait {seconds}s");
    }
    let running: Vec<_> = cell
        .attempts
        .iter()
        .filter(|attempt| attempt.status.is_none())
        .collect();
    if cell.attempts.len() > 1 {
        return format!(
            "{} of {}",
            cell.attempts.len() - running.len(),
            cell.attempts.len()
        );
    }
    let latest = running
        .first()
        .and_then(|attempt| Some((attempt.tests().count(), attempt.exchanges.last()?)));
    match latest {
        None => "queued".into(),
        Some((_, last)) if last.role == Role::Control => "extra test".into(),
        Some((_, last)) if last.role == Role::Retried => "retry".into(),
        Some((turn, last)) if last.chunks.is_empty() => format!("turn {turn}"),
        Some((turn, last)) => format!("turn {turn} ↓{}", last.chunks.len()),
    }
}
