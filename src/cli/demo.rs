//! `relaygrid demo`.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::output::{Destination, print, tell};
use super::run::{Source, launch};
use super::selection::Selection;
use super::{Exit, process};
use crate::config::Config;
use crate::demo::{Demo, Pace};

#[derive(Default, clap::Args)]
pub struct Args {
    /// Only serve the relays, and print their config
    #[arg(long)]
    serve: bool,
    /// Use every simulated relay, not only the usual ten
    #[arg(long)]
    all: bool,
    /// Listen on this loopback port [default: any free one]
    #[arg(long)]
    port: Option<u16>,
    /// Send each reply whole after this long, not at lifelike speed
    #[arg(long, value_name = "MS")]
    delay: Option<u32>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    destination: Destination,
}

pub async fn run(args: Args) -> Result<Exit> {
    let pace = args.delay.map_or(Pace::Lifelike, |ms| {
        Pace::Fixed(Duration::from_millis(ms.into()))
    });
    let demo = Demo::start(args.port.unwrap_or(0), pace).context("cannot listen on loopback")?;
    let config = demo.config(args.all);
    if args.serve {
        ensure!(
            args.selection == Selection::default() && args.destination == Destination::default(),
            "--serve runs no checks, so it takes only --all, --port and --delay"
        );
        let interruption = process::interruption()?;
        print(&config)?;
        tell(
            "Serving simulated relays. Save the config above and pass it to relaygrid --config. Ctrl-C stops.",
        );
        interruption.await;
        return Ok(Exit::Interrupted);
    }
    let load = || Ok(Config::parse(&config, Path::new("demo"), &|_| None)?);
    let source = Source {
        title: "demo: all relays are simulated".into(),
        load: &load,
        simulated: true,
        config: None,
        opening: None,
    };
    launch(source, &args.selection, &args.destination, true).await
}
