//! A row's conclusion, its clients and its rank, and the run's summary.

use crate::checks::Cost;
use crate::clients::profile;
use crate::model::{Blame, Cell, CheckId, Client, Fault, Finding, Row, Status, TRAFFIC, Traffic};
use crate::text::{count, duration, list};
use crate::verdict::record::Record;
use crate::verdict::{Cause, Conclusion, Extent, Hint, RowVerdict, Sample, Side, Sides, Summary};

pub const BASIC_ONLY: &str = "The core checks send simple requests. To test with requests like an agent CLI's own, add --client or the full suite.";

/// The conclusion with its reason.
pub fn conclusion(conclusion: &Conclusion) -> String {
    let reason = conclusion.cause().map(reason);
    let parts = [Some(headline(conclusion)), reason, remark(conclusion)];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// The conclusion alone.
pub fn headline(conclusion: &Conclusion) -> String {
    let name = |client: &Client| &profile(*client).name;
    match conclusion {
        Conclusion::Pending => "Still testing.".into(),
        Conclusion::Works { .. } => "MCP tools will work here.".into(),
        Conclusion::Limited(_) => "MCP tools will work here, with limits.".into(),
        Conclusion::Untested(_) => "Could not be tested.".into(),
        Conclusion::Partial(_) => "Only the three rounds together give a verdict.".into(),
        Conclusion::Unseen(_) => "No tool's result has been seen to come back yet.".into(),
        Conclusion::Broken(cause, Extent::Sometimes { failed, attempts })
            if cause.check == TRAFFIC =>
        {
            format!("MCP tools are unreliable here: {failed} of {attempts} exchanges failed.")
        }
        Conclusion::Broken(cause, Extent::Sometimes { failed, attempts }) => {
            format!(
                "MCP tools are unreliable here: {} failed {failed} of {attempts} attempts.",
                cause.check
            )
        }
        Conclusion::Broken(_, Extent::Agent { agent, .. }) => {
            format!("MCP tools are broken here in {}.", name(agent))
        }
        Conclusion::Broken(_, Extent::StrictClients { agent }) => {
            format!(
                "MCP tools are broken here in strict clients; {} may still work.",
                name(agent)
            )
        }
        Conclusion::Broken(cause, Extent::Always) => match cause.blame {
            Blame::Model => "MCP tools are broken with this model; try another model.".into(),
            Blame::Config => "Your MCP tools must be changed before they can work.".into(),
            Blame::Unknown => {
                "MCP tools are broken with this relay and model; either may be at fault.".into()
            }
            Blame::Gateway | Blame::Account | Blame::Network => "MCP tools are broken here.".into(),
        },
    }
}

fn reason(cause: &Cause) -> String {
    format!("{} ({}).", cause.title, cause.check)
}

fn remark(conclusion: &Conclusion) -> Option<String> {
    match conclusion {
        Conclusion::Works { untested } if !untested.is_empty() => {
            Some(format!("Not tested: {}.", list(untested)))
        }
        Conclusion::Broken(_, Extent::Agent { spared, .. }) if !spared.is_empty() => Some(format!(
            "They still work in: {}.",
            list(spared.iter().map(|&client| &profile(client).name))
        )),
        _ => None,
    }
}

/// As in "Claude Code: broken (calls-merged), Anthropic SDK: works".
pub fn clients(verdict: &RowVerdict) -> String {
    list(verdict.clients.iter().map(|(&client, each)| {
        let cause = each
            .cause
            .as_ref()
            .map_or(String::new(), |cause| format!(" ({})", cause.code));
        format!("{}: {}{cause}", profile(client).name, each.support)
    }))
}

/// As in "3 attempts at each check, 15 requests".
pub fn sample(sample: Sample) -> String {
    let slips =
        (sample.slips > 0).then(|| format!("{} that did not repeat", count(sample.slips, "fault")));
    let attempts = format!("{} at each check", count(sample.attempts, "attempt"));
    list(
        [attempts, count(sample.requests, "request")]
            .into_iter()
            .chain(slips),
    )
}

/// As in "fail (args-resent)".
pub fn state(state: &crate::verdict::diff::State) -> String {
    match state.code() {
        Some(code) => format!("{} ({code})", state.status),
        None => state.status.to_string(),
    }
}

/// One for each earlier run, the oldest first.
pub fn record_glyphs(record: &Record) -> String {
    record
        .outlooks
        .iter()
        .rev()
        .map(|outlook| outlook.glyph())
        .collect()
}

/// As in "✓✗✓ Worked in 2 of 3 earlier runs."
pub fn record(record: &Record) -> String {
    let runs = count(record.outlooks.len(), "earlier run");
    format!(
        "{} Worked in {} of {runs}.",
        record_glyphs(record),
        record.worked()
    )
}

pub fn row_title(row: &Row) -> String {
    format!("{} ({}, {})", row.name, row.model, row.dialect)
}

/// As in "acme · gpt-5 · chat · parallel".
pub fn cell_title(row: &Row, check: &CheckId) -> String {
    format!("{} · {} · {} · {check}", row.name, row.model, row.dialect)
}

pub fn hint(hint: Hint) -> String {
    match hint {
        Hint::PassedElsewhere(other) => format!(
            "A model of the same name passed this check through {} ({}).",
            other.name, other.dialect
        ),
        Hint::OtherApiOnly(other) => format!(
            "This API is not served for this model: the same host serves it through {}. Use that API, \
             unless the relay has another URL for this one.",
            other.dialect
        ),
    }
}

/// A finding's own remedy, unless another row shows a better one.
pub fn remedy(finding: &Finding, elsewhere: Option<Hint>) -> String {
    match elsewhere {
        Some(better @ Hint::OtherApiOnly(_)) => hint(better),
        _ => finding.remedy.clone(),
    }
}

/// What is worth telling of a row though it is no problem: its traffic, its long call and its real client.
pub fn measurements(row: &Row) -> Vec<String> {
    let note = |fault| {
        row.cells
            .iter()
            .flat_map(Cell::findings)
            .find(|finding| finding.is(fault))
    };
    let notes = [
        Fault::LongCallTimed,
        Fault::AgentRan,
        Fault::AgentNotInstalled,
    ]
    .into_iter()
    .filter_map(note);
    let notes = notes.map(|note| note.message.clone());
    row.traffic()
        .map(traffic)
        .into_iter()
        .chain(notes)
        .collect()
}

/// As in "49 of 50 exchanges passed (2.0% faults). First token 800ms, …".
pub fn traffic(traffic: &Traffic) -> String {
    let mut text = format!(
        "{} of {} passed",
        traffic.sound,
        count(traffic.exchanges(), "exchange")
    );
    text.extend(
        traffic
            .fault_rate()
            .map(|rate| format!(" ({:.1}% faults)", 100.0 * rate)),
    );
    if traffic.set_aside > 0 {
        text += &format!(", and {} set aside", traffic.set_aside);
    }
    text.extend(
        traffic
            .first_token_ms
            .map(|ms| format!("; first token {}", duration(ms))),
    );
    text.extend(
        traffic
            .longest_silence_ms
            .map(|ms| format!("; longest silence {}", duration(ms))),
    );
    match traffic.cache_share() {
        Some(share) => {
            text + &format!(
                "; {:.0}% of input read from cache, by the relay's count.",
                100.0 * share
            )
        }
        None => text + "; no cache reads stated.",
    }
}

/// As in "35 requests and about 49k tokens".
pub fn cost(cost: Cost) -> String {
    let tokens = match cost.tokens {
        0..10_000 => (cost.tokens.div_ceil(100) * 100).to_string(),
        _ => format!("{}k", cost.tokens.div_ceil(1000)),
    };
    format!(
        "{} and about {tokens} tokens",
        count(cost.requests, "request")
    )
}

pub fn summary(summary: &Summary) -> String {
    let counts = [
        (summary.pass, Status::Pass),
        (summary.warn, Status::Warn),
        (summary.fail, Status::Fail),
        (summary.inconclusive, Status::Inconclusive),
        (summary.skipped, Status::Skipped),
    ];
    let counts = list(
        counts
            .iter()
            .filter(|(rows, _)| *rows > 0)
            .map(|(rows, status)| format!("{rows} {status}")),
    );
    let counts = if counts.is_empty() {
        counts
    } else {
        format!(" ({counts})")
    };
    format!(
        "{}{counts}, {}",
        count(summary.rows, "row"),
        count(summary.requests, "request")
    )
}

pub fn side_at_fault(sides: &Sides) -> String {
    let rows = format!("{} of {}", sides.failed_rows, count(sides.rows, "row"));
    let servers = if sides.failed_servers.is_empty() {
        "a tool's definition".into()
    } else {
        list(&sides.failed_servers)
    };
    match sides.at_fault() {
        Side::Both => format!(
            "Both sides are at fault: the relay or its model in {rows}, and the MCP server ({servers})."
        ),
        Side::Relay => {
            format!("The relay or its model is at fault in {rows}; the MCP servers work.")
        }
        Side::McpServer => format!("The MCP server is at fault ({servers}), not the relay."),
        Side::Neither => "Neither side is at fault.".into(),
    }
}

/// The side at fault, with what keeps that from being the whole truth.
pub fn sides(sides: &Sides) -> String {
    match sides.untested_rows {
        0 => side_at_fault(sides),
        rows => format!(
            "{} {} could not be fully tested.",
            side_at_fault(sides),
            count(rows, "row")
        ),
    }
}
