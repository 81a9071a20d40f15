//! The first fields of a saved run, which are all that a listing needs.

use std::fmt;

use jiff::Timestamp;
use serde::de::{MapAccess, Visitor};
use serde::{Deserializer, Serialize};

use super::{SCHEMA_VERSION, v1};
use crate::model::Run;
use crate::verdict::Summary;

#[derive(Default, Serialize)]
pub struct Head {
    pub schema_version: u64,
    pub started: Timestamp,
    pub simulated: bool,
    summary: v1::Summary,
}

impl Head {
    pub fn of(run: &Run) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            started: run.started,
            simulated: run.simulated,
            summary: (&Summary::of(run)).into(),
        }
    }

    pub fn summary(&self) -> Summary {
        self.summary.into()
    }
}

/// From the start of a file whose fields are in the order in which we write them.
pub fn read_head(start: &[u8]) -> Option<Head> {
    let mut head = None;
    // The parse always fails, since it stops in the middle of the object.
    let _ = serde_json::Deserializer::from_slice(start).deserialize_map(FirstFields(&mut head));
    head
}

struct FirstFields<'a>(&'a mut Option<Head>);

impl<'de> Visitor<'de> for FirstFields<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a saved run")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let mut head = Head::default();
        for name in ["schema_version", "started", "simulated", "summary"] {
            if fields.next_key()? != Some(name) {
                return Ok(());
            }
            match name {
                "schema_version" => head.schema_version = fields.next_value()?,
                "started" => head.started = fields.next_value()?,
                "simulated" => head.simulated = fields.next_value()?,
                _ => head.summary = fields.next_value()?,
            }
        }
        *self.0 = Some(head);
        Ok(())
    }
}
