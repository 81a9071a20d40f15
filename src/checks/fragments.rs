//! Round two: the streamed fragments of one call join into valid arguments.

use super::probe::Probe;
use super::step::{Step, Tried};
use super::weather::{self, City};
use super::{Ability, Check, Reach, Suite};
use crate::model::{CheckId, Fault, Observation, Reply};
use crate::text::excerpt;

pub static CHECK: Check = Check {
    id: CheckId::new("fragments"),
    expected: "One streamed call whose fragments join into a JSON object with a city.",
    shown: "A streamed call's pieces joined into valid JSON.",
    suite: Suite::Core,
    requests: 1,
    tokens: 250,
    reach: Reach::EveryTool,
    needs: Ability::Nothing,
    run: |probe| Box::pin(run(probe)),
};

async fn run(probe: &Probe<'_>) -> Tried<()> {
    match probe
        .test(&Step::new("the call", weather::one_city(), &names_the_city))
        .await
    {
        // Any spelling passes, unless it is streaming that spoils it.
        Err(odd) if odd.case.is(Fault::ArgsDiffer) && !odd.case.works_in_other_mode() => {
            probe.accept(&odd.answer);
            Ok(())
        }
        tried => tried.map(drop),
    }
}

fn names_the_city(reply: &Reply) -> Result<(), Observation> {
    weather::calls_with_city(reply)?;
    if reply.calls.iter().any(|call| City::of(call).is_some()) {
        return Ok(());
    }
    let call = &reply.calls[0];
    Err(Fault::ArgsDiffer
        .observed(format!(
            "The arguments join to {}",
            excerpt(&call.arguments, 200)
        ))
        .at(call.offset))
}
