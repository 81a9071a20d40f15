//! Codex's `config.toml` and `auth.json`.

use indexmap::IndexMap;
use serde_json::Value;

use super::entries::{ProviderEntry, ServerEntry, fields, items, spelling, text, texts};
use super::{Found, default_model, left_out, servers};
use crate::model::Dialect;

/// That of Codex 0.177.4.
const DEFAULT_MODEL: &str = "gpt-6.3-astra";
const BUILT_IN: &str = "openai";

/// Their `base_url` is still in Codex's form. `name` replaces Codex's own ids.
pub fn endpoints(
    config: &Value,
    auth: &Value,
    name: Option<&str>,
    remarks: &mut Vec<String>,
) -> Vec<ProviderEntry> {
    let chosen_profile = &config["profiles"][config["profile"].as_str().unwrap_or_default()];
    let setting = |field: &str| text(&chosen_profile[field]).or(text(&config[field]));
    let active = setting("model_provider").unwrap_or_else(|| BUILT_IN.into());
    let mut providers: IndexMap<&str, Value> = fields(&config["model_providers"])
        .map(|(id, provider)| (id.as_str(), provider.clone()))
        .collect();
    if providers.shift_remove(BUILT_IN).is_some() {
        remarks.push(left_out(
            "[model_providers.openai]",
            "Codex keeps that id for its own provider",
        ));
    }
    if let Some(base_url) = setting("openai_base_url") {
        providers.insert(
            BUILT_IN,
            serde_json::json!({"base_url": base_url, "requires_openai_auth": true}),
        );
    }
    if active != BUILT_IN && !providers.contains_key(active.as_str()) {
        remarks.push(left_out(
            name.unwrap_or(&active),
            "its URL is not in the file",
        ));
    }

    let mut entries = Vec::new();
    for (id, provider) in providers {
        let name = name.unwrap_or(if id == BUILT_IN { "codex" } else { id });
        let Some(base_url) = base_url(&provider) else {
            remarks.push(left_out(name, "it has no base_url"));
            continue;
        };
        let mut profiles = fields(&config["profiles"]).map(|(_, profile)| profile);
        let own_profile = profiles.find(|profile| id != active && profile["model_provider"] == id);
        let model = own_profile
            .and_then(|profile| text(&profile["model"]))
            .or(setting("model"));
        let is_chat = provider["wire_api"] == "chat";
        if is_chat {
            remarks.push(format!(
                "{name} has wire_api = \"chat\", which Codex 0.177.4 refuses"
            ));
        }

        let api_key_env = text(&provider["env_key"]);
        let mut api_key =
            text(&provider["experimental_bearer_token"]).filter(|_| api_key_env.is_none());
        if api_key_env.is_none() && api_key.is_none() {
            // The stored key is for the provider in use, and Codex sends it only to one that asks for it.
            if id == active && provider["requires_openai_auth"] == true {
                api_key = text(&auth["OPENAI_API_KEY"]);
            }
            if api_key.is_none() {
                remarks.push(format!(
                    "{name} gets no key, since Codex sends it none from auth.json; if it needs one, add api_key_env"
                ));
            }
        }
        entries.push(ProviderEntry {
            name: name.into(),
            base_url,
            model: model.unwrap_or_else(|| default_model(name, DEFAULT_MODEL, remarks)),
            dialect: if is_chat {
                Dialect::Chat
            } else {
                Dialect::Responses
            },
            api_key_env,
            api_key,
            headers: headers(&provider),
            ..ProviderEntry::default()
        });
    }
    entries
}

fn base_url(provider: &Value) -> Option<String> {
    let url = text(&provider["base_url"])?;
    let parameters = texts(&provider["query_params"]);
    let query = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(parameters)
        .finish();
    Some(if query.is_empty() {
        url
    } else {
        format!("{url}?{query}")
    })
}

fn headers(table: &Value) -> IndexMap<String, String> {
    let mut headers = texts(&table["http_headers"]);
    for (header, variable) in texts(&table["env_http_headers"]) {
        headers.insert(header, if_set(&variable));
    }
    headers
}

/// Codex leaves a header or a variable out when its source is not set.
fn if_set(variable: &str) -> String {
    format!("${{{variable}:-}}")
}

pub fn read_servers(config: &Value, found: &mut Found) {
    for (name, server) in fields(&config["mcp_servers"]) {
        let mut env = texts(&server["env"]);
        for variable in
            items(&server["env_vars"]).filter_map(|item| text(item).or(text(&item["name"])))
        {
            env.entry(variable)
                .or_insert_with_key(|variable| if_set(variable));
        }
        let mut headers = headers(server);
        if let Some(variable) = text(&server["bearer_token_env_var"]) {
            headers.insert("Authorization".into(), format!("Bearer ${{{variable}}}"));
        }
        servers::remark_on_unread_fields(name, server, found);
        found.add_server(ServerEntry {
            name: name.clone(),
            command: text(&server["command"]),
            args: items(&server["args"]).map(spelling).collect(),
            cwd: text(&server["cwd"]),
            url: text(&server["url"]),
            timeout: server["startup_timeout_sec"].as_f64(),
            enabled: (server["enabled"] == false).then_some(false),
            env,
            headers,
        });
    }
}
