//! The proof of one finding, in Markdown: the extra tests, the offending field, and the chunks around it.

use super::markup::{Reader, block, code, escaped, folded};
use super::sightings::Sighting;
use crate::diagnose::{offending_fields, right_form};
use crate::json;
use crate::model::{Control, Exchange, Finding, Run};
use crate::text::{around, excerpt};
use crate::wording::{self, call_title, exchange_title};

const LONGEST_QUOTE: usize = 1_500;
const MOST_CALLS: usize = 8;

pub fn render(run: &Run, sighting: Sighting, reader: Reader) -> String {
    let finding = sighting.finding;
    let mut text = String::new();
    if sighting.is_deciding {
        text += &controls(&sighting.attempt.controls);
    }
    let Some((index, exchange)) = finding.exchange.zip(sighting.exchange()) else {
        return text;
    };
    if reader == Reader::Operator {
        text += &offending_chunk(finding, exchange);
        if let Some(form) = right_form(finding, exchange, run[sighting.row].dialect) {
            text += &format!("{}\n\n{}", form.caption, block("text", form.text));
        }
    }
    text + &calls(exchange) + &chunks(index, exchange, finding, reader)
}

fn controls(controls: &[Control]) -> String {
    if controls.is_empty() {
        return String::new();
    }
    let steps = controls.iter().enumerate();
    let steps =
        steps.map(|(index, step)| format!("{}. {}\n", index + 1, escaped(&wording::control(step))));
    format!(
        "Extra tests, to find the cause:\n\n{}\n",
        steps.collect::<String>()
    )
}

fn offending_chunk(finding: &Finding, exchange: &Exchange) -> String {
    let Some((index, chunk)) = finding
        .chunk
        .and_then(|index| Some((index, exchange.chunks.get(index)?)))
    else {
        return String::new();
    };
    let field = offending_fields(finding, &chunk.text).into_iter().next();
    let pointer = field.map(|field| {
        format!(
            ", where {} is {}",
            code(&field.path[1..]),
            code(&excerpt(field.value, 200))
        )
    });
    format!(
        "It shows in chunk {}{}:\n\n{}",
        index + 1,
        pointer.unwrap_or_default(),
        block("text", &quoted_at_field(finding, &chunk.text))
    )
}

/// A long chunk is cut so that the offending field stays in view.
fn quoted_at_field(finding: &Finding, chunk: &str) -> String {
    let fields = offending_fields(finding, chunk);
    let at = fields
        .first()
        .map_or(0, |field| json::place(chunk, field.value).start);
    around(chunk.trim_end(), at, LONGEST_QUOTE / 2)
}

fn calls(exchange: &Exchange) -> String {
    let mut text = String::new();
    for call in exchange.calls.iter().take(MOST_CALLS) {
        let title = code(&call_title(call));
        if exchange.is_outline {
            text += &format!("A call to {title}\n\n");
            continue;
        }
        let arguments = around(
            &call.arguments,
            call.broken_at.unwrap_or(0),
            LONGEST_QUOTE / 2,
        );
        text += &format!(
            "Joined arguments of {title}:\n\n{}",
            block("text", &arguments)
        );
    }
    text
}

fn chunks(index: usize, exchange: &Exchange, finding: &Finding, reader: Reader) -> String {
    let Some(last) = exchange.chunks.len().checked_sub(1) else {
        return String::new();
    };
    let radius = match reader {
        Reader::Operator => 10,
        Reader::User => 3,
    };
    let centre = finding.chunk.unwrap_or(last).min(last);
    let shown = centre.saturating_sub(radius)..=last.min(centre + radius);
    let title = format!(
        "{} (HTTP {}), chunks {} to {} of {}",
        exchange_title(index, exchange),
        exchange.status.unwrap_or_default(),
        shown.start() + 1,
        shown.end() + 1,
        last + 1
    );
    let lines = shown.map(|index| {
        let chunk = &exchange.chunks[index];
        if Some(index) == finding.chunk {
            format!(
                "[{} ms]  <-- here\n{}\n",
                chunk.ms,
                quoted_at_field(finding, &chunk.text)
            )
        } else {
            format!(
                "[{} ms]\n{}\n",
                chunk.ms,
                excerpt(chunk.text.trim_end(), LONGEST_QUOTE)
            )
        }
    });
    let lines = block("text", &lines.collect::<String>());
    match reader {
        Reader::Operator => folded(&title, &lines),
        Reader::User => format!("{}:\n\n{lines}", escaped(&title)),
    }
}
