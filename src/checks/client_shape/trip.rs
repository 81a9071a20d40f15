//! One round trip as the agent CLI makes it, with a search for the tool first where it defers tools.

use std::sync::Arc;

use super::instructions;
use super::request::Errand;
use crate::checks::narrowing::{Part, Parts};
use crate::checks::probe::Probe;
use crate::checks::relay::Answer;
use crate::checks::step::{Expect, Failure, Sign, Step, Suspect, Tried};
use crate::checks::tool_results::{FakeTools, return_results_of};
use crate::checks::weather::{self, WEATHER};
use crate::clients::Outfit;
use crate::diagnose::Class;
use crate::model::{
    Attachment, Call, Conversation, Dialect, Experiment, Fault, Feature, Observation, Reply,
    ToolKind, ToolResult,
};
use crate::text::{excerpt, list};

/// What a reply looks like when the model was not shown the tool.
const UNSEEN: [Fault; 4] = [
    Fault::NoCall,
    Fault::ToolUndeclared,
    Fault::ToolNameNotRestored,
    Fault::CallWrittenAsText,
];

/// A model may search again before it calls; one that never stops was not given the tool.
const MOST_SEARCHES: usize = 3;

pub enum Stop {
    Failed(Box<Failure>),
    /// The client would go on by itself in this outfit. With a note on why.
    FellBack(Outfit, Box<Failure>),
}

impl From<Box<Failure>> for Stop {
    fn from(failure: Box<Failure>) -> Self {
        Self::Failed(failure)
    }
}

pub struct Trip<'a> {
    pub probe: &'a Probe<'a>,
    pub errand: &'a Errand,
    pub outfit: &'a Outfit,
    /// A vague refusal has been seen to repeat.
    pub has_fallen_back: bool,
    pub may_fall_back: bool,
}

