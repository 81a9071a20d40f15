//! Writes a conversation as a Responses request.

use serde_json::{Value, json};

use crate::dialect::{Encoded, NAMESPACE, TOOL_SEARCH, Target, data_url};
use crate::model::{
    Adaptation, Conversation, Feature, Tool, ToolChoice, ToolKind, ToolResult, Turn,
};

/// Takes any text, as a custom tool with no grammar would.
const GRAMMAR: &str = "start: TEXT\nTEXT: /[\\s\\S]+/\n";
/// Where Codex puts its own tools in an `additional_tools` item.
const OWN_NAMESPACE: &str = "functions";

pub fn encode(conversation: &Conversation, target: &Target) -> Encoded {
    let mut input = input(conversation, target);
    let mut tools = tools(conversation);
    let has_tools_item = conversation.has(Feature::AdditionalTools);
    if has_tools_item && !tools.is_empty() {
        let tools = std::mem::take(&mut tools);
        input.insert(
            0,
            json!({"type": "additional_tools", "role": "developer", "tools": tools}),
        );
    }
    let mut body = json!({"model": target.model, "input": input});
    if let Some(limit) = target.limit(conversation) {
        body["max_output_tokens"] = limit.into();
    }
    body["stream"] = conversation.stream.into();
    body["store"] = false.into();
    if !target.wants(Adaptation::NoEncryptedReasoning) {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if !tools.is_empty() {
        body["tools"] = tools.into();
    }
    match &conversation.choice {
        ToolChoice::Unset if conversation.has(Feature::AutoChoice) => {
            body["tool_choice"] = "auto".into();
            body["parallel_tool_calls"] = (!has_tools_item).into();
        }
        ToolChoice::Unset => {}
        ToolChoice::Required => body["tool_choice"] = "required".into(),
        ToolChoice::None => body["tool_choice"] = "none".into(),
        ToolChoice::Named(name) => body["tool_choice"] = json!({"type": "function", "name": name}),
    }
    if let Some(parallel) = conversation.parallel {
        body["parallel_tool_calls"] = parallel.into();
    }
    add_settings(&mut body, conversation);
    Encoded::new("responses", body)
}

fn add_settings(body: &mut Value, conversation: &Conversation) {
    if conversation.thinking {
        body["reasoning"] = json!({"effort": "medium"});
    } else if let Some(effort) = conversation.effort {
        body["reasoning"] = json!({"effort": effort});
        if conversation.has(Feature::AdditionalTools) {
            body["reasoning"]["context"] = "all_turns".into();
        }
    } else if conversation.has(Feature::ReasoningSettings) {
        body["reasoning"] = json!({"summary": "auto"});
    }
    if conversation.has(Feature::Verbosity) {
        body["text"] = json!({"verbosity": "low"});
    }
    if conversation.has(Feature::Metadata) {
        body["prompt_cache_key"] = "relaygrid".into();
        body["client_metadata"] = json!({"client": "relaygrid"});
    }
}

fn input(conversation: &Conversation, target: &Target) -> Vec<Value> {
    let instructions = conversation
        .instructions
        .iter()
        .chain(&conversation.reminder);
    let mut input: Vec<_> = instructions
        .map(|text| message("developer", text))
        .collect();
    input.push(message("user", &conversation.opening()));
    for turn in &conversation.turns {
        match turn {
            Turn::Assistant(reply) => {
                input.extend(reply.replay.iter().map(|item| replayed(item, target)))
            }
            // An item with an `id` would have to follow the reasoning item that it was made with.
            Turn::WrittenCall(call) => input.push(
                json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}),
            ),
            Turn::WrittenText(text) => input.push(
                json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}),
            ),
            Turn::TextAfterCall(_) => {}
            Turn::Notice(text) => input.push(message("developer", text)),
            Turn::User { results, text } => {
                input.extend(results.iter().map(|each| result(each, conversation)));
                input.extend(text.iter().map(|text| message("user", text)));
            }
        }
    }
    input
}

fn message(role: &str, text: &str) -> Value {
    json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]})
}

/// A deferred tool is declared only by the search that finds it.
fn tools(conversation: &Conversation) -> Vec<Value> {
    let declared = conversation.tools.iter().filter(|tool| !tool.is_deferred);
    let is_grouped =
        conversation.has(Feature::AdditionalTools) && conversation.has(Feature::Namespace);
    let (grouped, single): (Vec<_>, Vec<_>) =
        declared.partition(|tool| tool.is_built_in && is_grouped);
    let declare = |tools: Vec<&Tool>| -> Vec<_> {
        tools.iter().map(|each| tool(each, conversation)).collect()
    };
    let mut tools = declare(single);
    if !grouped.is_empty() {
        tools.push(in_namespace(OWN_NAMESPACE, declare(grouped)));
    }
    if conversation.has(Feature::WebSearch) {
        tools.push(json!({"type": "web_search", "external_web_access": false}));
    }
    tools
}

fn tool(tool: &Tool, conversation: &Conversation) -> Value {
    let Tool {
        name,
        description,
        schema,
        ..
    } = tool;
    let mut declared = match tool.kind {
        ToolKind::Function => {
            json!({"type": "function", "name": name, "description": description, "parameters": schema, "strict": false})
        }
        ToolKind::Custom => {
            let format = json!({"type": "grammar", "syntax": "lark", "definition": GRAMMAR});
            json!({"type": "custom", "name": name, "description": description, "format": format})
        }
        ToolKind::Search => {
            json!({"type": TOOL_SEARCH, "execution": "client", "description": description, "parameters": schema})
        }
    };
    if tool.is_deferred {
        declared["defer_loading"] = true.into();
    }
    let namespace = match tool.kind {
        _ if tool.is_built_in => return declared,
        ToolKind::Function if conversation.has(Feature::Namespace) && name != TOOL_SEARCH => {
            NAMESPACE
        }
        ToolKind::Custom if conversation.has(Feature::AdditionalTools) => OWN_NAMESPACE,
        _ => return declared,
    };
    in_namespace(namespace, vec![declared])
}

fn in_namespace(name: &str, tools: Vec<Value>) -> Value {
    json!({"type": "namespace", "name": name, "description": "Tools for this task.", "tools": tools})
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
    let kind = match result.call.kind {
        ToolKind::Function => "function_call_output",
        ToolKind::Custom => "custom_tool_call_output",
        ToolKind::Search => return search_result(result, conversation),
    };
    let picture = result
        .picture()
        .map(|png| json!({"type": "input_image", "image_url": data_url(png), "detail": "high"}));
    let output = match &result.parts[..] {
        [only] if picture.is_none() && !conversation.has(Feature::ArrayResults) => json!(only),
        parts => parts
            .iter()
            .map(|text| json!({"type": "input_text", "text": text}))
            .chain(picture)
            .collect(),
    };
    json!({"type": kind, "call_id": result.call.id, "output": output})
}

fn search_result(result: &ToolResult, conversation: &Conversation) -> Value {
    let found = result.found_tool().and_then(|name| conversation.tool(name));
    let tools: Vec<_> = found
        .iter()
        .map(|found| tool(found, conversation))
        .collect();
    json!({"type": "tool_search_output", "call_id": result.call.id, "status": "completed", "execution": "client", "tools": tools})
}
