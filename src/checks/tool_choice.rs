//! `tool_choice` is enforced, and parallel calls can be switched off.

use futures_util::future::join_all;

use super::probe::Probe;
use super::step::{Sign, Step, Suspect, Tried};
use super::weather::{self, TIME};
use super::{Ability, Check, Reach, Suite};
use crate::dialect::api;
use crate::model::{CheckId, Conversation, Experiment, Fault, Observation, Reply, ToolChoice};
use crate::text::count;

pub static CHECK: Check = Check {
    id: CheckId::new("tool-choice"),
    expected: "A call when one is required, the named tool, no call when forbidden, and one call with parallel calls off.",
    shown: "A call can be required, chosen, forbidden, and limited to one.",
    suite: Suite::Full,
    requests: 4,
    tokens: 1000,
    reach: Reach::SomeTools,
    needs: Ability::ParallelCalls,
    run: |probe| Box::pin(run(probe)),
};

struct Demand {
    label: &'static str,
    conversation: Conversation,
    is_met: fn(&Reply) -> bool,
    otherwise: Fault,
}

async fn run(probe: &Probe<'_>) -> Tried<()> {
    let choosing = |label, conversation: Conversation, choice, is_met| Demand {
        label,
        conversation: conversation.with(|c| c.choice = choice),
        is_met,
        otherwise: Fault::ToolChoiceLost,
    };
    let greeting = Conversation::new("Say hello in one short sentence.", weather::tools());
    let calls_time = |reply: &Reply| reply.calls.first().is_some_and(|call| call.name == TIME);
    let mut demands = vec![
        choosing("a call required", greeting, ToolChoice::Required, |reply| {
            !reply.calls.is_empty()
        }),
        choosing(
            "get_time named",
            weather::one_city(),
            ToolChoice::Named(TIME.into()),
            calls_time,
        ),
        choosing(
            "calls forbidden",
            weather::one_city(),
            ToolChoice::None,
            |reply| reply.calls.is_empty(),
        ),
    ];
    if api(probe.dialect()).has_parallel_flag {
        demands.push(Demand {
            label: "parallel calls off",
            conversation: weather::two_cities().with(|c| c.parallel = Some(false)),
            is_met: |reply| reply.calls.len() < 2,
            otherwise: Fault::ParallelFlagLost,
        });
    }
    for tried in join_all(demands.iter().map(|demand| test(probe, demand))).await {
        probe.record(tried);
    }
    Ok(())
}

async fn test(probe: &Probe<'_>, demand: &Demand) -> Tried {
    let expect = |reply: &Reply| -> Result<(), Observation> {
        if (demand.is_met)(reply) {
            return Ok(());
        }
        let calls = count(reply.calls.len(), "call");
        let first = reply.calls.first().map_or(String::new(), |call| {
            format!(", the first to {}", call.name)
        });
        Err(demand.otherwise.observed(format!(
            "With {}, the reply has {calls}{first}.",
            demand.label
        )))
    };
    let step = Step::new(demand.label, demand.conversation.clone(), &expect).suspecting(
        Suspect::new(Sign::Refusal, Experiment::NoChoice, weather::one_city()),
    );
    probe.test(&step).await
}
