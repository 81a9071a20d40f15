//! How the matrix is being looked at: which rows show, in what order, and where the cursor is.

use strum::VariantArray;

use super::keymap::Action;
use crate::clients::profile;
use crate::model::{Client, RowId, Run};
use crate::verdict::Verdicts;
use crate::wording::word;

#[derive(Default)]
pub struct Grid {
    pub cursor: Cursor,
    pub column: usize,
    sort: Sort,
    pub filter: String,
    pub client: Option<Client>,
    pub shows_ranking: bool,
    /// At most two, to compare.
    pub marks: Vec<RowId>,
    /// The rows on show, in order. Derived, like the ranks.
    pub order: Vec<RowId>,
    /// By the number of the row.
    pub ranks: Vec<usize>,
    pub is_stale: bool,
    pub scroll: usize,
    pub height: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cursor {
    Row(RowId),
    Server(usize),
}

impl Default for Cursor {
    fn default() -> Self {
        Self::Row(RowId::default())
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Sort {
    #[default]
    Config,
    Rank,
    Speed,
    Name,
}

impl Grid {
    pub fn new(run: &Run) -> Self {
        // With several clients, choosing one would hide the others' rows.
        let client = if let [only] = run.clients[..] {
            Some(only)
        } else {
            None
        };
        Self {
            client,
            is_stale: true,
            ..Self::default()
        }
    }

    /// Asking for the ranking or for a client is asking for rank order, unless another was chosen.
    pub fn sort(&self) -> Sort {
        if self.sort == Sort::Config && (self.shows_ranking || self.client.is_some()) {
            Sort::Rank
        } else {
            self.sort
        }
    }

    /// The one under the cursor.
    pub fn row(&self) -> Option<RowId> {
        match self.cursor {
            Cursor::Row(row) if self.order.contains(&row) => Some(row),
            _ => None,
        }
    }

    /// What keeps rows from showing, in words.
    pub fn restriction(&self) -> Option<String> {
        let filter = self.filter.trim();
        let by_filter = (!filter.is_empty()).then(|| format!("match the filter \"{filter}\""));
        let by_client = self
            .client
            .map(|client| format!("{} can use", profile(client).name));
        let reasons: Vec<_> = by_filter.into_iter().chain(by_client).collect();
        (!reasons.is_empty()).then(|| format!("those that {}", reasons.join(", and that ")))
    }

    pub fn set_filter(&mut self, filter: &str) {
        self.filter = filter.into();
        self.is_stale = true;
    }

    pub fn act(&mut self, action: Action, run: &Run, verdicts: &Verdicts) {
        let page = self.height.max(1) as isize;
        match action {
            Action::Up => return self.move_cursor(-1, run),
            Action::Down => return self.move_cursor(1, run),
            Action::PageUp => return self.move_cursor(-page, run),
            Action::PageDown => return self.move_cursor(page, run),
            Action::Top => return self.move_cursor(isize::MIN, run),
            Action::Bottom => return self.move_cursor(isize::MAX, run),
            Action::Ranking => self.shows_ranking = !self.shows_ranking,
            Action::Back => {
                self.filter.clear();
                self.marks.clear();
                self.client = None;
            }
            Action::Sort => {
                self.sort = match self.sort() {
                    Sort::Config => Sort::Rank,
                    Sort::Rank => Sort::Speed,
                    Sort::Speed => Sort::Name,
                    Sort::Name => Sort::Config,
                }
            }
            Action::Client => {
                self.client = Client::VARIANTS
                    .iter()
                    .copied()
                    .find(|&next| Some(next) > self.client)
            }
            _ => return,
        }
        self.is_stale = true;
        if action == Action::Client {
            self.refresh(run, verdicts);
            self.move_cursor(isize::MIN, run);
        }
    }

    /// Down through the rows, and on into the MCP servers.
    fn move_cursor(&mut self, by: isize, run: &Run) {
        let servers = (0..run.servers.len()).map(Cursor::Server);
        let lines: Vec<_> = self
            .order
            .iter()
            .map(|&row| Cursor::Row(row))
            .chain(servers)
            .collect();
        let here = lines
            .iter()
            .position(|&line| line == self.cursor)
            .unwrap_or(0);
        if let Some(&line) = lines.get(here.saturating_add_signed(by)).or(lines.last()) {
            self.cursor = line;
        }
    }

    /// Marks the row under the cursor, or takes its mark away. A third mark replaces the first.
    pub fn toggle_mark(&mut self) {
        let Some(row) = self.row() else { return };
        if self.marks.contains(&row) {
            self.marks.retain(|&marked| marked != row);
            return;
        }
        if self.marks.len() == 2 {
            self.marks.remove(0);
        }
        self.marks.push(row);
    }

    /// The two marked rows, or the one that is marked and the one under the cursor.
    pub fn pair(&self) -> Option<[RowId; 2]> {
        match (&self.marks[..], self.row()) {
            (&[left, right], _) => Some([left, right]),
            (&[left], Some(right)) if left != right => Some([left, right]),
            _ => None,
        }
    }

    pub fn refresh(&mut self, run: &Run, verdicts: &Verdicts) {
        if !std::mem::take(&mut self.is_stale) {
            return;
        }
        let clients = self
            .client
            .as_ref()
            .map_or(&run.clients[..], std::slice::from_ref);
        self.ranks = verdicts.ranks(run, clients);
        let filter = self.filter.trim().to_lowercase();
        let is_usable = |row: RowId| {
            self.client
                .is_none_or(|client| verdicts[row].clients.contains_key(&client))
        };
        let mut order: Vec<_> = run
            .row_ids()
            .filter(|&row| is_usable(row) && matches(&filter, row, run, verdicts))
            .collect();
        match self.sort() {
            Sort::Config => {}
            Sort::Rank => order.sort_by_key(|row| self.ranks[row.number()]),
            Sort::Speed => {
                order.sort_by_key(|&row| verdicts[row].speed.median_ms.unwrap_or(u32::MAX))
            }
            Sort::Name => order.sort_by_cached_key(|&row| run[row].name.to_lowercase()),
        }
        if matches!(self.cursor, Cursor::Row(row) if !order.contains(&row))
            && let Some(&first) = order.first()
        {
            self.cursor = Cursor::Row(first);
        }
        self.order = order;
    }
}

/// Each word must be part of a name or a cause, or start a status; or all of them are the row's outlook.
fn matches(filter: &str, id: RowId, run: &Run, verdicts: &Verdicts) -> bool {
    let row = &run[id];
    let has = |wanted: &str| {
        let names = [
            row.name.to_lowercase(),
            row.model.to_lowercase(),
            row.dialect.to_string(),
            row.dialect.short().into(),
        ];
        let status = verdicts[id].status.map(|status| status.to_string());
        let flaky = row.cells.iter().filter(|cell| cell.is_flaky()).map(word);
        let mut causes = row
            .cells
            .iter()
            .filter_map(|cell| cell.finding())
            .filter(|found| found.status.is_problem());
        names.iter().any(|name| name.contains(wanted))
            || causes.any(|cause| {
                cause.code.as_str().contains(wanted) || cause.title.to_lowercase().contains(wanted)
            })
            || status
                .into_iter()
                .chain(flaky)
                .any(|word| word.starts_with(wanted))
    };
    filter.split_whitespace().all(has) || verdicts[id].outlook().to_string() == filter
}
