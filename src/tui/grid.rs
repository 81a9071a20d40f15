//! How the matrix is being looked at: which rows show, in what order, and where the cursor is.

use std::collections::HashMap;

use strum::VariantArray;

use super::exchange_list::moved;
use super::keymap::Action;
use crate::clients::profile;
use crate::diagnose::short_name;
use crate::model::{Client, RowId, Run};
use crate::verdict::{Standing, Verdicts};
use crate::wording::word;

#[derive(Default)]
pub struct Grid {
    pub cursor: Cursor,
    pub column: usize,
    sort: Sort,
    pub filter: String,
    pub client: Option<Client>,
    pub picker: Option<ClientPicker>,
    pub shows_ranking: bool,
    /// The rows to compare.
    pub marks: Vec<RowId>,
    /// The rows on show, in order. Derived, like the standings.
    pub order: Vec<RowId>,
    /// By the number of the row. Kept up to date only while ranks show.
    pub standings: Vec<Standing>,
    pub is_stale: bool,
    /// The first row and the first check on screen, and how many rows fit, as last drawn.
    pub scroll: usize,
    pub first_check: usize,
    pub height: usize,
}

/// The list of clients is open. Its cursor is the grid's client, so the matrix shows each choice at once.
pub struct ClientPicker {
    before: (Option<Client>, Cursor),
}

/// No client in particular, and then each.
pub fn client_choices() -> Vec<Option<Client>> {
    let clients = Client::VARIANTS.iter().copied().map(Some);
    [None].into_iter().chain(clients).collect()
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

    /// Whether a verdict can change which rows show, their order or their ranks.
    pub fn follows_verdicts(&self) -> bool {
        matches!(self.sort(), Sort::Rank | Sort::Speed)
            || self.shows_ranking
            || self.client.is_some()
            || !self.filter.is_empty()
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

    /// The filter goes first, and alone.
    pub fn clear(&mut self) {
        if self.filter.is_empty() {
            self.marks.clear();
            self.client = None;
        }
        self.set_filter("");
    }

    /// The chosen client's place among the choices.
    pub fn client_line(&self) -> usize {
        let line = client_choices()
            .iter()
            .position(|&each| each == self.client);
        line.unwrap_or(0)
    }

    /// Returns whether the picker took the key. Any that it does not take closes it.
    pub fn pick_client(&mut self, action: Action, run: &Run, verdicts: &Verdicts) -> bool {
        let before = match self.picker.take() {
            Some(picker) => picker.before,
            None if action == Action::Client => (self.client, self.cursor),
            None => return false,
        };
        let choices = client_choices();
        let line = self.client_line();
        let line = match action {
            Action::Open => return true,
            Action::Back => {
                (self.client, self.cursor) = before;
                self.is_stale = true;
                return true;
            }
            Action::Client => (line + 1) % choices.len(),
            _ if action.is_movement() => moved(line, action, choices.len(), choices.len()),
            _ => return false,
        };
        self.choose_client(choices[line], run, verdicts);
        self.picker = Some(ClientPicker { before });
        true
    }

    /// The cursor goes to its best row.
    pub fn choose_client(&mut self, client: Option<Client>, run: &Run, verdicts: &Verdicts) {
        self.client = client;
        self.is_stale = true;
        self.refresh(run, verdicts);
        self.move_cursor(isize::MIN, run);
    }

    pub fn act(&mut self, action: Action, run: &Run) {
        let page = self.height.max(1) as isize;
        match action {
            Action::Up => return self.move_cursor(-1, run),
            Action::Down => return self.move_cursor(1, run),
            Action::PageUp => return self.move_cursor(-page, run),
            Action::PageDown => return self.move_cursor(page, run),
            Action::Top => return self.move_cursor(isize::MIN, run),
            Action::Bottom => return self.move_cursor(isize::MAX, run),
            Action::Ranking => self.shows_ranking = !self.shows_ranking,
            Action::Sort => {
                self.sort = match self.sort() {
                    Sort::Config => Sort::Rank,
                    Sort::Rank => Sort::Speed,
                    Sort::Speed => Sort::Name,
                    Sort::Name => Sort::Config,
                }
            }
            _ => return,
        }
        self.is_stale = true;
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

    /// Marks the row under the cursor, or takes its mark away.
    pub fn toggle_mark(&mut self) {
        let Some(row) = self.row() else { return };
        if self.marks.contains(&row) {
            self.marks.retain(|&marked| marked != row);
            return;
        }
        self.marks.push(row);
    }

    /// The marked rows; one that is marked and the one under the cursor; or else all that are on show.
    pub fn rows_to_compare(&self) -> Vec<RowId> {
        match (&self.marks[..], self.row()) {
            ([], _) => self.order.clone(),
            (&[marked], Some(chosen)) if marked != chosen => vec![marked, chosen],
            (marks, _) => marks.into(),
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
        if self.shows_ranking || self.sort() == Sort::Rank {
            self.standings = verdicts.standings_by_row(run, clients);
        }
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
            Sort::Config => {
                // A model that is added later joins its relay's other rows.
                let mut firsts = HashMap::new();
                for &row in &order {
                    firsts.entry(&run[row].name).or_insert(row);
                }
                order.sort_by_cached_key(|&row| firsts[&run[row].name]);
            }
            Sort::Rank => order.sort_by_key(|row| self.standings[row.number()].rank),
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
                let names = [cause.code.as_str(), short_name(&cause.code), &cause.title];
                names
                    .iter()
                    .any(|name| name.to_lowercase().contains(wanted))
            })
            || status
                .into_iter()
                .chain(flaky)
                .any(|word| word.starts_with(wanted))
    };
    filter.split_whitespace().all(has) || verdicts[id].outlook().to_string() == filter
}
