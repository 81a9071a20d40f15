//! Every simulated relay. One entry says what it does and what relaygrid must make of it, and a test
//! holds relaygrid to that in each of the entry's dialects.

mod agents;
mod arguments;
mod habits;
mod pictures;
mod replies;
mod requests;
mod schemas;
mod sizes;
mod sound;
mod streams;

use std::time::Duration;

use serde_json::Value;

use super::request::{ErrorReply, Request};
use super::scripted_model::Completion;
use crate::model::Dialect::{self, Chat, Gemini, Messages, Responses};
use crate::model::{Blame, Status};

pub const ALL: &[Dialect] = &[Chat, Messages, Responses, Gemini];
/// The dialects that stream arguments as fragments, and pair results by id.
const FRAGMENTED: &[Dialect] = &[Chat, Messages, Responses];

pub struct Relay {
    pub name: &'static str,
    pub about: &'static str,
    /// In any other dialect it is sound.
    pub dialects: &'static [Dialect],
    /// None for a relay that passes every check.
    pub symptom: Option<Symptom>,
    pub(super) deviation: Deviation,
}

/// Spelt as the JSON report spells it, since that is the contract under test.
pub struct Symptom {
    pub check: &'static str,
    pub status: Status,
    pub code: &'static str,
    pub blame: Blame,
}

/// The one point at which a relay departs from a sound one.
#[derive(Clone, Copy)]
pub(super) enum Deviation {
    None,
    /// Before the model sees the request.
    Request(fn(&mut Request) -> Result<(), ErrorReply>),
    Reply(fn(&Request, &mut Completion)),
    /// The JSON of a stream's events.
    Events(fn(&Request, &mut Vec<Value>)),
    /// Their text.
    Frames(fn(&Request, &mut Vec<String>)),
    /// The stream is sent in packets of this many bytes.
    Packets(usize),
    /// A long stream is held back for this time.
    HoldsLong(Duration),
}

pub fn relays() -> impl Iterator<Item = &'static Relay> {
    [
        sound::RELAYS,
        habits::RELAYS,
        requests::RELAYS,
        replies::RELAYS,
        streams::RELAYS,
        schemas::RELAYS,
        arguments::RELAYS,
        pictures::RELAYS,
        sizes::RELAYS,
        agents::RELAYS,
    ]
    .into_iter()
    .flatten()
}

const fn symptom(
    check: &'static str,
    status: Status,
    code: &'static str,
    blame: Blame,
) -> Option<Symptom> {
    Some(Symptom {
        check,
        status,
        code,
        blame,
    })
}

const fn fails(check: &'static str, code: &'static str) -> Option<Symptom> {
    symptom(check, Status::Fail, code, Blame::Gateway)
}

const fn warns(check: &'static str, code: &'static str) -> Option<Symptom> {
    symptom(check, Status::Warn, code, Blame::Gateway)
}

const fn untested(code: &'static str, blame: Blame) -> Option<Symptom> {
    symptom("round-trip", Status::Inconclusive, code, blame)
}

/// Those of a Chat stream.
fn call_deltas(events: &mut [Value]) -> impl Iterator<Item = &mut Value> {
    events
        .iter_mut()
        .filter_map(|event| event.pointer_mut("/choices/0/delta/tool_calls/0"))
}

/// Removes a keyword from every schema, and any property of that name with it.
fn strip(request: &mut Request, keyword: &str) {
    for tool in &mut request.tools {
        each_object(&mut tool.schema, &|fields| _ = fields.remove(keyword));
    }
}

/// Calls `change` on every object within a value.
fn each_object(value: &mut Value, change: &impl Fn(&mut serde_json::Map<String, Value>)) {
    match value {
        Value::Object(fields) => {
            change(fields);
            for value in fields.values_mut() {
                each_object(value, change);
            }
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|value| each_object(value, change)),
        _ => {}
    }
}
