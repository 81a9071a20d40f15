//! Round one, unstreamed: a tool's result survives the trip back.

use super::probe::{Outcome, Probe};
use super::{Check, Reach, Suite, weather};
use crate::diagnose::clients::{profile, speaking};
use crate::model::{CheckId, Fault, Finding, Status, Support};

pub static CHECK: Check = Check {
    id: CheckId::new("round-trip"),
    short: "trip",
    expected: "A call, and then an answer that holds the code from the tool's result.",
    suite: Suite::Core,
    requests: 2,
    reach: Reach::EveryTool,
    run: |probe| Box::pin(run(probe)),
};

async fn run(probe: &Probe<'_>) -> Outcome<()> {
    let asked = weather::one_city().streamed(false);
    let failure = match probe.round_trip(&asked).await {
        Err(failure) if failure.convicts_gateway() => failure,
        outcome => return outcome.map(drop),
    };

    // The agent CLIs stream, so a fault that spares streams is a warning.
    let control = probe.control();
    if control.round_trip(&asked.streamed(true)).await.is_err() {
        probe.add_control("Streamed, the round trip fails too.");
        return Err(failure);
    }
    if !control
        .round_trip(&asked.again())
        .await
        .is_err_and(|again| again.is_telling())
    {
        probe.add_control(
            "Streamed, the round trip works, and so it does unstreamed: the fault comes and goes.",
        );
        return Err(failure);
    }
    probe.add_control("Streamed, the round trip works. Unstreamed, it fails again.");
    let cause = Finding {
        status: Status::Warn,
        clients: Default::default(),
        ..failure.finding.clone()
    };
    let mut warning = probe
        .rename(failure, Fault::UnstreamedOnly, &format!("{}.", cause.title))
        .finding;
    let support = |client| {
        if profile(client).agent {
            Support::Works
        } else {
            Support::Degraded
        }
    };
    warning.clients = speaking(probe.dialect())
        .map(|client| (client, support(client)))
        .collect();
    probe.record(warning);
    probe.record(cause);
    Ok(())
}
