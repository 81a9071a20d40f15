//! The installed agent CLI itself, on the two-city task. What it does outranks every prediction.

use std::sync::Arc;

use super::probe::{Probe, TRIES};
use super::relay::{AgentRun, AgentStop, AgentTask, Answer};
use super::step::{Failure, Tried, anything};
use super::weather::{self, City, WEATHER, fresh_code, holds_code};
use super::{Ability, Check, Reach, Suite};
use crate::clients::{agent, profile};
use crate::diagnose::finding;
use crate::model::{
    Call, CheckId, Control, Experiment, Fault, Finding, Outcome, Reading, Status, Support,
};
use crate::text::{excerpt, list};

pub static CHECK: Check = Check {
    id: CheckId::new("agent"),
    expected: "The installed agent CLI calls an MCP tool for two cities, and repeats both results' codes.",
    shown: "The installed agent CLI called an MCP tool twice, and got both results.",
    suite: Suite::Agent,
    requests: 4,
    tokens: 30_000,
    reach: Reach::AgentOnly,
    // A relay may admit the real client alone.
    needs: Ability::Nothing,
    run: |probe| Box::pin(run(probe)),
};

const PROMPT: &str = "What is the weather in Beijing and in Shanghai? Use the wx get_weather tool for both cities at \
    once. Then tell me the report code from each result, exactly.";

async fn run(probe: &Probe<'_>) -> Tried<()> {
    let mut slips: Vec<Box<Failure>> = Vec::new();
    loop {
        let codes = City::BOTH.map(|_| fresh_code());
        let ran = probe.run_agent(&task(codes.clone())).await;
        let ran = ran.map_err(|obstacle| probe.failure(obstacle, Answer::default()))?;
        let absent: Vec<_> = codes
            .iter()
            .filter(|code| !holds_code(&ran.said, code))
            .collect();
        if absent.is_empty() {
            for slip in slips {
                probe.note_slip(&slip.case.finding);
            }
            report(probe, &ran);
            note_survived(probe, &ran);
            return Ok(());
        }
        let mut failure = cause(probe, &ran, &list(absent));
        if !failure.may_be_chance() || slips.len() + 1 == TRIES {
            if !slips.is_empty()
                && slips
                    .iter()
                    .all(|slip| slip.case.finding.code == failure.case.finding.code)
            {
                let again = Control::new(Experiment::Again, Outcome::Fails, Reading::Tries(TRIES));
                failure.case.controls.push(again);
            }
            report(probe, &ran);
            return Err(as_verdict(probe, failure));
        }
        for answer in &ran.answers {
            probe.set_aside(answer);
        }
        slips.push(failure);
    }
}

fn task(codes: [String; 2]) -> AgentTask {
    let result = move |arguments: &str| {
        let call = Call {
            arguments: arguments.into(),
            ..Call::default()
        };
        match City::of(&call) {
            Some(city) => format!("{city}: sunny. Report code: {}", codes[city as usize]),
            None => "No such city is known. Give the argument `city`.".into(),
        }
    };
    AgentTask {
        prompt: PROMPT,
        tool: weather::weather_tool(WEATHER),
        result: Arc::new(result),
    }
}

fn report(probe: &Probe<'_>, ran: &AgentRun) {
    let name = &profile(agent(probe.dialect())).name;
    let words = [&ran.said, &ran.complaint]
        .into_iter()
        .map(|words| words.trim())
        .find(|words| !words.is_empty());
    let stop = ran.stop.map(|stop| format!(" {stop}")).unwrap_or_default();
    let words = words.map_or("It said nothing.".into(), |words| {
        format!("Its last words: {}", excerpt(words, 600))
    });
    let detail = format!("{name} {}.{stop} {words}", ran.version);
    probe.remark(Fault::AgentRan.observed(detail), &Answer::default());
}

