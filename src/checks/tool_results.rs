//! The way back: returns results that hold unguessable codes, and looks for them in the answer.

use std::collections::{HashMap, HashSet};

use super::probe::Probe;
use super::relay::Answer;
use super::step::{Issued, Step, Suspect, Tried};
use super::weather::{self, City, TIME, fresh_code, holds_code};
use crate::model::{Call, Conversation, Fault, Observation, Reply, ToolResult};
use crate::text::{excerpt, list};

/// A model may make one more sensible call before it answers; one that never stops is not answering.
const MOST_ANSWERS: usize = 3;

/// Plays the tools. The same question gets the same result.
#[derive(Default)]
pub struct FakeTools {
    /// By the tool's name and what it was asked about.
    issued: HashMap<(String, String), Issued>,
    /// A part before each result.
    preamble: Option<String>,
}

impl FakeTools {
    pub fn with_preamble(preamble: Option<String>) -> Self {
        Self {
            preamble,
            ..Self::default()
        }
    }

    pub fn issue(&mut self, tool: &str, subject: String) -> Issued {
        let key = (tool.to_owned(), subject);
        if let Some(known) = self.issued.get(&key) {
            return known.clone();
        }
        // Another result's fact in the answer must not pass for this one's.
        let number = self.issued.len();
        let fact = match tool {
            TIME => format!("{}:{}", 13 + number % 11, fastrand::u8(11..60)),
            _ => format!("{}.{}", 17 + number, fastrand::u8(1..10)),
        };
        let issued = Issued {
            code: fresh_code(),
            fact,
        };
        self.issued.insert(key, issued.clone());
        issued
    }

    pub fn answer(&mut self, call: &Call) -> Issued {
        let subject = City::of(call).map_or(call.arguments.clone(), |city| city.to_string());
        self.issue(&call.name, subject)
    }

    pub fn results(&mut self, reply: &Reply) -> Vec<ToolResult> {
        let results = reply.calls.iter().map(|call| {
            let Issued { code, fact } = self.answer(call);
            let report = if call.name == TIME {
                format!("It is {fact}.")
            } else {
                format!("Sunny, {fact} degrees.")
            };
            let mut result = ToolResult::new(call, format!("{report} Report code: {code}"));
            result.parts.splice(..0, self.preamble.clone());
            result
        });
        results.collect()
    }

    /// What the answer must show: one result for each city, whatever else the model looked up.
    pub fn wanted(&mut self, reply: &Reply, most: usize) -> Vec<Issued> {
        let mut calls: Vec<_> = reply.calls.iter().collect();
        calls.sort_by_cached_key(|call| {
            let city = City::of(call);
            (
                city.is_none(),
                call.name == TIME,
                city == Some(City::Shanghai),
            )
        });
        let mut cities = HashSet::new();
        calls.retain(|call| cities.insert(weather::city_asked(call)));
        calls
            .into_iter()
            .take(most)
            .map(|call| self.answer(call))
            .collect()
    }
}

/// Answers the calls plainly, and wants the codes of this many cities back.
pub async fn return_results(probe: &Probe<'_>, calls: &Answer, cities: usize) -> Tried {
    return_results_of(FakeTools::default(), probe, calls, cities).await
}

pub async fn return_results_of(
    mut tools: FakeTools,
    probe: &Probe<'_>,
    calls: &Answer,
    cities: usize,
) -> Tried {
    let conversation = calls.continued(tools.results(&calls.reply), None);
    let wanted = tools.wanted(&calls.reply, cities);
    await_codes(probe, conversation, &mut tools, wanted, None).await
}

/// Sends a conversation that ends with results, and answers any further calls, until the answers
/// have shown the codes.
pub async fn await_codes(
    probe: &Probe<'_>,
    mut conversation: Conversation,
    tools: &mut FakeTools,
    mut awaited: Vec<Issued>,
    mut suspect: Option<Suspect>,
) -> Tried {
    let mut first_answer = None;
    let mut answers = 0;
    loop {
        answers += 1;
        let expect = |reply: &Reply| {
            let may_call_again = !reply.calls.is_empty() && answers < MOST_ANSWERS;
            if may_call_again {
                Ok(())
            } else {
                shows_codes(reply, &awaited)
            }
        };
        let step = Step {
            suspects: Vec::from_iter(suspect.take()),
            awaited: awaited.clone(),
            first_answer: first_answer.clone(),
            ..Step::new("the answer", conversation, &expect)
        };
        let answer = probe.test(&step).await?;
        awaited.retain(|issued| !holds_code(&answer.reply.text, &issued.code));
        if awaited.is_empty() {
            return Ok(answer);
        }
        conversation = answer.continued(tools.results(&answer.reply), None);
        first_answer.get_or_insert(answer);
    }
}

pub fn shows_codes(reply: &Reply, awaited: &[Issued]) -> Result<(), Observation> {
    let codes = awaited.iter().map(|issued| &issued.code);
    let absent: Vec<_> = codes
        .filter(|code| !holds_code(&reply.text, code))
        .collect();
    if absent.is_empty() {
        return Ok(());
    }
    let instead = match reply.text.trim() {
        _ if !reply.calls.is_empty() => "The model keeps calling the tool.".into(),
        "" => "It is empty.".into(),
        text => format!("It says: {}", excerpt(text, 200)),
    };
    Err(Fault::ResultMissing.observed(format!(
        "The answer lacks the code {}. {instead}",
        list(absent)
    )))
}
