//! A `[[provider]]`, as the rows that it stands for.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::str::FromStr;

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use strum::VariantArray;
use toml::Spanned;
use url::Url;

use crate::config::error::{Problem, unknown};
use crate::config::file::{Field, Number, ProviderTable, Text, Texts};
use crate::config::{Provider, Proxy, address};
use crate::model::{Auth, Dialect, Fault};
use crate::redact::{Secrets, without_scheme};
use crate::text::{is_identifier, list};

use super::{MOST_ROWS, Resolver, exposed, seconds};

impl Resolver<'_> {
    /// A row for each model in each dialect, and at most `room` of them.
    pub(super) fn provider(
        &mut self,
        spanned: &Spanned<ProviderTable>,
        defaults: &ProviderTable,
        room: usize,
    ) -> Result<Vec<Provider>, Problem> {
        let table = spanned.get_ref();
        let missing = |field| Problem::at(spanned, format!("this [[provider]] has no `{field}`"));
        let written_url = table.base_url.as_ref().ok_or_else(|| missing("base_url"))?;
        let url = self.url(written_url)?;
        let default_name = self.default_name(written_url.get_ref(), &url);
        let models = table
            .model
            .as_ref()
            .or(defaults.model.as_ref())
            .ok_or_else(|| missing("model"))?;
        if models.get_ref().0.is_empty()
            || models.get_ref().0.iter().any(|(model, _)| model.is_empty())
        {
            return Err(Problem::at(models, "the model's name is empty"));
        }
        let endpoint_dialect = address::split_endpoint(&url).map(|(_, dialect)| dialect);
        let shared_dialects = match table.dialect.as_ref().or(defaults
            .dialect
            .as_ref()
            .filter(|_| endpoint_dialect.is_none()))
        {
            Some(names) => dialects(names.get_ref(), names)?,
            None => vec![endpoint_dialect.unwrap_or_default()],
        };
        let mut pairs = Vec::new();
        for (model, own) in &models.get_ref().0 {
            let dialects = match own {
                Some(names) => dialects(names, models)?,
                None => shared_dialects.clone(),
            };
            pairs.extend(dialects.into_iter().map(|dialect| (model, dialect)));
            if pairs.len() > room {
                let message = format!("the config makes more than {MOST_ROWS} rows");
                return Err(Problem::at(spanned, message));
            }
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
        let allows_http = table.allow_http.or(defaults.allow_http) == Some(true);
        if !allows_http {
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
            name: name.map_or(default_name, String::from),
            base: url.clone(),
            given: url.clone(),
            allows_http,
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
            block: 0,
            fingerprint: 0,
        };
        let rows = pairs.into_iter().map(|(model, dialect)| {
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

    /// The host, or else the variables that should have given it, so that such entries do not clash.
    fn default_name(&self, written: &str, url: &Url) -> String {
        let has_host = self.variables.unset.is_none()
            || address::parse(written).is_ok_and(|written| written.host() == url.host());
        match url.host_str() {
            Some(host) if has_host => host.into(),
            _ => list(&self.variables.names),
        }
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
        let Some(url) = url else {
            // An unset variable stops this entry only.
            if self.variables.unset.is_some() {
                return Ok(Proxy::None);
            }
            let message =
                "a proxy is an http://, https://, socks5:// or socks5h:// URL, or \"none\"";
            return Err(Problem::at(field, message));
        };
        self.secrets().add_url(&url);
        Ok(Proxy::Through(url))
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

fn dialects<S>(names: &Texts, field: &Spanned<S>) -> Result<Vec<Dialect>, Problem> {
    if names.0.is_empty() {
        return Err(Problem::at(field, "the list of dialects is empty"));
    }
    names
        .0
        .iter()
        .map(|name| choice("dialect", name, field))
        .collect()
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
