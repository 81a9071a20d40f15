//! Google Gemini.

mod assemble;
mod encode;

use super::{Agent, Api};
use crate::model::{Auth, Feature};

pub static API: Api = Api {
    auth: Auth::XGoogApiKey,
    encode: encode::encode,
    headers: &[],
    terminal_markers: &[],
    has_parallel_flag: false,
    needs_call_ids: false,
    has_older_schema_field: true,
    agent: Agent {
        features: &[
            Feature::SystemPrompt,
            Feature::Sampling,
            Feature::ReasoningSettings,
        ],
        fallbacks: &[],
        has_custom_tools: false,
        tool_name: |server, tool| format!("mcp_{server}_{tool}"),
    },
    assembler: || Box::new(assemble::Gemini::default()),
    recognises: |json| {
        ["candidates", "usageMetadata", "promptFeedback"]
            .iter()
            .any(|&name| !json.get(name).is_null())
    },
};
