//! `relaygrid` and `relaygrid run`: one session, shown live or reported at its end.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use futures_util::FutureExt;
use jiff::Timestamp;
use strum::VariantArray;

use super::output::{Destination, print, print_matrix, tell};
use super::selection::Selection;
use super::{Exit, config_path, process};

use crate::checks::Cost;
use crate::config::{self, Config, Provider, without_credentials};
use crate::engine::discovery::{MOST_REQUESTS, PROBING_MAY_BE_FORBIDDEN, Scout};
use crate::engine::{Plan, Session, first_url};
use crate::mcp::{self, Detail};
use crate::model::{Change, Dialect, Run};
use crate::redact::Redactor;
use crate::report::autosave::{Autosave, Wake};
use crate::report::{diff as diff_report, store, table};
use crate::text::{count, list, visible};
use crate::tui::{self, Dashboard, Opening};
use crate::verdict::{self, diff::Diff};
use crate::wording::{self, TOOLS_ARE_SENT, cell_text};

#[derive(Clone, Default, PartialEq, clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    endpoint: Endpoint,
    #[command(flatten)]
    destination: Destination,
}

#[derive(Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "One relay, with no config")]
struct Endpoint {
    /// Its base URL. Without --model, its models and APIs are found as `add` finds them
    #[arg(long)]
    url: Option<String>,
    /// The environment variable that holds its key
    #[arg(long, value_name = "NAME")]
    key_env: Option<String>,
}

/// Where a session's rows come from.
pub struct Source<'a> {
    pub title: String,
    pub load: &'a dyn Fn() -> Result<Config>,
    pub simulated: bool,
    /// The file to which the dashboard may add relays.
    pub config: Option<&'a Path>,
    /// The dashboard starts by adding a relay, and may have no rows until then.
    pub opening: Option<Opening>,
}

pub async fn run(
    Args {
        selection,
        endpoint,
        destination,
    }: Args,
    given: Option<PathBuf>,
    may_show: bool,
) -> Result<Exit> {
    if let Some(url) = &endpoint.url {
        ensure!(
            given.is_none(),
            "--url tests one relay in place of a config, so it takes no --config"
        );
        let config = |models: &[String], dialects: &[Dialect]| {
            Config::of_endpoint(url, models, dialects, endpoint.key_env.as_deref())
        };
        let mut served = None;
        if selection.models.is_empty() {
            selection.plan()?;
            let dialects = match &selection.dialects[..] {
                [] => Dialect::VARIANTS,
                chosen => chosen,
            };
            let scout = Scout::new(config(&["any".into()], dialects)?)?;
            if selection.dry_run {
                let plan = format!(
                    "The list of models would be read, and at most {MOST_REQUESTS} tiny requests would find the APIs of a few.\nThis was a dry run: nothing was sent or started.\n"
                );
                return print(&plan).map(|()| Exit::Fine);
            }
            tell(PROBING_MAY_BE_FORBIDDEN);
            served = Some(super::add::discover(&scout, &[], &[]).await?);
        }
        let load = || {
            let Some(served) = &served else {
                return config(&selection.models, &selection.dialects);
            };
            let mut config = config(&Vec::from_iter(served.keys().cloned()), Dialect::VARIANTS)?;
            config
                .providers
                .retain(|row| served[&row.model].contains(&row.dialect));
            Ok(config)
        };
        let source = Source {
            config: None,
            opening: None,
            title: "from the command line".into(),
            load: &load,
            simulated: false,
        };
        return launch(source, &selection, &destination, may_show).await;
    }
    ensure!(
        endpoint.key_env.is_none(),
        "--key-env needs --url; in a config, each [[provider]] has its `api_key_env`"
    );
    let is_default = given.is_none();
    let path = config_path(given)?;
    let is_first = is_default && !path.exists();
    let can_welcome = may_show
        && destination.suits_dashboard()
        && !selection.dry_run
        && selection.baseline.is_none()
        && !selection.chooses_rows();
    if is_first && !can_welcome {
        bail!(first_run(&path));
    }
    let load = || match is_first {
        true => Config::load_if_any(&path),
        false => Ok(Config::load(&path)?),
    };
    destination.spare(&path)?;
    let source = Source {
        title: path.display().to_string(),
        load: &load,
        simulated: false,
        config: Some(&path),
        opening: is_first.then(Opening::default),
    };
    launch(source, &selection, &destination, may_show).await
}

