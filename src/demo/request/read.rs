//! Reads each dialect's tools, instructions and history.

use serde_json::Value;

use super::{Choice, ErrorReply, Item, Kind, Request, SIGNATURE, Source, Tool, each, refuse};
use crate::demo::scripted_model::THOUGHT;

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// A string, or a list of strings or text parts.
fn parts(content: &Value) -> Vec<String> {
    let listed = each(content).filter_map(|part| part.as_str().or(part["text"].as_str()));
    content
        .as_str()
        .into_iter()
        .chain(listed)
        .map(String::from)
        .collect()
}

/// The pictures and the references to tools in a list of parts.
fn attachments(content: &Value) -> impl Iterator<Item = Item> {
    each(content).filter_map(|part| {
        if part["type"] == "tool_reference" {
            return Some(Item::Reference(string(&part["tool_name"])));
        }
        let url = part["image_url"]
            .as_str()
            .or(part["image_url"]["url"].as_str());
        let data = url.and_then(|url| url.strip_prefix("data:image/png;base64,"));
        let data = data
            .or(part["source"]["data"].as_str())
            .or(either(part, "inlineData")["data"].as_str());
        data.map(|data| Item::Picture(data.into()))
    })
}

/// Gemini takes each field in camel case or in snake case.
pub fn either<'a>(object: &'a Value, camel: &str) -> &'a Value {
    let mut snake = String::new();
    for c in camel.chars() {
        snake.extend(c.is_uppercase().then_some('_'));
        snake.push(c.to_ascii_lowercase());
    }
    object.get(camel).unwrap_or(&object[snake])
}

fn declared(tool: &Value, schema: &Value) -> Tool {
    let kind = match tool["type"].as_str() {
        Some("custom") if schema.is_null() => Kind::Custom,
        Some("tool_search") => Kind::Search,
        Some(kind) if kind.starts_with("web_search") => Kind::Hosted,
        _ => Kind::Function,
    };
    Tool {
        name: string(tool.get("name").unwrap_or(&tool["type"])),
        description: string(&tool["description"]),
        schema: schema.clone(),
        namespace: None,
        kind,
        source: if tool["defer_loading"] == true {
            Source::Deferred
        } else {
            Source::Tools
        },
    }
}

fn call(id: &Value, name: &Value) -> Item {
    Item::Call {
        id: string(id),
        name: string(name),
    }
}

impl Request {
    pub(super) fn read_chat(&mut self, body: &Value) {
        self.tools = each(&body["tools"])
            .map(|tool| declared(&tool["function"], &tool["function"]["parameters"]))
            .collect();
        for message in each(&body["messages"]) {
            let content = parts(&message["content"]);
            match message["role"].as_str() {
                Some("system" | "developer") => self.instructions.extend(content),
                Some("user") => {
                    self.history.push(Item::User(content.concat()));
                    self.history.extend(attachments(&message["content"]));
                }
                Some("tool") => self.history.push(Item::Result {
                    id: string(&message["tool_call_id"]),
                    parts: content,
                }),
                _ => {}
            }
            if message["reasoning_content"] == THOUGHT
                || message["reasoning_details"][0]["signature"] == SIGNATURE
            {
                self.history.push(Item::Signature);
            }
            let calls = each(&message["tool_calls"]);
            self.history
                .extend(calls.map(|each| call(&each["id"], &each["function"]["name"])));
        }
    }

    pub(super) fn read_messages(&mut self, body: &Value) -> Result<(), ErrorReply> {
        if !body["max_tokens"].is_u64() || !self.headers.contains_key("anthropic-version") {
            return refuse(400, "max_tokens and anthropic-version: Field required");
        }
        self.tools = each(&body["tools"])
            .map(|tool| declared(tool, &tool["input_schema"]))
            .collect();
        self.instructions = parts(&body["system"]);
        for message in each(&body["messages"]) {
            let content = &message["content"];
            let is_user = message["role"] == "user";
            if message["role"] == "system" {
                self.reminders.extend(parts(content));
                continue;
            }
            let text = content.as_str().filter(|_| is_user);
            self.history
                .extend(text.map(|text| Item::User(text.into())));
            for block in each(content) {
                self.read_block(block, is_user)?;
            }
            self.history.extend(attachments(content));
        }
        Ok(())
    }

