//! A round trip with thinking switched on, which replays the model's reasoning state.

use super::probe::Probe;
use super::step::{Sign, Step, Suspect, Tried};
use super::tool_results::return_results;
use super::weather::{self, WEATHER, calls_with_city};
use super::{Ability, Check, Reach, Suite};
use crate::model::{CheckId, Conversation, Experiment, Fault};

/// A model that decides for itself whether to think does not for an easy question.
const PUZZLE: &str = "Think this through step by step before you act. My train leaves at 9:47, takes 4 hours \
    and 38 minutes, and is 17% slower than that today. I want to know when I arrive, and what to wear.";

pub static CHECK: Check = Check {
    id: CheckId::new("reasoning"),
    expected: "With thinking on, a call, and then an answer that holds the result's code.",
    shown: "A tool round trip worked with thinking on.",
    suite: Suite::Full,
    requests: 2,
    tokens: 1500,
    reach: Reach::SomeTools,
    needs: Ability::KeepsCalls,
    run: |probe| Box::pin(run(probe)),
};

async fn run(probe: &Probe<'_>) -> Tried<()> {
    let plain = Conversation::new(
        format!("{PUZZLE} {}", weather::question(WEATHER)),
        weather::tools(),
    );
    let step = Step::new(
        "the call, with thinking",
        plain.with(|c| c.thinking = true),
        &calls_with_city,
    )
    .suspecting(Suspect::new(Sign::Refusal, Experiment::NoThinking, plain));
    let calls = probe.test(&step).await?;
    // A relay that drops or hides the reasoning breaks only on the next turn, so that is always sent.
    let answer = return_results(probe, &calls, 1).await?;
    if calls.reply.reasoned || answer.reply.reasoned {
        return Ok(());
    }
    let none = Fault::NoReasoning
        .observed("With thinking on, the round trip works but shows no reasoning.");
    Err(probe.failure(none, calls))
}
