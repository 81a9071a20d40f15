//! Gemini CLI takes its base URL from the environment, or else from the nearest `.env`.

use anyhow::Result;
use secrecy::ExposeSecret;

use super::{Address, Found, Invocation, StandIn, Surroundings};

const BASE_URL: &str = "GOOGLE_GEMINI_BASE_URL";

pub fn redirect(
    invocation: &mut Invocation,
    around: &Surroundings,
    stand_in: StandIn,
) -> Result<()> {
    let from_environment = around.text(BASE_URL).map(|url| (url, BASE_URL.into()));
    let found = from_environment.or_else(|| in_nearest_file(around));
    let Address { url, key } = stand_in(found.map(|(base_url, source)| Found {
        base_url,
        source,
        ..Found::default()
    }))?;
    invocation.variables.push((BASE_URL, url));
    if let Some(key) = key {
        invocation.variables.extend([
            ("GEMINI_API_KEY", key.expose_secret().into()),
            ("GOOGLE_API_KEY", key.expose_secret().into()),
            ("GEMINI_CLI_CUSTOM_HEADERS", String::new()),
        ]);
    }
    Ok(())
}

/// It reads only the first file that it finds.
fn in_nearest_file(around: &Surroundings) -> Option<(String, String)> {
    let folders = around.folder.ancestors().chain([around.home]);
    let mut files = folders.flat_map(|folder| [folder.join(".gemini/.env"), folder.join(".env")]);
    let path = files.find(|path| path.is_file())?;
    let text = std::fs::read_to_string(&path).ok()?;
    let value = text.lines().rev().find_map(|line| {
        let (name, value) = line.split_once('=')?;
        let name = name.trim_start_matches('\u{feff}').split_whitespace();
        let is_set = matches!(
            name.collect::<Vec<_>>()[..],
            [BASE_URL] | ["export", BASE_URL]
        );
        shlex::split(value).filter(|_| is_set)?.into_iter().next()
    })?;
    Some((value, path.display().to_string()))
}
