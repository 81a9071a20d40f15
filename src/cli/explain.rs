//! `relaygrid explain`.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;

use super::output::{print, read_input};
use super::{Exit, TextOrJson};
use crate::diagnose::explain;
use crate::format::{self, pretty};
use crate::redact::Redactor;
use crate::wording::plain;

const LARGEST_INPUT: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// An error message or a finding's code, or - for standard input
    #[arg(required = true)]
    text: Vec<String>,
    /// The HTTP status that came with it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(100..600))]
    status: Option<u16>,
    #[arg(
        long,
        value_enum,
        default_value_t,
        help = "How to print the explanation"
    )]
    format: TextOrJson,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut text = args.text.join(" ");
    if text == "-" {
        text = String::from_utf8_lossy(&read_input(Path::new("-"), LARGEST_INPUT)?).into_owned();
    }
    ensure!(
        !text.trim().is_empty() || args.status.is_some(),
        "there is no text to explain"
    );
    let mut findings = explain(&text, args.status);
    let redactor = Redactor::default();
    for finding in &mut findings {
        redactor.scrub(&mut finding.message);
    }
    let text = match args.format {
        TextOrJson::Json => pretty(
            &json!({"findings": findings.iter().map(format::Finding::from).collect::<Vec<_>>()}),
        ),
        TextOrJson::Text => {
            let others = findings
                .iter()
                .skip(1)
                .map(|finding| format!("Less likely: {} ({})\n", finding.title, finding.code));
            plain(&findings[0], None) + &others.collect::<String>()
        }
    };
    print(&text).map(|()| Exit::Fine)
}
