//! Writes a conversation as a Gemini request.

use serde_json::{Value, json};

use crate::dialect::{Encoded, STAND_IN_SIGNATURE, Target};
use crate::model::{Adaptation, Conversation, Feature, ToolChoice, ToolResult, Turn};

/// What Gemini CLI gives the models that take a budget.
const THINKING_BUDGET: u32 = 8192;

pub fn encode(conversation: &Conversation, target: &Target) -> Encoded {
    let mut body = json!({"contents": contents(conversation), "generationConfig": settings(conversation, target)});
    if !conversation.instructions.is_empty() {
        let text = conversation.instructions.join("\n");
        body["systemInstruction"] = json!({"role": "user", "parts": [{"text": text}]});
    }
    if !conversation.tools.is_empty() {
        let older = conversation.has(Feature::OlderSchemaField)
            || target.wants(Adaptation::OlderSchemaField);
        let field = if older {
            "parameters"
        } else {
            "parametersJsonSchema"
        };
        let tools = conversation.tools.iter();
        let declared = tools.map(
            |tool| json!({"name": tool.name, "description": tool.description, field: tool.schema}),
        );
        body["tools"] = json!([{"functionDeclarations": declared.collect::<Value>()}]);
    }
    let choice = match &conversation.choice {
        ToolChoice::Unset => None,
        ToolChoice::Required => Some(json!({"mode": "ANY"})),
        ToolChoice::None => Some(json!({"mode": "NONE"})),
        ToolChoice::Named(name) => Some(json!({"mode": "ANY", "allowedFunctionNames": [name]})),
    };
    if let Some(choice) = choice {
        body["toolConfig"] = json!({"functionCallingConfig": choice});
    }

    let model = target.model.strip_prefix("models/").unwrap_or(target.model);
    let method = if conversation.stream {
        "streamGenerateContent"
    } else {
        "generateContent"
    };
    Encoded {
        query: conversation.stream.then_some("alt=sse"),
        ..Encoded::new(format!("models/{model}:{method}"), body)
    }
}

fn settings(conversation: &Conversation, target: &Target) -> Value {
    let mut settings = json!({});
    if let Some(limit) = target.limit(conversation) {
        settings["maxOutputTokens"] = limit.into();
    }
    if conversation.has(Feature::Sampling) {
        settings["temperature"] = 1.into();
        settings["topP"] = 0.95.into();
        settings["topK"] = 64.into();
    }
    if conversation.thinking || conversation.has(Feature::ReasoningSettings) {
        settings["thinkingConfig"]["includeThoughts"] = true.into();
    }
    if conversation.has(Feature::ThinkingBudget) {
        settings["thinkingConfig"]["thinkingBudget"] = THINKING_BUDGET.into();
    }
    if let Some(effort) = conversation.effort {
        settings["thinkingConfig"]["thinkingLevel"] = effort.to_string().to_uppercase().into();
    }
    settings
}

fn contents(conversation: &Conversation) -> Vec<Value> {
    let content = |role: &str, parts: Value| json!({"role": role, "parts": parts});
    let mut contents = vec![content("user", json!([{"text": conversation.opening()}]))];
    for turn in &conversation.turns {
        match turn {
            Turn::Assistant(reply) => contents.push(content("model", json!(reply.replay))),
            Turn::WrittenCall(call) => {
                let call = json!({"id": call.id, "name": call.name, "args": call.input()});
                let part = json!({"functionCall": call, "thoughtSignature": STAND_IN_SIGNATURE});
                contents.push(content("model", json!([part])));
            }
            Turn::WrittenText(text) => contents.push(content("model", json!([{"text": text}]))),
            Turn::Notice(_) | Turn::TextAfterCall(_) => {}
            Turn::User { results, text } => {
                // Newer models refuse text in the same turn as results.
                if !results.is_empty() {
                    let parts = results.iter().flat_map(|each| result(each, conversation));
                    contents.push(content("user", parts.collect()));
                }
                contents.extend(
                    text.iter()
                        .map(|text| content("user", json!([{"text": text}]))),
                );
            }
        }
    }
    contents
}

fn result(result: &ToolResult, conversation: &Conversation) -> Vec<Value> {
    let content = match &result.parts[..] {
        [only] => json!(only),
        parts => json!(parts),
    };
    let field = if result.is_error { "error" } else { "output" };
    let mut response = json!({"name": result.call.name, "response": {field: content}});
    if let Some(id) = &result.call.id {
        response["id"] = json!(id);
    }
    let mut picture = result
        .picture()
        .map(|png| json!({"inlineData": {"mimeType": "image/png", "data": png}}));
    if let Some(picture) = picture.take_if(|_| conversation.has(Feature::NestedPicture)) {
        response["parts"] = json!([picture]);
    }
    let response = json!({"functionResponse": response});
    [response].into_iter().chain(picture).collect()
}
