//! `relaygrid report`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::output::{Destination, print_matrix};
use super::{Exit, process};
use crate::engine::Session;
use crate::model::Run;
use crate::report::autosave::Autosave;
use crate::report::store;
use crate::tui::Dashboard;

#[derive(clap::Args)]
pub struct Args {
    /// A saved run or a JSON report; `relaygrid history` lists them [default: the latest]
    file: Option<PathBuf>,
    #[command(flatten)]
    destination: Destination,
}

pub fn run(Args { file, destination }: Args) -> Result<Exit> {
    let file = file.map_or_else(latest, Ok)?;
    let run = open(&file)?;
    destination.spare(&file)?;
    if !destination.suits_dashboard() {
        return destination.deliver(&run).map(|()| Exit::Fine);
    }
    process::block_on(async {
        let source = format!(
            "saved {}{}",
            run.started.strftime("%Y-%m-%d %H:%M UTC"),
            if run.simulated { ", simulated" } else { "" }
        );
        let dashboard = Dashboard {
            source,
            autosave: &mut Autosave::default(),
            reload: &|| bail!("a saved run has no config"),
            config: None,
            opening: None,
        };
        let (session, exit) = dashboard
            .show(Session::saved(run), process::interruption()?)
            .await?;
        print_matrix(&session.run).map(|()| exit.into())
    })
}

pub fn open(file: &Path) -> Result<Run> {
    store::read(file).with_context(|| {
        format!(
            "cannot open {} (`relaygrid history` lists saved runs)",
            file.display()
        )
    })
}

/// An older run is never passed off as the latest.
pub fn latest() -> Result<PathBuf> {
    let runs = store::list()?;
    let newest = runs.first().context("there are no saved runs yet")?;
    let Err(error) = &newest.head else {
        return Ok(newest.path.clone());
    };
    let mut message = format!(
        "cannot open the latest run, {}: {error:#}",
        newest.path.display()
    );
    if let Some(older) = runs.iter().find(|saved| saved.head.is_ok()) {
        message += &format!(
            "\nThe newest that opens is {}; pass that file to see it.",
            older.path.display()
        );
    }
    bail!(message)
}
