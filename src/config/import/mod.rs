//! Reads endpoints and MCP servers from other tools' settings, as those tools would use them.

mod cc_switch;
mod claude;
mod codex;
mod entries;
mod existing;
mod servers;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use super::{Config, Environment};
use crate::files::read_json;
use crate::text::is_identifier;
use entries::ProviderEntry;
pub use entries::{Entries, ServerEntry};

#[derive(Default)]
pub struct Found {
    pub entries: Entries,
    /// What was left out or guessed.
    pub remarks: Vec<String>,
}

/// Where the tools keep their settings, for those that exist.
pub fn usual_sources(home: &Path, environment: Environment) -> Vec<PathBuf> {
    let folder = |variable, default| {
        // An empty one would name the current directory, which may be anyone's repository.
        let named = environment(variable).filter(|folder| !folder.trim().is_empty());
        named.map_or_else(|| home.join(default), PathBuf::from)
    };
    let sources = [
        folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json"),
        folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"),
        folder("CODEX_HOME", ".codex").join("config.toml"),
        home.join(".cc-switch").join("cc-switch.db"),
        PathBuf::from(".mcp.json"),
        Path::new(".vscode").join("mcp.json"),
    ];
    sources.into_iter().filter(|path| path.exists()).collect()
}

impl Found {
    /// Reads a source, whose kind its name tells.
    pub fn read(&mut self, path: &Path) -> Result<()> {
        let before = self.size();
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("db" | "sqlite") => cc_switch::read(path, self)?,
            Some("toml") => {
                let auth = read_json(&path.with_file_name("auth.json")).unwrap_or_default();
                let config = parse_toml(&super::read(path)?)?;
                for mut entry in codex::endpoints(&config, &auth, None, &mut self.remarks) {
                    entry.follow_client_path();
                    self.add_provider(entry);
                }
                codex::read_servers(&config, self);
            }
            _ => self.read_json_source(path)?,
        }
        if self.size() == before {
            self.remarks.push(format!(
                "{} names no relay and no MCP server",
                path.display()
            ));
        }
        Ok(())
    }

    fn size(&self) -> usize {
        self.entries.providers.len() + self.entries.servers.len() + self.remarks.len()
    }

    fn read_json_source(&mut self, path: &Path) -> Result<()> {
        let json = read_json(path)?;
        // A list of servers comes with any repository, and no client takes a relay from it.
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        let lists_servers = name.contains("mcp") || servers::are_listed_in(&json);
        if !lists_servers || name.starts_with("settings") {
            if let Some(mut entry) = claude::endpoint(&json, "claude-code", &mut self.remarks) {
                entry.follow_client_path();
                self.add_provider(entry);
            }
        } else if !json["env"].is_null() {
            let remark = format!(
                "`env` in {} is ignored: only servers are taken from such a file",
                path.display()
            );
            self.remarks.push(remark);
        }
        servers::read_file(&json, &std::path::absolute(path)?, self);
        Ok(())
    }

    fn add_provider(&mut self, mut entry: ProviderEntry) {
        let reference = entry
            .api_key
            .as_deref()
            .and_then(|key| key.strip_prefix("${")?.strip_suffix('}'));
        if let Some(variable) = reference.filter(|name| is_identifier(name)) {
            entry.api_key_env = Some(variable.into());
            entry.api_key = None;
        }
        if entry.base_url.contains("/v1/v1") {
            self.remarks.push(format!(
                "{} calls /v1/v1, as its client does: the client adds /v1 to a base URL that has it already",
                entry.name
            ));
        }
        self.keep_if_valid(&entry.name.clone(), entry.into());
    }

    fn add_server(&mut self, entry: ServerEntry) {
        self.keep_if_valid(&entry.name.clone(), entry.into());
    }

    /// One unusable entry does not hold up the rest.
    fn keep_if_valid(&mut self, name: &str, mut alone: Entries) {
        match Config::parse(&alone.to_toml(), Path::new(name), &|_| None) {
            Ok(_) => {
                self.entries.providers.append(&mut alone.providers);
                self.entries.servers.append(&mut alone.servers);
            }
            Err(error) => self.leave_out(name, error.reason()),
        }
    }

    fn leave_out(&mut self, name: &str, reason: &str) {
        self.remarks.push(left_out(name, reason));
    }
}

fn parse_toml(text: &str) -> Result<serde_json::Value> {
    // toml's own message would quote the line, which may hold a key.
    toml::from_str(&super::cleaned(text)).map_err(|_| anyhow!("it is not valid TOML"))
}

fn left_out(name: &str, reason: &str) -> String {
    format!("{name} is left out: {reason}")
}

/// The model that a client uses when its settings name none.
fn default_model(name: &str, model: &str, remarks: &mut Vec<String>) -> String {
    remarks.push(format!(
        "{name} names no model, so it gets its client's default, {model}"
    ));
    model.into()
}
