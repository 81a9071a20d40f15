//! A round trip through the tool with free-text input that Codex declares to the models that it knows.

use serde_json::{Value, json};

use crate::checks::probe::Probe;
use crate::checks::step::{Sign, Step, Suspect, Tried, anything};
use crate::checks::tool_results::FakeTools;
use crate::checks::weather;
use crate::clients::Outfit;
use crate::model::{Conversation, Experiment, Fault, Feature, Observation, Reply, Tool, ToolKind};

pub async fn run(probe: &Probe<'_>, outfit: &Outfit) -> Tried<()> {
    let Some(name) = outfit.custom_tool else {
        return Ok(());
    };
    let declaring = |tool| {
        let prompt = format!("Call the {name} tool with the text: Beijing is sunny.");
        let in_item = outfit
            .has(Feature::AdditionalTools)
            .then_some(Feature::AdditionalTools);
        Conversation::new(prompt, vec![tool]).with(|c| c.features.extend(in_item))
    };
    let description = "Takes free text, and says what became of it.";
    let custom = declaring(Tool {
        kind: ToolKind::Custom,
        ..Tool::new(name, description, Value::Null)
    });
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}});
    let as_function = declaring(Tool::new(name, description, schema));
    let step = Step::new("a custom tool", custom, &weather::any_call)
        .suspecting_for(&[Fault::NoCall], Experiment::AsFunction, &as_function)
        .suspecting(Suspect::new(
            Sign::Refusal,
            Experiment::AsFunction,
            as_function,
        ));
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
    let as_function = reply.calls.iter().find(|call| !call.is_custom());
    as_function.map_or(Ok(()), |call| {
        Err(Fault::CustomToolLost
            .observed("It is called as a function.")
            .at(call.offset))
    })
}
