//! The list of clients, with how many rows work for each.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::matrix::MatrixView;
use super::{headed, rule};
use crate::clients::profile;
use crate::model::{Client, Support};
use crate::text::{fit, list};
use crate::tui::grid::client_choices;
use crate::tui::mouse::{Target, Targets};
use crate::tui::theme;

const NAME: usize = 16;

impl MatrixView<'_> {
    pub(super) fn draw_client_picker(&self, frame: &mut Frame, area: Rect, targets: &mut Targets) {
        let [heading, body] = headed(area);
        rule(frame, heading, "Which client do you use?", theme::KEY, "");
        let choices = client_choices();
        let chosen = self.grid.client_line();
        let shown = choices
            .iter()
            .copied()
            .skip((chosen + 1).saturating_sub(body.height.into()));
        targets.add_lines(body, shown.clone().map(Target::Client));
        let lines: Vec<_> = shown.map(|client| self.client_line(client)).collect();
        frame.render_widget(Paragraph::new(lines), body);
    }

    fn client_line(&self, client: Option<Client>) -> Line<'static> {
        let is_chosen = client == self.grid.client;
        let name = client.map_or("Any client", |client| &profile(client).name);
        Line::from_iter([
            Span::styled(if is_chosen { "› " } else { "  " }, theme::KEY),
            Span::styled(
                fit(name, NAME),
                if is_chosen {
                    theme::SELECTED
                } else {
                    theme::PLAIN
                },
            ),
            Span::raw("  "),
            Span::styled(
                client.map_or("all rows".into(), |client| self.tally(client)),
                theme::FAINT,
            ),
        ])
    }

    /// As in "works: 2, broken: 1".
    fn tally(&self, client: Client) -> String {
        let rows_with = |support| {
            let verdicts = self
                .verdicts
                .iter()
                .filter_map(|verdict| verdict.clients.get(&client));
            let rows = verdicts
                .filter(|verdict| verdict.support == support)
                .count();
            (rows > 0).then(|| format!("{support}: {rows}"))
        };
        let supports = [
            Support::Works,
            Support::Degraded,
            Support::Breaks,
            Support::NotTested,
        ];
        match list(supports.into_iter().filter_map(rows_with)) {
            none if none.is_empty() => {
                format!("no row has its API ({})", list(&profile(client).dialects))
            }
            tally => tally,
        }
    }
}
