//! Claude Code's `settings.json` and `.mcp.json`.

use serde_json::Value;

use super::{Found, ProviderEntry, ServerEntry, text, texts};
use crate::model::Dialect;

pub const USUAL_MODEL: &str = "claude-sonnet-4-5";

pub fn read_endpoint(settings: &Value, name: &str, found: &mut Found) {
    let Some(entry) = endpoint(settings, name) else { return };
    if entry.api_key.is_none() {
        found
            .remarks
            .push(format!("{name} has no key in its settings (a key helper is never run); add api_key_env"));
    }
    found.add_provider(entry, USUAL_MODEL);
}

pub fn endpoint(settings: &Value, name: &str) -> Option<ProviderEntry> {
    let env = &settings["env"];
    let token = text(&env["ANTHROPIC_AUTH_TOKEN"]);
    let api_key = token.clone().or(text(&env["ANTHROPIC_API_KEY"]));
    let official = api_key.is_some().then(|| "https://api.anthropic.com".into());
    // `model` may be an alias such as "opus", which only Claude Code understands.
    let chosen =
        text(&env["ANTHROPIC_MODEL"]).or(text(&settings["model"])).unwrap_or_else(|| "sonnet".into());
    let chosen = chosen.trim_end_matches("[1m]");
    let model = match chosen {
        "opus" | "sonnet" | "haiku" | "opusplan" | "default" => {
            text(&env[format!("ANTHROPIC_DEFAULT_{}_MODEL", chosen.to_uppercase())]).unwrap_or_default()
        }
        _ => chosen.into(),
    };
    let custom = text(&env["ANTHROPIC_CUSTOM_HEADERS"]).unwrap_or_default();
    let headers = custom.lines().filter_map(|line| line.split_once(':'));
    Some(ProviderEntry {
        name: name.into(),
        base_url: text(&env["ANTHROPIC_BASE_URL"]).or(official)?,
        model,
        dialect: Some(Dialect::Messages),
        api_key,
        auth: token.map(|_| "bearer"),
        headers: headers.map(|(name, value)| (name.trim().into(), value.trim().into())).collect(),
        ..ProviderEntry::default()
    })
}

pub fn read_servers(settings: &Value, found: &mut Found) {
    for (name, server) in settings["mcpServers"].as_object().into_iter().flatten() {
        if server["type"] == "sse" {
            found.remarks.push(format!("{name} is left out: it uses the older SSE transport"));
            continue;
        }
        found.add_server(ServerEntry {
            name: name.clone(),
            command: text(&server["command"]),
            args: server["args"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .map(String::from)
                .collect(),
            url: text(&server["url"]),
            env: texts(&server["env"]),
            headers: texts(&server["headers"]),
        });
    }
}
