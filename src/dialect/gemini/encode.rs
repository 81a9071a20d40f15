//! Writes a conversation as a Gemini request.

use serde_json::{Value, json};

use crate::dialect::{Encoded, SYSTEM_PROMPT, Target};
use crate::model::{Adaptation, Conversation, Feature, ToolChoice, ToolResult, Turn};

pub fn encode(conversation: &Conversation, target: &Target) -> Encoded {
    let mut contents = vec![json!({"role": "user", "parts": [{"text": conversation.opening()}]})];
    for turn in &conversation.turns {
        match turn {
            Turn::Assistant(reply) => {
                contents.push(json!({"role": "model", "parts": reply.replay}))
            }
            Turn::User { results, text } => {
                // Newer models refuse text in the same turn as results.
                let results = (!results.is_empty()).then(|| results.iter().map(result).collect());
                let turns = results
                    .into_iter()
                    .chain(text.iter().map(|text| json!([{"text": text}])));
                contents.extend(turns.map(|parts: Value| json!({"role": "user", "parts": parts})));
            }
        }
    }

    let mut settings = json!({"maxOutputTokens": target.limit(conversation)});
    if conversation.has(Feature::Sampling) {
        settings["temperature"] = 1.into();
        settings["topP"] = 0.95.into();
        settings["topK"] = 64.into();
    }
    if conversation.thinking || conversation.has(Feature::ReasoningSettings) {
        settings["thinkingConfig"] = json!({"includeThoughts": true});
    }
    let mut body = json!({"contents": contents, "generationConfig": settings});
    if conversation.has(Feature::SystemPrompt) {
        body["systemInstruction"] = json!({"role": "user", "parts": [{"text": SYSTEM_PROMPT}]});
    }
    if !conversation.tools.is_empty() {
        let older = conversation.has(Feature::OlderSchemaField)
            || (target.wants(Adaptation::OlderSchemaField) && !conversation.as_agent);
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

fn result(result: &ToolResult) -> Value {
    let content = match &result.parts[..] {
        [only] => json!(only),
        parts => json!(parts),
    };
    let field = if result.is_error { "error" } else { "output" };
    let mut response = json!({"name": result.call.name, "response": {field: content}});
    if let Some(id) = &result.call.id {
        response["id"] = json!(id);
    }
    json!({"functionResponse": response})
}
