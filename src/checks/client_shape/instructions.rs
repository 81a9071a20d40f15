//! Proves that each system and developer message arrived, by the code that it holds.

use super::request::{Errand, PlantedCode};
use crate::checks::controls::{copies, reaches_model};
use crate::checks::probe::Probe;
use crate::checks::relay::Answer;
use crate::checks::step::{Step, Tried};
use crate::checks::weather::holds_code;
use crate::model::{Dialect, Fault, Feature, Outcome, Part, Reply};
use crate::text::excerpt;

/// A model that leaves a code out of its answer is asked for that alone.
pub async fn arrived(probe: &Probe<'_>, errand: &Errand, answer: &Answer) -> Tried<()> {
    let sent = &answer.conversation;
    let [setup, style, session] = &errand.codes;
    let is_own_message = sent.has(Feature::SystemRole) || probe.dialect() == Dialect::Responses;
    let reminder = (sent.has(Feature::ToolSearch) && is_own_message).then_some(session);
    let mut said = answer.reply.text.clone();
    for code in [setup, style].into_iter().chain(reminder) {
        if !holds_code(&said, &code.value) {
            said += &ask_for(probe, code, answer).await?.reply.text;
        }
    }
    Ok(())
}

async fn ask_for(probe: &Probe<'_>, code: &PlantedCode, answer: &Answer) -> Tried {
    let PlantedCode { name, value, .. } = code;
    let question = answer.conversation.with(|c| {
        c.prompt = format!("What is the {name} code in your instructions? Tell me exactly, with every other code there.");
        c.turns.clear();
        c.tools.clear();
        c.features.retain(|&feature| feature != Feature::WebSearch);
    });
    let expect = |reply: &Reply| {
        if holds_code(&reply.text, value) {
            return Ok(());
        }
        Err(Fault::InstructionsMissing.observed(format!(
            "Asked for the code {value}, which stands in {}, the model says: {}",
            code.place,
            excerpt(reply.text.trim(), 200)
        )))
    };
    let label = format!("the code in {}", code.place);
    let mut failure = match probe
        .test(&Step::new(&label, question, &expect).sparing())
        .await
    {
        Err(failure) if failure.case.is(Fault::InstructionsMissing) => failure,
        tried => return tried,
    };
    let probe = probe.for_controls();
    let counted = reaches_model(&probe, Part::Instructions, &failure.answer, &[value]).await;
    let is_decided = counted.outcome == Outcome::Fails;
    failure.case.controls.push(counted);
    if !is_decided {
        let control = copies(&probe, &format!("{name} code: {value}"), &[value]).await;
        failure.case.controls.push(control);
    }
    Err(failure)
}
