//! Checks the config as written, applies defaults and the environment, and expands lists into rows.

mod provider;
mod server;

use std::collections::HashSet;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use toml::Spanned;
use url::Url;

use super::error::Problem;
use super::file::{Fields, File, Number, Text};
use super::variables::Variables;
use super::{Config, Environment, Provider, address};
use crate::model::{Fault, Observation};
use crate::redact::{Secrets, is_secret_field};

const MOST_ROWS: usize = 5_000;
const LONGEST_TIMEOUT: f64 = 86_400.0;

pub fn resolve(file: File, folder: &Path, environment: Environment) -> Result<Config, Problem> {
    let File {
        defaults,
        provider: providers,
        mcp_server: servers,
    } = file;
    let misplaced = [
        &defaults.name,
        &defaults.base_url,
        &defaults.api_key,
        &defaults.api_key_env,
    ];
    let message =
        "[defaults] cannot hold name, base_url, keys or headers; move this into each [[provider]]";
    if let Some(field) = misplaced.into_iter().flatten().next() {
        return Err(Problem::at(field, message));
    }
    if let Some(headers) = &defaults.headers {
        return Err(Problem::at(headers, message));
    }

    let mut config = Config::default();

    let mut identities = HashSet::new();
    for (block, table) in providers.iter().enumerate() {
        let mut resolver = Resolver::new(environment, folder);
        let rows = resolver.provider(table, &defaults, MOST_ROWS - config.providers.len())?;
        config.secrets.append(resolver.variables.secrets);
        for row in rows
            .into_iter()
            .filter(|_| table.get_ref().enabled.or(defaults.enabled) != Some(false))
        {
            if !identities.insert((row.name.clone(), row.model.clone(), row.dialect)) {
                return Err(Problem::at(
                    table,
                    "another [[provider]] has the same name, model and dialect; rename one",
                ));
            }
            config.providers.push(Provider { block, ..row });
        }
    }
    let mut names = HashSet::new();
    for table in &servers {
        let mut resolver = Resolver::new(environment, folder);
        let server = resolver.server(table)?;
        config.secrets.append(resolver.variables.secrets);
        if table.get_ref().enabled != Some(false) {
            if !names.insert(server.name.clone()) {
                return Err(Problem::at(
                    table,
                    "another MCP server has the same name; rename one",
                ));
            }
            config.servers.push(server);
        }
    }
    // A header that routes by model name would otherwise have that name masked everywhere.
    config.secrets.allow(
        &config
            .providers
            .iter()
            .map(|row| row.model.as_str())
            .collect(),
    );
    Ok(config)
}

/// Resolves one entry.
struct Resolver<'a> {
    variables: Variables<'a>,
    folder: &'a Path,
    /// What stands in the entry's way, without making the file wrong.
    obstacle: Option<Observation>,
}

impl<'a> Resolver<'a> {
    fn new(environment: Environment<'a>, folder: &'a Path) -> Self {
        Self {
            variables: Variables::new(environment),
            folder,
            obstacle: None,
        }
    }

    fn take_obstacle(&mut self) -> Option<Observation> {
        self.variables.unset.take().or(self.obstacle.take())
    }

    fn secrets(&mut self) -> &mut Secrets {
        &mut self.variables.secrets
    }

    fn url(&mut self, field: &Spanned<Text>) -> Result<Url, Problem> {
        let url = match address::parse(&self.variables.expand(field.get_ref())) {
            // An unset variable stops this entry only.
            Err(_) if self.variables.unset.is_some() => address::parse("unset.invalid"),
            parsed => parsed,
        };
        let url = url.map_err(|message| Problem::at(field, message))?;
        self.secrets().add_url(&url);
        Ok(url)
    }

    /// A field whose references come to nothing, as `${NAME:-}` may, is left out.
    fn fields(
        &mut self,
        fields: &Fields,
        note: fn(&mut Secrets, &str, &str),
    ) -> Vec<(String, SecretString)> {
        let mut resolved = Vec::new();
        for (name, written) in fields {
            let value = self.variables.expand(written.get_ref());
            note(self.secrets(), name, &value);
            if !value.is_empty() || written.get_ref().is_empty() {
                resolved.push((name.to_string(), value.into()));
            }
        }
        resolved
    }

    fn headers(&mut self, fields: &Fields) -> Result<Vec<(String, SecretString)>, Problem> {
        for (name, value) in fields {
            if reqwest::header::HeaderName::from_str(name).is_err()
                || value.get_ref().contains(char::is_control)
            {
                return Err(Problem::at(
                    value,
                    "this header's name or value has a character that HTTP does not allow",
                ));
            }
        }
        Ok(self
            .fields(fields, Secrets::add_field)
            .into_iter()
            .map(|(name, value)| (name.to_lowercase(), value))
            .collect())
    }

    fn forbid_plain_http(&mut self, url: &Url, has_key: bool, headers: &[(String, SecretString)]) {
        let mut url_secrets = Secrets::default();
        url_secrets.add_url(url);
        let has_secret = has_key
            || url_secrets.has_key()
            || !url.username().is_empty()
            || url
                .query_pairs()
                .any(|(name, value)| is_secret_field(&name, &value))
            || headers
                .iter()
                .any(|(name, value)| is_secret_field(name, value.expose_secret()));
        if has_secret && address::is_exposed(url) {
            let host = url.host_str().unwrap_or_default();
            let detail = format!(
                "{host} is a public host, the URL is plain HTTP, and allow_http is not set."
            );
            self.obstacle
                .get_or_insert(Fault::PlainHttp.observed(detail));
        }
    }
}

fn seconds(field: Option<&Spanned<Number>>, default: u64) -> Result<Duration, Problem> {
    let Some(field) = field else {
        return Ok(Duration::from_secs(default));
    };
    match *field.get_ref() {
        Number(seconds @ 0.001..=LONGEST_TIMEOUT) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(Problem::at(
            field,
            format!("a timeout is in seconds, above 0 and at most {LONGEST_TIMEOUT}"),
        )),
    }
}

fn exposed(fields: &[(String, SecretString)]) -> Vec<(&str, &str)> {
    fields
        .iter()
        .map(|(name, value)| (name.as_str(), value.expose_secret()))
        .collect()
}
