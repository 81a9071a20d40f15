//! One check of several rows, with like turns and like chunks on the same lines.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::Entries;
use super::explanation::{expectation, fragments, headline};
use crate::diagnose::offending_fields;
use crate::model::{Attempt, CheckId, Exchange, Finding, Role};
use crate::text::{Break, count, duration, wrap};
use crate::tui::chunks::{Phase, gist, phases};
use crate::tui::document::{Document, Spot};
use crate::tui::entry::{Entry, Piece};
use crate::tui::theme;

/// Of each reply. The open cell has the rest.
const MOST_CHUNKS: usize = 200;
const MOST_CALLS: usize = 8;
const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

type Line = Vec<Piece>;

/// One side's exchange in a turn.
#[derive(Clone, Copy)]
struct Side<'a> {
    exchange: &'a Exchange,
    finding: Option<&'a Finding>,
}

struct Table {
    entries: Entries,
    /// Of a column, without the gap after it.
    width: usize,
    offending: Option<usize>,
}

pub fn aligned(attempts: &[Option<&Attempt>], check: &CheckId, width: usize) -> Document {
    let mut table = Table {
        entries: Vec::new(),
        width,
        offending: None,
    };
    let results = attempts
        .iter()
        .map(|attempt| attempt.map_or(Vec::new(), |each| result(each, check, width)));
    table.add("Result", results.collect());
    for (((label, _), sides), number) in turns(attempts).into_iter().zip(1..) {
        table.entries.push(Entry::blank());
        table
            .entries
            .push(Entry::prose(format!("Turn {number}: {label}"), theme::KEY));
        table.add_turn(&sides);
    }
    Document {
        offending: table.offending.map(|entry| Spot { section: 0, entry }),
        ..table.entries.into()
    }
}

fn result(attempt: &Attempt, check: &CheckId, width: usize) -> Vec<Line> {
    let entry = match attempt.finding() {
        Some(finding) => headline(finding),
        None => expectation(check, attempt.status),
    };
    let rows = wrap(&entry.text, width, Break::BetweenWords).into_iter();
    rows.map(|row| vec![(row, entry.style)]).collect()
}

