//! The one table of keys. It feeds dispatch, the footer, the help and the manual.

use crossterm::event::KeyCode::{
    self, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Tab, Up,
};

use crate::text::list;
use Context::{Aligned, Cell, Comparison, List, Matrix, Page};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    Top,
    Bottom,
    Open,
    Back,
    Rerun,
    RerunRow,
    Repeat,
    FullSuite,
    Mcp,
    Agent,
    Invitations,
    Add,
    PickModel,
    Setup,
    Reload,
    Ranking,
    Sort,
    Client,
    TestClient,
    Filter,
    Mark,
    Compare,
    Pane,
    Search,
    NextMatch,
    PreviousMatch,
    Offending,
    Follow,
    PreviousAttempt,
    NextAttempt,
    PreviousRequest,
    NextRequest,
    Form,
    Fold,
    FoldAll,
    Mouse,
    Copy,
    BugReport,
    Export,
    Help,
    Quit,
}

impl Action {
    pub fn is_movement(self) -> bool {
        use Action::{Bottom, Down, Left, PageDown, PageUp, Right, Top, Up};
        matches!(
            self,
            Up | Down | Left | Right | PageUp | PageDown | Top | Bottom
        )
    }
    /// Whether it sends requests, asks to, or writes a file.
    pub fn has_effect(self) -> bool {
        use Action::{
            Agent, BugReport, Export, FullSuite, Mcp, Reload, Repeat, Rerun, RerunRow, TestClient,
        };

        matches!(
            self,
            Rerun
                | RerunRow
                | Repeat
                | FullSuite
                | TestClient
                | Mcp
                | Agent
                | Self::PickModel
                | Reload
                | BugReport
                | Export
        )
    }
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Context {
    Matrix,
    #[strum(to_string = "exchanges")]
    List,
    Cell,
    Comparison,
    #[strum(to_string = "chunks")]
    Aligned,
    /// The help, a question or an MCP server.
    Page,
}

pub struct Binding {
    keys: &'static [KeyCode],
    pub action: Action,
    contexts: &'static [Context],
    /// Its word in the footer, which shows bindings in table order while they fit.
    pub hint: Option<&'static str>,
    pub help: &'static str,
}

const ANYWHERE: &[Context] = &[Matrix, List, Cell, Comparison, Aligned, Page];
const RESULTS: &[Context] = &[Matrix, Cell, Comparison, Aligned];
const TEXT: &[Context] = &[Cell, Aligned, Page];

const fn bind(
    keys: &'static [KeyCode],
    action: Action,
    contexts: &'static [Context],
    hint: &'static str,
    help: &'static str,
) -> Binding {
    Binding {
        keys,
        action,
        contexts,
        hint: if hint.is_empty() { None } else { Some(hint) },
        help,
    }
}

#[rustfmt::skip]
const BINDINGS: &[Binding] = &[
    bind(&[Enter], Action::Open, &[Matrix, List], "open", "Open it, with its evidence"),
    bind(&[Enter], Action::Open, &[Comparison], "chunks", "Line up this check's chunks"),
    bind(&[Enter], Action::Open, &[Aligned], "open", "Open the chosen relay's cell"),
    bind(&[Esc], Action::Back, &[List, Cell, Comparison, Aligned, Page], "back", "Go back"),
    bind(&[Tab], Action::Ranking, &[Matrix], "rank", "Switch: checks or ranking"),
    bind(&[Char('c')], Action::Client, &[Matrix], "client", "Choose your client"),
    bind(&[Char('v')], Action::Compare, &[Matrix], "compare", "Compare marked rows, or all"),
    bind(&[Char('v')], Action::Form, &[Cell], "view", "View: raw, lines or JSON"),
    bind(&[Enter], Action::Fold, &[Cell], "fold", "In JSON: fold or unfold"),
    bind(&[Char('z')], Action::FoldAll, &[Cell], "", "In JSON: fold or unfold all"),
    bind(&[Tab], Action::Pane, &[Cell], "pane", "Switch pane"),
    bind(&[Tab], Action::Pane, &[Comparison, Aligned], "next relay", "Choose the next relay"),
    bind(&[Char('e')], Action::Export, &[Matrix, List, Comparison], "export", "Save these rows as Markdown"),
    bind(&[Char('b')], Action::BugReport, &[Matrix, List, Cell, Comparison, Aligned], "report", "Save and copy a bug report"),
    bind(&[Char('r')], Action::Rerun, RESULTS, "rerun", "Rerun the cell or MCP server"),
    bind(&[Char('S')], Action::Setup, &[Matrix, Comparison], "setup", "Show the client's settings"),
    bind(&[Char('a')], Action::Add, &[Matrix], "add", "Add a relay from pasted text"),
    bind(&[Char('p')], Action::PickModel, &[Matrix], "", "Pick more of its models"),
    bind(&[Char('/')], Action::Search, TEXT, "search", "Search"),
    bind(&[Char('y')], Action::Copy, ANYWHERE, "copy", "Copy the pane, cell or URL"),
    bind(&[Char('t')], Action::TestClient, &[Matrix], "", "Test the chosen client"),
    bind(&[Char('f')], Action::FullSuite, &[Matrix], "full suite", "Add the full suite"),
    bind(&[Char('M')], Action::Mcp, &[Matrix], "MCP", "Test your MCP servers"),
    bind(&[Char('A')], Action::Agent, &[Matrix], "", "Run your installed agent CLIs"),
    bind(&[Char('w')], Action::Invitations, &[Matrix], "start a client", "Start a client to be watched"),
    bind(&[Char('R')], Action::RerunRow, RESULTS, "rerun row", "Rerun the row"),
    bind(&[Char('+')], Action::Repeat, RESULTS, "repeat", "Add an attempt to the row"),
    bind(&[Char('s')], Action::Sort, &[Matrix], "sort", "Sort by rank, speed or name"),
    bind(&[Char('/')], Action::Filter, &[Matrix], "filter", "Filter by any name or cause"),
    bind(&[Char(' '), Char('m')], Action::Mark, &[Matrix], "mark", "Mark a row to compare"),
    bind(&[Char('L')], Action::Reload, &[Matrix], "", "Reload the config"),
    bind(&[Esc], Action::Back, &[Matrix], "", "Clear the filter, or choices"),
    bind(&[Char('n')], Action::NextMatch, TEXT, "", "Next match"),
    bind(&[Char('N')], Action::PreviousMatch, TEXT, "", "Previous match"),
    bind(&[Char('o')], Action::Offending, &[Cell, Aligned], "go to fault", "Go to the chunk with the fault"),
    bind(&[Char('F')], Action::Follow, &[Cell], "follow", "Follow the tail, or stop"),
    bind(&[Char(',')], Action::PreviousRequest, &[Cell], "", "Previous request"),
    bind(&[Char('.')], Action::NextRequest, &[Cell], "", "Next request"),
    bind(&[Char('[')], Action::PreviousAttempt, &[Cell], "", "Previous attempt"),
    bind(&[Char(']')], Action::NextAttempt, &[Cell], "", "Next attempt, then older ones"),
    bind(&[Char('e')], Action::Export, &[Cell, Aligned], "", "Save these rows as Markdown"),
    bind(&[Up, Char('k')], Action::Up, ANYWHERE, "", "Up"),
    bind(&[Down, Char('j')], Action::Down, ANYWHERE, "", "Down"),
    bind(&[Left, Char('h')], Action::Left, RESULTS, "", "Previous check, or relay"),
    bind(&[Right, Char('l')], Action::Right, RESULTS, "", "Next check, or relay"),
    bind(&[PageUp, Char('u')], Action::PageUp, ANYWHERE, "", "A page up"),
    bind(&[PageDown, Char('d')], Action::PageDown, ANYWHERE, "", "A page down"),
    bind(&[Home, Char('g')], Action::Top, ANYWHERE, "", "To the top"),
    bind(&[End, Char('G')], Action::Bottom, ANYWHERE, "", "To the bottom"),
    bind(&[Char('x')], Action::Mouse, ANYWHERE, "", "Switch the mouse off or on"),
    bind(&[Char('?')], Action::Help, ANYWHERE, "help", "Show or hide the help"),
    bind(&[Char('q')], Action::Quit, ANYWHERE, "quit", "Quit, and print the matrix"),
];

pub fn in_context(context: Context) -> impl Iterator<Item = &'static Binding> {
    BINDINGS
        .iter()
        .filter(move |binding| binding.contexts.contains(&context))
}

