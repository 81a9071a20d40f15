//! Arguments arrive exactly: none at all, and the values that converters and parsers damage.

pub(super) mod damage;
pub(super) mod dictation;

use futures_util::future::join_all;
use futures_util::join;
use serde_json::{Value, json};

use super::controls::copies_so;
use super::probe::Probe;
use super::step::{Sign, Step, Suspect, Tried, anything};
use super::tool_results::FakeTools;
use super::weather::{self, WEATHER};
use super::{Ability, Check, Reach, Suite};
use crate::model::{CheckId, Conversation, Experiment, Fault, Observation, Reply, Tool};
use crate::text::excerpt;
use dictation::Dictation;

pub static CHECK: Check = Check {
    id: CheckId::new("arguments"),
    expected: "An empty call with no arguments, and six calls with the dictated arguments exactly.",
    shown: "Arguments arrived unchanged: empty, null, nested and unusual values too.",
    suite: Suite::Full,
    requests: 8,
    tokens: 3500,
    reach: Reach::SomeTools,
    needs: Ability::KeepsCalls,
    run: |probe| Box::pin(run(probe)),
};

const STATUS: &str = "get_status";

async fn run(probe: &Probe<'_>) -> Tried<()> {
    let dictations = dictation::all();
    let calls = dictations.iter().map(|each| dictated(probe, each));
    let (none, calls) = join!(no_arguments(probe), join_all(calls));
    for tried in calls {
        probe.record(tried);
    }
    none
}

async fn no_arguments(probe: &Probe<'_>) -> Tried<()> {
    let tool = Tool::new(
        STATUS,
        "Get the weather station's status.",
        json!({"type": "object", "properties": {}}),
    );
    // A parser that streams may lose its place at the empty call, so another follows it.
    let conversation = Conversation::new(
        "Call the get_status tool, which takes no arguments, and then at once the get_weather tool for Beijing. \
         Tell me their results.",
        vec![tool, weather::weather_tool(WEATHER)],
    );
    let call = probe
        .test(&Step::new("no arguments", conversation, &is_empty_call))
        .await?;
    let replay = call.continued(FakeTools::default().results(&call.reply), None);
    probe
        .test(&Step::new("the empty call, replayed", replay, &anything))
        .await
        .map(drop)
}

/// A model that makes one call in a turn may leave the second out.
fn is_empty_call(reply: &Reply) -> Result<(), Observation> {
    weather::any_call(reply)?;
    let (empty, others): (Vec<_>, Vec<_>) =
        reply.calls.iter().partition(|call| call.name == STATUS);
    others.into_iter().try_for_each(weather::has_city)?;
    let Some(call) = empty.into_iter().find(|call| !call.input().is_empty()) else {
        return Ok(());
    };
    let detail = format!(
        "The call has the arguments {}",
        excerpt(&call.arguments, 200)
    );
    Err(Fault::SchemaPlaceholderInjected
        .observed(detail)
        .at(call.offset))
}

async fn dictated(probe: &Probe<'_>, dictation: &Dictation) -> Tried<()> {
    let expect = |reply: &Reply| damage::matches_exactly(reply, &dictation.arguments);
    // One label for all, so that a cause which they share is investigated once.
    let step = Step::new("dictated arguments", dictation.conversation(), &expect)
        .suspecting(Suspect::new(
            Sign::Refusal,
            Experiment::BlandValues,
            dictation.with_bland_values(),
        ))
        .suspecting(Suspect::new(
            Sign::Refusal,
            Experiment::PlainSchema,
            weather::one_city(),
        ));
    let Err(mut failure) = probe.test(&step).await else {
        return Ok(());
    };
    let case = &failure.case;
    if case.works(&Experiment::PlainSchema) {
        let before = format!(
            "The schema of {} is refused, which `schema` looks into. ",
            dictation.tool
        );
        return Err(probe.restated(&failure, Fault::PartUntested, &before));
    }
    let is_changed = case.is(Fault::ArgsDiffer) || case.is_converters_work();
    if is_changed && !case.works_in_other_mode() {
        let expect = |reply: &Reply| is_exact_copy(&reply.text, &dictation.arguments);
        let text = dictation.arguments.to_string();
        let control = copies_so(&probe.for_controls(), &text, &expect).await;
        failure.case.controls.push(control);
    }
    Err(failure)
}

/// An answer with no JSON in it is no attempt, and says nothing of how well the model copies.
fn is_exact_copy(answer: &str, wanted: &Value) -> Result<(), Observation> {
    let Some(start) = answer.find('{') else {
        return Err(Fault::NoCall.observed("The answer holds no JSON."));
    };
    let mut values = serde_json::Deserializer::from_str(&answer[start..]).into_iter();
    let copy = values.next().and_then(Result::ok).unwrap_or(Value::Null);
    match damage::between(wanted, &copy) {
        Some(damage) => Err(Fault::ResultMissing.observed(damage.detail)),
        None => Ok(()),
    }
}
