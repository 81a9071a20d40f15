//! Everything that is derived from a `Run`: conclusions, ranks, exports and the saved copy.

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

use crate::model::Run;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Markdown,
    Json,
    Junit,
}

pub fn render(run: &Run, format: Format) -> String {
    let standings = standing::Standings::of(run);
    match format {
        Format::Table => table::render(run, &standings),
        Format::Markdown => markdown::render(run, &standings),
        Format::Json => json::render(run, &standings),
        Format::Junit => junit::render(run, &standings),
    }
}

/// The present time, as it stands in file names.
pub fn file_stamp() -> String {
    jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S").to_string()
}
