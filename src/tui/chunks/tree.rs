//! JSON that is indented, coloured and folded.

use std::collections::HashSet;

use crate::json::{self, DEEPEST, Field, Member};
use crate::text::{count, excerpt};
use crate::tui::entry::Entry;
use crate::tui::theme;

/// The other forms show a longer value whole.
const LONGEST_VALUE: usize = 2_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    Request,
    Chunk(usize),
}

/// An object or an array, by where it starts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node {
    source: Source,
    offset: usize,
}

#[derive(Clone, Default)]
pub struct Folds {
    /// Below the outermost level.
    is_all_folded: bool,
    exceptions: HashSet<Node>,
}

impl Folds {
    pub fn toggle(&mut self, node: Node) {
        if !self.exceptions.remove(&node) {
            self.exceptions.insert(node);
        }
    }

    pub fn toggle_all(&mut self) {
        self.is_all_folded = !self.is_all_folded;
        self.forget_nodes();
    }

    pub fn forget_nodes(&mut self) {
        self.exceptions.clear();
    }
}

pub struct Tree<'a> {
    /// What the JSON is a slice of.
    pub text: &'a str,
    pub source: Source,
    pub folds: &'a Folds,
    pub offending: &'a [Field<'a>],
}

impl Tree<'_> {
    pub fn lines(&self, json: &str) -> Vec<Entry<'static>> {
        let mut lines = Vec::new();
        self.add(
            Member {
                key: None,
                value: json,
            },
            0,
            "",
            &mut lines,
        );
        lines
    }

    fn add(&self, member: Member, depth: usize, comma: &str, lines: &mut Vec<Entry<'static>>) {
        let Member { key, value } = member;
        let is_offending = json::is_among(value, self.offending);
        let style = |usual| {
            if is_offending {
                theme::OFFENDING
            } else {
                usual
            }
        };
        let members = if depth < DEEPEST {
            json::members(value)
        } else {
            Vec::new()
        };
        let node = Node {
            source: self.source,
            offset: json::place(self.text, value).start,
        };
        let is_folded =
            (self.folds.is_all_folded && depth > 0) != self.folds.exceptions.contains(&node);
        let indent = "  ".repeat(depth);
        let sign = match is_folded {
            _ if members.is_empty() => ' ',
            true => '▸',
            false => '▾',
        };
        let mut line = Entry::pieced("");
        line.push(&format!("{indent}{sign} "), theme::FAINT);
        if let Some(key) = key {
            line.push(&format!("\"{key}\": "), style(theme::ACCENT));
        }
        if members.is_empty() {
            let colour = if value.starts_with('"') {
                theme::STRING
            } else {
                theme::LITERAL
            };
            line.push(&excerpt(value, LONGEST_VALUE), style(colour));
            line.push(comma, theme::FAINT);
            return lines.push(line);
        }
        line.nodes.push((0, node));
        let (open, close, noun) = if value.starts_with('{') {
            ("{", "}", "field")
        } else {
            ("[", "]", "item")
        };
        if is_folded {
            let size = count(members.len(), noun);
            line.push(&format!("{open} {size} {close}{comma}"), theme::FAINT);
            return lines.push(line);
        }
        line.push(open, theme::FAINT);
        lines.push(line);
        for (index, &inner) in members.iter().enumerate() {
            let comma = if index + 1 < members.len() { "," } else { "" };
            self.add(inner, depth + 1, comma, lines);
        }
        let mut end = Entry::pieced("");
        end.push(&format!("{indent}  {close}{comma}"), theme::FAINT);
        lines.push(end);
    }
}
