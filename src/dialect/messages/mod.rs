//! Anthropic Messages.

mod assemble;
mod encode;

use super::Api;
use super::assemble::{Json, event_with, items, string};
use crate::model::{Auth, Past, RequestFacts};
use crate::sse::Ending;

pub static API: Api = Api {
    auth: Auth::XApiKey,
    encode: encode::encode,
    headers: &[("anthropic-version", "2023-06-01")],
    ending,
    has_parallel_flag: true,
    needs_call_ids: true,
    has_older_schema_field: false,
    read_request,
    assembler: || Box::new(assemble::Messages::default()),
    recognises: |json| {
        let kind = string(json.get("type"));
        kind.starts_with("message")
            || kind.starts_with("content_block")
            || json.get("content").is_array()
    },
};

fn ending(data: &[u8]) -> Option<Ending> {
    let is_last = |json: &Json| string(json.get("type")) == "message_stop";
    event_with("message_stop", data, is_last).then_some(Ending::LastEvent)
}

fn read_request(body: &Json, _path: &str, facts: &mut RequestFacts) {
    facts.limit = body.get("max_tokens").as_u64();
    for message in items(body.get("messages")) {
        let before = facts.history.len();
        let blocks = items(message.get("content")).iter();
        let is_text = |block: &Json| string(block.get("type")) == "text";
        let is_result = |block: &Json| string(block.get("type")) == "tool_result";
        facts.has_empty_text |= blocks
            .clone()
            .any(|block| is_text(block) && string(block.get("text")).trim().is_empty());
        // Results must come first, so words before one part it from its call.
        if blocks
            .clone()
            .skip_while(|block| !is_text(block))
            .any(is_result)
        {
            facts.history.push(Past::Prompt);
        }
        facts
            .history
            .extend(blocks.filter_map(|block| match string(block.get("type")) {
                "thinking" | "redacted_thinking" => Some(Past::Reasoning),
                "tool_use" => Some(Past::Call(string(block.get("id")).into())),
                "tool_result" => Some(Past::Result(string(block.get("tool_use_id")).into())),
                _ => None,
            }));
        if string(message.get("role")) == "user" && facts.history.len() == before {
            facts.history.push(Past::Prompt);
        }
    }
}
