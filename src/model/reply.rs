//! A reply in no dialect, as assembled from its bytes.

use serde_json::{Map, Value};

use super::{Fault, Observation, ToolKind};

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub text: String,
    pub reasoning: String,
    /// Whether there was any sign of reasoning: text, a signature or a token count.
    pub reasoned: bool,
    pub calls: Vec<Call>,
    /// Whether it holds anything else: a picture, a hosted tool's work, or a request for approval.
    pub has_other_output: bool,
    /// The provider's own finish reason, where a gateway passes that on, says that the limit cut it.
    pub was_cut_upstream: bool,
    pub finish: Option<Finish>,
    pub usage: Usage,
    /// The assistant's turn in its own dialect, to be sent back whole.
    pub replay: Vec<Value>,
    /// An error that came in place of the rest, with its offset.
    pub error: Option<(String, usize)>,
    /// The offset of the first event that carried output.
    pub first_token: Option<usize>,
    pub observations: Vec<Observation>,
}

impl Reply {
    /// Records the first sighting of a fault; `detail` is built only then.
    pub fn observe<D: Into<String>>(
        &mut self,
        fault: Fault,
        offset: usize,
        detail: impl FnOnce() -> D,
    ) {
        if !self.has_fault(fault) {
            self.observations.push(fault.observed(detail()).at(offset));
        }
    }

    pub fn has_fault(&self, fault: Fault) -> bool {
        self.observations
            .iter()
            .any(|observation| observation.fault == fault)
    }

    pub fn add_text(&mut self, text: &str, offset: usize) {
        self.text.push_str(text);
        self.output_at(!text.is_empty(), offset);
    }

    pub fn add_reasoning(&mut self, text: &str, offset: usize) {
        self.reasoning.push_str(text);
        self.reasoned |= !text.is_empty();
        self.output_at(!text.is_empty(), offset);
    }

    /// The bytes of its text, reasoning and arguments.
    pub fn size(&self) -> usize {
        let calls = self
            .calls
            .iter()
            .map(|call| size_of::<Call>() + call.arguments.len());
        self.text.len() + self.reasoning.len() + calls.sum::<usize>()
    }

    /// Returns the call's position.
    pub fn add_call(&mut self, call: Call) -> usize {
        self.output_at(true, call.offset);
        self.calls.push(call);
        self.calls.len() - 1
    }

    fn output_at(&mut self, any: bool, offset: usize) {
        self.first_token = self.first_token.or(any.then_some(offset));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    Stop,
    ToolCalls,
    Length,
    Refusal,
    MalformedCall,
    /// The work goes on in the background.
    Queued,
    /// Ended with no word on why, as Responses and Gemini do.
    Done,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub input: Option<u64>,
    pub output: Option<u64>,
    /// The part of the input that was read from a cache.
    pub cached: Option<u64>,
}

impl Usage {
    pub fn total(self) -> u64 {
        self.input
            .unwrap_or(0)
            .saturating_add(self.output.unwrap_or(0))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Call {
    pub id: Option<String>,
    pub name: String,
    pub namespace: Option<String>,
    pub kind: ToolKind,
    /// The fragments, joined and never repaired.
    pub arguments: String,
    pub fragments: Vec<Fragment>,
    /// Where in the body the call began.
    pub offset: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Fragment {
    /// Where the fragment ends in the joined arguments.
    pub end: usize,
    /// Where in the body it arrived.
    pub offset: usize,
}

impl Call {
    /// Whether its arguments are free text.
    pub fn is_custom(&self) -> bool {
        self.kind == ToolKind::Custom
    }

    pub fn add_fragment(&mut self, fragment: &str, offset: usize) {
        if !fragment.is_empty() {
            self.arguments.push_str(fragment);
            self.fragments.push(Fragment {
                end: self.arguments.len(),
                offset,
            });
        }
    }

    /// The body offset of the fragment that holds this byte of the arguments, or of the last one.
    pub fn offset_of(&self, byte: usize) -> usize {
        let index = self
            .fragments
            .partition_point(|fragment| fragment.end <= byte);
        self.fragments
            .get(index)
            .or(self.fragments.last())
            .map_or(self.offset, |fragment| fragment.offset)
    }

    /// The parsed arguments. An empty string is no arguments.
    pub fn parsed(&self) -> serde_json::Result<Value> {
        if self.arguments.trim().is_empty() {
            return Ok(Value::Object(Map::new()));
        }
        serde_json::from_str(&self.arguments)
    }

    /// The arguments as a tool would get them.
    pub fn input(&self) -> Map<String, Value> {
        match self.parsed() {
            Ok(Value::Object(fields)) => fields,
            _ => Map::new(),
        }
    }
}
