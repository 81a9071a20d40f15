//! opencode lays `OPENCODE_CONFIG_CONTENT` over its files, and ignores `OPENAI_BASE_URL`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Found, Invocation, StandIn, Surroundings, filled, overlay, settings_file};

const CONTENT: &str = "OPENCODE_CONFIG_CONTENT";

pub fn redirect(
    invocation: &mut Invocation,
    around: &Surroundings,
    stand_in: StandIn,
) -> Result<()> {
    let mut content = match around.text(CONTENT) {
        Some(json) => serde_json_lenient::from_str(&json)
            .with_context(|| format!("{CONTENT} is not valid JSON"))?,
        None => Value::Null,
    };
    let mut config = Value::Null;
    for path in files(around) {
        overlay(&mut config, settings_file(&path)?);
    }
    overlay(&mut config, content.clone());
    let base_url = |id: &str| filled(&config["provider"][id]["options"]["baseURL"]);
    let model = invocation
        .last_option(&["-m", "--model"])
        .or(filled(&config["model"]));
    let listed = config["provider"]
        .as_object()
        .into_iter()
        .flat_map(|providers| providers.keys());
    let ids: Vec<_> = match model.as_ref().and_then(|model| model.split_once('/')) {
        Some((id, _)) => vec![id],
        None => listed
            .map(String::as_str)
            .filter(|id| base_url(id).is_some())
            .collect(),
    };
    anyhow::ensure!(
        !ids.is_empty(),
        "opencode's settings name no relay; choose its provider with --model PROVIDER/MODEL"
    );
    for id in ids {
        let url = stand_in(base_url(id).map(|url| Found {
            base_url: expanded(&url, around),
            source: format!("its provider {id}"),
            proxy: None,
        }))?;
        overlay(
            &mut content,
            json!({"provider": {id: {"options": {"baseURL": url}}}}),
        );
    }
    invocation.variables.push((CONTENT, content.to_string()));
    Ok(())
}

/// The weakest first. A project's are looked for up to the root of its repository.
fn files(around: &Surroundings) -> Vec<PathBuf> {
    let both = |folder: PathBuf| ["opencode.json", "opencode.jsonc"].map(|name| folder.join(name));
    let mut files = Vec::from(both(
        around
            .own_folder("XDG_CONFIG_HOME", ".config")
            .join("opencode"),
    ));
    files.extend(around.text("OPENCODE_CONFIG").map(PathBuf::from));
    let mut folders: Vec<_> = around.folder.ancestors().collect();
    if let Some(root) = folders
        .iter()
        .position(|folder| folder.join(".git").exists())
    {
        folders.truncate(root + 1);
    }
    for folder in folders.into_iter().rev() {
        files.extend(both(folder.into()));
        files.extend(both(folder.join(".opencode")));
    }
    files
}

/// Fills in each `{env:NAME}`.
fn expanded(text: &str, around: &Surroundings) -> String {
    let mut pieces = text.split("{env:");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for (name, rest) in pieces.filter_map(|piece| piece.split_once('}')) {
        expanded += &around.text(name).unwrap_or_default();
        expanded += rest;
    }
    expanded
}
