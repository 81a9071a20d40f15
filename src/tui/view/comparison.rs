//! Rows side by side, each in a column.

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use regex::Regex;

use super::cell_text::{self, CELL};
use super::figures::Figure;
use super::{headed, rule};
use crate::clients::profile;
use crate::model::{RowId, Run, Status};
use crate::text::{clip, fit, width};
use crate::tui::comparison::{Aligned, Comparison, Sides, Subject};
use crate::tui::entry::{Entry, GUTTER};
use crate::tui::mouse::{Target, Targets};
use crate::tui::pager::Pager;
use crate::tui::{pages, theme};
use crate::verdict::Verdicts;
use crate::verdict::record::Records;
use crate::wording;

/// The cursor, the mark of a difference, and the longest subject.
const LABEL: usize = 17;
const WIDEST_COLUMN: usize = 32;
const NARROWEST_CHUNKS: usize = 28;
const DIVIDER: usize = 3;
/// The relay, the model and the API.
const NAMES: u16 = 3;

pub struct ComparisonView<'a> {
    pub run: &'a Run,
    pub verdicts: &'a Verdicts,
    pub records: &'a Records,
    pub column: usize,
    pub spinner: char,
}

/// Where the columns stand.
struct Placement {
    shown: Range<usize>,
    indent: usize,
    width: usize,
    gap: usize,
}

impl Placement {
    /// Each side's part of the area.
    fn areas(&self, area: Rect) -> impl Iterator<Item = (usize, Rect)> {
        self.shown.clone().zip(0..).map(move |(side, place)| {
            let x = area.x + (self.indent + place * (self.width + self.gap)) as u16;
            (
                side,
                Rect::new(x, area.y, self.width as u16, area.height).intersection(area),
            )
        })
    }
}

