//! OpenAI Responses.

mod assemble;
mod encode;

use super::Api;
use super::assemble::{Json, event_with, items, string};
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
    for tool in items(body.get("tools")) {
        let is_namespace = string(tool.get("type")) == "namespace";
        let tools = if is_namespace {
            items(tool.get("tools"))
        } else {
            std::slice::from_ref(tool)
        };
        facts
            .tools
            .extend(tools.iter().filter_map(|tool| owned(tool.get("name"))));
    }
    facts.limit = body.get("max_output_tokens").as_u64();
    let calls = items(body.get("input"))
        .iter()
        .filter(|item| string(item.get("type")).ends_with("_call"));
    facts.call_ids = calls
        .filter_map(|call| owned(call.get("call_id")))
        .collect();
}