/// One run from start to report, in the dashboard where that is allowed and a terminal is there.
pub async fn launch(
    source: Source<'_>,
    selection: &Selection,
    destination: &Destination,
    may_show: bool,
) -> Result<Exit> {
    let may_be_empty = source.opening.is_some();
    let load = || match (source.load)()? {
        config if may_be_empty && config.providers.is_empty() => Ok(config),
        config => selection.narrow(config),
    };
    let plan = selection.plan()?;
    let baseline = selection.baseline.as_deref().map(|path| {
        destination.spare(path)?;
        store::read(path).with_context(|| format!("cannot open the baseline {}", path.display()))
    });
    let baseline = baseline.transpose()?;
    let config = load()?;
    if selection.dry_run {
        if *destination != Destination::default() {
            tell("Note: a dry run makes no report, so --format and --output have no effect.");
        }
        return print(&dry_run(config, &plan)).map(|()| Exit::Fine);
    }
    let mut autosave = if selection.no_save {
        Autosave::default()
    } else {
        Autosave::on()
    };
    let interruption = process::interruption()?;
    let cost = cost(&config, &plan);
    let mut session = Session::new(config, plan);
    session.run.simulated = source.simulated;
    session.run.clients.clone_from(&selection.clients);
    if let Some(scheduler) = session
        .scheduler
        .as_ref()
        .filter(|scheduler| scheduler.plan().starts_servers())
    {
        for server in scheduler.servers() {
            tell(&format!(
                "MCP server {}: {}",
                server.name,
                scheduler.describe(server, Detail::Outline)
            ));
        }
        tell(TOOLS_ARE_SENT);
    }

    // A baseline is for the exit code, which the dashboard does not give.
    let shows = may_be_empty || (may_show && destination.suits_dashboard() && baseline.is_none());
    let exit = if shows {
        let dashboard = Dashboard {
            source: source.title,
            autosave: &mut autosave,
            reload: &load,
            config: source.config,
            opening: source.opening,
        };
        let ended;
        (session, ended) = dashboard.show(session, interruption).await?;
        if may_be_empty && session.run.rows.is_empty() {
            return Box::pin(go_on_from_welcome(ended, source.config)).await;
        }
        ended.into()
    } else {
        let rows = count(session.run.rows.len(), "row");
        tell(&format!(
            "Testing {rows}: up to {} if all pass.",
            wording::cost(cost)
        ));
        tokio::select! {
            followed = AssertUnwindSafe(follow(&mut session, &mut autosave)).catch_unwind() => match followed {
                Ok(()) => match &baseline {
                    Some(baseline) => against_baseline(baseline, &session.run),
                    None => verdict::worst(&session.run).into(),
                },
                Err(_) => Exit::Panicked,
            },
            () = interruption => Exit::Interrupted,
        }
    };
    if session.is_running() {
        autosave.note_progress();
    }
    let run = session.snapshot();
    drop(session);
    let saved = autosave.finish(run.clone()).await;
    let delivered = if shows {
        print_matrix(&run)
    } else {
        destination.deliver(&run)
    };
    tell_where_saved(saved);
    // After a lost terminal there is nobody to deliver to.
    if matches!(exit, Exit::Interrupted) {
        Ok(exit)
    } else {
        delivered.map(|()| exit)
    }
}

/// After a dashboard that was left with no rows.
async fn go_on_from_welcome(ended: tui::Exit, config: Option<&Path>) -> Result<Exit> {
    match (ended, config) {
        (tui::Exit::Demo, _) => super::demo::run(Default::default()).await,
        (tui::Exit::Import, Some(path)) => {
            let imported = super::import::run(&Default::default(), path)?;
            if path.exists() {
                tell("Run relaygrid to test them.");
            }
            Ok(imported)
        }
        _ => Ok(ended.into()),
    }
}

fn against_baseline(baseline: &Run, run: &Run) -> Exit {
    let diff = Diff::between(baseline, run);
    let lines = diff_report::setbacks(&diff);
    match lines.is_empty() {
        true => tell("Nothing is worse than in the baseline."),
        false => tell(&format!(
            "Worse than in the baseline:\n  {}",
            lines.join("\n  ")
        )),
    }
    diff.worst_setback().into()
}

pub fn tell_where_saved(saved: Result<Option<PathBuf>>) {
    match saved {
        Ok(Some(path)) => tell(&format!(
            "Saved as {}\n`relaygrid report` opens it again.",
            path.display()
        )),
        Ok(None) => {}
        Err(error) => tell(&format!("relaygrid: {error:#}")),
    }
}

