//! The one table of keys. It feeds dispatch, the footer, the help and the manual.

use crossterm::event::KeyCode::{
    self, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Tab, Up,
};

use Context::{Cell, List, Matrix, Page};

#[derive(Clone, Copy, PartialEq, Eq)]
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
    Copy,
    BugReport,
    Export,
    Help,
    Quit,
}

impl Action {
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Context {
    Matrix,
    /// A watched row's exchanges.
    List,
    /// One cell, or two side by side.
    Cell,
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

const ANYWHERE: &[Context] = &[Matrix, List, Cell, Page];
const RESULTS: &[Context] = &[Matrix, Cell];
const TEXT: &[Context] = &[Cell, Page];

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
    bind(&[Enter], Action::Open, &[Matrix, List], "open", "Open the cell, MCP server or exchange"),
    bind(&[Esc], Action::Back, &[List, Cell, Page], "back", "Go back"),
    bind(&[Char('r')], Action::Rerun, RESULTS, "rerun", "Rerun the cell or MCP server"),
    bind(&[Char('e')], Action::Export, &[Matrix, List], "export", "Write the rows on show as Markdown in the current directory"),
    bind(&[Tab], Action::Ranking, &[Matrix], "rank", "Switch between checks and the ranking with speeds"),
    bind(&[Char('c')], Action::Client, &[Matrix], "client", "Choose a client, to see its best relay and base URL"),
    bind(&[Char('S')], Action::Setup, &[Matrix], "setup", "Show the whole configuration of the chosen client, or the row's agent CLI, for this row"),
    bind(&[Char('a')], Action::Add, &[Matrix], "add", "Add a relay from pasted text"),
    bind(&[Char('p')], Action::PickModel, &[Matrix], "", "Pick more models from this relay's list"),
    bind(&[Char('t')], Action::TestClient, &[Matrix], "", "Test the chosen agent CLI's own request shape, after seeing its cost"),
    bind(&[Char('b')], Action::BugReport, &[Matrix, List, Cell], "report", "Save and copy a bug report for the relay's operator"),
    bind(&[Tab], Action::Pane, &[Cell], "pane", "Switch pane"),
    bind(&[Char('/')], Action::Search, TEXT, "search", "Search"),
    bind(&[Char('y')], Action::Copy, ANYWHERE, "copy", "Copy the pane; in the matrix, the cell or the client's base URL"),
    bind(&[Char('f')], Action::FullSuite, &[Matrix], "full suite", "Add the full suite, after seeing its cost"),
    bind(&[Char('M')], Action::Mcp, &[Matrix], "MCP", "Test the MCP servers and their tools, after seeing what starts"),
    bind(&[Char('A')], Action::Agent, &[Matrix], "", "Run the installed agent CLIs through the relays, after seeing what starts"),
    bind(&[Char('w')], Action::Invitations, &[Matrix], "start a client", "While watching: show the line that starts a client through each relay"),
    
    bind(&[Char('R')], Action::RerunRow, RESULTS, "rerun row", "Rerun the row"),
    bind(&[Char('+')], Action::Repeat, RESULTS, "repeat", "Add an attempt to each cell of the row"),
    bind(&[Char('s')], Action::Sort, &[Matrix], "sort", "Sort by rank, speed or name, or go back to config order"),
    bind(&[Char('/')], Action::Filter, &[Matrix], "filter", "Filter by name, model, API, status or cause"),
    bind(&[Char(' '), Char('m')], Action::Mark, &[Matrix], "mark", "Mark a row to compare"),
    bind(&[Char('v')], Action::Compare, &[Matrix], "compare", "Compare the marked rows side by side"),
    bind(&[Char('L')], Action::Reload, &[Matrix], "", "Reload the config, and run the rows that changed"),
    bind(&[Esc], Action::Back, &[Matrix], "", "Clear the filter, client and marks"),
    bind(&[Char('n')], Action::NextMatch, TEXT, "", "Next match"),
    bind(&[Char('N')], Action::PreviousMatch, TEXT, "", "Previous match"),
    bind(&[Char('o')], Action::Offending, &[Cell], "offending chunk", "Go to the offending chunk"),
    bind(&[Char('F')], Action::Follow, &[Cell], "follow", "Follow the tail, or stop"),
    bind(&[Char('[')], Action::PreviousAttempt, &[Cell], "", "Previous attempt"),
    bind(&[Char(']')], Action::NextAttempt, &[Cell], "", "Next attempt, then those from before a rerun"),
    bind(&[Char('e')], Action::Export, &[Cell], "", "Write the run as Markdown"),
    bind(&[Up, Char('k')], Action::Up, ANYWHERE, "", "Up"),
    bind(&[Down, Char('j')], Action::Down, ANYWHERE, "", "Down"),
    bind(&[Left, Char('h')], Action::Left, RESULTS, "", "Previous check"),
    bind(&[Right, Char('l')], Action::Right, RESULTS, "next check", "Next check"),
    bind(&[PageUp, Char('u')], Action::PageUp, ANYWHERE, "", "A page up"),
    bind(&[PageDown, Char('d')], Action::PageDown, ANYWHERE, "", "A page down"),
    bind(&[Home, Char('g')], Action::Top, ANYWHERE, "", "To the top"),
    bind(&[End, Char('G')], Action::Bottom, ANYWHERE, "", "To the bottom"),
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

/// Every binding once, as keys and help, under the heading of where it works.
pub fn reference() -> Vec<(&'static str, Vec<(String, &'static str)>)> {
    let heading = |binding: &Binding| match (
        binding.contexts.contains(&Matrix),
        binding.contexts.contains(&Cell),
    ) {
        (true, false) => "In the matrix",
        (false, _) => "In an open cell",
        (true, true) => "In the matrix and in a cell",
    };
    let group = |title| {
        BINDINGS
            .iter()
            .filter(|binding| heading(binding) == title)
            .map(|binding| (binding.keys(), binding.help))
            .collect()
    };
    [
        "In the matrix and in a cell",
        "In the matrix",
        "In an open cell",
    ]
    .into_iter()
    .map(|title| (title, group(title)))
    .collect()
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
