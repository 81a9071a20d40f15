//! Finds the relay in an agent CLI's own settings, and points one invocation of it somewhere else. No
//! file of the client's is changed.

mod claude_code;
mod codex;
mod gemini_cli;
mod opencode;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use secrecy::SecretString;
use serde_json::Value;
use tempfile::TempPath;
use url::Url;

use crate::files;
use crate::model::Client;

/// Loopback must be reached directly, or the client sends its key through the user's proxy.
const LOOPBACK: &str = "127.0.0.1";

/// Holds a row's key, for a client whose settings can name a variable.
const KEY_VARIABLE: &str = "RELAYGRID_KEY";
pub const EXTRA_CERTIFICATES: &str = "NODE_EXTRA_CA_CERTS";

/// A command as it will be started.
pub struct Invocation {
    pub arguments: Vec<OsString>,
    /// Beside those that it inherits.
    pub variables: Vec<(&'static str, String)>,
    /// Removed when the command has ended.
    pub scratch: Option<TempPath>,
    /// Why each relay that it may also use is not watched.
    pub unwatched: Vec<String>,
}

/// Where the command would look for its settings.
pub struct Surroundings<'a> {
    pub home: &'a Path,
    pub folder: &'a Path,
    pub variable: &'a dyn Fn(&str) -> Option<String>,
    /// The relay that the user named, which outranks the settings.
    pub chosen: Option<&'a Url>,
}

/// A relay that a client is set up to use.
#[derive(Default)]
pub struct Found {
    /// As the client has it.
    pub base_url: String,
    /// A file, a variable or an argument.
    pub source: String,
    /// A proxy that the client's own settings name.
    pub proxy: Option<String>,
    /// Certificates that the client's own settings trust.
    pub ca_file: Option<PathBuf>,
}

/// What a client is given in place of its relay.
pub struct Address {
    pub url: String,
    /// Replaces every credential of the client's own, which are meant for another relay.
    pub key: Option<SecretString>,
}

/// Gives the address that stands for a relay, or for the user's own choice where the settings name none.
pub type StandIn<'a> = &'a mut dyn FnMut(Option<Found>) -> Result<Address>;

impl Invocation {
    pub fn new(arguments: Vec<OsString>, around: &Surroundings) -> Self {
        let listed = (around.variable)("NO_PROXY").or((around.variable)("no_proxy"));
        let direct = with_loopback(listed);
        Self {
            arguments,
            variables: vec![("NO_PROXY", direct.clone()), ("no_proxy", direct)],
            scratch: None,
            unwatched: Vec::new(),
        }
    }

    pub fn redirect(
        &mut self,
        client: Client,
        around: &Surroundings,
        stand_in: StandIn,
    ) -> Result<()> {
        match client {
            Client::ClaudeCode => claude_code::redirect(self, around, stand_in),
            Client::Codex => codex::redirect(self, around, stand_in),
            Client::GeminiCli => gemini_cli::redirect(self, around, stand_in),
            Client::Opencode => opencode::redirect(self, around, stand_in),
            Client::OpenaiSdk | Client::AnthropicSdk | Client::VercelSdk => Ok(()),
        }
    }

    /// Each value of an option before any `--`, with the places of the arguments that give it.
    fn options(&self, names: &[&str]) -> Vec<(std::ops::Range<usize>, String)> {
        let words = self.arguments.iter().map(|word| word.to_string_lossy());
        let mut words = words.take_while(|word| word != "--").enumerate();
        let mut options = Vec::new();
        while let Some((place, word)) = words.next() {
            let Some(name) = names.iter().find(|name| word.starts_with(**name)) else {
                continue;
            };
            let rest = &word[name.len()..];
            // A short option needs no `=`, as in `-cmodel=m`.
            let attached = rest.strip_prefix('=').or((name.len() == 2).then_some(rest));
            if rest.is_empty() {
                let next = words.next();
                options.extend(next.map(|(_, value)| (place..place + 2, value.into())));
            } else if let Some(value) = attached {
                options.push((place..place + 1, value.into()));
            }
        }
        options
    }

    fn last_option(&self, names: &[&str]) -> Option<String> {
        self.options(names).pop().map(|(_, value)| value)
    }
}

impl Surroundings<'_> {
    fn text(&self, variable: &str) -> Option<String> {
        (self.variable)(variable).filter(|value| !value.trim().is_empty())
    }

    fn repository(&self) -> Option<&Path> {
        let mut folders = self.folder.ancestors();
        folders.find(|folder| folder.join(".git").exists())
    }

    /// The folder that a variable names, or else this one in the user's home.
    fn own_folder(&self, variable: &str, usual: &str) -> PathBuf {
        self.text(variable)
            .map_or_else(|| self.home.join(usual), PathBuf::from)
    }
}

fn with_loopback(listed: Option<String>) -> String {
    match listed.filter(|listed| !listed.trim().is_empty()) {
        Some(listed) if listed.trim() == "*" => listed,
        Some(listed) => format!("{listed},{LOOPBACK}"),
        None => LOOPBACK.into(),
    }
}

/// Null if there is no such file.
fn settings_file(path: &Path) -> Result<Value> {
    if !path.is_file() {
        return Ok(Value::Null);
    }
    files::read_json(path).with_context(|| format!("cannot read {}", path.display()))
}

fn filled(value: &Value) -> Option<String> {
    value
        .as_str()
        .filter(|text| !text.trim().is_empty())
        .map(String::from)
}

/// Lays one layer of settings over another.
fn overlay(below: &mut Value, above: Value) {
    match (below, above) {
        (_, Value::Null) => {}
        (Value::Object(below), Value::Object(above)) => {
            for (name, value) in above {
                overlay(below.entry(name).or_insert(Value::Null), value);
            }
        }
        (below, above) => *below = above,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_value_of_an_option_is_no_option_itself() {
        let words = "--set --set x --set=b -sc --setting d -- --set e".split(' ');
        let invocation = Invocation {
            arguments: words.map(OsString::from).collect(),
            variables: Vec::new(),
            scratch: None,
            unwatched: Vec::new(),
        };
        let wanted = [(0..2, "--set"), (3..4, "b"), (4..5, "c")];
        assert_eq!(
            invocation.options(&["--set", "-s"]),
            wanted.map(|(places, value)| (places, value.to_owned()))
        );
    }
}
