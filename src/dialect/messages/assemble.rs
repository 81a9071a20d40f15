//! Joins a Messages reply, streamed or whole, and notes where it breaks the API's rules.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::dialect::assemble::{
    Assembler, Event, Json, append, call_id, filled, items, note_error, set_finish, string,
};
use crate::model::{Call, Fault, Finish, Reply};
use crate::text::excerpt;

const FINISHES: &[(&str, Finish)] = &[
    ("end_turn", Finish::Stop),
    ("stop_sequence", Finish::Stop),
    ("tool_use", Finish::ToolCalls),
    ("max_tokens", Finish::Length),
    ("model_context_window_exceeded", Finish::Length),
    ("refusal", Finish::Refusal),
    ("schema_enforcement_failed", Finish::MalformedCall),
    ("server_timeout", Finish::Length),
    ("pause_turn", Finish::Done),
    ("compaction", Finish::Done),
];

#[derive(Default)]
pub struct Messages {
    blocks: Vec<Block>,
    positions: HashMap<u64, usize>,
    /// The id in the first `message_start`.
    started: Option<String>,
    has_delta: bool,
    has_stop: bool,
    came_whole: bool,
}

struct Block {
    kind: Kind,
    value: Value,
    offset: usize,
    open: bool,
    /// The input of a tool that the server runs itself.
    server_input: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Thinking,
    /// With its position among the reply's calls.
    Call(usize),
    Other,
}

impl Assembler for Messages {
    fn whole(&mut self, json: &Json, reply: &mut Reply) {
        note_error(json, 0, reply);
        items(json.get("content"))
            .iter()
            .for_each(|block| self.open(block, 0, reply));
        if let Some(reason) = filled(json.get("stop_reason")) {
            set_finish(reason, FINISHES, 0, reply);
        }
        add_usage(json.get("usage"), reply);
        self.close(reply);
    }

    fn event(&mut self, event: &Event, reply: &mut Reply) {
        let Event { json, offset, name } = *event;
        if name.is_none() {
            reply.observe(
                Fault::EventLinesMissing,
                offset,
                || "An event has no `event:` line.",
            );
        }
        match filled(json.get("type"))
            .or(name.and_then(|name| str::from_utf8(name).ok()))
            .unwrap_or_default()
        {
            "message_start" => self.start(json.get("message"), offset, reply),
            "content_block_start" => {
                let index = json.get("index").as_u64();
                let position = self.blocks.len();
                if index != Some(position as u64) {
                    reply.observe(Fault::BlockIndexBroken, offset, || match index {
                        Some(index) => {
                            format!(
                                "The block that should have index {position} has index {index}."
                            )
                        }
                        None => "A block starts with no `index`.".into(),
                    });
                }
                self.positions.extend(index.map(|index| (index, position)));
                self.open(json.get("content_block"), offset, reply);
            }
            "content_block_delta" => self.delta(json, offset, reply),
            "content_block_stop" => match self.block(json) {
                Some(block) => block.open = false,
                None => reply.observe(
                    Fault::EmptyDeltaStray,
                    offset,
                    || "A block that never started is stopped.",
                ),
            },
            "message_delta" => {
                self.has_delta = true;
                if let Some(reason) = filled(json.get("delta").get("stop_reason")) {
                    set_finish(reason, FINISHES, offset, reply);
                }
                if !add_usage(json.get("usage"), reply) {
                    reply.observe(
                        Fault::UsageAbsent,
                        offset,
                        || "`message_delta` has no `usage`.",
                    );
                }
            }
            "message_stop" => self.has_stop = true,
            "ping" | "error" => {}
            other => reply.observe(Fault::EventTypeUnknown, offset, || {
                format!("An event has the type {:?}.", excerpt(other, 60))
            }),
        }
    }

