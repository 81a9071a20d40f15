//! A round trip with thinking switched on, which replays the model's reasoning state.

use super::probe::{Outcome, Probe, anything};
use super::weather::{self, calls_with_city};
use super::{Check, Reach, Suite};
use crate::diagnose::Class;
use crate::model::{CheckId, Fault};

pub static CHECK: Check = Check {
    id: CheckId::new("reasoning"),
    short: "thnk",
    expected: "With thinking on, a call, and then an answer that holds the result's code.",
    suite: Suite::Full,
    requests: 2,
    reach: Reach::SomeTools,
    run: |probe| Box::pin(run(probe)),
};

async fn run(probe: &Probe<'_>) -> Outcome<()> {
    let plain = weather::one_city();
    let asked = plain.with(|c| c.thinking = true);
    let calls = match probe
        .ask("the call, with thinking", &asked, &calls_with_city)
        .await
    {
        Ok(calls) => calls,
        Err(failure) if failure.is_refusal() => {
            let has_none = failure.class() == Some(Class::Thinking)
                || probe
                    .contrast("without thinking", &asked, &plain, &anything)
                    .await;
            return Err(if has_none {
                probe.rename(failure, Fault::NoReasoning, "Thinking is refused.")
            } else {
                failure
            });
        }
        Err(failure) => return Err(probe.investigate(&asked, &calls_with_city, failure).await),
    };
    if !calls.reply.reasoned {
        return Err(probe.failure(
            Fault::NoReasoning.observed("With thinking on, the reply shows no reasoning."),
            calls,
        ));
    }
    probe.return_results(&asked, &calls, 1).await.map(drop)
}
