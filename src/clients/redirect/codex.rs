//! Codex ignores `OPENAI_BASE_URL`, and takes any setting after `-c`.

use std::path::Path;

use anyhow::{Context, Result};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::{Address, Found, Invocation, KEY_VARIABLE, StandIn, Surroundings, filled, overlay};

const BUILT_IN: &str = "openai";

pub fn redirect(
    invocation: &mut Invocation,
    around: &Surroundings,
    stand_in: StandIn,
) -> Result<()> {
    let home = around.own_folder("CODEX_HOME", ".codex");
    let path = home.join("config.toml");
    let mut config = read(&path)?;
    if let Some(name) = invocation
        .last_option(&["-p", "--profile"])
        .or(filled(&config["profile"]))
    {
        let profile = config["profiles"][&name].clone();
        overlay(&mut config, profile);
        overlay(
            &mut config,
            read(&home.join(format!("{name}.config.toml")))?,
        );
    }
    let overrides = invocation.options(&["-c", "--config"]);
    for (_, setting) in &overrides {
        overlay(&mut config, parse_override(setting));
    }
    let id = filled(&config["model_provider"]).unwrap_or(BUILT_IN.into());
    let base_url = match id.as_str() {
        BUILT_IN => &config["openai_base_url"],
        id => &config["model_providers"][id]["base_url"],
    };
    let Address { url, key } = stand_in(filled(base_url).map(|base_url| Found {
        base_url,
        source: path.display().to_string(),
        ..Found::default()
    }))?;
    let url = Value::from(url);
    let settings = match (key, id.as_str()) {
        // A provider of our own, since the user's may hold a token or headers that `-c` cannot remove.
        (Some(key), _) => {
            invocation
                .variables
                .push((KEY_VARIABLE, key.expose_secret().into()));
            vec![
                r#"model_provider="relaygrid""#.into(),
                format!(
                    r#"model_providers.relaygrid={{name="relaygrid",env_key="{KEY_VARIABLE}",base_url={url}}}"#
                ),
            ]
        }
        (None, BUILT_IN) => vec![format!("openai_base_url={url}")],
        (None, id) if id.contains('.') => vec![format!(
            "model_providers={{{}={{base_url={url}}}}}",
            json!(id)
        )],
        (None, id) => vec![format!("model_providers.{id}.base_url={url}")],
    };
    let words = settings
        .into_iter()
        .flat_map(|setting| ["-c".into(), setting.into()]);
    // After the user's own, since the last one wins.
    let place = overrides.last().map_or(0, |(places, _)| places.end);
    invocation.arguments.splice(place..place, words);
    Ok(())
}

/// Null if there is no such file.
fn read(path: &Path) -> Result<Value> {
    if !path.is_file() {
        return Ok(Value::Null);
    }
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    // toml's own message would quote the line, which may hold a key.
    let parsed = toml::from_str(text.trim_start_matches('\u{feff}')).ok();
    parsed.with_context(|| format!("{} is not valid TOML", path.display()))
}

/// A dotted path, and a value that is TOML or else a plain string.
fn parse_override(setting: &str) -> Value {
    let (path, value) = setting.split_once('=').unwrap_or((setting, ""));
    let parsed = toml::from_str::<Value>(&format!("value = {value}"));
    let value = parsed.map_or(value.trim().into(), |mut table| table["value"].take());
    path.trim()
        .rsplit('.')
        .fold(value, |inner, name| json!({name: inner}))
}
