//! Saves a run as it goes, so that a crash loses only its last seconds.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};

use super::store;
use crate::model::Run;

/// How long a result may wait to be saved.
const INTERVAL: Duration = Duration::from_secs(2);

/// Keeps one run's file up to date, with one write at a time. By default it saves nothing.
#[derive(Default)]
pub struct Autosave {
    is_on: bool,
    /// Tells this run's file from that of any other begun in the same second.
    tag: u32,
    has_unsaved_changes: bool,
    due: Option<Instant>,
    writing: Option<JoinHandle<Result<PathBuf>>>,
    saved: Option<PathBuf>,
}

pub enum Wake {
    /// Time to call [`Autosave::start`].
    Due,
    Failed(anyhow::Error),
}

impl Autosave {
    pub fn on() -> Self {
        Self {
            is_on: true,
            tag: fastrand::u32(..),
            has_unsaved_changes: true,
            ..Self::default()
        }
    }

    /// For a run that goes on from this one. It gets a file only once it has something new.
    pub fn successor(&self) -> Self {
        Self {
            is_on: self.is_on,
            tag: fastrand::u32(..),
            saved: self.saved.clone(),
            ..Self::default()
        }
    }

    /// Something that is worth saving at the end, but no hurry.
    pub fn note_progress(&mut self) {
        self.has_unsaved_changes = self.is_on;
    }

    /// A result that was paid for.
    pub fn note_result(&mut self) {
        self.save_by(Instant::now() + INTERVAL);
    }

    pub fn note_end(&mut self) {
        self.save_by(Instant::now());
    }

    fn save_by(&mut self, time: Instant) {
        if self.is_on {
            self.has_unsaved_changes = true;
            self.due = Some(self.due.map_or(time, |due| due.min(time)));
        }
    }

    /// Safe to cancel; waits for ever when all is saved.
    pub async fn wake(&mut self) -> Wake {
        if let Err(error) = self.wait_for_write().await {
            return Wake::Failed(error);
        }
        match self.due {
            Some(due) => sleep_until(due).await,
            None => std::future::pending().await,
        }
        Wake::Due
    }

    /// `snapshot` is called on the writing thread.
    pub fn start(&mut self, snapshot: impl FnOnce() -> Run + Send + 'static) {
        self.has_unsaved_changes = false;
        self.due = None;
        let tag = self.tag;
        self.writing = Some(tokio::task::spawn_blocking(move || {
            store::write(&snapshot(), tag)
        }));
    }

    async fn wait_for_write(&mut self) -> Result<()> {
        let Some(writing) = &mut self.writing else {
            return Ok(());
        };
        // A panic's own message may quote a key.
        let written = writing
            .await
            .ok()
            .context("the run was not saved, because of a bug");
        self.writing = None;
        let written = written.flatten();
        self.has_unsaved_changes |= written.is_err();
        self.saved = Some(written?);
        Ok(())
    }

    /// Saves what is left, and returns where the run is.
    pub async fn finish(mut self, run: Run) -> Result<Option<PathBuf>> {
        // After a failure the run counts as unsaved, and is tried again.
        let _ = self.wait_for_write().await;
        if self.has_unsaved_changes {
            self.start(move || run);
            self.wait_for_write().await?;
        }
        Ok(self.saved)
    }
}
