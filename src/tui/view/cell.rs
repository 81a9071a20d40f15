//! An open cell: its explanation, the list of its requests, and the evidence of one of them.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use regex::Regex;

use super::{headed, rule};
use crate::model::{Attempt, Exchange, Role, Run, Status};
use crate::text::{duration, fit};
use crate::tui::keymap::{Action, key_of};
use crate::tui::mouse::{Target, Targets};
use crate::tui::open_cell::{OpenCell, Pane};
use crate::tui::theme;
use crate::wording::{cell_text, cell_title, role};

const SIDE_BY_SIDE_FROM: u16 = 140;

pub struct CellView<'a> {
    pub run: &'a Run,
    pub query: Option<&'a Regex>,
}

impl CellView<'_> {
    pub fn draw(&self, frame: &mut Frame, area: Rect, open: &mut OpenCell, targets: &mut Targets) {
        let attempt = open.attempt(self.run);
        let [explanation, requests, evidence] = areas(area, open, attempt);
        let focus = open.pane;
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
        targets.add(body, Target::Pane(Pane::Explanation));

        if let Some(attempt) = attempt {
            draw_requests(frame, requests, attempt, open.request, targets);
        }

        let [heading, body] = headed(evidence);
        let has_more = open
            .evidence
            .draw(frame, body, open.chunks(self.run), self.query);
        let state = if open.evidence.is_following
            && attempt.is_some_and(|attempt| attempt.status.is_none())
        {
            "following"
        } else if has_more {
            "more ↓"
        } else {
            "end"
        };
        let title = format!("Request {}, {}", open.request + 1, open.form());
        rule(frame, heading, &title, style(Pane::Evidence), state);
        targets.add(body, Target::Pane(Pane::Evidence));
    }

    fn title(&self, open: &OpenCell) -> String {
        let row = &self.run[open.row];
        let cell = &row.cells[open.column];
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
        let tally = (cell.tries() > 1).then(|| format!(" · {}", cell_text(cell)));
        format!(
            "{}{attempt}{}",
            cell_title(row, &cell.check),
            tally.unwrap_or_default()
        )
    }
}

/// For the explanation, the list and the evidence. One request needs no list.
fn areas(area: Rect, open: &OpenCell, attempt: Option<&Attempt>) -> [Rect; 3] {
    let requests = attempt.map_or(0, |attempt| attempt.exchanges.len());
    let list = |most: u16| {
        if requests > 1 {
            1 + most.min(requests.min(1_000) as u16)
        } else {
            0
        }
    };
    if area.width >= SIDE_BY_SIDE_FROM {
        let [left, evidence] =
            Layout::horizontal([Constraint::Percentage(38), Constraint::Fill(1)])
                .spacing(3)
                .areas(area);
        let list = list(area.height / 3);
        let rows = open
            .explanation
            .rows_needed(left.width, area.height.saturating_sub(list + 2));
        let [explanation, requests] =
            Layout::vertical([rows + 2, list].map(Constraint::Length)).areas(left);
        return [explanation, requests, evidence];
    }
    let list = list(area.height / 7);
    let most = match open.pane {
        Pane::Evidence => area.height * 2 / 5,
        Pane::Explanation => area.height.saturating_sub(list + 4),
    };
    let rows = open.explanation.rows_needed(area.width, most);
    Layout::vertical([
        Constraint::Length(rows + 1),
        Constraint::Length(list),
        Constraint::Fill(1),
    ])
    .areas(area)
}

fn draw_requests(
    frame: &mut Frame,
    area: Rect,
    attempt: &Attempt,
    chosen: usize,
    targets: &mut Targets,
) {
    if area.is_empty() {
        return;
    }
    let [heading, body] = headed(area);
    let requests = attempt.exchanges.len();
    let keys = format!(
        "{} and {} choose",
        key_of(Action::PreviousRequest),
        key_of(Action::NextRequest)
    );
    rule(
        frame,
        heading,
        &format!("{requests} requests"),
        theme::STRONG,
        &keys,
    );
    let height = usize::from(body.height);
    let first = chosen
        .saturating_sub(height / 2)
        .min(requests.saturating_sub(height));
    let shown = (first..requests).take(height);
    targets.add_lines(body, shown.clone().map(Target::Request));
    let lines = shown.map(|index| request_line(attempt, index, index == chosen, body.width.into()));
    frame.render_widget(Paragraph::new(lines.collect::<Vec<_>>()), body);
}

fn request_line(attempt: &Attempt, index: usize, is_chosen: bool, room: usize) -> Line<'static> {
    let exchange = &attempt.exchanges[index];
    let own = exchange
        .findings
        .first()
        .filter(|finding| finding.status.is_problem());
    let status = attempt
        .finding_in(index)
        .or(own)
        .map_or(Status::Pass, |finding| finding.status);
    // Whether an extra test worked is for the explanation to say.
    let (glyph, style) = match exchange.role {
        _ if exchange.total_ms.is_none() => ('…', theme::ACCENT),
        Role::Test => (status.glyph(), theme::status(Some(status))),
        Role::Retried if own.is_some() => (status.glyph(), theme::FAINT),
        Role::Control | Role::Retried => ('·', theme::FAINT),
    };
    let facts = facts(exchange);
    let role = role(exchange.role).map_or(String::new(), |role| format!("{role}: "));
    let label = fit(
        &format!("{role}{}", exchange.label),
        room.saturating_sub(facts.len() + 7).min(60),
    );
    Line::from_iter([
        Span::styled(if is_chosen { "›" } else { " " }, theme::KEY),
        Span::styled(format!("{:>2} ", index + 1), theme::FAINT),
        Span::styled(format!("{glyph} "), style),
        Span::styled(
            label,
            if is_chosen {
                theme::STRONG
            } else {
                theme::PLAIN
            },
        ),
        Span::styled(facts, theme::FAINT),
    ])
}

fn facts(exchange: &Exchange) -> String {
    let status = exchange.status.map(|status| format!("HTTP {status}"));
    let time = exchange.total_ms.map(duration);
    format!(
        " {:>8} {:>5}",
        status.unwrap_or_default(),
        time.unwrap_or_default()
    )
}
