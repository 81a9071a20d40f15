//! Names as MCP clients make them come back byte for byte.

use std::sync::Arc;

use futures_util::future::join_all;

use super::narrowing::{Part, Parts};

use super::probe::Probe;
use super::step::{Sign, Step, Suspect, Tried};
use super::weather::{self, any_call};
use super::{Ability, Check, Reach, Suite};
use crate::model::{CheckId, Conversation, Experiment};
use crate::text::list;

pub static CHECK: Check = Check {
    id: CheckId::new("tool-names"),
    short: "name",
    expected: "A call to each tool, under exactly the name that was declared.",
    suite: Suite::Full,
    requests: 1,
    tokens: 500,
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
    let step = Step::new("four names", asking_for(&TOOLS), &any_call).suspecting(Suspect {
        parts: Some(parts),
        ..Suspect::new(Sign::Refusal, Experiment::PlainTools, weather::one_city())
    });
    let answer = probe.test(&step).await?;
    // A model that leaves some out is asked for those one by one.
    let uncalled = TOOLS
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
