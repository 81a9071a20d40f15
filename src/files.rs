//! Reading with a limit, and writing without losing anything.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// Claude Code keeps each project's history in `.claude.json` too.
const LARGEST_JSON: u64 = 128 << 20;

/// Refuses a file that is too large without reading it.
pub fn read_file(file: fs::File, limit: u64) -> io::Result<Vec<u8>> {
    within(file.metadata()?.len(), limit)?;
    read_limited(file, limit)
}

/// Another tool's settings, in which editors allow comments and trailing commas.
pub fn read_json(path: &Path) -> anyhow::Result<serde_json::Value> {
    let bytes = read_file(fs::File::open(path)?, LARGEST_JSON)?;
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    Ok(serde_json_lenient::from_slice(json)?)
}

pub fn read_limited(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes)?;
    within(bytes.len() as u64, limit).map(|()| bytes)
}

fn within(size: u64, limit: u64) -> io::Result<()> {
    if size <= limit {
        return Ok(());
    }
    let limit = match limit >> 20 {
        0 => format!("{} KiB", limit >> 10),
        mebibytes => format!("{mebibytes} MiB"),
    };
    Err(io::Error::other(format!("it is over the limit of {limit}")))
}

/// Makes a file that is readable by its owner only, unless one exists.
pub fn create(path: &Path, contents: &[u8]) -> io::Result<()> {
    staged(path.parent().unwrap_or(Path::new("")), |file| {
        file.write_all(contents)
    })?
    .persist_noclobber(path)?;
    Ok(())
}

/// Replaces the file in one step, readable by its owner only. A symbolic link is kept.
pub fn replace(path: &Path, fill: impl FnOnce(&mut fs::File) -> io::Result<()>) -> io::Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    staged(path.parent().unwrap_or(Path::new("")), fill)?.persist(path)?;
    Ok(())
}

/// Writes a file that the user named. An earlier one keeps its permissions, and stays whole until
/// the new one is.
pub fn write_output(path: &Path, fill: impl Fn(&mut fs::File) -> io::Result<()>) -> io::Result<()> {
    let is_device = path.starts_with("/dev/fd") || path.parent() == Some(Path::new("/dev"));
    if is_device || !path.is_file() {
        return fill(&mut fs::File::create(path)?);
    }
    let permissions = fs::OpenOptions::new()
        .append(true)
        .open(path)?
        .metadata()?
        .permissions();
    let replaced = replace(path, |file| {
        file.set_permissions(permissions).and_then(|()| fill(file))
    });
    match replaced.as_ref().map_err(io::Error::kind) {
        // A file that is mounted alone, or stands in a directory that is not ours, can only be overwritten.
        Err(
            io::ErrorKind::PermissionDenied
            | io::ErrorKind::ResourceBusy
            | io::ErrorKind::ReadOnlyFilesystem,
        ) => fill(&mut fs::File::create(path)?),
        _ => replaced,
    }
}

/// Writes `<stem>.md` in `folder`, or `<stem>-2.md` and so on if that exists.
pub fn create_markdown(folder: &Path, stem: &str, contents: &str) -> io::Result<PathBuf> {
    let mut file = staged(folder, |file| file.write_all(contents.as_bytes()))?;
    let mut path = folder.join(format!("{stem}.md"));
    for number in 2.. {
        match file.persist_noclobber(&path) {
            Ok(_) => break,
            Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => file = taken.file,
            Err(failed) => return Err(failed.error),
        }
        path = folder.join(format!("{stem}-{number}.md"));
    }
    Ok(path)
}

fn staged(
    folder: &Path,
    fill: impl FnOnce(&mut fs::File) -> io::Result<()>,
) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    fill(file.as_file_mut())?;
    file.as_file().sync_all()?;
    Ok(file)
}
