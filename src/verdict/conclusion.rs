//! The one place that decides what a row claims, in all and for each client.
//!
//! A row claims only what ran to its end. So each client starts as "not tested", rises to "works" only
//! through checks that ended, and from there each finding can only lower it.

use std::collections::BTreeMap;

use crate::checks::{self, Reach, Suite};
use crate::clients::{agent, profile, speaking};
use crate::diagnose::stops_check;
use crate::model::{
    Attempt, Blame, Cell, CheckId, Client, Code, Finding, Row, Status, Support, TRAFFIC,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Conclusion {
    Pending,
    Works {
        untested: Vec<CheckId>,
    },
    Limited(Cause),
    Broken(Cause, Extent),
    /// Something stood in the way of the core checks.
    Untested(Cause),
    /// Not all of the core checks were chosen.
    Partial(Option<Cause>),
    /// A watched client has yet to get a tool's result through.
    Unseen(Option<Cause>),
}

/// The finding that a conclusion rests on.
#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    pub check: CheckId,
    pub code: Code,
    pub title: String,
    pub blame: Blame,
}

/// When, and for whom, a row is broken.
#[derive(Clone, Debug, PartialEq)]
pub enum Extent {
    Always,
    Sometimes {
        failed: usize,
        attempts: usize,
    },
    /// The dialect's agent CLI breaks, and these clients still work.
    Agent {
        agent: Client,
        spared: Vec<Client>,
    },
    /// The API's rules are broken, in a way that the agent CLI may survive.
    StrictClients {
        agent: Client,
    },
}

/// A conclusion in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Outlook {
    #[strum(to_string = "testing")]
    Pending,
    #[strum(to_string = "works")]
    Works,
    #[strum(to_string = "limited")]
    Limited,
    #[strum(to_string = "broken")]
    Broken,
    #[strum(to_string = "not tested")]
    Untested,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClientVerdict {
    pub support: Support,
    /// None where no finding lowered it.
    pub cause: Option<Cause>,
}

impl Outlook {
    /// With or without limits.
    pub fn works(self) -> bool {
        matches!(self, Self::Works | Self::Limited)
    }

    pub fn glyph(self) -> char {
        let like = match self {
            Self::Works => Status::Pass,
            Self::Limited => Status::Warn,
            Self::Broken => Status::Fail,
            Self::Untested | Self::Pending => Status::Inconclusive,
        };
        like.glyph()
    }
}

impl Conclusion {
    pub fn outlook(&self) -> Outlook {
        match self {
            Self::Pending => Outlook::Pending,
            Self::Works { .. } => Outlook::Works,
            Self::Limited(_) => Outlook::Limited,
            Self::Broken(..) => Outlook::Broken,
            Self::Untested(_) | Self::Partial(_) | Self::Unseen(_) => Outlook::Untested,
        }
    }

    pub fn cause(&self) -> Option<&Cause> {
        match self {
            Self::Pending | Self::Works { .. } => None,
            Self::Limited(cause) | Self::Broken(cause, _) | Self::Untested(cause) => Some(cause),
            Self::Partial(cause) | Self::Unseen(cause) => cause.as_ref(),
        }
    }
}

impl Cause {
    pub(super) fn new(cell: &Cell, finding: &Finding) -> Self {
        Self {
            check: cell.check.clone(),
            code: finding.code.clone(),
            title: finding.title.clone(),
            blame: finding.blame,
        }
    }
}

pub(super) fn conclude(row: &Row, clients: &BTreeMap<Client, ClientVerdict>) -> Conclusion {
    if is_pending(row) {
        return Conclusion::Pending;
    }
    let agent_works = agent_was_seen_to_work(row);
    if let Some(broken) = breakage(row, clients)
        .filter(|_| !agent_works || clients[&agent(row.dialect)].support == Support::Breaks)
    {
        return broken;
    }
    let first = |status: Status, cells: &mut dyn Iterator<Item = &Cell>| {
        let mut findings =
            cells.flat_map(|cell| cell.findings().map(move |finding| (cell, finding)));
        findings
            .find(|(_, finding)| finding.status == status)
            .map(|(cell, finding)| Cause::new(cell, finding))
    };
    let cells = || {
        row.cells
            .iter()
            .filter(|cell| !(agent_works && only_predicts(&cell.check)))
    };
    let limit = first(Status::Fail, &mut cells()).or_else(|| first(Status::Warn, &mut cells()));
    if !core_ran_to_its_end(row) && !agent_works {
        let obstacle = first(
            Status::Inconclusive,
            &mut row.cells.iter().filter(|cell| !ran_to_its_end(cell)),
        );
        return obstacle.map_or(Conclusion::Partial(limit), Conclusion::Untested);
    }
    let was_not_tested = |cell: &&Cell| {
        let is_blocked = cell
            .finding()
            .is_some_and(|finding| finding.is(crate::model::Fault::Blocked));
        is_blocked || (cell.status() == Some(Status::Inconclusive) && cell.passed() == 0)
    };
    let untested = cells()
        .filter(was_not_tested)
        .map(|cell| cell.check.clone())
        .collect();
    limit.map_or(Conclusion::Works { untested }, Conclusion::Limited)
}

