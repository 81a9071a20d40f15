//! The options that choose what runs, and against what.

use anyhow::{Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indexmap::IndexSet;
use strum::VariantArray;

use crate::checks::{CHECKS, Check, Suite};
use crate::clients::profile;
use crate::config::{Config, Provider};
use crate::engine::{MOST_REPEATS, Plan};
use crate::model::{Client, Dialect};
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
    /// Leave this check out; repeatable
    #[arg(long = "skip", value_name = "ID", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(CHECKS.iter().map(|check| check.id.as_str())))]
    skipped: Vec<String>,
    /// Test only the relay of this name; repeatable
    #[arg(long = "provider", value_name = "NAME")]
    providers: Vec<String>,
    /// Test only this model; repeatable. With --url, the model to test [default: a few from its list]
    #[arg(long = "model", value_name = "MODEL")]
    pub models: Vec<String>,
    /// Test only this API: chat, messages, responses or gemini; repeatable. With --url, the one to use [default: by the URL, else chat]
    #[arg(long = "dialect", value_name = "DIALECT", value_delimiter = ',')]
    pub dialects: Vec<Dialect>,
    /// Add client-shape for the rows that this client can use, and rank for it; repeatable
    #[arg(
        long = "client",
        value_name = "ID",
        value_delimiter = ',',
        ignore_case = true
    )]
    #[arg(value_parser = client_parser())]
    pub clients: Vec<Client>,
    /// Run each cell this many times, to catch pools that mix upstreams
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=MOST_REPEATS as i64))]
    repeat: Option<u8>,
    /// Start the config's MCP servers, and declare their tools to every relay
    #[arg(long)]
    mcp: bool,
    /// Run the installed agent CLI of each row's API through the relay, locked down
    #[arg(long)]
    agent: bool,
    /// Let the exit code count only what is worse than in this JSON report
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<std::path::PathBuf>,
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

pub fn client_parser() -> impl TypedValueParser<Value = Client> {
    PossibleValuesParser::new(Client::VARIANTS.iter().map(<&str>::from))
        .try_map(|id| id.parse::<Client>())
}

impl Selection {
    pub fn plan(&self) -> Result<Plan> {
        let widest = if self.suite == Some(SuiteName::Full) {
            Suite::Full
        } else {
            Suite::Core
        };
        let mut checks = Vec::new();
        for &check in CHECKS {
            let is_named = self.checks.iter().any(|id| id == check.id.as_str());
            ensure!(
                self.mcp || !(is_named && check.suite == Suite::Mcp),
                "{} starts your MCP servers, so it needs --mcp",
                check.id
            );
            let is_implied = match check.suite {
                Suite::Mcp => self.mcp,
                Suite::Agent => self.agent,
                suite => self.checks.is_empty() && suite <= widest,
            };
            checks.extend((is_named || is_implied).then_some(check));
        }
        let plan = Plan::new(checks, self.repeat.unwrap_or(1).into());
        let plan = self
            .clients
            .iter()
            .fold(plan, |plan, &client| plan.with_client(client));
        let is_skipped = |check: &&Check| self.skipped.iter().any(|id| id == check.id.as_str());
        let plan = plan.without(CHECKS.iter().copied().filter(is_skipped).collect());
        ensure!(!plan.checks.is_empty(), "--skip leaves no check to run");
        ensure!(
            !self.mcp || plan.starts_servers(),
            "--mcp adds only your-tools, which --skip leaves out"
        );
        Ok(plan)
    }

    /// Whether it names rows, which must then exist.
    pub fn chooses_rows(&self) -> bool {
        !(self.providers.is_empty() && self.models.is_empty() && self.dialects.is_empty())
    }

    /// The config with only the chosen rows.
    pub fn narrow(&self, mut config: Config) -> Result<Config> {
        let rows = &mut config.providers;
        let models: Vec<_> = self
            .models
            .iter()
            .map(|model| model.trim().to_owned())
            .collect();
        let dialects: Vec<_> = self.dialects.iter().map(Dialect::to_string).collect();
        keep(rows, &self.providers, "no enabled relay is named", |row| {
            row.name.clone()
        })?;
        keep(rows, &models, "no chosen row has the model", |row| {
            row.model.clone()
        })?;
        keep(rows, &dialects, "no chosen row has the API", |row| {
            row.dialect.to_string()
        })?;
        ensure!(
            !self.mcp || !config.servers.is_empty(),
            "--mcp needs an enabled [[mcp_server]] in the config"
        );
        ensure!(
            self.mcp || !config.providers.is_empty(),
            "the config has no enabled [[provider]]; run `relaygrid add` or `relaygrid import`"
        );
        for profile in self.clients.iter().map(|&client| profile(client)) {
            ensure!(
                config
                    .providers
                    .iter()
                    .any(|row| profile.speaks(row.dialect)),
                "no chosen row can be used by {}, which speaks {}",
                profile.name,
                list(&profile.dialects)
            );
        }
        Ok(config)
    }
}

/// Keeps the rows that have one of the wanted values, if any are given. Each must match some row.
fn keep(
    rows: &mut Vec<Provider>,
    wanted: &[String],
    lack: &str,
    value: fn(&Provider) -> String,
) -> Result<()> {
    let known: IndexSet<_> = rows.iter().map(value).collect();
    if let Some(missing) = wanted.iter().find(|wanted| !known.contains(*wanted)) {
        match &nearest(missing, known.iter().map(String::as_str))[..] {
            [] if known.is_empty() => bail!("{lack} {missing}"),
            [] => bail!("{lack} {missing}; there are {}", list(known.iter().take(8))),
            near => bail!(
                "{lack} {missing}; did you mean {}?",
                list(near.iter().take(3))
            ),
        }
    }
    rows.retain(|row| wanted.is_empty() || wanted.contains(&value(row)));
    Ok(())
}
