//! Each distinct fault of a run once, with the rows that have it, in Markdown.

use indexmap::{IndexMap, IndexSet};

use super::evidence;
use super::markup::{self, Reader, code, escaped, folded};
use super::sightings::{self, Sighting};
use crate::model::{CheckId, RowId, Run};
use crate::text::{count, excerpt, list};
use crate::verdict::Verdicts;
use crate::wording::{self, row_title};

/// For each row, beside the one that is given whole.
const MOST_OBSERVATIONS: usize = 3;
const LONGEST_OBSERVATION: usize = 200;
const LEFT_OUT: &str =
    "To fit a GitHub issue, some evidence is left out. The JSON report has it all.\n\n";

/// Evidence is added, the worst fault's first, while the text fits in `room`. One that cannot fit keeps all.
pub fn render(run: &Run, verdicts: &Verdicts, room: usize) -> String {
    let faults = sightings::by_fault(run.row_ids().flat_map(|row| sightings::in_row(run, row)));
    if faults.is_empty() {
        return String::new();
    }
    let parts: Vec<_> = faults.iter().map(|all| parts(run, verdicts, all)).collect();
    let mut text = String::from("## Faults\n\n");
    let bare: usize = parts
        .iter()
        .map(|(title, body, _)| folded(title, body).len())
        .sum();
    let mut room = room
        .checked_sub(text.len() + LEFT_OUT.len() + bare)
        .unwrap_or(usize::MAX);
    let mut is_whole = true;
    for (title, mut body, evidence) in parts {
        match room.checked_sub(evidence.len() + 2) {
            Some(rest) => {
                room = rest;
                body += &evidence;
            }
            None => is_whole &= evidence.is_empty(),
        }
        text += &folded(&title, &body);
    }
    if is_whole { text } else { text + LEFT_OUT }
}

/// Its title, its description with the rows, and the evidence of one of them.
fn parts(run: &Run, verdicts: &Verdicts, all: &[Sighting]) -> (String, String, String) {
    let example = sightings::example(all);
    let finding = example.finding;
    let check = &run.checks[example.column];
    let mut rows: IndexMap<RowId, Vec<&Sighting>> = IndexMap::new();
    for sighting in std::iter::once(&example).chain(all) {
        rows.entry(sighting.row).or_default().push(sighting);
    }
    let title = format!(
        "{} {} ({})",
        finding.status.glyph(),
        finding.title,
        count(rows.len(), "row")
    );
    let mut body = markup::finding(finding, Some(check), example.is_deciding, Reader::User);
    body += "Seen in these rows; the details are from the first:\n\n";
    for (row, own) in rows {
        let checks: IndexSet<&CheckId> = own.iter().map(|each| &run.checks[each.column]).collect();
        body += &format!(
            "- {}",
            escaped(&format!("{}: {}.", row_title(&run[row]), list(checks)))
        );
        let first = own[0].finding;
        let observations: IndexSet<_> = own.iter().map(|each| &each.finding.message).collect();
        let others = observations
            .into_iter()
            .filter(|&message| *message != finding.message);
        for message in others.take(MOST_OBSERVATIONS) {
            body += &format!(" {}", code(&excerpt(message, LONGEST_OBSERVATION)));
        }
        if first.blame != finding.blame {
            body += &format!(" Here it is {}.", wording::whose_fault(first.blame));
        }
        let remedy = wording::remedy(first, verdicts.hint(run, row, own[0].column));
        if remedy != finding.remedy {
            body += &format!(" {}", escaped(&remedy));
        } else if row == example.row
            && let Some(hint) = verdicts.hint(run, row, example.column)
        {
            body += &format!(" {}", escaped(&wording::hint(hint)));
        }
        body.push('\n');
    }
    body.push('\n');
    let evidence = example
        .is_deciding
        .then(|| evidence::render(run, example, Reader::User));
    (title, body, evidence.unwrap_or_default())
}