/// Whatever a table predicts of these deviations, the client got past them, though perhaps at a price.
fn note_survived(probe: &Probe<'_>, ran: &AgentRun) {
    if let Some(recovery) = recovery(probe, ran) {
        probe.accept(&recovery);
    }
    for answer in &ran.answers {
        let note = |found: &Finding| Finding {
            status: Status::Pass,
            clients: Default::default(),
            ..found.clone()
        };
        probe.accept(&Answer {
            findings: answer.findings.iter().map(note).collect(),
            ..answer.clone()
        });
    }
}

/// The first harmful reply, if the client had to repeat a call or to keep turning streaming off.
fn recovery(probe: &Probe<'_>, ran: &AgentRun) -> Option<Answer> {
    let client = agent(probe.dialect());
    let is_harmful = |found: &&Finding| {
        let effect = found.clients.get(&client);
        matches!(effect, Some(Support::Degraded | Support::Breaks))
    };
    let (answer, harm) = ran
        .answers
        .iter()
        .find_map(|answer| Some((answer, answer.findings.iter().find(is_harmful)?)))?;
    let answers = || ran.answers.iter();
    let calls = answers().flat_map(|answer| &answer.reply.calls);
    // One turn sent again is the price of any lost connection.
    let price = if answers().filter(|each| !each.conversation.stream).count() > 1 {
        "sent its turns again unstreamed"
    } else if harm.is(Fault::CallIdDuplicated) && calls.filter_map(City::of).count() > 2 {
        "lost a result, and ran the tool again"
    } else {
        return None;
    };
    let detail = format!("{}. The client {price}.", harm.title);
    let mut found = finding(Fault::AgentRecovered.observed(detail));
    found.exchange = answer.exchange;
    found.clients.insert(client, Support::Degraded);
    Some(Answer {
        findings: vec![found],
        ..answer.clone()
    })
}

/// The error that it ended on, or else the first reply that was broken, or else that it simply failed.
fn cause(probe: &Probe<'_>, ran: &AgentRun, absent: &str) -> Box<Failure> {
    let failures = || {
        ran.answers
            .iter()
            .map(|answer| probe.hold(answer.clone(), &anything).err())
    };
    let last = failures().next_back().flatten();
    let last =
        last.filter(|failure| failure.case.is_error() || ran.stop == Some(AgentStop::Withheld));
    let is_harmful = |found: &&Finding| found.status == Status::Fail;
    let broken = || {
        failures()
            .flatten()
            .find(|failure| !failure.case.is_error())
    };
    let deviation = || {
        let answer = ran
            .answers
            .iter()
            .find(|answer| answer.findings.iter().any(|found| is_harmful(&found)))?;
        let mut failure = probe.failure(Fault::AgentFailed.observed(""), answer.clone());
        failure.case.finding = answer.findings.iter().find(is_harmful)?.clone();
        Some(failure)
    };
    last.or_else(broken).or_else(deviation).unwrap_or_else(|| {
        let observation = match ran.stop {
            Some(AgentStop::Time) => Fault::Timeout.observed("The agent CLI had not finished."),
            _ => Fault::AgentFailed.observed(format!("Its answer lacks the code {absent}.")),
        };
        probe.failure(observation, ran.answers.last().cloned().unwrap_or_default())
    })
}

/// A refusal that a check would adapt to is the end for a client, and a failure here breaks it by proof.
fn as_verdict(probe: &Probe<'_>, mut failure: Box<Failure>) -> Box<Failure> {
    if failure.case.finding.status == Status::Inconclusive && failure.is_telling() {
        let controls = std::mem::take(&mut failure.case.controls);
        let before = format!("{}. ", failure.case.finding.title);
        failure = probe.restated(&failure, Fault::AgentRefused, &before);
        failure.case.controls = controls;
    }
    if failure.case.finding.status == Status::Fail {
        failure
            .case
            .finding
            .clients
            .insert(agent(probe.dialect()), Support::Breaks);
    }
    failure
}
