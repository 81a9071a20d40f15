//! The faults of an assembled reply that are the same in every dialect.

use std::collections::HashSet;

use super::{arguments, leaks};
use crate::dialect::api;
use crate::model::{Dialect, Fault, Finish, Observation, Reply, RequestFacts, ToolChoice, Usage};
use crate::text::{excerpt, list};

/// The longest id that OpenAI's Chat API takes back.
const PORTABLE_ID_LENGTH: usize = 40;
/// An empty turn is counted as a few tokens. More were spent on something that did not arrive.
const EMPTY_TURN_TOKENS: u64 = 16;

pub(super) fn examine(
    reply: &mut Reply,
    dialect: Dialect,
    streamed: bool,
    facts: &RequestFacts,
    last: usize,
) {
    let calls = reply.calls.iter();
    let mut found: Vec<_> = calls
        .filter_map(|call| arguments::examine(call, facts))
        .collect();
    found.extend(names(reply, facts));
    found.extend(ids(reply, api(dialect).needs_call_ids, streamed));
    found.extend(reused_id(reply, facts));
    found.extend(lost_namespace(reply, facts));
    found.extend(ending(reply, facts).map(|observation| observation.at(last)));
    for observation in found {
        if !reply.has_fault(observation.fault) {
            reply.observations.push(observation);
        }
    }
    drop_consequences(reply, facts);
}

/// Keeps the cause where one fault explains another.
fn drop_consequences(reply: &mut Reply, facts: &RequestFacts) {
    use Fault::*;

    let used_up = reply.was_cut_upstream
        || facts
            .limit
            .is_some_and(|limit| reply.usage.output >= Some(limit));
    let causes: [(Fault, &[Fault], &[Fault]); 3] = [
        (TokenLimit, &[], &[ArgsFragmentLost, ArgsCopiesDiffer]),
        (
            StreamCut,
            &[ArgsFragmentLost],
            &[
                AnswerNeverFinishes,
                TerminalEventMissing,
                GeminiFinishAbsent,
            ],
        ),
        (
            IndexCollapsed,
            &[CallsMerged, ArgsInvalid, ArgsResent, ArgsBracePrefix],
            &[NameLate, NameEmptyAtFirst, NameSplit, NameLateOrRepeated],
        ),
    ];
    for (cause, quoted, dropped) in causes {
        if !reply.has_fault(cause) {
            continue;
        }
        reply
            .observations
            .retain(|seen| !dropped.contains(&seen.fault));
        let quotes = reply
            .observations
            .extract_if(.., |seen| quoted.contains(&seen.fault));
        let more: String = quotes.map(|seen| format!(" {}", seen.detail)).collect();
        reply
            .observations
            .iter_mut()
            .filter(|seen| seen.fault == cause)
            .for_each(|seen| seen.detail += &more);
    }
    let cuts = reply
        .observations
        .iter_mut()
        .filter(|seen| used_up && seen.fault == ArgsFragmentLost);
    for seen in cuts {
        seen.fault = TruncationMasked;
    }
}

fn names<'a>(reply: &'a Reply, facts: &'a RequestFacts) -> impl Iterator<Item = Observation> {
    reply.calls.iter().filter_map(|call| {
        let declared = || facts.tools.iter();
        let name = excerpt(&call.name, 100);
        let observation = if name.is_empty() {
            Fault::CallNameMissing.observed("A call has no name.")
        } else if facts.tools.is_empty() || declared().any(|tool| *tool == call.name) {
            return None;
        } else if let Some(tool) = declared().find(|tool| is_respelling(tool, &name)) {
            Fault::ToolNameNotRestored.observed(format!("The tool {tool} came back as {name}."))
        } else if facts.foreign_tools.contains(&call.name) {
            Fault::CallOfAnotherRequest.observed(format!(
                "The reply calls {name}, which only another request declared."
            ))
        } else {
            Fault::ToolUndeclared.observed(format!(
                "The reply calls {name}; the tools are {}.",
                list(declared().take(8))
            ))
        };
        Some(observation.at(call.offset))
    })
}

fn lost_namespace(reply: &Reply, facts: &RequestFacts) -> Option<Observation> {
    reply.calls.iter().find_map(|call| {
        let of_name = facts
            .namespaces
            .iter()
            .filter(|(name, _)| *name == call.name);
        let homes: Vec<_> = of_name.map(|(_, namespace)| namespace.as_str()).collect();
        let is_flat_too = facts
            .tools
            .iter()
            .filter(|name| **name == call.name)
            .count()
            > homes.len();
        // Codex takes a call with no namespace for one in `functions`.
        let named = call.namespace.as_deref().unwrap_or("functions");
        if homes.is_empty() || is_flat_too || homes.contains(&named) {
            return None;
        }
        let detail = format!(
            "The call to {} does not name the namespace {}.",
            call.name, homes[0]
        );
        Some(Fault::NamespaceToolLost.observed(detail).at(call.offset))
    })
}

