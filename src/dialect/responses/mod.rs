//! OpenAI Responses.

mod assemble;
mod encode;

use super::assemble::string;
use super::{Agent, Api};
use crate::model::{Auth, Feature};

pub static API: Api = Api {
    auth: Auth::Bearer,
    encode: encode::encode,
    headers: &[],
    terminal_markers: &[
        "\"response.completed\"",
        "\"response.incomplete\"",
        "\"response.failed\"",
    ],
    has_parallel_flag: true,
    needs_call_ids: true,
    has_older_schema_field: false,
    agent: Agent {
        features: &[
            Feature::SystemPrompt,
            Feature::Namespace,
            Feature::AutoChoice,
            Feature::ReasoningSettings,
            Feature::Metadata,
            Feature::ArrayResults,
        ],
        fallbacks: &[],
        has_custom_tools: true,
        tool_name: |server, tool| format!("mcp__{server}__{tool}"),
    },
    assembler: || Box::new(assemble::Responses::default()),
    recognises: |json| {
        string(json.get("type")).starts_with("response.")
            || string(json.get("object")) == "response"
            || json.get("output").is_array()
    },
};
