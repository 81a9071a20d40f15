//! Google Gemini.

mod assemble;
mod encode;

use super::Api;
use super::assemble::{Json, event_with, filled, items};
use super::request::owned;
use crate::model::{Auth, RequestFacts, ToolChoice};
use crate::sse::Ending;

pub static API: Api = Api {
    auth: Auth::XGoogApiKey,
    encode: encode::encode,
    headers: &[],
    ending,
    has_parallel_flag: false,
    needs_call_ids: false,
    has_older_schema_field: true,
    read_request,
    assembler: || Box::new(assemble::Gemini::default()),
    recognises: |json| {
        ["candidates", "usageMetadata", "promptFeedback"]
            .iter()
            .any(|&name| !json.get(name).is_null())
    },
};

fn ending(data: &[u8]) -> Option<Ending> {
    let has_reason =
        |json: &Json| filled(json.get("candidates").get(0).get("finishReason")).is_some();
    event_with("finishReason", data, has_reason).then_some(Ending::FinishReason)
}

fn read_request(body: &Json, path: &str, facts: &mut RequestFacts) {
    facts.stream = Some(path.ends_with(":streamGenerateContent"));
    let tools = items(body.get("tools"))
        .iter()
        .flat_map(|tools| items(tools.get("functionDeclarations")));
    facts.tools = tools.filter_map(|tool| owned(tool.get("name"))).collect();
    let calling = body.get("toolConfig").get("functionCallingConfig");
    facts.choice = match (
        calling.get("mode").as_str(),
        items(calling.get("allowedFunctionNames")),
    ) {
        (Some("ANY"), [only]) => owned(only).map_or(ToolChoice::Required, ToolChoice::Named),
        (Some("ANY"), _) => ToolChoice::Required,
        (Some("NONE"), _) => ToolChoice::None,
        _ => ToolChoice::Unset,
    };
    facts.limit = body.get("generationConfig").get("maxOutputTokens").as_u64();
    let contents = items(body.get("contents"));
    facts.ends_with_result = contents.last().is_some_and(|content| {
        let mut parts = items(content.get("parts")).iter();
        parts.any(|part| part.get("functionResponse").is_object())
    });
    let parts = contents
        .iter()
        .flat_map(|content| items(content.get("parts")));
    facts.call_ids = parts
        .filter_map(|part| owned(part.get("functionCall").get("id")))
        .collect();
}
