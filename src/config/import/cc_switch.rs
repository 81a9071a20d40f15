//! cc-switch's database, whose rows hold the settings of the tool that each is for.

use std::path::Path;

use anyhow::{Result, anyhow};
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;
use url::Url;

use super::{Found, ProviderEntry, claude, codex, text};
use crate::model::Dialect;

pub fn read(path: &Path, found: &mut Found) -> Result<()> {
    let mut uri =
        Url::from_file_path(path.canonicalize()?).map_err(|()| anyhow!("it has no absolute path"))?;
    // Even a read-only connection leaves files beside a database in WAL mode, unless it is immutable.
    if !Path::new(&format!("{}-wal", path.display())).exists() {
        uri.set_query(Some("immutable=1"));
    }
    let database = Connection::open_with_flags(
        uri.as_str(),
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )?;
    let mut query = database.prepare("SELECT app_type, name, settings_config, meta FROM providers")?;
    for row in query.query_map([], |row| <(String, String, String, Option<String>)>::try_from(row))? {
        let (app, name, settings, meta) = row?;
        let Ok(settings) = serde_json::from_str::<Value>(&settings) else {
            found.remarks.push(format!("{name} is left out: its settings are not JSON"));
            continue;
        };
        let meta: Value = meta.and_then(|meta| serde_json::from_str(&meta).ok()).unwrap_or_default();
        let first_new = found.providers.len();
        match app.as_str() {
            "claude" => claude::read_endpoint(&settings, &name, found),
            "gemini" => read_gemini(&settings["env"], &name, found),
            "codex" => {
                let config = text(&settings["config"]).unwrap_or_default();
                if let Err(error) = codex::read(&config, &settings["auth"], Some(&name), found) {
                    found.remarks.push(format!("{name} is left out: {error}"));
                }
            }
            _ => found.remarks.push(format!("{name} is left out: settings for {app} are not read")),
        }
        let upstream = match meta["apiFormat"].as_str() {
            Some("anthropic") => Dialect::Messages,
            Some("openai_chat") => Dialect::Chat,
            Some("openai_responses") => Dialect::Responses,
            Some("gemini_native") => Dialect::Gemini,
            _ => continue,
        };
        for entry in found.providers[first_new..].iter_mut().filter(|entry| entry.dialect != Some(upstream)) {
            (entry.dialect, entry.auth) = (Some(upstream), None);
        }
    }
    Ok(())
}

fn read_gemini(env: &Value, name: &str, found: &mut Found) {
    let Some(base_url) = text(&env["GOOGLE_GEMINI_BASE_URL"]) else { return };
    let entry = ProviderEntry {
        name: name.into(),
        base_url,
        model: text(&env["GEMINI_MODEL"]).unwrap_or_default(),
        dialect: Some(Dialect::Gemini),
        api_key: text(&env["GEMINI_API_KEY"]),
        ..ProviderEntry::default()
    };
    found.add_provider(entry, "gemini-2.5-flash");
}
