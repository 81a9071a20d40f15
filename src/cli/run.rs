//! `relaygrid` and `relaygrid run`: one session, shown live or reported at its end.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::output::{Destination, print, print_matrix, tell};
use super::selection::Selection;
use super::{Exit, config_path, process};
use crate::config::import::{Found, ProviderEntry};
use crate::config::{self, Config, without_credentials};
use crate::engine::{Change, Plan, Session, first_url};
use crate::model::Dialect;
use crate::redact::Redactor;
use crate::report::explanation::{TOOLS_ARE_SENT, cell_text};
use crate::report::store::Keeper;
use crate::report::{summary, table};
use crate::text::{count, list, visible};
use crate::tui::{self, Dashboard};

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
#[command(next_help_heading = "One endpoint, with no config")]
struct Endpoint {
    /// Its base URL
    #[arg(long, requires = "model", conflicts_with = "config")]
    url: Option<String>,
    #[arg(long, requires = "url", help = "The model to test")]
    model: Option<String>,
    /// The environment variable that holds its key
    #[arg(long, requires = "url", value_name = "NAME")]
    key_env: Option<String>,
    /// chat, messages, responses or gemini [default: by the URL, else chat]
    #[arg(long, requires = "url")]
    dialect: Option<Dialect>,
}

/// Where a session's rows come from.
pub struct Source<'a> {
    pub title: String,
    pub load: &'a dyn Fn() -> Result<Config>,
    pub simulated: bool,
}

pub async fn run(
    Args { selection, endpoint, destination }: Args,
    given: Option<PathBuf>,
    may_show: bool,
) -> Result<Exit> {
    if endpoint.url.is_some() {
        let source =
            Source { title: "from the command line".into(), load: &|| endpoint.config(), simulated: false };
        return launch(source, &selection, &destination, may_show).await;
    }
    let is_default = given.is_none();
    let path = config_path(given)?;
    if is_default && !path.exists() {
        bail!(first_run(&path));
    }
    destination.spare(&path)?;
    let source =
        Source { title: path.display().to_string(), load: &|| Ok(Config::load(&path)?), simulated: false };
    launch(source, &selection, &destination, may_show).await
}

pub async fn launch(
    source: Source<'_>,
    selection: &Selection,
    destination: &Destination,
    may_show: bool,
) -> Result<Exit> {
    let load = || selection.narrow((source.load)()?);
    let (plan, config) = (selection.plan()?, load()?);
    if selection.dry_run {
        return print(&dry_run(config, &plan)).map(|()| Exit::Fine);
    }
    let mut keeper = if selection.no_save { Keeper::default() } else { Keeper::of_user() };
    let interruption = process::interruption()?;
    let mut session = Session::new(config, plan, source.simulated);
    if session.plan().starts_servers() {
        session
            .server_targets()
            .iter()
            .for_each(|(name, target)| tell(&format!("MCP server {name}: {target}")));
        tell(TOOLS_ARE_SENT);
    }

    let shows = may_show && destination.suits_dashboard();
    let exit = if shows {
        let dashboard = Dashboard { source: source.title, keeper: &mut keeper, reload: &load };
        let ended;
        (session, ended) = dashboard.show(session, interruption).await?;
        ended.into()
    } else {
        tokio::select! {
            () = follow(&mut session) => summary::worst(&session.run).into(),
            () = interruption => Exit::Interrupted,
        }
    };
    session.stop();
    let saved = keeper.prepare(session.run.clone())();
    let delivered = if shows { print_matrix(&session.run) } else { destination.deliver(&session.run) };
    match saved {
        Ok(path) => path.into_iter().for_each(|path| {
            tell(&format!("Saved as {}\n`relaygrid report` opens it again.", path.display()))
        }),
        Err(error) => tell(&format!("relaygrid: {error:#}")),
    }
    // After a lost terminal there is nobody to deliver to.
    if matches!(exit, Exit::Interrupted) { Ok(exit) } else { delivered.map(|()| exit) }
}

impl From<tui::Exit> for Exit {
    fn from(exit: tui::Exit) -> Self {
        if exit == tui::Exit::Quit { Self::Fine } else { Self::Interrupted }
    }
}

/// Runs to the end, with a line of progress for each cell.
async fn follow(session: &mut Session) {
    let rows = session.run.rows.len();
    tell(&format!(
        "Testing {}: up to {} if all are sound.",
        count(rows, "row"),
        count(rows * session.plan().requests(), "request")
    ));
    session.start();
    let (mut done, cells) = (0, session.run.cells().count());
    while session.is_running() {
        let Change::Verdict { row, column } = session.next().await else { continue };
        let row = &session.run.rows[row];
        let cell = &row.cells[column];
        if !cell.is_running() {
            done += 1;
            tell(&visible(&format!(
                "[{done}/{cells}] {} ({}) {}: {}",
                row.name,
                row.dialect,
                cell.check,
                cell_text(cell)
            )));
        }
    }
}

fn dry_run(config: Config, plan: &Plan) -> String {
    let redactor = Redactor::new(config.secrets);
    let rows = config.providers.iter().map(|provider| {
        let key = match (&provider.obstacle, &provider.key_env, &provider.key) {
            (Some(obstacle), ..) => format!("nothing would be sent: {}", obstacle.detail),
            (_, Some(variable), _) => format!("key from {variable}"),
            (_, _, key) => if key.is_some() { "key from the config" } else { "no key" }.into(),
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
    let ready = config.providers.iter().filter(|provider| provider.obstacle.is_none()).count();
    lines.push(format!("\nChecks: {}.", list(plan.checks.iter().map(|check| &check.id))));
    lines.push(format!(
        "Up to {} ({} for each of {}), and more to narrow down a failure.",
        count(ready * plan.requests(), "request"),
        plan.requests(),
        count(ready, "row")
    ));
    if plan.starts_servers() {
        let targets = config
            .servers
            .iter()
            .map(|server| format!("MCP server {}: {}", server.name, crate::mcp::target(server, &redactor)));
        lines.extend(targets.map(|line| visible(&line).into_owned()));
        lines.push(TOOLS_ARE_SENT.into());
    }
    lines.join("\n") + "\nThis was a dry run: nothing was sent or started.\n"
}

fn first_run(path: &Path) -> String {
    let mut message = format!(
        "there is no config yet at {}\n\n  \
         relaygrid demo      try it on simulated relays, with no key\n  \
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

impl Endpoint {
    fn config(&self) -> Result<Config> {
        let entry = ProviderEntry {
            base_url: self.url.clone().unwrap_or_default(),
            model: self.model.clone().unwrap_or_default(),
            dialect: self.dialect,
            api_key_env: self.key_env.clone(),
            ..ProviderEntry::default()
        };
        let text = Found { providers: vec![entry], ..Found::default() }.to_toml();
        Config::parse(&text, Path::new(""), &config::process_environment)
            .map_err(|error| anyhow::anyhow!("{}", error.reason().replace("`api_key_env`", "--key-env")))
    }
}