impl ComparisonView<'_> {
    pub fn draw_table(
        &self,
        frame: &mut Frame,
        area: Rect,
        comparison: &mut Comparison,
        targets: &mut Targets,
    ) {
        let room = usize::from(area.width).saturating_sub(LABEL);
        let rows = comparison.sides.rows.iter().map(|&row| &self.run[row]);
        let model = &self.run[comparison.sides.row()].model;
        // A model that they all share stands in the title, and need not fit each column.
        let shares_model = rows.clone().all(|row| row.model == *model);
        let title = if shares_model {
            format!("Side by side: {model}")
        } else {
            "Side by side".into()
        };
        let names =
            rows.map(|row| width(&row.name).max(if shares_model { 0 } else { width(&row.model) }));
        let needed = names.max().unwrap_or(0).clamp(CELL, WIDEST_COLUMN);
        let shown = comparison.sides.window((room + 1) / (needed + 1));
        let columns = Placement {
            indent: LABEL,
            width: ((room + 1) / shown.len() - 1).min(WIDEST_COLUMN),
            gap: 1,
            shown,
        };
        let subjects = comparison.subjects(self.run);
        let lines =
            (subjects.len() as u16).min(area.height.saturating_sub(NAMES + 1 + area.height / 5));
        let heights = [1, NAMES, lines]
            .map(Constraint::Length)
            .into_iter()
            .chain([Constraint::Fill(1)]);
        let [heading, names, body, details] = Layout::vertical(heights).areas(area);
        let sides = &comparison.sides;
        rule(
            frame,
            heading,
            &title,
            theme::STRONG,
            &remark(sides, &columns),
        );
        self.draw_names(frame, names, sides, &columns);

        comparison.height = body.height.into();
        let chosen = subjects
            .iter()
            .position(|&each| each == comparison.subject)
            .unwrap_or(0);
        comparison.scroll = comparison
            .scroll
            .min(chosen)
            .max((chosen + 1).saturating_sub(comparison.height));
        for (line, &subject) in body.rows().zip(subjects.iter().skip(comparison.scroll)) {
            frame.render_widget(self.line(subject, comparison, &columns), line);
            for (side, area) in columns.areas(line) {
                targets.add(area, Target::Compared(subject, side));
            }
        }
        let has_more = comparison.scroll + comparison.height < subjects.len();
        self.draw_details(frame, details, comparison, has_more);
    }

    fn draw_names(&self, frame: &mut Frame, area: Rect, sides: &Sides, columns: &Placement) {
        for (side, area) in columns.areas(area) {
            let row = &self.run[sides.rows[side]];
            let style = if side == sides.chosen {
                theme::KEY.underlined()
            } else {
                theme::STRONG
            };
            let lines = [
                (&row.name, style),
                (&row.model, theme::PLAIN),
                (&row.dialect.to_string(), theme::FAINT),
            ];
            let lines = lines
                .map(|(text, style)| Line::from(Span::styled(clip(text, columns.width), style)));
            frame.render_widget(Paragraph::new(Vec::from(lines)), area);
        }
    }

    fn name(&self, subject: Subject) -> String {
        match subject {
            Subject::Outlook => "MCP tools".into(),
            Subject::Check(column) => self.run.checks[column].to_string(),
            Subject::Client(client) => profile(client).name.clone(),
            Subject::Figure(Figure::Median) => "Median time".into(),
            Subject::Figure(figure) => figure.to_string(),
            Subject::Requests => "Requests".into(),
            Subject::Record => "Earlier runs".into(),
        }
    }

    /// A line on which the rows differ stands out, and the others recede.
    fn line(
        &self,
        subject: Subject,
        comparison: &Comparison,
        columns: &Placement,
    ) -> Line<'static> {
        let sides = &comparison.sides;
        let is_current = subject == comparison.subject;
        let rows = &sides.rows[columns.shown.clone()];
        let differs = self.differs(subject, rows);
        let mut spans = vec![
            Span::styled(if is_current { "›" } else { " " }, theme::KEY),
            Span::styled(if differs { "≠ " } else { "  " }, theme::CAUTION),
            Span::styled(
                fit(&self.name(subject), LABEL - 3),
                if differs { theme::STRONG } else { theme::PLAIN },
            ),
        ];
        for side in columns.shown.clone() {
            let content = self.content(subject, sides.rows[side], rows, columns.width);
            let colour = content[0].style;
            spans.extend(content.into_iter().map(|span| {
                if is_current && side == sides.chosen {
                    span.style(colour.not_dim().patch(theme::SELECTED))
                } else if differs {
                    span
                } else {
                    span.patch_style(theme::FAINT.not_bold())
                }
            }));
            spans.push(Span::raw(" "));
        }
        Line::from(spans)
    }

    /// Times differ only beyond noise, which is known for the median alone.
    fn differs(&self, subject: Subject, rows: &[RowId]) -> bool {
        let verdicts = || rows.iter().map(|&row| &self.verdicts[row]);
        match subject {
            Subject::Outlook => is_varied(verdicts().map(|verdict| verdict.outlook())),
            Subject::Check(column) => {
                let cells = rows.iter().map(|&row| &self.run[row].cells[column]);
                let cells = cells.filter(|cell| cell.status() > Some(Status::Skipped));
                is_varied(
                    cells.map(|cell| (cell.status(), cell.finding().map(|finding| &finding.code))),
                )
            }
            Subject::Client(client) => is_varied(
                verdicts().filter_map(|verdict| Some(verdict.clients.get(&client)?.support)),
            ),
            Subject::Figure(Figure::Median) => {
                let bands = || verdicts().filter_map(|verdict| verdict.speed.band);
                bands().map(|band| band.high).min() < bands().map(|band| band.low).max()
            }
            Subject::Record => {
                let records = rows
                    .iter()
                    .filter_map(|&row| self.records.get(&self.run[row]));
                is_varied(records.map(|record| record.worked() == record.outlooks.len()))
            }
            Subject::Figure(_) | Subject::Requests => false,
        }
    }

    fn content(
        &self,
        subject: Subject,
        id: RowId,
        rows: &[RowId],
        room: usize,
    ) -> Vec<Span<'static>> {
        let row = &self.run[id];
        let verdict = &self.verdicts[id];
        let (text, style) = match subject {
            Subject::Outlook => (
                verdict.outlook().to_string(),
                theme::outlook(verdict.outlook()).bold(),
            ),
            Subject::Check(column) => {
                return cell_text::spans(row, column, room, false, self.spinner);
            }
            Subject::Client(client) => match verdict.clients.get(&client) {
                Some(own) => (own.support.to_string(), theme::support(own.support)),
                None => ("other API".into(), theme::FAINT),
            },
            Subject::Figure(figure) => {
                let all = rows
                    .iter()
                    .filter_map(|&row| figure.of(self.verdicts[row].speed));
                return figure.spans(verdict.speed, all.max().unwrap_or(0), room);
            }
            Subject::Requests => (format!("{:>5}", verdict.sample.requests), theme::PLAIN),
            Subject::Record => (
                self.records
                    .get(row)
                    .map_or("none".into(), wording::record_glyphs),
                theme::PLAIN,
            ),
        };
        vec![Span::styled(fit(&text, room), style)]
    }

    /// What the chosen field of the table stands for.
    fn draw_details(&self, frame: &mut Frame, area: Rect, comparison: &Comparison, has_more: bool) {
        let id = comparison.sides.row();
        let row = &self.run[id];
        let verdict = &self.verdicts[id];
        let prose = |text: String| vec![Entry::prose(text, theme::PLAIN)].into();
        let document = match comparison.subject {
            Subject::Outlook => prose(wording::conclusion(&verdict.conclusion)),
            Subject::Check(column) => {
                let cell = &row.cells[column];
                let explanation = cell
                    .deciding()
                    .map(|attempt| pages::explanation(attempt, &cell.check, None));
                explanation.unwrap_or_default()
            }
            Subject::Client(_) => prose(format!("{}.", wording::clients(verdict))),
            Subject::Figure(_) | Subject::Requests => prose(format!(
                "Times: {}. Based on {}.",
                wording::speed(verdict.speed),
                wording::sample(verdict.sample)
            )),
            Subject::Record => prose(
                self.records
                    .get(row)
                    .map_or("No earlier run has this row.".into(), wording::record),
            ),
        };
        let [heading, body] = headed(area);
        let title = format!(
            "{} · {} · {}",
            row.name,
            row.model,
            self.name(comparison.subject)
        );
        rule(
            frame,
            heading,
            &title,
            theme::STRONG,
            if has_more { "more lines ↓" } else { "" },
        );
        Pager::new(document).draw(frame, body, &[], None);
    }

    pub fn draw_aligned(
        &self,
        frame: &mut Frame,
        area: Rect,
        aligned: &mut Aligned,
        query: Option<&Regex>,
        targets: &mut Targets,
    ) {
        let room = usize::from(area.width).saturating_sub(GUTTER) + DIVIDER;
        let shown = aligned.sides.window(room / (NARROWEST_CHUNKS + DIVIDER));
        let columns = Placement {
            indent: GUTTER,
            width: room / shown.len() - DIVIDER,
            gap: DIVIDER,
            shown,
        };
        let check = &self.run.checks[self.column];
        let rows = &aligned.sides.rows[columns.shown.clone()];
        let layout = Some((rows.to_vec(), columns.width));
        if aligned.layout != layout {
            let deciding = |&row: &RowId| {
                self.run[row].cells[self.column]
                    .deciding()
                    .map(|attempt| &**attempt)
            };
            let attempts: Vec<_> = rows.iter().map(deciding).collect();
            aligned.pager.document = pages::aligned(&attempts, check, columns.width);
            aligned.layout = layout;
        }
        let heights = [
            Constraint::Length(1),
            Constraint::Length(NAMES),
            Constraint::Fill(1),
        ];
        let [heading, names, body] = Layout::vertical(heights).areas(area);
        self.draw_names(frame, names, &aligned.sides, &columns);
        for (side, area) in columns.areas(names.union(body)) {
            targets.add(area, Target::Side(side));
        }
        let has_more = aligned.pager.draw(frame, body, &[], query);
        let remarks = [
            remark(&aligned.sides, &columns),
            if has_more { "more ↓" } else { "" }.into(),
        ];
        rule(
            frame,
            heading,
            &format!("Side by side: {check}"),
            theme::STRONG,
            remarks.join("  ").trim(),
        );
    }
}

/// Says that some rows are out of sight.
fn remark(sides: &Sides, columns: &Placement) -> String {
    let Range { start, end } = columns.shown;
    if end - start == sides.rows.len() {
        return String::new();
    }
    format!("‹ {}–{end} of {} ›", start + 1, sides.rows.len())
}

fn is_varied<T: PartialEq>(mut values: impl Iterator<Item = T>) -> bool {
    values
        .next()
        .is_some_and(|first| values.any(|value| value != first))
}
