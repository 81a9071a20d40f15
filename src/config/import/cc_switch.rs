//! cc-switch's database, whose rows hold the settings of the tool that each is for.

use std::path::Path;

use anyhow::{Result, anyhow};
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;
use url::Url;

use super::entries::{ProviderEntry, text};
use super::{Found, claude, codex, default_model, left_out, parse_toml, servers};
use crate::model::Dialect;

/// That of Gemini CLI 0.72.0.
const DEFAULT_GEMINI_MODEL: &str = "gemini-3.8-flash";

pub fn read(path: &Path, found: &mut Found) -> Result<()> {
    let path = path.canonicalize()?;
    let mut uri = Url::from_file_path(&path).map_err(|()| anyhow!("it has no absolute path"))?;
    // Even a read-only connection leaves files beside a database in WAL mode, unless it is immutable.
    if !Path::new(&format!("{}-wal", path.display())).exists() {
        uri.set_query(Some("immutable=1"));
    }
    let database = Connection::open_with_flags(
        uri.as_str(),
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )?;
    read_providers(&database, found)?;
    if database.table_exists(None, "mcp_servers")? {
        read_servers(&database, found)?;
    }
    Ok(())
}

fn read_providers(database: &Connection, found: &mut Found) -> Result<()> {
    let mut query =
        database.prepare("SELECT app_type, name, settings_config, meta FROM providers")?;
    for row in query.query_map([], |row| {
        <(String, String, String, Option<String>)>::try_from(row)
    })? {
        let (app, name, settings, meta) = row?;
        let Ok(settings) = serde_json::from_str::<Value>(&settings) else {
            found.leave_out(&name, "its settings are not JSON");
            continue;
        };
        let meta: Value = meta
            .and_then(|meta| serde_json::from_str(&meta).ok())
            .unwrap_or_default();
        let remarks_before = found.remarks.len();
        let entries = endpoints(&app, &name, &settings, &mut found.remarks);
        if entries.is_empty() && found.remarks.len() == remarks_before {
            found.leave_out(&name, "it names no relay");
        }
        for mut entry in entries {
            address_upstream(&mut entry, &meta);
            found.add_provider(entry);
        }
    }
    Ok(())
}

fn endpoints(
    app: &str,
    name: &str,
    settings: &Value,
    remarks: &mut Vec<String>,
) -> Vec<ProviderEntry> {
    let reason = match app {
        "claude" => return Vec::from_iter(claude::endpoint(settings, name, remarks)),
        "gemini" => return Vec::from_iter(gemini_endpoint(&settings["env"], name, remarks)),
        "codex" => match parse_toml(&text(&settings["config"]).unwrap_or_default()) {
            Ok(config) => return codex::endpoints(&config, &settings["auth"], Some(name), remarks),
            Err(error) => error.to_string(),
        },
        _ => format!("settings for {app} are not read"),
    };
    remarks.push(left_out(name, &reason));
    Vec::new()
}

/// With an `apiFormat` of another API, cc-switch's own proxy translates, and builds the URL as we do.
fn address_upstream(entry: &mut ProviderEntry, meta: &Value) {
    let upstream = match meta["apiFormat"].as_str() {
        Some("anthropic") => Dialect::Messages,
        Some("openai_chat") => Dialect::Chat,
        Some("openai_responses") => Dialect::Responses,
        Some("gemini_native") => Dialect::Gemini,
        _ => entry.dialect,
    };
    let is_translated = upstream != entry.dialect;
    if is_translated {
        entry.dialect = upstream;
        entry.auth = None;
    }
    if meta["isFullUrl"] == true {
        entry.keep_whole_url();
    } else if !is_translated {
        entry.follow_client_path();
    }
}

fn gemini_endpoint(env: &Value, name: &str, remarks: &mut Vec<String>) -> Option<ProviderEntry> {
    Some(ProviderEntry {
        name: name.into(),
        base_url: text(&env["GOOGLE_GEMINI_BASE_URL"])?,
        model: text(&env["GEMINI_MODEL"])
            .unwrap_or_else(|| default_model(name, DEFAULT_GEMINI_MODEL, remarks)),
        dialect: Dialect::Gemini,
        api_key: text(&env["GEMINI_API_KEY"]),
        ..ProviderEntry::default()
    })
}

fn read_servers(database: &Connection, found: &mut Found) -> Result<()> {
    let mut query = database.prepare("SELECT id, server_config FROM mcp_servers")?;
    for row in query.query_map([], |row| <(String, String)>::try_from(row))? {
        let (name, server) = row?;
        match serde_json::from_str(&server) {
            Ok(server) => servers::read(&name, &server, None, found),
            Err(_) => found.leave_out(&name, "its settings are not JSON"),
        }
    }
    Ok(())
}
