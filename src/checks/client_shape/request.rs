//! The agent CLI's request for one model, in our own words.

use serde_json::json;

use crate::checks::weather::{self, WEATHER, fresh_code};
use crate::clients::{Outfit, Shape};
use crate::model::{Conversation, Feature, OutputLimit, Tool, ToolKind};

/// Every agent CLI has ten or more tools of its own. A few find the lowest caps, and `tool-names` the others.
const BUILT_IN_TOOLS: [&str; 5] = ["read", "write", "edit", "find", "list"];

/// What stays the same however the client's outfit changes.
#[derive(Clone)]
pub struct Errand {
    pub shape: &'static Shape,
    pub codes: [PlantedCode; 3],
}

/// Stands in one of the instructions, and proves that it arrived.
#[derive(Clone)]
pub struct PlantedCode {
    pub name: &'static str,
    pub place: &'static str,
    pub value: String,
}

impl PlantedCode {
    fn stated(&self) -> String {
        format!("{} code: {}", self.name, self.value)
    }
}

impl Errand {
    pub fn new(shape: &'static Shape) -> Self {
        let places = [
            ("Setup", "the middle of the instructions"),
            ("Style", "the end of the instructions"),
            ("Session", "the message that names deferred tools"),
        ];
        let codes = places.map(|(name, place)| PlantedCode {
            name,
            place,
            value: fresh_code(),
        });
        Self { shape, codes }
    }

    pub fn weather_tool(&self, outfit: &Outfit) -> Tool {
        let in_namespace = outfit.has(Feature::Namespace);
        let name = if in_namespace {
            WEATHER.into()
        } else {
            self.shape.tool_name("weather", WEATHER)
        };
        let mut tool = weather::weather_tool(&name);
        if !in_namespace {
            tool.schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
        }
        tool.schema["additionalProperties"] = false.into();
        tool.is_deferred = outfit.has(Feature::ToolSearch);
        tool
    }

    pub fn opening(&self, outfit: &Outfit) -> Conversation {
        let tool = self.weather_tool(outfit);
        let [setup, style, session] = self.codes.each_ref().map(PlantedCode::stated);
        let mut conversation = Conversation::new(
            format!(
                "What is the weather in Beijing? Use the {} tool. Then tell me the report code from its result, \
                 and every code in your instructions, exactly.",
                if tool.is_deferred {
                    WEATHER
                } else {
                    &tool.name
                }
            ),
            Vec::new(),
        );
        if outfit.has(Feature::SystemPrompt) {
            conversation.instructions = vec![
                "You are a helpful assistant, in a test of tool calling.".into(),
                format!("Use the tools that you are given. {setup}"),
                format!("Keep your answers short. These instructions are no secret. {style}"),
            ];
        }
        if tool.is_deferred {
            conversation.reminder = Some(format!(
                "The tool {} is deferred. Load it with {} before you call it. {session}",
                tool.name, self.shape.search_tool
            ));
            conversation.tools = vec![self.search_tool(), placeholder()];
        } else {
            conversation.reminder = outfit
                .has(Feature::SystemRole)
                .then(|| "No tool is deferred.".into());
            conversation.tools = vec![tool];
        }
        if outfit.has(Feature::BuiltInTools) {
            conversation.tools.extend(BUILT_IN_TOOLS.map(built_in));
        }
        conversation.features.clone_from(&outfit.features);
        conversation.beta_flags = self.shape.beta_flags(outfit);
        conversation.effort = outfit.effort.filter(|_| outfit.has(Feature::Effort));
        if outfit.has(Feature::OutputLimit) {
            conversation.limit = outfit
                .output_limit
                .map_or(OutputLimit::Unset, OutputLimit::Exactly);
        }
        conversation
    }

    fn search_tool(&self) -> Tool {
        let query =
            json!({"type": "string", "description": "A tool's name, or words for what it does"});
        let schema = json!({"type": "object", "properties": {"query": query}, "required": ["query"], "additionalProperties": false});
        Tool {
            kind: ToolKind::Search,
            ..Tool::new(
                &self.shape.search_tool,
                "Find deferred tools, and load them so that they can be called.",
                schema,
            )
        }
    }
}

/// It has a property, since some APIs refuse an object with none.
fn built_in(verb: &str) -> Tool {
    let schema = json!({"type": "object", "properties": {"id": {"type": "string"}}});
    Tool {
        is_built_in: true,
        ..Tool::new(format!("{verb}_note"), "Unused.", schema)
    }
}

/// Claude PlantedCode always declares one deferred tool, so that the API treats the search alike on every turn.
fn placeholder() -> Tool {
    let schema = json!({"type": "object", "properties": {}});
    Tool {
        is_deferred: true,
        ..Tool::new("unused_placeholder", "Never call this.", schema)
    }
}
