//! How MCP servers changed, and whether that is why a relay now refuses their tools.

use std::collections::HashMap;

use super::{Change, State};
use crate::clients::agent_shape;
use crate::model::{Fault, Row, Run, Server, Status, Tool};

const YOUR_TOOLS: &str = "your-tools";

pub struct ServerChange<'a> {
    pub name: &'a str,
    pub state: Option<Change>,
    /// Before and after, like the revision of the protocol.
    pub version: Option<(&'a str, &'a str)>,
    pub revision: Option<(&'a str, &'a str)>,
    pub tools: Vec<(&'a str, ToolChange)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum ToolChange {
    Added,
    Removed,
    #[strum(to_string = "schema changed")]
    SchemaChanged,
    #[strum(to_string = "description changed")]
    DescriptionChanged,
}

/// Every tool that a relay refuses is new or different since it last took them all.
pub struct ToolsChanged {
    pub since: jiff::Timestamp,
    /// Each with its server.
    pub tools: Vec<(String, String, ToolChange)>,
}

fn state(server: &Server) -> Option<State> {
    let deciding = server
        .findings
        .first()
        .filter(|found| found.status != Status::Pass);
    State::new(server.status?, deciding, server.findings.iter())
}

pub fn changes<'a>(old: &'a Run, new: &'a Run) -> Vec<ServerChange<'a>> {
    let mut changes = Vec::new();
    for server in &new.servers {
        let before = old.servers.iter().find(|each| each.name == server.name);
        let differing = |field: fn(&Server) -> &Option<String>| {
            let pair = field(before?).as_deref().zip(field(server).as_deref());
            pair.filter(|(before, after)| before != after)
        };
        // A server that did not answer has lost no tools.
        let listed = before.filter(|before| before.revision.is_some() && server.revision.is_some());
        let change = ServerChange {
            name: &server.name,
            state: Change::between(before.and_then(state), state(server)),
            version: differing(|server| &server.version),
            revision: differing(|server| &server.revision),
            tools: match listed {
                Some(before) => tool_changes(&before.tools, &server.tools),
                // A run that started no servers says nothing of which there were.
                None if before.is_none() && !old.servers.is_empty() => {
                    tool_changes(&[], &server.tools)
                }
                None => Vec::new(),
            },
        };
        if change.state.is_some()
            || change.version.or(change.revision).is_some()
            || !change.tools.is_empty()
        {
            changes.push(change);
        }
    }
    let has_left = |server: &&Server| {
        !new.servers.is_empty() && new.servers.iter().all(|each| each.name != server.name)
    };
    changes.extend(
        old.servers
            .iter()
            .filter(has_left)
            .map(|server| ServerChange {
                name: &server.name,
                state: None,
                version: None,
                revision: None,
                tools: tool_changes(&server.tools, &[]),
            }),
    );
    changes
}

fn tool_changes<'a>(old: &'a [Tool], new: &'a [Tool]) -> Vec<(&'a str, ToolChange)> {
    let mut known: HashMap<_, _> = old.iter().map(|tool| (&tool.name, tool)).collect();
    let mut changes = Vec::new();
    for tool in new {
        let change = match known.remove(&tool.name) {
            None => ToolChange::Added,
            Some(before) if before.schema != tool.schema => ToolChange::SchemaChanged,
            Some(before) if before.description != tool.description => {
                ToolChange::DescriptionChanged
            }
            Some(_) => continue,
        };
        changes.push((tool.name.as_str(), change));
    }
    let removed = old.iter().filter(|tool| known.contains_key(&tool.name));
    changes.extend(removed.map(|tool| (tool.name.as_str(), ToolChange::Removed)));
    changes
}

pub fn takes_tools(row: &Row) -> bool {
    let mut cells = row.cells.iter();
    cells.any(|cell| cell.check.as_str() == YOUR_TOOLS && cell.status().is_some_and(Status::worked))
}

pub fn refuses_tools(row: &Row) -> bool {
    refused(row).next().is_some()
}

/// By the names under which they were declared, with which their findings begin.
fn refused(row: &Row) -> impl Iterator<Item = &str> {
    let cells = row
        .cells
        .iter()
        .filter(|cell| cell.check.as_str() == YOUR_TOOLS);
    let findings = cells.flat_map(|cell| cell.findings());
    let refusals = findings.filter(|found| found.is(Fault::YourToolRefused));
    refusals.filter_map(|found| found.message.split(' ').next())
}

impl ToolsChanged {
    pub(super) fn since(good: &Run, good_row: &Row, new: &Run, row: &Row) -> Option<Self> {
        if !takes_tools(good_row) || !refuses_tools(row) {
            return None;
        }
        let mut changed = HashMap::new();
        for server in &new.servers {
            let before = good.servers.iter().find(|each| each.name == server.name);
            for (tool, change) in
                tool_changes(before.map_or(&[], |before| &before.tools), &server.tools)
            {
                let declared = agent_shape(row.dialect).plain_tool_name(&server.name, tool);
                changed.insert(declared, (server.name.clone(), tool.to_owned(), change));
            }
        }
        let names: indexmap::IndexSet<_> = refused(row).collect();
        let tools: Option<_> = names.into_iter().map(|name| changed.remove(name)).collect();
        Some(Self {
            since: good.started,
            tools: tools?,
        })
    }
}
