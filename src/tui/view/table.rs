//! The matrix's table: its headings, and a line for each row.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::cell_text;
use super::columns::{Column, Columns, Naming, SENTENCE};
use super::matrix::{CHANGED, MatrixView};
use crate::model::RowId;
use crate::text::{clip, fit};
use crate::tui::grid::Cursor;
use crate::tui::mouse::{Target, Targets};
use crate::tui::theme;
use crate::verdict::Outlook;
use crate::wording;

/// For the cursor and a mark.
pub const MARGIN: usize = 2;

impl MatrixView<'_> {
    /// Whether the row at this place follows another of its relay.
    fn continues_group(&self, place: usize) -> bool {
        let name = |place: usize| &self.run[self.grid.order[place]].name;
        place > 0 && name(place) == name(place - 1)
    }

    /// How many lines each row takes, if the one at `first` is the first on screen.
    fn heights(&self, columns: &Columns, first: usize) -> impl Iterator<Item = usize> {
        let has_titles = columns.naming == Naming::ModelsUnderRelay;
        let places = first..self.grid.order.len();
        places.map(move |place| {
            1 + usize::from(has_titles && (place == first || !self.continues_group(place)))
        })
    }

    pub(super) fn table_height(&self, columns: &Columns) -> u16 {
        let lines = self.heights(columns, 0).sum::<usize>().max(1) + 1;
        u16::try_from(lines).unwrap_or(u16::MAX)
    }

    /// Keeps the cursor in sight, and the table full.
    fn scroll(&mut self, columns: &Columns, lines: usize) {
        let fitting = |first| {
            let mut used = 0;
            let heights = self.heights(columns, first).take_while(|height| {
                used += height;
                used <= lines
            });
            heights.count().max(1)
        };
        let first_to_show = |place: usize| {
            let mut firsts = place.saturating_sub(lines)..place;
            firsts
                .find(|&first| first + fitting(first) > place)
                .unwrap_or(place)
        };
        let grid = &self.grid;
        let mut scroll = grid
            .scroll
            .min(first_to_show(grid.order.len().saturating_sub(1)));
        if let Some(place) = grid
            .order
            .iter()
            .position(|&row| grid.cursor == Cursor::Row(row))
        {
            scroll = scroll.clamp(first_to_show(place), place);
        }
        self.grid.height = fitting(scroll);
        self.grid.scroll = scroll;
    }

    pub(super) fn draw_table(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        columns: &Columns,
        targets: &mut Targets,
    ) {
        self.scroll(columns, usize::from(area.height).saturating_sub(1));
        let mut places = area.rows();
        let mut put = |line: Line| {
            let place = places.next().unwrap_or_default();
            frame.render_widget(line, place);
            place
        };
        let gap = " ".repeat(columns.gap);
        let headings = columns
            .list
            .iter()
            .map(|&(column, room)| fit(&self.heading(columns, column, room), room) + &gap);
        put(Line::styled(
            " ".repeat(MARGIN) + &headings.collect::<String>(),
            theme::STRONG,
        ));
        let grid = &self.grid;
        if grid.order.is_empty() {
            put(Line::styled("  No rows to show.", theme::FAINT));
        }
        for (place, &row) in grid
            .order
            .iter()
            .enumerate()
            .skip(grid.scroll)
            .take(grid.height)
        {
            let starts_group = place == grid.scroll || !self.continues_group(place);
            if starts_group && columns.naming == Naming::ModelsUnderRelay {
                let name = clip(&self.run[row].name, usize::from(area.width) - MARGIN);
                put(Line::styled(format!("  {name}"), theme::STRONG));
            }
            let line = put(self.line(columns, row, starts_group));
            self.add_targets(targets, line, columns, row);
        }
    }

    fn heading(&self, columns: &Columns, column: Column, room: usize) -> String {
        match column {
            Column::Rank => format!("{:>room$}", "#"),
            Column::Name => "Relay".into(),
            Column::Model if columns.naming == Naming::ModelsUnderRelay => "Relay, model".into(),
            Column::Model => "Model".into(),
            Column::Api => "API".into(),
            Column::Check(index) => self.run.checks[index].to_string(),
            Column::ChecksBefore(_) if room >= 6 => "‹ more".into(),
            Column::ChecksBefore(_) => "‹".into(),
            Column::ChecksFrom(_) if room >= 6 => "more ›".into(),
            Column::ChecksFrom(end) => format!("+{}", self.run.checks.len() - end),
            Column::Outlook if self.grid.client.is_some() => "Client".into(),
            Column::Outlook => "MCP tools".into(),
            Column::Figure(figure) => figure.to_string(),
            Column::Requests => "Requests".into(),
            Column::Record => "Earlier".into(),
            Column::Reason => "Why".into(),
        }
    }

    fn line(&self, columns: &Columns, id: RowId, starts_group: bool) -> Line<'static> {
        let grid = &self.grid;
        let row = &self.run[id];
        let is_current = grid.cursor == Cursor::Row(id);
        let chosen = if grid.shows_ranking {
            Column::Outlook
        } else {
            Column::Check(grid.column)
        };
        let cursor = if is_current { '›' } else { ' ' };
        let mark = if grid.marks.contains(&id) { '•' } else { ' ' };
        let record = self.records.get(row);
        let gap = " ".repeat(columns.gap);
        let mut spans = vec![Span::styled(format!("{cursor}{mark}"), theme::KEY)];
        for &(column, room) in &columns.list {
            if let Column::Check(index) = column
                && record.is_some_and(|record| record.before(&row.cells[index]).is_some())
                && let Some(before) = spans.last_mut()
            {
                *before = Span::styled(format!("{}{CHANGED}", &gap[1..]), theme::KEY);
            }
            let content = match column {
                Column::Name if !starts_group => vec![Span::styled(fit("└", room), theme::FAINT)],
                _ => self.content(columns, column, room, id),
            };
            let colour = content[0].style;
            spans.extend(content.into_iter().map(|span| match column {
                _ if is_current && column == chosen => {
                    span.style(colour.not_dim().patch(theme::SELECTED))
                }
                Column::Name | Column::Model if is_current => span.style(theme::STRONG),
                _ => span,
            }));
            spans.push(Span::raw(gap.clone()));
        }
        Line::from(spans)
    }

    /// In exactly `room` columns.
    fn content(
        &self,
        columns: &Columns,
        column: Column,
        room: usize,
        id: RowId,
    ) -> Vec<Span<'static>> {
        let row = &self.run[id];
        let verdict = &self.verdicts[id];
        let standing = || self.grid.standings[id.number()];
        let glyphs = |checks: std::ops::Range<usize>| {
            let padding = Span::raw(fit("", room - checks.len()));
            let glyphs = checks.map(|check| cell_text::glyph(row, check, self.spinner));
            glyphs.chain([padding]).collect()
        };
        let (text, style) = match column {
            Column::Rank => (format!("{:>room$}", standing().rank), theme::PLAIN),
            Column::Name => (row.name.clone(), theme::PLAIN),
            Column::Model if columns.naming == Naming::ModelsUnderRelay => {
                (format!(" {}", row.model), theme::PLAIN)
            }
            Column::Model => (row.model.clone(), theme::PLAIN),
            Column::Api if room < 9 => (row.dialect.short().into(), theme::FAINT),
            Column::Api => (row.dialect.to_string(), theme::FAINT),
            Column::Check(check) => {
                return cell_text::spans(row, check, room, columns.is_roomy, self.spinner);
            }
            Column::ChecksBefore(first) => return glyphs(0..first),
            Column::ChecksFrom(end) => match cell_text::first_cause(row, end) {
                Some(check) => return cell_text::spans(row, check, room, false, self.spinner),
                None => return glyphs(end..row.cells.len()),
            },
            Column::Outlook => match self.grid.client.map(|client| verdict.support(client)) {
                Some(support) if verdict.outlook() != Outlook::Pending => {
                    (support.to_string(), theme::support(support))
                }
                _ => (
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
            Column::Figure(figure) => {
                let all = self
                    .verdicts
                    .iter()
                    .filter_map(|verdict| figure.of(verdict.speed));
                return figure.spans(verdict.speed, all.max().unwrap_or(0), room);
            }
            Column::Requests => (format!("{:>5}", verdict.sample.requests), theme::FAINT),
            Column::Reason if self.grid.shows_ranking => {
                let reason =
                    wording::rank_reason(self.run, self.verdicts, standing(), self.grid.client);
                (
                    if room >= SENTENCE {
                        reason.sentence
                    } else {
                        reason.short
                    },
                    theme::PLAIN,
                )
            }
            Column::Reason => {
                let cause = verdict.conclusion.cause().map(|cause| cause.title.clone());
                (cause.unwrap_or_default(), theme::FAINT)
            }
        };
        vec![Span::styled(fit(&text, room), style)]
    }
    fn add_targets(&self, targets: &mut Targets, line: Rect, columns: &Columns, row: RowId) {
        targets.add(line, Target::Row(row));
        let mut x = line.x + MARGIN as u16;
        for &(column, room) in &columns.list {
            let check = match column {
                Column::Check(check) => Some(check),
                Column::ChecksBefore(first) => Some(first - 1),
                Column::ChecksFrom(end) => {
                    cell_text::first_cause(&self.run[row], end).or(Some(end))
                }
                _ => None,
            };
            if let Some(check) = check {
                targets.add(
                    Rect::new(x, line.y, room as u16, line.height),
                    Target::Cell(row, check),
                );
            }
            x += (room + columns.gap) as u16;
        }
    }
}