    /// What the stream left unsaid. Only the gravest gap in its ending is named.
    fn end(&mut self, last: usize, reply: &mut Reply) {
        let unstopped = self
            .blocks
            .iter()
            .find(|block| block.open && matches!(block.kind, Kind::Call(_)));
        match (self.has_delta || self.has_stop, unstopped) {
            (false, Some(_)) => reply.observe(
                Fault::StreamCut,
                last,
                || "The stream ends in the middle of a call.",
            ),
            (false, None) => reply.observe(
                Fault::TerminalEventMissing,
                last,
                || "The stream ends with neither `message_delta` nor `message_stop`.",
            ),
            (true, Some(block)) if reply.finish != Some(Finish::Length) => {
                reply.observe(
                    Fault::BlockStopMissing,
                    block.offset,
                    || "A `tool_use` block is never stopped.",
                );
            }
            (true, _) if !self.has_stop => {
                reply.observe(
                    Fault::MessageStopMissing,
                    last,
                    || "The stream ends after `message_delta`.",
                );
            }
            (true, _) if reply.finish.is_none() => {
                reply.observe(
                    Fault::FinishReasonAbsent,
                    last,
                    || "No `message_delta` gives a `stop_reason`.",
                );
            }
            (true, _) => {}
        }
        if self.started.is_none() {
            reply.observe(
                Fault::MessageStartMissing,
                0,
                || "The stream has no `message_start`.",
            );
        }
        for block in &self.blocks {
            let Kind::Call(position) = block.kind else {
                continue;
            };
            if !self.came_whole
                && reply.calls[position].arguments.is_empty()
                && block.value["input"]
                    .as_object()
                    .is_some_and(|i| !i.is_empty())
            {
                reply.observe(
                    Fault::InputInStartBlock,
                    block.offset,
                    || "The start block holds the whole input.",
                );
            }
        }
        self.close(reply);
    }
}

impl Messages {
    fn start(&mut self, message: &Json, offset: usize, reply: &mut Reply) {
        let id = string(message.get("id"));
        match &self.started {
            Some(first) if first != id && !self.blocks.is_empty() => {
                reply.observe(
                    Fault::RetrySpliced,
                    offset,
                    || "Another message starts inside the first.",
                );
            }
            Some(_) => reply.observe(
                Fault::MessageStartDuplicated,
                offset,
                || "`message_start` is sent again.",
            ),
            None => {
                self.started = Some(id.into());
                self.read_finished_start(message, offset, reply);
            }
        }
        if !add_usage(message.get("usage"), reply) {
            reply.observe(
                Fault::UsageAbsent,
                offset,
                || "`message_start` has no `usage`.",
            );
        }
    }

    /// A call that the server's own code makes comes whole, in a `message_start` that has its stop reason.
    fn read_finished_start(&mut self, message: &Json, offset: usize, reply: &mut Reply) {
        let blocks = items(message.get("content"));
        let Some(reason) = filled(message.get("stop_reason")).filter(|_| !blocks.is_empty()) else {
            return;
        };
        for block in blocks {
            self.open(block, offset, reply);
        }
        for block in &mut self.blocks {
            block.open = false;
        }
        self.came_whole = true;
        set_finish(reason, FINISHES, offset, reply);
    }

    fn open(&mut self, block: &Json, offset: usize, reply: &mut Reply) {
        let kind = match string(block.get("type")) {
            "text" => {
                reply.add_text(string(block.get("text")), offset);
                Kind::Text
            }
            "thinking" => {
                reply.add_reasoning(string(block.get("thinking")), offset);
                Kind::Thinking
            }
            "tool_use" => {
                let id = call_id(block.get("id"), offset, reply);
                let name = string(block.get("name")).into();
                Kind::Call(reply.add_call(Call {
                    id,
                    name,
                    offset,
                    ..Call::default()
                }))
            }
            _ => Kind::Other,
        };
        let is_thinking = string(block.get("type")).ends_with("thinking");
        reply.reasoned |= is_thinking;
        reply.has_other_output |= kind == Kind::Other && !is_thinking && block.is_object();
        let value = if block.is_object() {
            block.into()
        } else {
            json!({})
        };
        self.blocks.push(Block {
            kind,
            value,
            offset,
            open: true,
            server_input: String::new(),
        });
    }

    fn block(&mut self, event: &Json) -> Option<&mut Block> {
        match event.get("index").as_u64() {
            Some(index) => self.blocks.get_mut(*self.positions.get(&index)?),
            None => self.blocks.last_mut(),
        }
    }

