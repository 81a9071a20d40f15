//! A round trip in the shape that the dialect's agent CLI sends, with our own prompts and identity.

use futures_util::join;
use serde_json::Value;

use super::probe::Probe;
use super::step::{Failure, Sign, Step, Suspect, Tried, anything};
use super::tool_results::{FakeTools, return_results};
use super::weather::{self, WEATHER, calls_with_city};
use super::{Ability, Check, Reach, Suite};
use crate::clients::{Fallback, Shape, agent_shape};
use crate::dialect::NAMESPACE;
use crate::model::{CheckId, Conversation, Experiment, Fault, Feature, Observation, Reply, Tool};

const FIRST_STEP: &str = "the call, as the agent asks";

pub static CHECK: Check = Check {
    id: CheckId::new("client-shape"),
    short: "cli",
    expected: "A round trip works in the request shape of the dialect's agent CLI.",
    suite: Suite::Full,
    requests: 4,
    reach: Reach::AgentOnly,
    needs: Ability::CompletesTrips,
    run: |probe| Box::pin(run(probe)),
};

async fn run(probe: &Probe<'_>) -> Tried<()> {
    let shape = agent_shape(probe.dialect());
    let (shaped, custom) = join!(shaped_trip(probe, shape), custom_tool(probe, shape));
    probe.record(shaped);
    custom
}

/// Meets each refusal with the fallback that the real client has for it, and only then investigates.
async fn shaped_trip(probe: &Probe<'_>, shape: &'static Shape) -> Tried<()> {
    let mut conversation = opening(shape);
    let mut fallbacks: Vec<_> = shape.fallbacks.iter().collect();
    let tried = loop {
        let refusal = match probe
            .send(FIRST_STEP, conversation.clone(), &calls_with_city)
            .await
        {
            Err(failure) if failure.case.is_refusal() => failure,
            tried => break tried,
        };
        if shape
            .spared_errors
            .iter()
            .any(|word| refusal.error_text().contains(word))
        {
            return Err(restated(probe, &refusal, Fault::ClientShapeUnproven, ""));
        }
        let applies = |fallback: &&Fallback| {
            fallback
                .words
                .iter()
                .all(|word| refusal.error_text().contains(word))
        };
        let Some(index) = fallbacks.iter().position(applies) else {
            break Err(refusal);
        };
        let feature = fallbacks.remove(index).toggle;
        let change = format!(
            "Sent again {} {feature}. ",
            if conversation.has(feature) {
                "without"
            } else {
                "with"
            }
        );
        probe.record::<()>(Err(restated(
            probe,
            &refusal,
            Fault::ClientFallback,
            &change,
        )));
        conversation = toggled(&conversation, feature);
    };
    let calls = probe.pursue(&first_step(conversation), tried).await?;

    let in_namespace = calls.conversation.has(Feature::Namespace);
    let is_astray =
        |call: &&crate::model::Call| in_namespace && call.namespace.as_deref() != Some(NAMESPACE);
    if let Some(call) = calls.reply.calls.iter().find(is_astray) {
        let detail = format!("The call to {WEATHER} does not name the namespace {NAMESPACE}.");
        return Err(probe.failure(
            Fault::NamespaceToolLost.observed(detail).at(call.offset),
            calls,
        ));
    }
    return_results(probe, &calls, 1).await.map(drop)
}

fn opening(shape: &'static Shape) -> Conversation {
    let in_namespace = shape.features.contains(&Feature::Namespace);
    let name = if in_namespace {
        WEATHER.into()
    } else {
        shape.tool_name("weather", WEATHER)
    };
    let mut tool = weather::city_tool(&name, "Get the current weather in one city.");
    if !in_namespace {
        tool.schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    }
    tool.schema["additionalProperties"] = false.into();
    Conversation::new(weather::question(&name), vec![tool]).with(|c| {
        c.features.clone_from(&shape.features);
        c.beta_flags = &shape.beta_flags;
        c.as_agent = true;
    })
}

fn first_step(conversation: Conversation) -> Step<'static> {
    let without = |&feature| {
        (
            Experiment::Without(feature),
            toggled(&conversation, feature),
        )
    };
    let mut suspects = vec![Suspect {
        parts: conversation.features.iter().map(without).collect(),
        ..Suspect::new(Sign::Refusal, Experiment::PlainShape, weather::one_city())
    }];
    if conversation.has(Feature::Namespace) {
        let (experiment, flat) = without(&Feature::Namespace);
        for fault in [
            Fault::NoCall,
            Fault::ToolUndeclared,
            Fault::ToolNameNotRestored,
        ] {
            suspects.push(Suspect::new(
                Sign::Fault(fault),
                experiment.clone(),
                flat.clone(),
            ));
        }
    }
    Step {
        suspects,
        ..Step::new(FIRST_STEP, conversation, &calls_with_city)
    }
}

fn toggled(conversation: &Conversation, feature: Feature) -> Conversation {
    conversation.with(
        |c| match c.features.iter().position(|&each| each == feature) {
            Some(index) => _ = c.features.remove(index),
            None => c.features.push(feature),
        },
    )
}

/// A refusal that means something else for this client than the error's own entry says.
fn restated(probe: &Probe<'_>, refusal: &Failure, fault: Fault, before: &str) -> Box<Failure> {
    let detail = format!("{before}{}", refusal.case.finding.message);
    let mut answer = refusal.answer.clone();
    answer.error = None;
    probe.failure(fault.observed(detail), answer)
}

async fn custom_tool(probe: &Probe<'_>, shape: &Shape) -> Tried<()> {
    let Some(name) = shape.custom_tool(probe.model()) else {
        return Ok(());
    };
    let declaring = |tool| {
        Conversation::new(
            format!("Call the {name} tool with the text: Beijing is sunny."),
            vec![tool],
        )
    };
    let description = "Apply a patch. The input is free text.";
    let custom = declaring(Tool {
        custom: true,
        ..Tool::new(name, description, Value::Null)
    });
    let schema = serde_json::json!({"type": "object", "properties": {"text": {"type": "string"}}});
    let as_function = declaring(Tool::new(name, description, schema));
    let mut step = Step::new("a custom tool", custom, &weather::any_call);
    for sign in [Sign::Refusal, Sign::Fault(Fault::NoCall)] {
        step = step.suspecting(Suspect::new(
            sign,
            Experiment::AsFunction,
            as_function.clone(),
        ));
    }
    let call = match probe.test(&step).await {
        Err(failure)
            if failure.case.is(Fault::NoCall) && !failure.case.works(&Experiment::AsFunction) =>
        {
            let untested = Fault::PartUntested.observed("The model does not use the custom tool.");
            return Err(probe.failure(untested, failure.answer));
        }
        tried => probe.hold(tried?, &is_custom_call)?,
    };
    let replay = call.continued(FakeTools::default().results(&call.reply), None);
    probe
        .test(&Step::new("the custom tool's output", replay, &anything))
        .await
        .map(drop)
}

fn is_custom_call(reply: &Reply) -> Result<(), Observation> {
    let as_function = reply.calls.iter().find(|call| !call.custom);
    as_function.map_or(Ok(()), |call| {
        Err(Fault::CustomToolLost
            .observed("It is called as a function.")
            .at(call.offset))
    })
}
