//! Which columns the matrix has at a given width. The relay, the model and the conclusion always show;
//! checks shrink and scroll, and the rest comes as room allows.

use strum::VariantArray;

use super::cell_text::{CELL, ROOMY_CELL, cause_width};
use super::figures::{Figure, NUMBER};
use crate::model::{Run, TRAFFIC};
use crate::text::width;
use crate::tui::grid::{Grid, Sort};
use crate::verdict::record::MOST_RUNS;

/// With room for a day's count of exchanges.
const TRAFFIC_CELL: usize = 22;
/// A glyph and a time, or the start of a cell's progress.
const NARROWEST_CELL: usize = 8;
const LONGEST_NAME: usize = 48;
const OUTLOOK: usize = "not tested".len();
const SHORT_API: usize = 4;
const LONG_API: usize = "responses".len();
const REQUESTS: usize = "Requests".len();
const MEDIAN: usize = "Median".len();
const BAR: usize = 9;
/// From this width a reason is a sentence.
pub const SENTENCE: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Rank,
    Name,
    Model,
    Api,
    Check(usize),
    /// The glyphs of the checks before this one, which are scrolled out of sight.
    ChecksBefore(usize),
    /// The same from this one on, or else the first cause among them.
    ChecksFrom(usize),
    Outlook,
    Record,
    Figure(Figure),
    Requests,
    Reason,
}

/// How rows are named.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    RelayAndModel,
    /// Every row has the same model, which stands above the table.
    RelayOnly,
    /// A relay's name has a line of its own, above its models.
    ModelsUnderRelay,
}

#[derive(Clone)]
pub struct Columns {
    /// With their widths.
    pub list: Vec<(Column, usize)>,
    pub gap: usize,
    pub naming: Naming,
    pub is_roomy: bool,
    room: usize,
}

impl Columns {
    /// Scrolls the grid sideways, so that its chosen check shows.
    pub fn of(run: &Run, grid: &mut Grid, has_records: bool, room: usize) -> Self {
        let rank = (Column::Rank, run.rows.len().to_string().len());
        let mut columns = Self {
            list: vec![(Column::Api, SHORT_API), (Column::Outlook, OUTLOOK)],
            gap: 1,
            naming: Naming::RelayAndModel,
            is_roomy: false,
            room,
        };
        if grid.shows_ranking {
            columns.list.insert(0, rank);
            columns.add_names(run, MEDIAN + REQUESTS + CELL + 3);
            columns.add_ranking();
        } else {
            let cell = if run.checks == [TRAFFIC] {
                TRAFFIC_CELL
            } else {
                CELL
            };
            columns.add_names(run, run.checks.len().min(3) * (cell + 1));
            columns.add_checks(run, grid, cell);
            if grid.sort() == Sort::Rank {
                columns.try_to(|c| c.list.insert(0, rank));
            }
        }
        if !columns.has(|column| matches!(column, Column::ChecksBefore(_) | Column::ChecksFrom(_)))
        {
            columns.spend_the_rest(has_records);
        }
        columns
    }

    /// `wanted` is what the middle of the table should keep.
    fn add_names(&mut self, run: &Run, wanted: usize) {
        let longest = |widths: &mut dyn Iterator<Item = usize>| {
            widths.max().unwrap_or(0).clamp(5, LONGEST_NAME)
        };
        let name = longest(&mut run.rows.iter().map(|row| width(&row.name)));
        let model = longest(&mut run.rows.iter().map(|row| width(&row.model)));
        let most = self.spare().saturating_sub(CELL + 2).max(5);
        let (naming, names) = if name + model + 2 + wanted <= self.spare() {
            (
                Naming::RelayAndModel,
                vec![(Column::Name, name), (Column::Model, model)],
            )
        } else if run.has_one_model() {
            (Naming::RelayOnly, vec![(Column::Name, name.min(most))])
        } else {
            let heading = "Relay, model".len();
            (
                Naming::ModelsUnderRelay,
                vec![(Column::Model, (model + 1).max(heading).min(most))],
            )
        };
        self.naming = naming;
        self.insert_before(Column::Api, names);
    }

