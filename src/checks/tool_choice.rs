//! `tool_choice` is enforced, and parallel calls can be switched off.

use futures_util::future::join_all;

use super::probe::{Outcome, Probe};
use super::weather::{self, TIME};
use super::{Check, Reach, Suite};
use crate::diagnose::Class;
use crate::model::{CheckId, Conversation, Fault, Finding, Observation, Reply, Status, ToolChoice};
use crate::text::count;

pub static CHECK: Check = Check {
    id: CheckId::new("tool-choice"),
    short: "pick",
    expected: "A call when one is required, the named tool, no call when forbidden, and one call with parallel calls off.",
    suite: Suite::Full,
    requests: 4,
    reach: Reach::SomeTools,
    run: |probe| Box::pin(run(probe)),
};

struct Case {
    label: &'static str,
    asked: Conversation,
    fault: Fault,
    holds: fn(&Reply) -> bool,
}

async fn run(probe: &Probe<'_>) -> Outcome<()> {
    let case = |label, asked, holds| Case {
        label,
        asked,
        fault: Fault::ToolChoiceLost,
        holds,
    };
    let greeting = Conversation::new("Say hello in one short sentence.", weather::tools());
    let mut cases = vec![
        case(
            "a call required",
            greeting.with(|c| c.choice = ToolChoice::Required),
            |reply| !reply.calls.is_empty(),
        ),
        case(
            "get_time named",
            weather::one_city().with(|c| c.choice = ToolChoice::Named(TIME.into())),
            |reply| reply.calls.first().is_some_and(|call| call.name == TIME),
        ),
        case(
            "calls forbidden",
            weather::one_city().with(|c| c.choice = ToolChoice::None),
            |reply| reply.calls.is_empty(),
        ),
    ];
    if probe.api().has_parallel_flag {
        let asked = weather::two_cities().with(|c| c.parallel = Some(false));
        cases.push(Case {
            fault: Fault::ParallelFlagLost,
            ..case("parallel calls off", asked, |reply| reply.calls.len() < 2)
        });
    }
    join_all(cases.iter().map(|case| run_case(probe, case)))
        .await
        .into_iter()
        .for_each(|outcome| probe.record_outcome(outcome));
    Ok(())
}

async fn run_case(probe: &Probe<'_>, case: &Case) -> Outcome<()> {
    let expect = |reply: &Reply| -> Result<(), Observation> {
        let first = reply.calls.first().map_or(String::new(), |call| {
            format!(", the first to {}", call.name)
        });
        let detail = format!(
            "With {}, the reply has {}{first}.",
            case.label,
            count(reply.calls.len(), "call")
        );
        if (case.holds)(reply) {
            Ok(())
        } else {
            Err(case.fault.observed(detail))
        }
    };
    let Err(failure) = probe.ask(case.label, &case.asked, &expect).await else {
        return Ok(());
    };
    let plain = weather::one_city();
    if matches!(failure.class(), Some(Class::ToolChoice | Class::Thinking)) {
        probe.record(Finding {
            status: Status::Pass,
            ..failure.finding
        });
        Ok(())
    } else if failure.is_refusal()
        && probe
            .contrast(
                "with no choice made",
                &case.asked,
                &plain,
                &super::probe::anything,
            )
            .await
    {
        Err(probe.rename(
            failure,
            Fault::ToolChoiceRefused,
            &format!("With {}:", case.label),
        ))
    } else if failure.finding.is(case.fault) && failure.answer.reply.calls.is_empty() {
        // Only a model that can call tools at all shows that the choice was lost.
        match probe
            .control()
            .ask("a plain request for a call", &plain, &weather::any_call)
            .await
        {
            Ok(_) => probe.add_control("Asked plainly, the model does call a tool."),
            Err(declined) => {
                return Err(probe
                    .investigate(&plain, &weather::any_call, declined)
                    .await);
            }
        }
        Err(failure)
    } else {
        Err(failure)
    }
}
