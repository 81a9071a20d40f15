//! The relay in Claude Code's `settings.json`.

use indexmap::IndexMap;
use serde_json::Value;

use super::entries::{ProviderEntry, spelling, text};
use super::{default_model, left_out};
use crate::model::Dialect;

/// What Claude Code 2.1.358 sends for each family, where no variable says otherwise.
const FAMILIES: [(&str, &str); 4] = [
    ("opus", "claude-opus-5-6"),
    ("sonnet", "claude-sonnet-5-6"),
    ("haiku", "claude-haiku-5-5"),
    ("fable", "claude-fable-5-2"),
];
const CLOUDS: [(&str, &str); 3] = [
    ("CLAUDE_CODE_USE_BEDROCK", "Bedrock"),
    ("CLAUDE_CODE_USE_VERTEX", "Vertex AI"),
    ("CLAUDE_CODE_USE_FOUNDRY", "Foundry"),
];

/// Its `base_url` is still in Claude Code's form.
pub fn endpoint(settings: &Value, name: &str, remarks: &mut Vec<String>) -> Option<ProviderEntry> {
    let env = &settings["env"];
    let is_on = |variable: &str| {
        ["1", "true", "yes", "on"].contains(&spelling(&env[variable]).to_lowercase().trim())
    };
    if let Some((variable, cloud)) = CLOUDS.iter().find(|(variable, _)| is_on(variable)) {
        remarks.push(left_out(
            name,
            &format!("with {variable} it speaks to {cloud}, which is not tested"),
        ));
        return None;
    }
    let token = text(&env["ANTHROPIC_AUTH_TOKEN"]);
    let key = text(&env["ANTHROPIC_API_KEY"]);
    let has_key = token.is_some() || key.is_some();
    let official = has_key.then(|| "https://api.anthropic.com".into());
    let base_url = text(&env["ANTHROPIC_BASE_URL"]).or(official)?;
    if !has_key {
        remarks.push(format!(
            "{name} has no key in its settings (a key helper is never run); add api_key_env"
        ));
    }

    let mut headers = IndexMap::new();
    if let (Some(_), Some(key)) = (&token, &key) {
        headers.insert("x-api-key".into(), key.clone());
    }
    for line in text(&env["ANTHROPIC_CUSTOM_HEADERS"])
        .unwrap_or_default()
        .lines()
    {
        if let Some((name, value)) = line.split_once(':') {
            headers.insert(name.trim().into(), value.trim().into());
        }
    }
    Some(ProviderEntry {
        name: name.into(),
        base_url,
        model: model(settings, name, remarks),
        dialect: Dialect::Messages,
        auth: token.is_some().then_some("bearer"),
        api_key: token.or(key),
        headers,
        ..ProviderEntry::default()
    })
}

fn model(settings: &Value, name: &str, remarks: &mut Vec<String>) -> String {
    let env = &settings["env"];
    let chosen = text(&env["ANTHROPIC_MODEL"])
        .or(text(&settings["model"]))
        .unwrap_or_else(|| "default".into());
    let chosen = without_window(&chosen);
    let family = match chosen.to_lowercase().as_str() {
        "default" | "best" => "opus".to_owned(),
        // Opus only plans; Sonnet calls the tools.
        "opusplan" => "sonnet".to_owned(),
        other => other.to_owned(),
    };
    let Some((_, usual)) = FAMILIES.iter().find(|(known, _)| *known == family) else {
        return chosen.into();
    };
    match text(&env[format!("ANTHROPIC_DEFAULT_{}_MODEL", family.to_uppercase())]) {
        Some(model) => without_window(&model).into(),
        None => default_model(name, usual, remarks),
    }
}

/// `[1m]` asks Claude Code for the long context window, and is no part of the name.
fn without_window(model: &str) -> &str {
    model
        .trim_end_matches("[1m]")
        .trim_end_matches("[1M]")
        .trim_end()
}
