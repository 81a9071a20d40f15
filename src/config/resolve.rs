//! Checks the config as written, applies defaults and the environment, and expands lists into rows.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use strum::VariantArray;
use toml::Spanned;
use url::Url;

use super::error::{Problem, unknown};
use super::file::{Field, Fields, File, Number, ProviderTable, ServerTable, Text};
use super::variables::{Variables, is_identifier};
use super::{Command, Config, Connection, Environment, McpServer, Provider, Proxy, address};
use crate::model::{Auth, Dialect, Fault, Observation};
use crate::redact::{Secrets, is_secret_field, without_scheme};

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
    for table in &providers {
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
                    "another provider has the same name, model and dialect; rename one",
                ));
            }
            config.providers.push(row);
        }
    }
    for table in &servers {
        let mut resolver = Resolver::new(environment, folder);
        let server = resolver.server(table)?;
        config.secrets.append(resolver.variables.secrets);
        if table.get_ref().enabled != Some(false) {
            if config.servers.iter().any(|other| other.name == server.name) {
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
    /// A row for each model in each dialect, and at most `room` of them.
    fn provider(
        &mut self,
        spanned: &Spanned<ProviderTable>,
        defaults: &ProviderTable,
        room: usize,
    ) -> Result<Vec<Provider>, Problem> {
        let table = spanned.get_ref();
        let missing = |field| Problem::at(spanned, format!("this provider has no `{field}`"));
        let url = self.url(table.base_url.as_ref().ok_or_else(|| missing("base_url"))?)?;
        let models = table
            .model
            .as_ref()
            .or(defaults.model.as_ref())
            .ok_or_else(|| missing("model"))?;
        if models.get_ref().0.is_empty() || models.get_ref().0.iter().any(|model| model.is_empty())
        {
            return Err(Problem::at(models, "the model's name is empty"));
        }
        let endpoint_dialect = address::split_endpoint(&url).map(|(_, dialect)| dialect);
        let dialects = match table.dialect.as_ref().or(defaults
            .dialect
            .as_ref()
            .filter(|_| endpoint_dialect.is_none()))
        {
            Some(names) if names.get_ref().0.is_empty() => {
                return Err(Problem::at(names, "the list of dialects is empty"));
            }
            Some(names) => names
                .get_ref()
                .0
                .iter()
                .map(|name| choice("dialect", name, names))
                .collect::<Result<_, _>>()?,
            None => vec![endpoint_dialect.unwrap_or_default()],
        };
        if models.get_ref().0.len() * dialects.len() > room {
            return Err(Problem::at(
                spanned,
                format!("the config makes more than {MOST_ROWS} rows"),
            ));
        }

        let (key, key_env) = self.key(table)?;
        let headers = table
            .headers
            .as_ref()
            .map_or(Ok(Vec::new()), |headers| self.headers(headers.get_ref()))?;
        let mut extra_body = defaults.extra_body.clone().unwrap_or_default();
        extra_body.extend(table.extra_body.clone().unwrap_or_default());
        let mut body_secrets = Secrets::default();
        for (name, value) in &mut extra_body {
            self.fill_in(value);
            body_secrets.add_json(name, value);
        }
        if table.allow_http.or(defaults.allow_http) != Some(true) {
            self.forbid_plain_http(&url, key.is_some() || body_secrets.has_key(), &headers);
        }
        self.secrets().append(body_secrets);
        let is_full_url = table.full_url.or(defaults.full_url) == Some(true);
        let auth = table.auth.as_ref().or(defaults.auth.as_ref());
        let ca_file = table.ca_file.as_ref().or(defaults.ca_file.as_ref());
        let name = table
            .name
            .as_ref()
            .map(|name| &**name.get_ref())
            .filter(|name| !name.is_empty());
        let template = Provider {
            name: name.or(url.host_str()).unwrap_or_default().into(),
            base: url.clone(),
            is_full_url,
            model: String::new(),
            dialect: Dialect::default(),
            key,
            key_env,
            auth: auth
                .map(|auth| choice("auth style", auth.get_ref(), auth))
                .transpose()?,
            headers,
            extra_body,
            max_tokens: positive(&table.max_tokens, &defaults.max_tokens, 4096)?,
            concurrency: positive(&table.concurrency, &defaults.concurrency, 4)?.min(10_000),
            timeout: seconds(table.timeout.as_ref().or(defaults.timeout.as_ref()), 120)?,
            proxy: table
                .proxy
                .as_ref()
                .or(defaults.proxy.as_ref())
                .map_or(Ok(Proxy::System), |proxy| self.proxy(proxy))?,
            ca_file: ca_file.map(|path| self.folder.join(&**path.get_ref())),
            obstacle: self.take_obstacle(),
            variables: self.variables.names.clone(),
            fingerprint: 0,
        };
        let pairs = models
            .get_ref()
            .0
            .iter()
            .flat_map(|model| dialects.iter().map(move |&dialect| (model, dialect)));
        let rows = pairs.map(|(model, dialect)| {
            let row = Provider {
                base: if is_full_url {
                    url.clone()
                } else {
                    address::base(&url, dialect)
                },
                model: model.to_string(),
                dialect,
                ..template.clone()
            };
            Provider {
                fingerprint: fingerprint(&row),
                ..row
            }
        });
        Ok(rows.collect())
    }

    fn server(&mut self, spanned: &Spanned<ServerTable>) -> Result<McpServer, Problem> {
        let table = spanned.get_ref();
        let connection = match (&table.command, &table.url) {
            (Some(command), None) if table.headers.is_empty() => {
                let args: Vec<_> = table
                    .args
                    .iter()
                    .map(|argument| self.variables.expand(argument))
                    .collect();
                let command = self.variables.expand(command.get_ref());
                self.secrets().add_arguments(&args);
                self.secrets().add_arguments(std::slice::from_ref(&command));
                let cwd = table
                    .cwd
                    .as_ref()
                    .map(|cwd| self.folder.join(self.variables.expand(cwd.get_ref())));
                let env = self.fields(&table.env, Secrets::add_setting);
                Connection::Stdio(Command {
                    program: command,
                    args,
                    env,
                    cwd,
                })
            }
            (None, Some(url))
                if table.args.is_empty() && table.env.is_empty() && table.cwd.is_none() =>
            {
                let url = self.url(url)?;
                let headers = self.headers(&table.headers)?;
                if !table.allow_http {
                    self.forbid_plain_http(&url, false, &headers);
                }
                Connection::Http { url, headers }
            }
            _ => {
                return Err(Problem::at(
                    spanned,
                    "an MCP server has either `command` with `args`, `env` and `cwd`, or `url` with `headers`",
                ));
            }
        };
        let timeout = seconds(table.timeout.as_ref(), 30)?;
        let mut hasher = DefaultHasher::new();
        match &connection {
            Connection::Stdio(Command {
                program,
                args,
                env,
                cwd,
            }) => (program, args, exposed(env), cwd).hash(&mut hasher),
            Connection::Http { url, headers } => (url, exposed(headers)).hash(&mut hasher),
        }
        (table.name.get_ref(), timeout).hash(&mut hasher);
        Ok(McpServer {
            fingerprint: hasher.finish(),
            name: table.name.get_ref().to_string(),
            connection,
            timeout,
            obstacle: self.take_obstacle(),
            variables: self.variables.names.clone(),
        })
    }

    /// Only sole references are filled in, since a body may hold a template of the relay's own.
    fn fill_in(&mut self, value: &mut Value) {
        match value {
            Value::Object(fields) => fields.values_mut().for_each(|value| self.fill_in(value)),
            Value::Array(items) => items.iter_mut().for_each(|value| self.fill_in(value)),
            Value::String(text)
                if text.starts_with('$') && self.variables.sole_reference(text).is_some() =>
            {
                *text = self.variables.expand(text);
            }
            _ => {}
        }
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

    /// The key, and the name of the variable that it came from.
    fn key(
        &mut self,
        table: &ProviderTable,
    ) -> Result<(Option<SecretString>, Option<String>), Problem> {
        let (key, variable, field) = match (&table.api_key, &table.api_key_env) {
            (None, None) => return Ok((None, None)),
            (Some(key), Some(_)) => {
                return Err(Problem::at(key, "set `api_key` or `api_key_env`, not both"));
            }
            (Some(field), None) => {
                let written = bare_key(field.get_ref());
                if written.starts_with("$(")
                    || (written.starts_with("${") && !written.contains('}'))
                {
                    return Err(Problem::at(
                        field,
                        "a variable is written as ${NAME}, and no command is run",
                    ));
                }
                (
                    self.variables.expand(written),
                    self.variables
                        .sole_reference(written)
                        .filter(|name| self.variables.is_name(name)),
                    field,
                )
            }
            (None, Some(field)) => {
                let written = field.get_ref();
                let name = self.variables.sole_reference(written);
                let name = name.unwrap_or(written.trim_matches(['$', '{', '}', '%']));
                let is_key_like = name
                    .split('_')
                    .any(|word| word.len() >= 16 && word.contains(char::is_numeric));
                if !is_identifier(name) || (is_key_like && !self.variables.is_name(name)) {
                    let message = "`api_key_env` and --key-env take the name of an environment variable; a key itself goes in `api_key`";
                    return Err(Problem::at(field, message));
                }
                (
                    self.variables.value(name, None),
                    self.variables.is_name(name).then_some(name),
                    field,
                )
            }
        };
        let key = bare_key(&key);
        self.secrets().add(key);
        if !key.chars().all(|c| c.is_ascii_graphic() || c == ' ') {
            let message = "the key has a line break or a character outside ASCII; copy it again";
            match variable {
                Some(name) => {
                    self.obstacle = Some(Fault::SetupFailed.observed(format!("{name}: {message}.")))
                }
                None => return Err(Problem::at(field, message)),
            }
        }
        Ok((
            (!key.is_empty()).then(|| key.into()),
            variable.map(String::from),
        ))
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

    fn proxy(&mut self, field: &Spanned<Text>) -> Result<Proxy, Problem> {
        let text = self.variables.expand(field.get_ref());
        if ["", "none", "direct"].contains(&text.to_lowercase().as_str()) {
            return Ok(Proxy::None);
        }
        let url = Url::parse(&if text.contains("://") {
            text
        } else {
            format!("http://{text}")
        })
        .ok();
        let url = url.filter(|url| {
            ["http", "https", "socks4", "socks4a", "socks5", "socks5h"].contains(&url.scheme())
                && !address::has_mistyped_scheme(url)
        });
        let url = url.ok_or_else(|| {
            Problem::at(
                field,
                "a proxy is an http://, https://, socks5:// or socks5h:// URL, or \"none\"",
            )
        })?;
        self.secrets().add_url(&url);
        Ok(Proxy::Through(url))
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
        if has_secret && url.scheme() == "http" && !address::is_private(url) {
            let host = url.host_str().unwrap_or_default();
            let detail = format!(
                "{host} is a public host, the URL is plain HTTP, and allow_http is not set."
            );
            self.obstacle
                .get_or_insert(Fault::PlainHttp.observed(detail));
        }
    }
}

/// A key without the quotes, the header's name and the scheme that people copy along with it.
fn bare_key(written: &str) -> &str {
    let unquoted = written.trim_matches(['"', '\'']);
    let is_header =
        |name: &str| name.eq_ignore_ascii_case("authorization") || name.parse::<Auth>().is_ok();
    let value = match unquoted.split_once(':') {
        Some((name, value)) if is_header(name) => value.trim(),
        _ => unquoted,
    };
    let is_bearer = value
        .get(..6)
        .is_some_and(|scheme| scheme.eq_ignore_ascii_case("bearer"));
    if is_bearer {
        without_scheme(value)
    } else {
        value
    }
}

fn choice<T: FromStr + VariantArray + ToString, S>(
    what: &str,
    word: &str,
    field: &Spanned<S>,
) -> Result<T, Problem> {
    word.parse().map_err(|_| {
        let known: Vec<_> = T::VARIANTS.iter().map(T::to_string).collect();
        Problem::at(
            field,
            unknown(
                what,
                word,
                &known.iter().map(String::as_str).collect::<Vec<_>>(),
            ),
        )
    })
}

fn positive(own: &Field<Number>, shared: &Field<Number>, default: u32) -> Result<u32, Problem> {
    let Some(field) = own.as_ref().or(shared.as_ref()) else {
        return Ok(default);
    };
    match *field.get_ref() {
        Number(number @ 1.0..) if number.fract() == 0.0 => Ok(number as u32),
        _ => Err(Problem::at(
            field,
            "this must be a whole number, at least 1",
        )),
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

fn fingerprint(row: &Provider) -> u64 {
    let mut hasher = DefaultHasher::new();
    let headers = exposed(&row.headers);
    let key = row.key.as_ref().map(ExposeSecret::expose_secret);
    (
        &row.name,
        &row.base,
        &row.model,
        row.dialect,
        key,
        row.auth,
        headers,
        &row.extra_body,
    )
        .hash(&mut hasher);
    (
        row.is_full_url,
        row.max_tokens,
        row.timeout,
        &row.proxy,
        &row.ca_file,
        row.obstacle.is_some(),
    )
        .hash(&mut hasher);
    hasher.finish()
}