    fn read_block(&mut self, block: &Value, is_user: bool) -> Result<(), ErrorReply> {
        match block["type"].as_str() {
            Some("text") if block["text"] == "" => {
                return refuse(400, "messages: text content blocks must be non-empty");
            }
            Some("text") if is_user => self.history.push(Item::User(string(&block["text"]))),
            Some("thinking") if block["signature"] == SIGNATURE && block["thinking"] == THOUGHT => {
                self.history.push(Item::Signature)
            }
            Some("tool_use") => self.history.push(call(&block["id"], &block["name"])),
            Some("tool_result") => self.add_result(&block["tool_use_id"], &block["content"]),
            _ => {}
        }
        Ok(())
    }

    fn add_result(&mut self, id: &Value, content: &Value) {
        self.history.push(Item::Result {
            id: string(id),
            parts: parts(content),
        });
        self.history.extend(attachments(content));
    }

    pub(super) fn read_responses(&mut self, body: &Value) {
        self.add_tools(body, Source::Tools);
        self.instructions = parts(&body["instructions"]);
        self.history
            .extend(body["input"].as_str().map(|text| Item::User(text.into())));
        for item in each(&body["input"]) {
            let id = &item["call_id"];
            match (item["type"].as_str(), item["role"].as_str()) {
                (Some("additional_tools"), _) => self.add_tools(item, Source::AdditionalTools),
                (Some("function_call" | "custom_tool_call"), _) => {
                    self.history.push(call(id, &item["name"]))
                }
                (Some("tool_search_call"), _) => self.history.push(call(id, &"tool_search".into())),
                (
                    Some("function_call_output" | "custom_tool_call_output" | "tool_search_output"),
                    _,
                ) => {
                    self.add_result(id, &item["output"]);
                    self.add_tools(item, Source::SearchOutput);
                }
                (Some("reasoning"), _) if item["encrypted_content"] == SIGNATURE => {
                    self.history.push(Item::Signature)
                }
                (_, Some("system" | "developer")) => {
                    self.instructions.push(parts(&item["content"]).concat())
                }
                (_, Some("user")) => {
                    self.history
                        .push(Item::User(parts(&item["content"]).concat()));
                    self.history.extend(attachments(&item["content"]));
                }
                _ => {}
            }
        }
    }

    fn add_tools(&mut self, holder: &Value, source: Source) {
        let namespace = (holder["type"] == "namespace").then(|| string(&holder["name"]));
        for tool in each(&holder["tools"]) {
            if tool["type"] == "namespace" {
                self.add_tools(tool, source);
            } else {
                self.tools.push(Tool {
                    namespace: namespace.clone(),
                    source,
                    ..declared(tool, &tool["parameters"])
                });
            }
        }
    }

    pub(super) fn read_gemini(&mut self, body: &Value) {
        for tool in
            each(&body["tools"]).flat_map(|tools| each(either(tools, "functionDeclarations")))
        {
            let schema = either(tool, "parametersJsonSchema");
            let schema = if schema.is_null() {
                &tool["parameters"]
            } else {
                schema
            };
            self.tools.push(declared(tool, schema));
        }
        let calling = either(either(body, "toolConfig"), "functionCallingConfig");
        self.choice = match (
            calling["mode"].as_str(),
            either(calling, "allowedFunctionNames")[0].as_str(),
        ) {
            (Some("ANY"), Some(name)) => Choice::Named(name.into()),
            (Some("ANY"), None) => Choice::Required,
            (Some("NONE"), _) => Choice::None,
            _ => Choice::Auto,
        };
        self.instructions = parts(&either(body, "systemInstruction")["parts"]);
        for content in each(&body["contents"]) {
            for part in each(&content["parts"]) {
                self.read_part(part, content["role"] != "model");
            }
            self.history.extend(attachments(&content["parts"]));
        }
    }

    fn read_part(&mut self, part: &Value, is_user: bool) {
        if either(part, "thoughtSignature") == SIGNATURE {
            self.history.push(Item::Signature);
        }
        let called = either(part, "functionCall");
        let result = either(part, "functionResponse");
        if called.is_object() {
            self.history.push(call(&called["id"], &called["name"]));
        } else if let Some(response) = result["response"].as_object() {
            self.history.push(Item::Result {
                id: string(&result["id"]),
                parts: response.values().flat_map(parts).collect(),
            });
            self.history.extend(attachments(&result["parts"]));
        } else if let Some(text) = part["text"].as_str().filter(|_| is_user) {
            self.history.push(Item::User(text.into()));
        }
    }
}
