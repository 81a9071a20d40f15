//! One `[[provider]]` on its way into the config. The file is only ever appended to.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexMap;
use secrecy::ExposeSecret;
use strum::VariantArray;
use toml::{Table, Value};
use url::Url;

use super::paste::Key;
use super::{Config, Provider, cleaned, process_environment};
use crate::files;
use crate::model::{Auth, Dialect, Row};

/// Each model with the APIs that serve it.
pub type Served = IndexMap<String, Vec<Dialect>>;

/// Stands for the models until they are known.
const ANY_MODEL: &str = "model to be found";

#[derive(Clone)]
pub struct Addition {
    path: PathBuf,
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
        let wanted = name.filter(|name| !name.trim().is_empty());
        let wanted = wanted.or(url.host_str()).unwrap_or_default().trim();
        fields.insert("name".into(), wanted.into());
        fields.insert("base_url".into(), url.as_str().trim_end_matches('/').into());
        match key {
            Key::Written(key, _) => _ = fields.insert("api_key".into(), key.expose_secret().into()),
            Key::Variable(name) => _ = fields.insert("api_key_env".into(), name.as_str().into()),
            Key::None => {}
        }
        fields.extend(auth.map(|auth| ("auth".into(), auth.to_string().into())));
        let mut addition = Self {
            path: path.into(),
            fields,
        };
        let own = addition.trial()?.providers.swap_remove(0);
        ensure!(
            own.key_env.is_none() || matches!(key, Key::Variable(_)),
            "the text names an environment variable, which is never read for a paste"
        );
        let known = Config::load_if_any(path)?.providers;
        let is_taken = |name: &String| {
            known
                .iter()
                .any(|row| row.name == *name && !is_same_account(row, &own))
        };
        let numbered = (2..).map(|number| format!("{wanted}-{number}"));
        let mut names = std::iter::once(wanted.to_owned()).chain(numbered);
        let name = names
            .find(|name| !is_taken(name))
            .expect("the numbers never end");
        addition.fields.insert("name".into(), name.into());
        Ok(addition)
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
            fields,
        })
    }

    /// Its row in each API, under the config's defaults, for finding out what it serves.
    pub fn trial(&self) -> Result<Config> {
        let every_api = Served::from([(ANY_MODEL.into(), Dialect::VARIANTS.into())]);
        let text = existing_text(&self.path)?;
        // The file's own mistakes are told with their place.
        Config::parse(&text, &self.path, &process_environment)?;
        let whole = format!("{text}\n{}", self.block(&every_api));
        let parsed = Config::parse(&whole, &self.path, &process_environment);
        let mut config = parsed.map_err(|error| {
            anyhow!(
                "no [[provider]] for it can be appended to {}: {}",
                self.path.display(),
                error.reason()
            )
        })?;
        config.providers.retain(|row| row.model == ANY_MODEL);
        ensure!(
            !config.providers.is_empty(),
            "[defaults] has enabled = false"
        );
        Ok(config)
    }

    pub fn name(&self) -> Result<String> {
        Ok(self.trial()?.providers.swap_remove(0).name)
    }

    /// Appends the rows that the config lacks, and returns how many they are.
    pub fn write(&self, served: &Served) -> Result<usize> {
        let name = self.name()?;
        let mut new = served.clone();
        let known = Config::load_if_any(&self.path)?;
        for row in known.providers.iter().filter(|row| row.name == name) {
            if let Some(dialects) = new.get_mut(&row.model) {
                dialects.retain(|&dialect| dialect != row.dialect);
            }
        }
        new.retain(|_, dialects| !dialects.is_empty());
        if !new.is_empty() {
            append(&self.path, &self.block(&new))?;
        }
        Ok(new.values().map(Vec::len).sum())
    }

    /// Every table in it is inline, so that a field which the user adds at its end is the provider's.
    fn block(&self, served: &Served) -> String {
        let names = |dialects: &[Dialect]| {
            Value::from(Vec::from_iter(dialects.iter().map(Dialect::to_string)))
        };
        let pairs = served
            .iter()
            .map(|(model, dialects)| (model.clone(), names(dialects)));
        let models = ("model".to_owned(), Value::Table(pairs.collect()));
        let fields = self.fields.clone().into_iter().chain([models]);
        let lines = fields.map(|(name, value)| format!("{name} = {value}\n"));
        format!("[[provider]]\n{}", lines.collect::<String>())
    }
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
