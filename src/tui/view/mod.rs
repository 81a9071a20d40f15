//! Draws the state. Each panel has a file.

mod cell;
mod columns;
mod footer;
mod matrix;
mod servers;
mod strip;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::app::{App, Topic};
use super::document::Entry;
use super::pager::Pager;
use super::theme;
use crate::checks::Suite;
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

        self.draw_title(frame, title);
        if self.page.is_some() {
            self.draw_page(frame, body);
        } else if self.open.is_empty() {
            self.draw_matrix(frame, body);
        } else {
            self.draw_open(frame, body);
        }
        notice.draw(frame, notice_area, &[], None);
        self.draw_footer(frame, footer);
    }

    fn draw_title(&self, frame: &mut Frame, area: Rect) {
        let run = &self.session.run;
        let running = run.cells().filter(|cell| cell.is_running()).count();
        let state = if running > 0 {
            format!("{} {running} running", self.spinner())
        } else {
            count(run.rows.len(), "row")
        };
        let facts = format!("{state} · {}", count(run.requests(), "request"));
        let room = usize::from(area.width).saturating_sub(width(&facts) + 13);
        // The end of a path says more than its start.
        let source = clip_start(&self.source, room);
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

    fn draw_page(&mut self, frame: &mut Frame, area: Rect) {
        let Some(page) = &mut self.page else { return };
        let title = match page.topic {
            Topic::Help => "Help".into(),
            Topic::Question(Suite::Mcp) => "Test the MCP servers and their tools?".into(),
            Topic::Question(_) => "Add the full suite?".into(),
            Topic::Server(index) => format!("MCP server {}", self.session.run.servers[index].name),
        };
        let [heading, body] = headed(area);
        let has_more = page.pager.draw(frame, body, &[], self.query.as_ref());
        rule(
            frame,
            heading,
            &title,
            theme::STRONG,
            if has_more { "more ↓" } else { "" },
        );
    }

    fn spinner(&self) -> char {
        theme::SPINNER[(self.born.elapsed().as_millis() / 100) as usize % theme::SPINNER.len()]
    }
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
