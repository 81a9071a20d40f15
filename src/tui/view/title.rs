//! The first line: where the rows are from, and how far the run has come.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::text::{clip_start, count, width};
use crate::tui::app::App;
use crate::tui::progress::{Progress, rate_limit_wait};
use crate::tui::theme;

const NAME: &str = "relaygrid  ";

pub fn draw(frame: &mut Frame, area: Rect, app: &App, spinner: char) {
    let run = &app.session.run;
    let in_flight = app
        .session
        .watch
        .as_ref()
        .map_or(0, |watch| watch.in_flight());
    let (state, style) = match &app.progress {
        Some(progress) => (
            format!("{spinner} {}", running(progress, app)),
            theme::ACCENT,
        ),
        None if in_flight > 0 => (format!("{spinner} {in_flight} in flight"), theme::ACCENT),
        None => (count(run.rows.len(), "row"), theme::FAINT),
    };
    let requests = format!(" · {}", count(run.requests(), "request"));
    let room =
        usize::from(area.width).saturating_sub(width(&state) + width(&requests) + NAME.len() + 2);
    let facts = [
        Span::styled(state, style),
        Span::styled(requests, theme::FAINT),
    ];
    frame.render_widget(Line::from_iter(facts).right_aligned(), area);
    // The end of a path says more than its start.
    let source = [
        Span::styled(NAME, theme::KEY),
        Span::raw(clip_start(&app.source, room)),
    ];
    frame.render_widget(Line::from_iter(source), area);
}

fn running(progress: &Progress, app: &App) -> String {
    let done = format!(
        "running, {} of {} done",
        progress.finished_cells, progress.cells
    );
    let left = progress.time_left().map(|time| time.as_secs() + 1);
    match (rate_limit_wait(app.session.run.cells()), left) {
        (Some(seconds), _) => format!("{done}, rate limit: {seconds}s"),
        (None, Some(seconds @ ..100)) => format!("{done}, about {seconds}s left"),
        (None, Some(seconds)) => format!("{done}, about {} min left", seconds.div_ceil(60)),
        (None, None) => done,
    }
}
