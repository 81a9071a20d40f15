//! The few lines under the matrix that explain the chosen cell and conclude its row.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use super::matrix::{CHANGED, MatrixView};
use super::{headed, rule};
use crate::clients::profile;
use crate::diagnose::{Class, catalogue};
use crate::model::{Row, RowId, Support};
use crate::text::{clip, list};
use crate::tui::chunks::ChunkView;
use crate::tui::entry::{Entry, GUTTER};
use crate::tui::grid::Cursor;
use crate::tui::keymap::{Action, key_of};
use crate::tui::pager::Pager;
use crate::tui::{pages, theme};
use crate::verdict::{Outlook, RowVerdict, Sides};
use crate::wording::{self, Label};

const SMALLEST_PREVIEW: u16 = 10;

impl MatrixView<'_> {
    pub(super) fn draw_strip(&self, frame: &mut Frame, area: Rect) {
        let run = self.run;
        let [heading, body] = headed(area);
        let (title, entries) = match (self.grid.cursor, self.grid.row()) {
            (Cursor::Server(index), _) => {
                let side =
                    Sides::of(run).map(|sides| Entry::field("Which side", wording::sides(&sides)));
                (
                    run.servers[index].name.clone(),
                    pages::server_summary(&run.servers[index])
                        .into_iter()
                        .chain(side)
                        .collect(),
                )
            }
            (_, Some(id)) => {
                let row = &run[id];
                if self.grid.shows_ranking {
                    (wording::row_title(row), self.standing(id))
                } else {
                    (
                        wording::cell_title(row, &run.checks[self.grid.column]),
                        self.strip(id, body),
                    )
                }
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
        let mut words = Pager::new(entries);
        let heights = [words.rows_needed(body.width, body.height), 1].map(Constraint::Length);
        let [top, _, rest] =
            Layout::vertical(heights.into_iter().chain([Constraint::Fill(1)])).areas(body);
        words.draw(frame, top, &[], None);
        if rest.height >= SMALLEST_PREVIEW && !self.grid.shows_ranking {
            self.draw_preview(frame, rest);
        }
    }

    /// The request that decided the chosen cell, at its offending chunk.
    fn draw_preview(&self, frame: &mut Frame, area: Rect) {
        let Some(row) = self.grid.row().map(|row| &self.run[row]) else {
            return;
        };
        let Some(attempt) = row.cells[self.grid.column].deciding() else {
            return;
        };
        let request = attempt.telling_exchange();
        let Some(exchange) = attempt.exchanges.get(request) else {
            return;
        };
        let [heading, body] = headed(area);
        let remark = format!("{} opens it", key_of(Action::Open));
        rule(
            frame,
            heading,
            &wording::exchange_title(request, exchange),
            theme::STRONG,
            &remark,
        );
        let mut evidence = Pager::new(pages::evidence(
            attempt,
            request,
            row.dialect,
            ChunkView::default(),
        ));
        evidence.show_offending();
        evidence.is_following = exchange.total_ms.is_none();
        evidence.draw(frame, body, &exchange.chunks, None);
    }

    fn standing(&self, row: RowId) -> Vec<Entry<'static>> {
        let verdict = &self.verdicts[row];
        let standing = self.grid.standings[row.number()];
        let reason = wording::rank_reason(self.run, self.verdicts, standing, self.grid.client);
        let sample = format!(
            "{}. {} adds an attempt.",
            wording::sample(verdict.sample),
            key_of(Action::Repeat)
        );
        vec![
            Entry::field(format!("Rank {}", standing.rank), reason.sentence),
            Entry::field("Based on", sample),
            Entry::field("Times", wording::speed(verdict.speed)),
            Entry::field(Label::Clients, clients(verdict)),
        ]
    }

    fn strip(&self, row: RowId, area: Rect) -> Vec<Entry<'static>> {
        let verdict = &self.verdicts[row];
        let cell = &self.run[row].cells[self.grid.column];
        let hint = self.verdicts.hint(self.run, row, self.grid.column);
        // Each with the label under which it may have to give way.
        let mut lines = match cell.finding() {
            Some(finding) => vec![
                (None, pages::headline(finding)),
                (
                    Some(Label::Observed),
                    Entry::field(Label::Observed, finding.message.clone()),
                ),
                (
                    Some(Label::Remedy),
                    Entry::field(Label::Remedy, wording::remedy(finding, hint)),
                ),
            ],
            None => vec![(None, pages::expectation(&cell.check, cell.status()))],
        };
        if let Some(traffic) = &cell.traffic {
            lines.push((None, Entry::field("Traffic", wording::traffic(traffic))));
        } else if let Some(note) = cell.findings().next().filter(|_| cell.finding().is_none()) {
            lines.push((
                Some(Label::Observed),
                Entry::field("Note", note.message.clone()),
            ));
        }
        if self.can_add && names_unknown_model(&self.run[row]) {
            let offer = format!(
                "Press {} to pick from the relay's own list of models.",
                key_of(Action::PickModel)
            );
            lines.insert(1, (None, Entry::prose(offer, theme::ACCENT)));
        }
        let record = self.records.get(&self.run[row]);
        if let Some((before, when)) = record.and_then(|record| record.before(cell)) {
            let was = format!(
                "{}, on {}.",
                wording::state(before),
                when.strftime("%Y-%m-%d %H:%M UTC")
            );
            lines.push((None, Entry::field(format!("{CHANGED} Was"), was)));
        }
        if verdict.outlook() != Outlook::Pending {
            // The reason is not given twice.
            let cause = verdict.conclusion.cause().map(|cause| &cause.code);
            let is_reason_shown =
                cause.is_some() && cause == cell.finding().map(|finding| &finding.code);
            let words = if is_reason_shown {
                wording::headline
            } else {
                wording::conclusion
            };
            lines.push((None, Entry::field("This relay", words(&verdict.conclusion))));
            lines.push((
                Some(Label::Clients),
                Entry::field(Label::Clients, clients(verdict)),
            ));
            if self.grid.client.is_none()
                && self.scheduler.is_some()
                && verdict.lacks_client_shape()
            {
                let offer = format!(
                    "Using an agent CLI? Press {} to choose and test it.",
                    key_of(Action::Client)
                );
                lines.push((None, Entry::prose(offer, theme::ACCENT)));
            }
        }

        lines.extend(record.map(|record| (None, Entry::field("Record", wording::record(record)))));

        // Short of room, the relay's own words and the remedy give way; the open cell has them whole.
        let width = usize::from(area.width);
        let cuts = [
            (Label::Observed, 2),
            (Label::Remedy, 1),
            (Label::Observed, 1),
            (Label::Clients, 1),
            (Label::Remedy, 0),
        ];
        for (label, rows) in cuts {
            if lines
                .iter()
                .map(|(_, entry)| entry.rows(width).len())
                .sum::<usize>()
                <= area.height.into()
            {
                break;
            }
            let Some(index) = lines.iter().position(|(own, _)| *own == Some(label)) else {
                continue;
            };
            if rows == 0 {
                lines.remove(index);
            } else {
                // Wrapping between words leaves some of each row but the last unused.
                let room = (rows * width.saturating_sub(GUTTER)).saturating_sub(8 * (rows - 1));
                let entry = &mut lines[index].1;
                entry.text = clip(&entry.text, room).into();
            }
        }
        lines.into_iter().map(|(_, entry)| entry).collect()
    }
}

fn names_unknown_model(row: &Row) -> bool {
    // The catalogue is parsed on first use, which a first frame with no findings is spared.
    let findings = row.cells.iter().filter_map(|cell| cell.finding());
    let mut causes = findings.filter_map(|finding| catalogue().get(&finding.code));
    causes.any(|entry| entry.class == Class::Model)
}

/// As in "broken: Codex; works: OpenAI SDK".
fn clients(verdict: &RowVerdict) -> String {
    let mut groups = Vec::new();
    for support in [
        Support::Breaks,
        Support::Degraded,
        Support::Works,
        Support::NotTested,
    ] {
        let clients = verdict
            .clients
            .iter()
            .filter(|(_, each)| each.support == support);
        let names = list(clients.map(|(&client, _)| &profile(client).name));
        if !names.is_empty() {
            groups.push(format!("{support}: {names}"));
        }
    }
    groups.join("; ")
}
