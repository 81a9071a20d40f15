//! OpenAI Responses.

mod assemble;
mod encode;

use super::Api;
use super::assemble::{Json, event_with, items, string};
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
    assembler: || Box::new(assemble::Responses::default()),
    recognises: |json| {
        string(json.get("type")).starts_with("response.")
            || string(json.get("object")) == "response"
            || json.get("output").is_array()
    },
};

fn ending(data: &[u8]) -> Option<Ending> {
    let is_last = |json: &Json| {
        matches!(
            string(json.get("type")),
            "response.completed" | "response.incomplete" | "response.failed"
        )
    };
    event_with("\"response\"", data, is_last).then_some(Ending::LastEvent)
}

fn read_request(body: &Json, _path: &str, facts: &mut RequestFacts) {
    facts.limit = body.get("max_output_tokens").as_u64();
    facts.continues_stored =
        !body.get("previous_response_id").is_null() || !body.get("conversation").is_null();
    for item in items(body.get("input")) {
        let kind = string(item.get("type"));
        facts.continues_stored |= kind == "item_reference";
        // What the provider ran itself has no `call_id`, and needs no output.
        let past = match item.get("call_id").as_str() {
            Some(id) if kind.ends_with("_call") => Past::Call(id.into()),
            Some(id) if kind.ends_with("_output") => Past::Result(id.into()),
            _ if kind == "reasoning" => Past::Reasoning,
            _ if string(item.get("role")) == "user" => Past::Prompt,
            _ => continue,
        };
        facts.history.push(past);
    }
}
