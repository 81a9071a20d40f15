//! The log that a user can attach to a report of our own faults. Log only numbers, codes and fixed
//! words: no mask could know every key that a user or a relay may write.

use std::env::consts::{ARCH, OS};
use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory};
use log::{LevelFilter, Log, Metadata, Record};

use super::Cli;

/// Starts each command's part of the file.
const HEADING: &str = "# relaygrid log";

struct LogFile {
    file: File,
    started: Instant,
}

pub fn start(path: &Path, arguments: &ArgMatches) -> Result<()> {
    let file = open(path).with_context(|| format!("cannot log to {}", path.display()))?;
    let logger = LogFile {
        file,
        started: Instant::now(),
    };
    log::set_logger(Box::leak(Box::new(logger))).expect("the only logger");
    log::set_max_level(LevelFilter::Info);
    log::info!("command: {}", outline(arguments));
    Ok(())
}

/// Appends only to an earlier log, so that a slip cannot damage a config.
fn open(path: &Path) -> Result<File> {
    let mut file = OpenOptions::new()
        .read(true)
        .append(true)
        .create(true)
        .open(path)?;
    if file.metadata()?.len() > 0 {
        let mut start = [0; HEADING.len()];
        let is_log = file.read_exact(&mut start).is_ok() && start == HEADING.as_bytes();
        ensure!(is_log, "the file exists, and is not a log");
    }
    let version = env!("CARGO_PKG_VERSION");
    let now = jiff::Timestamp::now();
    writeln!(file, "{HEADING}: {version} on {OS} {ARCH}, at {now:.0}")?;
    Ok(file)
}

/// The command's name and its options' names. Any value may be a key.
fn outline(arguments: &ArgMatches) -> String {
    let cli = Cli::command();
    let (name, arguments) = arguments.subcommand().unwrap_or(("dashboard", arguments));
    let command = cli.find_subcommand(name).unwrap_or(&cli);
    let mut outline = name.to_owned();
    for argument in command.get_arguments() {
        if arguments.value_source(argument.get_id().as_str()) == Some(ValueSource::CommandLine)
            && let Some(option) = argument.get_long()
        {
            outline += &format!(" --{option}");
        }
    }
    outline
}

impl Log for LogFile {
    /// Libraries' own lines may hold URLs and headers.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let seconds = self.started.elapsed().as_secs_f64();
        let line = format!("{seconds:8.3} {}\n", record.args());
        // A full disk must not stop the run that is being logged.
        let _ = (&self.file).write_all(line.as_bytes());
    }

    fn flush(&self) {}
}
