//! `relaygrid setup`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::output::{print, tell};
use super::selection::client_parser;
use super::{Exit, report};
use crate::clients::profile;
use crate::model::{Client, Row, Run};
use crate::report::setup::{self, Setup};
use crate::report::store;
use crate::text::{count, list, visible};
use crate::verdict::Verdicts;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = client_parser(), ignore_case = true)]
    client: Client,
    /// A saved run or a JSON report [default: the latest that has a row for this client]
    file: Option<PathBuf>,
    /// Choose among this relay's rows, even if none of them works
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// Choose among this model's rows
    #[arg(long)]
    model: Option<String>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut run = report::open(&args.file.clone().map_or_else(report::latest, Ok)?)?;
    let client = profile(args.client);
    let matches =
        |wanted: &Option<String>, own: &String| wanted.as_ref().is_none_or(|wanted| wanted == own);
    let is_chosen =
        |row: &Row| matches(&args.provider, &row.name) && matches(&args.model, &row.model);
    let has_row = |run: &Run| {
        run.rows
            .iter()
            .any(|row| is_chosen(row) && client.speaks(row.dialect))
    };
    // The latest may have tested only a relay that was just added.
    if args.file.is_none()
        && !has_row(&run)
        && let Some(earlier) = store::earlier_than(run.started, run.simulated).find(has_row)
    {
        run = earlier;
    }
    let mut rows: Vec<_> = run.row_ids().filter(|&row| is_chosen(&run[row])).collect();
    let names: indexmap::IndexSet<_> = run.rows.iter().map(|row| &row.name).collect();
    ensure!(
        !rows.is_empty(),
        "this run has no such row; its relays are {}",
        list(names.iter().take(8))
    );
    rows.retain(|&row| client.speaks(run[row].dialect));
    ensure!(
        !rows.is_empty(),
        "no such row can be used by {}, which speaks {}",
        client.name,
        list(&client.dialects)
    );
    let verdicts = Verdicts::of(&run);
    let setup = setup::best(&run, &verdicts, args.client, &rows, args.provider.is_some())
        .and_then(|row| Setup::of(&run, &verdicts, row, args.client));
    match setup {
        Ok(setup) => {
            for remark in &setup.remarks {
                tell(&visible(remark));
            }
            let started = run.started.strftime("%Y-%m-%d %H:%M UTC");
            tell(&format!(
                "It is the best of {} in the run of {started}.",
                count(rows.len(), "row")
            ));
            if run.simulated {
                tell("This run was of the demo's simulated relays.");
            }
            print(&setup.text).map(|()| Exit::Fine)
        }
        Err(reason) => {
            tell(&visible(&format!("relaygrid: {reason}")));
            Ok(Exit::Failed)
        }
    }
}
