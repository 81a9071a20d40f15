//! OpenAI Chat Completions.

mod assemble;
mod encode;

use super::Api;
use super::assemble::{Json, event_with, filled, items, string};
use crate::model::{Auth, Past, RequestFacts};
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
    facts.limit = body
        .get("max_completion_tokens")
        .as_u64()
        .or(body.get("max_tokens").as_u64());
    for message in items(body.get("messages")) {
        match string(message.get("role")) {
            "user" => facts.history.push(Past::Prompt),
            "tool" => facts
                .history
                .push(Past::Result(string(message.get("tool_call_id")).into())),
            _ => {}
        }
        let calls = items(message.get("tool_calls"));
        let fields = [
            "reasoning_content",
            "reasoning",
            "reasoning_details",
            "thinking_blocks",
            "extra_content",
        ];
        let has_state = |holder: &Json| fields.iter().any(|&name| !holder.get(name).is_null());
        if has_state(message) || calls.iter().any(has_state) {
            facts.history.push(Past::Reasoning);
        }
        let ids = calls.iter().map(|call| string(call.get("id")).into());
        facts.history.extend(ids.map(Past::Call));
    }
}
