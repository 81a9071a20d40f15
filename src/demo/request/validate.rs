//! Refuses what the real providers refuse, in their words.

use super::{ErrorReply, Item, REASONED, Request, refuse};
use crate::model::Dialect;

impl Request {
    /// Calls and results must pair up, and a reference must name a declared tool.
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
        // Gemini pairs by position where there is no id.
        let is_optional = |id: &String| id.is_empty() && self.dialect == Dialect::Gemini;
        let mut open: Vec<&String> = Vec::new();
        let mut is_signed = false;
        for item in self.history.iter().chain([&Item::User(String::new())]) {
            match item {
                Item::Signature => is_signed = true,
                Item::Call { id, .. } if id.contains(REASONED) && !is_signed => {
                    return refuse(400, format!("{unsigned}: {id}"));
                }
                Item::Call { id, .. } if open.contains(&id) && !is_optional(id) => {
                    return refuse(400, format!("`tool_use` ids must be unique: {id}"));
                }
                Item::Call { id, .. } => open.push(id),
                Item::Result { id, .. } => match open
                    .iter()
                    .position(|call| *call == id || is_optional(call) || is_optional(id))
                {
                    Some(index) => {
                        open.remove(index);
                        is_signed = false;
                    }
                    None => return refuse(400, format!("{orphaned}: {id}")),
                },
                Item::Reference(name) if self.tools.iter().all(|tool| tool.name != *name) => {
                    return refuse(
                        400,
                        format!("Tool reference '{name}' not found in available tools"),
                    );
                }
                Item::Reference(_) | Item::Picture(_) => {}
                Item::User(_) if open.is_empty() => {}
                Item::User(_) => return refuse(400, format!("{unanswered}: {}", open[0])),
            }
        }
        Ok(())
    }
}
