//! A round trip in the shape that the dialect's agent CLI sends, with our own prompts and identity.

use futures_util::future::join_all;
use futures_util::join;
use serde_json::Value;

use super::probe::{Failure, Outcome, Probe, anything};
use super::tool_results::{FakeTools, continued};
use super::{Check, Reach, Suite, weather};
use crate::diagnose::Class;
use crate::dialect::NAMESPACE;
use crate::model::{Blame, CheckId, Conversation, Fault, Feature, Observation, Reply, Tool};
use crate::text::list;

pub static CHECK: Check = Check {
    id: CheckId::new("client-shape"),
    short: "cli",
    expected: "A round trip works in the request shape of the dialect's agent CLI.",
    suite: Suite::Full,
    requests: 4,
    reach: Reach::AgentOnly,
    run: |probe| Box::pin(run(probe)),
};

async fn run(probe: &Probe<'_>) -> Outcome<()> {
    let (shaped, custom) = join!(shaped_trip(probe), custom_tool(probe));
    probe.record_outcome(shaped);
    custom
}

async fn shaped_trip(probe: &Probe<'_>) -> Outcome<()> {
    let agent = &probe.api().agent;
    let in_namespace = agent.features.contains(&Feature::Namespace);
    let name = if in_namespace {
        weather::WEATHER.into()
    } else {
        (agent.tool_name)("weather", weather::WEATHER)
    };
    let mut tool = weather::city_tool(&name, "Get the current weather in one city.");
    if !in_namespace {
        tool.schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    }
    tool.schema["additionalProperties"] = false.into();
    let mut asked = Conversation::new(weather::question(&name), vec![tool])
        .with(|c| (c.features, c.as_agent) = (agent.features.into(), true));

    let calls = loop {
        let failure = match probe
            .ask(
                "the call, as the agent asks",
                &asked,
                &weather::calls_with_city,
            )
            .await
        {
            Ok(calls) => break calls,
            Err(failure) if failure.is_refusal() => failure,
            Err(failure) => return Err(explain_reply(probe, &asked, failure).await),
        };
        let applies =
            |word: Option<&str>| word.is_none_or(|word| failure.error_text().contains(word));
        let Some(&(dropped, _)) = agent
            .fallbacks
            .iter()
            .find(|&&(feature, word)| asked.has(feature) && applies(word))
        else {
            return Err(name_refused_features(probe, &asked, failure).await);
        };
        probe.record(
            probe
                .rename(
                    failure,
                    Fault::ClientFallback,
                    &format!("Sent again without {dropped}."),
                )
                .finding,
        );
        asked = without(&asked, dropped);
    };
    if let Some(call) = calls
        .reply
        .calls
        .iter()
        .find(|call| in_namespace && call.namespace.as_deref() != Some(NAMESPACE))
    {
        let lost = Fault::NamespaceToolLost.observed(format!(
            "The call to {name} does not name the namespace {NAMESPACE}."
        ));
        return Err(probe.failure(lost.at(call.offset), calls));
    }
    probe.return_results(&asked, &calls, 1).await.map(drop)
}

fn without(asked: &Conversation, feature: Feature) -> Conversation {
    asked.with(|c| c.features.retain(|&each| each != feature))
}

async fn explain_reply(
    probe: &Probe<'_>,
    asked: &Conversation,
    failure: Box<Failure>,
) -> Box<Failure> {
    let (flat, expect) = (
        without(asked, Feature::Namespace),
        &weather::calls_with_city,
    );
    let is_suspect = asked.has(Feature::Namespace) && failure.is_undecided();
    if is_suspect
        && probe
            .contrast("with no namespace", asked, &flat, expect)
            .await
    {
        return probe.rename(failure, Fault::NamespaceToolLost, "");
    }
    probe.investigate(&flat, expect, failure).await
}

async fn name_refused_features(
    probe: &Probe<'_>,
    asked: &Conversation,
    failure: Box<Failure>,
) -> Box<Failure> {
    if !probe
        .contrast("in a plain shape", asked, &weather::one_city(), &anything)
        .await
    {
        return failure;
    }
    let control = probe.control();
    let each = asked.features.iter().map(async |&feature| {
        control
            .ask(
                &format!("without {feature}"),
                &without(asked, feature),
                &anything,
            )
            .await
            .ok()
            .map(|_| feature)
    });
    let cures: Vec<_> = join_all(each)
        .await
        .into_iter()
        .flatten()
        .map(|feature| feature.to_string())
        .collect();
    let more = if cures.is_empty() {
        format!(
            "No one of these is the cause alone: {}.",
            list(&asked.features)
        )
    } else {
        format!("It is accepted without {}.", cures.join(", or without "))
    };
    let blame = if failure.class() == Some(Class::Thinking) {
        Blame::Model
    } else {
        Blame::Gateway
    };
    probe
        .rename(failure, Fault::ClientShapeRefused, &more)
        .blaming(blame)
}

async fn custom_tool(probe: &Probe<'_>) -> Outcome<()> {
    if !probe.api().agent.has_custom_tools {
        return Ok(());
    }
    let tool = Tool {
        custom: true,
        ..Tool::new(
            "write_note",
            "Write a note. The input is free text.",
            Value::Null,
        )
    };
    let asked = Conversation::new(
        "Call the write_note tool with the text: Beijing is sunny.",
        vec![tool],
    );
    let answer = match probe.open("a custom tool", &asked, &is_custom_call).await {
        Ok(answer) => answer,
        Err(failure)
            if failure.finding.is(Fault::NoCall) || failure.finding.blame == Blame::Model =>
        {
            probe.add_control(
                "The model does not use the custom tool, so its round trip went untested.",
            );
            return Ok(());
        }
        Err(failure)
            if [Fault::ToolsDropped, Fault::ToolsRefused]
                .iter()
                .any(|&fault| failure.finding.is(fault)) =>
        {
            return Err(probe.rename(failure, Fault::CustomToolLost, ""));
        }
        Err(failure) => return Err(failure),
    };
    let replay = continued(
        &asked,
        &answer.reply,
        FakeTools::default().results(&answer.reply),
        None,
    );
    probe
        .follow("the custom tool's output", &replay, &anything)
        .await
        .map(drop)
}

fn is_custom_call(reply: &Reply) -> Result<(), Observation> {
    weather::any_call(reply)?;
    let as_function = reply.calls.iter().find(|call| !call.custom);
    as_function.map_or(Ok(()), |call| {
        Err(Fault::CustomToolLost
            .observed("It is called as a function.")
            .at(call.offset))
    })
}
