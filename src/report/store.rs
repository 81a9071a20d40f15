//! Saved runs, one file each, in the user's data directory. Nothing here deletes one.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::json::{self, Head, SCHEMA_VERSION};
use super::{Format, render};
use crate::files;
use crate::model::Run;

const LARGEST_RUN: u64 = 1 << 30;

pub struct Store {
    folder: PathBuf,
}

impl Store {
    pub fn of_user() -> Result<Self> {
        Ok(Self::at(
            crate::config::directories().context("there is no home directory")?.data_dir().join("runs"),
        ))
    }

    pub fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// A name that no other run or instance has.
    pub fn new_path(&self, run: &Run) -> PathBuf {
        self.folder.join(format!("{}-{:08x}.json", run.started.strftime("%Y%m%d-%H%M%S"), fastrand::u32(..)))
    }

    /// Every file with its head or what is wrong with it, newest first.
    pub fn list(&self) -> Result<Vec<(PathBuf, Result<Head>)>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("cannot read {}", self.folder.display()))?,
        };
        let paths = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|end| end == "json"));
        let mut runs: Vec<_> = paths
            .map(|path| {
                (path.clone(), quick_head(&path).map_or_else(|| read(&path).map(|run| Head::of(&run)), Ok))
            })
            .collect();
        let started = |head: &Result<Head>| head.as_ref().ok().map(|head| head.started);
        runs.sort_by(|a, b| (started(&b.1), &b.0).cmp(&(started(&a.1), &a.0)));
        Ok(runs)
    }
}

pub fn save(run: &Run, path: &Path) -> Result<()> {
    files::replace(path, render(run, Format::Json).as_bytes())
        .with_context(|| format!("the run was not saved to {}", path.display()))
}

pub fn read(path: &Path) -> Result<Run> {
    json::parse(&files::read_limited(File::open(path)?, LARGEST_RUN)?)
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