pub fn action(context: Context, key: KeyCode) -> Option<Action> {
    in_context(context)
        .find(|binding| binding.keys.contains(&key))
        .map(|binding| binding.action)
}

/// The first key of an action, for sentences that point to it.
pub fn key_of(action: Action) -> String {
    BINDINGS
        .iter()
        .find(|binding| binding.action == action)
        .map(Binding::key)
        .unwrap_or_default()
}

impl Binding {
    pub fn key(&self) -> String {
        name(self.keys[0])
    }

    pub fn keys(&self) -> String {
        self.keys
            .iter()
            .map(|&key| name(key))
            .collect::<Vec<_>>()
            .join(" ")
    }
}

fn name(key: KeyCode) -> String {
    match key {
        Up => "↑".into(),
        Down => "↓".into(),
        Left => "←".into(),
        Right => "→".into(),
        PageUp => "PgUp".into(),
        PageDown => "PgDn".into(),
        // crossterm calls it Return on macOS.
        Enter => "Enter".into(),
        key => key.to_string(),
    }
}

/// Every binding once: its keys, what it does, and the screens on which it does that.
pub fn reference() -> Vec<(String, &'static str, String)> {
    let line = |binding: &Binding| {
        let screens = match binding.contexts {
            all if all == ANYWHERE => "all".into(),
            some => list(some),
        };
        (binding.keys(), binding.help, screens)
    };
    BINDINGS.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_has_two_meanings_in_one_place() {
        for &context in ANYWHERE {
            let mut seen = std::collections::HashSet::new();
            in_context(context)
                .flat_map(|binding| binding.keys)
                .for_each(|key| assert!(seen.insert(key), "{key}"));
        }
    }
}
