//! Saved runs, one file each, in the user's data directory. Nothing here deletes one.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use super::Format;
use super::json::{self, Head, SCHEMA_VERSION};
use crate::files;
use crate::model::Run;

const LARGEST_RUN: u64 = 1 << 30;

fn folder() -> Result<PathBuf> {
    Ok(crate::config::directories().context("there is no home directory")?.data_dir().join("runs"))
}

/// Saves one run, again and again as it grows. By default it saves nothing.
#[derive(Default)]
pub struct Keeper {
    is_on: bool,
    /// Tells this run's file from that of any other begun in the same second.
    tag: u32,
    prepared: u64,
    /// The newest save on disk, so that a slow older one cannot replace it.
    written: Arc<Mutex<u64>>,
}

impl Keeper {
    pub fn of_user() -> Self {
        Self { is_on: true, tag: fastrand::u32(..), ..Self::default() }
    }

    pub fn begin_another(&mut self) {
        *self = Self { is_on: self.is_on, ..Self::of_user() };
    }

    /// The work of saving, which may be done on any thread. It returns where the run is.
    pub fn prepare(&mut self, run: Run) -> impl FnOnce() -> Result<Option<PathBuf>> + Send + use<> {
        self.prepared += 1;
        let (is_on, tag, number, written) = (self.is_on, self.tag, self.prepared, self.written.clone());
        move || {
            if !is_on {
                return Ok(None);
            }
            let path = folder()?.join(format!("{}-{tag:08x}.json", run.started.strftime("%Y%m%d-%H%M%S")));
            let mut written = written.lock().expect("no holder panics");
            if number > *written {
                let saved = files::replace(&path, |file| super::write(&run, Format::Json, file));
                saved.with_context(|| format!("the run was not saved to {}", path.display()))?;
                *written = number;
            }
            Ok(Some(path))
        }
    }
}

/// Every saved file with its head or what is wrong with it, newest first.
pub fn list() -> Result<Vec<(PathBuf, Result<Head>)>> {
    let folder = folder()?;
    let entries = match fs::read_dir(&folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot read {}", folder.display()))?,
    };
    let head = |path: &Path| quick_head(path).map_or_else(|| read(path).map(|run| Head::of(&run)), Ok);
    let paths = entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|end| end == "json"));
    let mut runs: Vec<_> = paths.map(|path| (path.clone(), head(&path))).collect();
    runs.sort_by_key(|(_, head)| std::cmp::Reverse(head.as_ref().ok().map(|head| head.started)));
    Ok(runs)
}

pub fn read(path: &Path) -> Result<Run> {
    json::parse(&files::read_file(File::open(path)?, LARGEST_RUN)?)
}

/// The head of a file that begins and ends as we write it, without reading its evidence.
fn quick_head(path: &Path) -> Option<Head> {
    let mut file = File::open(path).ok()?;
    let (mut start, mut end) = ([0; 512], [0; 3]);
    let read = file.read(&mut start).ok()?;
    file.seek(SeekFrom::End(-3)).and_then(|_| file.read_exact(&mut end)).ok()?;
    let length = memchr::memmem::find(&start[..read], b",\n  \"providers\"").filter(|_| &end == b"\n}\n")?;
    serde_json::from_slice::<Head>(&[&start[..length], b"}"].concat())
        .ok()
        .filter(|head| head.schema_version <= SCHEMA_VERSION)
}
