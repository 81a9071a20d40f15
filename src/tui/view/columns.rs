//! Which columns the matrix has at a given width, and what each says of a row.

use ratatui::text::Span;

use super::matrix::MatrixView;
use crate::checks;
use crate::model::{Cell, Role, RowId, Status, TRAFFIC};
use crate::text::{duration, fit, width};
use crate::tui::grid::Sort;
use crate::tui::theme;
use crate::verdict::Speed;
use crate::verdict::record::MOST_RUNS;
use crate::wording::{self, cell_figure, cell_status};

const CELL: usize = 14;
/// With room for a day's count of exchanges.
const TRAFFIC_CELL: usize = 20;
const GLYPH_CELL: usize = 4;
const LONGEST_NAME: usize = 32;
const OUTLOOK: usize = 10;
const BAR: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Rank,
    Name,
    Model,
    Api,
    Check(usize),
    Outlook,
    Record,
    Figure(Figure),
    Conclusion,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Figure {
    #[strum(to_string = "1st byte")]
    FirstByte,
    #[strum(to_string = "1st tok")]
    FirstToken,
    #[strum(to_string = "Median/req")]
    Median,
    Worst,
    Tokens,
}

impl Figure {
    fn of(self, speed: Speed) -> Option<u64> {
        match self {
            Self::FirstByte => speed.first_byte_ms.map(u64::from),
            Self::FirstToken => speed.first_token_ms.map(u64::from),
            Self::Median => speed.median_ms.map(u64::from),
            Self::Worst => speed.worst_ms.map(u64::from),
            Self::Tokens => Some(speed.tokens).filter(|&tokens| tokens > 0),
        }
    }
}

/// Columns with their widths, each followed by a gap.
pub struct Columns {
    pub list: Vec<(Column, usize)>,
    pub gap: usize,
}

impl Columns {
    fn spare(&self, room: usize) -> isize {
        (room + self.gap) as isize
            - self
                .list
                .iter()
                .map(|(_, width)| width + self.gap)
                .sum::<usize>() as isize
    }

    /// Makes the change if there is room for it.
    fn try_to(&mut self, room: usize, change: impl FnOnce(&mut Self)) {
        let mut changed = Self {
            list: self.list.clone(),
            gap: self.gap,
        };
        change(&mut changed);
        if changed.spare(room) >= 0 {
            *self = changed;
        }
    }

    fn widen(&mut self, wanted: impl Fn(Column) -> bool, to: usize) {
        self.list
            .iter_mut()
            .filter(|(column, _)| wanted(*column))
            .for_each(|(_, width)| *width = to.max(*width));
    }

    fn has(&self, wanted: Column) -> bool {
        self.list.iter().any(|(column, _)| *column == wanted)
    }
}

