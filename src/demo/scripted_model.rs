//! The scripted model behind every simulated relay. It knows only what reaches it.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::request::{Choice, Item, Kind, REASONED, Request, Tool, each};
use crate::model::Dialect;

pub const THOUGHT: &str = "The user wants facts that I should look up.";

const SEARCH_TOOLS: [&str; 2] = ["ToolSearch", "tool_search"];
/// A name is known by this many bytes, since a gateway may replace the end of a long one with a hash.
const TELLING_PREFIX: usize = 48;
/// What a picture counts as, in bytes of text.
pub const PICTURE_SIZE: usize = 700;

pub struct Completion {
    pub thinks: bool,
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// Cut by the token limit.
    pub cut: bool,
    /// Characters in each streamed fragment.
    pub fragment: usize,
    pub input_tokens: usize,
}

#[derive(Clone)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub namespace: Option<String>,
    pub kind: Kind,
}

pub fn complete(request: &Request) -> Completion {
    let history = &request.history[..];
    // A search is only a step towards the errand, and what comes beside its result is no new one.
    let is_call = |item: &&Item| matches!(item, Item::Call { name, .. } if !SEARCH_TOOLS.contains(&name.as_str()));
    let after_calls = history
        .iter()
        .rposition(|item| is_call(&item))
        .map_or(0, |index| index + 1);
    let errand = history[..after_calls]
        .iter()
        .rposition(|item| matches!(item, Item::User(_)))
        .unwrap_or(0);
    let news = user_text(&history[after_calls..]);
    let mut calls = if news.is_empty() {
        // It goes on with what it was last asked, in case only some of its calls were answered.
        let made = history[errand..].iter().filter(is_call).count();
        calls_for(request, &user_text(&history[errand..]))
            .into_iter()
            .skip(made)
            .collect()
    } else {
        calls_for(request, &news)
    };
    if !request.parallel {
        calls.truncate(1);
    }
    let announces = news.contains("what you will do");
    let mut heard: Vec<_> = history[errand..].iter().filter_map(gist).collect();
    if user_text(history).contains("your instructions") {
        heard.extend(
            request
                .instructions
                .iter()
                .chain(&request.reminders)
                .cloned(),
        );
    }
    heard.push(news);
    let text = match heard.join("\n").trim() {
        _ if !calls.is_empty() && announces => "I will look that up.".into(),
        _ if !calls.is_empty() => String::new(),
        "" => "The tool gave me nothing.".into(),
        heard => format!("Here is what I was told: {heard}"),
    };
    Completion {
        thinks: request.thinking,
        text,
        calls,
        cut: false,
        fragment: 6,
        input_tokens: 8 + size(request) / 4,
    }
}

/// The first line of a result and any with a code, or the colours of a picture.
fn gist(item: &Item) -> Option<String> {
    match item {
        Item::Picture(png) => colours(png),
        _ => {
            let result = item.result()?;
            let lines = result.lines().enumerate();
            let kept = lines.filter(|&(index, line)| index == 0 || line.contains("code"));
            Some(kept.map(|(_, line)| line).collect::<Vec<_>>().join(" "))
        }
    }
}

fn colours(png: &str) -> Option<String> {
    let file = BASE64_STANDARD.decode(png).ok()?;
    let mut reader = png::Decoder::new(Cursor::new(file)).read_info().ok()?;
    let row = reader.next_row().ok()??;
    let names = row.data().chunks(3).map(|pixel| match pixel {
        [255, 0, 0] => "red",
        [0, 255, 0] => "green",
        [0, 0, 255] => "blue",
        [255, 255, 0] => "yellow",
        [0, 0, 0] => "black",
        _ => "white",
    });
    let mut names: Vec<_> = names.collect();
    names.dedup();
    Some(format!("The picture is {}.", names.join(", ")))
}

