//! The few lines under the matrix that explain the chosen cell and conclude its row.

use ratatui::Frame;
use ratatui::layout::Rect;

use super::{headed, rule};
use crate::diagnose::clients::profile;
use crate::model::Support;
use crate::report::explanation::Label;
use crate::report::standing::Outlook;
use crate::report::summary::side_at_fault;
use crate::text::{clip, list};
use crate::tui::app::{App, Cursor};
use crate::tui::document::{Entry, GUTTER};
use crate::tui::pager::Pager;
use crate::tui::{pages, theme};

impl App {
    pub(super) fn draw_strip(&self, frame: &mut Frame, area: Rect) {
        let (run, [heading, body]) = (&self.session.run, headed(area));
        let (title, entries) = match (self.grid.cursor, self.row()) {
            (Cursor::Server(index), _) => {
                let side =
                    side_at_fault(run).map(|(_, sentence)| Entry::field("Which side", sentence));
                (
                    run.servers[index].name.clone(),
                    pages::server_summary(&run.servers[index])
                        .into_iter()
                        .chain(side)
                        .collect(),
                )
            }
            (_, Some(index)) => {
                let row = &run.rows[index];
                (
                    format!(
                        "{} · {} · {} · {}",
                        row.name, row.model, row.dialect, row.cells[self.grid.column].check
                    ),
                    self.strip(index, body),
                )
            }
            _ => return,
        };
        let grid = &self.grid;
        let last = grid.order.len().min(grid.scroll + grid.height);
        let shown = if grid.order.len() > grid.height {
            format!("{}–{last} of {}", grid.scroll + 1, grid.order.len())
        } else {
            String::new()
        };
        rule(frame, heading, &title, theme::STRONG, &shown);
        Pager::new(entries).draw(frame, body, &[], None);
    }

    fn strip(&self, index: usize, area: Rect) -> Vec<Entry<'static>> {
        let (row, standing) = (&self.session.run.rows[index], &self.standings.rows[index]);
        let cell = &row.cells[self.grid.column];
        let mut entries = match cell.finding() {
            Some(finding) => vec![
                pages::headline(finding),
                Entry::field(Label::Observed, finding.message.clone()),
                Entry::field(Label::Remedy, finding.remedy.clone()),
            ],
            None => vec![pages::expectation(&cell.check, cell.status())],
        };
        if standing.outlook != Outlook::Pending {
            // The reason is not given twice.
            let said = cell
                .finding()
                .and_then(|finding| standing.conclusion.split_once(&finding.title));
            entries.push(Entry::field(
                "This relay",
                said.map_or(&*standing.conclusion, |(verdict, _)| verdict)
                    .to_owned(),
            ));
            let with = |wanted| {
                list(
                    standing
                        .clients
                        .iter()
                        .filter(|(_, verdict)| verdict.0 == wanted)
                        .map(|(&client, _)| &profile(client).name),
                )
            };
            let groups = [
                Support::Breaks,
                Support::Degraded,
                Support::Works,
                Support::NotTested,
            ]
            .map(|support| (support, with(support)));
            let groups = groups
                .iter()
                .filter(|(_, names)| !names.is_empty())
                .map(|(support, names)| format!("{support}: {names}"));
            let is_basic = !standing.shape_tested
                && standing
                    .clients
                    .values()
                    .any(|verdict| verdict.0 == Support::Works);
            let caveat =
                is_basic.then(|| "basic tools only, not the agent's own request shape".into());
            entries.push(Entry::field(
                Label::Clients,
                groups.chain(caveat).collect::<Vec<_>>().join("; "),
            ));
        }

        // Short of room, the relay's own words and the remedy give way; the open cell has them whole.
        let width = usize::from(area.width);
        for (label, rows) in [
            (Label::Observed, 2),
            (Label::Remedy, 1),
            (Label::Observed, 1),
            (Label::Clients, 1),
            (Label::Remedy, 0),
        ] {
            let is_cramped = entries
                .iter()
                .map(|entry| entry.rows(width).len())
                .sum::<usize>()
                > area.height.into();
            let found = entries.iter().position(|entry| {
                entry
                    .label
                    .as_ref()
                    .is_some_and(|(own, _)| *own == label.to_string())
            });
            match found.filter(|_| is_cramped) {
                Some(index) if rows == 0 => _ = entries.remove(index),
                Some(index) => {
                    entries[index].text = clip(
                        &entries[index].text,
                        (rows * width.saturating_sub(GUTTER)).saturating_sub(8 * (rows - 1)),
                    )
                    .into()
                }
                None => {}
            }
        }
        entries
    }
}
