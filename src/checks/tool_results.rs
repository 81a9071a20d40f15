//! The way back: returns results that hold unguessable codes, and looks for them in the answer.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::controls::padding;
use super::probe::{Answer, Expect, Failure, Outcome, Probe, anything};
use super::weather::{self, City, TIME};
use crate::diagnose::Class;
use crate::model::{Blame, Call, Conversation, Fault, Observation, Reply, ToolResult, Turn};
use crate::text::{excerpt, list};

/// A model may make one more sensible call before it answers; one that never stops is not answering.
const MOST_ANSWERS: usize = 3;

/// With no letters or digits that look alike.
pub fn fresh_code() -> String {
    let pick = |from: &[u8]| char::from(from[fastrand::usize(..from.len())]);
    (0..8)
        .map(|index| {
            pick(if index % 2 == 0 {
                b"BCDFHJKMPRTVWX"
            } else {
                b"234679"
            })
        })
        .collect()
}

/// In any letter case, and whatever punctuation or emphasis stands inside it.
pub fn holds_code(text: &str, code: &str) -> bool {
    text.chars()
        .filter(char::is_ascii_alphanumeric)
        .collect::<String>()
        .to_ascii_uppercase()
        .contains(code)
}

/// Plays the tools. The same question gets the same code.
#[derive(Default)]
pub struct FakeTools {
    issued: HashMap<String, String>,
}

impl FakeTools {
    pub fn code(&mut self, call: &Call) -> String {
        let question = format!(
            "{} {}",
            call.name,
            City::of(call).map_or(call.arguments.clone(), |city| city.to_string())
        );
        self.issued
            .entry(question)
            .or_insert_with(fresh_code)
            .clone()
    }

    pub fn results(&mut self, reply: &Reply) -> Vec<ToolResult> {
        let results = reply.calls.iter().map(|call| {
            let fact = if call.name == TIME {
                "It is 09:30."
            } else {
                "Sunny, 21 degrees."
            };
            ToolResult {
                call: call.clone(),
                parts: vec![format!("{fact} Report code: {}", self.code(call))],
                is_error: false,
            }
        });
        results.collect()
    }

    /// The codes that the answer must show: one for each city, whatever else the model looked up.
    pub fn wanted(&mut self, reply: &Reply, most: usize) -> Vec<String> {
        let mut calls: Vec<_> = reply.calls.iter().collect();
        calls.sort_by_cached_key(|call| {
            (
                City::of(call).is_none(),
                call.name == TIME,
                City::of(call) == Some(City::Shanghai),
            )
        });
        let mut places = HashSet::new();
        calls.retain(|call| {
            places.insert(
                City::of(call)
                    .map(|city| city.to_string())
                    .or(weather::city(call)),
            )
        });
        calls
            .into_iter()
            .take(most)
            .map(|call| self.code(call))
            .collect()
    }
}

/// The conversation with the assistant's turn, whole, and our answer to it.
pub fn continued(
    before: &Conversation,
    reply: &Arc<Reply>,
    results: Vec<ToolResult>,
    text: Option<String>,
) -> Conversation {
    let mut conversation = before.clone();
    conversation
        .turns
        .extend([Turn::Assistant(reply.clone()), Turn::User { results, text }]);
    conversation
}

/// A reply that reuses an id from an earlier turn.
pub fn reused_id(conversation: &Conversation, reply: &Reply) -> Result<(), Observation> {
    let earlier = conversation.turns.iter().filter_map(|turn| match turn {
        Turn::Assistant(reply) => Some(&reply.calls),
        Turn::User { .. } => None,
    });
    let used: HashSet<_> = earlier
        .flatten()
        .filter_map(|call| call.id.as_deref())
        .filter(|id| !id.is_empty())
        .collect();
    match reply
        .calls
        .iter()
        .find_map(|call| Some((call, call.id.as_deref().filter(|id| used.contains(id))?)))
    {
        Some((call, id)) => Err(Fault::CallIdDuplicated
            .observed(format!(
                "The id {} was used in an earlier turn.",
                excerpt(id, 80)
            ))
            .at(call.offset)),
        None => Ok(()),
    }
}

/// Relays pass off a refused turn as an outage too. An error about the history needs no more proof.
fn may_hide_a_refusal(failure: &Failure) -> bool {
    let is_outage = failure.class().is_some() && failure.finding.blame == Blame::Gateway;
    (failure.is_refusal() || is_outage) && failure.class() != Some(Class::History)
}