/// By their label, and by how often that has come before.
fn turns<'a>(
    attempts: &[Option<&'a Attempt>],
) -> IndexMap<(&'a str, usize), Vec<Option<Side<'a>>>> {
    let mut turns: IndexMap<_, Vec<_>> = IndexMap::new();
    for (place, attempt) in attempts.iter().enumerate() {
        let Some(attempt) = attempt else { continue };
        let mut labels = Vec::new();
        for (index, exchange) in attempt.exchanges.iter().enumerate() {
            let finding = attempt.finding_in(index);
            if exchange.role == Role::Test || finding.is_some() {
                let label = exchange.label.as_str();
                let earlier = labels.iter().filter(|&&other| other == label).count();
                labels.push(label);
                let sides = turns
                    .entry((label, earlier))
                    .or_insert_with(|| vec![None; attempts.len()]);
                sides[place] = Some(Side { exchange, finding });
            }
        }
    }
    turns
}

impl Table {
    /// As many lines as the longest column has.
    fn add(&mut self, label: &str, mut columns: Vec<Vec<Line>>) {
        for index in 0..columns.iter().map(Vec::len).max().unwrap_or(0) {
            let mut entry = Entry::pieced(if index == 0 { label } else { "" });
            for (place, column) in columns.iter_mut().enumerate() {
                if place > 0 {
                    entry.push(" │ ", theme::FAINT);
                }
                entry.push_fitted(
                    column
                        .get_mut(index)
                        .map(std::mem::take)
                        .unwrap_or_default(),
                    self.width,
                );
            }
            self.entries.push(entry);
        }
    }

    fn add_turn(&mut self, sides: &[Option<Side>]) {
        let width = self.width;
        let each = |lines: &dyn Fn(Side) -> Vec<Line>| -> Vec<_> {
            sides
                .iter()
                .map(|side| side.map(lines).unwrap_or_default())
                .collect()
        };
        let span = sides
            .iter()
            .flatten()
            .map(|side| end_ms(side.exchange))
            .max()
            .unwrap_or(0);
        let replies = sides.iter().map(|side| match side {
            Some(side) => vec![summary(side.exchange)],
            None => vec![vec![("not sent".into(), theme::FAINT)]],
        });
        self.add("Reply", replies.collect());
        self.add(
            "Arrival",
            each(&|side| vec![timeline(side.exchange, span, width)]),
        );
        let joined = |side: Side| {
            let calls = side.exchange.calls.iter().take(MOST_CALLS);
            calls
                .map(|call| {
                    let mut pieces = fragments(call, width / 2);
                    // The verdict leads, since the line may be cut.
                    pieces.rotate_right(1);
                    pieces[0].0 = format!("{} ", pieces[0].0.trim());
                    pieces
                })
                .collect()
        };
        self.add("Joined", each(&joined));

        let chunks: Vec<_> = sides
            .iter()
            .map(|side| side.map(chunks).unwrap_or_default())
            .collect();
        let present: BTreeSet<_> = chunks.iter().flatten().map(|chunk| chunk.phase).collect();
        for phase in present {
            let mut columns = Vec::new();
            for side in &chunks {
                let own = side.iter().filter(|chunk| chunk.phase == phase);
                let marked = own.clone().position(|chunk| chunk.is_marked);
                self.offending = self
                    .offending
                    .or(marked.map(|line| self.entries.len() + line));
                columns.push(own.map(|chunk| chunk.line.clone()).collect());
            }
            self.add(&phase.to_string(), columns);
        }
        let rest = |side: Side| {
            let hidden = side.exchange.chunks.len().saturating_sub(MOST_CHUNKS);
            Vec::from_iter((hidden > 0).then(|| vec![(count(hidden, "chunk"), theme::FAINT)]))
        };
        self.add("Not shown", each(&rest));
    }
}

struct ChunkLine {
    phase: Phase,
    is_marked: bool,
    line: Line,
}

/// The first ones, or those that lead to the offending one.
fn chunks(side: Side) -> Vec<ChunkLine> {
    let marked = side.finding.and_then(|finding| finding.chunk);
    let all = &side.exchange.chunks;
    let end = marked
        .unwrap_or(0)
        .saturating_add(MOST_CHUNKS / 2)
        .max(MOST_CHUNKS)
        .min(all.len());
    let start = end.saturating_sub(MOST_CHUNKS);
    let mut lines = Vec::new();
    for (index, phase) in (start..end).zip(phases(&all[start..end])) {
        let text = &all[index].text;
        let finding = side.finding.filter(|_| marked == Some(index));
        let offending = finding.map_or(Vec::new(), |finding| offending_fields(finding, text));
        let mut line = Vec::from_iter(finding.map(|_| ("▶ ".into(), theme::BAD.bold())));
        line.extend(gist(text, &offending));
        lines.push(ChunkLine {
            phase,
            is_marked: finding.is_some(),
            line,
        });
    }
    lines
}

fn summary(exchange: &Exchange) -> Line {
    let status = exchange
        .status
        .map_or("no reply".into(), |status| format!("HTTP {status}"));
    let chunks = count(exchange.chunks.len(), "chunk");
    vec![(
        format!("{status}, {}, {chunks}", duration(end_ms(exchange))),
        theme::PLAIN,
    )]
}

fn end_ms(exchange: &Exchange) -> u32 {
    let last = exchange.chunks.last().map(|chunk| chunk.ms);
    exchange.total_ms.or(last).unwrap_or(0)
}

/// When the chunks came, on a scale that all sides share. A relay that buffers shows one spike.
fn timeline(exchange: &Exchange, span: u32, slots: usize) -> Line {
    let slot_of =
        |ms: u32| (ms as usize * slots / (span as usize + 1)).min(slots.saturating_sub(1));
    let until = |slot: usize| {
        exchange
            .chunks
            .partition_point(|chunk| slot_of(chunk.ms) < slot)
    };
    let mark = |slot| match until(slot + 1).saturating_sub(until(slot)) {
        0 => ("·".into(), theme::FAINT),
        chunks => {
            let level = chunks * (LEVELS.len() - 1) / exchange.chunks.len();
            (LEVELS[level].into(), theme::ACCENT)
        }
    };
    (0..=slot_of(end_ms(exchange))).map(mark).collect()
}
