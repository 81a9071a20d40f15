//! Text for a pager. Chunks are not copied in, so a stream of any length costs nothing until it is seen.

use std::borrow::Cow;
use std::ops::Range;

use super::chunks::ChunkView;
use super::entry::{Entry, GUTTER};
use crate::model::{Chunk, Finding};
use crate::text::{fit, visible_lines};

pub enum Section {
    Entries(Vec<Entry<'static>>),
    /// Those of these chunks that have come.
    Chunks(Range<usize>),
}

#[derive(Default)]
pub struct Document {
    pub sections: Vec<Section>,
    /// Where the reader should look first.
    pub offending: Option<Spot>,
    /// Marks the chunk that it names.
    pub finding: Option<Finding>,
    pub view: ChunkView,
}

impl From<Vec<Entry<'static>>> for Document {
    fn from(entries: Vec<Entry<'static>>) -> Self {
        Self {
            sections: vec![Section::Entries(entries)],
            ..Self::default()
        }
    }
}

/// An entry's place. It stays put while earlier sections grow.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub section: usize,
    pub entry: usize,
}

/// A document together with the chunks that it stands for.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub document: &'a Document,
    pub chunks: &'a [Chunk],
}

impl<'a> Text<'a> {
    fn spots(self, section: usize, within: Range<usize>) -> impl DoubleEndedIterator<Item = Spot> {
        let all = match self.document.sections.get(section) {
            Some(Section::Entries(entries)) => 0..entries.len(),
            Some(Section::Chunks(range)) => range.start..range.end.min(self.chunks.len()),
            None => 0..0,
        };
        let entries = all.start.max(within.start)..all.end.min(within.end);
        entries.map(move |entry| Spot { section, entry })
    }

    /// The spots from `start` on, itself included.
    pub fn from(self, start: Spot) -> impl Iterator<Item = Spot> {
        (start.section..self.document.sections.len()).flat_map(move |section| {
            let first = if section == start.section {
                start.entry
            } else {
                0
            };
            self.spots(section, first..usize::MAX)
        })
    }

    /// The spots before `end`, nearest first.
    pub fn before(self, end: Spot) -> impl Iterator<Item = Spot> {
        (0..=end.section).rev().flat_map(move |section| {
            let last = if section == end.section {
                end.entry
            } else {
                usize::MAX
            };
            self.spots(section, 0..last).rev()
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
            Section::Chunks(_) => &self.chunks[spot.entry].text,
        }
    }

    pub fn entry(self, spot: Spot) -> Cow<'a, Entry<'static>> {
        let document = self.document;
        match &document.sections[spot.section] {
            Section::Entries(entries) => Cow::Borrowed(&entries[spot.entry]),
            Section::Chunks(_) => Cow::Owned(document.view.entry(
                self.chunks,
                spot.entry,
                document.finding.as_ref(),
            )),
        }
    }

    pub fn to_plain(self) -> String {
        let line = |spot| {
            let entry = self.entry(spot);
            let label = entry.label.as_ref().map(|(label, _)| fit(label, GUTTER));
            format!(
                "{}{}\n",
                label.unwrap_or_default(),
                visible_lines(entry.text.trim_end())
            )
        };
        self.from(Spot::default()).map(line).collect()
    }
}
