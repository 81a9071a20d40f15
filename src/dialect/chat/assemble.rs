//! Joins a Chat Completions reply, streamed or whole, and notes where it breaks the API's rules.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use crate::dialect::assemble::{
    Assembler, Event, Json, add_arguments, append, call_id, filled, finish_of_any_api, items,
    note_empty_arguments, note_error, replayed_arguments, set_finish, string,
};
use crate::model::{Call, Fault, Finish, Reply, Usage};
use crate::text::excerpt;

const FINISHES: &[(&str, Finish)] = &[
    ("stop", Finish::Stop),
    ("tool_calls", Finish::ToolCalls),
    ("function_call", Finish::ToolCalls),
    ("length", Finish::Length),
    ("model_length", Finish::Length),
    ("content_filter", Finish::Refusal),
];

#[derive(Default)]
pub struct Chat {
    /// One for each of the reply's calls.
    states: Vec<CallState>,
    positions: HashMap<u64, usize>,
    /// The message's other fields, reasoning state among them.
    extras: Map<String, Value>,
    /// Content that came as parts, as Mistral's reasoning does.
    parts: Vec<Value>,
    has_role: bool,
    has_done_marker: bool,
    refused: bool,
    senders: Senders,
}

/// Follows the ids of the chunks. Some servers make up a new one for each chunk, but none goes back to
/// an earlier one.
#[derive(Default)]
struct Senders {
    first: Option<String>,
    first_opened_a_call: bool,
    /// A chunk that opened a call under another id, and that id.
    intruder: Option<(usize, String)>,
}

impl Senders {
    fn note(&mut self, chunk: &Json, offset: usize, reply: &mut Reply) {
        let Some(id) = filled(chunk.get("id")) else {
            return;
        };
        let calls = items(chunk.get("choices").get(0).get("delta").get("tool_calls"));
        let opens_a_call = calls
            .iter()
            .any(|call| filled(call.get("function").get("name")).is_some());
        if self.first.get_or_insert_with(|| id.into()) != id {
            if opens_a_call {
                self.intruder.get_or_insert((offset, id.into()));
            }
            return;
        }
        self.first_opened_a_call |= opens_a_call;
        if let Some((offset, other)) = self.intruder.as_ref().filter(|_| self.first_opened_a_call) {
            reply.observe(Fault::CallOfAnotherRequest, *offset, || {
                format!(
                    "Among the chunks of {}, a call of {} arrives.",
                    excerpt(id, 60),
                    excerpt(other, 60)
                )
            });
        }
    }
}

#[derive(Default)]
struct CallState {
    index: Option<u64>,
    /// Its only delta so far has `""` for a name.
    opened_with_empty_name: bool,
    extras: Map<String, Value>,
    /// Another id that arrived at this index: its offset, and whether it named another tool.
    intruder: Option<(String, usize, bool)>,
}

impl Assembler for Chat {
    fn whole(&mut self, json: &Json, reply: &mut Reply) {
        note_error(json, 0, reply);
        self.choices(json, None, reply);
        self.close(reply);
    }

    fn event(&mut self, event: &Event, reply: &mut Reply) {
        let Event { json, offset, .. } = *event;
        match json.as_object().and_then(|fields| fields.get("choices")) {
            Some(Json::Array(_)) => {}
            _ if reply.error.is_some() => {}
            _ if json.get("usage").is_object() => {
                reply.observe(
                    Fault::ChoicesNull,
                    offset,
                    || "The usage chunk has no `choices` array.",
                );
            }
            _ => reply.observe(Fault::EventTypeUnknown, offset, || {
                format!(
                    "An event is not a chunk: {}",
                    excerpt(&Value::from(json).to_string(), 120)
                )
            }),
        }
        self.senders.note(json, offset, reply);
        self.choices(json, Some(offset), reply);
    }

    fn done_marker(&mut self, _: usize, _: &mut Reply) {
        self.has_done_marker = true;
    }

