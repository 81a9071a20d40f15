//! The JSON report, which is also the saved run. It has types of its own, so that the model can change
//! while old files go on opening. `docs/report.schema.json` is derived from them.
//!
//! Derived fields are written, and ignored on reading. A field added within version 1 has a default, and
//! `read` fills in what an older file lacks.

mod head;
mod mirrors;
mod read;
mod v1;
mod write;

use std::io::{self, BufWriter, Write};

use serde::Serialize;

use crate::text::visible_json;

pub use head::{Head, read_head};
pub use read::parse;
pub use v1::Finding;
pub use write::write;

pub const SCHEMA_VERSION: u64 = 1;
/// The one hidden character of ASCII that serde_json does not escape.
const DELETE: u8 = 0x7f;

/// JSON that is safe to print to a terminal.
pub fn pretty(value: &impl Serialize) -> String {
    let mut bytes = Vec::new();
    write_pretty(&mut bytes, value).expect("a Vec accepts every write");
    String::from_utf8(bytes).expect("JSON is text")
}

fn write_pretty(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    // Blocks are far quicker to scan than serde_json's many tiny writes, and small ones are mostly ASCII.
    let mut blocks = BufWriter::with_capacity(1024, Escaping(out));
    serde_json::to_writer_pretty(&mut blocks, value)?;
    blocks.write_all(b"\n")?;
    blocks.flush()
}

/// serde_json writes whole characters, and a `BufWriter` only joins writes, so each write can be escaped on its own.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_ascii() && memchr::memchr(DELETE, bytes).is_none() {
            return self.0.write(bytes);
        }
        self.0
            .write_all(visible_json(&String::from_utf8_lossy(bytes)).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use schemars::generate::SchemaSettings;

    use super::*;

    #[test]
    fn the_published_schema_is_the_derived_one() {
        let generator = SchemaSettings::draft2020_12()
            .for_serialize()
            .into_generator();
        let schema = pretty(&generator.into_root_schema_for::<v1::Report<Vec<v1::Row>>>());
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/report.schema.json");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, &schema).unwrap();
        }
        let published = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
        assert!(
            published == schema,
            "the schema has drifted; run UPDATE_DOCS=1 cargo test"
        );
    }
}
