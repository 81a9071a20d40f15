//! Scrolls and searches a document, wrapping only the entries that are on screen.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::widgets::Paragraph;
use regex::Regex;

use super::chunks::{Form, Node};
use super::document::{Document, Spot, Text};
use super::entry::GUTTER;
use super::keymap::Action;
use super::theme;
use crate::model::Chunk;

/// A spot and a row within its entry.
type Position = (Spot, usize);

#[derive(Default)]
pub struct Pager {
    pub document: Document,
    pub is_following: bool,
    /// A row of the screen. It shows only where there is JSON to fold.
    pub cursor: usize,
    top: Position,
    /// To be brought into view at the next draw, when the size is known.
    sought: Option<Spot>,
    found: Option<Spot>,
    /// What can be folded in each row, as last drawn.
    nodes: Vec<Option<Node>>,
    width: usize,
    /// Nothing until it has been drawn.
    pub height: usize,
}

impl Pager {
    pub fn new(document: impl Into<Document>) -> Self {
        Self {
            document: document.into(),
            ..Self::default()
        }
    }

    pub fn text<'a>(&'a self, chunks: &'a [Chunk]) -> Text<'a> {
        Text {
            document: &self.document,
            chunks,
        }
    }

    /// How many rows the document takes, counting no further than `most`.
    pub fn rows_needed(&self, width: u16, most: u16) -> u16 {
        let text = self.text(&[]);
        let rows = text
            .from(Spot::default())
            .flat_map(|spot| text.entry(spot).rows(width.into()));
        rows.take(most.into()).count() as u16
    }

    pub fn is_longer_than_screen(&self) -> bool {
        usize::from(self.rows_needed(self.width as u16, u16::MAX)) > self.height
    }

    fn has_cursor(&self) -> bool {
        self.document.view.form == Form::Json
    }

    pub fn node_at_cursor(&self) -> Option<Node> {
        *self.nodes.get(self.cursor)?
    }

    pub fn act(&mut self, action: Action, chunks: &[Chunk]) {
        let page = self.height.saturating_sub(1).max(1) as isize;
        self.forget_match();
        match action {
            Action::Up if self.has_cursor() && self.cursor > 0 => self.cursor -= 1,
            Action::Down if self.has_cursor() && self.cursor + 1 < self.nodes.len() => {
                self.cursor += 1
            }
            Action::Up => self.scroll(chunks, -1),
            Action::Down => self.scroll(chunks, 1),
            Action::PageUp => self.scroll(chunks, -page),
            Action::PageDown => self.scroll(chunks, page),
            Action::Top => self.show(Spot::default()),
            Action::Bottom => self.is_following = true,
            _ => {}
        }
    }

    pub fn scroll(&mut self, chunks: &[Chunk], rows: isize) {
        self.is_following = false;
        self.top = match usize::try_from(rows) {
            Ok(rows) => self
                .positions(chunks, self.top)
                .take(rows + 1)
                .last()
                .unwrap_or(self.top),
            Err(_) => self.back(chunks, self.top, rows.unsigned_abs()),
        };
    }

    pub fn show(&mut self, spot: Spot) {
        self.sought = Some(spot);
        self.is_following = false;
    }

    pub fn show_offending(&mut self) {
        self.show(self.document.offending.unwrap_or_default());
    }

    /// For a document whose entries are about to change their heights.
    pub fn keep_top_entry(&mut self) {
        self.top.1 = 0;
    }

    /// Goes to the next entry that matches, short of the document's edge. Returns whether there is one.
    pub fn find(&mut self, chunks: &[Chunk], query: &Regex, forwards: bool) -> bool {
        let mut here = self.found.unwrap_or(self.top.0);
        here.entry += usize::from(forwards && self.found.is_some());
        self.find_from(here, chunks, query, forwards)
    }

