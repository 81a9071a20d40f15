//! A run's exports, and its saved copy.

pub mod autosave;
pub mod bug;
pub mod diff;
pub mod setup;

mod commands;
mod evidence;
mod faults;
mod junit;
mod markdown;
mod markup;
mod sightings;

pub mod store;

pub mod table;

use std::io::{self, BufWriter, Write};

use crate::model::{RowId, Run};
use crate::verdict::Verdicts;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Markdown,
    Json,
    Junit,
}

pub fn write(run: &Run, format: Format, out: impl Write) -> io::Result<()> {
    let verdicts = Verdicts::of(run);
    let mut out = BufWriter::with_capacity(64 << 10, out);
    match format {
        Format::Table => out.write_all(table::render(run, &verdicts).as_bytes()),
        Format::Markdown => out.write_all(markdown::render(run, &verdicts, None).as_bytes()),
        Format::Junit => out.write_all(junit::render(run, &verdicts).as_bytes()),
        // It holds all of the evidence, so it is never held whole.
        Format::Json => crate::format::write(run, &verdicts, &mut out),
    }?;
    out.flush()
}

pub fn render(run: &Run, format: Format) -> String {
    let mut bytes = Vec::new();
    write(run, format, &mut bytes).expect("a Vec accepts every write");
    String::from_utf8(bytes).expect("reports are text")
}

/// Only these rows, which the dashboard shows for the given reason.
pub fn markdown_of(run: &Run, rows: &[RowId], reason: &str) -> String {
    let scope = format!(
        "Only {} of the run's {} rows are here: {reason}.",
        rows.len(),
        run.rows.len()
    );
    let part = Run {
        rows: rows.iter().map(|&row| run[row].clone()).collect(),
        ..run.clone()
    };
    markdown::render(&part, &Verdicts::of(&part), Some(&scope))
}

/// The present time, as it stands in file names.
pub fn file_stamp() -> String {
    jiff::ZonedDateTime::now()
        .strftime("%Y%m%d-%H%M%S")
        .to_string()
}
