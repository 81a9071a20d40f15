//! What an attempt found, and how its calls' fragments joined.

use super::Entries;
use crate::checks;
use crate::model::{Attempt, CheckId, Finding, JoinedCall, Status, TRAFFIC};
use crate::tui::document::Document;
use crate::tui::entry::{Entry, Piece};
use crate::tui::theme;
use crate::verdict::Hint;
use crate::wording::{self, Label, fields, whose_fault};

/// The evidence has them all, whole.
const MOST_CALLS: usize = 2;
const BYTES_AROUND_BREAK: usize = 60;

pub fn headline(finding: &Finding) -> Entry<'static> {
    let blame = if finding.status.is_problem() {
        format!(" ({})", whose_fault(finding.blame))
    } else {
        String::new()
    };
    Entry::prose(
        format!("{} {}{blame}", finding.status.glyph(), finding.title),
        theme::status(Some(finding.status)),
    )
}

/// What a hurried reader needs comes first.
pub(super) fn finding(finding: &Finding, check: Option<&CheckId>, is_deciding: bool) -> Entries {
    let mut fields = fields(finding, check, is_deciding);
    let order = [Label::Observed, Label::Remedy, Label::Clients];
    fields.sort_by_key(|(label, _)| {
        order
            .iter()
            .position(|each| each == label)
            .unwrap_or(order.len())
    });
    let mut entries = vec![headline(finding)];
    entries.extend(
        fields
            .into_iter()
            .map(|(label, text)| Entry::field(label, text)),
    );
    entries.push(Entry::field("Code", finding.code.to_string()).styled(theme::FAINT));
    entries
}

/// For an attempt that has no problem, or none yet.
pub fn expectation(check: &CheckId, status: Option<Status>) -> Entry<'static> {
    let (expected, shown) = match checks::find(check) {
        Some(check) => (check.expected, check.shown),
        None if *check == TRAFFIC => ("", "The reply is well formed, and fits its request."),
        None => ("", ""),
    };
    match status {
        Some(_) => Entry::prose(format!("{} {shown}", Status::Pass.glyph()), theme::GOOD),
        None => Entry::prose(format!("Running. Expected: {expected}"), theme::ACCENT),
    }
}

pub fn explanation(attempt: &Attempt, check: &CheckId, hint: Option<Hint>) -> Document {
    let deciding = attempt.findings.split_first();
    let (mut entries, others) = match deciding.filter(|(first, _)| first.status != Status::Pass) {
        Some((first, others)) => (finding(first, Some(check), true), others),
        None => (
            vec![expectation(check, attempt.status)],
            &attempt.findings[..],
        ),
    };
    entries.splice(1..1, calls(attempt));
    for (control, number) in attempt.controls.iter().zip(1..) {
        entries.push(Entry::field(
            format!("Extra test {number}"),
            wording::control(control),
        ));
    }
    entries.extend(hint.map(|hint| Entry::field("Other rows", wording::hint(hint))));
    for other in others {
        entries.push(Entry::blank());
        entries.extend(finding(other, Some(check), false));
    }
    entries.into()
}

/// Those of the deciding reply, or of the last one before it that made any.
fn calls(attempt: &Attempt) -> Entries {
    let mut exchanges = attempt
        .exchanges
        .iter()
        .take(attempt.telling_exchange() + 1);
    let calling = exchanges.rfind(|exchange| !exchange.calls.is_empty() && !exchange.is_outline);
    let mut calls: Vec<_> = calling
        .iter()
        .flat_map(|exchange| &exchange.calls)
        .collect();
    calls.sort_by_key(|call| call.broken_at.is_none());
    let entry = |call: &JoinedCall| {
        let label = if call.fragment_ends.len() > 1 {
            "Fragments"
        } else {
            "Arguments"
        };
        let mut entry = Entry::pieced(label);
        for (piece, style) in fragments(call, BYTES_AROUND_BREAK) {
            entry.push(&piece, style);
        }
        entry
    };
    calls.into_iter().take(MOST_CALLS).map(entry).collect()
}

/// The arguments around where they break, with a bar between fragments, and then whether they are valid.
pub(super) fn fragments(call: &JoinedCall, radius: usize) -> Vec<Piece> {
    let text = &call.arguments;
    let broken_at = call.broken_at.map(|at| text.floor_char_boundary(at));
    let start = text.floor_char_boundary(broken_at.unwrap_or(0).saturating_sub(radius));
    let end = text.floor_char_boundary(start + 2 * radius);
    let mut cuts: Vec<_> = call
        .fragment_ends
        .iter()
        .copied()
        .chain(broken_at)
        .collect();
    cuts.retain(|&cut| start < cut && cut < end && text.is_char_boundary(cut));
    cuts.push(end);
    cuts.sort_unstable();
    cuts.dedup();

    let mut pieces = Vec::from_iter((start > 0).then(|| ("…".into(), theme::FAINT)));
    let mut from = start;
    for cut in cuts {
        let is_broken = broken_at.is_some_and(|at| from >= at);
        let style = if is_broken {
            theme::OFFENDING
        } else {
            theme::PLAIN
        };
        pieces.push((text[from..cut].into(), style));
        if cut < end && call.fragment_ends.binary_search(&cut).is_ok() {
            pieces.push(("┊".into(), theme::ACCENT));
        }
        from = cut;
    }
    pieces.extend((end < text.len()).then(|| ("…".into(), theme::FAINT)));
    pieces.push(match call.broken_at {
        Some(_) => (" ✗ not JSON".into(), theme::BAD.bold()),
        None => (" ✓ valid".into(), theme::GOOD),
    });
    pieces
}
