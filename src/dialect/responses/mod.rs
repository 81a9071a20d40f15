//! OpenAI Responses.

mod assemble;
mod encode;

use super::assemble::{Json, event_with, items, string};
use super::request::owned;
use super::{Api, TOOL_SEARCH};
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
    let input = items(body.get("input"));
    // An `additional_tools` item declares tools too, and so does the output of a search.
    for holder in std::iter::once(body).chain(input) {
        add_tools(holder, &mut facts.tools);
    }
    facts.ends_with_result = input
        .last()
        .is_some_and(|item| string(item.get("type")).ends_with("_output"));
    facts.limit = body.get("max_output_tokens").as_u64();
    let calls = input
        .iter()
        .filter(|item| string(item.get("type")).ends_with("_call"));
    facts.call_ids = calls
        .filter_map(|call| owned(call.get("call_id")))
        .collect();
}

fn add_tools(holder: &Json, names: &mut Vec<String>) {
    for tool in items(holder.get("tools")) {
        match string(tool.get("type")) {
            "namespace" => add_tools(tool, names),
            TOOL_SEARCH => names.push(TOOL_SEARCH.into()),
            _ => names.extend(owned(tool.get("name"))),
        }
    }
}
