//! Reads `providers.toml` into rows that are ready to run.

mod addition;
mod address;
mod error;
mod file;
pub mod import;
pub mod paste;
mod resolve;
mod variables;

use std::path::{Path, PathBuf};
use std::time::Duration;

use secrecy::SecretString;
use serde_json::{Map, Value};
use toml::Spanned;
use url::Url;

use crate::model::{Auth, Dialect, Observation};
use crate::redact::Secrets;

pub use addition::{Addition, Served, append, existing_text};
pub use address::{
    base as base_url, is_exposed, is_loopback, parse as parse_url, without_credentials,
};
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
    /// The base URL as the user wrote it.
    pub given: Url,
    /// Whether a key may go to it over plain HTTP, though its host is public.
    pub allows_http: bool,
    /// `base` is the endpoint itself, and nothing is added to it.
    pub is_full_url: bool,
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
    /// The environment variables whose values it sends.
    pub variables: Vec<String>,
    /// Which `[[provider]]` of the file it is from.
    block: usize,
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
    /// The environment variables whose values it is given.
    pub variables: Vec<String>,
    /// Equal for servers with equal settings.
    pub fingerprint: u64,
}

#[derive(Clone)]
pub enum Connection {
    Stdio(Command),
    Http {
        url: Url,
        headers: Vec<(String, SecretString)>,
    },
}

#[derive(Clone)]
pub struct Command {
    pub program: String,
    pub args: Vec<String>,
    pub env: Vec<(String, SecretString)>,
    pub cwd: Option<PathBuf>,
}

impl Provider {
    /// Where its key comes from, in a few words.
    pub fn key_source(&self) -> String {
        match (&self.key_env, &self.key) {
            (Some(variable), _) => format!("key from {variable}"),
            (None, Some(_)) => "key from the config".into(),
            (None, None) => "no key".into(),
        }
    }
}

pub struct Folders {
    pub config: PathBuf,
    pub data: PathBuf,
}

pub fn folders() -> Option<Folders> {
    // The library asks Windows itself, which gives a script or a test no way to move them.
    if cfg!(windows)
        && let Some(root) = std::env::var_os("APPDATA").filter(|root| !root.is_empty())
    {
        let own = Path::new(&root).join("relaygrid");
        return Some(Folders {
            config: own.join("config"),
            data: own.join("data"),
        });
    }
    let usual = directories::ProjectDirs::from("", "", "relaygrid")?;
    Some(Folders {
        config: usual.config_dir().into(),
        data: usual.data_dir().into(),
    })
}

pub fn default_path() -> Option<PathBuf> {
    Some(folders()?.config.join(FILE_NAME))
}

pub fn process_environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let text = read(path).map_err(|error| Error::new(path, error.to_string()))?;
        Self::parse(&text, path, &process_environment)
    }

    /// Empty where there is no file yet.
    pub fn load_if_any(path: &Path) -> anyhow::Result<Self> {
        Ok(Self::parse(
            &existing_text(path)?,
            path,
            &process_environment,
        )?)
    }

    /// The config of one endpoint that was given on the command line.
    pub fn of_endpoint(
        url: &str,
        models: &[String],
        dialects: &[Dialect],
        key_env: Option<&str>,
    ) -> anyhow::Result<Self> {
        fn field<T>(value: T) -> Spanned<T> {
            Spanned::new(0..0, value)
        }
        let texts =
            |texts: Vec<String>| field(file::Texts(texts.into_iter().map(Into::into).collect()));
        let table = file::ProviderTable {
            base_url: Some(field(url.to_owned().into())),
            model: Some(field(file::Models(
                models
                    .iter()
                    .map(|model| (model.clone().into(), None))
                    .collect(),
            ))),
            dialect: (!dialects.is_empty())
                .then(|| texts(dialects.iter().map(Dialect::to_string).collect())),
            api_key_env: key_env.map(|name| field(name.to_owned().into())),
            ..Default::default()
        };
        let file = file::File {
            provider: vec![field(table)],
            ..Default::default()
        };
        resolve::resolve(file, Path::new(""), &process_environment)
            .map_err(|problem| anyhow::anyhow!(problem.into_message()))
    }

    /// `path` names the text in errors, and anchors a relative `ca_file` or `cwd`.
    pub fn parse(text: &str, path: &Path, environment: Environment) -> Result<Self, Error> {
        let text = &cleaned(text);
        let parsed = toml::from_str(text).map_err(error::Problem::from);
        let folder = path.parent().unwrap_or(Path::new(""));
        parsed
            .and_then(|file| resolve::resolve(file, folder, environment))
            .map_err(|problem| problem.locate(path, text))
    }
}

/// Without the mark that Windows editors add, and the no-break spaces of text copied from a web page.
fn cleaned(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace('\u{a0}', " ")
}

/// A config file's text, refused if it is too large to be one.
pub fn read(path: &Path) -> std::io::Result<String> {
    String::from_utf8(crate::files::read_file(
        std::fs::File::open(path)?,
        LARGEST_FILE,
    )?)
    .map_err(|_| std::io::Error::other("the file is not UTF-8 text; save it as UTF-8"))
}
