//! Joins a Responses reply, streamed or whole, and notes where it breaks the API's rules.

use std::collections::HashMap;

use serde_json::Value;

use crate::dialect::TOOL_SEARCH;
use crate::dialect::assemble::{
    Assembler, Event, Json, add_arguments, call_id, filled, items, note_empty_arguments,
    note_error, replayed_arguments, string,
};
use crate::model::{Call, Fault, Finish, Reply, ToolKind, Usage};
use crate::text::excerpt;

#[derive(Default)]
pub struct Responses {
    items: Vec<Item>,
    by_index: HashMap<u64, usize>,
    by_id: HashMap<String, usize>,
    created: bool,
    /// Whether text came as deltas, so that finished messages would repeat it.
    has_text_deltas: bool,
}

struct Item {
    value: Value,
    offset: usize,
    /// Its position among the reply's calls.
    call: Option<usize>,
    done: bool,
}

impl Assembler for Responses {
    fn whole(&mut self, json: &Json, reply: &mut Reply) {
        for item in items(json.get("output")) {
            let position = self.open(item, 0, reply);
            self.complete(position, item, 0, reply);
        }
        read_ending(json, 0, reply);
        self.close(reply);
    }

    fn event(&mut self, event: &Event, reply: &mut Reply) {
        let Event { json, offset, .. } = *event;
        let index = json.get("output_index").as_u64();
        let item = json.get("item");
        let broken = |reply: &mut Reply, detail: &'static str| {
            reply.observe(Fault::ItemLifecycleBroken, offset, || detail)
        };
        match string(json.get("type")) {
            "response.created" => self.created = true,
            "response.output_item.added" => {
                if index.is_none_or(|index| self.by_index.contains_key(&index)) {
                    broken(
                        reply,
                        "An item is added with no `output_index`, or with one already in use.",
                    );
                }
                let repeated = filled(item.get("id")).and_then(|id| self.by_id.get(id).copied());
                let repeated = repeated.filter(|&p| {
                    index.and_then(|i| self.by_index.get(&i)) == Some(&p) && !self.items[p].done
                });
                let position = repeated.unwrap_or_else(|| self.open(item, offset, reply));
                self.by_index.extend(index.map(|index| (index, position)));
            }
            "response.output_item.done" => {
                let position = self
                    .find(index, key(item))
                    .filter(|&position| self.is_same(position, item));
                let position = position.unwrap_or_else(|| {
                    broken(reply, "An item is done that was never added.");
                    self.open(item, offset, reply)
                });
                self.complete(position, item, offset, reply);
            }
            "response.function_call_arguments.delta" | "response.custom_tool_call_input.delta" => {
                match self
                    .find(index, json.get("item_id"))
                    .and_then(|position| self.items[position].call)
                {
                    Some(position) => add_arguments(position, json.get("delta"), offset, reply),
                    None => broken(reply, "An argument delta names no call that was added."),
                }
            }
            "response.output_text.delta" => {
                self.has_text_deltas = true;
                reply.add_text(string(json.get("delta")), offset);
            }
            "response.reasoning_text.delta" | "response.reasoning_summary_text.delta" => {
                reply.add_reasoning(string(json.get("delta")), offset);
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.terminal(json.get("response"), offset, reply);
            }
            _ => {}
        }
    }

    fn end(&mut self, last: usize, reply: &mut Reply) {
        let undone = self
            .items
            .iter()
            .find(|item| item.call.is_some() && !item.done);
        match (reply.finish, undone) {
            (None, Some(_)) => reply.observe(
                Fault::StreamCut,
                last,
                || "The stream ends in the middle of a call.",
            ),
            (None, None) => {
                reply.observe(
                    Fault::TerminalEventMissing,
                    last,
                    || "The stream ends without `response.completed`.",
                );
            }
            (Some(Finish::Done), Some(item)) => {
                reply.observe(
                    Fault::ItemDoneMissing,
                    item.offset,
                    || "A call has no `response.output_item.done`.",
                );
            }
            _ => {}
        }
        if !self.created {
            reply.observe(
                Fault::ItemLifecycleBroken,
                0,
                || "The stream has no `response.created`.",
            );
        }
        self.close(reply);
    }
}

