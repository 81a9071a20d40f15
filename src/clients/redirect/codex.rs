//! Codex ignores `OPENAI_BASE_URL`, and takes any setting after `-c`.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Found, Invocation, StandIn, Surroundings, filled, overlay};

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
    let url = Value::from(stand_in(filled(base_url).map(|base_url| Found {
        base_url,
        source: path.display().to_string(),
        proxy: None,
    }))?);
    let setting = match id.as_str() {
        BUILT_IN => format!("openai_base_url={url}"),
        id if id.contains('.') => format!("model_providers={{{}={{base_url={url}}}}}", json!(id)),
        id => format!("model_providers.{id}.base_url={url}"),
    };
    // After the user's own, since the last one wins.
    let place = overrides.last().map_or(0, |(places, _)| places.end);
    invocation
        .arguments
        .splice(place..place, ["-c".into(), setting.into()]);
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
