//! `relaygrid diff`.

use std::iter::once_with;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::output::print;
use super::{Exit, report};
use crate::report::{diff, store};
use crate::verdict::diff::{Diff, fill_in, shares_rows};

#[derive(clap::Args)]
pub struct Args {
    /// A saved run or a JSON report [default: the run before NEW that has any of its rows]
    old: Option<PathBuf>,
    /// [default: the latest]
    new: Option<PathBuf>,
    #[arg(
        long,
        value_enum,
        default_value_t,
        ignore_case = true,
        help = "How to print the changes"
    )]
    format: diff::Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let new = report::open(&args.new.clone().map_or_else(report::latest, Ok)?)?;
    // Most comparisons need one earlier run, so the folder is listed only when a run is taken.
    let earlier = || once_with(|| store::earlier_than(new.started, new.simulated)).flatten();
    let mut old = match &args.old {
        Some(path) => report::open(path)?,
        None => earlier()
            .find(|old| shares_rows(old, &new))
            .or_else(|| earlier().next())
            .context("there is no earlier saved run of these relays to compare the latest with")?,
    };
    if args.old.is_none() {
        fill_in(&mut old, &new, earlier());
    }
    let mut changes = Diff::between(&old, &new);
    if args.old.is_none() {
        changes.look_back(earlier());
    }
    print(&diff::render(&changes, args.format))?;
    Ok(if changes.is_worse() {
        Exit::Failed
    } else {
        Exit::Fine
    })
}
