//! One `[[provider]]` on its way into the config. The file is only ever appended to.

use std::collections::HashSet;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexMap;
use secrecy::ExposeSecret;
use strum::VariantArray;
use toml::{Table, Value};
use url::Url;

use super::paste::Key;
use super::{Config, Error, Provider, cleaned, process_environment};
use crate::files;
use crate::model::{Auth, Dialect, Row};

/// Each model with the APIs that serve it.
pub type Served = IndexMap<String, Vec<Dialect>>;

/// Stands for the models until they are known.
const ANY_MODEL: &str = "model to be found";

#[derive(Clone)]
pub struct Addition {
    path: PathBuf,
    /// That of its rows.
    pub name: String,
    /// Every field but the models and dialects.
    fields: Table,
}

impl Addition {
    /// A relay that the config has under another name or key gets a name of its own.
    pub fn new(
        path: &Path,
        name: Option<&str>,
        url: &Url,
        key: &Key,
        auth: Option<Auth>,
    ) -> Result<Self> {
        let mut fields = Table::new();
        fields.insert("name".into(), name.unwrap_or_default().into());
        fields.insert("base_url".into(), url.as_str().trim_end_matches('/').into());
        match key {
            Key::Written(key, _) => _ = fields.insert("api_key".into(), key.expose_secret().into()),
            Key::Variable(name) => _ = fields.insert("api_key_env".into(), name.as_str().into()),
            Key::None => {}
        }
        fields.extend(auth.map(|auth| ("auth".into(), auth.to_string().into())));
        let alone = block(&fields, &every_api());
        let own = Config::parse(&alone, path, &process_environment)
            .map_err(|error| refusal(path, &error))?
            .providers
            .swap_remove(0);
        // A reference may stand anywhere in a value, as in `sk-${OTHER_KEY}`.
        ensure!(
            own.variables.len() <= usize::from(matches!(key, Key::Variable(_))),
            "the text names an environment variable, which is never read for a paste"
        );
        let known = Config::load_if_any(path)?.providers;
        let others = known.iter().filter(|row| !is_same_account(row, &own));
        let mut taken = others.map(|row| row.name.clone()).collect();
        let name = free_name(&own.name, &mut taken);
        fields.insert("name".into(), name.as_str().into());
        Ok(Self {
            path: path.into(),
            name,
            fields,
        })
    }

    /// For more models of the relay that a row is from, with all of its settings.
    pub fn like(path: &Path, row: &Row) -> Result<Self> {
        let text = existing_text(path)?;
        let config = Config::parse(&text, path, &process_environment)?;
        let is_row = |each: &&Provider| {
            (&each.name, &each.model, each.dialect) == (&row.name, &row.model, row.dialect)
        };
        let provider = config.providers.iter().find(is_row);
        let block = provider
            .context("this row is no longer in the config")?
            .block;
        let mut file: Table = cleaned(&text)
            .parse()
            .map_err(|_| anyhow!("the config is not valid TOML"))?;
        let table = file["provider"][block].as_table_mut();
        let mut fields = std::mem::take(table.context("a provider is a table")?);
        fields.retain(|field, _| field != "model" && field != "dialect");
        Ok(Self {
            path: path.into(),
            name: row.name.clone(),
            fields,
        })
    }

    /// Its row in each API, under the config's defaults, for finding out what it serves.
    pub fn trial(&self) -> Result<Config> {
        let text = existing_text(&self.path)?;
        let parse = |text: &str| Config::parse(text, &self.path, &process_environment);
        let whole = format!("{text}\n{}", block(&self.fields, &every_api()));
        let mut config = parse(&whole).or_else(|error| {
            // The file's own mistakes are told with their place.
            parse(&text)?;
            Err(refusal(&self.path, &error))
        })?;
        config.providers.retain(|row| row.model == ANY_MODEL);
        ensure!(
            !config.providers.is_empty(),
            "[defaults] has enabled = false"
        );
        Ok(config)
    }

    /// Appends the rows that the config lacks, and returns how many they are.
    pub fn write(&self, served: &Served) -> Result<usize> {
        let mut new = served.clone();
        let known = Config::load_if_any(&self.path)?;
        for row in known.providers.iter().filter(|row| row.name == self.name) {
            if let Some(dialects) = new.get_mut(&row.model) {
                dialects.retain(|&dialect| dialect != row.dialect);
            }
        }
        new.retain(|_, dialects| !dialects.is_empty());
        if !new.is_empty() {
            append(&self.path, &block(&self.fields, &new))?;
        }
        Ok(new.values().map(Vec::len).sum())
    }
}

/// Every table in it is inline, so that a field which the user adds at its end is the provider's.
fn block(fields: &Table, served: &Served) -> String {
    let names =
        |dialects: &[Dialect]| Value::from(Vec::from_iter(dialects.iter().map(Dialect::to_string)));
    let pairs = served
        .iter()
        .map(|(model, dialects)| (model.clone(), names(dialects)));
    let models = ("model".to_owned(), Value::Table(pairs.collect()));
    let fields = fields.clone().into_iter().chain([models]);
    let lines = fields.map(|(name, value)| format!("{name} = {value}\n"));
    format!("[[provider]]\n{}", lines.collect::<String>())
}

fn every_api() -> Served {
    Served::from([(ANY_MODEL.into(), Dialect::VARIANTS.into())])
}

fn refusal(path: &Path, error: &Error) -> anyhow::Error {
    anyhow!(
        "no [[provider]] for it can be appended to {}: {}",
        path.display(),
        error.reason()
    )
}

/// The wanted name, with a number if it is taken. It is taken from then on.
pub fn free_name(wanted: &str, taken: &mut HashSet<String>) -> String {
    let mut name = wanted.to_owned();
    let mut number = 1;
    while !taken.insert(name.clone()) {
        number += 1;
        name = format!("{wanted}-{number}");
    }
    name
}

fn is_same_account(left: &Provider, right: &Provider) -> bool {
    let key = |row: &Provider| row.key.as_ref().map(|key| key.expose_secret().to_owned());
    let base = |row: &Provider| super::base_url(&row.given, Dialect::Chat);
    base(left) == base(right) && key(left) == key(right)
}

/// Empty if there is no config yet.
pub fn existing_text(path: &Path) -> Result<String> {
    match super::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        read => read.with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Leaves every byte of the file as it is, and the file readable by its owner only.
pub fn append(path: &Path, entries: &str) -> Result<()> {
    let existing = existing_text(path)?;
    let whole = match existing.contains("\r\n") {
        _ if existing.is_empty() => entries.into(),
        true => format!("{existing}\r\n{}", entries.replace('\n', "\r\n")),
        false => format!("{existing}\n{entries}"),
    };
    Config::parse(&whole, path, &|_| None)
        .context("the entries cannot be appended, so nothing was written")?;
    files::replace(path, |file| file.write_all(whole.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}
