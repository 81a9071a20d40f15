//! Round one, unstreamed: a tool's result survives the trip back.

use super::controls::outcome_of;
use super::probe::Probe;
use super::step::{Step, Tried};
use super::tool_results::return_results;
use super::{Ability, Check, Reach, Suite, weather};
use crate::diagnose::blame::decide;
use crate::model::{Blame, CheckId, Experiment, Status};

pub static CHECK: Check = Check {
    id: CheckId::new("round-trip"),
    expected: "A call, and then an answer that holds the code from the tool's result.",
    shown: "The model called a tool, and the tool's result reached it.",
    suite: Suite::Core,
    requests: 2,
    tokens: 600,
    reach: Reach::EveryTool,
    needs: Ability::Nothing,
    run: |probe| Box::pin(run(probe)),
};

async fn run(probe: &Probe<'_>) -> Tried<()> {
    let Err(mut failure) = round_trip(probe, false).await else {
        return Ok(());
    };
    // The agent CLIs stream, so it matters whether a gateway's fault spares streams.
    let decided = &decide(&failure.case)[0];
    let may_be_gateways = decided.blame == Blame::Gateway
        || (decided.blame == Blame::Unknown && failure.case.is_error());
    if decided.status == Status::Fail && may_be_gateways && !failure.case.fails_in_other_mode() {
        let streamed = round_trip(&probe.for_controls(), true).await;
        let control = outcome_of(Experiment::StreamedTrip, &streamed, Some(&failure));
        failure.case.controls.push(control);
    }
    Err(failure)
}

async fn round_trip(probe: &Probe<'_>, stream: bool) -> Tried {
    let step = Step::new(
        "the call",
        weather::one_city().streamed(stream),
        &weather::calls_with_city,
    );
    let calls = probe.test(&step).await?;
    return_results(probe, &calls, 1).await
}
