//! A round trip through the tool with free-text input that Codex declares to the models that it knows.

use serde_json::{Value, json};

use crate::checks::probe::Probe;
use crate::checks::step::{Sign, Step, Suspect, Tried};
use crate::checks::tool_results::return_results;
use crate::checks::weather;
use crate::clients::Outfit;
use crate::model::{Conversation, Experiment, Fault, Feature, Observation, Reply, Tool, ToolKind};
use crate::text::excerpt;

pub async fn run(probe: &Probe<'_>, outfit: &Outfit) -> Tried<()> {
    let Some(name) = outfit.custom_tool else {
        return Ok(());
    };
    let declaring = |tool| {
        let prompt = format!(
            "Call the {name} tool once with the text \"Beijing is sunny.\" Then tell me the report code from its result, exactly."
        );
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
    let step = Step::new("a custom tool", custom, &has_free_text)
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
    return_results(probe, &call, 1).await.map(drop)
}

/// Any text will do, since a model that knows the tool's name may write a patch or a script.
fn has_free_text(reply: &Reply) -> Result<(), Observation> {
    weather::any_call(reply)?;
    for call in reply.calls.iter().filter(|call| call.is_custom()) {
        let detail = if call.arguments.trim().is_empty() {
            "The call's input is empty.".into()
        } else if call.parsed().is_ok_and(|input| input.is_object()) {
            format!(
                "The call's input is wrapped in JSON: {}",
                excerpt(&call.arguments, 200)
            )
        } else {
            continue;
        };
        return Err(Fault::CustomInputChanged.observed(detail).at(call.offset));
    }
    Ok(())
}

fn is_custom_call(reply: &Reply) -> Result<(), Observation> {
    for call in &reply.calls {
        let detail = match call.namespace.as_deref() {
            _ if !call.is_custom() => "It is called as a function.".into(),
            // Codex takes these two for the same.
            None | Some("functions") => continue,
            Some(other) => format!(
                "It is called in the namespace {}, where Codex does not find it.",
                excerpt(other, 100)
            ),
        };
        return Err(Fault::CustomToolLost.observed(detail).at(call.offset));
    }
    Ok(())
}
