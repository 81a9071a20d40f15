//! OpenAI Chat Completions.

mod assemble;
mod encode;

use super::{Agent, Api};
use crate::model::{Auth, Feature};

pub static API: Api = Api {
    auth: Auth::Bearer,
    encode: encode::encode,
    headers: &[],
    terminal_markers: &["data: [DONE]\n", "data:[DONE]\n", "data: [DONE]\r"],
    has_parallel_flag: true,
    needs_call_ids: true,
    has_older_schema_field: false,
    agent: Agent {
        features: &[
            Feature::SystemPrompt,
            Feature::AutoChoice,
            Feature::EmptyContent,
        ],
        fallbacks: &[],
        has_custom_tools: false,
        tool_name: |server, tool| format!("{server}_{tool}"),
    },
    assembler: || Box::new(assemble::Chat::default()),
    recognises: |json| json.get("choices").is_array(),
};
