//! The history of a short session, whose earliest result must still reach the model.

use serde_json::json;

use super::{forms, journal};
use crate::checks::controls::reaches_model;
use crate::checks::probe::Probe;
use crate::checks::step::{Issued, Sign, Step, Suspect, Tried};
use crate::checks::tool_results::shows_codes;
use crate::checks::weather::fresh_code;
use crate::diagnose::Class;
use crate::model::{
    Call, Conversation, Experiment, Fault, Feature, Part, Reply, Tool, ToolResult, Turn,
};

const TURNS: usize = 32;
const PAGE_BYTES: usize = 3_200;
const TOOL: &str = "read_journal";
const LABEL: &str = "a long history";

pub async fn run(probe: &Probe<'_>) -> Tried<()> {
    let code = fresh_code();
    let awaited = [Issued {
        code: code.clone(),
        fact: String::new(),
    }];
    let expect = |reply: &Reply| shows_codes(reply, &awaited);
    let mut long = history(&code, TURNS, PAGE_BYTES);
    let mut short = history(&code, 2, 1);
    let varied = |history: &Conversation| forms::with_all(history, probe.dialect());
    let mut tried = probe.send(LABEL, varied(&long), &expect).await;
    // Some models want reasoning on every call, and other providers refuse the fields that hold it.
    if let Err(refusal) = &tried
        && refusal.case.has_class(&[Class::ReasoningState])
    {
        long.features.push(Feature::StandInReasoning);
        short.features.push(Feature::StandInReasoning);
        let step = Step::new(LABEL, varied(&long), &expect);
        tried = probe.resend(&step, &refusal.answer).await.unwrap_or(tried);
    }
    // A refused history breaks the agent CLI, so only one with no rare form in it may count as that.
    if let Err(refusal) = &tried
        && refusal.case.may_be_about_history()
        && !refusal.case.is_about_limit()
    {
        let is_explained = forms::find_refused(probe, &short).await;
        let step = Step::new(LABEL, long.clone(), &expect);
        if let Some(again) = probe.resend(&step, &refusal.answer).await {
            if again.is_ok() && !is_explained {
                probe.note_slip(&refusal.case.finding);
            }
            tried = again;
        }
    }
    let silent = short.with(|c| c.turns.retain(|turn| !matches!(turn, Turn::WrittenText(_))));
    let step = Step::new(LABEL, long, &expect)
        .suspecting_for(&[Fault::ResultMissing], Experiment::ShortHistory, &short)
        .suspecting(Suspect::new(Sign::Refusal, Experiment::ShortHistory, short))
        .suspecting(Suspect::new(
            Sign::Refusal,
            Experiment::NoAssistantText,
            silent,
        ))
        .sparing();
    let Err(mut failure) = probe.pursue(&step, tried).await else {
        return Ok(());
    };
    if failure.case.is(Fault::ResultMissing) {
        let control = reaches_model(
            &probe.for_controls(),
            Part::Result,
            &failure.answer,
            &[&code],
        )
        .await;
        failure.case.controls.push(control);
    }
    Err(failure)
}

/// A question closes it, since APIs check signatures only on the turn that is still open.
fn history(code: &str, turns: usize, page_bytes: usize) -> Conversation {
    let schema = json!({"type": "object", "properties": {"page": {"type": "integer"}}, "required": ["page"]});
    let tool = Tool::new(TOOL, "Read one page of the journal.", schema);
    let mut conversation = Conversation::new(
        "Please read the whole journal, one page at a time.",
        vec![tool],
    );
    for page in 1..=turns {
        let call = call_for(page);
        let mut text = format!("Page {page} of {turns}.");
        if page == 1 {
            text += &format!(" Report code: {code}");
        }
        let results = vec![ToolResult::new(
            &call,
            format!("{text}\n{}", journal(page_bytes)),
        )];
        conversation.turns.push(Turn::WrittenCall(call));
        conversation.turns.push(Turn::User {
            results,
            text: None,
        });
    }
    conversation
        .turns
        .push(Turn::WrittenText("I have read every page.".into()));
    conversation.turns.push(Turn::User {
        results: Vec::new(),
        text: Some("Without reading any page again, tell me the report code from the first result, exactly.".into()),
    });
    conversation
}

pub(super) fn call_for(page: usize) -> Call {
    Call {
        // Mistral takes only ids of nine letters and digits.
        id: Some(
            std::iter::repeat_with(fastrand::alphanumeric)
                .take(9)
                .collect(),
        ),
        name: TOOL.into(),
        arguments: json!({"page": page}).to_string(),
        ..Call::default()
    }
}