impl MatrixView<'_> {
    /// Starts from the least that is readable, and spends the room in order of use.
    pub(super) fn columns(&self, room: usize) -> Columns {
        let run = self.run;
        let grid = &self.grid;
        let longest = |width_of: &dyn Fn(RowId) -> usize| {
            run.row_ids()
                .map(width_of)
                .max()
                .unwrap_or(0)
                .clamp(5, LONGEST_NAME)
        };
        let name = longest(&|row| width(&run[row].name));
        let model = longest(&|row| width(&run[row].model));
        let label = longest(&|row| width(&self.label(row)));
        let rank = (Column::Rank, run.rows.len().to_string().len());
        let is_check = |column| matches!(column, Column::Check(_));

        let mut columns = Columns {
            list: vec![(Column::Name, label.min(10)), (Column::Api, 4)],
            gap: 1,
        };
        if grid.shows_ranking {
            columns.list.insert(0, rank);
            columns.list.push((Column::Outlook, OUTLOOK));
            let figures = [
                (Figure::FirstByte, 8),
                (Figure::FirstToken, 7),
                (Figure::Median, 10),
                (Figure::Worst, 5),
                (Figure::Tokens, 6),
            ];
            columns
                .list
                .extend(figures.map(|(figure, width)| (Column::Figure(figure), width)));
        } else {
            columns
                .list
                .extend((0..run.checks.len()).map(|column| (Column::Check(column), GLYPH_CELL)));
            let cell = if run.checks == [TRAFFIC] {
                TRAFFIC_CELL
            } else {
                CELL
            };
            columns.try_to(room, |c| c.widen(is_check, cell));
            columns.try_to(room, |c| {
                c.widen(|column| column == Column::Name, label.min(15))
            });
            columns.try_to(room, |c| c.list.push((Column::Outlook, OUTLOOK)));
        }
        let grown = columns
            .list
            .iter()
            .find(|(column, _)| *column == Column::Name)
            .map_or(0, |(_, width)| *width);
        columns.widen(
            |column| column == Column::Name,
            label.min(grown.saturating_add_signed(columns.spare(room).max(0))),
        );
        if !columns.has(Column::Rank) && grid.sort() == Sort::Rank {
            columns.try_to(room, |c| c.list.insert(0, rank));
        }
        columns.try_to(room, |c| c.widen(|column| column == Column::Api, 9));
        columns.try_to(room, |c| {
            let index = c
                .list
                .iter()
                .position(|(column, _)| *column == Column::Name)
                .unwrap_or(0);
            c.list.splice(
                index..=index,
                [(Column::Name, name), (Column::Model, model)],
            );
        });
        if !self.records.is_empty() {
            columns.try_to(room, |c| c.list.push((Column::Record, MOST_RUNS)));
        }
        columns.try_to(room, |c| c.gap = 2);
        columns.try_to(room, |c| {
            c.widen(|column| matches!(column, Column::Figure(_)), 7 + BAR)
        });
        if let Ok(rest @ 30..) = usize::try_from(columns.spare(room) - columns.gap as isize) {
            columns.list.push((Column::Conclusion, rest));
        }
        columns
    }

    /// The name, with the model where a neighbour would look the same without it.
    fn label(&self, id: RowId) -> String {
        let row = &self.run[id];
        let mut near = self.run.rows[id.number().saturating_sub(4)..]
            .iter()
            .take(9);
        if near.any(|other| other.name == row.name && other.model != row.model) {
            format!("{} {}", row.name, row.model)
        } else {
            row.name.clone()
        }
    }

    pub(super) fn heading(&self, column: Column, room: usize) -> String {
        match column {
            Column::Rank => "#".into(),
            Column::Name => "Relay".into(),
            Column::Model => "Model".into(),
            Column::Api => "API".into(),
            Column::Check(index) => {
                let id = &self.run.checks[index];
                checks::find(id)
                    .filter(|_| room < CELL)
                    .map_or(id.to_string(), |check| check.short.into())
            }
            Column::Outlook => if self.grid.client.is_some() {
                "Client"
            } else {
                "MCP tools"
            }
            .into(),
            Column::Figure(figure) => figure.to_string(),
            Column::Record => "Earlier".into(),
            Column::Conclusion => "Why".into(),
        }
    }

    pub(super) fn content(
        &self,
        columns: &Columns,
        column: Column,
        room: usize,
        id: RowId,
    ) -> Vec<Span<'static>> {
        let row = &self.run[id];
        let verdict = &self.verdicts[id];
        let (text, style) = match column {
            Column::Rank => (
                format!("{:>room$}", self.grid.ranks[id.number()]),
                theme::FAINT,
            ),
            Column::Name if columns.has(Column::Model) => (row.name.clone(), theme::PLAIN),
            Column::Name => (self.label(id), theme::PLAIN),
            Column::Model => (row.model.clone(), theme::FAINT),
            Column::Api if room < 9 => (row.dialect.short().into(), theme::FAINT),
            Column::Api => (row.dialect.to_string(), theme::FAINT),
            Column::Check(check) => return self.check(&row.cells[check], room),
            Column::Outlook => match self.grid.client.map(|client| verdict.support(client)) {
                Some(support) => (support.to_string(), theme::support(support)),
                None => (
                    verdict.outlook().to_string(),
                    theme::outlook(verdict.outlook()),
                ),
            },
            Column::Record => (
                self.records
                    .get(row)
                    .map(wording::record_glyphs)
                    .unwrap_or_default(),
                theme::FAINT,
            ),
            Column::Figure(figure) => return self.figure(figure, verdict.speed, room),
            Column::Conclusion => {
                let cause = verdict.conclusion.cause().map(|cause| cause.title.clone());
                (cause.unwrap_or_default(), theme::FAINT)
            }
        };
        vec![Span::styled(fit(&text, room), style)]
    }

    fn check(&self, cell: &Cell, room: usize) -> Vec<Span<'static>> {
        let status = cell
            .status()
            .filter(|_| !cell.is_running() && !cell.attempts.is_empty());
        let text = match status {
            Some(_) if room < CELL && cell.tries() > 1 => {
                format!(
                    "{}{}/{}",
                    status.map_or(' ', Status::glyph),
                    cell.passed(),
                    cell.tries()
                )
            }
            Some(status) if room < CELL => format!(" {}", status.glyph()),
            None if room < CELL => format!(" {}", self.spinner),
            Some(_) => return worded(cell, room),
            None => format!("{} {}", self.spinner, progress(cell)),
        };
        vec![Span::styled(fit(&text, room), theme::status(status))]
    }

    fn figure(&self, figure: Figure, speed: Speed, room: usize) -> Vec<Span<'static>> {
        let Some(value) = figure.of(speed) else {
            return vec![Span::styled(fit("    –", room), theme::FAINT)];
        };
        let text = match figure {
            Figure::Tokens if value >= 100_000 => format!("{}k", value / 1000),
            Figure::Tokens => value.to_string(),
            _ => duration(value as u32),
        };
        let largest = self
            .verdicts
            .iter()
            .filter_map(|verdict| figure.of(verdict.speed))
            .max()
            .unwrap_or(0)
            .max(1);
        let length = if room < 10 { 0 } else { BAR.min(room - 6) };
        let halves = (value as f64 / largest as f64 * 2.0 * length as f64).ceil() as usize;
        let bar = if length == 0 {
            String::new()
        } else {
            format!(" {}{}", "━".repeat(halves / 2), "╸".repeat(halves % 2))
        };
        vec![
            Span::raw(fit(&format!("{text:>5}"), 5)),
            Span::styled(fit(&bar, room - 5), theme::ACCENT),
        ]
    }
}

