//! Google Gemini.

mod assemble;
mod encode;

use super::Api;
use super::assemble::{Json, event_with, filled, items, string};
use super::request::owned;
use crate::model::{Auth, Past, RequestFacts, ToolChoice};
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
    let method = path.rsplit("/models/").next().unwrap_or_default();
    facts.model = method
        .rsplit_once(':')
        .map_or(method, |(model, _)| model)
        .into();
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
    for content in items(body.get("contents")) {
        let before = facts.history.len();
        for part in items(content.get("parts")) {
            let id = |field: &str| {
                part.get(field)
                    .is_object()
                    .then(|| string(part.get(field).get("id")).into())
            };
            facts
                .history
                .extend(filled(part.get("thoughtSignature")).map(|_| Past::Reasoning));
            facts.history.extend(id("functionCall").map(Past::Call));
            facts
                .history
                .extend(id("functionResponse").map(Past::Result));
        }
        if string(content.get("role")) != "model" && facts.history.len() == before {
            facts.history.push(Past::Prompt);
        }
    }
}
