//! A watch: the list of a row's exchanges, and what shows before any has come.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::{headed, rule};
use crate::engine::Watch;
use crate::model::{Attempt, Run, Status};
use crate::text::{duration, fit, list};
use crate::tui::document::Spot;
use crate::tui::entry::Entry;
use crate::tui::exchange_list::{ExchangeList, label};
use crate::tui::keymap::{Action, key_of};
use crate::tui::mouse::{Target, Targets};
use crate::tui::pager::Pager;
use crate::tui::{pages, theme};
use crate::wording;

const LABEL: usize = 24;

pub fn draw_list(
    frame: &mut Frame,
    area: Rect,
    run: &Run,
    list: &mut ExchangeList,
    targets: &mut Targets,
) {
    let row = &run[list.row];
    let cell = &row.cells[0];
    let figures = row
        .traffic()
        .map(|traffic| Entry::prose(wording::traffic(traffic), theme::PLAIN));
    let mut figures = Pager::new(Vec::from_iter(figures));
    let heights = [1, figures.rows_needed(area.width, 3) + 1].map(Constraint::Length);
    let [heading, top, rest] =
        Layout::vertical(heights.into_iter().chain([Constraint::Fill(1)])).areas(area);
    let sent = row
        .traffic()
        .map_or(0, |traffic| traffic.exchanges() + traffic.set_aside);
    let remark = if cell.attempts.len() < sent {
        format!(
            "the latest, and the first of each fault: {} of {sent}",
            cell.attempts.len()
        )
    } else {
        String::new()
    };
    rule(
        frame,
        heading,
        &wording::row_title(row),
        theme::STRONG,
        &remark,
    );
    figures.draw(frame, top, &[], None);

    let [columns, body] = headed(rest);
    let names = format!(
        "  {}{}{}  Calls, or what is wrong",
        fit("Request", LABEL + 2),
        " 1st tok",
        "   Total"
    );
    frame.render_widget(Line::styled(names, theme::STRONG), columns);
    list.height = body.height.into();
    let chosen = cell.attempts.len().saturating_sub(1 + list.place(cell));
    let latest_first = cell.attempts.iter().rev().enumerate();
    let shown = latest_first
        .skip((chosen + 1).saturating_sub(list.height))
        .take(list.height);
    let places = shown
        .clone()
        .map(|(index, _)| cell.attempts.len() - 1 - index);
    targets.add_lines(body, places.map(Target::Exchange));
    let lines = shown.map(|(index, attempt)| line(attempt, index == chosen, area.width.into()));
    frame.render_widget(Paragraph::new(lines.collect::<Vec<_>>()), body);
}

fn line(attempt: &Attempt, is_chosen: bool, room: usize) -> Line<'static> {
    let exchange = attempt.exchanges.first();
    let time = |ms: Option<u32>| format!("{:>8}", ms.map_or("–".into(), duration));
    let times = time(exchange.and_then(|each| each.first_token_ms))
        + &time(exchange.and_then(|each| each.total_ms));
    let calls = list(
        exchange
            .iter()
            .flat_map(|each| &each.calls)
            .map(|call| &call.name),
    );
    let (what, style) = match attempt.finding() {
        Some(first) => (first.title.clone(), theme::status(attempt.status)),
        None if calls.is_empty() => ("an answer".into(), theme::FAINT),
        None => (calls, theme::PLAIN),
    };
    let name = fit(
        &format!(
            "{} {}",
            attempt.status.map_or(' ', Status::glyph),
            label(attempt)
        ),
        LABEL + 2,
    );
    let mark = if is_chosen {
        theme::SELECTED
    } else {
        theme::PLAIN
    };
    Line::from_iter([
        Span::styled(if is_chosen { "› " } else { "  " }, theme::KEY),
        Span::styled(name, theme::status(attempt.status).patch(mark)),
        Span::styled(times, theme::FAINT),
        Span::styled(
            format!("  {}", fit(&what, room.saturating_sub(LABEL + 22))),
            style,
        ),
    ])
}

pub fn draw_waiting(frame: &mut Frame, area: Rect, watch: &Watch, chosen: usize) {
    let advice = format!(
        "No traffic yet. Start a client with one of these lines, in another terminal; {} copies the chosen one.",
        key_of(Action::Copy)
    );
    let mut advice = Pager::new(vec![
        Entry::blank(),
        Entry::prose(advice, theme::ACCENT),
        Entry::blank(),
    ]);
    let heights = [
        Constraint::Length(advice.rows_needed(area.width, 4)),
        Constraint::Fill(1),
    ];
    let [top, body] = Layout::vertical(heights).areas(area);
    advice.draw(frame, top, &[], None);
    let mut lines = Pager::new(pages::invitations(&watch.invitations, Some(chosen)));
    // Each has a title, a line and a blank. The one before the chosen one stays in sight.
    lines.show(Spot {
        section: 0,
        entry: 3 * chosen.saturating_sub(1),
    });
    lines.draw(frame, body, &[], None);
}
