//! OpenAI Chat Completions.

mod assemble;
mod encode;

use super::Api;
use super::assemble::{Json, event_with, filled, items};
use super::request::owned;
use crate::model::{Auth, RequestFacts};
use crate::sse::Ending;

pub static API: Api = Api {
    auth: Auth::Bearer,
    encode: encode::encode,
    headers: &[],
    ending,
    has_parallel_flag: true,
    needs_call_ids: true,
    has_older_schema_field: false,
    read_request,
    assembler: || Box::new(assemble::Chat::default()),
    recognises: |json| json.get("choices").is_array(),
};

fn ending(data: &[u8]) -> Option<Ending> {
    if data.trim_ascii() == b"[DONE]" {
        return Some(Ending::LastEvent);
    }
    let has_reason =
        |json: &Json| filled(json.get("choices").get(0).get("finish_reason")).is_some();
    let is_open = memchr::memmem::find(data, b"\"finish_reason\":null").is_some();
    (!is_open && event_with("finish_reason", data, has_reason)).then_some(Ending::FinishReason)
}

fn read_request(body: &Json, _path: &str, facts: &mut RequestFacts) {
    let tools = items(body.get("tools")).iter();
    facts.tools = tools
        .filter_map(|tool| owned(tool.get("function").get("name")))
        .collect();
    facts.limit = body
        .get("max_completion_tokens")
        .as_u64()
        .or(body.get("max_tokens").as_u64());
    let messages = items(body.get("messages"));
    facts.ends_with_result = messages
        .last()
        .is_some_and(|message| message.get("role").as_str() == Some("tool"));
    let calls = messages
        .iter()
        .flat_map(|message| items(message.get("tool_calls")));
    facts.call_ids = calls.filter_map(|call| owned(call.get("id"))).collect();
}
