//! What import adds to a config, as it will be written.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use crate::config::address;
use crate::model::Dialect;

#[derive(Clone, Default, Serialize)]
pub struct Entries {
    #[serde(rename = "provider", skip_serializing_if = "Vec::is_empty")]
    pub providers: Vec<ProviderEntry>,
    #[serde(rename = "mcp_server", skip_serializing_if = "Vec::is_empty")]
    pub servers: Vec<ServerEntry>,
}

#[derive(Clone, Default, Serialize)]
pub struct ProviderEntry {
    pub name: String,
    pub base_url: String,
    pub full_url: Option<bool>,
    pub model: String,
    pub dialect: Dialect,
    pub api_key_env: Option<String>,
    pub api_key: Option<String>,
    pub auth: Option<&'static str>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub headers: IndexMap<String, String>,
}

#[derive(Clone, Default, Serialize)]
pub struct ServerEntry {
    pub name: String,
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    pub cwd: Option<String>,
    pub url: Option<String>,
    pub timeout: Option<f64>,
    pub enabled: Option<bool>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub env: IndexMap<String, String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub headers: IndexMap<String, String>,
}

impl Entries {
    pub fn is_empty(&self) -> bool {
        self.providers.is_empty() && self.servers.is_empty()
    }

    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("entries are plain tables")
    }
}

impl From<ProviderEntry> for Entries {
    fn from(entry: ProviderEntry) -> Self {
        Self {
            providers: vec![entry],
            servers: Vec::new(),
        }
    }
}

impl From<ServerEntry> for Entries {
    fn from(entry: ServerEntry) -> Self {
        Self {
            providers: Vec::new(),
            servers: vec![entry],
        }
    }
}

impl ProviderEntry {
    /// Turns a client's base URL into ours. Each client adds a fixed path to what it is given, whereas
    /// we add a version only where there is none.
    pub fn follow_client_path(&mut self) {
        let (base, query) = self
            .base_url
            .split_at(self.base_url.find('?').unwrap_or(self.base_url.len()));
        let base = base.trim_end_matches('/');
        let stays_as_it_is =
            address::parse(base).is_ok_and(|url| address::base(&url, self.dialect) == url);
        let added = match self.dialect {
            Dialect::Messages => "/v1",
            Dialect::Gemini => "/v1beta",
            Dialect::Responses | Dialect::Chat if stays_as_it_is => "",
            Dialect::Responses => "/responses",
            Dialect::Chat => "/chat/completions",
        };
        self.base_url = format!("{base}{added}{query}");
    }

    /// For a URL that the client calls exactly.
    pub fn keep_whole_url(&mut self) {
        let url = address::parse(&self.base_url)
            .ok()
            .filter(|url| !url.path().ends_with('/'));
        let endpoint = url.as_ref().and_then(address::split_endpoint);
        if endpoint.is_none_or(|(_, dialect)| dialect != self.dialect) {
            self.full_url = Some(true);
        }
    }
}

/// A string that is not blank.
pub fn text(value: &Value) -> Option<String> {
    value
        .as_str()
        .map(str::trim)
        .filter(|text| !text.is_empty())
        .map(String::from)
}

/// A string, or any other value as a program would be given it.
pub fn spelling(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), String::from)
}

pub fn texts(table: &Value) -> IndexMap<String, String> {
    let filled = fields(table).filter(|(_, value)| !value.is_null());
    filled
        .map(|(name, value)| (name.clone(), spelling(value)))
        .collect()
}

pub fn fields(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
