//! Results in the forms that agents send, over a conversation of several turns.

use super::controls::padding;
use super::probe::{Answer, Outcome, Probe};
use super::tool_results::{FakeTools, continued, fresh_code, holds_code, reused_id};
use super::weather::{self, City};
use super::{Check, Reach, Suite};
use crate::model::{Blame, CheckId, Conversation, Fault, Reply, Turn};

pub static CHECK: Check = Check {
    id: CheckId::new("results"),
    short: "rslt",
    expected: "Results arrive in reverse order, as arrays, as errors, empty and with text beside them; no id is reused.",
    suite: Suite::Full,
    requests: 4,
    reach: Reach::SomeTools,
    run: |probe| Box::pin(run(probe)),
};

async fn run(probe: &Probe<'_>) -> Outcome<()> {
    let asked = weather::two_cities();
    let calls = probe
        .open("two calls", &asked, &weather::calls_with_city)
        .await?;
    let mut tools = FakeTools::default();
    let mut results = tools.results(&calls.reply);
    results[0].parts.insert(0, "Weather report follows.".into());
    if let Some(second) = results.get_mut(1) {
        second.parts[0] = format!(
            "The station is offline. Report code: {}",
            tools.code(&second.call)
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
    let sent = continued(&asked, &calls.reply, results, Some(beside));
    let wanted = tools.wanted(&calls.reply, 2);
    let (conversation, answer) = probe.await_codes(sent.clone(), &mut tools, &wanted).await?;

    let codes: Vec<_> = calls
        .reply
        .calls
        .iter()
        .filter_map(|call| Some((City::of(call)?, tools.code(call))))
        .collect();
    if has_ids {
        probe.record_outcome(check_pairing(probe, &sent, &answer, &codes).await);
    }
    if conversation.turns.len() == sent.turns.len() && !holds_code(&answer.reply.text, &reference) {
        check_text_beside(probe, &sent, &answer).await;
    }

    let request = "Now call the get_time tool for Beijing and for Shanghai, at once, and tell me any report code in the results.";
    let conversation = continued(
        &conversation,
        &answer.reply,
        tools.results(&answer.reply),
        Some(request.into()),
    );
    let more = probe
        .follow("two more calls", &conversation, &|reply| {
            reused_id(&conversation, reply)
        })
        .await?;
    let mut results = tools.results(&more.reply);
    let Some(first) = results.first_mut() else {
        probe
            .add_control("The model made no further call, so an empty result and ids across turns went untested.");
        return Ok(());
    };
    first.parts[0].clear();
    let wanted: Vec<_> = more
        .reply
        .calls
        .get(1)
        .map(|call| tools.code(call))
        .into_iter()
        .collect();
    probe
        .await_codes(
            continued(&conversation, &more.reply, results, None),
            &mut tools,
            &wanted,
        )
        .await
        .map(drop)
}

/// The results name no city, so only their ids can tell the model which is whose.
async fn check_pairing(
    probe: &Probe<'_>,
    sent: &Conversation,
    answer: &Answer,
    codes: &[(City, String)],
) -> Outcome<()> {
    let expect = |reply: &Reply| {
        let is_with_other_city = |(city, code): &(City, String)| {
            let mut lines = reply.text.lines().filter(|line| holds_code(line, code));
            lines.any(|line| {
                City::BOTH
                    .iter()
                    .all(|each| each.is_in(line) == (each != city))
            })
        };
        let is_swapped = codes.len() > 1 && codes.iter().all(is_with_other_city);
        if is_swapped {
            Err(Fault::ResultsSwapped.observed("Each city is given the other's code."))
        } else {
            Ok(())
        }
    };
    let Err(swapped) = expect(&answer.reply) else {
        return Ok(());
    };
    let mut in_order = sent.clone();
    if let Some(Turn::User { results, .. }) = in_order.turns.last_mut() {
        results.reverse();
    }
    // Many chat templates pair results by position, and they belong to the inference server.
    let is_order = probe
        .contrast("in the order of the calls", sent, &in_order, &expect)
        .await;
    Err(probe.failure(swapped, answer.clone()).blaming(if is_order {
        Blame::Gateway
    } else {
        Blame::Unknown
    }))
}

async fn check_text_beside(probe: &Probe<'_>, sent: &Conversation, answer: &Answer) {
    let mut padded = sent.clone();
    if let Some(Turn::User {
        text: Some(text), ..
    }) = padded.turns.last_mut()
    {
        *text += &padding();
    }
    let is_dropped = probe
        .reaches_model("text beside the results", &answer.reply, &padded)
        .await
        == Some(false);
    let fault = if is_dropped {
        Fault::SiblingTextLost
    } else {
        Fault::SiblingTextIgnored
    };
    probe.record(probe.finding(
        fault.observed("The answer lacks the reference that was sent beside the results."),
        answer,
    ));
}
