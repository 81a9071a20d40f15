//! Judges the reply to a request that a real client wrote, where no check says what to expect.

use std::cell::LazyCell;
use std::collections::HashSet;

use serde_json::Value;

use super::catalogue::{Class, finding};
use super::effects::weigh;
use super::judge::{Judgement, judge};
use super::schema::breach;
use crate::dialect::{Declared, deferred_in, with_tools};
use crate::model::{
    Blame, Call, Capture, Fault, Finding, Observation, Past, RequestFacts, Status, sort_findings,
};
use crate::sse;
use crate::text::excerpt;

/// What the first events of a sound stream can show, since the rest would have mended it.
const MARKS_OF_A_CUT: &[Fault] = {
    use Fault::*;
    &[
        Empty200,
        ReplyUnrecognised,
        StreamCut,
        TerminalEventMissing,
        AnswerNeverFinishes,
        FinishReasonAbsent,
        MessageStopMissing,
        GeminiFinishAbsent,
        RoleMissing,
        ThinkingSignatureMissing,
        ReplyEmpty,
        NothingToAdd,
        CallLeakedAsText,
        CallWrittenAsText,
        CallNameMissing,
        ZeroArgEmptyString,
        ArgsFragmentLost,
        TruncationMasked,
        ArgsBreakSchema,
    ]
};

/// Errors that a history with a result for each call, and reasoning with its last calls, disproves.
const DISPROVED_BY_A_WHOLE_HISTORY: [&str; 6] = [
    "tool-result-missing",
    "call-dropped-result-orphaned",
    "result-duplicated",
    "result-name-unresolved",
    "reasoning-content-not-replayed",
    "thought-signature-lost",
];
/// Errors about parts of a history that are not read here, and that the client may have written so.
const OF_EITHER_SIDE: [&str; 6] = [
    "call-id-refused",
    "call-name-lost",
    "empty-content-mistranslated",
    "bad-history-arguments",
    "message-order-refused",
    "history-malformed",
];

pub fn judge_traffic(capture: &Capture, facts: &RequestFacts, request: &[u8]) -> Judgement {
    let mut judgement = judge(capture, facts);
    if capture.status == Some(404) && facts.tools.is_empty() {
        let side = Fault::SideRequestUnserved.observed("HTTP 404.");
        judgement.findings = vec![finding(side)];
        return judgement;
    }
    excuse_what_is_ordinary(&mut judgement, facts, request);
    let calls = &judgement.reply.calls;
    if let Some(dialect) = judgement.dialect.filter(|_| judgement.status().worked())
        && let Some(misfit) = unasked(calls, facts, request).or_else(|| misfit(calls, request))
    {
        judgement
            .findings
            .push(weigh(finding(misfit), dialect, true));
    }
    settle_history(&mut judgement, facts);
    sort_findings(&mut judgement.findings);
    judgement
}

/// Judges the whole events of a stream on which the client hung up, as clients do when they cannot read one.
/// None if nothing failed but for the cut. The capture is left as it was.
pub fn judge_abandoned(
    capture: &mut Capture,
    facts: &RequestFacts,
    request: &[u8],
) -> Option<Judgement> {
    if !sse::looks_like_stream(&capture.body) {
        return None;
    }
    let end = sse::frames(&capture.body)
        .filter(|frame| frame.ended)
        .last()?
        .span
        .end;
    let unended = capture.body.split_off(end);
    let mut judgement = judge_traffic(capture, facts, request);
    capture.body.extend(unended);
    let findings = &mut judgement.findings;
    // Keep-alives alone are no reply, and are read as an error.
    if judgement.error.is_some() && !findings.iter().any(|found| found.is(Fault::ErrorInside200)) {
        return None;
    }
    findings.retain(|found| !MARKS_OF_A_CUT.iter().any(|&mark| found.is(mark)));
    (judgement.status() > Status::Warn).then_some(judgement)
}

