//! A call with the arguments of a small source file, and the longest silence while it arrives.

use serde_json::{Value, json};

use super::journal;
use crate::checks::arguments::damage;
use crate::checks::arguments::dictation::Dictation;
use crate::checks::probe::Probe;
use crate::checks::relay::Answer;
use crate::checks::step::{Sign, Step, Suspect, Tried};
use crate::checks::weather::any_call;
use crate::model::{Dialect, Experiment, Fault, Observation, OutputLimit, Reply};
use crate::text::{count, duration, excerpt, size};

const BYTES: usize = 12_500;
/// Twice what the text takes, so that a model can think first.
const ROOM: u32 = 8192;
/// A file ten times this size would then pass the minute after which proxies close a silent connection.
const RISKY_SILENCE_MS: u32 = 5_000;

pub async fn run(probe: &Probe<'_>) -> Tried<()> {
    let [long, short] = [BYTES, 1].map(|bytes| {
        Dictation::new(
            "write_file",
            json!({"path": "journal.txt", "content": journal(bytes)}),
        )
    });
    let expect = |reply: &Reply| {
        is_whole(reply, &short.arguments).or_else(|_| is_whole(reply, &long.arguments))
    };
    let mut conversation = long.conversation();
    conversation.is_slow = true;
    conversation.limit = OutputLimit::AtLeast(ROOM);
    let label = "a long call";
    let mut tried = probe.send(label, conversation.clone(), &expect).await;
    // The row's own limit is known to be accepted, and may be enough.
    if let Err(refusal) = &tried
        && refusal.may_be_about_limit()
    {
        conversation.limit = OutputLimit::Row;
        let step = Step::new(label, conversation.clone(), &expect);
        tried = probe.resend(&step, &refusal.answer).await.unwrap_or(tried);
    }
    let cuts = [
        Fault::LongCallLost,
        Fault::ArgsFragmentLost,
        Fault::StreamCut,
        Fault::TokenLimit,
    ];
    let step = Step::new(label, conversation, &expect)
        .suspecting_for(&cuts, Experiment::ShortCall, &short.conversation())
        .suspecting(Suspect::new(
            Sign::Refusal,
            Experiment::ShortCall,
            short.conversation(),
        ))
        .sparing();
    let answer = probe.pursue(&step, tried).await?;
    probe.remark(timing(&answer, probe.dialect()), &answer);
    Ok(())
}

fn is_whole(reply: &Reply, wanted: &Value) -> Result<(), Observation> {
    any_call(reply)?;
    let call = &reply.calls[0];
    let mut got = Value::from(call.input());
    let Some(content) = got["content"].as_str().filter(|text| !text.is_empty()) else {
        let detail = format!(
            "Of {} of arguments, only {} arrived.",
            size(BYTES),
            excerpt(&call.arguments, 200)
        );
        return Err(Fault::LongCallLost.observed(detail).at(call.offset));
    };
    // A model that tires stops at the end of a line, and a limit falls anywhere.
    let rest = wanted["content"]
        .as_str()
        .and_then(|whole| whole.strip_prefix(content.trim_end()));
    if rest.is_some_and(|rest| rest.contains('\n') && !rest.starts_with('\n')) {
        let detail = format!(
            "Of {} of text, only the first {} arrived.",
            size(BYTES),
            size(content.len())
        );
        return Err(Fault::LongCallLost.observed(detail).at(call.offset));
    }
    // Models like to end a file with a line end.
    got["content"] = content.trim_end().into();
    match damage::between(wanted, &got) {
        Some(damage) => Err(Fault::ArgsDiffer.observed(damage.detail).at(call.offset)),
        None => Ok(()),
    }
}

fn timing(answer: &Answer, dialect: Dialect) -> Observation {
    let call = &answer.reply.calls[0];
    let silence = answer.pace.longest_silence_ms;
    let detail = format!(
        "{} of arguments came in {} over {}. The longest silence was {}.",
        size(call.arguments.len()),
        count(call.fragments.len(), "fragment"),
        duration(answer.pace.arguments_ms),
        duration(silence),
    );
    // A silence before arguments that then flow is the model's thinking. Gemini sends every call whole.
    let came_at_once = answer.pace.arguments_ms < silence / 10 && dialect != Dialect::Gemini;
    if came_at_once && silence >= RISKY_SILENCE_MS {
        Fault::LongCallHeld.observed(detail)
    } else {
        Fault::LongCallTimed.observed(detail)
    }
}
