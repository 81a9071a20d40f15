//! Writes a conversation as a Chat Completions request.

use serde_json::{Value, json};

use crate::dialect::{Encoded, STAND_IN_SIGNATURE, STAND_IN_THOUGHT, Target, data_url};
use crate::model::{Adaptation, Call, Conversation, Feature, Reply, ToolChoice, ToolResult, Turn};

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
    let mut body = json!({"model": target.model, "messages": messages(conversation, target)});
    if let Some(limit) = target.limit(conversation) {
        let field = if target.wants(Adaptation::CompletionTokens) {
            "max_completion_tokens"
        } else {
            "max_tokens"
        };
        body[field] = limit.into();
    }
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
    } else if let Some(effort) = conversation.effort {
        body["reasoning_effort"] = json!(effort);
    } else if target.wants(Adaptation::NoReasoning) {
        body["reasoning_effort"] = "none".into();
    }
    if conversation.has(Feature::Sampling) {
        body["top_p"] = 0.95.into();
    }
    Encoded::new("chat/completions", body)
}

fn messages(conversation: &Conversation, target: &Target) -> Vec<Value> {
    let mut messages = Vec::new();
    if !conversation.instructions.is_empty() {
        messages.push(json!({"role": "system", "content": conversation.instructions.join("\n")}));
    }
    messages.push(json!({"role": "user", "content": conversation.opening()}));
    for turn in &conversation.turns {
        match turn {
            Turn::Assistant(reply) => messages.push(assistant(reply, conversation, target)),
            Turn::WrittenCall(call) => messages.push(written("", Some(call), conversation)),
            Turn::WrittenText(text) => messages.push(written(text, None, conversation)),
            Turn::Notice(_) | Turn::TextAfterCall(_) => {}
            Turn::User { results, text } => {
                messages.extend(results.iter().map(result));
                messages.extend(results.iter().filter_map(ToolResult::picture).map(picture));
                messages.extend(
                    text.iter()
                        .map(|text| json!({"role": "user", "content": text})),
                );
            }
        }
    }
    if conversation.has(Feature::CacheMarkers) {
        for index in [0, messages.len() - 1] {
            messages[index]["cache_control"] = json!({"type": "ephemeral"});
        }
    }
    messages
}

fn written(text: &str, call: Option<&Call>, conversation: &Conversation) -> Value {
    let has_stand_ins = conversation.has(Feature::StandInReasoning);
    let mut message = json!({"role": "assistant", "content": (!text.is_empty()).then_some(text)});
    if has_stand_ins {
        message["reasoning_content"] = STAND_IN_THOUGHT.into();
    }
    if let Some(call) = call {
        let function = json!({"name": call.name, "arguments": call.arguments});
        let mut call = json!({"id": call.id, "type": "function", "function": function});
        if has_stand_ins {
            call["extra_content"] = json!({"google": {"thought_signature": STAND_IN_SIGNATURE}});
        }
        message["tool_calls"] = json!([call]);
    }
    message
}

/// A tool message holds only text, so clients send its picture in a user message after it.
fn picture(png: &str) -> Value {
    json!({"role": "user", "content": [
        {"type": "text", "text": "The tool's result has this attachment:"},
        {"type": "image_url", "image_url": {"url": data_url(png)}},
    ]})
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
