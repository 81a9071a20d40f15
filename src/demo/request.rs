//! Reads a request as a strict provider would.

use axum::http::HeaderMap;
use serde_json::Value;

use crate::model::Dialect;

/// In the id of a call that came with reasoning, which must then be sent back with it.
pub const REASONED: &str = "think";
pub const SIGNATURE: &str = "c2ltdWxhdGVkLXNpZ25hdHVyZQ==";

pub struct Request {
    pub dialect: Dialect,
    pub headers: HeaderMap,
    pub body: Value,
    pub stream: bool,
    pub tools: Vec<Tool>,
    pub history: Vec<Item>,
    pub choice: Choice,
    pub parallel: bool,
    pub thinking: bool,
    /// How many requests like this one the relay has had before.
    pub nth: usize,
}

pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Value,
    pub namespace: Option<String>,
    pub custom: bool,
}

pub enum Item {
    User(String),
    Call {
        id: String,
    },
    Result {
        id: String,
        parts: Vec<String>,
    },
    /// Reasoning state, sent back intact.
    Signature,
}

impl Item {
    pub fn result(&self) -> Option<String> {
        match self {
            Self::Result { parts, .. } => Some(parts.join(" ")),
            _ => None,
        }
    }
}

#[derive(PartialEq)]
pub enum Choice {
    Auto,
    Required,
    Named(String),
    None,
}

pub struct ErrorReply {
    pub status: u16,
    pub message: String,
}

pub fn refuse<T>(status: u16, message: impl Into<String>) -> Result<T, ErrorReply> {
    Err(ErrorReply {
        status,
        message: message.into(),
    })
}

pub fn refuse_if(condition: bool, status: u16, message: &str) -> Result<(), ErrorReply> {
    if condition {
        refuse(status, message)
    } else {
        Ok(())
    }
}

pub fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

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

fn declared(tool: &Value, schema: &Value, namespace: Option<String>) -> Tool {
    Tool {
        name: string(&tool["name"]),
        description: string(&tool["description"]),
        schema: schema.clone(),
        namespace,
        custom: tool["type"] == "custom" && schema.is_null(),
    }
}

impl Request {
    pub fn read(path: &str, headers: HeaderMap, body: &[u8]) -> Result<Self, ErrorReply> {
        let dialect = match path.rsplit(['/', ':']).next() {
            Some("completions") => Dialect::Chat,
            Some("messages") => Dialect::Messages,
            Some("responses") => Dialect::Responses,
            Some("generateContent" | "streamGenerateContent") => Dialect::Gemini,
            _ => return refuse(404, format!("Invalid URL (POST /{path})")),
        };
        let Ok(body @ Value::Object(_)) = serde_json::from_slice(body) else {
            return refuse(400, "The body is not a JSON object.");
        };
        let choice = &body["tool_choice"];
        let named = choice["name"]
            .as_str()
            .or(choice["function"]["name"].as_str());
        let mut request = Self {
            dialect,
            headers,
            stream: body["stream"] == true || path.ends_with("streamGenerateContent"),
            tools: Vec::new(),
            history: Vec::new(),
            choice: match (named, choice.as_str().or(choice["type"].as_str())) {
                (Some(name), _) => Choice::Named(name.into()),
                (_, Some("required" | "any")) => Choice::Required,
                (_, Some("none")) => Choice::None,
                _ => Choice::Auto,
            },
            parallel: body["parallel_tool_calls"] != false
                && choice["disable_parallel_tool_use"] != true,
            thinking: body["reasoning_effort"]
                .as_str()
                .is_some_and(|effort| effort != "none")
                || [
                    &body["thinking"],
                    &body["reasoning"],
                    &body["generationConfig"]["thinkingConfig"],
                ]
                .iter()
                .any(|v| v.is_object()),
            body: Value::Null,
            nth: 0,
        };
        match dialect {
            Dialect::Chat => request.read_chat(&body),
            Dialect::Messages => request.read_messages(&body)?,
            Dialect::Responses => request.read_responses(&body),
            Dialect::Gemini => request.read_gemini(&body),
        }
        Ok(Self { body, ..request })
    }

    fn read_chat(&mut self, body: &Value) {
        self.tools = each(&body["tools"])
            .map(|tool| declared(&tool["function"], &tool["function"]["parameters"], None))
            .collect();
        for message in each(&body["messages"]) {
            let content = parts(&message["content"]);
            match message["role"].as_str() {
                Some("user") => self.history.push(Item::User(content.concat())),
                Some("tool") => self.history.push(Item::Result {
                    id: string(&message["tool_call_id"]),
                    parts: content,
                }),
                _ => {}
            }
            if message["reasoning_content"] == super::scripted_model::THOUGHT
                && message["reasoning_details"][0]["signature"] == SIGNATURE
            {
                self.history.push(Item::Signature);
            }
            self.history
                .extend(each(&message["tool_calls"]).map(|call| Item::Call {
                    id: string(&call["id"]),
                }));
        }
    }

