//! Writes a conversation as a Chat Completions request.

use serde_json::{Value, json};

use crate::dialect::{Encoded, SYSTEM_PROMPT, Target};
use crate::model::{Adaptation, Conversation, Feature, Reply, ToolChoice, ToolResult, Turn};

/// The standard fields, and those that carry reasoning state which a model may demand back.
const PLAIN_FIELDS: [&str; 7] = [
    "role",
    "content",
    "tool_calls",
    "reasoning_content",
    "reasoning_details",
    "thinking_blocks",
    "extra_content",
];

pub fn encode(conversation: &Conversation, target: &Target) -> Encoded {
    let mut messages = Vec::new();
    if conversation.has(Feature::SystemPrompt) {
        messages.push(json!({"role": "system", "content": SYSTEM_PROMPT}));
    }
    messages.push(json!({"role": "user", "content": conversation.opening()}));
    for turn in &conversation.turns {
        match turn {
            Turn::Assistant(reply) => messages.push(assistant(reply, conversation, target)),
            Turn::User { results, text } => {
                messages.extend(results.iter().map(result));
                messages.extend(
                    text.iter()
                        .map(|text| json!({"role": "user", "content": text})),
                );
            }
        }
    }

    let limit = if target.wants(Adaptation::CompletionTokens) {
        "max_completion_tokens"
    } else {
        "max_tokens"
    };
    let mut body =
        json!({"model": target.model, "messages": messages, limit: target.limit(conversation)});
    body["stream"] = conversation.stream.into();
    if conversation.stream && !target.wants(Adaptation::NoStreamOptions) {
        body["stream_options"] = json!({"include_usage": true});
    }
    if !conversation.tools.is_empty() {
        let tools = conversation.tools.iter().map(|tool| {
            json!({"type": "function", "function":
                {"name": tool.name, "description": tool.description, "parameters": tool.schema}})
        });
        body["tools"] = tools.collect();
    }
    match &conversation.choice {
        ToolChoice::Unset if conversation.has(Feature::AutoChoice) => {
            body["tool_choice"] = "auto".into()
        }
        ToolChoice::Unset => {}
        ToolChoice::Required => body["tool_choice"] = "required".into(),
        ToolChoice::None => body["tool_choice"] = "none".into(),
        ToolChoice::Named(name) => {
            body["tool_choice"] = json!({"type": "function", "function": {"name": name}})
        }
    }
    if let Some(parallel) = conversation.parallel {
        body["parallel_tool_calls"] = parallel.into();
    }
    if conversation.thinking {
        body["reasoning_effort"] = "medium".into();
    } else if target.wants(Adaptation::NoReasoning) {
        body["reasoning_effort"] = "none".into();
    }
    Encoded::new("chat/completions", body)
}

fn assistant(reply: &Reply, conversation: &Conversation, target: &Target) -> Value {
    let mut message = reply
        .replay
        .first()
        .cloned()
        .unwrap_or_else(|| json!({"role": "assistant"}));
    if message["content"].is_null() && conversation.has(Feature::EmptyContent) {
        message["content"] = "".into();
    }
    if let (true, Some(fields)) = (
        target.wants(Adaptation::PlainReplay),
        message.as_object_mut(),
    ) {
        fields.retain(|name, _| PLAIN_FIELDS.contains(&name.as_str()));
    }
    message
}

fn result(result: &ToolResult) -> Value {
    let content = match &result.parts[..] {
        [text] => json!(text),
        parts => parts
            .iter()
            .map(|text| json!({"type": "text", "text": text}))
            .collect(),
    };
    json!({"role": "tool", "tool_call_id": result.call.id, "content": content})
}
