//! Claude Code's settings files outrank the environment, so only `--settings` redirects it.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::{
    Address, EXTRA_CERTIFICATES, Found, Invocation, KEY_VARIABLE, StandIn, Surroundings, filled,
    overlay, settings_file, with_loopback,
};
use crate::files;

const BASE_URL: &str = "ANTHROPIC_BASE_URL";
const CLOUDS: [&str; 3] = [
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
];
const CREDENTIALS: [&str; 4] = [
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_CUSTOM_HEADERS",
    "CLAUDE_CODE_OAUTH_TOKEN",
];

pub fn redirect(
    invocation: &mut Invocation,
    around: &Surroundings,
    stand_in: StandIn,
) -> Result<()> {
    let mut own = given_settings(invocation, around)?;
    let layers = layers(invocation, around, &own)?;
    let in_settings = |name: &str| {
        layers
            .iter()
            .find_map(|(source, settings)| Some((filled(&settings["env"][name])?, source.clone())))
    };
    let lookup = |name: &str| in_settings(name).or_else(|| Some((around.text(name)?, name.into())));
    let is_on = |name: &&&str| {
        lookup(name).is_some_and(|(value, _)| !["0", "false"].contains(&value.as_str()))
    };
    if let Some(cloud) = CLOUDS.iter().find(is_on) {
        bail!("with {cloud} set, Claude Code speaks a cloud's own API, which cannot be watched");
    }
    let (base_url, source) =
        lookup(BASE_URL).unwrap_or(("https://api.anthropic.com".into(), "its default".into()));
    let proxy = ["HTTPS_PROXY", "https_proxy"]
        .into_iter()
        .find_map(in_settings);
    let Address { url, key } = stand_in(Some(Found {
        base_url,
        source,
        proxy: proxy.map(|(proxy, _)| proxy),
        ca_file: in_settings(EXTRA_CERTIFICATES).map(|(path, _)| around.folder.join(path)),
    }))?;
    let direct = with_loopback(
        lookup("NO_PROXY")
            .or(lookup("no_proxy"))
            .map(|(listed, _)| listed),
    );
    overlay(
        &mut own,
        json!({"env": {BASE_URL: url, "NO_PROXY": direct, "no_proxy": direct}}),
    );
    if let Some(key) = key {
        for name in CREDENTIALS {
            own["env"][name] = "".into();
        }
        // A helper outranks a stored login too, needs no approval, and fills both key headers.
        own["apiKeyHelper"] = if cfg!(windows) {
            format!("echo %{KEY_VARIABLE}%").into()
        } else {
            format!(r#"printf %s "${KEY_VARIABLE}""#).into()
        };
        invocation
            .variables
            .push((KEY_VARIABLE, key.expose_secret().into()));
    }
    // In a file, since the user's own settings may hold a key, and arguments are public.
    let mut file = tempfile::Builder::new()
        .prefix("relaygrid-")
        .suffix(".json")
        .tempfile()?;
    file.write_all(own.to_string().as_bytes())?;
    let path = file.into_temp_path();
    invocation
        .arguments
        .splice(0..0, ["--settings".into(), path.to_path_buf().into()]);
    invocation.variables.push((BASE_URL, url));
    invocation.scratch = Some(path);
    Ok(())
}

/// Takes every `--settings` out of the arguments. Only the last counts, as JSON or as a file.
fn given_settings(invocation: &mut Invocation, around: &Surroundings) -> Result<Value> {
    let given = invocation.options(&["--settings"]);
    for (places, _) in given.iter().rev() {
        invocation.arguments.drain(places.clone());
    }
    match given.last() {
        None => Ok(Value::Null),
        Some((_, json)) if json.trim_start().starts_with('{') => {
            serde_json::from_str(json).context("the JSON after --settings is not valid")
        }
        Some((_, path)) => files::read_json(&around.folder.join(path))
            .with_context(|| format!("cannot read {path}")),
    }
}

/// The strongest first, each with where it is from.
fn layers(
    invocation: &Invocation,
    around: &Surroundings,
    given: &Value,
) -> Result<Vec<(String, Value)>> {
    let chosen = invocation.last_option(&["--setting-sources"]);
    let local = |folder: &Path| ("local", folder.join(".claude/settings.local.json"));
    let root = around.repository().map(main_checkout);
    let at_root = root
        .filter(|root| root != around.home)
        .map(|root| local(&root));
    let files = [
        local(around.folder),
        ("project", around.folder.join(".claude/settings.json")),
        (
            "user",
            around
                .own_folder("CLAUDE_CONFIG_DIR", ".claude")
                .join("settings.json"),
        ),
    ];
    let mut layers = vec![("--settings".into(), given.clone())];
    for (scope, path) in at_root.into_iter().chain(files) {
        if chosen.as_ref().is_none_or(|chosen| chosen.contains(scope)) {
            layers.push((path.display().to_string(), settings_file(&path)?));
        }
    }
    let state = around
        .own_folder("CLAUDE_CONFIG_DIR", "")
        .join(".claude.json");
    layers.push((state.display().to_string(), settings_file(&state)?));
    Ok(layers)
}

/// A linked worktree shares the local settings of the checkout that it was made from.
fn main_checkout(root: &Path) -> PathBuf {
    let linked = || {
        let link = std::fs::read_to_string(root.join(".git")).ok()?;
        let own = root.join(link.strip_prefix("gitdir:")?.trim());
        let common = std::fs::read_to_string(own.join("commondir")).ok()?;
        let common = own.join(common.trim()).canonicalize().ok()?;
        Some(
            common
                .parent()
                .filter(|_| common.ends_with(".git"))?
                .to_owned(),
        )
    };
    linked().unwrap_or_else(|| root.into())
}
