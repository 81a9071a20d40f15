//! The first view: relays by checks, or relays by rank and speed.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::columns::{Column, Columns};
use crate::clients::profile;
use crate::engine::Scheduler;
use crate::model::{Client, RowId, Run};
use crate::text::{fit, list};
use crate::tui::document::Entry;
use crate::tui::grid::{Cursor, Grid, Sort};
use crate::tui::keymap::{Action, key_of};
use crate::tui::offer::Offer;
use crate::tui::pager::Pager;
use crate::tui::theme;
use crate::verdict::record::Records;
use crate::verdict::{Best, Verdicts};
use crate::wording::{self, RANK_RULE};

/// The strip's rule and the lines that it always gets.
const STRIP: u16 = 7;
const MARGIN: usize = 2;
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
    pub fn draw(&mut self, frame: &mut Frame, area: Rect) {
        let mut banner = Pager::new(self.banner());
        let banner_height = banner.rows_needed(area.width, area.height / 4);
        let servers = self.servers_height(area.height / 3);
        let room = area
            .height
            .saturating_sub(banner_height + servers + STRIP.min(area.height / 3));
        let wanted = u16::try_from(self.grid.order.len().max(1) + 1).unwrap_or(u16::MAX);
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
        self.draw_table(frame, table);
        self.draw_servers(frame, servers);
        self.draw_strip(frame, strip);
    }

    /// Says how the rows are chosen and ordered, when that is not simply the config's way.
    fn banner(&self) -> Vec<Entry<'static>> {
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
                grid.ranks.len(),
                grid.filter,
                key_of(Action::Back)
            );
            entries.push(Entry::prose(text, theme::FAINT));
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
            let offer = format!("Press {key} to test its own request shape: up to {cost}.");
            let doubt = format!("The three rounds cannot show that {name} works.");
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
        vec![
            Entry::prose(
                format!("Best for {name}: {}", wording::row_title(row)),
                theme::GOOD.bold(),
            ),
            Entry::prose(profile.setting(&row.base_url), theme::STRONG),
            Entry::prose(basis, theme::FAINT),
        ]
    }

    fn draw_table(&mut self, frame: &mut Frame, area: Rect) {
        let grid = &mut *self.grid;
        grid.height = usize::from(area.height).saturating_sub(1);
        if let Some(line) = grid
            .order
            .iter()
            .position(|&row| grid.cursor == Cursor::Row(row))
        {
            grid.scroll = grid
                .scroll
                .min(line)
                .max((line + 1).saturating_sub(grid.height));
        }
        grid.scroll = grid
            .scroll
            .min(grid.order.len().saturating_sub(grid.height));

        let mut columns = self.columns(usize::from(area.width) - MARGIN);
        self.scroll_sideways(&mut columns, usize::from(area.width) - MARGIN);
        let gap = " ".repeat(columns.gap);
        let headings = columns
            .list
            .iter()
            .map(|&(column, room)| fit(&self.heading(column, room), room) + &gap);
        let mut lines = vec![Line::styled(
            " ".repeat(MARGIN) + &headings.collect::<String>(),
            theme::STRONG,
        )];
        lines.extend(
            self.grid
                .order
                .iter()
                .skip(self.grid.scroll)
                .take(self.grid.height)
                .map(|&row| self.line(&columns, &gap, row)),
        );
        if self.grid.order.is_empty() {
            lines.push(Line::styled("  No rows to show.", theme::FAINT));
        }
        frame.render_widget(Paragraph::new(lines), area);
    }

    /// In a window too narrow for every check, drops the first ones until the chosen one shows.
    fn scroll_sideways(&self, columns: &mut Columns, room: usize) {
        let place = |columns: &Columns, wanted: &dyn Fn(Column) -> bool| {
            columns.list.iter().position(|(column, _)| wanted(*column))
        };
        while let Some(chosen) = place(columns, &|column| column == Column::Check(self.grid.column))
            && columns.list[..=chosen]
                .iter()
                .map(|(_, width)| width + columns.gap)
                .sum::<usize>()
                > room + columns.gap
            && let Some(first) = place(columns, &|column| matches!(column, Column::Check(_)))
                .filter(|&first| first < chosen)
        {
            columns.list.remove(first);
        }
    }

    fn line(&self, columns: &Columns, gap: &str, row: RowId) -> Line<'static> {
        let is_current = self.grid.cursor == Cursor::Row(row);
        let chosen = if self.grid.shows_ranking {
            Column::Name
        } else {
            Column::Check(self.grid.column)
        };
        let margin = format!(
            "{}{}",
            if is_current { '›' } else { ' ' },
            if self.grid.marks.contains(&row) {
                '•'
            } else {
                ' '
            }
        );
        let record = self.records.get(&self.run[row]);
        let mut spans = vec![Span::styled(margin, theme::KEY)];
        for &(column, room) in &columns.list {
            if let Column::Check(index) = column
                && record.is_some_and(|record| record.before(&self.run[row].cells[index]).is_some())
                && let Some(before) = spans.last_mut()
            {
                *before = Span::styled(format!("{}{CHANGED}", &gap[1..]), theme::KEY);
            }
            let content = self.content(columns, column, room, row);
            let colour = content[0].style;
            spans.extend(content.into_iter().map(|span| match column {
                _ if is_current && column == chosen => {
                    span.style(colour.not_dim().patch(theme::SELECTED))
                }
                Column::Name if is_current => span.style(theme::STRONG),
                _ => span,
            }));
            spans.push(Span::raw(gap.to_owned()));
        }
        Line::from(spans)
    }
}
