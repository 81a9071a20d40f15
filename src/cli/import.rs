//! `relaygrid import`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Exit;
use super::output::{print, tell};
use crate::config::import::{Found, usual_sources};
use crate::config::{self, Config, without_credentials};
use crate::redact::Redactor;
use crate::report::table;
use crate::text::{list, visible};
use crate::{files, mcp};

#[derive(clap::Args)]
pub struct Args {
    /// Claude Code's settings.json, Codex's config.toml, cc-switch.db or a .mcp.json [default: those in their usual places]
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
    let existing = match config::read(target) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read.with_context(|| format!("cannot read {}", target.display()))?,
    };
    // No variable is read, so no value of one can be shown.
    let parse = |text: &str| Config::parse(text, target, &|name| Some(format!("${name}")));
    Config::parse(&existing, target, &|_| None)?;
    found.subtract(&existing)?;
    found.remarks.iter().for_each(|remark| tell(&format!("Note: {remark}.")));
    if found.providers.is_empty() && found.servers.is_empty() {
        return print("Nothing new to import.\n").map(|()| Exit::Fine);
    }

    let addition = found.to_toml();
    print(&format!(
        "To add to {}:\n{}\n",
        target.display(),
        preview(parse(&addition).or_else(|_| Config::parse(&addition, target, &|_| None))?)
    ))?;
    // A file from a cloned repository could pair one of the user's variables with its own URL.
    for (name, variables) in found
        .servers
        .iter()
        .map(|server| (&server.name, server.variables()))
        .filter(|each| !each.1.is_empty())
    {
        print(&format!("{}\n", visible(&format!("  {name} would be given your {}", list(variables)))))?;
    }
    if !args.yes && (args.dry_run || !confirm()?) {
        return print("Nothing was written. To write without being asked, add --yes.\n").map(|()| Exit::Fine);
    }
    let addition = if existing.contains("\r\n") { addition.replace('\n', "\r\n") } else { addition };
    let whole = if existing.is_empty() { addition } else { format!("{existing}\n{addition}") };
    Config::parse(&whole, target, &|_| None)
        .context("the entries cannot be appended, so nothing was written")?;
    files::replace(target, |file| file.write_all(whole.as_bytes()))
        .with_context(|| format!("cannot write {}", target.display()))?;
    print("Written, readable by you only.\n").map(|()| Exit::Fine)
}

/// A source that was named must be readable; one that was merely found need not be.
fn gather(named: &[PathBuf]) -> Result<Found> {
    let home = std::env::home_dir().unwrap_or_default();
    let sources =
        if named.is_empty() { usual_sources(&home, &config::process_environment) } else { named.into() };
    ensure!(
        !sources.is_empty(),
        "found no settings of Claude Code, Codex or cc-switch, and no .mcp.json here; name a file to import"
    );
    let mut found = Found::default();
    for source in sources {
        match found.read(&source).with_context(|| format!("cannot read {}", source.display())) {
            Ok(()) => tell(&format!("Read {}", source.display())),
            Err(error) if named.is_empty() => found.remarks.push(format!("{error:#}")),
            Err(error) => return Err(error),
        }
    }
    Ok(found)
}

fn preview(config: Config) -> String {
    let redactor = Redactor::new(config.secrets);
    let providers = config.providers.iter().map(|provider| {
        let key = match (&provider.key_env, &provider.key) {
            (Some(variable), _) => format!("key from {variable}"),
            (None, key) => if key.is_some() { "key copied" } else { "no key" }.into(),
        };
        let url = redactor.text(without_credentials(&provider.base).as_str());
        vec![
            "  provider".into(),
            provider.name.clone(),
            format!("{url} ({}, {}, {key})", provider.model, provider.dialect),
        ]
    });
    let servers = config
        .servers
        .iter()
        .map(|server| vec!["  mcp_server".into(), server.name.clone(), mcp::target(server, &redactor)]);
    table::columns(&providers.chain(servers).collect::<Vec<_>>()).join("\n")
}

fn confirm() -> Result<bool> {
    if !io::stdin().is_terminal() {
        return Ok(false);
    }
    tell("Write these? [y/N]");
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(answer.trim().to_lowercase().starts_with('y'))
}
