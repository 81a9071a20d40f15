//! Checks the config as written, applies defaults and the environment, and expands lists into rows.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use strum::VariantArray;
use toml::Spanned;
use url::Url;

use super::error::{Problem, unknown};
use super::file::{Field, Fields, File, Number, ProviderTable, ServerTable, Text};
use super::{Config, Connection, Environment, McpServer, Provider, Proxy, address};
use crate::model::{Dialect, Fault, Observation};
use crate::redact::{Secrets, is_secret_field};

const MOST_ROWS: usize = 5_000;
const LONGEST_TIMEOUT: f64 = 86_400.0;

pub fn resolve(file: File, folder: &Path, environment: Environment) -> Result<Config, Problem> {
    let File { defaults, provider: providers, mcp_server: servers } = file;
    let misplaced = [&defaults.name, &defaults.base_url, &defaults.api_key, &defaults.api_key_env];
    let message = "[defaults] cannot hold name, base_url, keys or headers; move this into each [[provider]]";
    if let Some(field) = misplaced.into_iter().flatten().next() {
        return Err(Problem::at(field, message));
    }
    if let Some(headers) = &defaults.headers {
        return Err(Problem::at(headers, message));
    }

    let mut config = Config::default();
    let mut resolver = Resolver { environment, folder, secrets: Secrets::default(), obstacle: None };
    let mut identities = HashSet::new();
    for table in &providers {
        let rows = resolver.provider(table, &defaults, MOST_ROWS - config.providers.len())?;
        for row in rows.into_iter().filter(|_| table.get_ref().enabled.or(defaults.enabled) != Some(false)) {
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
        let server = resolver.server(table)?;
        if table.get_ref().enabled != Some(false) {
            if config.servers.iter().any(|other| other.name == server.name) {
                return Err(Problem::at(table, "another MCP server has the same name; rename one"));
            }
            config.servers.push(server);
        }
    }
    // A header that routes by model name would otherwise have that name masked everywhere.
    resolver.secrets.allow(config.providers.iter().map(|row| row.model.as_str()).collect());
    Ok(Config { secrets: resolver.secrets, ..config })
}

struct Resolver<'a> {
    environment: Environment<'a>,
    folder: &'a Path,
    secrets: Secrets,
    /// What stands in the way of the entry at hand, without making the file wrong.
    obstacle: Option<Observation>,
}

