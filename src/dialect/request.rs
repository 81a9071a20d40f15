//! Reads what a request asks for from its bytes, so that a reply is judged against what was really sent.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::api;
use super::assemble::{Json, filled, items, string};
use crate::model::{Dialect, RequestFacts, ToolChoice};

pub fn read_request(dialect: Dialect, path: &str, body: &[u8]) -> RequestFacts {
    let mut facts = RequestFacts {
        dialect: Some(dialect),
        has_replacement_character: ["\u{fffd}", "\\ufffd", "\\uFFFD"]
            .iter()
            .any(|spelling| memchr::memmem::find(body, spelling.as_bytes()).is_some()),
        ..RequestFacts::default()
    };
    if let Ok(body) = serde_json::from_slice::<Json>(body) {
        facts.stream = Some(body.get("stream").as_bool() == Some(true));
        facts.model = string(body.get("model")).into();
        facts.choice = tool_choice(body.get("tool_choice"));
        for tool in declared(&body) {
            facts.tools.push(tool.name.into());
            facts.namespaces.extend(
                tool.namespace
                    .map(|namespace| (tool.name.into(), namespace.into())),
            );
        }
        (api(dialect).read_request)(&body, path, &mut facts);
    }
    facts
}

/// The dialect whose endpoint a path is.
pub fn dialect_at(path: &str) -> Option<Dialect> {
    match path.trim_end_matches('/').rsplit(['/', ':']).next()? {
        "completions" if path.contains("/chat/") => Some(Dialect::Chat),
        "messages" => Some(Dialect::Messages),
        "responses" => Some(Dialect::Responses),
        "generateContent" | "streamGenerateContent" => Some(Dialect::Gemini),
        _ => None,
    }
}

/// A tool as a request of any dialect declares it.
pub struct Declared<'a> {
    /// Its type, for one that has no name.
    pub name: &'a str,
    pub namespace: Option<&'a str>,
    schema: &'a Json<'a>,
}

impl Declared<'_> {
    pub fn schema(&self) -> Option<serde_json::Value> {
        self.schema.is_object().then(|| self.schema.into())
    }
}

/// Shows every tool that a request declares, hosted ones too.
pub fn with_tools<T>(body: &[u8], read: impl FnOnce(&[Declared]) -> T) -> T {
    let body = serde_json::from_slice::<Json>(body).unwrap_or_default();
    read(&declared(&body))
}

/// The tools that Claude Code lists in a message, one to a line, and declares only after a search.
pub fn deferred_in(body: &[u8]) -> Vec<String> {
    static LISTS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"(?i-u)(?:deferred tools(?:[^\\"]|\\[^n])*:|deferred-tools>)((?:\\n[\w.-]+)+)"#,
        )
        .expect("the tests read a list")
    });
    let mut tools = Vec::new();
    for list in LISTS.captures_iter(body) {
        tools.extend(
            String::from_utf8_lossy(&list[1])
                .split("\\n")
                .skip(1)
                .map(String::from),
        );
    }
    tools
}

pub fn declared<'a>(body: &'a Json<'a>) -> Vec<Declared<'a>> {
    let mut tools = Vec::new();
    // An `additional_tools` item declares tools too, and so does the output of a search.
    for holder in std::iter::once(body).chain(items(body.get("input"))) {
        add_tools(items(holder.get("tools")), None, &mut tools);
    }
    tools
}

fn add_tools<'a>(
    listed: &'a [Json<'a>],
    namespace: Option<&'a str>,
    tools: &mut Vec<Declared<'a>>,
) {
    for tool in listed {
        let kind = string(tool.get("type"));
        let groups = ["tools", "functionDeclarations", "function_declarations"];
        if let Some(group) = groups.iter().find_map(|&name| tool.get(name).as_array()) {
            add_tools(group, filled(tool.get("name")), tools);
            continue;
        }
        // Chat wraps a tool in a field that is named for its type.
        let own = Some(tool.get(kind))
            .filter(|own| own.is_object())
            .unwrap_or(tool);
        let fields = ["input_schema", "parametersJsonSchema", "parameters"];
        let schema = fields
            .iter()
            .map(|&name| own.get(name))
            .find(|schema| schema.is_object());
        // Gemini's hosted tools have only a field of their own.
        let first_field = tool.as_object().and_then(|fields| fields.keys().next());
        tools.push(Declared {
            name: filled(own.get("name"))
                .or(filled(tool.get("type")))
                .or(first_field)
                .unwrap_or_default(),
            namespace,
            schema: schema.unwrap_or(&Json::Null),
        });
    }
}

/// In the spelling of Chat, Messages or Responses.
fn tool_choice(choice: &Json) -> ToolChoice {
    if let Some(name) = filled(choice.get("name")).or(filled(choice.get("function").get("name"))) {
        return ToolChoice::Named(name.into());
    }
    match choice.as_str().or(choice.get("type").as_str()) {
        Some("required" | "any") => ToolChoice::Required,
        Some("none") => ToolChoice::None,
        _ => ToolChoice::Unset,
    }
}

pub fn owned(json: &Json) -> Option<String> {
    filled(json).map(String::from)
}