    /// Adds a piece to its block. A misplaced piece that is empty loses nothing, so it weighs less.
    fn delta(&mut self, event: &Json, offset: usize, reply: &mut Reply) {
        let delta = event.get("delta");
        let kind = string(delta.get("type"));
        let field = match kind {
            "text_delta" => "text",
            "thinking_delta" => "thinking",
            "signature_delta" => "signature",
            "input_json_delta" => "partial_json",
            _ => return,
        };
        let piece = string(delta.get(field));
        let weigh = |fault, when_empty| if piece.is_empty() { when_empty } else { fault };
        let Some(block) = self.block(event) else {
            // The arguments still belong in the evidence.
            if field == "partial_json"
                && let Some(call) = reply.calls.last_mut()
            {
                call.add_fragment(piece, offset);
            }
            return reply.observe(
                weigh(Fault::BlockNotOpen, Fault::EmptyDeltaStray),
                offset,
                || {
                    format!(
                        "A `{kind}` names block {}, which never started.",
                        Value::from(event.get("index"))
                    )
                },
            );
        };
        if !block.open && !piece.is_empty() {
            reply.observe(Fault::BlockNotOpen, offset, || {
                format!("A `{kind}` follows its block's stop.")
            });
        }
        match (block.kind, field) {
            (Kind::Call(position), "partial_json") => {
                reply.calls[position].add_fragment(piece, offset)
            }
            (Kind::Other, "partial_json") => block.server_input.push_str(piece),
            (Kind::Text, "text") => {
                append(&mut block.value[field], piece);
                reply.add_text(piece, offset);
            }
            (Kind::Thinking, "thinking") => {
                append(&mut block.value[field], piece);
                reply.add_reasoning(piece, offset);
            }
            (Kind::Thinking, "signature") if piece.is_empty() => {}
            (Kind::Thinking, "signature") => block.value[field] = piece.into(),
            _ => reply.observe(
                weigh(Fault::BlockTypeMismatch, Fault::EmptyDeltaMismatch),
                offset,
                || {
                    format!(
                        "A `{kind}` is sent to a block of type {}.",
                        excerpt(&block.value["type"].to_string(), 60)
                    )
                },
            ),
        }
    }

    fn close(&mut self, reply: &mut Reply) {
        if reply.usage.input == Some(0) {
            reply.observe(Fault::UsageZero, 0, || "The input token count is zero.");
        }
        for Block {
            kind,
            mut value,
            offset,
            server_input,
            ..
        } in self.blocks.drain(..)
        {
            match kind {
                // The API refuses to take an empty text block back.
                Kind::Text
                    if value["text"]
                        .as_str()
                        .is_none_or(|text| text.trim().is_empty()) =>
                {
                    continue;
                }
                Kind::Thinking if value["signature"].as_str().is_none_or(str::is_empty) => {
                    reply.observe(
                        Fault::ThinkingSignatureMissing,
                        offset,
                        || "A thinking block has no signature.",
                    );
                }
                Kind::Call(position) => {
                    let call = &mut reply.calls[position];
                    if call.arguments.is_empty() && !value["input"].is_null() {
                        call.add_fragment(&value["input"].to_string(), offset);
                    }
                    value["input"] = call.input().into();
                }
                Kind::Other if !server_input.is_empty() => {
                    value["input"] = serde_json::from_str(&server_input).unwrap_or_default();
                }
                _ => {}
            }
            reply.replay.push(value);
        }
    }
}

/// Returns whether there was a usage object.
fn add_usage(usage: &Json, reply: &mut Reply) -> bool {
    let inputs = [
        "input_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
    ];
    let input = inputs
        .iter()
        .filter_map(|&name| usage.get(name).as_u64())
        .reduce(u64::saturating_add);
    reply.usage.input = reply.usage.input.max(input);
    reply.usage.output = reply.usage.output.max(usage.get("output_tokens").as_u64());
    reply.usage.cached = reply
        .usage
        .cached
        .max(usage.get("cache_read_input_tokens").as_u64());
    usage.is_object()
}
