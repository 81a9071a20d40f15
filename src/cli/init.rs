//! `relaygrid init`.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::Exit;
use super::output::print;
use crate::{config, files};

pub fn run(path: &Path) -> Result<Exit> {
    match files::create(path, config::EXAMPLE.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{} exists already, and is left as it is", path.display())
        }
        created => created.with_context(|| format!("cannot create {}", path.display()))?,
    }
    print(&format!(
        "Created {}\nPut your relays in it, then run relaygrid.\n",
        path.display()
    ))
    .map(|()| Exit::Fine)
}
