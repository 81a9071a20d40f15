//! Reads endpoints and MCP servers from other tools' settings, and adds them to a config.

mod cc_switch;
mod claude;
mod codex;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::{Config, Environment, address};
use crate::model::Dialect;

#[derive(Default, Serialize)]
pub struct Found {
    #[serde(rename = "provider", skip_serializing_if = "Vec::is_empty")]
    pub providers: Vec<ProviderEntry>,
    #[serde(rename = "mcp_server", skip_serializing_if = "Vec::is_empty")]
    pub servers: Vec<ServerEntry>,
    /// What was left out or guessed.
    #[serde(skip)]
    pub remarks: Vec<String>,
}

#[derive(Clone, Default, Serialize)]
pub struct ProviderEntry {
    pub name: String,
    pub base_url: String,
    pub model: String,
    pub dialect: Option<Dialect>,
    pub api_key_env: Option<String>,
    pub api_key: Option<String>,
    pub auth: Option<&'static str>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub headers: IndexMap<String, String>,
}

#[derive(Clone, Default, Serialize)]
pub struct ServerEntry {
    pub name: String,
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    pub url: Option<String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub env: IndexMap<String, String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub headers: IndexMap<String, String>,
}

impl ServerEntry {
    /// The environment variables that it refers to.
    pub fn variables(&self) -> Vec<&str> {
        let texts = self
            .command
            .iter()
            .chain(&self.url)
            .chain(&self.args)
            .chain(self.env.values())
            .chain(self.headers.values());
        texts
            .flat_map(|text| text.split("${").skip(1))
            .filter_map(|rest| rest.split([':', '}']).next())
            .collect()
    }
}

/// Where the tools keep their settings, for those that exist.
pub fn usual_sources(home: &Path, environment: Environment) -> Vec<PathBuf> {
    let folder = |variable, default| environment(variable).map_or_else(|| home.join(default), PathBuf::from);
    let sources = [
        folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json"),
        folder("CODEX_HOME", ".codex").join("config.toml"),
        home.join(".cc-switch").join("cc-switch.db"),
        PathBuf::from(".mcp.json"),
    ];
    sources.into_iter().filter(|path| path.exists()).collect()
}

impl Found {
    /// Reads a source, whose kind its extension tells.
    pub fn read(&mut self, path: &Path) -> Result<()> {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("db" | "sqlite") => cc_switch::read(path, self),
            Some("toml") => {
                let auth = read_json(&path.with_file_name("auth.json")).unwrap_or_default();
                codex::read(&super::read(path)?, &auth, None, self)
            }
            _ => {
                let settings = read_json(path)?;
                claude::read_endpoint(&settings, "claude-code", self);
                claude::read_servers(&settings, self);
                Ok(())
            }
        }
    }

    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("entries are plain tables")
    }

    fn add_provider(&mut self, mut entry: ProviderEntry, usual_model: &str) {
        if entry.model.is_empty() {
            self.remarks.push(format!("{} names no model, so it gets {usual_model}", entry.name));
            entry.model = usual_model.into();
        }
        if let Some(variable) = entry.api_key.as_deref().and_then(reference) {
            entry.api_key_env = Some(variable.into());
        }
        entry.api_key.take_if(|_| entry.api_key_env.is_some());
        let alone = Self { providers: vec![entry], ..Self::default() };
        self.keep_if_valid(&alone.providers[0].name.clone(), alone);
    }

    fn add_server(&mut self, entry: ServerEntry) {
        self.keep_if_valid(&entry.name.clone(), Self { servers: vec![entry], ..Self::default() });
    }

    /// One unusable entry does not hold up the rest.
    fn keep_if_valid(&mut self, name: &str, mut alone: Self) {
        match Config::parse(&alone.to_toml(), Path::new(name), &|_| None) {
            Ok(_) => {
                self.providers.append(&mut alone.providers);
                self.servers.append(&mut alone.servers);
            }
            Err(error) => self.remarks.push(format!("{name} is left out: {}", error.reason())),
        }
    }

    /// Drops what the config already has, and renames what would clash with it.
    pub fn subtract(&mut self, existing: &str) -> Result<()> {
        let existing: Value = toml::from_str(existing.trim_start_matches('\u{feff}'))
            .map_err(|_| anyhow!("it is not valid TOML"))?;
        let tables = |name: &str| existing[name].as_array().into_iter().flatten();
        let mut names: HashSet<_> = tables("provider").filter_map(|table| text(&table["name"])).collect();
        let mut known: HashSet<_> =
            tables("provider").flat_map(|table| identities(table, &existing["defaults"])).collect();
        self.providers.retain(|entry| {
            let table = serde_json::to_value(entry).expect("entries are plain tables");
            identities(&table, &Value::Null).into_iter().all(|identity| known.insert(identity))
        });
        for entry in &mut self.providers {
            let numbered = (2..).map(|number| format!("{}-{number}", entry.name));
            let mut candidates = std::iter::once(entry.name.clone()).chain(numbered);
            entry.name = candidates.find(|name| names.insert(name.clone())).context("no free name")?;
        }
        let mut names: HashSet<_> = tables("mcp_server").filter_map(|table| text(&table["name"])).collect();
        self.servers.retain(|entry| names.insert(entry.name.clone()));
        Ok(())
    }
}

/// Each row of a provider table as its base URL, model and dialect, and the source of its key.
fn identities(table: &Value, defaults: &Value) -> Vec<(String, String, Dialect, Option<String>)> {
    let each = |field: &str| {
        let value = table.get(field).unwrap_or(&defaults[field]);
        value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
            .iter()
            .map(text)
            .collect::<Vec<_>>()
    };
    let written = text(&table["base_url"]).unwrap_or_default();
    let key = text(&table["api_key"]).or(text(&table["api_key_env"]));
    let mut rows = Vec::new();
    for dialect in
        each("dialect").into_iter().map(|name| name.and_then(|name| name.parse().ok()).unwrap_or_default())
    {
        let base =
            address::parse(&written).map_or(written.clone(), |url| address::base(&url, dialect).into());
        rows.extend(
            each("model").into_iter().flatten().map(|model| (base.clone(), model, dialect, key.clone())),
        );
    }
    rows
}

fn read_json(path: &Path) -> Result<Value> {
    Ok(serde_json::from_str(super::read(path)?.trim_start_matches('\u{feff}'))?)
}

/// The name in `$NAME` or `${NAME}`.
fn reference(value: &str) -> Option<&str> {
    let name = value.strip_prefix('$')?.trim_matches(['{', '}']);
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_').then_some(name)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty()).map(String::from)
}

fn texts(table: &Value) -> IndexMap<String, String> {
    let spell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    table.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), spell(value))).collect()
}
