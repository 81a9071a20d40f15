//! Joins a Gemini reply, streamed or whole, and notes where it breaks the API's rules.

use std::collections::HashMap;

use serde_json::Value;

use crate::dialect::assemble::{
    Assembler, Event, Json, append, call_id, filled, items, note_error, set_finish, string,
};
use crate::model::{Call, Fault, Finish, Reply, Usage};

const FINISHES: &[(&str, Finish)] = &[
    ("STOP", Finish::Done),
    ("OTHER", Finish::Done),
    ("FINISH_REASON_UNSPECIFIED", Finish::Done),
    ("MAX_TOKENS", Finish::Length),
    ("SAFETY", Finish::Refusal),
    ("RECITATION", Finish::Refusal),
    ("LANGUAGE", Finish::Refusal),
    ("BLOCKLIST", Finish::Refusal),
    ("PROHIBITED_CONTENT", Finish::Refusal),
    ("SPII", Finish::Refusal),
    ("ESCALATION", Finish::Refusal),
    ("MODEL_ARMOR", Finish::Refusal),
    ("PUP_LIMITED_DISABLED", Finish::Refusal),
    ("CONTINUATION", Finish::Length),
    ("MALFORMED_RESPONSE", Finish::MalformedCall),
    ("TOO_MANY_TOOL_CALLS", Finish::MalformedCall),
    ("MALFORMED_FUNCTION_CALL", Finish::MalformedCall),
    ("UNEXPECTED_TOOL_CALL", Finish::MalformedCall),
];

const OTHER_OUTPUTS: [&str; 6] = [
    "inlineData",
    "fileData",
    "executableCode",
    "codeExecutionResult",
    "toolCall",
    "toolResponse",
];

#[derive(Default)]
pub struct Gemini {
    by_id: HashMap<String, usize>,
}

impl Assembler for Gemini {
    /// Without `alt=sse`, a stream is a JSON array of responses.
    fn whole(&mut self, json: &Json, reply: &mut Reply) {
        for response in json.as_array().unwrap_or(std::slice::from_ref(json)) {
            note_error(response, 0, reply);
            self.event(
                &Event {
                    json: response,
                    name: None,
                    offset: 0,
                },
                reply,
            );
        }
    }

    fn event(&mut self, event: &Event, reply: &mut Reply) {
        let Event { json, offset, .. } = *event;
        let usage = json.get("usageMetadata");
        if let Some(input) = usage.get("promptTokenCount").as_u64() {
            let thoughts = usage.get("thoughtsTokenCount").as_u64().unwrap_or(0);
            let output = usage
                .get("candidatesTokenCount")
                .as_u64()
                .unwrap_or(0)
                .saturating_add(thoughts);
            reply.usage = Usage {
                input: Some(input),
                output: Some(output),
                cached: usage.get("cachedContentTokenCount").as_u64(),
            };
            reply.reasoned |= thoughts > 0;
        }
        if filled(json.get("promptFeedback").get("blockReason")).is_some() {
            reply.finish = Some(Finish::Refusal);
        }
        let Some(candidate) = items(json.get("candidates")).first() else {
            return;
        };
        for part in items(candidate.get("content").get("parts")) {
            self.part(part, offset, reply);
        }
        match filled(candidate.get("finishReason")) {
            Some(reason @ "MISSING_THOUGHT_SIGNATURE") => {
                reply.error = Some((reason.into(), offset))
            }
            Some(reason) => set_finish(reason, FINISHES, offset, reply),
            None => {}
        }
    }

    fn end(&mut self, last: usize, reply: &mut Reply) {
        if reply.finish.is_none() {
            reply.observe(
                Fault::GeminiFinishAbsent,
                last,
                || "No event has a `finishReason`.",
            );
        }
    }
}

impl Gemini {
    fn part(&mut self, part: &Json, offset: usize, reply: &mut Reply) {
        let text = string(part.get("text"));
        let is_thought = part.get("thought").as_bool() == Some(true);
        let is_signed = filled(part.get("thoughtSignature")).is_some();
        reply.reasoned |= is_signed;
        if is_thought {
            reply.add_reasoning(text, offset);
        } else {
            reply.add_text(text, offset);
        }
        reply.has_other_output |= OTHER_OUTPUTS.iter().any(|&name| part.get(name).is_object());
        let call = part.get("functionCall");
        if call.is_object() && !self.call(call, offset, reply) {
            return;
        }
        let is_plain_text = part.get("text").is_string() && !is_signed && !call.is_object();
        let continued = reply.replay.last_mut().filter(|last| {
            last["text"].is_string()
                && last["thoughtSignature"].is_null()
                && (last["thought"] == true) == is_thought
        });
        match continued {
            _ if is_plain_text && text.is_empty() => {}
            Some(last) if is_plain_text => append(&mut last["text"], text),
            _ => reply.replay.push(part.into()),
        }
    }

    /// Returns whether this is a new call.
    fn call(&mut self, json: &Json, offset: usize, reply: &mut Reply) -> bool {
        if json.get("partialArgs").is_array() || json.get("willContinue").as_bool() == Some(true) {
            reply.observe(
                Fault::GeminiStreamedArguments,
                offset,
                || "A call arrives as `partialArgs`.",
            );
        }
        let Some(name) = filled(json.get("name")) else {
            if !reply.has_fault(Fault::GeminiStreamedArguments) {
                reply.observe(
                    Fault::GeminiPartialCalls,
                    offset,
                    || "A `functionCall` part has no name.",
                );
            }
            return false;
        };
        let id = call_id(json.get("id"), offset, reply).filter(|id| !id.is_empty());
        let mut call = Call {
            id,
            name: name.into(),
            offset,
            ..Call::default()
        };
        if !json.get("args").is_null() {
            call.add_fragment(&Value::from(json.get("args")).to_string(), offset);
        }
        if let Some(id) = &call.id {
            let earlier = self.by_id.get(id).map(|&position| &reply.calls[position]);
            if earlier.is_some_and(|earlier| {
                earlier.name == call.name && earlier.arguments == call.arguments
            }) {
                reply.observe(
                    Fault::GeminiCallsResent,
                    offset,
                    || "A call is sent again under the same id.",
                );
                return false;
            }
            self.by_id.insert(id.clone(), reply.calls.len());
        }
        reply.add_call(call);
        true
    }
}
