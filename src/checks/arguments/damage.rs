//! Names how arguments differ from those that were dictated. A converter makes one kind of change, by
//! rule; any other change, or a mix of them, may be a model's slip.

use serde_json::{Map, Value};

use crate::checks::weather::any_call;
use crate::model::{Fault, Observation, Reply};
use crate::text::{around, excerpt};

const ROOT: &str = "arguments";
const MARKUP: [char; 4] = ['<', '>', '&', '\\'];

pub fn matches_exactly(reply: &Reply, wanted: &Value) -> Result<(), Observation> {
    any_call(reply)?;
    let call = &reply.calls[0];
    match between(wanted, &call.input().into()) {
        Some(damage) => Err(damage.at(call.offset)),
        None => Ok(()),
    }
}

pub fn between(wanted: &Value, got: &Value) -> Option<Observation> {
    let mut found = Vec::new();
    compare(ROOT, wanted, got, &mut found);
    let first = found.first()?.fault;
    let is_one_kind = found.iter().all(|each| each.fault == first);
    let fault = if is_one_kind {
        first
    } else {
        Fault::ArgsDiffer
    };
    let details: Vec<_> = found.into_iter().take(3).map(|each| each.detail).collect();
    Some(fault.observed(details.join(" ")))
}

fn compare(path: &str, wanted: &Value, got: &Value, found: &mut Vec<Observation>) {
    let fault = match (wanted, got) {
        (Value::Object(wanted), Value::Object(got)) => {
            return compare_fields(path, wanted, got, found);
        }
        (Value::Array(wanted), Value::Array(got)) if wanted.len() == got.len() => {
            for (index, (wanted, got)) in wanted.iter().zip(got).enumerate() {
                compare(&format!("{path}[{index}]"), wanted, got, found);
            }
            return;
        }
        _ if wanted == got || (wanted.is_number() && wanted.as_f64() == got.as_f64()) => return,
        (Value::String(wanted), Value::String(got)) => {
            return found.push(changed_text(path, wanted, got));
        }
        _ if is_empty(wanted) && is_empty(got) => Fault::ArgsEmptyLost,
        _ if std::mem::discriminant(wanted) != std::mem::discriminant(got) => {
            Fault::ArgsTypeChanged
        }
        _ => Fault::ArgsDiffer,
    };
    found.push(fault.observed(format!(
        "{path} should be {} but is {}.",
        shown(wanted),
        shown(got)
    )));
}

fn compare_fields(
    path: &str,
    wanted: &Map<String, Value>,
    got: &Map<String, Value>,
    found: &mut Vec<Observation>,
) {
    let last = wanted.keys().next_back().filter(|_| path == ROOT);
    for (name, value) in wanted {
        let path = format!("{path}.{name}");
        let is_last = last == Some(name);
        match got.get(name) {
            Some(got) if is_last && is_cut_number(value, got) => {
                found.push(
                    Fault::ArgsLastLost.observed(format!("{path} should be {value} but is {got}.")),
                );
            }
            Some(got) => compare(&path, value, got, found),
            None => {
                let fault = match value {
                    _ if is_empty(value) => Fault::ArgsEmptyLost,
                    _ if is_last => Fault::ArgsLastLost,
                    _ => Fault::ArgsDiffer,
                };
                found.push(
                    fault.observed(format!("{path} should be {} but is absent.", shown(value))),
                );
            }
        }
    }
    for (name, value) in got.iter().filter(|(name, _)| !wanted.contains_key(*name)) {
        let fault = if is_empty(value) {
            Fault::ArgsOptionalFilled
        } else {
            Fault::ArgsDiffer
        };
        let name = excerpt(name, 60);
        found.push(fault.observed(format!(
            "{path}.{name} was left out, but is {}.",
            shown(value)
        )));
    }
}

fn changed_text(path: &str, wanted: &str, got: &str) -> Observation {
    let same = wanted.bytes().zip(got.bytes()).take_while(|(a, b)| a == b);
    let at = wanted.floor_char_boundary(same.count());
    let (before, after) = wanted.split_at(at);
    let fault = if wanted.split_whitespace().eq(got.split_whitespace()) {
        Fault::ArgsBlanksChanged
    } else if before.ends_with(MARKUP) || after.trim_start().starts_with(MARKUP) {
        Fault::ArgsMarkupChanged
    } else {
        Fault::ArgsDiffer
    };
    fault.observed(format!(
        "At byte {at} of {}, {path} should read {:?} but reads {:?}.",
        wanted.len(),
        around(wanted, at, 24),
        around(got, at, 24)
    ))
}

/// What a language that omits empty values takes for one.
fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

fn is_cut_number(wanted: &Value, got: &Value) -> bool {
    wanted.is_number()
        && got.is_number()
        && wanted != got
        && wanted.to_string().starts_with(&got.to_string())
}

fn shown(value: &Value) -> String {
    excerpt(&value.to_string(), 120).into_owned()
}
