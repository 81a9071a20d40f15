//! Judges the reply to a request that a real client wrote, where no check says what to expect.

use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use super::catalogue::{Class, finding};
use super::effects::weigh;
use super::judge::{Judgement, judge};
use crate::dialect::with_tools;
use crate::model::{
    Blame, Call, Capture, Fault, Observation, Past, RequestFacts, Status, sort_findings,
};
use crate::text::excerpt;

pub fn judge_traffic(capture: &Capture, facts: &RequestFacts, request: &[u8]) -> Judgement {
    let mut judgement = judge(capture, facts);
    if capture.status == Some(404) && facts.tools.is_empty() {
        let side = Fault::SideRequestUnserved.observed("HTTP 404.");
        judgement.findings = vec![finding(side)];
        return judgement;
    }
    excuse_what_is_ordinary(&mut judgement, facts, request);
    if let Some(dialect) = judgement.dialect.filter(|_| judgement.status().worked())
        && let Some(misfit) = misfit(&judgement.reply.calls, request)
    {
        judgement
            .findings
            .push(weigh(finding(misfit), dialect, true));
    }
    settle_history(&mut judgement, facts);
    sort_findings(&mut judgement.findings);
    judgement
}

fn excuse_what_is_ordinary(judgement: &mut Judgement, facts: &RequestFacts, request: &[u8]) {
    let calls = &judgement.reply.calls;
    // Claude Code names a deferred tool only in a message, and runs it when it is called by that name.
    let is_known = |call: &Call| {
        let is_named = || memchr::memmem::find(request, call.name.as_bytes()).is_some();
        let defers = facts.tools.iter().any(|tool| tool == "ToolSearch");
        facts.tools.contains(&call.name) || (defers && call.name.starts_with("mcp__") && is_named())
    };
    if calls.iter().all(is_known) {
        let is_about_name = |found: &crate::model::Finding| {
            found.is(Fault::ToolUndeclared) || found.is(Fault::ToolNameNotRestored)
        };
        judgement.findings.retain(|found| !is_about_name(found));
    }
    // The client chose the limit, and some ask for a single token on purpose.
    for found in &mut judgement.findings {
        if found.is(Fault::TokenLimit) && calls.is_empty() {
            found.status = Status::Pass;
        }
    }
}

fn misfit(calls: &[Call], request: &[u8]) -> Option<Observation> {
    if calls.is_empty() {
        return None;
    }
    with_tools(request, |tools| {
        calls
            .iter()
            .filter(|call| !call.is_custom())
            .find_map(|call| {
                let is_called = |tool: &&crate::dialect::Declared| {
                    tool.name == call.name
                        && (call.namespace.is_none() || tool.namespace == call.namespace.as_deref())
                };
                let breach = breach(
                    &tools.iter().find(is_called)?.schema()?,
                    &call.input().into(),
                )?;
                let detail = format!("In the call to {}, {breach}.", excerpt(&call.name, 100));
                Some(Fault::ArgsBreakSchema.observed(detail).at(call.offset))
            })
    })
}

/// In the schema's words alone, since the values are the user's. A schema that is itself invalid proves nothing.
fn breach(schema: &Value, arguments: &Value) -> Option<String> {
    let validator = jsonschema::options()
        .should_validate_formats(false)
        .build(schema)
        .ok()?;
    let mut errors = validator.iter_errors(arguments);
    let error = errors.find(|error| {
        // Gemini's older schemas allow null in a way of their own.
        let place = error
            .schema_path()
            .as_str()
            .rsplit_once('/')
            .map_or("", |(place, _)| place);
        !(error.instance().is_null()
            && schema
                .pointer(place)
                .is_some_and(|own| own["nullable"] == true))
    })?;
    Some(match error.kind() {
        ValidationErrorKind::Required { property } => format!(
            "the required {} is missing",
            excerpt(&property.to_string(), 80)
        ),
        _ => format!(
            "the arguments break the rule at {}",
            excerpt(error.schema_path().as_str(), 160)
        ),
    })
}

/// What the client's own request shows about an error that may be about its history.
enum History {
    Whole,
    Unanswered(String),
    Orphaned(String),
    /// The last calls came back with no reasoning, which the relay may never have passed on.
    Unreasoned,
}

fn history_of(judgement: &Judgement, facts: &RequestFacts) -> Option<History> {
    let class = judgement.error.as_ref()?.entry.class;
    let has_tool_turns = facts
        .history
        .iter()
        .any(|past| matches!(past, Past::Call(_) | Past::Result(_)));
    let may_be_history = matches!(
        class,
        Class::History | Class::ReasoningState | Class::Opaque
    );
    if !may_be_history || !has_tool_turns || facts.continues_stored {
        return None;
    }
    let mut open: Vec<&String> = Vec::new();
    let mut is_answering = false;
    let mut has_reasoning = false;
    let mut last_calls_had_reasoning = false;
    for past in facts.history.iter().chain([&Past::Prompt]) {
        match past {
            Past::Result(id) => {
                let is_answered = |call: &&String| *call == id || call.is_empty() || id.is_empty();
                let Some(place) = open.iter().position(is_answered) else {
                    return Some(History::Orphaned(id.clone()));
                };
                open.remove(place);
                has_reasoning = false;
            }
            _ if !open.is_empty() && (is_answering || *past == Past::Prompt) => {
                return Some(History::Unanswered(open[0].clone()));
            }
            Past::Call(id) => {
                open.push(id);
                last_calls_had_reasoning = has_reasoning;
            }
            Past::Reasoning => has_reasoning = true,
            Past::Prompt => has_reasoning = false,
        }
        is_answering = matches!(past, Past::Result(_));
    }
    let lacks_reasoning = class == Class::ReasoningState && !last_calls_had_reasoning;
    Some(if lacks_reasoning {
        History::Unreasoned
    } else {
        History::Whole
    })
}

/// Holds ids, and nothing else of the request.
pub fn history_remark(judgement: &Judgement, facts: &RequestFacts) -> Option<String> {
    Some(match history_of(judgement, facts)? {
        History::Whole => "The client sent its history whole, with a result for each call.".into(),
        History::Unanswered(id) => format!(
            "The client sent the call {:?} without its result.",
            excerpt(&id, 80)
        ),
        History::Orphaned(id) => format!(
            "The client sent the result for {:?} without its call.",
            excerpt(&id, 80)
        ),
        History::Unreasoned => {
            "The client sent no reasoning with its last calls; it may never have been given any."
                .into()
        }
    })
}

fn settle_history(judgement: &mut Judgement, facts: &RequestFacts) {
    let Some(history) = history_of(judgement, facts) else {
        return;
    };
    let is_outage = judgement
        .error
        .as_ref()
        .is_some_and(|error| error.entry.transient);
    let Some(refusal) = judgement.findings.first_mut().filter(|_| !is_outage) else {
        return;
    };
    match history {
        History::Whole if refusal.status == Status::Fail => {
            refusal.blame = Blame::Gateway;
            refusal.remedy = "The relay broke it on the way. Send the operator the bug report, or use another dialect or relay.".into();
        }
        History::Whole => {}
        History::Unreasoned => refusal.blame = Blame::Unknown,
        History::Unanswered(_) | History::Orphaned(_) => {
            refusal.status = Status::Inconclusive;
            refusal.blame = Blame::Config;
            refusal.clients.clear();
            refusal.remedy = "The relay was right to refuse it. Rewind the conversation in the client, or start a new one.".into();
        }
    }
}
