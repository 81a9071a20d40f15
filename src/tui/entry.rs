//! One paragraph of a document, and its rows on screen.

use std::borrow::Cow;
use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use regex::Regex;

use super::chunks::Node;
use super::theme;
use crate::text::{Break, clip, fit, slices, visible, width, wrap};

/// The width of the column of labels and arrival times.
pub const GUTTER: usize = 13;
/// Longer text is split over entries, since an entry is wrapped whole.
const LONGEST_ENTRY: usize = 4096;

/// A text and how it is to look.
pub type Piece = (String, Style);

#[derive(Clone, Default)]
pub struct Entry<'a> {
    pub label: Option<Piece>,
    pub text: Cow<'a, str>,
    pub style: Style,
    /// Broken at any character, and at its own line ends, not between words.
    pub is_raw: bool,
    /// Stretches of raw text with a style of their own.
    pub marks: Vec<(Range<usize>, Style)>,
    /// The offsets at which JSON that can be folded begins.
    pub nodes: Vec<(usize, Node)>,
}

/// Without the gutter.
pub struct Row {
    pub text: String,
    /// Its offset in the entry's text.
    start: usize,
}

impl Row {
    fn holds(&self, offset: usize) -> bool {
        (self.start..self.start + self.text.len()).contains(&offset)
    }
}

impl<'a> Entry<'a> {
    pub fn prose(text: impl Into<Cow<'a, str>>, style: Style) -> Self {
        Self {
            text: text.into(),
            style,
            ..Self::default()
        }
    }

    pub fn blank() -> Self {
        Self::default()
    }

    pub fn field(label: impl ToString, text: impl Into<Cow<'a, str>>) -> Self {
        Self {
            label: Some((label.to_string(), theme::FAINT)),
            ..Self::prose(text, theme::PLAIN)
        }
    }

    /// Raw and empty, to be filled with `push`.
    pub fn pieced(label: impl ToString) -> Self {
        Self {
            is_raw: true,
            ..Self::field(label, "")
        }
    }

    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    /// It is made visible here, so that wrapping moves no offset.
    pub fn push(&mut self, text: &str, style: Style) {
        let start = self.text.len();
        let lines: Vec<_> = text.split('\n').map(visible).collect();
        self.text.to_mut().push_str(&lines.join("\n"));
        self.marks.push((start..self.text.len(), style));
    }

    /// On one line, cut or padded to exactly `room` columns.
    pub fn push_fitted(&mut self, pieces: impl IntoIterator<Item = Piece>, mut room: usize) {
        for (text, style) in pieces {
            let text = clip(&text, room);
            room = room.saturating_sub(width(&text));
            self.push(&text, style);
        }
        self.push(&" ".repeat(room), theme::PLAIN);
    }

    /// Adds the other's text on a new line.
    pub fn append(&mut self, other: Entry) {
        if !self.text.is_empty() {
            self.text.to_mut().push('\n');
        }
        let shift = self.text.len();
        self.text.to_mut().push_str(&other.text);
        let marks = other.marks.into_iter();
        self.marks
            .extend(marks.map(|(range, style)| (range.start + shift..range.end + shift, style)));
        self.nodes
            .extend(other.nodes.into_iter().map(|(at, node)| (at + shift, node)));
    }

    pub fn rows(&self, width: usize) -> Vec<Row> {
        let gutter = if self.label.is_some() { GUTTER } else { 0 };
        let width = width.saturating_sub(gutter).max(2);
        if !self.is_raw {
            let rows = wrap(&self.text, width, Break::BetweenWords).into_iter();
            return rows.map(|text| Row { text, start: 0 }).collect();
        }
        let mut rows = Vec::new();
        let mut start = 0;
        for line in self.text.trim_end_matches(['\r', '\n']).split('\n') {
            for text in wrap(line, width, Break::Anywhere) {
                let length = text.len();
                rows.push(Row { text, start });
                start += length;
            }
            start += 1;
        }
        rows
    }

    /// Only an entry's first row shows its label.
    pub fn line(&self, row: &Row, is_first: bool, query: Option<&Regex>) -> Line<'static> {
        let mut styles = vec![self.style; row.text.len()];
        let end = row.start + row.text.len();
        for (range, style) in &self.marks {
            for at in range.start.max(row.start)..range.end.min(end) {
                styles[at - row.start] = *style;
            }
        }
        for found in query
            .into_iter()
            .flat_map(|query| query.find_iter(&row.text))
        {
            styles[found.range()].fill(theme::MATCH);
        }
        let mut spans = Vec::new();
        if let Some((label, style)) = &self.label {
            spans.push(Span::styled(
                fit(if is_first { label } else { "" }, GUTTER),
                *style,
            ));
        }
        let mut rest = row.text.as_str();
        for stretch in styles.chunk_by(Style::eq) {
            let (text, after) = rest.split_at(rest.ceil_char_boundary(stretch.len()));
            spans.push(Span::styled(text.to_owned(), stretch[0]));
            rest = after;
        }
        Line::from(spans)
    }

    pub fn is_offending_in(&self, row: &Row) -> bool {
        let mut marks = self.marks.iter();
        marks.any(|(range, style)| *style == theme::OFFENDING && row.holds(range.start))
    }

    pub fn node_in(&self, row: &Row) -> Option<Node> {
        let found = self.nodes.iter().find(|(at, _)| row.holds(*at));
        found.map(|&(_, node)| node)
    }
}

/// Raw text of any length under one label.
pub fn raw(label: &str, text: &str, style: Style) -> Vec<Entry<'static>> {
    let slices = slices(text, LONGEST_ENTRY).map(|(at, slice)| Entry {
        is_raw: true,
        ..Entry::field(if at == 0 { label } else { "" }, slice.to_owned()).styled(style)
    });
    slices.collect()
}
