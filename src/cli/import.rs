//! `relaygrid import`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Exit;
use super::output::{print, tell};
use crate::config::import::{Entries, Found, ServerEntry, usual_sources};
use crate::config::{self, Config, without_credentials};
use crate::engine::first_url;
use crate::mcp::{self, Detail};
use crate::redact::{Redactor, is_usual_variable_name, is_words};
use crate::text::{fit, list, visible, width};

#[derive(Default, clap::Args)]
pub struct Args {
    /// Claude Code's settings.json or .claude.json, Codex's config.toml, cc-switch.db, a .mcp.json or VS Code's mcp.json [default: those in their usual places]
    #[arg(value_name = "FILE")]
    sources: Vec<PathBuf>,
    /// Write without asking
    #[arg(short, long)]
    yes: bool,
    /// Only show what would be added
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
}

pub fn run(args: &Args, target: &Path) -> Result<Exit> {
    let mut found = gather(&args.sources)?;
    let existing = config::existing_text(target)?;
    Config::parse(&existing, target, &|_| None)?;
    found.subtract(&existing)?;
    for remark in &found.remarks {
        tell(&visible(&format!("Note: {remark}.")));
    }
    let entries = found.entries;
    if entries.is_empty() {
        return print("Nothing new to import.\n").map(|()| Exit::Fine);
    }

    print(&format!(
        "To add to {}:\n{}",
        target.display(),
        preview(&entries, target, Detail::Outline)?
    ))?;
    if !args.yes && (args.dry_run || !confirm(&entries, target)?) {
        return print("Nothing was written. To write without being asked, add --yes.\n")
            .map(|()| Exit::Fine);
    }
    config::append(target, &entries.to_toml())?;
    print("Written, readable by you only.\n").map(|()| Exit::Fine)
}

/// A source that was named must be readable; one that was merely found need not be.
fn gather(named: &[PathBuf]) -> Result<Found> {
    let home = std::env::home_dir().unwrap_or_default();
    let sources = if named.is_empty() {
        usual_sources(&home, &config::process_environment)
    } else {
        named.into()
    };
    ensure!(
        !sources.is_empty(),
        "found no settings of Claude Code, Codex or cc-switch, and no .mcp.json here; name a file to import"
    );
    let mut found = Found::default();
    for source in sources {
        match found
            .read(&source)
            .with_context(|| format!("cannot read {}", source.display()))
        {
            Ok(()) => tell(&format!("Read {}", source.display())),
            Err(error) if named.is_empty() => found.remarks.push(format!("{error:#}")),
            Err(error) => return Err(error),
        }
    }
    Ok(found)
}

/// Each entry with every variable that it would send, since a file from a cloned repository could
/// pair one of the user's variables with its own URL.
fn preview(entries: &Entries, target: &Path, detail: Detail) -> Result<String> {
    let mut config = Config::default();
    let providers = entries.providers.iter().cloned().map(Entries::from);
    let servers = entries.servers.iter().map(|entry| {
        Entries::from(ServerEntry {
            enabled: None,
            ..entry.clone()
        })
    });
    for alone in providers.chain(servers) {
        let text = alone.to_toml();
        // Each variable stands for itself, so that no value of one is shown; a fallback is shown as it is.
        let stand_in = |name: &str| {
            let is_name =
                is_usual_variable_name(name) || is_words(name) || std::env::var_os(name).is_some();
            (is_name && !text.contains(&format!("${{{name}:-"))).then(|| format!("${name}"))
        };
        let mut parsed = Config::parse(&text, target, &stand_in)
            .or_else(|_| Config::parse(&text, target, &|_| None))?;
        config.providers.append(&mut parsed.providers);
        config.servers.append(&mut parsed.servers);
        config.secrets.append(parsed.secrets);
    }
    let redactor = Redactor::new(config.secrets);

    let names = config.providers.iter().map(|provider| &provider.name);
    let room = names
        .chain(config.servers.iter().map(|server| &server.name))
        .map(|name| width(name))
        .max();
    let heading =
        |kind: &str, name: &str| format!("  {kind:<10}  {}", fit(name, room.unwrap_or(0)));
    let mut lines = Vec::new();
    for provider in &config.providers {
        let url = redactor.text(without_credentials(&first_url(provider)).as_str());
        let key = match (&provider.key_env, &provider.key) {
            (None, Some(_)) => "key copied".into(),
            _ => provider.key_source(),
        };
        let heading = heading("provider", &provider.name);
        lines.push(format!(
            "{heading}  {url} ({}, {}, {key})",
            provider.model, provider.dialect
        ));
        if !provider.variables.is_empty() {
            lines.push(format!(
                "    {} would be given your {}",
                provider.name,
                list(&provider.variables)
            ));
        }
        if let Some(obstacle) = &provider.obstacle {
            lines.push(format!("    {}", obstacle.detail));
        }
    }
    for (server, entry) in config.servers.iter().zip(&entries.servers) {
        let state = if entry.enabled == Some(false) {
            " (disabled)"
        } else {
            ""
        };
        let target = mcp::target(server, detail, &redactor);
        lines.push(format!(
            "{}  {target}{state}",
            heading("mcp_server", &server.name)
        ));
        lines.extend(
            mcp::surroundings(server)
                .iter()
                .map(|line| format!("    {} {line}", server.name)),
        );
    }
    Ok(lines
        .iter()
        .map(|line| format!("{}\n", visible(line)))
        .collect())
}

fn confirm(entries: &Entries, target: &Path) -> Result<bool> {
    if !io::stdin().is_terminal() {
        return Ok(false);
    }
    let can_show = !entries.servers.is_empty() && io::stderr().is_terminal();
    loop {
        tell(if can_show {
            "Write these? [y/N, or s to show the arguments whole]"
        } else {
            "Write these? [y/N]"
        });
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        match answer.trim().to_lowercase().as_str() {
            "s" if can_show => tell(&preview(entries, target, Detail::Whole)?),
            answer => return Ok(matches!(answer, "y" | "yes")),
        }
    }
}
