//! The two fake tools that most checks use, and what a good call to them looks like.

use serde_json::{Value, json};

use crate::model::{Call, Conversation, Fault, Observation, Reply, Tool};
use crate::text::excerpt;

pub const WEATHER: &str = "get_weather";
pub const TIME: &str = "get_time";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum City {
    Beijing,
    Shanghai,
}

impl City {
    pub const BOTH: [Self; 2] = [Self::Beijing, Self::Shanghai];

    pub fn is_in(self, text: &str) -> bool {
        let spellings: &[&str] = match self {
            Self::Beijing => &["beijing", "北京", "peking", "pékin", "pekin", "běijīng"],
            Self::Shanghai => &["shanghai", "上海", "shànghǎi"],
        };
        let text = text.to_lowercase().replace([' ', '-'], "");
        spellings.iter().any(|spelling| text.contains(spelling))
    }

    pub fn of(call: &Call) -> Option<Self> {
        let city = city(call)?;
        Self::BOTH.into_iter().find(|each| each.is_in(&city))
    }
}

fn city(call: &Call) -> Option<String> {
    call.input()
        .get("city")
        .and_then(Value::as_str)
        .filter(|city| !city.trim().is_empty())
        .map(String::from)
}

/// The same for each spelling of one city.
pub fn city_asked(call: &Call) -> String {
    City::of(call)
        .map(|city| city.to_string())
        .or(city(call))
        .unwrap_or_default()
}

/// With no letters or digits that look alike.
pub fn fresh_code() -> String {
    let pick = |from: &[u8]| char::from(from[fastrand::usize(..from.len())]);
    (0..4)
        .flat_map(|_| [pick(b"BCDFHJKMPRTVWX"), pick(b"234679")])
        .collect()
}

/// In any letter case, and whatever punctuation or emphasis stands inside it.
pub fn holds_code(text: &str, code: &str) -> bool {
    let plain: String = text.chars().filter(char::is_ascii_alphanumeric).collect();
    plain.to_ascii_uppercase().contains(code)
}

pub fn city_tool(name: &str, description: &str) -> Tool {
    let city = json!({"type": "string", "description": "The name of the city"});
    Tool::new(
        name,
        description,
        json!({"type": "object", "properties": {"city": city}, "required": ["city"]}),
    )
}

pub fn weather_tool(name: &str) -> Tool {
    city_tool(name, "Get the current weather in one city.")
}

pub fn tools() -> Vec<Tool> {
    vec![
        weather_tool(WEATHER),
        city_tool(TIME, "Get the current local time in one city."),
    ]
}

pub fn question(tool: &str) -> String {
    format!(
        "What is the weather in Beijing? Use the {tool} tool, then tell me the report code from its result, exactly."
    )
}

pub fn one_city() -> Conversation {
    Conversation::new(question(WEATHER), tools())
}

pub fn two_cities() -> Conversation {
    let prompt = "What is the weather in Beijing and in Shanghai? Call the get_weather tool for both cities at once, \
        in parallel. Then tell me the report code from each result, exactly.";
    Conversation::new(prompt, tools())
}

/// For a test of whether the tools are accepted, which needs no call.
pub fn declaring(tools: Vec<Tool>) -> Conversation {
    Conversation::new("Please reply with the word OK. Do not use any tool.", tools)
}

pub fn any_call(reply: &Reply) -> Result<(), Observation> {
    match reply.text.trim() {
        _ if !reply.calls.is_empty() => Ok(()),
        "" => Err(Fault::NoCall.observed("The reply is empty.")),
        text => {
            Err(Fault::NoCall.observed(format!("It answered in words: {}", excerpt(text, 200))))
        }
    }
}

/// At least one call, and a `city` in every call.
pub fn calls_with_city(reply: &Reply) -> Result<(), Observation> {
    any_call(reply)?;
    reply.calls.iter().try_for_each(has_city)
}

pub fn has_city(call: &Call) -> Result<(), Observation> {
    if city(call).is_some() {
        return Ok(());
    }
    let arguments = if call.arguments.is_empty() {
        "{}".into()
    } else {
        excerpt(&call.arguments, 200)
    };
    Err(Fault::ArgumentMissing
        .observed(format!(
            "The call has no `city`; its arguments are {arguments}"
        ))
        .at(call.offset))
}

pub fn calls_for_two_cities(reply: &Reply) -> Result<(), Observation> {
    calls_with_city(reply)?;
    let first = &reply.calls[0];
    if reply
        .calls
        .iter()
        .any(|call| city_asked(call) != city_asked(first))
    {
        return Ok(());
    }
    Err(Fault::OneCallOnly
        .observed(format!(
            "The reply asks only about {}.",
            excerpt(&city_asked(first), 80)
        ))
        .at(first.offset))
}
