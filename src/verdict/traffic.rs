//! What a row claims when a watched client's own exchanges are all that it has.

use std::collections::BTreeMap;

use super::conclusion::{Cause, ClientVerdict, Conclusion, Extent};
use crate::clients::speaking;
use crate::diagnose::catalogue;
use crate::model::{Cell, Client, Dialect, Finding, Status, Support, Traffic};

/// What luck can cause counts only once it has repeated.
fn counts(finding: &Finding, traffic: &Traffic) -> bool {
    let is_chance = catalogue()
        .get(&finding.code)
        .is_some_and(|entry| entry.chance.is_some());
    let is_proof = finding.status != Status::Inconclusive && !is_chance;
    finding.status.is_problem() && (is_proof || traffic.repeated.contains(&finding.code))
}

/// An error that every request now meets, whatever worked before it.
fn obstacle<'a>(cell: &'a Cell, traffic: &Traffic) -> Option<&'a Finding> {
    let mut findings = cell.findings();
    findings
        .find(|found| found.status == Status::Inconclusive && traffic.ongoing.contains(&found.code))
}

pub(super) fn conclude(cell: &Cell, traffic: &Traffic) -> Conclusion {
    let first = |status: Status| {
        let mut findings = cell.findings();
        let found = findings.find(|found| found.status == status && counts(found, traffic));
        found.map(|found| Cause::new(cell, found))
    };
    if let Some(cause) = first(Status::Fail) {
        let extent = match traffic.sound {
            0 => Extent::Always,
            _ => Extent::Sometimes {
                failed: traffic.failed,
                attempts: traffic.exchanges(),
            },
        };
        return Conclusion::Broken(cause, extent);
    }
    let why_set_aside = cell.findings().last().filter(|_| traffic.exchanges() == 0);
    if let Some(found) = obstacle(cell, traffic).or(why_set_aside) {
        return Conclusion::Untested(Cause::new(cell, found));
    }
    if traffic.round_trips > 0 {
        let limit = first(Status::Warn).or(first(Status::Inconclusive));
        return limit.map_or(
            Conclusion::Works {
                untested: Vec::new(),
            },
            Conclusion::Limited,
        );
    }
    let cause = cell.finding().filter(|found| found.status.is_problem());
    match cause.map(|found| Cause::new(cell, found)) {
        Some(cause) if traffic.sound + traffic.failed == 0 => Conclusion::Untested(cause),
        cause => Conclusion::Unseen(cause),
    }
}

/// Only the client that sent the traffic is seen to work. Any may be known to break.
pub(super) fn clients(
    cell: &Cell,
    traffic: &Traffic,
    dialect: Dialect,
) -> BTreeMap<Client, ClientVerdict> {
    let verdict = |client| {
        let is_seen = traffic.client == Some(client)
            && traffic.round_trips > 0
            && obstacle(cell, traffic).is_none();
        let usual = if is_seen {
            Support::Works
        } else {
            Support::NotTested
        };
        let findings = cell.findings().filter(|found| counts(found, traffic));
        let effects = findings.filter_map(|found| Some((*found.clients.get(&client)?, found)));
        let harm = effects.filter(|&(effect, _)| effect > usual && effect != Support::NotTested);
        let worst = harm.min_by_key(|&(effect, _)| std::cmp::Reverse(effect));
        ClientVerdict {
            support: worst.map_or(usual, |(effect, _)| effect),
            cause: worst.map(|(_, found)| Cause::new(cell, found)),
        }
    };
    speaking(dialect)
        .map(|client| (client, verdict(client)))
        .collect()
}
