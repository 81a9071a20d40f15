//! What a chunk says, in one line, and which part of the reply it belongs to.

use std::collections::HashSet;

use crate::dialect::Slot;
use crate::json::{self, Field};
use crate::model::Chunk;
use crate::text::{excerpt, visible};
use crate::tui::entry::Piece;
use crate::tui::theme;

const LONGEST_VALUE: usize = 120;

/// In the order in which they come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Phase {
    Start,
    Thinking,
    Text,
    #[strum(to_string = "Call {0}")]
    Call(usize),
    End,
}

/// Whether a client would use it, and not just pass over it.
pub fn is_content(field: &Field) -> bool {
    use Slot::*;
    let slots = [Text, Thinking, CallId, Name, Arguments, Finish, Error];
    !field.is_empty() && slots.iter().any(|slot| slot.holds(field))
}

pub fn gist(chunk: &str, offending: &[Field]) -> Vec<Piece> {
    let fields = json::fields(chunk);
    let is_offending = |field: &Field| json::is_among(field.value, offending);
    let starts_call = fields.iter().any(|field| Slot::Name.holds(field));
    let is_telling = |field: &&Field| {
        is_offending(field) || is_content(field) || (starts_call && Slot::Index.holds(field))
    };
    let mut pieces = Vec::new();
    for field in fields.iter().filter(is_telling) {
        let value = visible(&excerpt(&field.plain_value(), LONGEST_VALUE)).into_owned();
        let (key_style, style) = if is_offending(field) {
            (theme::OFFENDING, theme::OFFENDING)
        } else {
            (theme::FAINT, theme::ADDED)
        };
        pieces.push((format!("{} ", field.key), key_style));
        pieces.push((value, style));
        pieces.push(("  ".into(), theme::PLAIN));
    }
    pieces.pop();
    if pieces.is_empty() {
        pieces.push((
            visible(&excerpt(&kind(chunk, &fields), LONGEST_VALUE)).into(),
            theme::FAINT,
        ));
    }
    pieces
}

/// For a chunk with no content.
fn kind(chunk: &str, fields: &[Field]) -> String {
    let filled = || fields.iter().filter(|field| !field.is_empty());
    let kind = filled()
        .find(|field| Slot::Kind.holds(field))
        .map(Field::plain_value);
    let named = filled().find(|field| Slot::Usage.holds(field) || field.key == "role");
    let named = named.map(|field| format!("{} {}", field.key, field.plain_value()));
    kind.or(named).unwrap_or_else(|| chunk.trim().into())
}

/// One for each chunk. They never go back, so that equal phases of two replies can stand side by side.
pub fn phases(chunks: &[Chunk]) -> Vec<Phase> {
    let mut ids = HashSet::new();
    let mut calls = 0;
    let mut phase = Phase::Start;
    let mut phases = Vec::new();
    for chunk in chunks {
        let fields = json::fields(&chunk.text);
        let value = |slot: Slot| {
            let mut own = fields
                .iter()
                .filter(|field| slot.holds(field) && !field.is_empty());
            own.next().map(|field| field.value)
        };
        let starts_call = match value(Slot::CallId) {
            Some(id) => ids.insert(id),
            None => value(Slot::Name).is_some() && ids.is_empty(),
        };
        calls += usize::from(starts_call);
        let own = if starts_call {
            Phase::Call(calls)
        } else if value(Slot::Text).is_some() && phase < Phase::Text {
            Phase::Text
        } else if value(Slot::Finish).or(value(Slot::Output)).is_some() {
            Phase::End
        } else if value(Slot::Thinking).is_some() {
            Phase::Thinking
        } else {
            phase
        };
        phase = phase.max(own);
        phases.push(phase);
    }
    phases
}
