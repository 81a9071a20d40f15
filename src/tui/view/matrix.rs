//! The first view: relays by checks, or relays by rank and speed.

use super::columns::{Columns, Naming};
use super::table::MARGIN;
use crate::clients::profile;
use crate::engine::Scheduler;
use crate::model::{Client, Run};
use crate::text::list;
use crate::tui::entry::Entry;
use crate::tui::grid::{Grid, Sort, client_choices};
use crate::tui::keymap::{Action, key_of};
use crate::tui::mouse::Targets;
use crate::tui::offer::Offer;
use crate::tui::pager::Pager;
use crate::tui::theme;
use crate::verdict::record::Records;
use crate::verdict::{Best, Verdicts};
use crate::wording::{self, RANK_RULE};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

/// The strip's rule and the lines that it always gets.
const STRIP: u16 = 7;
/// Stands before a cell that differs from the previous run.
pub(super) const CHANGED: char = 'Δ';

/// All that the matrix and the panels under it are drawn from. Drawing scrolls the grid, and changes no more.
pub struct MatrixView<'a> {
    pub run: &'a Run,
    pub scheduler: Option<&'a Scheduler>,
    pub verdicts: &'a Verdicts,
    pub records: &'a Records,
    pub can_add: bool,
    pub grid: &'a mut Grid,
    pub spinner: char,
}

impl MatrixView<'_> {
    pub fn draw(&mut self, frame: &mut Frame, area: Rect, targets: &mut Targets) {
        let columns = Columns::of(
            self.run,
            self.grid,
            !self.records.is_empty(),
            usize::from(area.width) - MARGIN,
        );
        let mut banner = Pager::new(self.banner(&columns));
        let banner_height = banner.rows_needed(area.width, area.height / 3);
        let (servers, strip) = match self.grid.picker {
            Some(_) => (0, (client_choices().len() as u16 + 1).min(area.height / 2)),
            None => (
                self.servers_height(area.height / 3),
                STRIP.min(area.height / 3),
            ),
        };
        let room = area.height.saturating_sub(banner_height + servers + strip);
        let wanted = self.table_height(&columns);
        let air = u16::from(room >= wanted.saturating_add(4));
        let heights = [
            air,
            banner_height,
            air.min(banner_height),
            wanted.min(room),
            air,
            servers + air.min(servers),
        ]
        .map(Constraint::Length);
        let [_, banner_area, _, table, _, servers, strip] =
            Layout::vertical(heights.into_iter().chain([Constraint::Fill(1)])).areas(area);
        banner.draw(frame, banner_area, &[], None);
        self.draw_table(frame, table, &columns, targets);
        if self.grid.picker.is_some() {
            return self.draw_client_picker(frame, strip, targets);
        }
        self.draw_servers(frame, servers, targets);
        self.draw_strip(frame, strip);
    }

    /// Says how the rows are chosen and ordered, when that is not simply the config's way.
    fn banner(&self, columns: &Columns) -> Vec<Entry<'static>> {
        let grid = &self.grid;
        let mut entries = grid
            .client
            .map(|client| self.client_banner(client))
            .unwrap_or_default();
        match grid.sort() {
            Sort::Config => {}
            Sort::Rank if grid.client.is_some() && !grid.shows_ranking => {}
            Sort::Rank => entries.push(Entry::prose(RANK_RULE, theme::FAINT)),
            sort => entries.push(Entry::prose(format!("Sorted by {sort}."), theme::FAINT)),
        }
        if !grid.filter.is_empty() {
            let text = format!(
                "{} of {} rows match \"{}\"; {} shows all.",
                grid.order.len(),
                self.run.rows.len(),
                grid.filter,
                key_of(Action::Back)
            );
            entries.push(Entry::prose(text, theme::FAINT));
        }
        if let Some(row) = self
            .run
            .rows
            .first()
            .filter(|_| columns.naming == Naming::RelayOnly)
        {
            entries.push(Entry::prose(
                format!("  Model: {}", row.model),
                theme::PLAIN,
            ));
        }
        entries
    }

    /// The client's best row, and the check that could name one.
    fn client_banner(&self, client: Client) -> Vec<Entry<'static>> {
        let profile = profile(client);
        let name = &profile.name;
        let cost = self
            .scheduler
            .filter(|_| profile.is_agent())
            .and_then(|each| Offer::Client(client).cost(each.plan(), self.run));
        if let Some(cost) = cost {
            let key = key_of(Action::TestClient);
            let offer = format!("Press {key} to test with requests like its own: up to {cost}.");
            let doubt = format!("So far only simple requests were sent, and {name} needs more.");
            return vec![
                Entry::prose(doubt, theme::STRONG),
                Entry::prose(offer, theme::ACCENT),
            ];
        }
        let id = match self.verdicts.best_for(self.run, client) {
            Best::Row(id) => id,
            Best::Pending => {
                return vec![Entry::prose(
                    format!("Still testing for {name}."),
                    theme::ACCENT,
                )];
            }
            Best::None => {
                let text = format!(
                    "No row has been seen to work for {name}, which speaks {}.",
                    list(&profile.dialects)
                );
                return vec![Entry::prose(text, theme::STRONG)];
            }
        };
        let row = &self.run[id];
        let place = profile.place.as_deref().unwrap_or("in the environment");
        let basis = format!(
            "Set it {place}; {} gives the whole configuration. Based on {}.",
            key_of(Action::Setup),
            wording::sample(self.verdicts[id].sample)
        );
        let best = format!("Best for {name}: {}", wording::row_title(row));
        let equals = wording::equals_of_best(self.run, self.verdicts, id, &[client]);
        let mut entries = vec![Entry::prose(best, theme::GOOD.bold())];
        entries.extend(equals.map(|equals| Entry::prose(equals, theme::GOOD)));
        entries.push(Entry::prose(profile.setting(&row.base_url), theme::STRONG));
        entries.push(Entry::prose(basis, theme::FAINT));
        entries
    }
}
