//! The command line. One file for each command.

mod add;
mod demo;
mod diff;
mod explain;
mod history;
mod import;
mod init;
mod inspect;
mod log_file;
mod output;
mod process;
mod report;
mod run;
mod selection;
mod setup;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

use crate::model::Status;

const EXAMPLES: &str = "\
Examples:
  relaygrid demo                       Try it on simulated relays, with no key
  relaygrid add                        Paste a vendor's URL and key, and test that relay
  relaygrid import                     Or take relays from Claude Code, Codex and cc-switch
  relaygrid                            Open the dashboard
  relaygrid run --client claude-code   Find the best relay for one client
  relaygrid setup claude-code          Print that client's configuration for it
  relaygrid diff                       See what changed since the run before
  relaygrid watch -- claude            Judge your own session's traffic
  relaygrid run --suite full --repeat 3 --format markdown --output report.md
  relaygrid run --url https://api.acme.example --model gpt-6.2-sol --key-env ACME_KEY
  relaygrid explain 'Extra data: line 1 column 20'

Exit codes: 0 passed or warned, 1 failed, 2 usage or config error, 3 inconclusive, 130 interrupted.";

/// Tests which LLM relays handle tool calling, and so MCP tools.
///
/// With no command, opens the dashboard; without a terminal, behaves as `run`.
#[derive(Parser)]
#[command(name = "relaygrid", version, after_help = EXAMPLES)]
pub struct Cli {
    /// The config file [default: providers.toml in your config directory]
    #[arg(short, long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Append a log with no keys, prompts or replies, to report a fault in relaygrid itself
    #[arg(long, global = true, value_name = "FILE")]
    log: Option<PathBuf>,
    #[command(flatten)]
    dashboard: run::Args,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Open the dashboard on built-in simulated relays
    Demo(demo::Args),
    /// Add a relay from pasted text: finds its models and APIs, and tests them
    Add(add::Args),
    /// Print a client's whole configuration for the best row of a saved run
    Setup(setup::Args),
    /// Show what changed between two saved runs
    Diff(diff::Args),
    /// Run the checks and print a report
    Run(run::Args),
    /// Judge a real client's own traffic, through a proxy on loopback
    Watch(watch::Args),
    /// Judge one captured reply
    Inspect(inspect::Args),
    /// Explain an error message or a finding's code
    Explain(explain::Args),
    /// Open a saved run in the dashboard, or render it
    Report(report::Args),
    /// List saved runs
    History(history::Args),
    /// Create a commented config
    Init,
    /// Add relays and MCP servers from other tools' settings to the config
    Import(import::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum TextOrJson {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Debug)]
enum Exit {
    Fine,
    Failed,
    Usage,
    Panicked,
    Inconclusive,
    Interrupted,
    /// That of a command which we ran for the user.
    Command(u8),
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Fine => 0,
            Exit::Failed => 1,
            Exit::Usage => 2,
            Exit::Inconclusive => 3,
            // As Rust itself exits after a panic.
            Exit::Panicked => 101,
            Exit::Interrupted => 130,
            Exit::Command(code) => code,
        })
    }
}

impl From<Option<Status>> for Exit {
    fn from(worst: Option<Status>) -> Self {
        match worst {
            Some(Status::Fail) => Self::Failed,
            // Where every check was skipped, nothing was shown to work.
            Some(Status::Inconclusive | Status::Skipped) => Self::Inconclusive,
            _ => Self::Fine,
        }
    }
}

pub fn main() -> ExitCode {
    process::report_panics_without_their_data();
    let exit = dispatch(&Cli::command().get_matches()).unwrap_or_else(|error| {
        // Its text may quote an option's value or a relay.
        let causes = error
            .chain()
            .filter_map(|cause| cause.downcast_ref::<std::io::Error>());
        let kinds: Vec<_> = causes.map(std::io::Error::kind).collect();
        log::error!("ended with an error; I/O errors in it: {kinds:?}");
        output::tell(&format!("relaygrid: {error:#}"));
        Exit::Usage
    });
    log::info!("exit: {exit:?}");
    exit.into()
}

fn dispatch(arguments: &ArgMatches) -> Result<Exit> {
    let Cli {
        config,
        log,
        dashboard,
        command,
    } = Cli::from_arg_matches(arguments)?;
    if let Some(path) = log {
        log_file::start(&path, arguments)?;
    }
    // Dropping a `--dry-run` or a `--provider` silently would send what the user meant to hold back.
    anyhow::ensure!(
        command.is_none() || dashboard == run::Args::default(),
        "options go after the command's name"
    );
    match (&config, &command) {
        (None, _)
        | (
            _,
            None
            | Some(
                Command::Run(_)
                | Command::Add(_)
                | Command::Watch(_)
                | Command::Init
                | Command::Import(_),
            ),
        ) => {}
        (_, Some(Command::Demo(_))) => {
            anyhow::bail!("the demo has relays of its own, and takes no --config")
        }
        _ => output::tell("Note: this command reads no config, so --config has no effect."),
    }
    match command {
        None => process::block_on(run::run(dashboard, config, true)),
        Some(Command::Run(args)) => process::block_on(run::run(args, config, false)),
        Some(Command::Watch(args)) => process::block_on(watch::run(args, config)),
        Some(Command::Add(args)) => process::block_on(add::run(args, &config_path(config)?)),
        Some(Command::Setup(args)) => setup::run(&args),
        Some(Command::Diff(args)) => diff::run(&args),
        Some(Command::Demo(args)) => process::block_on(demo::run(args)),
        Some(Command::Report(args)) => report::run(args),
        Some(Command::Inspect(args)) => inspect::run(&args),
        Some(Command::Explain(args)) => explain::run(&args),
        Some(Command::History(args)) => history::run(&args),
        Some(Command::Init) => init::run(&config_path(config)?),
        Some(Command::Import(args)) => import::run(&args, &config_path(config)?),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "relaygrid", &mut script);
            output::print(&String::from_utf8(script)?).map(|()| Exit::Fine)
        }
    }
}

fn config_path(given: Option<PathBuf>) -> Result<PathBuf> {
    given
        .or_else(crate::config::default_path)
        .context("there is no home directory; pass --config FILE")
}
