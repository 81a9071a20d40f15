//! Writes a conversation as a Messages request.

use serde_json::{Value, json};

use crate::dialect::{Encoded, STAND_IN_THOUGHT, Target};
use crate::model::{Adaptation, Conversation, Feature, Tool, ToolChoice, ToolResult, Turn};

const SMALLEST_BUDGET: u32 = 1024;

pub fn encode(conversation: &Conversation, target: &Target) -> Encoded {
    let limit = target.limit(conversation).unwrap_or(target.max_tokens);
    let mut body = json!({"model": target.model, "max_tokens": limit});
    body["messages"] = messages(conversation).into();
    body["stream"] = conversation.stream.into();
    if !conversation.tools.is_empty() {
        body["tools"] = conversation.tools.iter().map(tool).collect();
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
    add_thinking(&mut body, limit, conversation, target);
    if !conversation.instructions.is_empty() {
        let mut blocks: Vec<_> = conversation
            .instructions
            .iter()
            .map(|each| text(each))
            .collect();
        if conversation.has(Feature::CacheMarkers) {
            blocks[1..].iter_mut().for_each(mark_for_cache);
        }
        body["system"] = json!(blocks);
    }
    if conversation.has(Feature::Metadata) {
        body["metadata"] = json!({"user_id": "relaygrid"});
    }
    let mut encoded = Encoded::new("messages", body);
    if !conversation.beta_flags.is_empty() {
        encoded.query = Some("beta=true");
        encoded
            .headers
            .push(("anthropic-beta".into(), conversation.beta_flags.join(",")));
    }
    encoded
}

fn tool(tool: &Tool) -> Value {
    let mut declared =
        json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema});
    if tool.is_deferred {
        declared["defer_loading"] = true.into();
    }
    declared
}

fn add_thinking(body: &mut Value, limit: u32, conversation: &Conversation, target: &Target) {
    let wants_budget = takes_budget(target.model) != target.wants(Adaptation::OtherThinking);
    if conversation.has(Feature::ThinkingBudget) {
        let limit = limit.max(SMALLEST_BUDGET + 1);
        body["thinking"] = json!({"type": "enabled", "budget_tokens": limit - 1});
        body["max_tokens"] = limit.into();
    } else if conversation.thinking && wants_budget {
        body["thinking"] = json!({"type": "enabled", "budget_tokens": SMALLEST_BUDGET});
        body["max_tokens"] = limit.max(2 * SMALLEST_BUDGET).into();
    } else if conversation.thinking || conversation.has(Feature::ReasoningSettings) {
        body["thinking"] = json!({"type": "adaptive"});
    }
    // The edit is refused without thinking, and the field without its beta flag.
    if body.get("thinking").is_some()
        && conversation.has(Feature::ContextManagement)
        && conversation.has(Feature::BetaFlags)
    {
        body["thinking"]["display"] = "omitted".into();
        body["context_management"] =
            json!({"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]});
    }
    if let Some(effort) = conversation.effort {
        body["output_config"] = json!({"effort": effort});
    }
}

/// Claude models up to 4.5 take a thinking budget.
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

fn messages(conversation: &Conversation) -> Vec<Value> {
    let mut messages = opening(conversation);
    for turn in &conversation.turns {
        let message = match turn {
            Turn::Assistant(reply) => json!({"role": "assistant", "content": reply.replay}),
            Turn::WrittenCall(call) => {
                let block = json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.input()});
                written(block, conversation)
            }
            Turn::WrittenText(said) => written(text(said), conversation),
            Turn::TextAfterCall(said) => {
                let call = messages
                    .last_mut()
                    .and_then(|last| last["content"].as_array_mut());
                call.expect("a call stands before it").push(text(said));
                continue;
            }
            Turn::Notice(_) => continue,
            Turn::User {
                results,
                text: beside,
            } => {
                let results = results.iter().map(|each| result(each, conversation));
                let blocks: Value = results.chain(beside.as_deref().map(text)).collect();
                json!({"role": "user", "content": blocks})
            }
        };
        messages.push(message);
    }
    let last_block = messages
        .last_mut()
        .and_then(|message| message["content"].as_array_mut()?.last_mut());
    if let Some(block) = last_block.filter(|_| conversation.has(Feature::CacheMarkers)) {
        mark_for_cache(block);
    }
    messages
}

/// The prompt, with the reminder in a message after it or else in a block before it.
fn opening(conversation: &Conversation) -> Vec<Value> {
    let mut reminder = conversation.reminder.as_deref().map(text);
    let system = reminder.take_if(|_| conversation.has(Feature::SystemRole));
    let prompt = conversation.opening();
    let content = if reminder.is_some() || conversation.has(Feature::CacheMarkers) {
        reminder.into_iter().chain([text(&prompt)]).collect()
    } else {
        json!(prompt)
    };
    let mut messages = vec![json!({"role": "user", "content": content})];
    if let Some(block) = system {
        let mut message = json!({"role": "system", "content": [block]});
        let has_effort =
            conversation.has(Feature::TurnEffort) && conversation.has(Feature::BetaFlags);
        if let Some(effort) = conversation.effort.filter(|_| has_effort) {
            message["output_config"] = json!({"effort": effort});
        }
        messages.push(message);
    }
    messages
}

fn written(block: Value, conversation: &Conversation) -> Value {
    let thought = conversation
        .has(Feature::StandInReasoning)
        .then(|| json!({"type": "thinking", "thinking": STAND_IN_THOUGHT, "signature": ""}));
    let blocks: Value = thought.into_iter().chain([block]).collect();
    json!({"role": "assistant", "content": blocks})
}

fn result(result: &ToolResult, conversation: &Conversation) -> Value {
    let found = result.found_tool().and_then(|name| conversation.tool(name));
    let picture = result.picture().map(|png| {
        json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": png}})
    });
    let content = match (&result.parts[..], found) {
        (_, Some(tool)) if tool.is_deferred => {
            json!([{"type": "tool_reference", "tool_name": tool.name}])
        }
        ([only], _) if picture.is_none() && !conversation.has(Feature::ArrayResults) => json!(only),
        (parts, _) => parts.iter().map(|part| text(part)).chain(picture).collect(),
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
