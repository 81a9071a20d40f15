//! Draws the state. Each panel has a file.

mod adding;
mod cell;
mod columns;
mod footer;
mod matrix;
mod servers;
mod strip;
mod traffic;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::app::App;
use super::document::Entry;
use super::pager::Pager;
use super::screen::Screen;
use super::theme;
use adding::AddingView;
use cell::CellView;
use matrix::MatrixView;

use crate::model::Run;
use crate::text::{clip, clip_start, count, width};

const SMALLEST: (u16, u16) = (30, 8);

impl App {
    pub fn draw(&mut self, frame: &mut Frame) {
        self.refresh();
        let screen = frame.area();
        if screen.width < SMALLEST.0 || screen.height < SMALLEST.1 {
            return frame.render_widget(Line::styled("Too small. q quits.", theme::FAINT), screen);
        }
        let inner = screen.inner(Margin::new(1, 0));
        let notice = self.notice.as_ref().map(|notice| {
            Entry::prose(
                notice.text.clone(),
                if notice.is_trouble {
                    theme::BAD.bold()
                } else {
                    theme::GOOD.bold()
                },
            )
        });
        let mut notice = Pager::new(Vec::from_iter(notice));
        let heights = [
            Constraint::Length(1),
            Constraint::Fill(1),
            Constraint::Length(notice.rows_needed(inner.width, 3)),
            Constraint::Length(1),
        ];
        let [title, body, notice_area, footer] = Layout::vertical(heights).areas(inner);

        let spinner =
            theme::SPINNER[(self.born.elapsed().as_millis() / 100) as usize % theme::SPINNER.len()];
        let run = &self.session.run;
        let query = self.query.as_ref();
        let in_flight = self
            .session
            .watch
            .as_ref()
            .map_or(0, |watch| watch.in_flight());
        draw_title(frame, title, run, &self.source, spinner, in_flight);
        if let Some(adding) = &mut self.adding {
            let view = AddingView {
                spinner,
                is_welcome: run.rows.is_empty(),
                warns_of_probing: !self.has_added,
            };
            view.draw(frame, body, adding);
            return footer::draw_hints(frame, footer, view.hints(adding));
        }
        let cells = CellView {
            run,
            column: self.grid.column,
            query,
        };
        match (&mut self.page, &mut self.screen) {
            (Some(page), _) => {
                let [heading, body] = headed(body);
                let has_more = page.pager.draw(frame, body, &[], query);
                rule(
                    frame,
                    heading,
                    &page.title(run),
                    theme::STRONG,
                    if has_more { "more ↓" } else { "" },
                );
            }
            (None, Screen::Traffic(list)) => traffic::draw_list(frame, body, run, list),
            (None, Screen::Matrix)
                if let Some(watch) =
                    self.session.watch.as_ref().filter(|_| run.rows.is_empty()) =>
            {
                traffic::draw_waiting(frame, body, watch, self.invitation)
            }
            (None, Screen::Matrix) => {
                let scheduler = self.session.scheduler.as_ref();
                MatrixView {
                    run,
                    scheduler,
                    verdicts: &self.verdicts,
                    records: &self.records,
                    can_add: self.config.is_some(),
                    grid: &mut self.grid,
                    spinner,
                }
                .draw(frame, body);
            }
            (None, Screen::Cell { open, pane }) => cells.draw_one(frame, body, open, *pane),
            (None, Screen::Comparison { sides, side }) => {
                cells.draw_comparison(frame, body, sides, *side)
            }
        }
        notice.draw(frame, notice_area, &[], None);
        footer::draw(frame, footer, self);
    }
}

fn draw_title(
    frame: &mut Frame,
    area: Rect,
    run: &Run,
    source: &str,
    spinner: char,
    in_flight: usize,
) {
    let running = run.cells().filter(|cell| cell.is_running()).count();
    let last_wait = run
        .cells()
        .flat_map(|cell| &cell.attempts)
        .filter_map(|attempt| attempt.waits_until)
        .max();
    let wait = last_wait.map_or(0.0, |until| {
        until
            .duration_since(jiff::Timestamp::now())
            .as_secs_f64()
            .ceil()
    });
    let state = if wait > 0.0 {
        format!("{spinner} {running} running, rate limit: {wait}s")
    } else if in_flight > 0 {
        format!("{spinner} {in_flight} in flight")
    } else if running > 0 {
        format!("{spinner} {running} running")
    } else {
        count(run.rows.len(), "row")
    };
    let facts = format!("{state} · {}", count(run.requests(), "request"));
    let room = usize::from(area.width).saturating_sub(width(&facts) + 13);
    // The end of a path says more than its start.
    let source = clip_start(source, room);
    frame.render_widget(
        Line::from(Span::styled(facts, theme::FAINT)).right_aligned(),
        area,
    );
    frame.render_widget(Span::styled("relaygrid", theme::KEY), area);
    frame.render_widget(
        Span::raw(source),
        Rect {
            x: area.x + 11,
            width: room as u16,
            ..area
        },
    );
}

fn headed(area: Rect) -> [Rect; 2] {
    Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area)
}

/// A line across the area, with a title in it and a remark at its end.
fn rule(frame: &mut Frame, area: Rect, title: &str, style: Style, remark: &str) {
    let remark = if remark.is_empty() {
        String::new()
    } else {
        format!(" {remark} ─")
    };
    let room = usize::from(area.width).saturating_sub(width(&remark) + 3);
    let title = clip(title, room);
    let fill = format!(
        " {}{remark}",
        "─".repeat(room.saturating_sub(width(&title)))
    );
    frame.render_widget(
        Line::from_iter([
            Span::styled("─ ", theme::FAINT),
            Span::styled(title, style),
            Span::styled(fill, theme::FAINT),
        ]),
        area,
    );
}
