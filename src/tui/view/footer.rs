//! The last line: key hints, or what is being typed.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use tui_input::Input;

use crate::model::{Cell, Status};
use crate::text::{clip_start, visible, width};
use crate::tui::app::App;
use crate::tui::chunks::Form;
use crate::tui::keymap::{self, Action, Context};
use crate::tui::offer::Offer;
use crate::tui::page::Topic;
use crate::tui::screen::Screen;
use crate::tui::theme;

const GAP: usize = 2;
/// The matrix's hints close up before there are fewer than this: the main keys, help and quit.
const FEWEST_HINTS: usize = 9;

pub fn draw(frame: &mut Frame, area: Rect, app: &App) {
    if let Some(input) = &app.prompt {
        let label = if app.context() == Context::Matrix {
            "Filter: "
        } else {
            "Search: "
        };
        return draw_prompt(frame, area, label, input);
    }
    let hints = match app.topic() {
        Some(Topic::Question(offer)) => answers(offer),
        _ if app.grid.picker.is_some() => {
            let hints = [("↑ ↓", "choose"), ("Enter", "done"), ("Esc", "cancel")];
            hints.map(|(key, hint)| (key.into(), hint)).into()
        }
        _ => hints(app, area.width.into()),
    };
    draw_hints(frame, area, hints);
}

pub fn draw_hints(frame: &mut Frame, area: Rect, hints: Vec<(impl Into<String>, &str)>) {
    let hints: Vec<_> = hints
        .into_iter()
        .map(|(key, hint)| (key.into(), hint))
        .collect();
    let gap = if needed(&hints, GAP) <= area.width.into() {
        GAP
    } else {
        1
    };
    let spans = hints.into_iter().flat_map(|(key, hint)| {
        [
            Span::styled(key, theme::KEY),
            Span::styled(format!(" {hint}{}", " ".repeat(gap)), theme::FAINT),
        ]
    });
    frame.render_widget(Line::from_iter(spans), area);
}

pub fn draw_prompt(frame: &mut Frame, area: Rect, label: &str, input: &Input) {
    let typed = input.value();
    let cursor = typed
        .char_indices()
        .nth(input.cursor())
        .map_or(typed.len(), |(at, _)| at);
    let before = clip_start(
        &typed[..cursor],
        usize::from(area.width).saturating_sub(label.len() + 1),
    );
    let column = label.len() + width(&before);
    let spans = [
        Span::styled(label, theme::KEY),
        Span::raw(before),
        Span::raw(visible(&typed[cursor..])),
    ];
    frame.render_widget(Line::from_iter(spans), area);
    frame.set_cursor_position((area.x + column as u16, area.y));
}

fn answers(offer: Offer) -> Vec<(String, &'static str)> {
    let mut answers = vec![("y".into(), "yes, start"), ("n".into(), "no")];
    if offer == Offer::Mcp {
        answers.push(("Tab".into(), "show the arguments whole"));
    }
    answers
}

/// As many as fit, and always the ways to help and out.
fn hints(app: &App, room: usize) -> Vec<(String, &'static str)> {
    let has_problem = app
        .cell()
        .and_then(Cell::status)
        .is_some_and(Status::is_problem);
    let awaits_traffic = app.context() == Context::Matrix
        && app.session.watch.is_some()
        && app.session.run.rows.is_empty();
    let is_useful = |action: Action| match action {
        _ if awaits_traffic => matches!(action, Action::Copy | Action::Help | Action::Quit),
        Action::BugReport | Action::Offending => has_problem,
        Action::Ranking | Action::Client => app.session.watch.is_none(),
        Action::Fold => matches!(&app.screen, Screen::Cell(open) if open.form() == Form::Json),
        _ => app.is_useful(action),
    };
    let bindings = keymap::in_context(app.context()).filter(|binding| is_useful(binding.action));
    let mut hints: Vec<_> = bindings
        .filter_map(|binding| match binding.action {
            Action::Ranking if app.grid.shows_ranking => Some((binding.key(), "checks")),
            _ => Some((binding.key(), binding.hint?)),
        })
        .collect();
    let is_matrix = app.context() == Context::Matrix;
    let gap = |hints: usize| {
        if is_matrix && hints <= FEWEST_HINTS {
            1
        } else {
            GAP
        }
    };
    while hints.len() > 2 && needed(&hints, gap(hints.len())) > room {
        hints.remove(hints.len() - 3);
    }
    hints
}

fn needed(hints: &[(String, &str)], gap: usize) -> usize {
    let widths = hints
        .iter()
        .map(|(key, hint)| width(key) + 1 + hint.len() + gap);
    widths.sum::<usize>().saturating_sub(gap)
}