    /// The same, from the document's other edge.
    pub fn find_afresh(&mut self, chunks: &[Chunk], query: &Regex, forwards: bool) -> bool {
        let edge = if forwards {
            Spot::default()
        } else {
            self.text(chunks).end()
        };
        self.find_from(edge, chunks, query, forwards)
    }

    fn find_from(&mut self, start: Spot, chunks: &[Chunk], query: &Regex, forwards: bool) -> bool {
        let text = self.text(chunks);
        let matches = |&spot: &Spot| query.is_match(text.words(spot));
        let found = if forwards {
            text.from(start).find(matches)
        } else {
            text.before(start).find(matches)
        };
        self.found = found;
        found.inspect(|&spot| self.show(spot)).is_some()
    }

    pub fn forget_match(&mut self) {
        self.found = None;
    }

    fn positions<'a>(
        &'a self,
        chunks: &'a [Chunk],
        (start, row): Position,
    ) -> impl Iterator<Item = Position> {
        let text = self.text(chunks);
        let all = text.from(start).flat_map(move |spot| {
            (0..text.entry(spot).rows(self.width).len()).map(move |row| (spot, row))
        });
        all.skip_while(move |&position| position < (start, row))
    }

    fn back(&self, chunks: &[Chunk], (end, row): Position, rows: usize) -> Position {
        let text = self.text(chunks);
        let earlier = text.before(end).flat_map(|spot| {
            let rows = text.entry(spot).rows(self.width).len();
            (0..rows).rev().map(move |row| (spot, row))
        });
        let own = (0..row).rev().map(|row| (end, row));
        own.chain(earlier).take(rows).last().unwrap_or((end, row))
    }

    /// A third of the spare rows go above the entry, since what explains it comes after.
    fn bring_into_view(&mut self, spot: Spot, chunks: &[Chunk], query: Option<&Regex>) {
        let entry = self.text(chunks).entry(spot);
        let rows = entry.rows(self.width);
        let wanted = match query.filter(|_| self.found == Some(spot)) {
            Some(query) => rows.iter().position(|row| query.is_match(&row.text)),
            None => rows.iter().position(|row| entry.is_offending_in(row)),
        };
        self.top = match self.height.checked_sub(rows.len()) {
            Some(spare) => self.back(chunks, (spot, 0), spare / 3),
            None => (spot, wanted.unwrap_or(0).saturating_sub(self.height / 2)),
        };
        self.cursor = 0;
    }

    /// Returns whether there is more below.
    pub fn draw(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        chunks: &[Chunk],
        query: Option<&Regex>,
    ) -> bool {
        self.width = area.width.into();
        self.height = area.height.into();
        if let Some(spot) = self
            .sought
            .take()
            .and_then(|spot| self.text(chunks).from(spot).next())
        {
            self.bring_into_view(spot, chunks, query);
        }
        let text = self.text(chunks);
        let last_page = self.back(chunks, (text.end(), 0), self.height);
        let top = if self.is_following {
            last_page
        } else {
            self.top.min(last_page)
        };

        let mut lines = Vec::new();
        let mut nodes = Vec::new();
        for spot in text.from(top.0) {
            let entry = text.entry(spot);
            let skipped = if spot == top.0 { top.1 } else { 0 };
            let rows = entry.rows(self.width).into_iter().enumerate().skip(skipped);
            for (index, row) in rows.take(self.height - lines.len()) {
                lines.push(entry.line(&row, index == 0, query));
                nodes.push(entry.node_in(&row));
            }
            if lines.len() == self.height {
                break;
            }
        }
        self.cursor = self.cursor.min(nodes.len().saturating_sub(1));
        frame.render_widget(Paragraph::new(lines), area);
        if self.has_cursor() {
            let place = Rect::new(
                area.x + GUTTER as u16 - 1,
                area.y + self.cursor as u16,
                1,
                1,
            );
            frame.render_widget(
                Paragraph::new("›").style(theme::CURSOR),
                place.intersection(area),
            );
        }
        self.nodes = nodes;
        self.top = top;
        top < last_page
    }
}
