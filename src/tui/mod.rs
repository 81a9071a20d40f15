//! The dashboard. Keys and engine events update an [`App`], which is drawn only when it has changed.

mod adding;
mod app;
mod chunks;
mod comparison;
mod document;
mod entry;
mod exchange_list;
mod grid;
mod input;
mod keymap;
mod mouse;
mod offer;
mod open_cell;
mod page;
mod pager;
mod pages;
mod progress;
mod screen;
mod search;
mod sharing;
mod terminal;
mod theme;
mod update;
mod view;

use std::ops::ControlFlow;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind};
use futures_util::FutureExt;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::config::Config;
use crate::engine::{Reload, Session};
use crate::files;
use crate::model::Change;
use crate::report::autosave::{Autosave, Wake};
use crate::report::{self, Format};
use crate::verdict::record::Records;
use adding::{Adding, Answer, End};
use app::Notice;
use input::Repeats;
use terminal::Console;
use update::Effect;

pub use adding::Opening;
pub use app::App;
pub use keymap::reference as key_reference;
pub use terminal::restore as restore_terminal;

/// Engine events are drawn at most this often; keys are drawn at once.
const FRAME: Duration = Duration::from_millis(33);
const SPINNER: Duration = Duration::from_millis(100);
/// A request in flight sends no event, so their count is looked at this often.
const WATCH_FRAME: Duration = Duration::from_millis(500);
/// Folding events stops after this long, so that a flood of them cannot keep a key waiting.
const FOLDING: Duration = Duration::from_millis(2);

pub struct Dashboard<'a> {
    /// Where the rows came from, for the title.
    pub source: String,
    pub autosave: &'a mut Autosave,
    pub reload: &'a dyn Fn() -> Result<Config>,
    /// The file to which relays may be added.
    pub config: Option<&'a Path>,
    /// Starts by adding one.
    pub opening: Option<Opening>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Quit,
    Interrupted,
    Panicked,
    /// With no rows yet, the user has asked for one of these instead.
    Import,
    Demo,
}

impl Dashboard<'_> {
    /// Runs until the user quits, the terminal is lost or `interrupt` ends, and hands the session
    /// back, after a panic too.
    pub async fn show(
        self,
        session: Session,
        interrupt: impl Future<Output = ()>,
    ) -> Result<(Session, Exit)> {
        let mut app = App::new(session, self.source);
        app.config = self.config.map(PathBuf::from);
        app.adding = self
            .config
            .zip(self.opening)
            .map(|(path, opening)| Adding::new(path, opening));
        let mut event_loop = EventLoop {
            console: Console::take()?,
            app,
            autosave: self.autosave,
            reload: self.reload,
            repeats: Repeats::default(),
            writes: JoinSet::new(),
        };
        let exit = tokio::select! {
            outcome = AssertUnwindSafe(event_loop.run()).catch_unwind() => match outcome {
                Ok(exit) => exit.unwrap_or(Exit::Interrupted),
                Err(_) => Exit::Panicked,
            },
            () = interrupt => Exit::Interrupted,
            () = terminal::hang_up() => Exit::Interrupted,
        };
        let EventLoop {
            console,
            app,
            mut writes,
            ..
        } = event_loop;
        drop(console);
        while writes.join_next().await.is_some() {}
        Ok((app.session, exit))
    }
}

struct EventLoop<'a> {
    console: Console,
    app: App,
    autosave: &'a mut Autosave,
    reload: &'a dyn Fn() -> Result<Config>,
    repeats: Repeats,
    /// Files on their way to the disk, each with what to say of it.
    writes: JoinSet<Option<Notice>>,
}

