//! Keys that move through, arrange and open the matrix.

use strum::VariantArray;

use crate::model::Client;
use crate::report::standing::client_setting;
use crate::text::visible;
use crate::tui::app::{App, Cursor, Notice, OpenCell, Page, Sort, Topic};
use crate::tui::keymap::{Action, key_of};
use crate::tui::pager::Pager;
use crate::tui::pages;

impl App {
    pub(super) fn act_in_matrix(&mut self, action: Action) {
        let page = self.grid.height.max(1) as isize;
        match action {
            Action::Up => self.move_cursor(-1),
            Action::Down => self.move_cursor(1),
            Action::PageUp => self.move_cursor(-page),
            Action::PageDown => self.move_cursor(page),
            Action::Top => self.move_cursor(isize::MIN),
            Action::Bottom => self.move_cursor(isize::MAX),
            Action::Open => match self.grid.cursor {
                Cursor::Row(_) => self.open_rows(self.row().as_slice()),
                Cursor::Server(index) => {
                    let pager = Pager::new(pages::server(&self.session.run.servers[index]));
                    self.page = Some(Page {
                        topic: Topic::Server(index),
                        pager,
                    });
                }
            },
            Action::Mark => self.mark(),
            Action::Compare => self.compare(),
            _ => self.rearrange(action),
        }
    }

    fn rearrange(&mut self, action: Action) {
        let grid = &mut self.grid;
        match action {
            Action::Ranking => grid.shows_ranking = !grid.shows_ranking,
            Action::Back => (grid.filter, grid.client, grid.marks) = Default::default(),
            Action::Sort => {
                grid.sort = match grid.sort() {
                    Sort::Config => Sort::Rank,
                    Sort::Rank => Sort::Speed,
                    Sort::Speed => Sort::Name,
                    Sort::Name => Sort::Config,
                }
            }
            Action::Client => {
                grid.client = Client::VARIANTS
                    .iter()
                    .copied()
                    .find(|&next| Some(next) > grid.client)
            }
            _ => return,
        }
        grid.is_stale = true;
        if action == Action::Client {
            self.refresh();
            self.move_cursor(isize::MIN);
        }
    }

    /// Down through the rows, and on into the MCP servers.
    fn move_cursor(&mut self, by: isize) {
        let grid = &mut self.grid;
        let servers = (0..self.session.run.servers.len()).map(Cursor::Server);
        let lines: Vec<_> = grid
            .order
            .iter()
            .map(|&row| Cursor::Row(row))
            .chain(servers)
            .collect();
        let here = lines
            .iter()
            .position(|&line| line == grid.cursor)
            .unwrap_or(0);
        grid.cursor = lines
            .get(here.saturating_add_signed(by))
            .or(lines.last())
            .copied()
            .unwrap_or(grid.cursor);
    }

    fn open_rows(&mut self, rows: &[usize]) {
        // Two rows open where they differ, if they agree in the chosen column.
        if let &[left, right] = rows {
            let cells = |row: usize| &self.session.run.rows[row].cells;
            let mut columns = [self.grid.column].into_iter().chain(0..cells(left).len());
            let differing = columns
                .find(|&column| cells(left)[column].status() != cells(right)[column].status());
            self.grid.column = differing.unwrap_or(self.grid.column);
        }
        self.open = rows
            .iter()
            .map(|&row| OpenCell::new(&self.session.run, row, self.grid.column))
            .collect();
        // Alone, a cell opens on its evidence, which is the second pane.
        (self.second_pane, self.query) = (rows.len() == 1, None);
    }

    fn mark(&mut self) {
        let Some(row) = self.row() else { return };
        let marks = &mut self.grid.marks;
        match marks.iter().position(|&marked| marked == row) {
            Some(index) => _ = marks.remove(index),
            None => *marks = marks.last().copied().into_iter().chain([row]).collect(),
        }
        let next = match marks.len() {
            0 => return,
            1 => "Mark another row, then press",
            _ => "To compare the marked rows, press",
        };
        self.notice = Some(Notice::done(format!("{next} {}.", key_of(Action::Compare))));
    }

    fn compare(&mut self) {
        match (&self.grid.marks[..], self.row()) {
            (&[left, right], _) => self.open_rows(&[left, right]),
            (&[left], Some(right)) if left != right => self.open_rows(&[left, right]),
            _ => {
                self.notice = Some(Notice::trouble(format!(
                    "First mark two rows with {}.",
                    key_of(Action::Mark)
                )))
            }
        }
    }

    pub(super) fn matrix_clipping(&self) -> Option<(&'static str, String)> {
        if let Some(client) = self.grid.client {
            return Some((
                "this row's base URL",
                visible(&client_setting(&self.session.run.rows[self.row()?], client)).into(),
            ));
        }
        let cell = self.cell()?;
        Some((
            "the explanation",
            Pager::new(pages::explanation(cell.deciding()?, &cell.check, None))
                .text(&[])
                .to_plain(),
        ))
    }
}
