//! Drops what the config already has, and renames what would clash with it.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::entries::{fields, items, text};
use super::{Found, parse_toml};
use crate::config::addition::free_name;
use crate::config::address;
use crate::model::Dialect;

impl Found {
    pub fn subtract(&mut self, existing: &str) -> Result<()> {
        let existing = parse_toml(existing)?;
        self.subtract_providers(&existing);
        self.subtract_servers(&existing);
        Ok(())
    }

    fn subtract_providers(&mut self, existing: &Value) {
        let tables = || items(&existing["provider"]);
        let mut known: HashSet<_> = tables()
            .flat_map(|table| rows(table, &existing["defaults"]))
            .collect();
        let mut names: HashSet<_> = tables().filter_map(|table| text(&table["name"])).collect();
        self.entries.providers.retain_mut(|entry| {
            let is_new = rows(&table_of(entry), &Value::Null)
                .into_iter()
                .all(|row| known.insert(row));
            if is_new {
                entry.name = free_name(&entry.name, &mut names);
            }
            is_new
        });
    }

    fn subtract_servers(&mut self, existing: &Value) {
        let mut known: HashMap<String, Vec<Value>> = HashMap::new();
        let mut names = HashSet::new();
        for table in items(&existing["mcp_server"]) {
            known
                .entry(connection(table))
                .or_default()
                .push(table.clone());
            if table["enabled"] != false {
                names.extend(text(&table["name"]));
            }
        }
        self.entries.servers.retain_mut(|entry| {
            let table = table_of(entry);
            let alike = known.entry(connection(&table)).or_default();
            let is_same = |other: &&Value| other["cwd"].is_null() || other["cwd"] == table["cwd"];
            if let Some(same) = alike.iter().find(is_same) {
                if same["enabled"] == false && entry.enabled.is_none() {
                    self.remarks.push(format!(
                        "{} is in the config already, with enabled = false",
                        entry.name
                    ));
                }
                return false;
            }
            alike.push(table);
            let name = free_name(&entry.name, &mut names);
            if name != entry.name {
                self.remarks.push(format!(
                    "another server is named {}, so this one becomes {name}",
                    entry.name
                ));
                entry.name = name;
            }
            true
        });
    }
}

fn table_of(entry: &impl Serialize) -> Value {
    serde_json::to_value(entry).expect("entries are plain tables")
}

/// What a server starts or contacts, whatever it is named.
fn connection(table: &Value) -> String {
    let fields = ["command", "args", "env", "url", "headers"].map(|field| table[field].clone());
    let mut connection = Value::from_iter(fields);
    connection.sort_all_objects();
    connection.to_string()
}

#[derive(PartialEq, Eq, Hash)]
struct Row {
    base: String,
    model: String,
    dialect: Dialect,
    /// The key, or its variable.
    key: Option<String>,
}

fn rows(table: &Value, defaults: &Value) -> Vec<Row> {
    let field = |name: &str| table.get(name).unwrap_or(&defaults[name]);
    let each = |value: &Value| {
        let values = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        values.iter().map(text).collect::<Vec<_>>()
    };
    let listed = each(field("model")).into_iter().flatten();
    let paired = fields(field("model")).map(|(model, dialects)| (model.clone(), dialects));
    let written = text(&table["base_url"]).unwrap_or_default();
    let url = address::parse(&written).ok();
    let by_url = url.as_ref().and_then(address::split_endpoint);
    let shared = match by_url.filter(|_| table["dialect"].is_null()) {
        Some((_, dialect)) => &Value::from(dialect.to_string()),
        None => field("dialect"),
    };
    let models = listed.map(|model| (model, shared)).chain(paired);
    let key = text(&table["api_key"]).or(text(&table["api_key_env"]));
    let mut rows = Vec::new();
    for (model, dialects) in models {
        for name in each(dialects) {
            let dialect = name.and_then(|name| name.parse().ok()).unwrap_or_default();
            let base = url
                .as_ref()
                .map_or(written.clone(), |url| address::base(url, dialect).into());
            rows.push(Row {
                base,
                model: model.clone(),
                dialect,
                key: key.clone(),
            });
        }
    }
    rows
}