fn excuse_what_is_ordinary(judgement: &mut Judgement, facts: &RequestFacts, request: &[u8]) {
    let calls = &judgement.reply.calls;
    // Claude Code names a deferred tool only in a message, and runs it when it is called by that name.
    let defers = facts.tools.iter().any(|tool| tool == "ToolSearch");
    let deferred = LazyCell::new(|| deferred_in(request));
    let is_known =
        |call: &Call| facts.tools.contains(&call.name) || (defers && deferred.contains(&call.name));
    if calls.iter().all(is_known) {
        let is_about_name = |found: &Finding| {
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

/// A call in reply to a request with no tools. Elsewhere an empty list means that they are not known.
fn unasked(calls: &[Call], facts: &RequestFacts, request: &[u8]) -> Option<Observation> {
    let call = calls
        .first()
        .filter(|_| facts.tools.is_empty() && !facts.continues_stored)?;
    let body: Value = serde_json::from_slice(request).ok()?;
    // Each of these can bring tools that the request does not list.
    let others = ["functions", "cachedContent", "prompt", "mcp_servers"];
    others.iter().all(|&name| body[name].is_null()).then(|| {
        let detail = format!(
            "The reply calls {}, and the request has no tools.",
            excerpt(&call.name, 100)
        );
        Fault::ToolUndeclared.observed(detail).at(call.offset)
    })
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
                let is_called = |tool: &&Declared| {
                    tool.name == call.name
                        && (call.namespace.is_none() || tool.namespace == call.namespace.as_deref())
                };
                let schema = tools.iter().find(is_called)?.schema()?;
                let breach = breach(schema, &call.input().into())?;
                let detail = format!("In the call to {}, {breach}.", excerpt(&call.name, 100));
                Some(Fault::ArgsBreakSchema.observed(detail).at(call.offset))
            })
    })
}

/// What the client's own request shows about an error that may be about its history.
enum History {
    Whole,
    Unanswered(String),
    Orphaned(String),
    Duplicated(String),
    EmptyText,
    /// The last calls came back with no reasoning, which the relay may never have passed on.
    Unreasoned,
}

fn is_among(finding: &Finding, codes: &[&str]) -> bool {
    codes.contains(&finding.code.as_str())
}

fn history_of(judgement: &Judgement, facts: &RequestFacts) -> Option<History> {
    let class = judgement.error.as_ref()?.entry.class;
    let is_about = |code| {
        judgement
            .findings
            .iter()
            .any(|found| is_among(found, &[code]))
    };
    if facts.has_empty_text && is_about("empty-content-mistranslated") {
        return Some(History::EmptyText);
    }
    // Many relays take an id twice, so it explains only an error about ids.
    let mut ids = HashSet::new();
    if is_about("call-id-refused")
        && let Some(id) = facts.call_ids().find(|&id| !ids.insert(id))
    {
        return Some(History::Duplicated(id.into()));
    }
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
            "The client sent the call {:?} without its result straight after it.",
            excerpt(&id, 80)
        ),
        History::Orphaned(id) => format!(
            "The client sent the result for {:?} without its call.",
            excerpt(&id, 80)
        ),
        History::Duplicated(id) => format!(
            "The client sent two calls with the id {:?}.",
            excerpt(&id, 80)
        ),
        History::EmptyText => "The client sent an empty text block.".into(),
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
        History::Whole if is_among(refusal, &DISPROVED_BY_A_WHOLE_HISTORY) => {
            refusal.blame = Blame::Gateway;
            refusal.remedy = "The relay broke it on the way. Send the operator the bug report, or use another API or relay.".into();
        }
        History::Whole if is_among(refusal, &OF_EITHER_SIDE) => refusal.blame = Blame::Unknown,
        History::Whole => {}
        History::Unreasoned => refusal.blame = Blame::Unknown,
        History::Unanswered(_)
        | History::Orphaned(_)
        | History::Duplicated(_)
        | History::EmptyText => {
            refusal.status = Status::Inconclusive;
            refusal.blame = Blame::Config;
            refusal.clients.clear();
            refusal.remedy = "The relay was right to refuse it. Rewind the conversation in the client, or start a new one.".into();
        }
    }
}
