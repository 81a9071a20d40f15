//! Scrolls and searches a document, wrapping only the entries that are on screen.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use regex::Regex;

use super::document::{Document, GUTTER, Spot, Text};
use super::keymap::Action;
use super::theme;
use crate::model::Exchange;
use crate::text::fit;

/// A spot and a row within its entry.
type Position = (Spot, usize);

#[derive(Default)]
pub struct Pager {
    pub document: Document,
    pub is_following: bool,
    top: Position,
    /// To be brought into view at the next draw, when the size is known.
    sought: Option<Spot>,
    found: Option<Spot>,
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

    pub fn text<'a>(&'a self, exchanges: &'a [Exchange]) -> Text<'a> {
        Text {
            document: &self.document,
            exchanges,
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

    pub fn act(&mut self, action: Action, exchanges: &[Exchange]) {
        let page = self.height.saturating_sub(1).max(1) as isize;
        self.forget_match();
        match action {
            Action::Up => self.scroll(exchanges, -1),
            Action::Down => self.scroll(exchanges, 1),
            Action::PageUp => self.scroll(exchanges, -page),
            Action::PageDown => self.scroll(exchanges, page),
            Action::Top => self.show(Spot::default()),
            Action::Bottom => self.is_following = true,
            _ => {}
        }
    }

    fn scroll(&mut self, exchanges: &[Exchange], rows: isize) {
        self.is_following = false;
        self.top = match usize::try_from(rows) {
            Ok(rows) => self
                .positions(exchanges, self.top)
                .take(rows + 1)
                .last()
                .unwrap_or(self.top),
            Err(_) => self.back(exchanges, self.top, rows.unsigned_abs()),
        };
    }

    pub fn show(&mut self, spot: Spot) {
        self.sought = Some(spot);
        self.is_following = false;
    }

    /// Goes to the next entry that matches, around the end if need be. Returns whether there is one.
    pub fn find(&mut self, exchanges: &[Exchange], query: &Regex, forwards: bool) -> bool {
        let text = self.text(exchanges);
        let here = self.found.unwrap_or(self.top.0);
        let after = Spot {
            entry: here.entry + usize::from(self.found.is_some()),
            ..here
        };
        let matches = |&spot: &Spot| query.is_match(text.words(spot));
        let found = if forwards {
            text.from(after)
                .chain(text.from(Spot::default()).take_while(|&spot| spot < after))
                .find(matches)
        } else {
            text.before(here)
                .chain(text.before(text.end()).take_while(|&spot| spot >= here))
                .find(matches)
        };
        self.found = found;
        found.inspect(|&spot| self.show(spot)).is_some()
    }

    /// The section at the top of the screen.
    pub fn section(&self) -> usize {
        self.top.0.section
    }

    pub fn forget_match(&mut self) {
        self.found = None;
    }

    fn positions<'a>(
        &'a self,
        exchanges: &'a [Exchange],
        (start, row): Position,
    ) -> impl Iterator<Item = Position> {
        let text = self.text(exchanges);
        let all = text.from(start).flat_map(move |spot| {
            (0..text.entry(spot).rows(self.width).len()).map(move |row| (spot, row))
        });
        all.skip_while(move |&position| position < (start, row))
    }

    fn back(&self, exchanges: &[Exchange], (end, row): Position, rows: usize) -> Position {
        let text = self.text(exchanges);
        let earlier = text.before(end).flat_map(|spot| {
            (0..text.entry(spot).rows(self.width).len())
                .rev()
                .map(move |row| (spot, row))
        });
        (0..row)
            .rev()
            .map(|row| (end, row))
            .chain(earlier)
            .take(rows)
            .last()
            .unwrap_or((end, row))
    }

    /// Returns whether there is more below.
    pub fn draw(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        exchanges: &[Exchange],
        query: Option<&Regex>,
    ) -> bool {
        self.width = area.width.into();
        self.height = area.height.into();
        if let Some(spot) = self
            .sought
            .take()
            .and_then(|spot| self.text(exchanges).from(spot).next())
        {
            let rows = self.text(exchanges).entry(spot).rows(self.width);
            let matched = query
                .filter(|_| self.found == Some(spot))
                .and_then(|query| rows.iter().position(|row| query.is_match(row)));
            self.top = match self.height.checked_sub(rows.len()) {
                Some(spare) => self.back(exchanges, (spot, 0), spare / 2),
                None => (spot, matched.unwrap_or(0)),
            };
        }
        let text = self.text(exchanges);
        let last_page = self.back(exchanges, (text.end(), 0), self.height);
        let top = if self.is_following {
            last_page
        } else {
            self.top.min(last_page)
        };

        let lines = text.from(top.0).flat_map(|spot| {
            let entry = text.entry(spot);
            let rows = entry
                .rows(self.width)
                .into_iter()
                .enumerate()
                .skip(if spot == top.0 { top.1 } else { 0 });
            rows.map(move |(index, row)| {
                let gutter = entry.label.iter().map(|(label, style)| {
                    Span::styled(fit(if index == 0 { label } else { "" }, GUTTER), *style)
                });
                Line::from_iter(
                    gutter.chain(
                        highlighted(&row, query)
                            .into_iter()
                            .map(|span| span.patch_style(entry.style)),
                    ),
                )
            })
        });
        frame.render_widget(
            Paragraph::new(lines.take(self.height).collect::<Vec<_>>()),
            area,
        );
        self.top = top;
        top < last_page
    }
}

fn highlighted(row: &str, query: Option<&Regex>) -> Vec<Span<'static>> {
    let mut spans = Vec::new();
    let mut done = 0;
    for found in query.into_iter().flat_map(|query| query.find_iter(row)) {
        spans.push(Span::raw(row[done..found.start()].to_owned()));
        spans.push(Span::styled(found.as_str().to_owned(), theme::MATCH));
        done = found.end();
    }
    spans.push(Span::raw(row[done..].to_owned()));
    spans
}