    fn add_ranking(&mut self) {
        let reason = (Column::Reason, CELL);
        self.list.push(reason);
        self.try_to(|c| {
            c.insert_before(
                Column::Reason,
                vec![(Column::Figure(Figure::Median), MEDIAN)],
            )
        });
        self.try_to(|c| c.insert_before(Column::Reason, vec![(Column::Requests, REQUESTS)]));
        self.try_to(|c| c.gap = 2);
        for &figure in &Figure::VARIANTS[1..] {
            let column = (Column::Figure(figure), figure.to_string().len());
            if self.has(|column| column == Column::Requests) {
                self.try_to(|c| c.insert_before(Column::Requests, vec![column]));
            }
        }
        self.try_to(|c| c.widen(Column::Figure(Figure::Median), NUMBER + BAR));
    }

    fn add_checks(&mut self, run: &Run, grid: &mut Grid, cell: usize) {
        let widest_cause = |column| {
            run.rows
                .iter()
                .map(|row| cause_width(row, column))
                .max()
                .unwrap_or(0)
        };
        let causes: Vec<_> = (0..run.checks.len()).map(widest_cause).collect();
        let needed = causes.iter().zip(&run.checks);
        let needed: Vec<_> = needed
            .map(|(&cause, check)| cause.max(width(check.as_str())).max(NARROWEST_CELL))
            .collect();
        let room = self.spare();
        let fits = |least: &usize| {
            needed
                .iter()
                .map(|width| width.max(least) + 1)
                .sum::<usize>()
                <= room
        };
        let least = [cell.max(ROOMY_CELL), cell]
            .into_iter()
            .find(fits)
            .unwrap_or(0);
        self.is_roomy = least >= ROOMY_CELL;
        let checks = |first: usize, end: usize| {
            let mut list =
                Vec::from_iter((first > 0).then_some((Column::ChecksBefore(first), first)));
            list.extend(
                (first..end).map(|column| (Column::Check(column), needed[column].max(least))),
            );
            if let Some(&cause) = causes[end..].iter().max() {
                list.push((
                    Column::ChecksFrom(end),
                    cause.max(causes.len() - end).max(2),
                ));
            }
            list
        };
        let end_from = |first: usize| {
            let fits = |&end: &usize| {
                checks(first, end)
                    .iter()
                    .map(|(_, width)| width + 1)
                    .sum::<usize>()
                    <= room
            };
            (first + 1..=needed.len())
                .rfind(fits)
                .unwrap_or(needed.len().min(first + 1))
        };
        let mut first = grid.first_check.min(grid.column);
        while end_from(first) <= grid.column && first < grid.column {
            first += 1;
        }
        while first > 0 && end_from(first - 1) == needed.len() {
            first -= 1;
        }
        grid.first_check = first;
        let mut list = checks(first, end_from(first));
        if list.iter().map(|(_, width)| width + 1).sum::<usize>() > room {
            list.retain(|(column, _)| matches!(column, Column::Check(_)));
        }
        self.insert_before(Column::Outlook, list);
    }

    fn spend_the_rest(&mut self, has_records: bool) {
        self.try_to(|c| c.widen(Column::Api, LONG_API));
        if has_records {
            self.try_to(|c| c.insert_before(Column::Reason, vec![(Column::Record, MOST_RUNS)]));
        }
        self.try_to(|c| c.gap = 2);
        let spare = self.spare();
        match self.list.last_mut() {
            Some((Column::Reason, width)) => *width += spare,
            _ if spare >= SENTENCE + self.gap => self.list.push((Column::Reason, spare - self.gap)),
            _ => {}
        }
    }

    fn used(&self) -> usize {
        let widths = self.list.iter().map(|(_, width)| width + self.gap);
        widths.sum::<usize>() - self.gap
    }

    fn spare(&self) -> usize {
        self.room.saturating_sub(self.used())
    }

    /// Makes the change if there is room for it.
    fn try_to(&mut self, change: impl FnOnce(&mut Self)) {
        let mut changed = self.clone();
        change(&mut changed);
        if changed.used() <= self.room {
            *self = changed;
        }
    }

    /// At the end, if there is no such column.
    fn insert_before(&mut self, next: Column, columns: Vec<(Column, usize)>) {
        let place = self.list.iter().position(|&(column, _)| column == next);
        let place = place.unwrap_or(self.list.len());
        self.list.splice(place..place, columns);
    }

    fn widen(&mut self, wanted: Column, to: usize) {
        if let Some((_, width)) = self.list.iter_mut().find(|(column, _)| *column == wanted) {
            *width = to;
        }
    }

    fn has(&self, is_wanted: impl Fn(Column) -> bool) -> bool {
        self.list.iter().any(|&(column, _)| is_wanted(column))
    }
}
