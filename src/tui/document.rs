//! Text for a pager. Chunks are not copied in, so a stream of any length costs nothing until it is seen.

use std::borrow::Cow;

use ratatui::style::Style;

use super::theme;
use crate::model::Exchange;
use crate::text::{Break, fit, slices, wrap};

/// The width of the column of labels and arrival times.
pub const GUTTER: usize = 13;
/// Longer text is split over entries, since an entry is wrapped whole.
const LONGEST_ENTRY: usize = 4096;

/// One paragraph.
#[derive(Clone)]
pub struct Entry<'a> {
    pub label: Option<(String, Style)>,
    pub text: Cow<'a, str>,
    pub style: Style,
    /// Broken at any character, and at its own line ends, not between words.
    pub is_raw: bool,
}

impl<'a> Entry<'a> {
    pub fn prose(text: impl Into<Cow<'a, str>>, style: Style) -> Self {
        Self {
            label: None,
            text: text.into(),
            style,
            is_raw: false,
        }
    }

    pub fn blank() -> Self {
        Self::prose("", theme::PLAIN)
    }

    pub fn field(label: impl ToString, text: impl Into<Cow<'a, str>>) -> Self {
        Self {
            label: Some((label.to_string(), theme::FAINT)),
            ..Self::prose(text, theme::PLAIN)
        }
    }

    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    /// The entry's rows on screen, without the gutter.
    pub fn rows(&self, width: usize) -> Vec<String> {
        let width = width
            .saturating_sub(if self.label.is_some() { GUTTER } else { 0 })
            .max(2);
        if !self.is_raw {
            return wrap(&self.text, width, Break::BetweenWords);
        }
        let lines = self.text.trim_end_matches(['\r', '\n']).split('\n');
        lines
            .flat_map(|line| wrap(line, width, Break::Anywhere))
            .collect()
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

pub enum Section {
    Entries(Vec<Entry<'static>>),
    Chunks {
        exchange: usize,
        marked: Option<usize>,
    },
}

#[derive(Default)]
pub struct Document {
    pub sections: Vec<Section>,
    /// Where the reader should look first.
    pub offending: Option<Spot>,
}

impl From<Vec<Entry<'static>>> for Document {
    fn from(entries: Vec<Entry<'static>>) -> Self {
        Self {
            sections: vec![Section::Entries(entries)],
            offending: None,
        }
    }
}

/// An entry's place. It stays put while earlier sections grow.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub section: usize,
    pub entry: usize,
}

/// A document together with the exchanges that its chunks stand in.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub document: &'a Document,
    pub exchanges: &'a [Exchange],
}

impl<'a> Text<'a> {
    fn length(self, section: usize) -> usize {
        match self.document.sections.get(section) {
            Some(Section::Entries(entries)) => entries.len(),
            Some(Section::Chunks { exchange, .. }) => self
                .exchanges
                .get(*exchange)
                .map_or(0, |exchange| exchange.chunks.len()),
            None => 0,
        }
    }

    /// The spots from `start` on, itself included.
    pub fn from(self, start: Spot) -> impl Iterator<Item = Spot> {
        (start.section..self.document.sections.len()).flat_map(move |section| {
            let first = if section == start.section {
                start.entry
            } else {
                0
            };
            (first..self.length(section)).map(move |entry| Spot { section, entry })
        })
    }

    /// The spots before `end`, nearest first.
    pub fn before(self, end: Spot) -> impl Iterator<Item = Spot> {
        (0..=end.section).rev().flat_map(move |section| {
            let last = self.length(section).min(if section == end.section {
                end.entry
            } else {
                usize::MAX
            });
            (0..last).rev().map(move |entry| Spot { section, entry })
        })
    }

    pub fn end(self) -> Spot {
        Spot {
            section: self.document.sections.len(),
            entry: 0,
        }
    }

    pub fn words(self, spot: Spot) -> &'a str {
        match &self.document.sections[spot.section] {
            Section::Entries(entries) => &entries[spot.entry].text,
            Section::Chunks { exchange, .. } => &self.exchanges[*exchange].chunks[spot.entry].text,
        }
    }

    pub fn entry(self, spot: Spot) -> Entry<'a> {
        let text = Cow::Borrowed(self.words(spot));
        match &self.document.sections[spot.section] {
            Section::Entries(entries) => {
                let Entry {
                    label,
                    style,
                    is_raw,
                    ..
                } = &entries[spot.entry];
                Entry {
                    label: label.clone(),
                    text,
                    style: *style,
                    is_raw: *is_raw,
                }
            }
            Section::Chunks { exchange, marked } => {
                let ms = self.exchanges[*exchange].chunks[spot.entry].ms;
                let is_marked = *marked == Some(spot.entry);
                let label = format!("{} {ms:>6} ms", if is_marked { '▶' } else { ' ' });
                let (label_style, style) = if is_marked {
                    (theme::BAD.bold(), theme::BAD.bold())
                } else if self.exchanges[*exchange].chunks[spot.entry]
                    .left_out
                    .is_some()
                {
                    (theme::FAINT, theme::ACCENT)
                } else {
                    (theme::FAINT, theme::PLAIN)
                };
                Entry {
                    label: Some((label, label_style)),
                    text,
                    style,
                    is_raw: true,
                }
            }
        }
    }

    pub fn to_plain(self) -> String {
        let line = |entry: Entry| {
            let label = entry
                .label
                .map_or(String::new(), |(label, _)| fit(&label, GUTTER));
            format!(
                "{label}{}\n",
                crate::text::visible_lines(entry.text.trim_end())
            )
        };
        self.from(Spot::default())
            .map(|spot| line(self.entry(spot)))
            .collect()
    }
}
