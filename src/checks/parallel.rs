//! Round three, streamed: two calls arrive, and both their results get back.

use super::probe::{Outcome, Probe};
use super::weather::{self, calls_for_two_cities};
use super::{Check, Reach, Suite};
use crate::model::{CheckId, Fault};

pub static CHECK: Check = Check {
    id: CheckId::new("parallel"),
    short: "para",
    expected: "Two distinct streamed calls, and then an answer that holds both results' codes.",
    suite: Suite::Core,
    requests: 2,
    reach: Reach::EveryTool,
    run: |probe| Box::pin(run(probe)),
};

async fn run(probe: &Probe<'_>) -> Outcome<()> {
    let mut asked = weather::two_cities();
    let calls = match probe.ask("two calls", &asked, &calls_for_two_cities).await {
        Ok(calls) => calls,
        Err(failure) if failure.finding.is(Fault::OneCallOnly) && probe.api().has_parallel_flag => {
            let explicit = asked.with(|c| c.parallel = Some(true));
            let Ok(calls) = probe
                .control()
                .ask("with parallel calls on", &explicit, &calls_for_two_cities)
                .await
            else {
                probe.add_control("With parallel calls switched on, two calls still do not come.");
                return Err(probe
                    .investigate(&asked, &calls_for_two_cities, failure)
                    .await);
            };
            probe.add_control("With parallel calls switched on, two calls come.");
            probe.record(probe.rename(failure, Fault::ParallelNeedsFlag, "").finding);
            asked = explicit;
            calls
        }
        Err(failure) => {
            return Err(probe
                .investigate(&asked, &calls_for_two_cities, failure)
                .await);
        }
    };
    probe.return_results(&asked, &calls, 2).await.map(drop)
}
