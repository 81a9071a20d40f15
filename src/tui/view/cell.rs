//! An open cell, with its explanation before its evidence; or two rows' cells side by side.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::{headed, rule};
use crate::model::Exchange;
use crate::report::explanation::cell_text;
use crate::text::{duration, fit};
use crate::tui::app::{App, OpenCell};
use crate::tui::keymap::{Action, key_of};
use crate::tui::theme;

const SIDE_BY_SIDE_FROM: u16 = 140;
const MOST_TIMELINES: usize = 3;
const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

impl App {
    pub(super) fn draw_open(&mut self, frame: &mut Frame, area: Rect) {
        if self.open.len() == 2 {
            return self.draw_comparison(frame, area);
        }
        let [explanation, evidence] = if area.width >= SIDE_BY_SIDE_FROM {
            Layout::horizontal([Constraint::Percentage(38), Constraint::Fill(1)])
                .spacing(3)
                .areas(area)
        } else {
            let most = if self.second_pane {
                area.height * 3 / 5
            } else {
                area.height - 3
            };
            let rows = self.open[0]
                .explanation
                .rows_needed(area.width, most.saturating_sub(1));
            Layout::vertical([Constraint::Length(rows + 1), Constraint::Fill(1)]).areas(area)
        };
        let (title, [heading, body]) = (self.title(&self.open[0]), headed(explanation));
        let has_more = self.open[0]
            .explanation
            .draw(frame, body, &[], self.query.as_ref());
        let more = if self.second_pane {
            format!("{} for more", key_of(Action::Pane))
        } else {
            "more ↓".into()
        };
        rule(
            frame,
            heading,
            &title,
            if self.second_pane {
                theme::STRONG
            } else {
                theme::KEY
            },
            if has_more { &more } else { "" },
        );

        let [heading, body] = headed(evidence);
        let remark = self.draw_evidence(frame, body, 0);
        rule(
            frame,
            heading,
            "Evidence",
            if self.second_pane {
                theme::KEY
            } else {
                theme::STRONG
            },
            &remark,
        );
    }

    fn draw_comparison(&mut self, frame: &mut Frame, area: Rect) {
        let sides: [Rect; 2] = Layout::horizontal([Constraint::Fill(1); 2])
            .spacing(2)
            .areas(area);
        let (run, column) = (&self.session.run, self.grid.column);
        let shown = |open: &OpenCell| open.exchanges(run, column).iter().take(MOST_TIMELINES);
        let span = self
            .open
            .iter()
            .flat_map(shown)
            .map(end_ms)
            .max()
            .unwrap_or(0)
            .max(1);
        let timelines = self
            .open
            .iter()
            .map(|open| shown(open).count())
            .max()
            .unwrap_or(0) as u16;
        let mut bodies = Vec::new();
        for (side, (open, area)) in self.open.iter().zip(sides).enumerate() {
            let heights = [1, 1, timelines, 1]
                .map(Constraint::Length)
                .into_iter()
                .chain([Constraint::Fill(1)]);
            let [heading, verdict, timeline_area, divider, body] =
                Layout::vertical(heights).areas(area);
            let (row, cell) = (&run.rows[open.row], &run.rows[open.row].cells[column]);
            let style = if side == self.focused_cell() {
                theme::KEY
            } else {
                theme::STRONG
            };
            rule(
                frame,
                heading,
                &format!("{} · {} · {}", row.name, row.dialect, cell.check),
                style,
                "",
            );
            let title = cell
                .finding()
                .map_or(String::new(), |finding| format!("  {}", finding.title));
            frame.render_widget(
                Line::styled(
                    fit(&(cell_text(cell) + &title), area.width.into()),
                    theme::status(cell.status()),
                ),
                verdict,
            );
            let lines = shown(open)
                .enumerate()
                .map(|(index, exchange)| timeline(index, exchange, span, area.width.into()));
            frame.render_widget(Paragraph::new(lines.collect::<Vec<_>>()), timeline_area);
            bodies.push((divider, body, style));
        }
        for (side, (divider, body, style)) in bodies.into_iter().enumerate() {
            let remark = self.draw_evidence(frame, body, side);
            rule(frame, divider, "Evidence", style, &remark);
        }
    }

    /// Returns a remark for the pane's rule.
    fn draw_evidence(&mut self, frame: &mut Frame, area: Rect, side: usize) -> String {
        let open = &mut self.open[side];
        let has_more = open.evidence.draw(
            frame,
            area,
            open.exchanges(&self.session.run, self.grid.column),
            self.query.as_ref(),
        );
        let is_live = open
            .attempt(&self.session.run, self.grid.column)
            .is_some_and(|attempt| attempt.status.is_none());
        let state = if open.evidence.is_following && is_live {
            "following"
        } else if has_more {
            "more ↓"
        } else {
            "end"
        };
        format!(
            "request {} · {state}",
            open.evidence.section() / crate::tui::pages::SECTIONS_PER_EXCHANGE + 1
        )
    }

    fn title(&self, open: &OpenCell) -> String {
        let row = &self.session.run.rows[open.row];
        let cell = &row.cells[self.grid.column];
        let turn = format!(
            "{} {}",
            key_of(Action::PreviousAttempt),
            key_of(Action::NextAttempt)
        );
        let attempt = match (
            cell.every_attempt().count(),
            open.attempt < cell.attempts.len(),
        ) {
            (..=1, _) => String::new(),
            (all, true) => format!(" · attempt {} of {all} {turn}", open.attempt + 1),
            (_, false) => format!(" · before a rerun {turn}"),
        };
        format!(
            "{} · {} · {} · {}{attempt}",
            row.name,
            row.dialect,
            cell.check,
            cell_text(cell)
        )
    }
}

fn end_ms(exchange: &Exchange) -> u32 {
    exchange
        .total_ms
        .or(exchange.chunks.last().map(|chunk| chunk.ms))
        .unwrap_or(0)
}

/// When the chunks came, on a scale that both sides share. A relay that buffers shows one spike.
fn timeline(index: usize, exchange: &Exchange, span: u32, room: usize) -> Line<'static> {
    let slots = room.saturating_sub(9).max(1);
    let slot_of = |ms: u32| (ms as usize * slots / (span as usize + 1)).min(slots - 1);
    let until = |slot: usize| {
        exchange
            .chunks
            .partition_point(|chunk| slot_of(chunk.ms) < slot)
    };
    let marks = (0..slots).map(|slot| match until(slot + 1).saturating_sub(until(slot)) {
        0 => Span::styled(
            if slot <= slot_of(end_ms(exchange)) {
                "·"
            } else {
                " "
            },
            theme::FAINT,
        ),
        chunks => Span::styled(
            LEVELS[(chunks * (LEVELS.len() - 1) / exchange.chunks.len()).min(7)].to_string(),
            theme::ACCENT,
        ),
    });
    let (number, time) = (
        format!("{}  ", index + 1),
        format!(" {:>5}", duration(end_ms(exchange))),
    );
    Line::from_iter(
        [Span::styled(number, theme::FAINT)]
            .into_iter()
            .chain(marks)
            .chain([Span::styled(time, theme::FAINT)]),
    )
}