fn is_respelling(declared: &str, returned: &str) -> bool {
    let letters = |name: &str| name.to_lowercase().replace(['_', '-', '.'], "");
    let declared = letters(declared);
    let returned = letters(returned);
    let shared_start = declared
        .bytes()
        .zip(returned.bytes())
        .take_while(|(a, b)| a == b)
        .count();
    returned.contains(&declared)
        || (returned.len() >= 6 && declared.contains(&returned))
        || shared_start >= 24
}

fn ids(reply: &Reply, needed: bool, streamed: bool) -> impl Iterator<Item = Observation> {
    let mut seen = HashSet::new();
    reply.calls.iter().filter_map(move |call| {
        let observation = match call.id.as_deref() {
            None if needed => Fault::CallIdMissing.observed("A call has no id."),
            Some(id) if !seen.insert(id) && (streamed || !id.is_empty()) => Fault::CallIdDuplicated
                .observed(format!("Two calls have the id {:?}.", excerpt(id, 80))),
            Some("") => Fault::CallIdEmpty.observed("A call's id is an empty string."),
            Some(id) if !is_portable(id) => {
                Fault::CallIdNotPortable.observed(format!("A call's id is {}.", excerpt(id, 80)))
            }
            _ => return None,
        };
        Some(observation.at(call.offset))
    })
}

fn reused_id(reply: &Reply, facts: &RequestFacts) -> Option<Observation> {
    let earlier: HashSet<_> = facts.call_ids().collect();
    reply.calls.iter().find_map(|call| {
        let id = call
            .id
            .as_ref()
            .filter(|id| earlier.contains(id.as_str()))?;
        let detail = format!("The id {} was used in an earlier turn.", excerpt(id, 80));
        Some(Fault::CallIdDuplicated.observed(detail).at(call.offset))
    })
}

fn is_portable(id: &str) -> bool {
    id.len() <= PORTABLE_ID_LENGTH
        && id
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
}

fn ending(reply: &Reply, facts: &RequestFacts) -> Option<Observation> {
    let has_calls = !reply.calls.is_empty();
    let is_blank = reply.text.trim().is_empty();
    Some(match reply.finish {
        Some(Finish::Length) => Fault::TokenLimit.observed("The reply stops at the output limit."),
        Some(Finish::Refusal) => {
            Fault::ContentRefused.observed("The reply is marked as refused or filtered.")
        }
        Some(Finish::MalformedCall) => Fault::ModelCallMalformed
            .observed("The finish reason says that the call was malformed."),
        Some(Finish::Queued) => Fault::ReplyQueued.observed("The response has no output yet."),
        // OpenAI itself ends a forced call with `stop`.
        Some(Finish::Stop) if has_calls && facts.choice == ToolChoice::Unset => {
            Fault::FinishReasonWrong.observed("The reply holds a call but ends as a plain answer.")
        }
        _ if has_calls
            || reply.has_fault(Fault::LegacyFunctionCall)
            || reply.has_fault(Fault::StreamCut) =>
        {
            return None;
        }
        Some(Finish::ToolCalls) => Fault::CallsDroppedFromReply
            .observed("The reply ends as a tool turn but holds no call."),
        _ if is_blank && reply.has_other_output => return None,
        _ if is_blank => leaks::examine(&reply.reasoning, facts)
            .filter(|leak| leak.fault == Fault::CallLeakedAsText)
            .unwrap_or_else(|| {
                blank(reply, facts).observed("The reply holds neither text nor a call.")
            }),
        _ => return leaks::examine(&reply.text, facts),
    })
}

/// After a result, a model may have nothing to add. Where the request is not known, the reply must
/// account for itself: a real count of input, and no output that is missing.
fn blank(reply: &Reply, facts: &RequestFacts) -> Fault {
    let Usage { input, output, .. } = reply.usage;
    let may_follow_result = facts.ends_with_result() || (facts.stream.is_none() && input > Some(0));
    let lost_output = output > Some(EMPTY_TURN_TOKENS) && !reply.reasoned;
    if may_follow_result && !lost_output && reply.finish.is_some() {
        Fault::NothingToAdd
    } else {
        Fault::ReplyEmpty
    }
}
