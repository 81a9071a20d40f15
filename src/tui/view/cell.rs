//! An open cell, with its explanation before its evidence; or two rows' cells side by side.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use regex::Regex;

use super::{headed, rule};
use crate::model::{Exchange, Run};
use crate::text::{duration, fit};
use crate::tui::keymap::{Action, key_of};
use crate::tui::screen::{OpenCell, Pane};
use crate::tui::theme;
use crate::wording::cell_text;

const SIDE_BY_SIDE_FROM: u16 = 140;
const MOST_TIMELINES: usize = 3;
const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub struct CellView<'a> {
    pub run: &'a Run,
    pub column: usize,
    pub query: Option<&'a Regex>,
}

impl CellView<'_> {
    pub fn draw_one(&self, frame: &mut Frame, area: Rect, open: &mut OpenCell, focus: Pane) {
        let [explanation, evidence] = if area.width >= SIDE_BY_SIDE_FROM {
            Layout::horizontal([Constraint::Percentage(38), Constraint::Fill(1)])
                .spacing(3)
                .areas(area)
        } else {
            let most = if focus == Pane::Evidence {
                area.height * 3 / 5
            } else {
                area.height.saturating_sub(3)
            };
            let rows = open
                .explanation
                .rows_needed(area.width, most.saturating_sub(1));
            Layout::vertical([Constraint::Length(rows + 1), Constraint::Fill(1)]).areas(area)
        };
        let style = |pane| {
            if pane == focus {
                theme::KEY
            } else {
                theme::STRONG
            }
        };

        let [heading, body] = headed(explanation);
        let remark = match (open.explanation.draw(frame, body, &[], self.query), focus) {
            (false, _) => String::new(),
            (true, Pane::Evidence) => format!("{} for more", key_of(Action::Pane)),
            (true, Pane::Explanation) => "more ↓".into(),
        };
        rule(
            frame,
            heading,
            &self.title(open),
            style(Pane::Explanation),
            &remark,
        );

        let [heading, body] = headed(evidence);
        let remark = self.draw_evidence(frame, body, open);
        rule(frame, heading, "Evidence", style(Pane::Evidence), &remark);
    }

    pub fn draw_comparison(
        &self,
        frame: &mut Frame,
        area: Rect,
        sides: &mut [OpenCell; 2],
        focus: usize,
    ) {
        let areas: [Rect; 2] = Layout::horizontal([Constraint::Fill(1); 2])
            .spacing(2)
            .areas(area);
        let shown = |open: &OpenCell| {
            open.exchanges(self.run, self.column)
                .iter()
                .take(MOST_TIMELINES)
        };
        let span = sides
            .iter()
            .flat_map(shown)
            .map(end_ms)
            .max()
            .unwrap_or(0)
            .max(1);
        let timelines = sides
            .iter()
            .map(|open| shown(open).count())
            .max()
            .unwrap_or(0) as u16;
        for (side, (open, area)) in sides.iter_mut().zip(areas).enumerate() {
            let heights = [1, 1, timelines, 1]
                .map(Constraint::Length)
                .into_iter()
                .chain([Constraint::Fill(1)]);
            let [heading, status, timeline_area, divider, body] =
                Layout::vertical(heights).areas(area);
            let row = &self.run[open.row];
            let cell = &row.cells[self.column];
            let style = if side == focus {
                theme::KEY
            } else {
                theme::STRONG
            };
            rule(
                frame,
                heading,
                &format!(
                    "{} · {} · {} · {}",
                    row.name, row.model, row.dialect, cell.check
                ),
                style,
                "",
            );

            let title = cell
                .finding()
                .map_or(String::new(), |finding| format!("  {}", finding.title));
            let text = fit(&(cell_text(cell) + &title), area.width.into());
            frame.render_widget(Line::styled(text, theme::status(cell.status())), status);

            let lines = shown(open)
                .enumerate()
                .map(|(index, exchange)| timeline(index, exchange, span, area.width.into()));
            frame.render_widget(Paragraph::new(lines.collect::<Vec<_>>()), timeline_area);
            let remark = self.draw_evidence(frame, body, open);
            rule(frame, divider, "Evidence", style, &remark);
        }
    }

    /// Returns a remark for the pane's rule.
    fn draw_evidence(&self, frame: &mut Frame, area: Rect, open: &mut OpenCell) -> String {
        let has_more = open.evidence.draw(
            frame,
            area,
            open.exchanges(self.run, self.column),
            self.query,
        );
        let is_live = open
            .attempt(self.run, self.column)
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
        let row = &self.run[open.row];
        let cell = &row.cells[self.column];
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
            _ if cell.traffic.is_some() => format!(" · other exchanges {turn}"),
            (all, true) => format!(" · attempt {} of {all} {turn}", open.attempt + 1),
            (_, false) => format!(" · before a rerun {turn}"),
        };
        format!(
            "{} · {} · {} · {} · {}{attempt}",
            row.name,
            row.model,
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
    let number = format!("{}  ", index + 1);
    let time = format!(" {:>5}", duration(end_ms(exchange)));
    Line::from_iter(
        [Span::styled(number, theme::FAINT)]
            .into_iter()
            .chain(marks)
            .chain([Span::styled(time, theme::FAINT)]),
    )
}
