//! Writes a conversation as a Responses request.

use serde_json::{Value, json};

use crate::dialect::{Encoded, NAMESPACE, SYSTEM_PROMPT, Target};
use crate::model::{Adaptation, Conversation, Feature, Tool, ToolChoice, ToolResult, Turn};

pub fn encode(conversation: &Conversation, target: &Target) -> Encoded {
    let mut input = Vec::new();
    if conversation.has(Feature::SystemPrompt) {
        input.push(message("developer", SYSTEM_PROMPT));
    }
    input.push(message("user", &conversation.opening()));
    for turn in &conversation.turns {
        match turn {
            Turn::Assistant(reply) => {
                input.extend(reply.replay.iter().map(|item| replayed(item, target)))
            }
            Turn::User { results, text } => {
                input.extend(results.iter().map(|each| result(each, conversation)));
                input.extend(text.iter().map(|text| message("user", text)));
            }
        }
    }

    let mut body = json!({"model": target.model, "input": input, "max_output_tokens": target.limit(conversation),
        "stream": conversation.stream, "store": false});
    if !target.wants(Adaptation::NoEncryptedReasoning) {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    let tools: Value = conversation.tools.iter().map(tool).collect();
    if conversation.has(Feature::Namespace) {
        body["tools"] = json!([{"type": "namespace", "name": NAMESPACE, "description": "Weather tools.", "tools": tools}]);
    } else if !conversation.tools.is_empty() {
        body["tools"] = tools;
    }
    match &conversation.choice {
        ToolChoice::Unset if conversation.has(Feature::AutoChoice) => {
            body["tool_choice"] = "auto".into();
            body["parallel_tool_calls"] = true.into();
        }
        ToolChoice::Unset => {}
        ToolChoice::Required => body["tool_choice"] = "required".into(),
        ToolChoice::None => body["tool_choice"] = "none".into(),
        ToolChoice::Named(name) => body["tool_choice"] = json!({"type": "function", "name": name}),
    }
    if let Some(parallel) = conversation.parallel {
        body["parallel_tool_calls"] = parallel.into();
    }
    if conversation.thinking {
        body["reasoning"] = json!({"effort": "medium"});
    } else if conversation.has(Feature::ReasoningSettings) {
        body["reasoning"] = json!({"summary": "auto"});
    }
    if conversation.has(Feature::Metadata) {
        body["prompt_cache_key"] = "relaygrid".into();
        body["client_metadata"] = json!({"client": "relaygrid"});
    }
    Encoded::new("responses", body)
}

fn message(role: &str, text: &str) -> Value {
    json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]})
}

fn tool(tool: &Tool) -> Value {
    if tool.custom {
        return json!({"type": "custom", "name": tool.name, "description": tool.description});
    }
    json!({"type": "function", "name": tool.name, "description": tool.description,
        "parameters": tool.schema, "strict": false})
}

fn replayed(item: &Value, target: &Target) -> Value {
    let drops_status = target.wants(Adaptation::PlainReplay) && item["type"] != "message";
    let mut item = item.clone();
    if let Some(fields) = item.as_object_mut() {
        // Output items carry nulls that the input schema refuses.
        fields.retain(|name, value| !(value.is_null() || name == "status" && drops_status));
    }
    item
}

fn result(result: &ToolResult, conversation: &Conversation) -> Value {
    let output = match &result.parts[..] {
        [only] if !conversation.has(Feature::ArrayResults) => json!(only),
        parts => parts
            .iter()
            .map(|text| json!({"type": "input_text", "text": text}))
            .collect(),
    };
    let kind = if result.call.custom {
        "custom_tool_call_output"
    } else {
        "function_call_output"
    };
    json!({"type": kind, "call_id": result.call.id, "output": output})
}
