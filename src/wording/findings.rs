//! A cell, a finding, an exchange and a server.

use crate::checks;
use crate::clients::{agent, agent_launch, profile};
use crate::diagnose::short_name;
use crate::model::{
    Blame, Cell, CheckId, Dialect, Exchange, Finding, JoinedCall, Role, Server, Status, Support,
};
use crate::text::{count, duration, list, visible};
use crate::verdict::effect;

pub const TOOLS_ARE_SENT: &str =
    "Their tools' names, descriptions and schemas go to every relay. No tool is ever called.";

/// Which programs the `agent` check would start for rows in these dialects, and how.
pub fn agents(dialects: impl Iterator<Item = Dialect>) -> Vec<String> {
    let dialects: indexmap::IndexSet<_> = dialects.collect();
    let line = |dialect| {
        let name = &profile(agent(dialect)).name;
        match agent_launch(dialect).installed() {
            Some(path) => format!("{name}: {}", visible(&path.to_string_lossy())),
            None => format!("{name}: not installed, so its rows are skipped"),
        }
    };
    let how =
        "Each runs in a throw-away home, with no key and no tool but a weather service of ours.";
    dialects.into_iter().map(line).chain([how.into()]).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Label {
    Requirement,
    Expected,
    /// The only field that quotes the relay.
    Observed,
    Clients,
    Remedy,
}

/// `check` is the one that made the finding. Only its deciding finding says what it expected.
pub fn fields(
    finding: &Finding,
    check: Option<&CheckId>,
    is_deciding: bool,
) -> Vec<(Label, String)> {
    let expected = check
        .and_then(checks::find)
        .filter(|_| is_deciding && finding.status == Status::Fail);
    let named = |wanted, verb| {
        let clients = finding.clients.iter().filter(|&(&client, &anywhere)| {
            check.map_or(Some(anywhere), |check| effect(check, finding, client)) == Some(wanted)
        });
        let names = list(clients.map(|(&client, _)| &profile(client).name));
        (!names.is_empty()).then(|| format!("{verb} {names}."))
    };
    let clients = [
        named(Support::Breaks, "Breaks"),
        named(Support::Degraded, "Limits"),
        named(Support::Works, "Does not affect"),
    ];
    let fields = [
        (Label::Requirement, finding.requirement.clone()),
        (
            Label::Expected,
            expected
                .map(|check| check.expected.into())
                .unwrap_or_default(),
        ),
        (
            Label::Observed,
            if finding.message == finding.title {
                String::new()
            } else {
                finding.message.clone()
            },
        ),
        (
            Label::Clients,
            clients.into_iter().flatten().collect::<Vec<_>>().join(" "),
        ),
        (Label::Remedy, finding.remedy.clone()),
    ];
    fields
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .collect()
}

pub fn whose_fault(blame: Blame) -> &'static str {
    match blame {
        Blame::Gateway => "the relay's fault",
        Blame::Model => "the model's fault",
        Blame::Config => "a problem in your config",
        Blame::Account => "a problem with your account",
        Blame::Network => "a network problem",
        Blame::Unknown => "not known whose fault",
    }
}

/// As in "index-collapsed, the relay's fault".
pub fn tag(finding: &Finding) -> String {
    match finding.status {
        Status::Pass => format!("{}, a note", finding.code),
        Status::Skipped => finding.code.to_string(),
        _ => format!("{}, {}", finding.code, whose_fault(finding.blame)),
    }
}

/// A finding as lines of plain text.
pub fn plain(finding: &Finding, check: Option<&CheckId>) -> String {
    let fields = fields(finding, check, true)
        .into_iter()
        .map(|(label, text)| format!("  {label:<12} {}\n", visible(&text)));
    format!(
        "{} ({})\n{}",
        visible(&finding.title),
        visible(&tag(finding)),
        fields.collect::<String>()
    )
}

/// The cell's status in a word.
pub fn word(cell: &Cell) -> String {
    match cell.status() {
        _ if cell.is_flaky() => "flaky".into(),
        status => status.map_or("running".into(), |status| status.to_string()),
    }
}

/// The glyph and the word.
pub fn cell_status(cell: &Cell) -> String {
    format!(
        "{} {}",
        cell.status().map_or('·', Status::glyph),
        word(cell)
    )
}

/// The tally of a repeated cell or the time of any other, and the count of faults that did not repeat.
pub fn cell_figure(cell: &Cell) -> Option<String> {
    let figure = match (cell.status()?, cell.tries()) {
        (Status::Skipped, _) => return None,
        (_, exchanges) if cell.traffic.is_some() => format!("{}/{exchanges}", cell.passed()),
        (Status::Inconclusive, _) if !cell.is_flaky() => return None,
        (_, 1) => duration(cell.total_ms()?),
        (_, attempts) => format!("{}/{attempts}", cell.passed()),
    };
    Some(match cell.slips() {
        0 => figure,
        slips => format!("{figure} ↻{slips}"),
    })
}

/// The glyph, and the cause in a word or two. A repeated cell has its tally between them.
pub fn cell_cause(cell: &Cell) -> Option<String> {
    let finding = cell.finding()?;
    let glyph = finding.status.glyph();
    let cause = short_name(&finding.code);
    Some(if cell.is_flaky() || cell.traffic.is_some() {
        format!("{glyph} {}/{} {cause}", cell.passed(), cell.tries())
    } else {
        format!("{glyph} {cause}")
    })
}

pub fn cell_text(cell: &Cell) -> String {
    match cell_figure(cell) {
        Some(figure) => format!("{} {figure}", cell_status(cell)),
        None => cell_status(cell),
    }
}

pub fn server_facts(server: &Server) -> String {
    let revision = server
        .revision
        .iter()
        .map(|revision| format!("revision {revision}, {}", count(server.tools.len(), "tool")));
    list(
        server
            .findings
            .first()
            .map(|finding| finding.title.clone())
            .into_iter()
            .chain(revision)
            .chain(server.total_ms.map(duration)),
    )
}

/// What sets an exchange apart from those that count.
pub fn role(role: Role) -> Option<&'static str> {
    match role {
        Role::Test => None,
        Role::Control => Some("extra test"),
        Role::Retried => Some("earlier try"),
    }
}

/// As in "Request 2, an extra test: unstreamed".
pub fn exchange_title(index: usize, exchange: &Exchange) -> String {
    let role = role(exchange.role).map_or(String::new(), |role| format!(", an {role}"));
    format!("Request {}{role}: {}", index + 1, exchange.label)
}

pub fn call_title(call: &JoinedCall) -> String {
    let verdict = call
        .broken_at
        .map_or("valid".into(), |at| format!("JSON breaks at byte {at}"));
    format!(
        "{}, id {}, {}, {verdict}",
        call.name,
        call.id.as_deref().unwrap_or("none"),
        count(call.fragment_ends.len(), "fragment")
    )
}
