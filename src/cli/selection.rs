//! The options that choose what runs, and against what.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use clap::builder::PossibleValuesParser;

use crate::checks::{CHECKS, Suite};
use crate::config::Config;
use crate::engine::{MOST_REPEATS, Plan};
use crate::text::{list, nearest};

#[derive(Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "What to run")]
pub struct Selection {
    /// The three rounds, or everything that agents send [default: core]
    #[arg(long, value_enum, ignore_case = true)]
    suite: Option<SuiteName>,
    /// Run only this check; repeatable
    #[arg(long = "check", value_name = "ID", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(CHECKS.iter().map(|check| check.id.as_str())))]
    checks: Vec<String>,
    /// Test only this provider; repeatable
    #[arg(long = "provider", value_name = "NAME")]
    providers: Vec<String>,
    /// Run each cell this many times, to catch pools that mix upstreams
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=MOST_REPEATS as i64))]
    repeat: Option<u8>,
    /// Start the config's MCP servers, and declare their tools to every relay
    #[arg(long)]
    mcp: bool,
    /// Say what would be sent and started, and stop
    #[arg(long)]
    pub dry_run: bool,
    /// Do not save the run
    #[arg(long)]
    pub no_save: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum SuiteName {
    Core,
    Full,
}

impl Selection {
    pub fn plan(&self) -> Result<Plan> {
        let widest = if self.suite == Some(SuiteName::Full) { Suite::Full } else { Suite::Core };
        let mut checks = Vec::new();
        for &check in CHECKS {
            let is_named = self.checks.iter().any(|id| id == check.id.as_str());
            ensure!(
                self.mcp || !(is_named && check.suite == Suite::Mcp),
                "{} starts your MCP servers, so it needs --mcp",
                check.id
            );
            let is_implied = if check.suite == Suite::Mcp {
                self.mcp
            } else {
                self.checks.is_empty() && check.suite <= widest
            };
            checks.extend((is_named || is_implied).then_some(check));
        }
        Ok(Plan { checks, repeat: self.repeat.unwrap_or(1).into() })
    }

    /// The config with only the chosen providers.
    pub fn narrow(&self, mut config: Config) -> Result<Config> {
        let known: HashSet<_> = config.providers.iter().map(|provider| provider.name.as_str()).collect();
        if let Some(name) = self.providers.iter().find(|name| !known.contains(name.as_str())) {
            match &nearest(name, known)[..] {
                [] => bail!("no enabled provider is named {name}"),
                near => {
                    bail!("no enabled provider is named {name}; did you mean {}?", list(near.iter().take(3)))
                }
            }
        }
        config
            .providers
            .retain(|provider| self.providers.is_empty() || self.providers.contains(&provider.name));
        ensure!(
            !self.mcp || !config.servers.is_empty(),
            "--mcp needs an enabled [[mcp_server]] in the config"
        );
        ensure!(
            self.mcp || !config.providers.is_empty(),
            "the config has no enabled [[provider]]; add one, or run `relaygrid import`"
        );
        Ok(config)
    }
}