impl Resolver<'_> {
    fn provider(
        &mut self,
        spanned: &Spanned<ProviderTable>,
        defaults: &ProviderTable,
        room: usize,
    ) -> Result<Vec<Provider>, Problem> {
        let table = spanned.get_ref();
        let missing = |field| Problem::at(spanned, format!("this provider has no `{field}`"));
        let url = self.url(table.base_url.as_ref().ok_or_else(|| missing("base_url"))?)?;
        let models = table.model.as_ref().or(defaults.model.as_ref()).ok_or_else(|| missing("model"))?;
        if models.get_ref().0.is_empty() || models.get_ref().0.iter().any(|model| model.is_empty()) {
            return Err(Problem::at(models, "the model's name is empty"));
        }
        let endpoint_dialect = address::split_endpoint(&url).map(|(_, dialect)| dialect);
        let dialects =
            match table.dialect.as_ref().or(defaults.dialect.as_ref().filter(|_| endpoint_dialect.is_none()))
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
            return Err(Problem::at(spanned, format!("the config makes more than {MOST_ROWS} rows")));
        }

        let (key, key_env) = self.key(table)?;
        let headers =
            table.headers.as_ref().map_or(Ok(Vec::new()), |headers| self.headers(headers.get_ref()))?;
        if table.allow_http.or(defaults.allow_http) != Some(true) {
            self.forbid_plain_http(&url, key.is_some(), &headers);
        }
        let mut extra_body = defaults.extra_body.clone().unwrap_or_default();
        extra_body.extend(table.extra_body.clone().unwrap_or_default());
        self.secrets.add_settings(&extra_body);
        let auth = table.auth.as_ref().or(defaults.auth.as_ref());
        let ca_file = table.ca_file.as_ref().or(defaults.ca_file.as_ref());
        let name = table.name.as_ref().map(|name| &**name.get_ref()).filter(|name| !name.is_empty());
        let template = Provider {
            name: name.or(url.host_str()).unwrap_or_default().into(),
            base: url.clone(),
            model: String::new(),
            dialect: Dialect::default(),
            key,
            key_env,
            auth: auth.map(|auth| choice("auth style", auth.get_ref(), auth)).transpose()?,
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
            obstacle: self.obstacle.take(),
            fingerprint: 0,
        };
        let pairs =
            models.get_ref().0.iter().flat_map(|model| dialects.iter().map(move |&dialect| (model, dialect)));
        let rows = pairs.map(|(model, dialect)| {
            let row = Provider {
                base: address::base(&url, dialect),
                model: model.to_string(),
                dialect,
                ..template.clone()
            };
            Provider { fingerprint: fingerprint(&row), ..row }
        });
        Ok(rows.collect())
    }

    fn server(&mut self, spanned: &Spanned<ServerTable>) -> Result<McpServer, Problem> {
        let table = spanned.get_ref();
        let connection = match (&table.command, &table.url) {
            (Some(command), None) if table.headers.is_empty() => {
                let args: Vec<_> = table.args.iter().map(|argument| self.expand(argument)).collect();
                self.secrets.add_arguments(&args);
                Connection::Stdio {
                    command: self.expand(command.get_ref()),
                    args,
                    env: self.fields(&table.env),
                }
            }
            (None, Some(url)) if table.args.is_empty() && table.env.is_empty() => {
                let (url, headers) = (self.url(url)?, self.headers(&table.headers)?);
                if !table.allow_http {
                    self.forbid_plain_http(&url, false, &headers);
                }
                Connection::Http { url, headers }
            }
            _ => {
                return Err(Problem::at(
                    spanned,
                    "an MCP server has either `command` with `args` and `env`, or `url` with `headers`",
                ));
            }
        };
        let timeout = seconds(table.timeout.as_ref(), 30)?;
        let mut hasher = DefaultHasher::new();
        match &connection {
            Connection::Stdio { command, args, env } => (command, args, exposed(env)).hash(&mut hasher),
            Connection::Http { url, headers } => (url, exposed(headers)).hash(&mut hasher),
        }
        (table.name.get_ref(), timeout).hash(&mut hasher);
        Ok(McpServer {
            fingerprint: hasher.finish(),
            name: table.name.get_ref().to_string(),
            connection,
            timeout,
            obstacle: self.obstacle.take(),
        })
    }

    fn variable(&mut self, name: &str, fallback: Option<&str>) -> String {
        let value = (self.environment)(name)
            .map(|value| Text::from(value).to_string())
            .filter(|value| !value.is_empty());
        value.or(fallback.map(String::from)).unwrap_or_else(|| {
            self.obstacle
                .get_or_insert(Fault::VariableUnset.seen(format!("{name} is not set, or is empty.")));
            String::new()
        })
    }

    /// Fills in `${NAME}` and `${NAME:-fallback}`.
    fn expand(&mut self, mut text: &str) -> String {
        let mut expanded = String::new();
        while let Some((before, (reference, after))) =
            text.split_once("${").and_then(|(a, b)| Some((a, b.split_once('}')?)))
        {
            let (name, fallback) = reference
                .split_once(":-")
                .map_or((reference, None), |(name, fallback)| (name, Some(fallback)));
            let value = self.variable(name, fallback);
            self.secrets.add_setting(name, &value);
            expanded.extend([before, &value]);
            text = after;
        }
        expanded + text
    }

    fn url(&mut self, field: &Spanned<Text>) -> Result<Url, Problem> {
        let url = match address::parse(&self.expand(field.get_ref())) {
            // An unset variable stops this entry only.
            Err(_) if self.obstacle.is_some() => address::parse("unset.invalid"),
            parsed => parsed,
        };
        url.inspect(|url| self.secrets.add_url(url)).map_err(|message| Problem::at(field, message))
    }

    fn key(&mut self, table: &ProviderTable) -> Result<(Option<SecretString>, Option<String>), Problem> {
        let (key, variable, field) = match (&table.api_key, &table.api_key_env) {
            (None, None) => return Ok((None, None)),
            (Some(key), Some(_)) => return Err(Problem::at(key, "set `api_key` or `api_key_env`, not both")),
            (Some(key), None) => (self.expand(key.get_ref()), None, key),
            (None, Some(field)) => {
                let name = field.get_ref().trim_matches(['$', '{', '}', '%']);
                let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                let is_key_like =
                    name.split('_').any(|word| word.len() >= 16 && word.contains(char::is_numeric));
                if !is_name || (is_key_like && (self.environment)(name).is_none()) {
                    let message = "`api_key_env` takes the name of an environment variable; a key itself goes in `api_key`";
                    return Err(Problem::at(field, message));
                }
                (self.variable(name, None), Some(name.to_owned()), field)
            }
        };
        let key = key.strip_prefix("Bearer ").unwrap_or(&key).trim();
        self.secrets.add(key);
        if !key.chars().all(|c| c.is_ascii_graphic() || c == ' ') {
            let message = "the key has a line break or a character outside ASCII; copy it again";
            match &variable {
                Some(name) => self.obstacle = Some(Fault::SetupFailed.seen(format!("{name}: {message}."))),
                None => return Err(Problem::at(field, message)),
            }
        }
        Ok(((!key.is_empty()).then(|| key.into()), variable))
    }

    fn fields(&mut self, fields: &Fields) -> Vec<(String, SecretString)> {
        let expanded = fields.iter().map(|(name, value)| {
            let value = self.expand(value.get_ref());
            self.secrets.add_field(name, &value);
            (name.to_string(), value.into())
        });
        expanded.collect()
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
        Ok(self.fields(fields).into_iter().map(|(name, value)| (name.to_lowercase(), value)).collect())
    }

    fn proxy(&mut self, field: &Spanned<Text>) -> Result<Proxy, Problem> {
        let text = self.expand(field.get_ref());
        if ["", "none", "direct"].contains(&text.to_lowercase().as_str()) {
            return Ok(Proxy::None);
        }
        let url = Url::parse(&if text.contains("://") { text } else { format!("http://{text}") }).ok();
        let url = url.filter(|url| {
            ["http", "https", "socks4", "socks4a", "socks5", "socks5h"].contains(&url.scheme())
        });
        let url = url.ok_or_else(|| {
            Problem::at(field, "a proxy is an http://, https://, socks5:// or socks5h:// URL, or \"none\"")
        })?;
        self.secrets.add_url(&url);
        Ok(Proxy::Through(url))
    }

    fn forbid_plain_http(&mut self, url: &Url, has_key: bool, headers: &[(String, SecretString)]) {
        let has_secret = has_key
            || !url.username().is_empty()
            || url.query_pairs().any(|(name, value)| is_secret_field(&name, &value))
            || headers.iter().any(|(name, value)| is_secret_field(name, value.expose_secret()));
        if has_secret && url.scheme() == "http" && !address::is_private(url) {
            let host = url.host_str().unwrap_or_default();
            let detail =
                format!("{host} is a public host, the URL is plain HTTP, and allow_http is not set.");
            self.obstacle.get_or_insert(Fault::PlainHttp.seen(detail));
        }
    }
}