    fn read_messages(&mut self, body: &Value) -> Result<(), ErrorReply> {
        if !body["max_tokens"].is_u64() || !self.headers.contains_key("anthropic-version") {
            return refuse(400, "max_tokens and anthropic-version: Field required");
        }
        self.tools = each(&body["tools"])
            .map(|tool| declared(tool, &tool["input_schema"], None))
            .collect();
        for message in each(&body["messages"]).filter(|message| message["role"] != "system") {
            let is_user = message["role"] == "user";
            self.history.extend(
                message["content"]
                    .as_str()
                    .filter(|_| is_user)
                    .map(|text| Item::User(text.into())),
            );
            for block in each(&message["content"]) {
                self.history.push(match block["type"].as_str() {
                    Some("text") if block["text"] == "" => {
                        return refuse(400, "messages: text content blocks must be non-empty");
                    }
                    Some("text") if is_user => Item::User(string(&block["text"])),
                    Some("thinking")
                        if block["signature"] == SIGNATURE
                            && block["thinking"] == super::scripted_model::THOUGHT =>
                    {
                        Item::Signature
                    }
                    Some("tool_use") => Item::Call {
                        id: string(&block["id"]),
                    },
                    Some("tool_result") => Item::Result {
                        id: string(&block["tool_use_id"]),
                        parts: parts(&block["content"]),
                    },
                    _ => continue,
                });
            }
        }
        Ok(())
    }

    fn read_responses(&mut self, body: &Value) {
        for tool in each(&body["tools"]) {
            let children = each(&tool["tools"])
                .map(|child| declared(child, &child["parameters"], Some(string(&tool["name"]))));
            self.tools.extend(children.chain(
                (tool["type"] != "namespace").then(|| declared(tool, &tool["parameters"], None)),
            ));
        }
        self.history
            .extend(body["input"].as_str().map(|text| Item::User(text.into())));
        for item in each(&body["input"]) {
            let id = string(&item["call_id"]);
            self.history.push(match item["type"].as_str() {
                Some("function_call" | "custom_tool_call") => Item::Call { id },
                Some("function_call_output" | "custom_tool_call_output") => Item::Result {
                    id,
                    parts: parts(&item["output"]),
                },
                Some("reasoning") if item["encrypted_content"] == SIGNATURE => Item::Signature,
                _ if item["role"] == "user" => Item::User(parts(&item["content"]).concat()),
                _ => continue,
            });
        }
    }

    fn read_gemini(&mut self, body: &Value) {
        for tool in each(&body["tools"]).flat_map(|tools| each(&tools["functionDeclarations"])) {
            let fields = [
                "parametersJsonSchema",
                "parameters_json_schema",
                "parameters",
            ];
            self.tools.push(declared(
                tool,
                fields
                    .iter()
                    .find_map(|&field| tool.get(field))
                    .unwrap_or(&Value::Null),
                None,
            ));
        }
        let calling = &body["toolConfig"]["functionCallingConfig"];
        self.choice = match (
            calling["mode"].as_str(),
            calling["allowedFunctionNames"][0].as_str(),
        ) {
            (Some("ANY"), Some(name)) => Choice::Named(name.into()),
            (Some("ANY"), None) => Choice::Required,
            (Some("NONE"), _) => Choice::None,
            _ => Choice::Auto,
        };
        for content in each(&body["contents"]) {
            for part in each(&content["parts"]) {
                self.history
                    .extend((part["thoughtSignature"] == SIGNATURE).then_some(Item::Signature));
                self.history.push(
                    match (part.get("functionCall"), part.get("functionResponse")) {
                        (Some(call), _) => Item::Call {
                            id: string(&call["id"]),
                        },
                        (_, Some(result)) => {
                            let values = result["response"]
                                .as_object()
                                .into_iter()
                                .flat_map(|fields| fields.values());
                            Item::Result {
                                id: string(&result["id"]),
                                parts: values.flat_map(parts).collect(),
                            }
                        }
                        _ if content["role"] == "model" => continue,
                        _ => Item::User(string(&part["text"])),
                    },
                );
            }
        }
    }

    /// Refuses a history in which calls and results do not pair up, in the provider's words.
    pub fn validate(&self) -> Result<(), ErrorReply> {
        let [unanswered, orphaned, unsigned] = match self.dialect {
            Dialect::Chat => [
                "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'",
                "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'",
                "The `reasoning_content` in the thinking mode must be passed back to the API",
            ],
            Dialect::Messages => [
                "`tool_use` ids were found without `tool_result` blocks immediately after",
                "unexpected `tool_use_id` found in `tool_result` blocks",
                "Expected `thinking` or `redacted_thinking`, but found `tool_use`",
            ],
            Dialect::Responses => [
                "No tool output found for function call",
                "No tool call found for function call output with call_id",
                "invalid_encrypted_content",
            ],
            Dialect::Gemini => [
                "Please ensure that the number of function response parts is equal to the number of function call parts",
                "Please ensure that function response turn comes immediately after a function call turn",
                "Function call is missing a thought_signature in functionCall parts",
            ],
        };
        let mut open = Vec::new();
        let mut is_signed = false;
        for item in self.history.iter().chain([&Item::User(String::new())]) {
            match item {
                Item::Signature => is_signed = true,
                Item::Call { id } if id.contains(REASONED) && !is_signed => {
                    return refuse(400, format!("{unsigned}: {id}"));
                }
                Item::Call { id } if open.contains(&id) => {
                    return refuse(400, format!("`tool_use` ids must be unique: {id}"));
                }
                Item::Call { id } => open.push(id),
                Item::Result { id, .. } => match open.iter().position(|call| *call == id) {
                    Some(index) => {
                        open.remove(index);
                        is_signed = false;
                    }
                    None => return refuse(400, format!("{orphaned}: {id}")),
                },
                Item::User(_) if open.is_empty() => {}
                Item::User(_) => return refuse(400, format!("{unanswered}: {}", open[0])),
            }
        }
        Ok(())
    }

    pub fn has_results(&self) -> bool {
        self.history
            .iter()
            .any(|item| matches!(item, Item::Result { .. }))
    }
}