impl EventLoop<'_> {
    async fn run(&mut self) -> Result<Exit> {
        let mut bursts = terminal::bursts();
        self.console.draw(&mut self.app)?;
        self.app.start();
        let mut records = read_records(&self.app.session.run);
        let mut next_frame = Some(Instant::now());
        loop {
            let mut flow = ControlFlow::Continue(());
            tokio::select! {
                biased;
                burst = bursts.recv() => match burst {
                    Some(events) => flow = self.read(events?)?,
                    None => return Ok(Exit::Interrupted),
                },
                () = wait_until(self.repeats.due().map(Instant::from_std)) => {
                    if let Some(key) = self.repeats.release() {
                        flow = self.press(key)?;
                    }
                }
                () = wait_until(next_frame) => {}
                Ok(read) = &mut records, if !records.is_terminated() => self.app.records = read,
                answer = next_answer(&mut self.app.adding) => self.go_on_adding(answer),
                Some(written) = self.writes.join_next() => {
                    let notice = written.unwrap_or_else(|_| Some(Notice::trouble("Not written, because of a bug.")));
                    self.app.notice = notice.or(self.app.notice.take());
                }
                wake = self.autosave.wake() => match wake {
                    Wake::Due => self.autosave.start(self.app.session.deferred_snapshot()),
                    Wake::Failed(error) => self.app.notice = Some(not_saved(&error)),
                },
                change = self.app.session.next() => {
                    self.fold(change);
                    let soon = Instant::now() + FRAME;
                    next_frame = Some(next_frame.map_or(soon, |time| time.min(soon)));
                    continue;
                }
            }
            if let ControlFlow::Break(exit) = flow {
                return Ok(exit);
            }
            self.console.draw(&mut self.app)?;
            let session = &self.app.session;
            let pause = match session.watch {
                Some(_) => Some(WATCH_FRAME),
                None if self.app.adding.as_ref().is_some_and(Adding::is_waiting) => Some(SPINNER),
                None => session.is_running().then_some(SPINNER),
            };
            next_frame = pause.map(|pause| Instant::now() + pause);
        }
    }

    fn go_on_adding(&mut self, answer: Answer) {
        let end = self
            .app
            .adding
            .as_mut()
            .and_then(|adding| adding.absorb(answer));
        let Some(End::Added(summary)) = end else {
            return;
        };
        self.app.adding = None;
        self.app.has_added = true;
        let earlier_rows = self.app.session.run.rows.len();
        self.reload();
        if let Some(first) = self.app.session.run.row_ids().nth(earlier_rows) {
            self.app.grid.cursor = grid::Cursor::Row(first);
        }
        if !self
            .app
            .notice
            .as_ref()
            .is_some_and(|notice| notice.is_trouble)
        {
            self.app.notice = Some(Notice::done(summary));
        }
    }

    /// Takes in this change, and those that are waiting behind it.
    fn fold(&mut self, first: Change) {
        let until = Instant::now() + FOLDING;
        let mut next = Some(first);
        while let Some(change) = next.take() {
            self.app.absorb(change);
            if change.is_result() || self.app.session.watch.is_some() {
                self.autosave.note_result();
            }
            if Instant::now() < until {
                next = self.app.session.next().now_or_never();
            }
        }
        if !self.app.session.is_running() && self.app.session.watch.is_none() {
            self.autosave.note_end();
        }
    }

    fn read(&mut self, events: Vec<Event>) -> Result<ControlFlow<Exit>> {
        let mut keys = Vec::new();
        for event in events {
            match event {
                Event::Key(key) if key.kind != KeyEventKind::Release => {
                    keys.push(input::as_meant(key))
                }
                Event::Paste(text) => self.app.paste(&text),
                Event::Mouse(mouse) => self.app.point(mouse),
                Event::Resize(columns, lines) => log::info!("window: {columns}x{lines}"),
                _ => {}
            }
        }
        let answers_with_a_word =
            self.app.is_asking() && keys.iter().filter_map(|key| key.code.as_char()).count() > 1;
        let is_paste = match &self.app.adding {
            Some(adding) => adding.takes_as_paste(&keys),
            None => {
                input::is_unmarked_paste(&keys, self.app.context()) && !self.app.is_typing(&keys)
            }
        };
        if answers_with_a_word || is_paste {
            let text = keys.iter().filter_map(|key| match key.code {
                KeyCode::Enter => Some('\n'),
                code => code.as_char(),
            });
            self.app.paste(&text.collect::<String>());
            return Ok(ControlFlow::Continue(()));
        }
        for key in keys {
            let has_effect = self.app.has_effect(key);
            for key in self
                .repeats
                .admit(key, has_effect, std::time::Instant::now())
            {
                if let ControlFlow::Break(exit) = self.press(key)? {
                    return Ok(ControlFlow::Break(exit));
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn press(&mut self, key: KeyEvent) -> Result<ControlFlow<Exit>> {
        match self.app.press(key) {
            None => {}
            Some(Effect::Exit(exit)) => return Ok(ControlFlow::Break(exit)),
            Some(Effect::Suspend) => self.console.suspend()?,
            Some(Effect::Copy(text)) => self.console.copy(&text)?,
            Some(Effect::Export(part)) => {
                let snapshot = self.app.session.deferred_snapshot();
                self.writes.spawn_blocking(move || {
                    let run = snapshot();
                    let Some((rows, reason)) = part else {
                        return write("relaygrid", &report::render(&run, Format::Markdown), "");
                    };
                    let scope =
                        format!(", with {} of {} rows: {reason}", rows.len(), run.rows.len());
                    write(
                        "relaygrid",
                        &report::markdown_of(&run, &rows, &reason),
                        &scope,
                    )
                });
            }
            Some(Effect::SaveBugReport { relay, text }) => {
                let relay: String = relay
                    .chars()
                    .map(|c| if c.is_alphanumeric() { c } else { '-' })
                    .take(24)
                    .collect();
                self.console.copy(&text)?;
                self.writes.spawn_blocking(move || {
                    write(
                        &format!("relaygrid-bug-{relay}"),
                        &text,
                        ", and copied it. Send it to the relay's operator",
                    )
                });
            }
            Some(Effect::Reload) => self.reload(),
        }
        Ok(ControlFlow::Continue(()))
    }

    fn reload(&mut self) {
        let Some((scheduler, run)) = self.app.session.live() else {
            return;
        };
        let reloaded = Some(Notice::done(
            "Reloaded. Rows that did not change keep their results.",
        ));
        match (self.reload)().map(|config| scheduler.reload(config, run)) {
            Err(error) => {
                self.app.notice = Some(Notice::trouble(format!("Not reloaded: {error:#}")))
            }
            Ok(Reload::Unchanged) => {
                self.app.notice = Some(Notice::done("The config has not changed."))
            }
            Ok(Reload::Extended) => {
                self.app.start();
                self.app.notice = reloaded;
            }
            Ok(Reload::Replaced(session)) => {
                // The old run keeps its own file, with the results that the new one drops.
                if self.app.session.is_running() {
                    self.autosave.note_progress();
                }
                let successor = self.autosave.successor();
                let saving =
                    std::mem::replace(self.autosave, successor).finish(self.app.session.snapshot());
                self.writes
                    .spawn(async { saving.await.err().as_ref().map(not_saved) });
                self.app = App {
                    config: self.app.config.take(),
                    records: std::mem::take(&mut self.app.records),
                    has_added: self.app.has_added,
                    is_mouse_released: self.app.is_mouse_released,
                    ..App::new(*session, std::mem::take(&mut self.app.source))
                };
                self.app.start();
                self.app.notice = reloaded;
            }
        }
    }
}

/// On a thread of its own, which neither the first frame nor quitting waits for.
fn read_records(run: &crate::model::Run) -> oneshot::Receiver<Records> {
    let (sender, receiver) = oneshot::channel();
    let (started, simulated) = (run.started, run.simulated);
    std::thread::spawn(move || {
        let _ = sender.send(Records::of(report::store::earlier_than(started, simulated)));
    });
    receiver
}

async fn next_answer(adding: &mut Option<Adding>) -> Answer {
    match adding {
        Some(adding) => adding.next().await,
        None => std::future::pending().await,
    }
}

async fn wait_until(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => std::future::pending().await,
    }
}

fn not_saved(error: &anyhow::Error) -> Notice {
    Notice::trouble(format!("{error:#}. It is all still on screen."))
}

fn write(prefix: &str, markdown: &str, remark: &str) -> Option<Notice> {
    let written = files::create_markdown(
        Path::new("."),
        &format!("{prefix}-{}", report::file_stamp()),
        markdown,
    );
    Some(
        match written.map(|path| PathBuf::from(path.file_name().unwrap_or_default())) {
            Ok(name) => Notice::done(format!("Wrote {} here{remark}", name.display())),
            Err(error) => Notice::trouble(format!(
                "Could not write to this directory: {}. It is all still on screen.",
                error.kind()
            )),
        },
    )
}