fn choice<T: FromStr + VariantArray + ToString, S>(
    what: &str,
    word: &str,
    field: &Spanned<S>,
) -> Result<T, Problem> {
    word.parse().map_err(|_| {
        let known: Vec<_> = T::VARIANTS.iter().map(T::to_string).collect();
        Problem::at(field, unknown(what, word, &known.iter().map(String::as_str).collect::<Vec<_>>()))
    })
}

fn positive(own: &Field<Number>, shared: &Field<Number>, default: u32) -> Result<u32, Problem> {
    let Some(field) = own.as_ref().or(shared.as_ref()) else { return Ok(default) };
    match *field.get_ref() {
        Number(number @ 1.0..) if number.fract() == 0.0 => Ok(number as u32),
        _ => Err(Problem::at(field, "this must be a whole number, at least 1")),
    }
}

fn seconds(field: Option<&Spanned<Number>>, default: u64) -> Result<Duration, Problem> {
    let Some(field) = field else { return Ok(Duration::from_secs(default)) };
    match *field.get_ref() {
        Number(seconds @ 0.001..=LONGEST_TIMEOUT) => Ok(Duration::from_secs_f64(seconds)),
        _ => {
            Err(Problem::at(field, format!("a timeout is in seconds, above 0 and at most {LONGEST_TIMEOUT}")))
        }
    }
}

fn exposed(fields: &[(String, SecretString)]) -> Vec<(&str, &str)> {
    fields.iter().map(|(name, value)| (name.as_str(), value.expose_secret())).collect()
}

fn fingerprint(row: &Provider) -> u64 {
    let mut hasher = DefaultHasher::new();
    let headers = exposed(&row.headers);
    let key = row.key.as_ref().map(ExposeSecret::expose_secret);
    (&row.name, &row.base, &row.model, row.dialect, key, row.auth, headers, &row.extra_body)
        .hash(&mut hasher);
    (row.max_tokens, row.timeout, &row.proxy, &row.ca_file, row.obstacle.is_some()).hash(&mut hasher);
    hasher.finish()
}
