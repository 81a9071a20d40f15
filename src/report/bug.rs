//! A bug report for a relay's operator: each of the relay's faults once, over all of its models.

use indexmap::IndexSet;

use super::markup::{self, Reader, block, code, escaped, folded, table};
use super::sightings::{self, Sighting};
use super::{commands, evidence};
use crate::dialect::Slot;
use crate::json;
use crate::model::{Attempt, Blame, Exchange, RowId, Run, header};
use crate::text::{count, excerpt, list, size};
use crate::verdict::RowVerdict;

/// A longer request is not one that a person reads, or that a chat takes.
const LONGEST_REQUEST: usize = 6_000;
/// How the names of headers end by which an operator finds a request in a log.
const ID_HEADERS: [&str; 4] = ["request-id", "requestid", "trace-id", "cf-ray"];

/// What the user was looking at. Its faults are reported whoever is to blame.
#[derive(Clone, Copy)]
pub struct Chosen<'a> {
    pub row: RowId,
    pub column: usize,
    pub attempt: Option<&'a Attempt>,
}

/// None if there is nothing to tell the operator.
pub fn render(run: &Run, chosen: Chosen) -> Option<String> {
    let name = &run[chosen.row].name;
    let rows: Vec<_> = run
        .row_ids()
        .filter(|&row| run[row].name == *name)
        .collect();
    let own = chosen.attempt.into_iter();
    let own: Vec<_> = own
        .flat_map(|attempt| Sighting::all_in(chosen.row, chosen.column, attempt))
        .collect();
    let concerns_operator = |sighting: &Sighting| {
        matches!(sighting.finding.blame, Blame::Gateway | Blame::Unknown)
            || own
                .iter()
                .any(|each| each.finding.code == sighting.finding.code)
    };
    let others = rows.iter().flat_map(|&row| sightings::in_row(run, row));
    let faults = sightings::by_fault(own.iter().copied().chain(others.filter(concerns_operator)));
    let title = match &faults[..] {
        [] => return None,
        [only] => only[0].finding.title.clone(),
        all => format!("{} in tool calling", count(all.len(), "fault")),
    };
    let mut text = format!(
        "# {}: {}\n\nFound by relaygrid {}, in a run that began on {}.\n\n{}",
        escaped(name),
        escaped(&title),
        env!("CARGO_PKG_VERSION"),
        run.started.strftime("%Y-%m-%d at %H:%M:%S UTC"),
        overview(run, &rows, &faults)
    );
    for (index, all) in faults.iter().enumerate() {
        text += &format!("## Fault {}\n\n{}", index + 1, fault(run, all));
    }
    Some(text)
}

/// The rows that work are there too, since they show the operator where not to look.
fn overview(run: &Run, rows: &[RowId], faults: &[Vec<Sighting>]) -> String {
    let line = |&id: &RowId| {
        let row = &run[id];
        let numbered = faults.iter().zip(1..);
        let own = numbered.filter(|(all, _)| all.iter().any(|each| each.row == id));
        vec![
            row.model.clone(),
            row.dialect.to_string(),
            RowVerdict::of(row).outlook().to_string(),
            list(own.map(|(_, number)| number)),
        ]
    };
    let heading = ["Model", "API", "MCP tools", "Faults"].map(String::from);
    table(&heading, rows.iter().map(line))
}

fn fault(run: &Run, all: &[Sighting]) -> String {
    let example = sightings::example(all);
    let row = &run[example.row];
    let cell = &row.cells[example.column];
    let mut text = markup::finding(
        example.finding,
        Some(&cell.check),
        example.is_deciding,
        Reader::Operator,
    );
    text += &format!(
        "Seen at {} with {}, in the check {}, which passed {} of {}.\n\n",
        code(&row.base_url),
        code(&row.model),
        code(cell.check.as_str()),
        cell.passed(),
        count(cell.tries(), "attempt")
    );
    text.extend(example.exchange().map(identifiers));
    text += &evidence::render(run, example, Reader::Operator);
    text += &reproduction(run, all);
    if cell.traffic.is_none() {
        let command = commands::check(row, &cell.check);
        text += &format!(
            "### To check a fix\n\nOnce it is fixed, this shows a pass:\n\n{}",
            block("sh", &command)
        );
    }
    text
}

/// What finds the exchange in the relay's log.
fn identifiers(exchange: &Exchange) -> String {
    let mut facts = IndexSet::new();
    facts.extend(header(&exchange.headers, "date").map(|date| ("Time".into(), date.into())));
    for (name, value) in &exchange.headers {
        if ID_HEADERS
            .iter()
            .any(|end| name.to_lowercase().ends_with(end))
        {
            facts.insert((format!("Request id ({name})"), value.clone()));
        }
    }
    let opening = exchange
        .chunks
        .iter()
        .take(3)
        .flat_map(|chunk| json::fields(&chunk.text));
    let reply_id = opening
        .filter(|field| Slot::ReplyId.holds(field) && !field.is_empty())
        .take(1);
    facts.extend(reply_id.map(|field| ("Reply id".into(), field.plain_value())));
    let lines = facts.iter().map(|(name, value): &(String, String)| {
        format!("- **{}:** {}\n", escaped(name), code(&excerpt(value, 200)))
    });
    lines.collect::<String>() + "\n"
}

fn reproduction(run: &Run, all: &[Sighting]) -> String {
    let showing = all
        .iter()
        .flat_map(|sighting| showing(sighting).map(|exchange| (sighting.row, exchange)));
    let body = |exchange: &Exchange| exchange.request.body.as_ref().map_or(0, String::len);
    let Some((row, smallest)) = showing.min_by_key(|(_, exchange)| body(exchange)) else {
        return String::new();
    };
    let request = &smallest.request;
    if smallest.is_outline {
        let outline = block("json", request.body.as_deref().unwrap_or_default());
        return format!(
            "### The request\n\nA real client sent it. Only its outline was kept, as with the chunks.\n\n{}",
            folded("The outline", &outline)
        );
    }
    if body(smallest) > LONGEST_REQUEST {
        return format!(
            "### To reproduce\n\nThe smallest request that showed it has {}, too much to quote. The command below sends it.\n\n",
            size(body(smallest))
        );
    }
    let key_variable = commands::key_variable(&run[row]);
    let mut text = format!(
        "### To reproduce\n\nThe smallest request that showed it, with the key, if one is needed, in {}:\n\n{}",
        code(key_variable),
        block("sh", &commands::curl(request, key_variable))
    );
    let is_masked = |text: &String| text.contains("******");
    if is_masked(&request.url) || request.body.as_ref().is_some_and(is_masked) {
        text += "A row of asterisks in the command stands for a secret of the sender's.\n\n";
    }
    text
}

/// The finding's own exchange, and those of its attempt that met the same error or wire fault, as the ones
/// do that narrow a refusal down.
fn showing<'a>(sighting: &Sighting<'a>) -> impl Iterator<Item = &'a Exchange> + use<'a> {
    let symptom = |exchange: &'a Exchange| {
        let first = exchange
            .findings
            .first()
            .filter(|first| first.status.is_problem())?;
        Some((&first.code, exchange.status))
    };
    let own = sighting.exchange();
    let wanted = own.and_then(symptom);
    let alike = sighting.attempt.exchanges.iter();
    own.into_iter()
        .chain(alike.filter(move |other| wanted.is_some() && symptom(other) == wanted))
}