impl From<tui::Exit> for Exit {
    fn from(exit: tui::Exit) -> Self {
        match exit {
            tui::Exit::Quit | tui::Exit::Import | tui::Exit::Demo => Self::Fine,
            tui::Exit::Interrupted => Self::Interrupted,
            tui::Exit::Panicked => Self::Panicked,
        }
    }
}

/// Runs to the end, with a line of progress for each cell.
async fn follow(session: &mut Session, autosave: &mut Autosave) {
    session.start();
    let cells = session.run.cells().count();
    let mut done = 0;
    // When each relay's wait ends, so that it is told once and not for each of its cells.
    let mut waits = HashMap::new();
    while session.is_running() {
        let change = tokio::select! {
            change = session.next() => change,
            wake = autosave.wake() => {
                // A failure is told once, by the last save.
                if matches!(wake, Wake::Due) {
                    autosave.start(session.deferred_snapshot());
                }
                continue;
            }
        };
        if change.is_result() {
            autosave.note_result();
        }
        if let Change::Waiting { row, until } = change {
            let name = &session.run[row].name;
            let seconds = until.duration_since(Timestamp::now()).as_secs_f64().ceil();
            let is_news = |told: Timestamp| until.duration_since(told).as_secs_f64() > 0.5;
            if waits.insert(name.clone(), until).is_none_or(is_news) {
                tell(&visible(&format!(
                    "{name}: waiting {seconds} s for its rate limit"
                )));
            }
        }
        let Change::Verdict { row, column } = change else {
            continue;
        };
        let row = &session.run[row];
        let cell = &row.cells[column];
        if !cell.is_running() {
            done += 1;
            tell(&visible(&format!(
                "[{done}/{cells}] {} {}: {}",
                wording::row_title(row),
                cell.check,
                cell_text(cell)
            )));
        }
    }
}

/// The rows that would send anything.
fn ready(providers: &[Provider]) -> impl Iterator<Item = &Provider> {
    providers
        .iter()
        .filter(|provider| provider.obstacle.is_none())
}

fn cost(config: &Config, plan: &Plan) -> Cost {
    ready(&config.providers)
        .map(|provider| plan.cost(provider.dialect))
        .sum()
}

fn dry_run(config: Config, plan: &Plan) -> String {
    let cost = cost(&config, plan);
    let redactor = Redactor::new(config.secrets);
    let rows = config.providers.iter().map(|provider| {
        let key = match &provider.obstacle {
            Some(obstacle) => format!("nothing would be sent: {}", obstacle.detail),
            None => provider.key_source(),
        };
        let url = redactor.text(without_credentials(&first_url(provider)).as_str());
        vec![
            provider.name.clone(),
            provider.model.clone(),
            provider.dialect.to_string(),
            format!("POST {url}"),
            key,
        ]
    });
    let mut lines = table::columns(&rows.collect::<Vec<_>>());
    lines.push(format!(
        "\nChecks: {}.",
        list(plan.checks.iter().map(|check| &check.id))
    ));
    lines.push(format!(
        "Up to {} for {}, and more to narrow down a failure.",
        wording::cost(cost),
        count(ready(&config.providers).count(), "row")
    ));
    if plan.starts_agents() {
        let dialects = config.providers.iter().map(|provider| provider.dialect);
        lines.extend(wording::agents(dialects));
    }
    if plan.starts_servers() {
        for server in &config.servers {
            let target = mcp::target(server, Detail::Outline, &redactor);
            lines.push(visible(&format!("MCP server {}: {target}", server.name)).into_owned());
            lines.extend(
                mcp::surroundings(server)
                    .iter()
                    .map(|line| format!("  {}", visible(line))),
            );
        }
        lines.push(TOOLS_ARE_SENT.into());
    }
    lines.join("\n") + "\nThis was a dry run: nothing was sent or started.\n"
}

fn first_run(path: &Path) -> String {
    let mut message = format!(
        "there is no config yet at {}\n\n  \
         relaygrid demo      try it on simulated relays, with no key\n  \
         relaygrid add       paste a vendor's URL and key\n  \
         relaygrid init      create that file, to fill in\n  \
         relaygrid import    take endpoints from Claude Code, Codex and cc-switch\n  \
         relaygrid --url URL --model MODEL --key-env NAME    test one endpoint",
        path.display()
    );
    if Path::new(config::FILE_NAME).exists() {
        message += "\n\nThe providers.toml in this directory is never loaded unasked, since it could send your key\n\
                    to its own URL. If you trust it: relaygrid --config providers.toml";
    }
    message
}
