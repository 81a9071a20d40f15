//! Where each API's replies hold the same things, for pointing at them in evidence.

use serde::Deserialize;

use crate::json::Field;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
pub enum Slot {
    Text,
    Thinking,
    /// What holds a call's other slots.
    Call,
    Index,
    CallId,
    Name,
    Arguments,
    /// The type of an event, a delta or a call.
    Kind,
    Finish,
    Usage,
    Choices,
    Output,
    Error,
    ReplyId,
}

impl Slot {
    /// How its paths end. One that starts with `^` is the whole path.
    #[rustfmt::skip]
    fn paths(self) -> &'static [&'static str] {
        match self {
            Self::Text => &[".delta.content", ".message.content", ".text"],
            Self::Thinking => &[".thinking", ".reasoning_content", ".delta.reasoning", ".message.reasoning"],
            Self::Call => &[".tool_calls", ".function_call", ".functionCall", "^.content_block", "^.item"],
            Self::Index => &[".tool_calls.index", "^.index", "^.output_index"],
            Self::CallId => &[".tool_calls.id", ".content_block.id", "^.content.id", ".call_id", ".functionCall.id"],
            Self::Name => &[".function.name", ".content_block.name", "^.content.name", ".item.name", ".output.name", ".functionCall.name"],
            Self::Arguments => &[".arguments", ".partial_json", ".content_block.input", "^.content.input", ".functionCall.args", "^.delta"],
            Self::Kind => &[".tool_calls.type", ".delta.type", "^.type"],
            Self::Finish => &[".finish_reason", ".stop_reason", ".finishReason"],
            Self::Usage => &[".usage", ".usageMetadata"],
            Self::Choices => &["^.choices"],
            Self::Output => &[".response.output", "^.output"],
            Self::Error => &[".error.message", "^.error", "^.message", "^.detail"],
            Self::ReplyId => &["^.id", "^.message.id", "^.response.id", "^.responseId"],
        }
    }

    pub fn holds(self, field: &Field) -> bool {
        // The same keys name an object in one API, and a text in another.
        let is_text = matches!(self, Self::Text | Self::Thinking | Self::Error)
            || (self == Self::Arguments && field.key == "delta");
        let leads_there = |path: &&str| match path.strip_prefix('^') {
            Some(whole) => field.path == whole,
            None => field.path.ends_with(path),
        };
        !(is_text && field.is_nested()) && self.paths().iter().any(leads_there)
    }
}
