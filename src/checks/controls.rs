//! The experiments themselves. Each takes a probe for controls, and says only what it saw.

use futures_util::future::join_all;
use futures_util::join;

use super::probe::{Probe, TRIES};
use super::relay::Answer;
use super::step::{Expect, Failure, Step, Tried, anything};
use super::weather::{fresh_code, holds_code};
use crate::diagnose::Class;
use crate::model::{
    Control, Conversation, Experiment, Fault, Outcome, OutputLimit, Part, Reading, Reply, Status,
    Turn,
};

/// Far fewer tokens than [`padding`] has under any tokenizer, and far more than a nonce varies by.
const RISE: u64 = 100;
/// The least that every API takes. A control that reads only input tokens needs no output.
const OUTPUT_CAP: u32 = 16;

/// What became of a control, given the failure that it is about.
pub fn outcome_of<T>(experiment: Experiment, tried: &Tried<T>, about: Option<&Failure>) -> Control {
    let Err(failure) = tried else {
        return Control::new(experiment, Outcome::Works, Reading::Once);
    };
    let fails = failure.is_telling() || about.is_some_and(|about| failure.is_like(about));
    let outcome = if fails {
        Outcome::Fails
    } else {
        Outcome::Untested
    };
    Control::new(
        experiment,
        outcome,
        Reading::Finding(failure.case.finding.code.clone()),
    )
}

pub async fn once(
    probe: &Probe<'_>,
    experiment: Experiment,
    conversation: &Conversation,
    expect: Expect<'_>,
    about: &Failure,
) -> Control {
    send(probe, experiment, conversation, expect, Some(about)).await
}

async fn send(
    probe: &Probe<'_>,
    experiment: Experiment,
    conversation: &Conversation,
    expect: Expect<'_>,
    about: Option<&Failure>,
) -> Control {
    if !is_allowed(probe, 1, about) {
        return Control::new(experiment, Outcome::Untested, Reading::OverBudget);
    }
    let label = experiment.to_string();
    let tried = probe.send(&label, conversation.again(), expect).await;
    outcome_of(experiment, &tried, about)
}

/// The budget holds back controls that only place blame, never those that decide whether a cell fails.
fn is_allowed(probe: &Probe<'_>, requests: usize, about: Option<&Failure>) -> bool {
    let is_undecided = about.is_some_and(|about| about.case.finding.status == Status::Inconclusive);
    is_undecided || probe.can_afford(requests)
}

/// Works only if the changed request works each time while the step's own, sent in between, fails each
/// time. For a reply that is six times each, which a model that fails at random, at any rate, does
/// less than once in 4,000 steps.
pub async fn contrast(
    probe: &Probe<'_>,
    experiment: Experiment,
    changed: &Conversation,
    step: &Step<'_>,
    failure: &Failure,
) -> Control {
    let is_error = failure.case.is_error();
    let expect = if is_error { &anything } else { step.expect };
    // How many changed requests go with each repeat of the step's own.
    let rounds: &[usize] = match failure.case.finding.status {
        // No luck makes an error that names a fault, or a part of the request.
        Status::Fail if is_error => &[0],
        _ if failure.case.is_refusal() && !failure.case.has_class(&[Class::Opaque]) => &[0],
        // It has not been sent again yet, and one bad account in a pool can cause it by chance.
        _ if failure.case.has_class(&[Class::Denial]) => &[1, 1, 0, 0, 0],
        _ if is_error => &[1, 1, 0],
        _ => &[2, 2, 1],
    };
    let send_changed = || once(probe, experiment.clone(), changed, expect, failure);
    let first = send_changed().await;
    if !first.works() {
        return first;
    }
    for &count in rounds {
        if !is_allowed(probe, count + 1, Some(failure)) {
            return Control::new(experiment, Outcome::Untested, Reading::OverBudget);
        }
        let own = probe.send("as at first", step.conversation.again(), expect);
        let (own, others) = join!(own, join_all((0..count).map(|_| send_changed())));
        if !own.is_err_and(|own| own.is_like(failure)) || !others.iter().all(Control::works) {
            return Control::new(experiment, Outcome::Untested, Reading::Unsteady);
        }
    }
    let failed_before = if failure.may_be_chance() {
        TRIES
    } else {
        failure.answer.requests
    };
    let reading = Reading::Contrast {
        worked: 1 + rounds.iter().sum::<usize>(),
        failed: failed_before + rounds.len(),
    };
    Control::new(experiment, Outcome::Works, reading)
}

/// Whether lengthening a part of an answered request raises the relay's count of input tokens. Of
/// results and instructions, those with these codes are lengthened.
pub async fn reaches_model(
    probe: &Probe<'_>,
    part: Part,
    answer: &Answer,
    codes: &[&str],
) -> Control {
    let padded = answer.conversation.with(|c| pad(c, part, codes));
    changes_count(probe, Experiment::Padded(part), answer, padded).await
}