    fn end(&mut self, last: usize, reply: &mut Reply) {
        self.check_indexes(reply);
        if !self.has_role {
            reply.observe(Fault::RoleMissing, 0, || "No delta has a `role`.");
        }
        match (reply.finish, reply.calls.last()) {
            (Some(_), _) => {}
            (None, Some(call))
                if !self.has_done_marker
                    && (call.parsed().is_err() || call.arguments.is_empty()) =>
            {
                reply.observe(
                    Fault::StreamCut,
                    last,
                    || "The stream ends in the middle of a call.",
                );
            }
            (None, Some(_)) => reply.observe(
                Fault::FinishReasonAbsent,
                last,
                || "No chunk has a `finish_reason`.",
            ),
            (None, None) => reply.observe(
                Fault::AnswerNeverFinishes,
                last,
                || "No chunk has a `finish_reason`.",
            ),
        }
        self.close(reply);
    }
}

impl Chat {
    /// `event` is the offset of a streamed chunk, or None for a whole reply.
    fn choices(&mut self, json: &Json, event: Option<usize>, reply: &mut Reply) {
        let offset = event.unwrap_or(0);
        let usage = json.get("usage");
        if let Some(input) = usage.get("prompt_tokens").as_u64() {
            reply.usage = Usage {
                input: Some(input),
                output: usage.get("completion_tokens").as_u64(),
                cached: (usage
                    .get("prompt_tokens_details")
                    .get("cached_tokens")
                    .as_u64())
                .or(usage.get("prompt_cache_hit_tokens").as_u64()),
            };
            reply.reasoned |= usage
                .get("completion_tokens_details")
                .get("reasoning_tokens")
                .as_u64()
                > Some(0);
        }
        for (position, choice) in items(json.get("choices")).iter().enumerate() {
            note_error(choice, offset, reply);
            let message = choice.get(if event.is_some() { "delta" } else { "message" });
            let calls = items(message.get("tool_calls"));
            if !calls.is_empty() && (position > 0 || choice.get("index").as_u64() > Some(0)) {
                reply.observe(
                    Fault::CallsInOtherChoice,
                    offset,
                    || "A call stands in a choice after the first.",
                );
            }
            let has_output = !calls.is_empty() || filled(message.get("content")).is_some();
            if has_output && event.is_some() && reply.finish.is_some() {
                reply.observe(
                    Fault::FinishReasonEarly,
                    offset,
                    || "Output follows a `finish_reason`.",
                );
            }
            self.message(message, offset, reply);
            for call in calls {
                let position = match event {
                    Some(offset) => self.call_of(call, offset, reply),
                    None => self.open(call, offset, reply),
                };
                add_arguments(
                    position,
                    call.get("function").get("arguments"),
                    offset,
                    reply,
                );
                for (name, value) in call.iter_object().into_iter().flatten() {
                    if !matches!(name, "index" | "id" | "type" | "function") {
                        merge(&mut self.states[position].extras, name, value);
                    }
                }
            }
            reply.was_cut_upstream |= filled(choice.get("native_finish_reason"))
                .is_some_and(|reason| finish_of_any_api(reason) == Finish::Length);
            // A closing `stop` after `tool_calls` or `length` adds nothing.
            match filled(choice.get("finish_reason")) {
                Some("stop")
                    if matches!(reply.finish, Some(Finish::ToolCalls | Finish::Length)) => {}
                Some(reason) => set_finish(reason, FINISHES, offset, reply),
                None => {}
            }
        }
    }

    fn message(&mut self, message: &Json, offset: usize, reply: &mut Reply) {
        for (name, value) in message.iter_object().into_iter().flatten() {
            match (name, value) {
                (_, Json::Null) | ("tool_calls" | "index" | "annotations", _) => {}
                ("images", _) => reply.has_other_output |= !items(value).is_empty(),
                ("audio", _) => reply.has_other_output |= value.is_object(),
                ("role", _) => self.has_role |= filled(value).is_some(),
                ("content", Json::Array(parts)) => {
                    for part in parts {
                        if part.get("text").is_string() {
                            reply.add_text(string(part.get("text")), offset);
                        } else {
                            reply.reasoned = true;
                            self.parts.push(part.into());
                        }
                    }
                }
                ("content", _) => reply.add_text(string(value), offset),
                ("refusal", _) => self.refused |= filled(value).is_some(),
                ("function_call", _) if filled(value.get("name")).is_none() => {}
                ("function_call", _) if items(message.get("tool_calls")).is_empty() => {
                    reply.observe(
                        Fault::LegacyFunctionCall,
                        offset,
                        || "The call stands in `function_call`.",
                    );
                }
                ("function_call", _) => {}
                _ => {
                    if matches!(name, "reasoning" | "reasoning_content") {
                        reply.add_reasoning(string(value), offset);
                    }
                    reply.reasoned |= matches!(name, "reasoning_details" | "thinking_blocks")
                        && !items(value).is_empty();
                    merge(&mut self.extras, name, value);
                }
            }
        }
    }

