//! Writes a conversation as a Messages request.

use serde_json::{Value, json};

use crate::dialect::{Encoded, SYSTEM_PROMPT, SYSTEM_REMINDER, Target};
use crate::model::{Adaptation, Conversation, Feature, ToolChoice, ToolResult, Turn};

const SMALLEST_BUDGET: u32 = 1024;

pub fn encode(conversation: &Conversation, target: &Target) -> Encoded {
    let mut body = json!({"model": target.model, "max_tokens": target.limit(conversation)});
    body["messages"] = messages(conversation, target).into();
    body["stream"] = conversation.stream.into();
    if !conversation.tools.is_empty() {
        let tools = conversation.tools.iter();
        body["tools"] = tools
            .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema}))
            .collect();
    }
    match &conversation.choice {
        ToolChoice::Unset => {}
        ToolChoice::Required => body["tool_choice"] = json!({"type": "any"}),
        ToolChoice::None => body["tool_choice"] = json!({"type": "none"}),
        ToolChoice::Named(name) => body["tool_choice"] = json!({"type": "tool", "name": name}),
    }
    if let Some(parallel) = conversation.parallel {
        body["tool_choice"] = json!({"type": "auto", "disable_parallel_tool_use": !parallel});
    }
    let has_settings = conversation.has(Feature::ReasoningSettings);
    if conversation.thinking || has_settings {
        if uses_budget(conversation, target) {
            body["thinking"] = json!({"type": "enabled", "budget_tokens": SMALLEST_BUDGET});
            body["max_tokens"] = target.limit(conversation).max(2 * SMALLEST_BUDGET).into();
        } else if has_settings {
            body["thinking"] = json!({"type": "adaptive", "display": "omitted"});
            body["output_config"] = json!({"effort": "medium"});
        } else {
            body["thinking"] = json!({"type": "adaptive"});
        }
    }
    if conversation.has(Feature::SystemPrompt) {
        let texts = [
            "This is a test of tool calling.",
            SYSTEM_PROMPT,
            "Quote codes exactly.",
        ];
        let mut blocks = texts.map(text);
        if conversation.has(Feature::CacheMarkers) {
            blocks[1..].iter_mut().for_each(mark_for_cache);
        }
        body["system"] = json!(blocks);
    }
    // The edit is refused without thinking, and the field without its beta flag.
    if has_settings
        && conversation.has(Feature::ContextManagement)
        && conversation.has(Feature::BetaFlags)
    {
        body["context_management"] =
            json!({"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]});
    }
    if conversation.has(Feature::Metadata) {
        body["metadata"] = json!({"user_id": "relaygrid"});
    }
    let mut encoded = Encoded::new("messages", body);
    if conversation.has(Feature::BetaFlags) {
        encoded.query = Some("beta=true");
        encoded
            .headers
            .push(("anthropic-beta".into(), conversation.beta_flags.join(",")));
    }
    encoded
}

/// Whether thinking is asked for with a budget, as opposed to adaptively.
fn uses_budget(conversation: &Conversation, target: &Target) -> bool {
    let wants_other_form = if conversation.as_agent {
        conversation.has(Feature::OtherThinking)
    } else {
        target.wants(Adaptation::OtherThinking)
    };
    if wants_other_form {
        !takes_budget(target.model)
    } else {
        takes_budget(target.model)
    }
}

/// Claude models up to 4.5 take a thinking budget, and Claude Code sends them no system-role message.
fn takes_budget(model: &str) -> bool {
    let model = model.to_lowercase().replace('.', "-");
    let Some((_, name)) = model.split_once("claude") else {
        return false;
    };
    let mut numbers = name
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|n| n.parse::<u8>().ok());
    numbers
        .next()
        .is_some_and(|major| (major, numbers.next()) <= (4, Some(5)))
}

fn messages(conversation: &Conversation, target: &Target) -> Vec<Value> {
    let as_blocks = conversation.has(Feature::CacheMarkers);
    let opening = if as_blocks {
        json!([text(&conversation.opening())])
    } else {
        json!(conversation.opening())
    };
    let mut messages = vec![json!({"role": "user", "content": opening})];
    if conversation.has(Feature::SystemRole) && !takes_budget(target.model) {
        messages.push(json!({"role": "system", "content": [text(SYSTEM_REMINDER)]}));
    }
    messages.extend(conversation.turns.iter().map(|turn| match turn {
        Turn::Assistant(reply) => json!({"role": "assistant", "content": reply.replay}),
        Turn::User { results, text: beside } => {
            let results = results.iter().map(|each| result(each, conversation));
            json!({"role": "user", "content": results.chain(beside.as_deref().map(text)).collect::<Value>()})
        }
    }));
    let last_user = messages
        .iter_mut()
        .rfind(|message| message["role"] == "user");
    let last_block = last_user.and_then(|message| message["content"].as_array_mut()?.last_mut());
    if as_blocks && let Some(block) = last_block {
        mark_for_cache(block);
    }
    messages
}

fn result(result: &ToolResult, conversation: &Conversation) -> Value {
    let content = match &result.parts[..] {
        [only] if !conversation.has(Feature::ArrayResults) => json!(only),
        parts => parts.iter().map(|part| text(part)).collect(),
    };
    let mut block =
        json!({"type": "tool_result", "tool_use_id": result.call.id, "content": content});
    if result.is_error {
        block["is_error"] = true.into();
    }
    block
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn mark_for_cache(block: &mut Value) {
    block["cache_control"] = json!({"type": "ephemeral"});
}

#[cfg(test)]
mod tests {
    use super::takes_budget;

    #[test]
    fn only_older_claude_models_take_a_budget() {
        for model in [
            "claude-any-4-5",
            "claude-any-4-20250514",
            "anthropic/claude-3.7-any",
        ] {
            assert!(takes_budget(model), "{model}");
        }
        for model in ["claude-opus-4-7", "aws2/claude-opus-5", "glm-4.5"] {
            assert!(!takes_budget(model), "{model}");
        }
    }
}
