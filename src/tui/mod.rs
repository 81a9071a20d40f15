//! The dashboard. Keys and engine events update an [`App`], which is drawn only when it has changed.

mod app;
mod document;
mod keymap;
mod pager;
mod pages;
mod terminal;
mod theme;
mod update;
mod view;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use crossterm::event::{Event, KeyEventKind};
use futures_util::FutureExt;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::config::Config;
use crate::engine::Session;
use crate::files;
use crate::report::{self, Format, store::Keeper};
use app::Notice;
use terminal::Screen;
use update::Effect;

pub use app::App;
pub use keymap::reference as key_reference;
pub use terminal::restore as restore_terminal;

/// Engine events are drawn at most this often; keys are drawn at once.
const FRAME: Duration = Duration::from_millis(33);
const SPINNER: Duration = Duration::from_millis(100);
/// Folding events stops after this long, so that a flood of them cannot keep a key waiting.
const FOLDING: Duration = Duration::from_millis(2);

pub struct Dashboard<'a> {
    /// Where the rows came from, for the title.
    pub source: String,
    pub keeper: &'a mut Keeper,
    pub reload: &'a dyn Fn() -> Result<Config>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Quit,
    Interrupted,
}

impl Dashboard<'_> {
    /// Runs until the user quits, the terminal is lost or `interrupt` ends, and hands the session back.
    pub async fn show(
        mut self,
        session: Session,
        interrupt: impl Future<Output = ()>,
    ) -> Result<(Session, Exit)> {
        let mut screen = Screen::take()?;
        let mut app = App::new(session, std::mem::take(&mut self.source));
        let mut writes = JoinSet::new();
        let exit = tokio::select! {
            exit = self.attend(&mut app, &mut screen, &mut writes) => exit.unwrap_or(Exit::Interrupted),
            () = interrupt => Exit::Interrupted,
            () = terminal::hang_up() => Exit::Interrupted,
        };
        drop(screen);
        writes.join_all().await;
        Ok((app.session, exit))
    }

    async fn attend(
        &mut self,
        app: &mut App,
        screen: &mut Screen,
        writes: &mut JoinSet<Option<Notice>>,
    ) -> Result<Exit> {
        let mut input = terminal::events();
        screen.draw(app)?;
        app.start();
        let mut due = Some(Instant::now());
        loop {
            let mut is_urgent = true;
            tokio::select! {
                biased;
                event = input.recv() => match event.transpose()? {
                    Some(Event::Key(key)) if key.kind != KeyEventKind::Release => match app.press(key) {
                        Some(Effect::Exit(exit)) => return Ok(exit),
                        Some(effect) => self.perform(effect, app, screen, writes)?,
                        None => {}
                    },
                    Some(Event::Resize(..)) => {}
                    Some(_) => continue,
                    None => return Ok(Exit::Interrupted),
                },
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
                Some(written) = writes.join_next() => app.notice = written?.or(app.notice.take()),
                change = app.session.next() => {
                    let until = Instant::now() + FOLDING;
                    app.absorb(change);
                    while Instant::now() < until && let Some(change) = app.session.next().now_or_never() {
                        app.absorb(change);
                    }
                    if !app.session.is_running() {
                        self.save(app, writes);
                    }
                    is_urgent = false;
                }
            }
            if is_urgent {
                screen.draw(app)?;
                due = app.session.is_running().then(|| Instant::now() + SPINNER);
            } else {
                due = due.into_iter().chain([Instant::now() + FRAME]).min();
            }
        }
    }

    fn perform(
        &mut self,
        effect: Effect,
        app: &mut App,
        screen: &mut Screen,
        writes: &mut JoinSet<Option<Notice>>,
    ) -> Result<()> {
        match effect {
            Effect::Exit(_) => {}
            Effect::Copy(text) => screen.copy(&text)?,
            Effect::Export => {
                let run = app.session.snapshot();
                writes.spawn_blocking(move || write("relaygrid", &report::render(&run, Format::Markdown)));
            }
            Effect::SaveBugReport { relay, text } => {
                let relay: String =
                    relay.chars().map(|c| if c.is_alphanumeric() { c } else { '-' }).take(24).collect();
                screen.copy(&text)?;
                writes.spawn_blocking(move || write(&format!("relaygrid-bug-{relay}"), &text));
            }
            Effect::Reload => match (self.reload)() {
                Ok(config) => {
                    // The old run keeps its own file, with the rows that the new one drops.
                    self.save(app, writes);
                    self.keeper.begin_another();
                    app.replace_session(app.session.reloaded(config));
                }
                Err(error) => app.notice = Some(Notice::trouble(format!("Not reloaded: {error:#}"))),
            },
        }
        Ok(())
    }

    fn save(&mut self, app: &App, writes: &mut JoinSet<Option<Notice>>) {
        let save = self.keeper.prepare(app.session.snapshot());
        writes.spawn_blocking(move || {
            save().err().map(|error| Notice::trouble(format!("{error:#}. It is all still on screen.")))
        });
    }
}

fn write(prefix: &str, markdown: &str) -> Option<Notice> {
    let written =
        files::create_markdown(Path::new("."), &format!("{prefix}-{}", report::file_stamp()), markdown);
    Some(match written.map(|path| PathBuf::from(path.file_name().unwrap_or_default())) {
        Ok(name) => Notice::done(format!("Wrote {}", name.display())),
        Err(error) => Notice::trouble(format!(
            "Could not write to this directory: {}. It is all still on screen.",
            error.kind()
        )),
    })
}