impl Trip<'_> {
    pub async fn run(&self) -> Result<(), Stop> {
        let calls = if self.outfit.has(Feature::ToolSearch) {
            let mut answer = self.search().await?;
            for searches in 1..=MOST_SEARCHES {
                answer = self
                    .call_found_tool(&answer, searches < MOST_SEARCHES)
                    .await?;
                if calls_weather(&answer.reply).is_ok() {
                    break;
                }
            }
            answer
        } else {
            self.call().await?
        };
        let tools = FakeTools::with_preamble(self.errand.shape.result_preamble.clone());
        let answer = return_results_of(tools, self.probe, &calls, 1).await?;
        Ok(instructions::arrived(self.probe, self.errand, &answer).await?)
    }

    async fn call(&self) -> Result<Answer, Stop> {
        let mut step = self.first_step("the call, as the agent asks", &calls_weather);
        // The second control drops both, for a converter that knows neither.
        let drops = [Feature::Namespace, Feature::AdditionalTools];
        for (index, feature) in drops.into_iter().enumerate() {
            if self.outfit.has(feature) {
                step = step.suspecting_for(
                    &UNSEEN,
                    Experiment::Without(feature),
                    &self.without(&drops[..=index]),
                );
            }
        }
        let tried = self.as_client(&step).await?;
        Ok(self.probe.pursue(&step, tried).await?)
    }

    async fn search(&self) -> Result<Answer, Stop> {
        let name = &self.errand.shape.search_tool;
        let expect = |reply: &Reply| self.searches_or_calls(reply);
        let mut plain = plainly(&self.without(&[Feature::SystemRole]));
        plain.tools.truncate(1);
        let step = self.first_step("the search, as the agent asks", &expect);
        let step = self.suspecting_search(
            step,
            &plain,
            &[&UNSEEN[..], &[Fault::ArgumentMissing]].concat(),
        );
        let tried = self.as_client(&step).await?;
        let tool = self.errand.weather_tool(self.outfit).name;
        let reply = tried
            .as_ref()
            .map_or_else(|failure| &failure.answer.reply, |answer| &answer.reply);
        // Claude Code runs a deferred tool that is called by its exact name.
        if self.probe.dialect() == Dialect::Messages
            && reply.calls.first().is_some_and(|call| call.name == tool)
        {
            let mut answer = tried.unwrap_or_else(|failure| failure.answer);
            answer.findings.clear();
            let untested = Fault::PartUntested
                .observed("The model called the deferred tool without a search.");
            let note = self.probe.failure(untested, answer);
            return Err(Stop::FellBack(
                self.outfit.without(&[Feature::ToolSearch]),
                note,
            ));
        }
        let search = self.probe.pursue(&step, tried).await?;
        let is_function = |call: &&Call| call.name == *name && call.kind != ToolKind::Search;
        let as_function = search.reply.calls.iter().find(is_function);
        if let Some(call) = as_function.filter(|_| self.probe.dialect() == Dialect::Responses) {
            let lost = Fault::ToolSearchLost
                .observed("The search comes back as a function call, which Codex does not run.");
            return Err(self.probe.failure(lost.at(call.offset), search).into());
        }
        Ok(search)
    }

    fn searches_or_calls(&self, reply: &Reply) -> Result<(), Observation> {
        let name = &self.errand.shape.search_tool;
        let Some(search) = reply.calls.iter().find(|call| call.name == *name) else {
            return calls_weather(reply);
        };
        let input = search.input();
        let query = input.get("query").and_then(|query| query.as_str());
        if query.is_some_and(|query| !query.trim().is_empty()) {
            return Ok(());
        }
        let detail = format!(
            "The search has no `query`; its arguments are {}",
            excerpt(&search.arguments, 200)
        );
        Err(Fault::ArgumentMissing.observed(detail).at(search.offset))
    }

    async fn call_found_tool(&self, search: &Answer, may_search: bool) -> Result<Answer, Stop> {
        let tool = self.errand.weather_tool(self.outfit);
        let result = |call| ToolResult {
            attachment: Some(Attachment::FoundTool(tool.name.clone())),
            ..ToolResult::new(call, format!("The tool {} is loaded.", tool.name))
        };
        let results = search.reply.calls.iter().map(result).collect();
        let beside = (self.probe.dialect() == Dialect::Messages).then(|| "Tool loaded.".into());
        let mut conversation = search.continued(results, beside);
        if conversation.tool(&tool.name).is_none() {
            conversation.tools.push(tool);
        }
        let expect = |reply: &Reply| match calls_weather(reply) {
            Err(lack) if may_search && lack.fault == Fault::NoCall => self.searches_or_calls(reply),
            called => called,
        };
        let plain = plainly(&conversation);
        let step = Step::new("the call to the tool that was found", conversation, &expect);
        let mut step = self.suspecting_search(step, &plain, &UNSEEN);
        let tried = self.as_client(&step).await?;
        // Reasoning that is lost on its way back is lost with or without a search.
        if !tried
            .as_ref()
            .is_err_and(|failure| failure.case.has_class(&[Class::ReasoningState]))
        {
            let direct = self.without(&[Feature::ToolSearch]);
            step = step.suspecting(Suspect::new(
                Sign::Refusal,
                Experiment::Without(Feature::ToolSearch),
                direct,
            ));
        }
        Ok(self.probe.pursue(&step, tried).await?)
    }

    fn suspecting_search<'a>(
        &self,
        step: Step<'a>,
        plain: &Conversation,
        signs: &[Fault],
    ) -> Step<'a> {
        let direct = self.without(&[Feature::ToolSearch]);
        let flat = self.without(&[Feature::ToolSearch, Feature::Namespace]);
        let step = step
            .suspecting_for(signs, Experiment::PlainSearch, plain)
            .suspecting_for(signs, Experiment::Without(Feature::ToolSearch), &direct);
        if self.outfit.has(Feature::Namespace) {
            step.suspecting_for(signs, Experiment::Without(Feature::Namespace), &flat)
        } else {
            step
        }
    }

    fn without(&self, features: &[Feature]) -> Conversation {
        self.errand.opening(&self.outfit.without(features))
    }

    fn first_step<'a>(&self, label: &'a str, expect: Expect<'a>) -> Step<'a> {
        let part = |&feature: &Feature| Part {
            experiment: Experiment::Adding(feature),
            words: feature.words().into(),
        };
        let errand = self.errand.clone();
        let outfit = self.outfit.clone();
        let parts = Parts {
            each: self.outfit.features.iter().map(part).collect(),
            build: Arc::new(move |places| {
                let features = places.iter().map(|&place| outfit.features[place]).collect();
                errand.opening(&Outfit {
                    features,
                    ..outfit.clone()
                })
            }),
        };
        Step::new(label, self.without(&[]), expect).suspecting(Suspect {
            parts: Some(parts),
            ..Suspect::new(Sign::Refusal, Experiment::PlainShape, weather::one_city())
        })
    }

    /// Meets a refusal with the fallback that the real client has for it. What is left is for `pursue`.
    async fn as_client(&self, step: &Step<'_>) -> Result<Tried, Stop> {
        let probe = self.probe;
        let shape = self.errand.shape;
        let mut tried = probe
            .send(step.label, step.conversation.clone(), step.expect)
            .await;
        // Claude Code too sends a request again before it changes anything.
        if let Err(first) = &tried
            && !self.has_fallen_back
            && first.may_be_chance()
            && self.fallback(first).is_some()
            && let Some(again) = probe.resend(step, &first.answer).await
        {
            if again.is_ok() {
                probe.note_slip(&first.case.finding);
            }
            tried = again;
        }
        let refusal = match tried {
            Err(failure) if failure.case.is_refusal() => failure,
            tried => return Ok(tried),
        };
        if shape
            .spared_errors
            .iter()
            .any(|word| refusal.error_text().contains(word))
        {
            return Err(probe
                .restated(&refusal, Fault::ClientShapeUnproven, "")
                .into());
        }
        let is_about_limit = self.outfit.output_limit.is_some() && refusal.case.is_about_limit();
        // Its other fallbacks would change nothing about a limit.
        let helps =
            |next: &Outfit| !is_about_limit || next.output_limit != self.outfit.output_limit;
        if let Some(next) = self.fallback(&refusal).filter(helps) {
            // A relay that takes the search, and then fails on its result for no reason that the client knows.
            let names_field = shape.drops_at_once(Feature::ToolSearch, refusal.error_text());
            let is_midway = !step.conversation.turns.is_empty() && !next.has(Feature::ToolSearch);
            let fault = if is_midway && !names_field {
                Fault::ToolSearchAbandoned
            } else {
                Fault::ClientFallback
            };
            let note = probe.restated(&refusal, fault, &change(self.outfit, &next));
            return Err(Stop::FellBack(next, note));
        }
        // The trip with a lower limit is its control.
        if is_about_limit {
            return Err(refusal.into());
        }
        Ok(Err(refusal))
    }

    fn fallback(&self, failure: &Failure) -> Option<Outfit> {
        let error = failure.case.error.as_ref()?;
        let applies = self.may_fall_back && error.status == Some(400) && failure.case.is_refusal();
        self.errand
            .shape
            .fallback(self.outfit, &error.text)
            .filter(|_| applies)
    }
}

/// The same, with nothing deferred and the search as a function.
fn plainly(conversation: &Conversation) -> Conversation {
    conversation.with(|c| {
        for tool in &mut c.tools {
            tool.is_deferred = false;
            if c.turns.is_empty() {
                tool.kind = ToolKind::Function;
            }
        }
    })
}

/// Whatever else it calls.
fn calls_weather(reply: &Reply) -> Result<(), Observation> {
    weather::any_call(reply)?;
    let mut own = reply.clone();
    own.calls.retain(|call| call.name.ends_with(WEATHER));
    if own.calls.is_empty() {
        return Err(Fault::NoCall.observed(format!("It calls only {}.", reply.calls[0].name)));
    }
    weather::calls_with_city(&own)
}

fn change(from: &Outfit, to: &Outfit) -> String {
    match to
        .output_limit
        .filter(|_| to.output_limit != from.output_limit)
    {
        Some(limit) => format!("Sent again with an output limit of {limit}. "),
        None => {
            let dropped = from.features.iter().filter(|&&feature| !to.has(feature));
            format!("Sent again without {}. ", list(dropped))
        }
    }
}
