//! A throw-away home, and the client's processes in it.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use super::START_TIME;
use crate::child::Child;
use crate::clients::{Launch, Places};
use crate::model::{Fault, Observation};
use crate::text::excerpt;

/// All that a client inherits: enough to find its interpreter, and on Windows its system.
const INHERITED: [&str; 4] = ["PATH", "SYSTEMROOT", "COMSPEC", "PATHEXT"];
/// Of each of its streams. Codex's list of models is the longest thing that we read.
const LARGEST_OUTPUT: u64 = 16 << 20;

pub struct Home {
    folder: TempDir,
    program: PathBuf,
    launch: &'static Launch,
}

#[derive(Default)]
pub struct Output {
    pub said: String,
    errors: String,
}

impl Output {
    /// Its last line of errors, or else all that it printed.
    pub fn last_words(&self) -> &str {
        let lines = || self.errors.lines().map(str::trim);
        // Codex follows its error with a count of tokens.
        let error = lines().rfind(|line| line.starts_with("ERROR"));
        error
            .or(lines().rfind(|line| !line.is_empty()))
            .unwrap_or(self.said.trim())
    }
}

impl Home {
    pub fn new(program: PathBuf, launch: &'static Launch) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("relaygrid-agent-")
            .tempdir()?;
        for name in ["work", "tmp"] {
            std::fs::create_dir(folder.path().join(name))?;
        }
        Ok(Self {
            folder,
            program,
            launch,
        })
    }

    /// Returns the client's version, and leaves it any list of models that it needs.
    pub async fn prepare(&self) -> Result<String, Observation> {
        let not_started = |error: io::Error| Fault::AgentNotStarted.observed(error.to_string());
        let printed = self.ask(&["--version".into()]).await.map_err(not_started)?;
        let mut words = printed.split_whitespace();
        let version = words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        if let Some(catalogue) = &self.launch.catalogue {
            let models = self.ask(&catalogue.arguments).await.map_err(not_started)?;
            let locked = catalogue.locked_down(&models);
            let locked = locked
                .ok_or(Fault::AgentNotLocked.observed("It did not print its list of models."))?;
            std::fs::write(self.folder.path().join(&catalogue.file), locked)
                .map_err(not_started)?;
        }
        Ok(excerpt(version.unwrap_or("of an unknown version"), 40).into())
    }

    async fn ask(&self, arguments: &[String]) -> io::Result<String> {
        let mut command = self.command();
        command.args(arguments);
        Ok(tokio::time::timeout(START_TIME, output(command))
            .await??
            .said)
    }

    pub async fn run_task(&self, places: Places<'_>) -> io::Result<Output> {
        let home = self.folder.path();
        let places = Places {
            home: &home.to_string_lossy(),
            ..places
        };
        for (name, text) in self.launch.files(places) {
            let path = home.join(name);
            std::fs::create_dir_all(path.parent().unwrap_or(home))?;
            std::fs::write(path, text)?;
        }
        let mut command = self.command();
        command
            .args(self.launch.arguments(places))
            .envs(self.launch.variables(places));
        output(command).await
    }

    fn command(&self) -> Command {
        let home = self.folder.path();
        let inherited = INHERITED
            .iter()
            .filter_map(|&name| Some((name, std::env::var_os(name)?)));
        let mut command = Command::new(&self.program);
        command
            .env_clear()
            .envs(inherited)
            .envs(["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"].map(|name| (name, home)))
            .envs(["TMPDIR", "TEMP", "TMP"].map(|name| (name, home.join("tmp"))))
            .current_dir(home.join("work"))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }
}

impl Drop for Home {
    /// A process that has just been killed can still finish making a file.
    fn drop(&mut self) {
        for _ in 0..10 {
            if std::fs::remove_dir_all(self.folder.path()).is_ok() {
                return;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

async fn output(command: Command) -> io::Result<Output> {
    let mut child = Child::spawn(command)?;
    let stdout = child.0.stdout().take().expect("piped");
    let stderr = child.0.stderr().take().expect("piped");
    // What it has started may hold its pipes open, so that is killed as soon as it has ended itself.
    let ending = async move { child.0.inner_mut().wait().await };
    let (said, errors, ended) = tokio::join!(text(stdout), text(stderr), ending);
    ended.map(|_| Output { said, errors })
}

async fn text(stream: impl AsyncRead + Unpin) -> String {
    let mut bytes = Vec::new();
    // What came before an error is all that there is to show.
    let _ = stream.take(LARGEST_OUTPUT).read_to_end(&mut bytes).await;
    String::from_utf8_lossy(&bytes).into_owned()
}