/// The figure after the word is set back. Short of room, a count of slips is the part of it that stays.
fn worded(cell: &Cell, room: usize) -> Vec<Span<'static>> {
    let status = cell_status(cell);
    let rest = room.saturating_sub(width(&status));
    let figure = match cell_figure(cell) {
        Some(figure) if width(&figure) >= rest && cell.slips() > 0 && !cell.is_flaky() => {
            format!(" ↻{}", cell.slips())
        }
        Some(figure) => format!(" {figure}"),
        None => String::new(),
    };
    vec![
        Span::styled(status, theme::status(cell.status())),
        Span::styled(fit(&figure, rest), theme::FAINT),
    ]
}

fn progress(cell: &Cell) -> String {
    let until = cell
        .attempts
        .iter()
        .filter_map(|attempt| attempt.waits_until)
        .max();
    let left = until.map(|until| {
        until
            .duration_since(jiff::Timestamp::now())
            .as_secs_f64()
            .ceil()
    });
    if let Some(seconds) = left.filter(|&seconds| seconds > 0.0) {
        return format!("limit: {seconds}s");
    }
    let running: Vec<_> = cell
        .attempts
        .iter()
        .filter(|attempt| attempt.status.is_none())
        .collect();
    match running
        .first()
        .and_then(|attempt| Some((attempt.tests().count(), attempt.exchanges.last()?)))
    {
        _ if cell.attempts.len() > 1 => {
            format!(
                "{} of {}",
                cell.attempts.len() - running.len(),
                cell.attempts.len()
            )
        }
        None => "queued".into(),
        Some((_, last)) if last.role == Role::Control => "controls".into(),
        Some((_, last)) if last.role == Role::Retried => "retrying".into(),
        Some((turn, last)) if last.chunks.is_empty() => format!("turn {turn}"),
        Some((turn, last)) => format!("turn {turn} ↓{}", last.chunks.len()),
    }
}
