//! Round two: the streamed fragments of one call join into valid arguments.

use super::probe::{Outcome, Probe};
use super::weather::{self, City};
use super::{Check, Reach, Suite};
use crate::model::{CheckId, Fault, Observation, Reply};
use crate::text::excerpt;

pub static CHECK: Check = Check {
    id: CheckId::new("fragments"),
    short: "frag",
    expected: "One streamed call whose fragments join into a JSON object with a city.",
    suite: Suite::Core,
    requests: 1,
    reach: Reach::EveryTool,
    run: |probe| Box::pin(run(probe)),
};

async fn run(probe: &Probe<'_>) -> Outcome<()> {
    let asked = weather::one_city();
    let answer = probe
        .open("the call", &asked, &weather::calls_with_city)
        .await?;
    // Any spelling passes, unless it is streaming that spoils it.
    if let Err(odd) = names_the_city(&answer.reply)
        && probe
            .contrast(
                "unstreamed",
                &asked,
                &asked.streamed(false),
                &names_the_city,
            )
            .await
    {
        return Err(probe.failure(odd, answer));
    }
    Ok(())
}

fn names_the_city(reply: &Reply) -> Result<(), Observation> {
    weather::calls_with_city(reply)?;
    if reply.calls.iter().any(|call| City::of(call).is_some()) {
        return Ok(());
    }
    let call = &reply.calls[0];
    Err(Fault::ArgsTextAltered
        .observed(format!(
            "The arguments join to {}",
            excerpt(&call.arguments, 200)
        ))
        .at(call.offset))
}
