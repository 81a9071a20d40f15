//! Anthropic Messages.

mod assemble;
mod encode;

use super::assemble::string;
use super::{Agent, Api};
use crate::model::{Auth, Feature};

pub static API: Api = Api {
    auth: Auth::XApiKey,
    encode: encode::encode,
    headers: &[("anthropic-version", "2023-06-01")],
    terminal_markers: &["\"message_stop\""],
    has_parallel_flag: true,
    needs_call_ids: true,
    has_older_schema_field: false,
    agent: Agent {
        features: &[
            Feature::SystemPrompt,
            Feature::SystemRole,
            Feature::CacheMarkers,
            Feature::BetaFlags,
            Feature::ContextManagement,
            Feature::ReasoningSettings,
            Feature::Metadata,
            Feature::ArrayResults,
        ],
        fallbacks: &[
            (Feature::ContextManagement, Some("context_management")),
            (Feature::SystemRole, None),
        ],
        has_custom_tools: false,
        tool_name: |server, tool| format!("mcp__{server}__{tool}"),
    },
    assembler: || Box::new(assemble::Messages::default()),
    recognises: |json| {
        let kind = string(json.get("type"));
        kind.starts_with("message")
            || kind.starts_with("content_block")
            || json.get("content").is_array()
    },
};
