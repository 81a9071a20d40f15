//! Round three, streamed: two calls arrive, and both their results get back.

use super::controls::outcome_of;
use super::probe::Probe;
use super::relay::Answer;
use super::step::{Sign, Step, Suspect, Tried};
use super::tool_results::{FakeTools, await_codes, return_results};
use super::weather::{self, City, WEATHER, calls_for_two_cities};
use super::{Ability, Check, Reach, Suite};
use crate::dialect::api;
use crate::model::{CheckId, Experiment, Fault};

pub static CHECK: Check = Check {
    id: CheckId::new("parallel"),
    expected: "Two distinct streamed calls, and then an answer that holds both results' codes.",
    shown: "Two calls came at once, and both results reached the model.",
    suite: Suite::Core,
    requests: 2,
    tokens: 750,
    reach: Reach::EveryTool,
    needs: Ability::Nothing,
    run: |probe| Box::pin(run(probe)),
};

async fn run(probe: &Probe<'_>) -> Tried<()> {
    let mut step = Step::new("two calls", weather::two_cities(), &calls_for_two_cities);
    let with_flag = step.conversation.with(|c| c.parallel = Some(true));
    if api(probe.dialect()).has_parallel_flag {
        let sign = Sign::Fault(Fault::OneCallOnly);
        step = step.suspecting(Suspect::new(
            sign,
            Experiment::ParallelFlag,
            with_flag.clone(),
        ));
    }
    let calls = match probe.test(&step).await {
        Ok(calls) => calls,
        Err(failure) if failure.case.works(&Experiment::ParallelFlag) => {
            probe.record::<()>(Err(failure));
            probe
                .test(&Step::new(
                    "two calls, switched on",
                    with_flag,
                    &calls_for_two_cities,
                ))
                .await?
        }
        Err(mut failure) if failure.case.is(Fault::OneCallOnly) => {
            let trip = one_at_a_time(&probe.for_controls(), &failure.answer).await;
            failure
                .case
                .controls
                .push(outcome_of(Experiment::OneAtATime, &trip, None));
            return Err(failure);
        }
        Err(failure) => return Err(failure),
    };
    return_results(probe, &calls, 2).await.map(drop)
}

/// Answers the one call that came, and any that follow it, as a client would.
async fn one_at_a_time(probe: &Probe<'_>, first_call: &Answer) -> Tried {
    let mut tools = FakeTools::default();
    let wanted = City::BOTH.map(|city| tools.issue(WEATHER, city.to_string()));
    let conversation = first_call.continued(tools.results(&first_call.reply), None);
    await_codes(probe, conversation, &mut tools, wanted.into(), None).await
}
