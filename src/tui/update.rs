//! Hands each key to the part of the state that it is for. Whatever needs I/O comes back as an [`Effect`].

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use tui_input::{Input, InputRequest};

use super::Exit;
use super::adding::{Adding, Opening};
use super::app::{App, Notice};
use super::comparison::{Aligned, Comparison, Subject};
use super::exchange_list::{ExchangeList, moved};
use super::keymap::{self, Action, Context, key_of};
use super::offer::Offer;
use super::open_cell::OpenCell;
use super::page::{Page, Topic};
use super::screen::Screen;
use crate::clients::profile;
use crate::config::paste::Pasted;
use crate::mcp::Detail;
use crate::model::{Change, RowId};

/// A filter or a search is a few words.
const LONGEST_PASTE: usize = 200;

pub enum Effect {
    Exit(Exit),
    Suspend,
    Copy(String),
    /// The whole run, or these rows for this reason.
    Export(Option<(Vec<RowId>, String)>),
    SaveBugReport {
        relay: String,
        text: String,
    },
    Reload,
}

impl App {
    pub fn press(&mut self, key: KeyEvent) -> Option<Effect> {
        self.refresh();
        self.notice = None;
        // On a slow line, Esc and the next key come as one key with Alt.
        let is_chord = key
            .modifiers
            .intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        match (key.code, self.topic()) {
            (KeyCode::Char('c'), _) if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return Some(Effect::Exit(Exit::Interrupted));
            }
            (KeyCode::Char('z'), _) if key.modifiers == KeyModifiers::CONTROL => {
                return Some(Effect::Suspend);
            }
            _ if self.adding.is_some() && is_chord => {}
            _ if self.adding.is_some() => return self.go_on_adding(key),
            _ if self.prompt.is_some() => self.type_in(key),
            (_, Some(Topic::Question(_))) if is_chord => self.page = None,
            (code, Some(Topic::Question(offer))) => self.answer(offer, code),
            _ if is_chord => {}
            (code, _) => return self.act(keymap::action(self.context(), code)?),
        }
        None
    }

    fn go_on_adding(&mut self, key: KeyEvent) -> Option<Effect> {
        let adding = self.adding.as_mut()?;
        if adding.is_blank() && self.session.run.rows.is_empty() {
            match key.code {
                KeyCode::Char('i') => return Some(Effect::Exit(Exit::Import)),
                KeyCode::Char('d') => return Some(Effect::Exit(Exit::Demo)),
                KeyCode::Char('q') | KeyCode::Esc => return Some(Effect::Exit(Exit::Quit)),
                _ => {}
            }
        }
        if adding.press(key).is_some() {
            self.adding = None;
        }
        None
    }

    fn add(&mut self, action: Action) {
        let Some(path) = &self.config else {
            return self.complain(
                "These rows are not from your config. `relaygrid add` adds a relay to it.",
            );
        };
        let adding = match self.row().filter(|_| action == Action::PickModel) {
            Some(row) => Adding::for_row(path, &self.session.run[row]),
            None => Ok(Adding::new(path, Opening::default())),
        };
        match adding {
            Ok(adding) => self.adding = Some(adding),
            Err(error) => self.complain(format!("{error:#}")),
        }
    }

    /// A paste is text for the filter, the search or a relay to be added, or else nothing. It sends nothing.
    pub fn paste(&mut self, text: &str) {
        let is_relay = || Pasted::read(text).is_ok_and(|pasted| pasted.lack().is_none());
        if self.adding.is_none()
            && self.config.is_some()
            && self.context() == Context::Matrix
            && self.prompt.is_none()
            && is_relay()
        {
            self.add(Action::Add);
        }
        if let Some(adding) = &mut self.adding {
            return adding.paste(text);
        }
        if self.is_asking() {
            self.page = None;
        }
        let context = self.context();
        let Some(input) = &mut self.prompt else {
            return self
                .complain("The pasted text was ignored. To filter or search, press / first.");
        };
        for c in text.trim().chars().take(LONGEST_PASTE) {
            input.handle(InputRequest::InsertChar(if c.is_control() {
                ' '
            } else {
                c
            }));
        }
        if context == Context::Matrix {
            self.grid.set_filter(input.value());
        }
    }

    pub(super) fn topic(&self) -> Option<Topic> {
        self.page.as_ref().map(|page| page.topic)
    }

    pub(super) fn is_asking(&self) -> bool {
        matches!(self.topic(), Some(Topic::Question(_)))
    }

    /// Whether these keys can do no more than fill in the prompt and close it.
    pub(super) fn is_typing(&self, keys: &[KeyEvent]) -> bool {
        let closes = |key: &KeyEvent| matches!(key.code, KeyCode::Enter | KeyCode::Esc);
        self.prompt.is_some() && !keys.iter().rev().skip(1).any(closes)
    }

    pub(super) fn has_effect(&self, key: KeyEvent) -> bool {
        self.prompt.is_none()
            && self.adding.is_none()
            && keymap::action(self.context(), key.code).is_some_and(Action::has_effect)
    }

    fn why_not_live(&self) -> &'static str {
        match self.session.watch {
            Some(_) => "A watch sends no request of its own.",
            None => "This is a saved run. It holds no keys, so nothing can be sent.",
        }
    }

    fn act(&mut self, action: Action) -> Option<Effect> {
        log::info!("key: {action:?}");
        let run = &self.session.run;
        if self.grid.pick_client(action, run, &self.verdicts) {
            return None;
        }
        match action {
            Action::Quit => return Some(Effect::Exit(Exit::Quit)),
            Action::Export => return Some(self.export()),
            Action::BugReport => return self.bug_report(),
            Action::Copy => return self.copy(),
            Action::Reload if self.session.scheduler.is_some() => return Some(Effect::Reload),
            Action::Reload => self.complain(self.why_not_live()),
            Action::Rerun | Action::RerunRow | Action::Repeat => self.run_again(action),
            Action::FullSuite => self.ask(Offer::FullSuite, Detail::Outline),
            Action::Mcp => self.ask(Offer::Mcp, Detail::Outline),
            Action::Agent => self.ask(Offer::Agent, Detail::Outline),
            Action::Add | Action::PickModel => self.add(action),
            Action::Setup => match self.setup(self.grid.client)? {
                (client, Ok(setup)) => self.page = Some(Page::setup(client, &setup)),
                (_, Err(reason)) => self.complain(reason),
            },
            Action::Invitations => match &self.session.watch {
                Some(watch) => self.page = Some(Page::invitations(watch)),
                None => self.complain("Nothing is being watched. `relaygrid watch` does that."),
            },
            Action::TestClient => match self.grid.client {
                Some(client) if profile(client).is_agent() => {
                    self.ask(Offer::Client(client), Detail::Outline)
                }
                _ => self.complain(format!(
                    "First choose an agent CLI with {}.",
                    key_of(Action::Client)
                )),
            },
            Action::Help if self.topic() == Some(Topic::Help) => self.page = None,
            Action::Help => self.page = Some(Page::help()),
            Action::Mouse => self.switch_mouse(),
            Action::Search => self.prompt = Some(Input::default()),
            Action::Filter => self.prompt = Some(Input::new(self.grid.filter.clone())),
            Action::NextMatch | Action::PreviousMatch => self.find(action == Action::NextMatch),
            Action::Left | Action::Right if self.context() != Context::Comparison => {
                let step = if action == Action::Left { -1 } else { 1 };
                let column = self.grid.column.checked_add_signed(step)?;
                if column < run.checks.len() {
                    self.grid.column = column;
                    self.screen.show_column(run, column);
                }
            }
            Action::Open => self.open(),
            Action::Mark => self.mark(),
            Action::Compare => self.compare(),
            _ => match (&mut self.page, &mut self.screen) {
                (Some(_), _) if action == Action::Back => self.page = None,
                (None, Screen::Matrix) if action == Action::Back => self.grid.clear(),
                _ if action == Action::Back => self.go_back(),
                (Some(page), _) => page.pager.act(action, &[]),
                (None, Screen::Matrix) if run.rows.is_empty() && self.session.watch.is_some() => {
                    let lines = self
                        .session
                        .watch
                        .as_ref()
                        .map_or(0, |watch| watch.invitations.len());
                    self.invitation = moved(self.invitation, action, lines, 1);
                }
                (None, Screen::Matrix) => self.grid.act(action, run),
                (None, screen) => screen.act(action, run),
            },
        }
        None
    }

    fn switch_mouse(&mut self) {
        self.is_mouse_released = !self.is_mouse_released;
        self.notice = Some(Notice::done(if self.is_mouse_released {
            "The mouse now selects text."
        } else {
            "The mouse now clicks and scrolls."
        }));
    }

    fn open(&mut self) {
        let run = &self.session.run;
        if let Some(index) = self.server() {
            self.query = None;
            self.page = Some(Page::server(index, run));
            return;
        }
        let Some(row) = self.row() else { return };
        let cell = |open| Screen::Cell(Box::new(open));
        let next = match &self.screen {
            Screen::Traffic(list) => cell(OpenCell::at(row, 0, list.place(&run[row].cells[0]))),
            Screen::Comparison(comparison) if matches!(comparison.subject, Subject::Check(_)) => {
                Screen::Aligned(Box::new(Aligned::new(comparison.sides.clone())))
            }
            Screen::Comparison(_) => return self.complain("Move to a check to see its chunks."),
            _ if run[row].traffic().is_some() => Screen::Traffic(ExchangeList::new(row)),
            _ => cell(OpenCell::new(run, row, self.grid.column)),
        };
        self.go_to(next);
    }

    fn go_to(&mut self, screen: Screen) {
        self.query = None;
        self.behind
            .push(std::mem::replace(&mut self.screen, screen));
    }

    /// The earlier screen's cursor follows what was shown since.
    fn go_back(&mut self) {
        let left = std::mem::replace(&mut self.screen, self.behind.pop().unwrap_or_default());
        match (&mut self.screen, left) {
            (Screen::Traffic(list), Screen::Cell(open)) => list.chosen = open.label,
            (Screen::Comparison(comparison), Screen::Aligned(aligned)) => {
                comparison.sides = aligned.sides;
                comparison.subject = Subject::Check(self.grid.column);
            }
            (Screen::Aligned(aligned), _) => aligned.layout = None,
            _ => {}
        }
    }

    fn mark(&mut self) {
        self.grid.toggle_mark();
        let next = match self.grid.marks.len() {
            0 => return,
            1 => "Mark another row, then press",
            _ => "To compare the marked rows, press",
        };
        self.notice = Some(Notice::done(format!("{next} {}.", key_of(Action::Compare))));
    }

    /// It opens at a check in which the rows differ, if they agree in the chosen one.
    fn compare(&mut self) {
        let rows = self.grid.rows_to_compare();
        if rows.len() < 2 {
            return self.complain("There is no other row to compare with.");
        }
        let run = &self.session.run;
        let differs = |&column: &usize| {
            let status = |row: RowId| run[row].cells[column].status();
            rows.iter().any(|&row| status(row) != status(rows[0]))
        };
        let mut columns = [self.grid.column].into_iter().chain(0..run.checks.len());
        let column = columns.find(differs).unwrap_or(self.grid.column);
        if self.grid.marks.is_empty() && rows.len() > 2 {
            let key = key_of(Action::Mark);
            self.notice = Some(Notice::done(format!(
                "To compare only some rows, first mark them with {key}."
            )));
        }
        let comparison = Comparison::new(rows, self.grid.row(), column);
        self.go_to(Screen::Comparison(comparison));
    }

    fn run_again(&mut self, action: Action) {
        let row = self.row();
        let server = self.server();
        let column = self.grid.column;
        let Some((scheduler, run)) = self.session.live() else {
            return self.complain(self.why_not_live());
        };
        if let (Action::Rerun, Some(index)) = (action, server) {
            return scheduler.start_server(index, run);
        }
        let Some(row) = row else { return };
        match action {
            Action::Rerun => scheduler.rerun_cell(row, column, run),
            Action::RerunRow => scheduler.rerun_row(row, run),
            _ => scheduler.repeat_row(row, run),
        }
        self.screen.show_newest_attempt(run);
        self.absorb(Change::Verdict { row, column });
    }

    fn ask(&mut self, offer: Offer, detail: Detail) {
        let scheduler = self.session.scheduler.as_ref().ok_or(self.why_not_live());
        match scheduler.and_then(|scheduler| offer.question(scheduler, &self.session.run, detail)) {
            Ok(question) => self.page = Some(question),
            Err(reason) => self.complain(reason),
        }
    }

    /// Only `y` to a question that has been on screen agrees. Any key that does not help to read it dismisses it.
    fn answer(&mut self, offer: Offer, key: KeyCode) {
        let Some(mut page) = self.page.take() else {
            return;
        };
        let was_seen = page.pager.height > 0;
        let is_arrow = matches!(
            key,
            KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown
        );
        if matches!(key, KeyCode::Char('y' | 'Y'))
            && was_seen
            && let Some((scheduler, run)) = self.session.live()
        {
            scheduler.extend(offer.plan(scheduler.plan()), run);
            self.absorb(Change::Layout);
        } else if key == KeyCode::Tab && offer == Offer::Mcp {
            self.ask(offer, Detail::Whole);
        } else if is_arrow
            && was_seen
            && page.pager.is_longer_than_screen()
            && let Some(action) = keymap::action(Context::Page, key)
        {
            page.pager.act(action, &[]);
            self.page = Some(page);
        }
    }
}
