//! Everything that is derived from a `Run`: conclusions, ranks, exports and the saved copy.

pub mod autosave;
pub mod bug;
pub mod explanation;
pub mod json;
mod junit;
mod markdown;
mod markup;
pub mod standing;
pub mod store;
pub mod summary;
pub mod table;

use std::io::{self, BufWriter, Write};

use crate::model::Run;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Markdown,
    Json,
    Junit,
}

pub fn write(run: &Run, format: Format, out: impl Write) -> io::Result<()> {
    let (standings, mut out) = (
        standing::Standings::of(run),
        BufWriter::with_capacity(64 << 10, out),
    );
    match format {
        Format::Table => out.write_all(table::render(run, &standings).as_bytes()),
        Format::Markdown => out.write_all(markdown::render(run, &standings).as_bytes()),
        Format::Junit => out.write_all(junit::render(run, &standings).as_bytes()),
        // It holds all of the evidence, so it is never held whole.
        Format::Json => json::write(run, &standings, &mut out),
    }?;
    out.flush()
}

pub fn render(run: &Run, format: Format) -> String {
    in_memory(|out| write(run, format, out))
}

fn in_memory(write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).expect("a Vec accepts every write");
    String::from_utf8(bytes).expect("reports are text")
}

/// The present time, as it stands in file names.
pub fn file_stamp() -> String {
    jiff::ZonedDateTime::now()
        .strftime("%Y%m%d-%H%M%S")
        .to_string()
}