impl Responses {
    /// Either key may be shared or may change, so an open item under one beats a done one under the other.
    fn find(&self, index: Option<u64>, id: &Json) -> Option<usize> {
        let by_id = filled(id).and_then(|id| self.by_id.get(id)).copied();
        let by_index = index.and_then(|index| self.by_index.get(&index)).copied();
        let same_id = |&position: &usize| self.items[position].value["id"].as_str() == id.as_str();
        let keys = [by_index.filter(same_id), by_id, by_index];
        keys.into_iter()
            .flatten()
            .find(|&position| !self.items[position].done)
            .or(by_id)
            .or(by_index)
    }

    fn is_same(&self, position: usize, item: &Json) -> bool {
        let known = &self.items[position];
        known.value["type"].as_str() == item.get("type").as_str()
            && (!known.done || known.value["call_id"].as_str() == item.get("call_id").as_str())
    }

    fn open(&mut self, item: &Json, offset: usize, reply: &mut Reply) -> usize {
        let kind = string(item.get("type"));
        reply.reasoned |= kind == "reasoning";
        reply.has_other_output |= !matches!(kind, "reasoning" | "message" | "");
        let call = call_kind(item).map(|kind| {
            let position = reply.add_call(Call {
                kind,
                offset,
                ..Call::default()
            });
            describe(position, item, offset, reply);
            position
        });
        if let Some(id) = filled(key(item)) {
            self.by_id.insert(id.into(), self.items.len());
        }
        self.items.push(Item {
            value: item.into(),
            offset,
            call,
            done: false,
        });
        self.items.len() - 1
    }

    /// Takes the finished copy of an item, which is the one that Codex runs and replays.
    fn complete(&mut self, position: usize, item: &Json, offset: usize, reply: &mut Reply) {
        let known = &mut self.items[position];
        known.value = item.into();
        if std::mem::replace(&mut known.done, true) {
            return;
        }
        for part in items(item.get("content"))
            .iter()
            .filter(|_| string(item.get("type")) == "message")
        {
            if string(part.get("type")) == "refusal" {
                reply.finish = Some(Finish::Refusal);
            } else if !self.has_text_deltas {
                reply.add_text(string(part.get("text")), offset);
            }
        }
        let Some(position) = known.call else { return };
        describe(position, item, offset, reply);
        let call = &mut reply.calls[position];
        let finished = item.get(if call.is_custom() {
            "input"
        } else {
            "arguments"
        });
        if call.kind == ToolKind::Search && finished.is_object() {
            call.arguments.clear();
            call.fragments.clear();
            return call.add_fragment(&Value::from(finished).to_string(), offset);
        }
        if call.kind == ToolKind::Search && filled(finished).is_some() {
            reply.observe(
                Fault::ArgumentsWrongType,
                offset,
                || "A tool search has its arguments in a string, where an object belongs.",
            );
        }
        let call = &mut reply.calls[position];
        let is_text = finished.is_string() || finished.is_null();
        if call.is_custom() || call.arguments.is_empty() || !is_text {
            call.arguments.clear();
            call.fragments.clear();
            return add_arguments(position, finished, offset, reply);
        }
        let finished = string(finished);
        let is_same = finished == call.arguments
            || Call {
                arguments: finished.into(),
                ..Call::default()
            }
            .parsed()
            .ok()
            .is_some_and(|v| call.parsed().ok() == Some(v));
        if !is_same {
            let joined = excerpt(&call.arguments, 200).into_owned();
            reply.observe(Fault::ArgsCopiesDiffer, offset, || {
                format!(
                    "The deltas join to {joined}, but the finished item has {:?}.",
                    excerpt(finished, 200)
                )
            });
        }
    }

