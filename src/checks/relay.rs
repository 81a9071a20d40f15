//! What checks need of the engine.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::diagnose::ApiError;
use crate::model::{
    Capture, Conversation, Dialect, Finding, Observation, Reply, Role, Tool, ToolResult, Turn,
};

/// One row's endpoint, with passing errors, adaptations and rate limits taken care of.
pub trait Relay: Sync {
    fn dialect(&self) -> Dialect;
    fn model(&self) -> &str;
    fn send<'a>(
        &'a self,
        label: &'a str,
        role: Role,
        conversation: Conversation,
    ) -> BoxFuture<'a, Answer>;
    /// Waits, so that a burst of trouble can pass.
    fn back_off(&self, earlier_resends: usize) -> BoxFuture<'_, ()>;
    /// Marks an exchange whose request was sent again.
    fn set_aside(&self, exchange: usize);
    /// Runs the installed agent CLI through the relay. The error is why the relay was not contacted.
    fn run_agent<'a>(&'a self, task: &'a AgentTask)
    -> BoxFuture<'a, Result<AgentRun, Observation>>;

    /// The tools of the user's MCP servers, once all have answered.
    fn user_tools(&self) -> BoxFuture<'_, Vec<ServerTool>>;
}

/// What an agent CLI is asked, and the one MCP tool that it has.
pub struct AgentTask {
    pub prompt: &'static str,
    pub tool: Tool,
    /// The tool's result, given the JSON of its arguments.
    pub result: Arc<dyn Fn(&str) -> String + Send + Sync>,
}

pub struct AgentRun {
    pub version: String,
    pub answers: Vec<Answer>,
    /// Its standard output.
    pub said: String,
    /// The end of its standard error.
    pub complaint: String,
    /// Why it was stopped, if it did not end by itself.
    pub stop: Option<AgentStop>,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum AgentStop {
    #[strum(to_string = "It was stopped, since it kept sending requests.")]
    Requests,
    #[strum(to_string = "It was stopped, since its requests kept failing.")]
    Errors,
    #[strum(to_string = "It was stopped at the time limit.")]
    Time,
    #[strum(to_string = "It was stopped before it saw that reply.")]
    Withheld,
}

#[derive(Clone)]
pub struct ServerTool {
    pub server: String,
    pub tool: Tool,
}

/// A judged reply.
#[derive(Clone, Default)]
pub struct Answer {
    /// As it was sent. Signatures in the reply are bound to it, so the next turn goes on from here.
    pub conversation: Conversation,
    pub reply: Arc<Reply>,
    /// The deciding one first.
    pub findings: Vec<Finding>,
    pub error: Option<ApiError>,
    /// Its index in the attempt. None if nothing was sent.
    pub exchange: Option<usize>,
    /// How many requests it took.
    pub requests: usize,
    pub pace: Pace,
}

/// How a reply arrived.
#[derive(Clone, Copy, Default)]
pub struct Pace {
    pub longest_silence_ms: u32,
    /// From the tenth part of its first call's arguments to their end.
    pub arguments_ms: u32,
}

impl Pace {
    pub fn of(capture: &Capture, reply: &Reply) -> Self {
        let arguments_ms = reply.calls.first().map_or(0, |call| {
            let arrival = |byte| capture.arrival_of(call.offset_of(byte));
            let length = call.arguments.len();
            arrival(length).saturating_sub(arrival(length / 10))
        });
        Self {
            longest_silence_ms: capture.longest_silence_ms(),
            arguments_ms,
        }
    }
}

impl Answer {
    /// The conversation with this reply, whole, and our answer to it.
    pub fn continued(&self, results: Vec<ToolResult>, text: Option<String>) -> Conversation {
        let mut conversation = self.conversation.clone();
        conversation.turns.push(Turn::Assistant(self.reply.clone()));
        conversation.turns.push(Turn::User { results, text });
        conversation
    }
}
