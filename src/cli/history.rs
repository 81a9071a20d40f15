//! `relaygrid history`.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::output::print;
use super::{Exit, TextOrJson};
use crate::format::{Head, pretty};
use crate::report::{store, table};
use crate::wording;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value_t, help = "How to print the list")]
    format: TextOrJson,
}

#[derive(Serialize)]
struct Listed {
    path: String,
    #[serde(flatten)]
    head: Head,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut runs = Vec::new();
    let mut unreadable = Vec::new();
    for store::Saved { path, head } in store::list()? {
        let path = path.display().to_string();
        match head {
            Ok(head) => runs.push(Listed { path, head }),
            Err(error) => unreadable.push((path, format!("{error:#}"))),
        }
    }
    for (path, error) in &unreadable {
        super::output::tell(&format!("relaygrid: cannot open {path}: {error}"))
    }
    let text = if args.format == TextOrJson::Json {
        let unreadable: Vec<_> = unreadable
            .iter()
            .map(|(path, error)| json!({"path": path, "error": error}))
            .collect();
        pretty(&json!({"runs": runs, "unreadable": unreadable}))
    } else if runs.is_empty() {
        "No saved runs yet.\n".into()
    } else {
        let zone = jiff::tz::TimeZone::system();
        let lines = runs.into_iter().map(|Listed { path, head }| {
            let summary = format!(
                "{}{}",
                wording::summary(&head.summary()),
                if head.simulated { ", simulated" } else { "" }
            );
            vec![
                head.started
                    .to_zoned_datetime(zone.clone())
                    .strftime("%Y-%m-%d %H:%M")
                    .to_string(),
                summary,
                path,
            ]
        });
        table::columns(&lines.collect::<Vec<_>>()).join("\n") + "\n"
    };
    print(&text).map(|()| Exit::Fine)
}