fn user_text(items: &[Item]) -> String {
    let texts = items.iter().filter_map(|item| match item {
        Item::User(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}

fn calls_for(request: &Request, prompt: &str) -> Vec<ToolCall> {
    let tools = || request.visible_tools();
    let is_search = |tool: &&Tool| SEARCH_TOOLS.contains(&tool.name.as_str());
    let mentioned = |tool: &&Tool| {
        let is_for_weather = tool.name.ends_with("weather") && prompt.contains("weather in");
        let name = tool.name.get(..TELLING_PREFIX).unwrap_or(&tool.name);
        !is_search(tool) && (prompt.contains(name) || is_for_weather)
    };
    let has_none = !tools().any(|tool| mentioned(&tool));
    let chosen: Vec<_> = match &request.choice {
        Choice::None => Vec::new(),
        Choice::Named(name) => tools().filter(|tool| tool.name == *name).collect(),
        Choice::Required if has_none => tools().take(1).collect(),
        _ if has_none && prompt.contains("weather in") => tools().filter(is_search).collect(),
        _ => tools().filter(mentioned).collect(),
    };
    chosen
        .into_iter()
        .flat_map(|tool| calls(request, tool, prompt))
        .collect()
}

fn calls(request: &Request, tool: &Tool, prompt: &str) -> Vec<ToolCall> {
    let dictated = prompt
        .split_once("```json")
        .and_then(|(_, rest)| rest.rsplit_once("```"));
    let mut cities: Vec<_> = ["Beijing", "Shanghai"]
        .into_iter()
        .filter(|city| prompt.contains(city))
        .collect();
    cities.extend(cities.is_empty().then_some("Beijing"));
    let arguments = match dictated {
        _ if tool.kind == Kind::Custom => vec!["Beijing is sunny.".into()],
        _ if SEARCH_TOOLS.contains(&tool.name.as_str()) => {
            vec![r#"{"query": "get_weather"}"#.into()]
        }
        Some((json, _)) => vec![json.trim().into()],
        None if tool.schema["properties"].get("city").is_some() => cities
            .iter()
            .map(|city| format!("{{\"city\": \"{city}\"}}"))
            .collect(),
        None if tool.schema.is_null() => vec!["{}".into()],
        None => vec![fill(&tool.schema, &tool.schema, 0).to_string()],
    };
    let prefix = if request.dialect == Dialect::Messages {
        "toolu"
    } else {
        "call"
    };
    let said = arguments.into_iter().map(|arguments| ToolCall {
        id: format!(
            "{prefix}_{}{:012x}",
            if request.thinking { REASONED } else { "" },
            fastrand::u64(..1 << 48)
        ),
        name: tool.name.clone(),
        arguments,
        namespace: tool.namespace.clone(),
        kind: tool.kind,
    });
    said.collect()
}

/// The first value that a schema allows, or a guess where it does not say.
fn fill(schema: &Value, root: &Value, depth: usize) -> Value {
    let referred = schema["$ref"]
        .as_str()
        .and_then(|reference| root.pointer(reference.strip_prefix('#')?));
    if let Some(inner) = referred
        .or(schema["oneOf"].get(0))
        .or(schema["anyOf"].get(0))
        .filter(|_| depth < 8)
    {
        return fill(inner, root, depth + 1);
    }
    match schema.get("const").or(schema["enum"].get(0)) {
        Some(value) => value.clone(),
        None if schema["type"] == "object" && depth < 8 => {
            let required = each(&schema["required"]).filter_map(Value::as_str);
            Value::Object(
                required
                    .map(|name| {
                        (
                            name.into(),
                            fill(&schema["properties"][name], root, depth + 1),
                        )
                    })
                    .collect(),
            )
        }
        None => json!("a guess"),
    }
}

fn size(request: &Request) -> usize {
    let tools = request
        .tools
        .iter()
        .map(|tool| tool.name.len() + tool.description.len() + tool.schema.to_string().len());
    let history = request.history.iter().map(|item| match item {
        Item::User(text) => text.len(),
        Item::Result { parts, .. } => parts.iter().map(String::len).sum(),
        Item::Picture(_) => PICTURE_SIZE,
        Item::Call { .. } | Item::Reference(_) | Item::Signature => 60,
    });
    let instructions = request.instructions.iter().chain(&request.reminders);
    tools
        .chain(history)
        .chain(instructions.map(String::len))
        .sum()
}

impl Completion {
    pub fn output_tokens(&self) -> usize {
        4 + (self.text.len()
            + self
                .calls
                .iter()
                .map(|call| call.arguments.len() + 40)
                .sum::<usize>())
            / 4
    }

    pub fn fragments(&self, text: &str) -> Vec<String> {
        // Long texts come in longer pieces, so that the demo stays brisk.
        let size = self.fragment.max(text.len() / 24);
        text.chars()
            .collect::<Vec<_>>()
            .chunks(size)
            .map(String::from_iter)
            .collect()
    }
}
