//! Reads `providers.toml` into rows that are ready to run.

mod address;
mod error;
mod file;
pub mod import;
mod resolve;

use std::path::{Path, PathBuf};
use std::time::Duration;

use secrecy::SecretString;
use serde_json::{Map, Value};
use url::Url;

use crate::model::{Auth, Dialect, Observation};
use crate::redact::Secrets;

pub use address::{is_loopback, without_credentials};
pub use error::Error;

pub const EXAMPLE: &str = include_str!("../../providers.example.toml");
pub const FILE_NAME: &str = "providers.toml";
const LARGEST_FILE: u64 = 4 << 20;

/// Looks up an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Default)]
pub struct Config {
    pub providers: Vec<Provider>,
    pub servers: Vec<McpServer>,
    /// Every secret in the file, those of disabled entries too.
    pub secrets: Secrets,
}

/// One row: a relay, a model and a dialect.
#[derive(Clone)]
pub struct Provider {
    pub name: String,
    /// Ends with the API version. May hold credentials.
    pub base: Url,
    pub model: String,
    pub dialect: Dialect,
    pub key: Option<SecretString>,
    pub key_env: Option<String>,
    pub auth: Option<Auth>,
    pub headers: Vec<(String, SecretString)>,
    pub extra_body: Map<String, Value>,
    pub max_tokens: u32,
    pub concurrency: u32,
    pub timeout: Duration,
    pub proxy: Proxy,
    pub ca_file: Option<PathBuf>,
    /// Why nothing may be sent for this row.
    pub obstacle: Option<Observation>,
    /// Equal for rows with equal settings, so that a reload can keep their results.
    pub fingerprint: u64,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub enum Proxy {
    #[default]
    System,
    None,
    Through(Url),
}

#[derive(Clone)]
pub struct McpServer {
    pub name: String,
    pub connection: Connection,
    pub timeout: Duration,
    pub obstacle: Option<Observation>,
    /// Equal for servers with equal settings.
    pub fingerprint: u64,
}

#[derive(Clone)]
pub enum Connection {
    Stdio { command: String, args: Vec<String>, env: Vec<(String, SecretString)> },
    Http { url: Url, headers: Vec<(String, SecretString)> },
}

pub fn directories() -> Option<directories::ProjectDirs> {
    directories::ProjectDirs::from("", "", "relaygrid")
}

pub fn default_path() -> Option<PathBuf> {
    Some(directories()?.config_dir().join(FILE_NAME))
}

pub fn process_environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let text = read(path).map_err(|error| Error::new(path, error.to_string()))?;
        Self::parse(&text, path, &process_environment)
    }

    /// `path` names the text in errors, and anchors a relative `ca_file`.
    pub fn parse(text: &str, path: &Path, environment: Environment) -> Result<Self, Error> {
        // Text copied from a web page has no-break spaces.
        let text = &text.trim_start_matches('\u{feff}').replace('\u{a0}', " ");
        let parsed = toml::from_str(text).map_err(error::Problem::from);
        let folder = path.parent().unwrap_or(Path::new(""));
        parsed
            .and_then(|file| resolve::resolve(file, folder, environment))
            .map_err(|problem| problem.locate(path, text))
    }
}

/// A config file's text, refused if it is too large to be one.
pub fn read(path: &Path) -> std::io::Result<String> {
    String::from_utf8(crate::files::read_file(std::fs::File::open(path)?, LARGEST_FILE)?)
        .map_err(|_| std::io::Error::other("the file is not UTF-8 text; save it as UTF-8"))
}