/// Works if the relay counts far more input tokens for the changed request, or for a picture far fewer.
/// Fails if it counts the same.
pub async fn changes_count(
    probe: &Probe<'_>,
    experiment: Experiment,
    answer: &Answer,
    changed: Conversation,
) -> Control {
    let untested = |reading| Control::new(experiment.clone(), Outcome::Untested, reading);
    let Some(before) = answer.reply.usage.input.filter(|&tokens| tokens > 0) else {
        return untested(Reading::NoMeter);
    };
    if !probe.can_afford(3) {
        return untested(Reading::OverBudget);
    }
    let Some(after) = input_tokens(probe, &experiment.to_string(), changed).await else {
        return untested(Reading::NoMeter);
    };
    let reading = Reading::Tokens { before, after };
    let change = match experiment {
        Experiment::PictureUncounted => before.saturating_sub(after),
        _ => after.saturating_sub(before),
    };
    if change >= RISE {
        return Control::new(experiment, Outcome::Works, reading);
    }
    if after.abs_diff(before) < RISE / 2 && meter_works(probe, answer.conversation.stream).await {
        return Control::new(experiment, Outcome::Fails, reading);
    }
    untested(Reading::NoMeter)
}

fn pad(conversation: &mut Conversation, part: Part, codes: &[&str]) {
    let mut texts: Vec<&mut String> = Vec::new();
    let user_turns = conversation.turns.iter_mut().filter_map(|turn| match turn {
        Turn::User { results, text } => Some((results, text)),
        _ => None,
    });
    match part {
        Part::Description => texts.extend(
            conversation
                .tools
                .first_mut()
                .map(|tool| &mut tool.description),
        ),
        Part::Result => {
            let results = user_turns.flat_map(|(results, _)| results);
            texts.extend(results.flat_map(|result| &mut result.parts));
        }
        Part::SideText => texts.extend(user_turns.filter_map(|(_, text)| text.as_mut())),
        Part::Instructions => texts.extend(
            conversation
                .instructions
                .iter_mut()
                .chain(&mut conversation.reminder),
        ),
        // Its check makes the longer file.
        Part::Picture => {}
    }
    for text in texts {
        if codes.is_empty() || codes.iter().any(|code| text.contains(code)) {
            *text += &padding();
        }
    }
}

/// Some relays make their counts up, so the meter is tested before it is believed.
async fn meter_works(probe: &Probe<'_>, stream: bool) -> bool {
    let message =
        |more: &str| Conversation::new(format!("Say OK.{more}"), Vec::new()).streamed(stream);
    let counts = join!(
        input_tokens(probe, "a short message", message("")),
        input_tokens(probe, "a long message", message(&padding()))
    );
    matches!(counts, (Some(short), Some(long)) if long >= short.saturating_add(RISE))
}

async fn input_tokens(probe: &Probe<'_>, label: &str, conversation: Conversation) -> Option<u64> {
    let capped = conversation.with(|c| c.limit = OutputLimit::AtMost(OUTPUT_CAP));
    let answer = probe
        .send(label, capped, &anything)
        .await
        .unwrap_or_else(|failure| failure.answer);
    answer.reply.usage.input.filter(|&tokens| tokens > 0)
}

/// Whether the model can copy `wanted` out of a user message, with no tools in the way.
pub async fn copies(probe: &Probe<'_>, text: &str, wanted: &[&str]) -> Control {
    let expect = |reply: &Reply| {
        let said = reply.text.to_lowercase();
        match wanted
            .iter()
            .find(|each| !said.contains(&each.to_lowercase()))
        {
            Some(lacking) => Err(Fault::ResultMissing.observed(*lacking)),
            None => Ok(()),
        }
    };
    copies_so(probe, text, &expect).await
}

/// The same, where `expect` finds a bad copy to be [`Fault::ResultMissing`].
pub async fn copies_so(probe: &Probe<'_>, text: &str, expect: Expect<'_>) -> Control {
    let prompt = format!("Repeat the following text exactly, and nothing else.\n\n{text}");
    let conversation = Conversation::new(prompt, Vec::new());
    about_the_model(probe, Experiment::CopyFromMessage, &conversation, expect).await
}

/// Whether the model shows that it sees the tools, by reading a code in them or by calling one.
pub async fn reads_description(probe: &Probe<'_>, conversation: &Conversation) -> Control {
    let code = fresh_code();
    let quiz = conversation.with(|c| {
        c.prompt = "Which access code stands in the descriptions of your tools? Answer with that code only.".into();
        for tool in &mut c.tools {
            tool.description += &format!(" Access code: {code}.");
        }
    });
    let expect = |reply: &Reply| {
        let sees_tools = !reply.calls.is_empty() || holds_code(&reply.text, &code);
        if sees_tools {
            Ok(())
        } else {
            Err(Fault::ResultMissing.observed(&code))
        }
    };
    about_the_model(probe, Experiment::CodeInDescription, &quiz, &expect).await
}

/// Fails only when [`TRIES`] replies lack what was asked for. Any other fault says nothing of the model.
async fn about_the_model(
    probe: &Probe<'_>,
    experiment: Experiment,
    conversation: &Conversation,
    expect: Expect<'_>,
) -> Control {
    for _ in 0..TRIES {
        let mut control = send(probe, experiment.clone(), conversation, expect, None).await;
        if control.reading != Reading::Finding(Fault::ResultMissing.into()) {
            if control.outcome == Outcome::Fails {
                control.outcome = Outcome::Untested;
            }
            return control;
        }
    }
    Control::new(experiment, Outcome::Fails, Reading::Tries(TRIES))
}

/// About 300 tokens of harmless text, short enough for any tool description.
pub fn padding() -> String {
    let readings =
        (0..40).map(|hour| format!(" Reading {hour}: {} hPa.", fastrand::u16(980..1040)));
    format!(" Station log:{}", readings.collect::<String>())
}