impl Probe<'_> {
    /// A whole round trip about one city.
    pub async fn round_trip(&self, asked: &Conversation) -> Outcome {
        let calls = self
            .open("the call", asked, &weather::calls_with_city)
            .await?;
        self.return_results(asked, &calls, 1).await
    }

    /// Answers the calls plainly, and wants the codes of `cities` of them back.
    pub async fn return_results(
        &self,
        asked: &Conversation,
        calls: &Answer,
        cities: usize,
    ) -> Outcome {
        let mut tools = FakeTools::default();
        let conversation = continued(asked, &calls.reply, tools.results(&calls.reply), None);
        let wanted = tools.wanted(&calls.reply, cities);
        Ok(self.await_codes(conversation, &mut tools, &wanted).await?.1)
    }

    /// Sends a conversation that ends with results, until the answer shows the codes.
    pub async fn await_codes(
        &self,
        sent: Conversation,
        tools: &mut FakeTools,
        wanted: &[String],
    ) -> Outcome<(Conversation, Answer)> {
        let (mut conversation, mut said, mut first) = (sent.clone(), String::new(), None);
        let missing = |text: &str| {
            wanted
                .iter()
                .map(String::as_str)
                .filter(|code| !holds_code(text, code))
                .collect::<Vec<_>>()
        };
        let mut answers = 0;
        loop {
            answers += 1;
            let expect = |reply: &Reply| {
                reused_id(&conversation, reply)?;
                let absent = missing(&format!("{said} {}", reply.text));
                if absent.is_empty() || (!reply.calls.is_empty() && answers < MOST_ANSWERS) {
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
            };
            let answer = match self.follow("the answer", &conversation, &expect).await {
                Err(failure) if failure.finding.is(Fault::ResultMissing) && !self.is_control() => {
                    let absent = missing(&format!("{said} {}", failure.answer.reply.text));
                    let first = first.unwrap_or_else(|| failure.answer.reply.clone());
                    return Err(self
                        .investigate_missing(&sent, &first, &absent, failure)
                        .await);
                }
                outcome => outcome?,
            };
            said = format!("{said} {}", answer.reply.text);
            if missing(&said).is_empty() {
                return Ok((conversation, answer));
            }
            first.get_or_insert_with(|| answer.reply.clone());
            conversation = continued(
                &conversation,
                &answer.reply,
                tools.results(&answer.reply),
                None,
            );
        }
    }

    /// Asks for a later turn. It is valid by construction, so a refusal of it convicts the gateway.
    pub async fn follow(
        &self,
        label: &str,
        conversation: &Conversation,
        expect: Expect<'_>,
    ) -> Outcome {
        let failure = match self.ask(label, conversation, expect).await {
            Err(failure) if may_hide_a_refusal(&failure) => failure,
            outcome => return outcome,
        };
        // A server error may be an outage that began between the turns.
        if failure
            .answer
            .refusal
            .as_ref()
            .is_some_and(|refusal| !matches!(refusal.status, Some(400..429)))
        {
            let (control, opening) = (self.control(), conversation.with(|c| c.turns.clear()));
            if control
                .ask("the first turn again", &opening, &anything)
                .await
                .is_err()
            {
                self.add_control("The first turn now fails too, so this looks like an outage.");
                return Err(failure);
            }
            if !control
                .ask("the results again", &conversation.again(), &anything)
                .await
                .is_err_and(|again| may_hide_a_refusal(&again) || again.is_telling())
            {
                self.add_control(
                    "Sent once more, the results are not refused, so this looks like an outage.",
                );
                return Err(failure);
            }
            self.add_control("The first turn still works, and the results are refused again.");
        }
        Err(self.rename(failure, Fault::TurnTwoRefused, ""))
    }

    async fn investigate_missing(
        &self,
        sent: &Conversation,
        reply: &Reply,
        absent: &[&str],
        failure: Box<Failure>,
    ) -> Box<Failure> {
        let shows_codes = |reply: &Reply| {
            let lacking = absent.iter().find(|code| !holds_code(&reply.text, code));
            lacking.map_or(Ok(()), |code| Err(Fault::ResultMissing.observed(*code)))
        };
        if sent.stream
            && self
                .contrast("unstreamed", sent, &sent.streamed(false), &shows_codes)
                .await
        {
            return failure.blaming(Blame::Gateway);
        }
        let mut padded = sent.clone();
        if let Some(Turn::User { results, .. }) = padded.turns.last_mut() {
            let parts = results.iter_mut().flat_map(|result| &mut result.parts);
            parts
                .filter(|part| absent.iter().any(|code| part.contains(code)))
                .for_each(|part| *part += &padding());
        }
        let text = format!("Report code: {}", list(absent));
        let (repeats, arrives) = futures_util::join!(
            self.repeats("the code", &text, absent),
            self.reaches_model("result", reply, &padded)
        );
        match (arrives, repeats) {
            (Some(false), _) => self.rename(failure, Fault::ToolHistoryDropped, ""),
            (Some(true), _) | (None, Some(false)) if !failure.is_silence() => {
                self.rename(failure, Fault::ResultIgnored, "")
            }
            _ => failure,
        }
    }
}
