use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// An empty home and working directory for the real binary.
pub struct Home {
    folder: TempDir,
    pub variables: Vec<(&'static str, String)>,
}

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|error| panic!("{error}: {}{}", self.out, self.err))
    }
}

impl Home {
    pub const BINARY: &str = env!("CARGO_BIN_EXE_relaygrid");

    pub fn new() -> Self {
        super::watchdog::arm();
        Self {
            folder: TempDir::new().unwrap(),
            variables: Vec::new(),
        }
    }

    pub fn with_config(config: &str) -> Self {
        let home = Self::new();
        home.write("c.toml", config);
        home
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// Puts a shell script on a PATH that holds nothing else, so that no real client can be found.
    #[cfg(unix)]
    pub fn stand_in(&mut self, program: &str, script: &str) {
        let path = std::env::var("PATH").unwrap();
        self.write("script", format!("#!/bin/sh\nPATH='{path}'\n{script}\n"));
        std::fs::create_dir_all(self.path("bin")).unwrap();
        // Linux runs no file that is open for writing, as ours may be in another test's fork.
        let mut install = self.command("/usr/bin/install");
        install.args(["script", &format!("bin/{program}")]);
        assert!(install.status().unwrap().success());
        let folder = self.path("bin").display().to_string();
        self.variables.push(("PATH", folder));
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn environment(&self) -> Vec<(OsString, OsString)> {
        let kept = std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "SYSTEMROOT");
        let own = self
            .variables
            .iter()
            .map(|(name, value)| (name.into(), value.into()));
        let homes = ["HOME", "USERPROFILE", "APPDATA"];
        let homes = homes.map(|name| (name.into(), self.folder.path().into()));
        kept.chain(homes).chain(own).collect()
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(self.environment())
            .current_dir(self.folder.path());
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// The arguments are split at spaces.
    pub fn run(&self, arguments: &str) -> Ran {
        self.pipe(arguments, "")
    }

    pub fn pipe(&self, arguments: &str, input: impl AsRef<[u8]>) -> Ran {
        let mut child = self
            .command(Self::BINARY)
            .args(arguments.split_whitespace())
            .spawn()
            .unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(input.as_ref())
            .unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran {
            code: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    pub fn saved_runs(&self) -> Vec<String> {
        let listing = self.run("history --format json").json();
        listing["runs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|run| run["path"].as_str().unwrap().into())
            .collect()
    }
}
