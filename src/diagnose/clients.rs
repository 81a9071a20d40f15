//! Which deviation breaks which client, read from `clients.toml`.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use serde::Deserialize;

use crate::model::{Client, Code, Dialect, Finding, Status, Support};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    clients: BTreeMap<Client, Profile>,
    effects: HashMap<Dialect, HashMap<Code, Measured>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub name: String,
    pub version: String,
    pub dialects: Vec<Dialect>,
    /// An agent CLI, as opposed to an SDK.
    #[serde(default)]
    pub agent: bool,
    /// How the base URL is set, with `{url}` for it.
    pub setting: String,
    /// Where the setting goes, if not in the environment.
    pub place: Option<String>,
    /// Whether the client adds the API version to the base URL itself.
    #[serde(default)]
    pub adds_version: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Measured {
    breaks: Vec<Client>,
    degraded: Vec<Client>,
    works: Vec<Client>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("clients.toml")).expect("the tests parse the table")
});

pub fn profile(client: Client) -> &'static Profile {
    &TABLE.clients[&client]
}

pub fn speaking(dialect: Dialect) -> impl Iterator<Item = Client> {
    TABLE
        .clients
        .iter()
        .filter(move |(_, profile)| profile.dialects.contains(&dialect))
        .map(|(&client, _)| client)
}

/// A deviation that breaks the dialect's agent CLI fails, and one that harms any client warns.
/// The measurements are of streams, and the agent CLIs use nothing else.
pub(super) fn effects(
    finding: &Finding,
    dialect: Dialect,
    streamed: bool,
) -> (Status, BTreeMap<Client, Support>) {
    let measured = TABLE
        .effects
        .get(&dialect)
        .and_then(|table| table.get(&finding.code))
        .filter(|_| streamed);
    let support = |client: Client| match (measured, finding.status) {
        (Some(measured), _) if measured.breaks.contains(&client) => Some(Support::Breaks),
        (Some(measured), _) if measured.degraded.contains(&client) => Some(Support::Degraded),
        (Some(measured), _) if measured.works.contains(&client) => Some(Support::Works),
        (Some(_), _) => Some(Support::NotTested),
        // A call or a result that is lost is lost to every client.
        (None, Status::Fail) => Some(Support::Breaks),
        (None, Status::Warn) if !streamed && profile(client).agent => Some(Support::Works),
        (None, Status::Warn) => Some(Support::NotTested),
        (None, _) => None,
    };
    let clients: BTreeMap<_, _> = speaking(dialect)
        .filter_map(|client| Some((client, support(client)?)))
        .collect();
    let demanded = clients.iter().map(|(&client, support)| match support {
        Support::Breaks if profile(client).agent => Status::Fail,
        Support::Breaks | Support::Degraded => Status::Warn,
        _ => finding.status,
    });
    (demanded.fold(finding.status, Status::max), clients)
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    #[test]
    fn the_table_names_known_findings_and_clients_of_the_right_dialect() {
        assert_eq!(TABLE.clients.len(), Client::VARIANTS.len());
        for (&dialect, table) in &TABLE.effects {
            for (code, measured) in table {
                assert!(crate::diagnose::catalogue().contains_key(code), "{code}");
                for &client in measured
                    .breaks
                    .iter()
                    .chain(&measured.degraded)
                    .chain(&measured.works)
                {
                    assert!(
                        profile(client).dialects.contains(&dialect),
                        "{client} under {dialect} {code}"
                    );
                }
            }
        }
    }
}
