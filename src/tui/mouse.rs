//! Clicks and the wheel. They choose, open and scroll, and never send a request.

use crossterm::event::{KeyCode, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::app::{App, Notice};
use super::comparison::Subject;
use super::exchange_list::label;
use super::grid::Cursor;
use super::keymap::{Action, key_of};
use super::open_cell::Pane;
use super::page::Topic;
use super::screen::Screen;
use crate::model::{Client, RowId};

const ROWS_PER_NOTCH: isize = 3;

#[derive(Clone, Copy)]
pub enum Target {
    Row(RowId),
    Cell(RowId, usize),
    Server(usize),
    Client(Option<Client>),
    /// An index into a watched row's attempts.
    Exchange(usize),
    Request(usize),
    Pane(Pane),
    Compared(Subject, usize),
    Side(usize),
}

/// What is where on the screen, as last drawn. Later ones lie on top.
#[derive(Default)]
pub struct Targets(Vec<(Rect, Target)>);

impl Targets {
    pub fn add(&mut self, area: Rect, target: Target) {
        self.0.push((area, target));
    }

    /// One for each line of the area, from its top.
    pub fn add_lines(&mut self, area: Rect, targets: impl Iterator<Item = Target>) {
        self.0.extend(area.rows().zip(targets));
    }

    fn at(&self, position: Position) -> Option<(Rect, Target)> {
        self.0
            .iter()
            .copied()
            .rfind(|(area, _)| area.contains(position))
    }
}

impl App {
    /// Pages that are there to be copied from leave the mouse to the terminal.
    pub(super) fn wants_mouse(&self) -> bool {
        let is_for_copying = matches!(self.topic(), Some(Topic::Setup(_) | Topic::Invitations));
        // Many terminals paste on a right click, if they get it.
        let is_first_screen = self.adding.is_some() || self.session.run.rows.is_empty();
        !(self.is_mouse_released || is_for_copying || is_first_screen)
    }

    pub fn point(&mut self, event: MouseEvent) {
        let found = self.targets.at(Position::new(event.column, event.row));
        match (event.kind, found) {
            _ if self.prompt.is_some() => {}
            (MouseEventKind::ScrollUp, _) => self.turn_wheel(-1, found),
            (MouseEventKind::ScrollDown, _) => self.turn_wheel(1, found),
            (MouseEventKind::Down(MouseButton::Left), Some((area, target))) => {
                self.notice = None;
                self.click(target, usize::from(event.row - area.y));
            }
            (MouseEventKind::Drag(MouseButton::Left), _) => {
                let key = key_of(Action::Mouse);
                let advice =
                    format!("To select text, hold Shift while you drag, or press {key} first.");
                self.notice = Some(Notice::done(advice));
            }
            _ => {}
        }
    }

    fn turn_wheel(&mut self, direction: isize, found: Option<(Rect, Target)>) {
        if let (Some((_, Target::Pane(pane))), Screen::Cell(open)) = (found, &mut self.screen) {
            open.pane = pane;
        }
        match self.pager() {
            Some((pager, chunks)) => pager.scroll(chunks, direction * ROWS_PER_NOTCH),
            None if direction < 0 => _ = self.press(KeyCode::Up.into()),
            None => _ = self.press(KeyCode::Down.into()),
        }
    }

    /// A click on what is already chosen opens it.
    fn click(&mut self, target: Target, line: usize) {
        let run = &self.session.run;
        let grid = &mut self.grid;
        let was_chosen = match (target, &mut self.screen) {
            (Target::Row(row), _) => set(&mut grid.cursor, Cursor::Row(row)),
            (Target::Cell(row, column), _) => {
                set(&mut grid.cursor, Cursor::Row(row)) & set(&mut grid.column, column)
            }
            (Target::Server(index), _) => set(&mut grid.cursor, Cursor::Server(index)),
            (Target::Client(client), _) => {
                grid.choose_client(client, run, &self.verdicts);
                true
            }
            (Target::Exchange(place), Screen::Traffic(list)) => {
                let cell = &run[list.row].cells[0];
                let was_chosen = list.place(cell) == place;
                list.chosen = cell
                    .attempts
                    .get(place)
                    .map(|attempt| label(attempt).into());
                was_chosen
            }
            (Target::Compared(subject, side), Screen::Comparison(comparison)) => {
                set(&mut comparison.subject, subject) & set(&mut comparison.sides.chosen, side)
            }
            (Target::Side(side), Screen::Aligned(aligned)) => set(&mut aligned.sides.chosen, side),
            (Target::Request(request), Screen::Cell(open)) => {
                return open.show_request(request, run);
            }
            (Target::Pane(pane), Screen::Cell(open)) => {
                open.pane = pane;
                open.pager().cursor = line;
                pane == Pane::Evidence
            }
            _ => false,
        };
        if was_chosen {
            self.press(KeyCode::Enter.into());
        }
    }
}

/// Returns whether it had that value already.
fn set<T: PartialEq>(place: &mut T, value: T) -> bool {
    let was_so = *place == value;
    *place = value;
    was_so
}
