//! The ways to show a chunk: as it came, in one line, or as indented JSON.

mod gist;
mod tree;

use std::collections::HashSet;
use std::ops::Range;

use ratatui::style::Style;

use super::entry::Entry;
use super::theme;
use crate::diagnose::offending_fields;
use crate::json::{self, Field};
use crate::model::{Chunk, Finding};

pub use gist::{Phase, gist, phases};
pub use tree::{Folds, Node, Source, Tree};

#[derive(Clone, Default)]
pub struct ChunkView {
    pub form: Form,
    pub folds: Folds,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, strum::Display)]
pub enum Form {
    #[default]
    #[strum(to_string = "as received")]
    Verbatim,
    #[strum(to_string = "one line each")]
    Lines,
    #[strum(to_string = "indented JSON")]
    Json,
}

impl Form {
    pub fn next(self) -> Self {
        match self {
            Self::Verbatim => Self::Lines,
            Self::Lines => Self::Json,
            Self::Json => Self::Verbatim,
        }
    }
}

impl ChunkView {
    pub fn entry(
        &self,
        chunks: &[Chunk],
        index: usize,
        finding: Option<&Finding>,
    ) -> Entry<'static> {
        let chunk = &chunks[index];
        let finding = finding.filter(|finding| finding.chunk == Some(index));
        let offending =
            finding.map_or(Vec::new(), |finding| offending_fields(finding, &chunk.text));
        let mut entry = Entry::pieced(format!("  {:>6} ms", chunk.ms));
        if finding.is_some() {
            entry.label = Some((format!("▶ {:>6} ms", chunk.ms), theme::BAD.bold()));
        }
        let text = chunk.text.trim_end_matches(['\r', '\n']);
        match (self.form, json::within(text)) {
            _ if chunk.left_out.is_some() => entry.push(text, theme::ACCENT),
            (_, None) if finding.is_some() => entry.push(text, theme::BAD.bold()),
            (Form::Lines, _) => {
                for (piece, style) in gist(text, &offending) {
                    entry.push(&piece, style);
                }
            }
            (_, None) => entry.push(text, theme::PLAIN),
            (Form::Verbatim, _) => {
                let previous = index.checked_sub(1).map_or("", |index| &chunks[index].text);
                push_verbatim(&mut entry, text, previous, &offending);
            }
            (Form::Json, Some(json)) => {
                let tree = Tree {
                    text,
                    source: Source::Chunk(index),
                    folds: &self.folds,
                    offending: &offending,
                };
                entry.push(
                    text[..json::place(text, json).start].trim_end(),
                    theme::FAINT,
                );
                for line in tree.lines(json) {
                    entry.append(line);
                }
            }
        }
        entry
    }
}

/// The envelope that repeats is faint, and what the chunk adds stands out.
fn push_verbatim(entry: &mut Entry, text: &str, previous: &str, offending: &[Field]) {
    let earlier = json::fields(previous);
    let earlier: HashSet<_> = earlier
        .iter()
        .map(|field| (&field.path, field.value))
        .collect();
    let style_of = |field: &Field| -> Option<Style> {
        if json::is_among(field.value, offending) {
            Some(theme::OFFENDING)
        } else if gist::is_content(field) {
            Some(theme::ADDED)
        } else if field.is_nested()
            || field.is_empty()
            || earlier.contains(&(&field.path, field.value))
        {
            None
        } else {
            Some(theme::PLAIN)
        }
    };
    let mut done = 0;
    for field in json::fields(text) {
        let Range { start, end } = field.place_in(text);
        if let Some(style) = style_of(&field).filter(|_| start >= done) {
            entry.push(&text[done..start], theme::FAINT);
            entry.push(&text[start..end], style);
            done = end;
        }
    }
    entry.push(&text[done..], theme::FAINT);
}
