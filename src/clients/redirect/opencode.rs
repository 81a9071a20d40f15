//! opencode lays `OPENCODE_CONFIG_CONTENT` over its files, and ignores `OPENAI_BASE_URL`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use strum::VariantArray;
use url::Url;

use super::{Found, Invocation, StandIn, Surroundings, filled, overlay, settings_file};
use crate::model::Auth;
use crate::redact::is_secret_field;

const CONTENT: &str = "OPENCODE_CONFIG_CONTENT";
const NEEDS_MODEL: &str = "choose its provider with --model PROVIDER/MODEL";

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
    let options = |id: &str| &config["provider"][id]["options"];
    let base_url = |id: &str| filled(&options(id)["baseURL"]).map(|url| expanded(&url, around));
    let model = invocation
        .last_option(&["-m", "--model"])
        .or(filled(&config["model"]));
    let providers = config["provider"].as_object();
    let listed = providers.into_iter().flat_map(|providers| providers.keys());
    let mut relays: Vec<_> = listed
        .map(String::as_str)
        .filter(|id| base_url(id).is_some())
        .collect();
    let main = match (
        model.as_ref().and_then(|model| model.split_once('/')),
        &relays[..],
        around.chosen,
    ) {
        (Some((id, _)), ..) | (None, &[id], _) => Some(id),
        (None, [], _) => bail!("opencode's settings name no relay; {NEEDS_MODEL}"),
        (None, _, None) => None,
        // Any other provider's key is not meant for the chosen relay.
        (None, several, Some(chosen)) => {
            let origin = |id: &str| Some(Url::parse(&base_url(id)?).ok()?.origin());
            let same = several
                .iter()
                .find(|id| origin(id) == Some(chosen.origin()));
            Some(*same.with_context(|| {
                format!("opencode has several providers, and none is that relay; {NEEDS_MODEL}")
            })?)
        }
    };
    // Left to itself, opencode may start with another provider, and the chosen relay would see nothing.
    if let Some(id) = main.filter(|_| model.is_none() && relays.len() > 1)
        && let Some(models) = config["provider"][id]["models"].as_object()
        && let Some(first) = models.keys().next()
    {
        overlay(&mut content, json!({"model": format!("{id}/{first}")}));
    }
    relays.retain(|&id| around.chosen.is_none() && Some(id) != main);
    for id in main.into_iter().chain(relays) {
        let found = base_url(id).map(|base_url| Found {
            base_url,
            source: format!("its provider {id}"),
            ..Found::default()
        });
        let address = match stand_in(found) {
            Ok(address) => address,
            Err(error) if Some(id) == main => return Err(error),
            Err(error) => {
                invocation
                    .unwatched
                    .push(format!("the provider {id} is not watched: {error:#}"));
                continue;
            }
        };
        let mut ours = address
            .key
            .map_or(json!({}), |key| with_key(options(id), key.expose_secret()));
        ours["baseURL"] = address.url.into();
        overlay(&mut content, json!({"provider": {id: {"options": ours}}}));
    }
    invocation.variables.push((CONTENT, content.to_string()));
    Ok(())
}

/// Options that cover each of a provider's own credentials. A layer cannot remove a header, only blank it.
fn with_key(own: &Value, key: &str) -> Value {
    let mut options = json!({"apiKey": key});
    for (name, value) in own["headers"].as_object().into_iter().flatten() {
        let mut headers = Auth::VARIANTS.iter().map(|auth| auth.header(key));
        if let Some((_, ours)) = headers.find(|(each, _)| each.eq_ignore_ascii_case(name)) {
            options["headers"][name] = ours.into();
        } else if is_secret_field(name, value.as_str().unwrap_or_default()) {
            options["headers"][name] = "".into();
        }
    }
    options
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
    if let Some(root) = around.repository() {
        folders.retain(|folder| folder.starts_with(root));
    }
    for folder in folders.into_iter().rev() {
        files.extend(both(folder.into()));
        files.extend(both(folder.join(".opencode")));
    }
    files.extend(
        around
            .text("OPENCODE_CONFIG_DIR")
            .into_iter()
            .flat_map(|folder| both(folder.into())),
    );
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
