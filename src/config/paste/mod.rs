//! Finds a relay in whatever a vendor gave: shell lines, settings, a link, a curl command or a message.
//! The text is only searched. Nothing in it is run or fetched, and no variable that it names is read.

mod keys;
mod text;
mod urls;

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::model::Auth;
use crate::redact::{Redactor, Secrets, looks_random};

pub const LARGEST_PASTE: usize = 256 << 10;
/// Nobody chooses among more.
const MOST_CHOICES: usize = 64;

/// All that a text offers, the likeliest first.
#[derive(Clone, Default)]
pub struct Pasted {
    pub urls: Vec<Url>,
    pub keys: Vec<Key>,
    pub models: Vec<String>,
    pub name: Option<String>,
    /// Only a style that the checks would not find by themselves.
    pub auth: Option<Auth>,
    /// A variable that stands where a key would.
    reference: Option<String>,
    has_placeholder: bool,
}

#[derive(Clone)]
pub enum Key {
    /// With its line in the text, by which it is told from others.
    Written(SecretString, usize),
    Variable(String),
    None,
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the tests read pastes")
}

impl Pasted {
    pub fn read(text: &str) -> anyhow::Result<Self> {
        static MODEL: LazyLock<Regex> = LazyLock::new(|| {
            regex(concat!(
                r#"(?i)(?:(?:\bmodel|_model|模型)["']? *[:=] *|setx +\w+_model +)["']?"#,
                r"([a-z][a-z0-9_.:/@-]{1,100}\(?)|/models/([\w.-]+):"
            ))
        });
        static AZURE_HEADER: LazyLock<Regex> =
            LazyLock::new(|| regex(r#"(?:-H|--header)\s*["']api-key\s*:"#));
        anyhow::ensure!(
            text.len() <= LARGEST_PASTE,
            "the text is over 256 KiB; paste only the part with the URL and the key"
        );
        let (text, name) = text::plain(text);
        let mut pasted = Self {
            urls: urls::find(&text),
            auth: AZURE_HEADER.is_match(&text).then_some(Auth::ApiKey),
            ..Self::default()
        };
        keys::find(&text, &mut pasted);
        anyhow::ensure!(
            pasted.urls.len().max(pasted.keys.len()) <= MOST_CHOICES,
            "the text has over {MOST_CHOICES} URLs or keys; paste only the part with the relay's"
        );
        // A key that has run into a host's name would be shown, and looked up.
        let runs_into = |url: &Url, key: &Key| match key {
            Key::Written(key, _) => {
                url.host_str()
                    .unwrap_or_default()
                    .contains(&key.expose_secret().to_lowercase())
                    && looks_random(key.expose_secret())
            }
            _ => false,
        };
        let keys = &pasted.keys;
        pasted
            .urls
            .retain(|url| !keys.iter().any(|key| runs_into(url, key)));
        let redactor = pasted.redactor();
        let is_public = |word: &String| redactor.text(word) == *word;
        let models = MODEL.captures_iter(&text).filter_map(|found| {
            let name = found.get(1).or(found.get(2))?.as_str();
            let is_code = name.ends_with('(') || keys::looks_like_variable(name);
            (!is_code).then(|| name.trim_end_matches(['.', ':']).to_owned())
        });
        let models: IndexSet<_> = models.filter(is_public).collect();
        pasted.models = models.into_iter().collect();
        pasted.name = name.filter(is_public);
        Ok(pasted)
    }

    /// What the text lacks, and how to supply it.
    pub fn lack(&self) -> Option<String> {
        let key = match &self.reference {
            _ if self.has_placeholder => "no key, only a placeholder for one".into(),
            Some(variable) => format!("no key, only the name of the variable {variable}"),
            None => "no key".into(),
        };
        match (self.urls.is_empty(), self.keys.is_empty()) {
            (false, false) => None,
            (true, false) => Some("the text has a key, but no URL".into()),
            (true, true) => Some(format!("the text has no URL, and {key}")),
            (false, true) => Some(format!(
                "the text has a URL, but {key}; add the key, or key=none for a server that takes none"
            )),
        }
    }

    /// With no credential in it.
    pub fn shown_url(&self, url: &Url) -> String {
        self.redactor()
            .text(super::without_credentials(url).as_str())
    }

    fn redactor(&self) -> Redactor {
        let mut secrets = Secrets::default();
        for url in &self.urls {
            secrets.add_url(url);
        }
        for key in &self.keys {
            if let Key::Written(key, _) = key {
                secrets.add(key.expose_secret());
            }
        }
        Redactor::new(secrets)
    }
}

impl std::fmt::Display for Key {
    /// No character of the key itself.
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Written(key, line) => {
                let length = key.expose_secret().len();
                write!(f, "the key on line {line} ({length} characters)")
            }
            Self::Variable(name) => write!(f, "the key in {name}"),
            Self::None => f.write_str("no key"),
        }
    }
}
