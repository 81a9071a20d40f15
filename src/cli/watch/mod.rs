//! `relaygrid watch`.

mod command;
mod relays;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::output::{Destination, can_draw, tell};
use super::run::tell_where_saved;
use super::{Exit, process};
use crate::engine::{Session, Watch};
use crate::proxy::Door;
use crate::report::autosave::{Autosave, Wake};
use crate::report::{self, Format};
use crate::text::count;
use crate::tui::Dashboard;

use relays::{Choice, Relays};

#[derive(clap::Args)]
pub struct Args {
    /// The relay's base URL, as the client would be given it
    #[arg(long, conflicts_with = "provider")]
    url: Option<String>,
    /// A relay of the config [default: the one in the client's settings; with no command, all]
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// Listen on this loopback port [default: any free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Keep prompts, results, answers and arguments too, and not only their structure
    #[arg(long)]
    keep_content: bool,
    /// Do not save the run
    #[arg(long)]
    no_save: bool,
    /// claude, codex, gemini or opencode with any arguments; or any command that reads RELAYGRID_URL
    #[arg(last = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    destination: Destination,
}

pub async fn run(args: Args, config: Option<PathBuf>) -> Result<Exit> {
    let port = args.port.unwrap_or(0);
    let door = Door::open(port).with_context(|| format!("cannot listen on port {port}"))?;
    let choice = match (&args.url, &args.provider) {
        (Some(url), _) => Choice::Url(url),
        (_, Some(name)) => Choice::Provider(name),
        _ => Choice::Unsaid,
    };
    let mut relays = Relays::new(door, choice, config, args.keep_content)?;
    if let Some(path) = &relays.config_path {
        args.destination.spare(path)?;
    }
    let mut autosave = if args.no_save {
        Autosave::default()
    } else {
        Autosave::on()
    };
    let (mut session, exit) = if let Some((program, arguments)) = args.command.split_first() {
        let invocation = relays.point(program, arguments)?;
        let has_scratch = invocation.scratch.is_some();
        let mut session = Session::watching(relays.watching.start());
        let code = follow(
            &mut session,
            &mut autosave,
            command::run(program, invocation),
        )
        .await?;
        // Claude Code's parting advice repeats its arguments, with our file among them.
        if has_scratch && can_draw() {
            tell("relaygrid: to resume this session, leave out --settings; that file is gone.");
        }
        (session, Exit::Command(code))
    } else {
        let invitations = relays.invite()?;
        let mut watch = relays.watching.start();
        watch.invitations = invitations;
        serve(watch, &mut autosave, &args.destination).await?
    };
    session.end_watch().await;
    let watch = session
        .watch
        .as_ref()
        .expect("the session was made with one");
    if session.run.rows.is_empty() {
        tell(&why_nothing_came(watch, !args.command.is_empty()));
    } else {
        tell(&format!(
            "\n{}",
            report::render(&session.run, Format::Table).trim_end()
        ));
        autosave.note_progress();
        tell_where_saved(autosave.finish(session.run.clone()).await);
    }
    if watch.missed() > 0 {
        tell(&format!(
            "{} forwarded, but came too fast to be judged.",
            count(watch.missed(), "more request")
        ));
    }
    if args.destination.is_asked_for() {
        args.destination.deliver(&session.run)?;
    }
    Ok(exit)
}

/// With no command: the dashboard, or else the addresses and then a wait for Ctrl-C.
async fn serve(
    watch: Watch,
    autosave: &mut Autosave,
    destination: &Destination,
) -> Result<(Session, Exit)> {
    let interruption = process::interruption()?;
    if can_draw() && !destination.prints() {
        let dashboard = Dashboard {
            source: "watching".into(),
            autosave,
            reload: &|| anyhow::bail!("a watch reads its config once"),
            config: None,
            opening: None,
        };
        let (session, ended) = dashboard
            .show(Session::watching(watch), interruption)
            .await?;
        return Ok((session, ended.into()));
    }
    for (title, line) in &watch.invitations {
        tell(&format!("{title}\n  {line}"));
    }
    tell("Watching. Ctrl-C stops.");
    let mut session = Session::watching(watch);
    follow(&mut session, autosave, interruption).await;
    Ok((session, Exit::Interrupted))
}

/// Takes exchanges in and saves them, until something ends.
async fn follow<T>(
    session: &mut Session,
    autosave: &mut Autosave,
    until: impl Future<Output = T>,
) -> T {
    tokio::pin!(until);
    loop {
        tokio::select! {
            ended = &mut until => return ended,
            _ = session.next() => autosave.note_result(),
            // A failure is told once, by the last save.
            wake = autosave.wake() => if matches!(wake, Wake::Due) {
                autosave.start(session.deferred_snapshot());
            },
        }
    }
}

fn why_nothing_came(watch: &Watch, had_command: bool) -> String {
    match &watch.side_requests {
        Some((latest, requests)) => format!(
            "relaygrid: no request for a model's reply came, only {}. The last was {latest}.",
            count(*requests, "other request")
        ),
        None if had_command => "relaygrid: no request came. The command may have ended before it asked anything. If it did get \
            answers, it went past the proxy: a login, a managed setting or another provider can outrank the base URL, \
            and any other command must read RELAYGRID_URL."
            .into(),
        None => "relaygrid: no request came.".into(),
    }
}
