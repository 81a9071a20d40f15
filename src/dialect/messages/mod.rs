//! Anthropic Messages.

mod assemble;
mod encode;

use super::Api;
use super::assemble::{Json, event_with, items, string};
use super::request::owned;
use crate::model::{Auth, RequestFacts};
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
    facts.tools = items(body.get("tools"))
        .iter()
        .filter_map(|tool| owned(tool.get("name")))
        .collect();
    facts.limit = body.get("max_tokens").as_u64();
    let messages = items(body.get("messages"));
    let last_turn = messages
        .iter()
        .rfind(|message| string(message.get("role")) == "user");
    facts.ends_with_result = last_turn.is_some_and(|message| {
        let mut blocks = items(message.get("content")).iter();
        blocks.any(|block| string(block.get("type")) == "tool_result")
    });
    let blocks = messages
        .iter()
        .flat_map(|message| items(message.get("content")));
    let calls = blocks.filter(|block| string(block.get("type")) == "tool_use");
    facts.call_ids = calls.filter_map(|call| owned(call.get("id"))).collect();
}
