//! Saved runs, one file each, in the user's data directory. Nothing here deletes one.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::Format;
use crate::files;
use crate::format::{self, Head, SCHEMA_VERSION};
use crate::model::Run;

/// For a file that does not begin as a saved run does. One that does may have any size.
const LARGEST_OTHER_FILE: u64 = 1 << 30;
const MOST_RECENT_RUNS: usize = 30;
const MOST_RECENT_BYTES: u64 = 128 << 20;
const TIME_IN_NAME: &str = "%Y%m%d-%H%M%S";

pub struct Saved {
    pub path: PathBuf,
    /// Or what is wrong with the file.
    pub head: Result<Head>,
}

fn folder() -> Result<PathBuf> {
    Ok(crate::config::folders()
        .context("there is no home directory")?
        .data
        .join("runs"))
}

pub(super) fn write(run: &Run, tag: u32) -> Result<PathBuf> {
    let path = folder()?.join(format!(
        "{}-{tag:08x}.json",
        run.started.strftime(TIME_IN_NAME)
    ));
    files::replace(&path, |file| super::write(run, Format::Json, file))
        .with_context(|| format!("the run was not saved to {}", path.display()))?;
    Ok(path)
}

/// Every saved file, newest first, damaged or not.
pub fn list() -> Result<Vec<Saved>> {
    let folder = folder()?;
    let entries = match fs::read_dir(&folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot read {}", folder.display()))?,
    };
    let mut runs = Vec::new();
    for path in entries.flatten().map(|entry| entry.path()) {
        if path.extension().is_some_and(|end| end == "json") {
            let head =
                whole_file_head(&path).map_or_else(|| read(&path).map(|run| Head::of(&run)), Ok);
            runs.push(Saved { path, head });
        }
    }
    runs.sort_by_cached_key(|saved| std::cmp::Reverse(saved.started()));
    Ok(runs)
}

/// The few runs of the same kind before this time, newest first. Each is read only when it is reached,
/// and none that is damaged stops the rest.
pub fn earlier_than(started: Timestamp, simulated: bool) -> impl Iterator<Item = Run> {
    let mut bytes = 0;
    let is_earlier = move |head: &Head| head.started < started && head.simulated == simulated;
    let saved = list().unwrap_or_default().into_iter();
    saved
        .filter(move |saved| saved.head.as_ref().is_ok_and(is_earlier))
        .take(MOST_RECENT_RUNS)
        .take_while(move |saved| {
            let has_room = bytes < MOST_RECENT_BYTES;
            bytes += saved.path.metadata().map_or(0, |file| file.len());
            has_room
        })
        .filter_map(|saved| read(&saved.path).ok())
}

impl Saved {
    /// Of a damaged file, the latest time that what is left of it allows.
    fn started(&self) -> Option<Timestamp> {
        if let Ok(head) = &self.head {
            return Some(head.started);
        }
        let by_head = || Some(head(&mut File::open(&self.path).ok()?)?.started);
        let by_name = || {
            let stamp = self
                .path
                .file_name()?
                .to_str()?
                .get(.."20270101-120000".len())?;
            let time =
                jiff::fmt::strtime::parse(format!("{TIME_IN_NAME}%z"), format!("{stamp}+0000"))
                    .ok()?;
            time.to_timestamp()
                .ok()?
                .checked_add(Duration::from_millis(999))
                .ok()
        };
        let by_last_write = || self.path.metadata().ok()?.modified().ok()?.try_into().ok();
        by_head().or_else(by_name).or_else(by_last_write)
    }
}

pub fn read(path: &Path) -> Result<Run> {
    let is_large = path.metadata()?.len() > LARGEST_OTHER_FILE;
    if is_large && whole_file_head(path).is_some() {
        return format::parse(&fs::read(path)?);
    }
    format::parse(&files::read_file(File::open(path)?, LARGEST_OTHER_FILE)?)
}

/// The head of a file that begins and ends as we write it, without reading its evidence.
fn whole_file_head(path: &Path) -> Option<Head> {
    let mut file = File::open(path).ok()?;
    let head = head(&mut file).filter(|head| head.schema_version <= SCHEMA_VERSION)?;
    let mut end = [0; 3];
    file.seek(SeekFrom::End(-3))
        .and_then(|_| file.read_exact(&mut end))
        .ok()?;
    (&end == b"\n}\n").then_some(head)
}

fn head(file: &mut File) -> Option<Head> {
    let mut start = [0; 512];
    let read = file.read(&mut start).ok()?;
    format::read_head(&start[..read])
}
