//! The last line: key hints, or what is being typed.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::checks::Suite;
use crate::text::{clip_start, visible, width};
use crate::tui::app::{App, Topic};
use crate::tui::keymap::{self, Action, Context};
use crate::tui::theme;

const GAP: &str = "  ";

impl App {
    pub(super) fn draw_footer(&self, frame: &mut Frame, area: Rect) {
        if let Some(input) = &self.prompt {
            let label = if self.context() == Context::Matrix {
                "Filter: "
            } else {
                "Search: "
            };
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
            return frame.set_cursor_position((area.x + column as u16, area.y));
        }
        let hints = match self.topic() {
            Some(Topic::Question(suite)) => {
                let mut hints = vec![("y".into(), "yes, start"), ("n".into(), "no")];
                if suite == Suite::Mcp {
                    hints.push(("Tab".into(), "show the arguments whole"));
                }
                hints
            }
            _ => self.hints(area.width.into()),
        };
        let spans = hints.into_iter().flat_map(|(key, hint)| {
            [
                Span::styled(key, theme::KEY),
                Span::styled(format!(" {hint}{GAP}"), theme::FAINT),
            ]
        });
        frame.render_widget(Line::from_iter(spans), area);
    }

    /// As many as fit, and always the ways to help and out.
    fn hints(&self, room: usize) -> Vec<(String, &'static str)> {
        let has_problem = self
            .cell()
            .and_then(|cell| cell.status())
            .is_some_and(crate::model::Status::is_problem);
        let is_useful = |action| match action {
            Action::BugReport | Action::Offending => has_problem,
            Action::Rerun | Action::RerunRow | Action::Repeat | Action::FullSuite | Action::Mcp => {
                self.session.is_live()
            }
            _ => true,
        };
        let bindings =
            keymap::in_context(self.context()).filter(|binding| is_useful(binding.action));
        let mut hints: Vec<_> = bindings
            .filter_map(|binding| Some((binding.key(), binding.hint?)))
            .collect();
        let needed = |hints: &[(String, &str)]| {
            hints
                .iter()
                .map(|(key, hint)| width(key) + 1 + hint.len() + GAP.len())
                .sum::<usize>()
        };
        while hints.len() > 2 && needed(&hints) > room + GAP.len() {
            hints.remove(hints.len() - 3);
        }
        hints
    }
}
