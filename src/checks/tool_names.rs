//! Names as MCP clients make them come back byte for byte.

use futures_util::future::join_all;

use super::probe::{Failure, Outcome, Probe, anything};
use super::{Check, Reach, Suite, weather};
use crate::model::{CheckId, Conversation, Fault};
use crate::text::list;

pub static CHECK: Check = Check {
    id: CheckId::new("tool-names"),
    short: "name",
    expected: "A call to each tool, under exactly the name that was declared.",
    suite: Suite::Full,
    requests: 1,
    reach: Reach::SomeTools,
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

async fn run(probe: &Probe<'_>) -> Outcome<()> {
    let asked = asking_for(&TOOLS);
    let answer = match probe.ask("four names", &asked, &weather::any_call).await {
        Ok(answer) => answer,
        Err(failure) if failure.is_refusal() => return Err(name_refused(probe, failure).await),
        Err(failure) => return Err(probe.investigate(&asked, &weather::any_call, failure).await),
    };
    // A model that makes one call at a time is asked for the others one by one.
    let uncalled = TOOLS
        .iter()
        .filter(|(name, _)| !answer.reply.calls.iter().any(|call| call.name == *name));
    let alone = uncalled.map(async |&tool| {
        probe
            .open(tool.0, &asking_for(&[tool]), &weather::any_call)
            .await
    });
    join_all(alone)
        .await
        .into_iter()
        .for_each(|outcome| probe.record_outcome(outcome));
    Ok(())
}

async fn name_refused(probe: &Probe<'_>, failure: Box<Failure>) -> Box<Failure> {
    let control = probe.control();
    if control
        .ask("plain names", &weather::one_city(), &anything)
        .await
        .is_err()
    {
        probe.add_control("Plain names are not accepted either.");
        return failure;
    }
    let alone = join_all(
        TOOLS.map(async |tool| control.ask(tool.0, &asking_for(&[tool]), &anything).await),
    )
    .await;
    let refused = TOOLS
        .iter()
        .zip(alone)
        .filter(|(_, outcome)| outcome.as_ref().is_err_and(|f| f.is_refusal()));
    let refused = list(refused.map(|(tool, _)| tool.0));
    if refused.is_empty() {
        probe.add_control("Each name is accepted alone.");
        return failure;
    }
    probe.add_control("Plain names are accepted.");
    probe.rename(
        failure,
        Fault::ToolNameRefused,
        &format!("Refused: {refused}."),
    )
}