    fn open(&mut self, call: &Json, offset: usize, reply: &mut Reply) -> usize {
        self.states.push(CallState {
            index: call.get("index").as_u64(),
            opened_with_empty_name: call.get("function").get("name").as_str() == Some(""),
            ..CallState::default()
        });
        let id = call_id(call.get("id"), offset, reply);
        reply.add_call(Call {
            id,
            name: string(call.get("function").get("name")).into(),
            offset,
            ..Call::default()
        })
    }

    /// Finds the call that a delta belongs to, by its index, as clients do.
    fn call_of(&mut self, delta: &Json, offset: usize, reply: &mut Reply) -> usize {
        let id = filled(delta.get("id"));
        let name = filled(delta.get("function").get("name"));
        let index = delta.get("index").as_u64();
        let known = match index {
            Some(index) => self.positions.get(&index).copied(),
            None => {
                reply.observe(
                    Fault::IndexMissing,
                    offset,
                    || "A tool call delta has no `index`.",
                );
                if id.is_none() && !reply.calls.is_empty() && name.is_none() {
                    reply.observe(
                        Fault::IndexMissingOnFragments,
                        offset,
                        || "A fragment has no `index` and no id.",
                    );
                }
                let continues =
                    |call: &Call| id.map_or(name.is_none(), |id| call.id.as_deref() == Some(id));
                reply
                    .calls
                    .last()
                    .is_some_and(continues)
                    .then(|| reply.calls.len() - 1)
            }
        };
        let Some(position) = known else {
            if index.is_some() && filled(delta.get("type")).is_none() {
                reply.observe(
                    Fault::CallTypeMissing,
                    offset,
                    || "A call's first delta has no `type`.",
                );
            }
            self.positions
                .extend(index.map(|index| (index, self.states.len())));
            return self.open(delta, offset, reply);
        };

        let call = &mut reply.calls[position];
        let same_id = id.is_some() && id == call.id.as_deref();
        let other_name = name.is_some_and(|name| !call.name.is_empty() && name != call.name);
        match id {
            Some(id) if call.id.as_deref().is_none_or(str::is_empty) => call.id = Some(id.into()),
            Some(id) if !same_id => {
                self.states[position]
                    .intruder
                    .get_or_insert((id.into(), offset, other_name));
                return position;
            }
            _ => {}
        }
        let follows_empty_name = std::mem::take(&mut self.states[position].opened_with_empty_name);
        if let Some(name) = name {
            // Each of these breaks other clients.
            let fault = match call.name.as_str() {
                "" if follows_empty_name && call.arguments.is_empty() => Fault::NameEmptyAtFirst,
                "" => Fault::NameLate,
                so_far if so_far == name => Fault::NameLateOrRepeated,
                _ => Fault::NameSplit,
            };
            if call.name != name {
                call.name.push_str(name);
            }
            reply.observe(fault, offset, || {
                format!(
                    "A later delta of the call carries the name {:?}.",
                    excerpt(name, 80)
                )
            });
        }
        if same_id {
            reply.observe(
                Fault::CallIdRepeated,
                offset,
                || "A later delta of the call repeats its id.",
            );
        }
        let kind = delta.as_object().and_then(|fields| fields.get("type"));
        if kind.is_some_and(|kind| filled(kind).is_none()) {
            reply.observe(
                Fault::CallTypeBlanked,
                offset,
                || "A later delta has a null or empty `type`.",
            );
        }
        position
    }