/// A row is broken by a failure that every tool would meet, or by anything that breaks its agent CLI.
fn breakage(row: &Row, clients: &BTreeMap<Client, ClientVerdict>) -> Option<Conclusion> {
    let agent = agent(row.dialect);
    let agent_breaks = clients[&agent].support == Support::Breaks;
    let mut failures = Vec::new();
    for cell in &row.cells {
        for finding in cell.findings() {
            let fails_every_tool = reach(&cell.check) == Reach::EveryTool
                && finding.status == Status::Fail
                && !is_limit(finding);
            let breaks_agent = effect(&cell.check, finding, agent) == Some(Support::Breaks);
            if breaks_agent || (fails_every_tool && !agent_breaks) {
                failures.push((cell, finding));
            }
        }
    }
    // A fault that comes every time says more than one that comes now and then.
    let &(cell, finding) = failures.iter().min_by_key(|(cell, _)| cell.passed() > 0)?;
    let works = |(&client, verdict): (&Client, &ClientVerdict)| {
        (verdict.support <= Support::Degraded).then_some(client)
    };
    let spared: Vec<_> = clients.iter().filter_map(works).collect();
    let extent = if cell.passed() > 0 {
        Extent::Sometimes {
            failed: cell.failed(),
            attempts: cell.attempts.len(),
        }
    } else if !agent_breaks {
        Extent::StrictClients { agent }
    } else if spared.is_empty() && reach(&cell.check) == Reach::EveryTool {
        Extent::Always
    } else {
        Extent::Agent { agent, spared }
    };
    Some(Conclusion::Broken(Cause::new(cell, finding), extent))
}

pub(super) fn clients(row: &Row) -> BTreeMap<Client, ClientVerdict> {
    let basics_work = !is_pending(row) && core_ran_to_its_end(row);
    // The three rounds can show that an agent CLI breaks, but never that it works.
    let shape_works = row
        .cells
        .iter()
        .any(|cell| only_predicts(&cell.check) && ran_to_its_end(cell));
    let verdict = |client| {
        let is_agent = profile(client).is_agent();
        let was_seen = is_agent && agent_was_seen_to_work(row);
        let is_shown_to_work = was_seen || (basics_work && (shape_works || !is_agent));
        let support = if is_shown_to_work {
            Support::Works
        } else {
            Support::NotTested
        };
        let mut verdict = ClientVerdict {
            support,
            cause: None,
        };
        // The real client has done all that those checks try, but not what the others do.
        let is_outranked =
            |cell: &&Cell| was_seen && (only_predicts(&cell.check) || is_core(&cell.check));
        for cell in row.cells.iter().filter(|cell| !is_outranked(cell)) {
            for finding in cell.findings() {
                if let Some(support) =
                    effect(&cell.check, finding, client).filter(|&effect| effect > verdict.support)
                {
                    verdict = ClientVerdict {
                        support,
                        cause: Some(Cause::new(cell, finding)),
                    };
                }
            }
        }
        verdict
    };
    speaking(row.dialect)
        .map(|client| (client, verdict(client)))
        .collect()
}

/// What a finding does to a client, given the check that made it. Every interface words clients from this.
pub fn effect(check: &CheckId, finding: &Finding, client: Client) -> Option<Support> {
    let effect = *finding.clients.get(&client)?;
    Some(match reach(check) {
        Reach::SomeTools if profile(client).everyday.contains(&finding.code) => effect,
        Reach::SomeTools => effect.min(Support::Degraded),
        Reach::AgentOnly if !profile(client).is_agent() => Support::Works,
        _ => effect,
    })
}

/// A failure that every client gets past, as when the calls come one at a time.
pub(super) fn is_limit(finding: &Finding) -> bool {
    finding.status == Status::Fail
        && !finding.clients.is_empty()
        && finding
            .clients
            .values()
            .all(|&support| support == Support::Degraded)
}

pub(super) fn shape_was_tested(row: &Row) -> bool {
    let is_tested =
        |cell: &Cell| reach(&cell.check) == Reach::AgentOnly && cell.passed() + cell.failed() > 0;
    row.cells.iter().any(is_tested)
}

/// In each attempt that came to a verdict.
fn agent_was_seen_to_work(row: &Row) -> bool {
    let works =
        |cell: &Cell| cell.check == checks::AGENT.id && cell.passed() > 0 && cell.failed() == 0;
    row.cells.iter().any(works)
}

fn only_predicts(check: &CheckId) -> bool {
    *check == checks::CLIENT_SHAPE.id
}

fn is_core(check: &CheckId) -> bool {
    checks::find(check).is_some_and(checks::Check::is_core)
}

fn is_pending(row: &Row) -> bool {
    row.cells
        .iter()
        .any(|cell| cell.attempts.is_empty() || cell.is_running())
}

fn core_ran_to_its_end(row: &Row) -> bool {
    checks::of_suite(Suite::Core).all(|check| {
        row.cells
            .iter()
            .any(|cell| cell.check == check.id && ran_to_its_end(cell))
    })
}

/// Whether some attempt got through all of its steps, well or not.
fn ran_to_its_end(cell: &Cell) -> bool {
    let got_through = |attempt: &Attempt| {
        attempt.status.is_some()
            && attempt
                .findings
                .iter()
                .all(|finding| !stops_check(finding) || is_limit(finding))
    };
    cell.attempts.iter().any(|attempt| got_through(attempt))
}

/// A check of a later release counts as one that only some tools depend on.
fn reach(check: &CheckId) -> Reach {
    if *check == TRAFFIC {
        return Reach::EveryTool;
    }
    checks::find(check).map_or(Reach::SomeTools, |check| check.reach)
}
