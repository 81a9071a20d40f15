//! Names as MCP clients make them come back byte for byte, from among as many tools as a few servers have.

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::json;

use super::narrowing::{Part, Parts};
use super::probe::Probe;
use super::step::{Sign, Step, Suspect, Tried};
use super::weather::{self, any_call};
use super::{Ability, Check, Reach, Suite};
use crate::model::{CheckId, Conversation, Dialect, Experiment, Fault, Tool};
use crate::text::list;

pub static CHECK: Check = Check {
    id: CheckId::new("tool-names"),
    expected: "Among 124 tools, a call to each that is asked for, under exactly the name that was declared.",
    shown: "Among 124 tools, long and unusual names came back unchanged.",
    suite: Suite::Full,
    requests: 1,
    tokens: 5000,
    reach: Reach::SomeTools,
    needs: Ability::ParallelCalls,
    run: |probe| Box::pin(run(probe)),
};

const TOOLS: [(&str, &str); 4] = [
    (
        "mcp__weather__get_forecast",
        "Get the forecast for one city.",
    ),
    ("GetAirQuality", "Get the air quality in one city."),
    ("get-wind-speed", "Get the wind speed in one city."),
    (
        "mcp__national_climate_archive__look_up_average_rainfall_by_month",
        "Get the average rainfall in one city.",
    ),
];
const _: () = assert!(TOOLS[3].0.len() == 64);

/// Only Messages takes more than 64 characters, and Claude Code sends them.
const LONG_NAME: (&str, &str) = (
    "mcp__plugin_coast-guard_harbour-office__look_up_tide_table_by_harbour",
    "Get the tide table for one city.",
);
const _: () = assert!(LONG_NAME.0.len() == 69);
/// OpenAI takes 128, and a relay may add a few of its own.
const CROWD: usize = 124;

/// The wanted tools stand last, where a relay that silently keeps only the first few loses them.
fn crowded(conversation: &Conversation) -> Conversation {
    let filler = |number| {
        Tool::new(
            format!("spare_{number}"),
            "Unused.",
            json!({"type": "object", "properties": {"id": {"type": "string"}}}),
        )
    };
    conversation.with(|c| {
        let fillers = (c.tools.len()..CROWD).map(filler);
        c.tools.splice(..0, fillers);
    })
}

fn asking_for(tools: &[(&str, &str)]) -> Conversation {
    let prompt = format!(
        "Call each of these tools once for Beijing, all at once: {}.",
        list(tools.iter().map(|tool| tool.0))
    );
    Conversation::new(
        prompt,
        tools
            .iter()
            .map(|(name, description)| weather::city_tool(name, description))
            .collect(),
    )
}

async fn run(probe: &Probe<'_>) -> Tried<()> {
    let part = |(name, _): (&'static str, &str)| Part {
        experiment: Experiment::Only(name.into()),
        words: vec![name],
    };
    let parts = Parts {
        each: TOOLS.map(part).into(),
        build: Arc::new(|places| {
            let tools: Vec<_> = places.iter().map(|&place| TOOLS[place]).collect();
            asking_for(&tools)
        }),
    };
    let mut wanted = TOOLS.to_vec();
    wanted.extend((probe.dialect() == Dialect::Messages).then_some(LONG_NAME));
    let few = asking_for(&wanted);
    let unseen = [Fault::NoCall, Fault::ToolUndeclared];
    let mut step = Step::new("names among many tools", crowded(&few), &any_call)
        .suspecting_for(&unseen, Experiment::FewTools, &few)
        .suspecting(Suspect::new(Sign::Refusal, Experiment::FewTools, few));
    if wanted.contains(&LONG_NAME) {
        step = step.suspecting(Suspect::new(
            Sign::Refusal,
            Experiment::ShortNames,
            asking_for(&TOOLS),
        ));
    }
    let step = step.suspecting(Suspect {
        parts: Some(parts),
        ..Suspect::new(Sign::Refusal, Experiment::PlainTools, weather::one_city())
    });
    let answer = match probe.test(&step).await {
        Err(failure)
            if failure.case.works(&Experiment::FewTools)
                || failure.case.works(&Experiment::ShortNames) =>
        {
            probe.record::<()>(Err(failure));
            wanted.truncate(TOOLS.len());
            probe
                .test(&Step::new("four names", asking_for(&wanted), &any_call))
                .await?
        }
        tried => tried?,
    };
    // A model that leaves some out is asked for those one by one.
    let uncalled = wanted
        .iter()
        .filter(|(name, _)| answer.reply.calls.iter().all(|call| call.name != *name));
    let one_by_one = uncalled.map(async |&tool| {
        probe
            .test(&Step::new(tool.0, asking_for(&[tool]), &any_call))
            .await
    });
    for tried in join_all(one_by_one).await {
        probe.record(tried);
    }
    Ok(())
}