    fn check_indexes(&self, reply: &mut Reply) {
        for (position, state) in self.states.iter().enumerate() {
            let Some(index) = state.index else { continue };
            if index >= self.states.len() as u64 {
                reply.observe(Fault::IndexOffset, reply.calls[position].offset, || {
                    format!("Call {} has index {index}.", position + 1)
                });
            }
            let Some((id, offset, other_name)) = &state.intruder else {
                continue;
            };
            let call = &reply.calls[position];
            let is_one_call = !other_name && call.parsed().is_ok() && !call.arguments.is_empty();
            let fault = if is_one_call {
                Fault::CallIdChanges
            } else {
                Fault::IndexCollapsed
            };
            reply.observe(fault, *offset, || {
                format!(
                    "A second id, {}, arrives at index {index}.",
                    excerpt(id, 60)
                )
            });
        }
    }

    fn close(&mut self, reply: &mut Reply) {
        if self.refused {
            reply.finish = Some(Finish::Refusal);
        }
        note_empty_arguments(reply);
        let content = match (self.parts.is_empty(), reply.text.is_empty()) {
            (true, true) => Value::Null,
            (true, false) => json!(reply.text),
            (false, empty) => self
                .parts
                .drain(..)
                .chain((!empty).then(|| json!({"type": "text", "text": reply.text})))
                .collect(),
        };
        let mut message = std::mem::take(&mut self.extras);
        message.insert("role".into(), "assistant".into());
        message.insert("content".into(), content);
        let calls = reply
            .calls
            .iter()
            .zip(self.states.drain(..))
            .map(|(call, state)| {
                let mut fields = state.extras;
                fields.insert("id".into(), json!(call.id));
                fields.insert("type".into(), "function".into());
                fields.insert(
                    "function".into(),
                    json!({"name": call.name, "arguments": replayed_arguments(call)}),
                );
                Value::Object(fields)
            });
        if calls.len() > 0 {
            message.insert("tool_calls".into(), calls.collect());
        }
        reply.replay = vec![message.into()];
    }
}

/// Accumulates a field that we may know nothing about, so that it goes back as the model made it.
fn merge(fields: &mut Map<String, Value>, name: &str, value: &Json) {
    let is_prose = matches!(
        name,
        "reasoning" | "reasoning_content" | "reasoning_text" | "thinking" | "text" | "summary"
    );
    match (fields.get_mut(name), value) {
        (_, Json::Null) => {}
        (Some(_), Json::Str(more)) if more.is_empty() => {}
        (Some(field), Json::Str(more)) if is_prose => append(field, more),
        (Some(Value::Object(field)), Json::Object(more)) => {
            more.iter().for_each(|(k, v)| merge(field, k, v))
        }
        (Some(Value::Array(list)), Json::Array(more)) => {
            more.iter().for_each(|item| merge_item(list, item))
        }
        _ => drop(fields.insert(name.into(), value.into())),
    }
}

/// Reasoning text arrives as list items that continue each other until a signature closes them.
fn merge_item(list: &mut Vec<Value>, item: &Json) {
    let kind = string(item.get("type"));
    let continued = list
        .last_mut()
        .and_then(Value::as_object_mut)
        .filter(|last| {
            matches!(kind, "reasoning.text" | "reasoning.summary" | "thinking")
                && last.get("type").and_then(Value::as_str) == Some(kind)
                && last.get("index").and_then(Value::as_u64) == item.get("index").as_u64()
                && last
                    .get("signature")
                    .and_then(Value::as_str)
                    .is_none_or(str::is_empty)
        });
    match (continued, item.as_object()) {
        (Some(last), Some(fields)) => {
            // Some gateways repeat the whole text beside the signature.
            if filled(item.get("signature")).is_some() {
                last.retain(|name, so_far| {
                    so_far
                        .as_str()
                        .is_none_or(|so_far| item.get(name.as_str()).as_str() != Some(so_far))
                });
            }
            for (name, value) in fields.iter() {
                merge(last, name, value);
            }
        }
        _ => list.push(item.into()),
    }
}