    fn terminal(&mut self, response: &Json, offset: usize, reply: &mut Reply) {
        let output = items(response.get("output"));
        let is_call = |item: &&Json| call_kind(item).is_some();
        let listed = output.iter().filter(is_call).count();
        if listed < reply.calls.len() || (output.is_empty() && !self.items.is_empty()) {
            reply.observe(
                Fault::CompletedOutputEmpty,
                offset,
                || "The final `output` lacks items that were streamed.",
            );
        }
        // What only the final copy holds.
        let streamed = reply.calls.len();
        let has_text = !reply.text.is_empty();
        let messages = output
            .iter()
            .filter(|item| !has_text && string(item.get("type")) == "message");
        for item in messages.chain(output.iter().filter(is_call).skip(streamed)) {
            if is_call(&item) {
                reply.observe(
                    Fault::ItemDoneMissing,
                    offset,
                    || "A call stands only in the final `output`.",
                );
            }
            let position = self
                .find(None, key(item))
                .unwrap_or_else(|| self.open(item, offset, reply));
            self.complete(position, item, offset, reply);
        }
        let usage = response.get("usage");
        if usage.is_object() && usage.get("total_tokens").is_null() {
            reply.observe(
                Fault::UsageIncomplete,
                offset,
                || "`usage` has no `total_tokens`.",
            );
        }
        read_ending(response, offset, reply);
    }

    fn close(&mut self, reply: &mut Reply) {
        note_empty_arguments(reply);
        for Item {
            mut value, call, ..
        } in self.items.drain(..)
        {
            if let Some(call) = call
                .map(|position| &reply.calls[position])
                .filter(|call| call.kind == ToolKind::Function)
            {
                value["arguments"] = replayed_arguments(call).into();
            }
            reply.replay.push(value);
        }
    }
}

/// What events name an item by. llama-server's calls have only a `call_id`.
fn key<'a>(item: &'a Json<'a>) -> &'a Json<'a> {
    let id = item.get("id");
    if filled(id).is_some() {
        id
    } else {
        item.get("call_id")
    }
}

/// None for an item that the client does not answer with a result.
fn call_kind(item: &Json) -> Option<ToolKind> {
    match string(item.get("type")) {
        "function_call" => Some(ToolKind::Function),
        "custom_tool_call" => Some(ToolKind::Custom),
        "tool_search_call" if string(item.get("execution")) == "client" => Some(ToolKind::Search),
        _ => None,
    }
}

fn describe(position: usize, item: &Json, offset: usize, reply: &mut Reply) {
    let id = call_id(item.get("call_id"), offset, reply);
    let call = &mut reply.calls[position];
    call.id = id;
    call.name = match call.kind {
        ToolKind::Search => TOOL_SEARCH.into(),
        _ => string(item.get("name")).into(),
    };
    call.namespace = filled(item.get("namespace")).map(String::from);
}

fn read_ending(response: &Json, offset: usize, reply: &mut Reply) {
    note_error(response, offset, reply);
    let usage = response.get("usage");
    reply.usage = Usage {
        input: usage.get("input_tokens").as_u64(),
        output: usage.get("output_tokens").as_u64(),
        cached: usage
            .get("input_tokens_details")
            .get("cached_tokens")
            .as_u64(),
    };
    reply.reasoned |= usage
        .get("output_tokens_details")
        .get("reasoning_tokens")
        .as_u64()
        > Some(0);
    match (
        string(response.get("status")),
        string(response.get("incomplete_details").get("reason")),
    ) {
        ("failed", _) => {
            _ = reply
                .error
                .get_or_insert(("The response has the status \"failed\".".into(), offset))
        }
        ("queued" | "in_progress", _)
            if offset == 0 && items(response.get("output")).is_empty() =>
        {
            reply.finish = Some(Finish::Queued)
        }
        (_, "content_filter") => reply.finish = Some(Finish::Refusal),
        ("incomplete", _) | (_, "max_output_tokens") => reply.finish = Some(Finish::Length),
        _ => reply.finish = reply.finish.or(Some(Finish::Done)),
    }
}
