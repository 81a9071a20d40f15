//! Draws the state. Each panel has a file.

mod adding;
mod cell;
mod cell_text;
mod client_picker;
mod columns;
mod comparison;
mod figures;
mod footer;
mod matrix;
mod servers;
mod strip;
mod table;
mod title;
mod traffic;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::app::App;
use super::entry::Entry;
use super::mouse::Targets;
use super::page::Topic;
use super::pager::Pager;
use super::progress::Progress;
use super::screen::Screen;
use super::{pages, theme};
use crate::text::{clip, width};
use adding::AddingView;
use cell::CellView;
use comparison::ComparisonView;
use matrix::MatrixView;

pub use figures::Figure;

const SMALLEST: (u16, u16) = (30, 8);

impl App {
    pub fn draw(&mut self, frame: &mut Frame) {
        self.refresh();
        self.progress = Progress::after(self.progress.take(), &self.session.run);
        self.targets = Targets::default();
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
        title::draw(frame, title, self, spinner);
        if self.topic() == Some(Topic::Help) {
            let help = pages::help(self.screen.context(), |action| self.is_useful(action), body);
            if let Some(page) = &mut self.page {
                page.pager.document = help;
            }
        }
        let run = &self.session.run;
        let query = self.query.as_ref();
        let targets = &mut self.targets;
        if let Some(adding) = &mut self.adding {
            let view = AddingView {
                spinner,
                is_welcome: run.rows.is_empty(),
                warns_of_probing: !self.has_added,
            };
            view.draw(frame, body, adding);
            return footer::draw_hints(frame, footer, view.hints(adding));
        }
        let compared = ComparisonView {
            run,
            verdicts: &self.verdicts,
            records: &self.records,
            column: self.grid.column,
            spinner,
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
            (None, Screen::Traffic(list)) => traffic::draw_list(frame, body, run, list, targets),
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
                .draw(frame, body, targets);
            }
            (None, Screen::Cell(open)) => CellView { run, query }.draw(frame, body, open, targets),
            (None, Screen::Comparison(comparison)) => {
                compared.draw_table(frame, body, comparison, targets)
            }
            (None, Screen::Aligned(aligned)) => {
                compared.draw_aligned(frame, body, aligned, query, targets)
            }
        }
        notice.draw(frame, notice_area, &[], None);
        footer::draw(frame, footer, self);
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
