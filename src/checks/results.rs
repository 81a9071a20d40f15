//! Results in the forms that agents send, over a conversation of several turns.

use super::controls::reaches_model;
use super::probe::Probe;
use super::relay::Answer;
use super::step::{Sign, Step, Suspect, Tried, anything};
use super::tool_results::{FakeTools, await_codes};
use super::weather::{self, City, fresh_code, holds_code};
use super::{Ability, Check, Reach, Suite};
use crate::model::{CheckId, Experiment, Fault, Part, Reply, ToolResult, Turn};

pub static CHECK: Check = Check {
    id: CheckId::new("results"),
    short: "rslt",
    expected: "Results arrive in reverse order, as arrays, as errors, empty and with text beside them; calls to the same tool get new ids.",
    suite: Suite::Full,
    requests: 4,
    tokens: 1900,
    reach: Reach::SomeTools,
    needs: Ability::ParallelCalls,
    run: |probe| Box::pin(run(probe)),
};

async fn run(probe: &Probe<'_>) -> Tried<()> {
    // Agents' models talk before they call, and that turn is then replayed.
    let opening = weather::two_cities()
        .with(|c| c.prompt += " Before the calls, say in one sentence what you will do.");
    let calls = probe
        .test(&Step::new("two calls", opening, &weather::calls_with_city))
        .await?;
    let mut tools = FakeTools::default();
    let answer = odd_results(probe, &calls, &mut tools).await?;
    empty_result(probe, &answer).await
}

/// An array and an error, in reverse order, with text beside them.
async fn odd_results(probe: &Probe<'_>, calls: &Answer, tools: &mut FakeTools) -> Tried {
    let mut results = tools.results(&calls.reply);
    results[0].parts.insert(0, "Weather report follows.".into());
    if let Some(second) = results.get_mut(1) {
        second.parts[0] = format!(
            "The station is offline. Report code: {}",
            tools.answer(&second.call).code
        );
        second.is_error = true;
    }
    // Without ids, order is all that pairs a result with its call.
    let has_ids = calls
        .reply
        .calls
        .iter()
        .all(|call| call.id.as_ref().is_some_and(|id| !id.is_empty()));
    if has_ids {
        results.reverse();
    }
    let reference = fresh_code();
    let beside = format!(
        "Do not call the tool again. Give each city's report code, and my booking reference, {reference}."
    );
    let bare = calls.continued(results.clone(), None);
    let with_text = calls.continued(results, Some(beside));
    let first_turns = bare.turns.len();
    let wanted = tools.wanted(&calls.reply, 2);

    let suspect = Suspect::new(Sign::Refusal, Experiment::NoSideText, bare.clone());
    let answer = match await_codes(probe, with_text, tools, wanted.clone(), Some(suspect)).await {
        Err(failure) if failure.case.works(&Experiment::NoSideText) => {
            probe.record::<()>(Err(failure));
            await_codes(probe, bare, tools, wanted, None).await?
        }
        Ok(answer)
            if answer.conversation.turns.len() == first_turns
                && !holds_code(&answer.reply.text, &reference) =>
        {
            probe.record(missing_side_text(probe, &answer).await);
            answer
        }
        tried => tried?,
    };
    if has_ids && answer.conversation.turns.len() == first_turns {
        probe.record(check_pairing(probe, &calls.reply, &answer, tools).await);
    }
    Ok(answer)
}

async fn missing_side_text(probe: &Probe<'_>, answer: &Answer) -> Tried<()> {
    let lack = Fault::SiblingTextIgnored
        .observed("The answer lacks the reference that was sent beside the results.");
    let mut failure = probe.failure(lack, answer.clone());
    failure
        .case
        .controls
        .push(reaches_model(&probe.for_controls(), Part::SideText, answer, &[]).await);
    Err(failure)
}

/// The results name no city, so only their ids can tell the model which is whose.
async fn check_pairing(
    probe: &Probe<'_>,
    calls: &Reply,
    answer: &Answer,
    tools: &mut FakeTools,
) -> Tried<()> {
    let codes: Vec<_> = calls
        .calls
        .iter()
        .filter_map(|call| Some((City::of(call)?, tools.answer(call).code)))
        .collect();
    let expect = |reply: &Reply| {
        let is_with_other_city = |(city, code): &(City, String)| {
            let mut lines = reply.text.lines().filter(|line| holds_code(line, code));
            lines.any(|line| {
                City::BOTH
                    .iter()
                    .all(|each| each.is_in(line) == (each != city))
            })
        };
        if codes.len() > 1 && codes.iter().all(is_with_other_city) {
            return Err(Fault::ResultsSwapped.observed("Each city is given the other's code."));
        }
        Ok(())
    };
    let Err(swapped) = probe.hold(answer.clone(), &expect) else {
        return Ok(());
    };
    let in_order = answer.conversation.with(|c| {
        if let Some(Turn::User { results, .. }) = c.turns.last_mut() {
            results.reverse();
        }
    });
    let step =
        Step::new("the answer", answer.conversation.clone(), &expect).suspecting(Suspect::new(
            Sign::Fault(Fault::ResultsSwapped),
            Experiment::InCallOrder,
            in_order,
        ));
    probe.pursue(&step, Err(swapped)).await.map(drop)
}

/// The same two calls again, whose ids must be new, and an empty result for the first. Ids that are made
/// from a call's name or place collide only so.
async fn empty_result(probe: &Probe<'_>, answer: &Answer) -> Tried<()> {
    let tools = &mut FakeTools::default();
    let request = "Now the weather has changed. Call the get_weather tool again for Beijing and for Shanghai, at once, \
        and tell me any new report code in the results.";
    let conversation = answer.continued(tools.results(&answer.reply), Some(request.into()));
    let more = probe
        .test(&Step::new("two more calls", conversation, &anything))
        .await?;
    let mut results = tools.results(&more.reply);
    let Some(ToolResult { parts, .. }) = results.first_mut() else {
        let untested = Fault::PartUntested
            .observed("The model made no further call, so no empty result was sent.");
        return Err(probe.failure(untested, more));
    };
    parts[0].clear();
    let wanted = Vec::from_iter(more.reply.calls.get(1).map(|call| tools.answer(call)));
    await_codes(probe, more.continued(results, None), tools, wanted, None)
        .await
        .map(drop)
}
