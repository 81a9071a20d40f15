//! Results go to standard output and everything else to standard error. Neither panics when closed.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::model::Run;
use crate::report::{self, Format};
use crate::{files, text};

#[derive(Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Report")]
pub struct Destination {
    /// Print a report in this format [default: by the extension of --output, else table]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Write the report to a file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Destination {
    /// A terminal on both ends that can draw a screen, and no report asked for.
    pub fn suits_dashboard(&self) -> bool {
        !self.is_asked_for() && can_draw()
    }

    pub fn is_asked_for(&self) -> bool {
        *self != Self::default()
    }

    /// Whether the report goes to standard output.
    pub fn prints(&self) -> bool {
        self.is_asked_for() && self.output.is_none()
    }

    /// Refuses to write the report over a file that is being read.
    pub fn spare(&self, input: &Path) -> Result<()> {
        let output = self
            .output
            .as_ref()
            .and_then(|output| output.canonicalize().ok());
        anyhow::ensure!(
            output.is_none() || output != input.canonicalize().ok(),
            "--output would overwrite {}",
            input.display()
        );
        Ok(())
    }

    pub fn deliver(&self, run: &Run) -> Result<()> {
        let by_extension = match self
            .output
            .as_ref()
            .and_then(|path| path.extension()?.to_str())
        {
            Some("md") => Format::Markdown,
            Some("json") => Format::Json,
            Some("xml") => Format::Junit,
            _ => Format::Table,
        };
        let format = self.format.unwrap_or(by_extension);
        let to_stdout = || printed(report::write(run, format, io::stdout().lock()));
        let Some(path) = &self.output else {
            return to_stdout();
        };
        files::write_output(path, |file| report::write(run, format, file)).or_else(|error| {
            to_stdout()?;
            Err(error).with_context(|| {
                format!(
                    "cannot write {}, so the report went to standard output",
                    path.display()
                )
            })
        })
    }
}

pub fn can_draw() -> bool {
    has_screen() && io::stdin().is_terminal()
}

/// Whether a question can be drawn and answered, though standard input may be a pipe.
pub fn can_ask() -> bool {
    can_draw() || (has_screen() && File::open("/dev/tty").is_ok())
}

fn has_screen() -> bool {
    let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    !is_dumb && io::stdout().is_terminal()
}

pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    printed(
        stdout
            .write_all(text.as_bytes())
            .and_then(|()| stdout.flush()),
    )
}

/// The matrix that the dashboard leaves behind, in the terminal's width.
pub fn print_matrix(run: &Run) -> Result<()> {
    print(&report::table::matrix(
        run,
        crossterm::terminal::size().map_or(usize::MAX, |(columns, _)| columns.into()),
    ))
}

/// A reader that has gone away, as `head` does, is no error.
fn printed(outcome: io::Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write to standard output")
        }
        _ => Ok(()),
    }
}

pub fn tell(message: &str) {
    // There is nowhere left to report a failure of standard error.
    let _ = io::stderr().write_all((text::visible_lines(message) + "\n").as_bytes());
}

/// A file, or standard input for `-`.
pub fn read_input(path: &Path, limit: u64) -> Result<Vec<u8>> {
    if path == Path::new("-") {
        return files::read_limited(io::stdin(), limit).context("cannot read standard input");
    }
    File::open(path)
        .and_then(|file| files::read_file(file, limit))
        .with_context(|| format!("cannot read {}", path.display()))
}
