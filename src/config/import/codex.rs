//! Codex's `config.toml` and `auth.json`.

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::{Found, ProviderEntry, text, texts};
use crate::model::Dialect;

const USUAL_MODEL: &str = "gpt-5";

/// `name` is given for a config that holds one provider, and replaces Codex's own id for it.
pub fn read(config: &str, auth: &Value, name: Option<&str>, found: &mut Found) -> Result<()> {
    // toml's own message would quote the line, which may hold a key.
    let config: Value =
        toml::from_str(config.trim_start_matches('\u{feff}')).map_err(|_| anyhow!("it is not valid TOML"))?;
    for (id, provider) in config["model_providers"].as_object().into_iter().flatten() {
        let Some(mut base_url) = text(&provider["base_url"]) else { continue };
        let query = texts(&provider["query_params"]);
        if !query.is_empty() {
            base_url += &format!(
                "?{}",
                url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish()
            );
        }
        let mut headers = texts(&provider["http_headers"]);
        headers.extend(
            texts(&provider["env_http_headers"])
                .into_iter()
                .map(|(header, variable)| (header, format!("${{{variable}}}"))),
        );
        // The stored key belongs to the provider in use; any other host must not get it.
        let stored = text(&auth["OPENAI_API_KEY"]).filter(|_| config["model_provider"] == id.as_str());
        let mut profiles = config["profiles"].as_object().into_iter().flat_map(|profiles| profiles.values());
        let profile = profiles.find(|profile| {
            profile["model_provider"] == id.as_str() && config["model_provider"] != id.as_str()
        });
        let entry = ProviderEntry {
            name: name.unwrap_or(id).into(),
            base_url,
            model: profile
                .and_then(|profile| text(&profile["model"]))
                .or(text(&config["model"]))
                .unwrap_or_default(),
            dialect: Some(if provider["wire_api"] == "chat" { Dialect::Chat } else { Dialect::Responses }),
            api_key_env: text(&provider["env_key"]).filter(|_| name.is_none() || stored.is_none()),
            api_key: text(&provider["experimental_bearer_token"]).or(stored),
            auth: None,
            headers,
        };
        found.add_provider(entry, USUAL_MODEL);
    }
    Ok(())
}
