//! Runs the user's command with the terminal as its own, and stands by until it ends.

use std::ffi::OsStr;
use std::process::ExitStatus;

use anyhow::{Context, Result};
use tokio::process::{Child, Command};

use crate::clients::redirect::Invocation;

/// Returns the command's exit code, as a shell would give it.
pub async fn run(program: &OsStr, invocation: Invocation) -> Result<u8> {
    let not_started = || format!("cannot start {}", program.display());
    // Unlike the system's own search, this finds `claude.cmd` on Windows.
    let path = which::which(program).with_context(not_started)?;
    let mut signals = Signals::listen()?;
    // It stays in our process group, so the terminal is shared with no handing over, and none back.
    let mut command = Command::new(path);
    command
        .args(&invocation.arguments)
        .envs(invocation.variables.iter().cloned())
        .kill_on_drop(true);
    let mut child = command.spawn().with_context(not_started)?;
    loop {
        tokio::select! {
            status = child.wait() => return Ok(code(status?)),
            signal = signals.next() => pass_on(signal, &child),
        }
    }
}

#[cfg(unix)]
use unix::{Signals, code, pass_on};
#[cfg(windows)]
use windows::{Signals, code, pass_on};

#[cfg(unix)]
mod unix {
    use std::os::unix::process::ExitStatusExt;

    use futures_util::future::select_all;
    use rustix::process::{
        Pid, Signal, WaitId, WaitIdOptions, getpgrp, getpid, kill_process, waitid,
    };
    use tokio::signal::unix::{self, SignalKind};

    use super::{Child, ExitStatus, Result};

    const HEARD: [Signal; 5] = [
        Signal::INT,
        Signal::QUIT,
        Signal::TERM,
        Signal::HUP,
        Signal::CHILD,
    ];

    pub struct Signals(Vec<unix::Signal>);

    impl Signals {
        pub fn listen() -> Result<Self> {
            let listeners = HEARD
                .iter()
                .map(|signal| unix::signal(SignalKind::from_raw(signal.as_raw())));
            Ok(Self(listeners.collect::<Result<_, _>>()?))
        }

        pub async fn next(&mut self) -> Signal {
            let (_, place, _) =
                select_all(self.0.iter_mut().map(|each| Box::pin(each.recv()))).await;
            HEARD[place]
        }
    }

    /// A signal that cannot be sent is for a command that has ended.
    pub fn pass_on(signal: Signal, child: &Child) {
        let Some(pid) = child.id().and_then(|id| Pid::from_raw(id as i32)) else {
            return;
        };
        match signal {
            // A client in raw mode reads Ctrl-Z itself and stops alone, while the shell waits for us.
            Signal::CHILD if has_terminal() && is_stopped(pid) => {
                crate::transport::clock::stand_still(|| _ = kill_process(getpid(), Signal::STOP));
                let _ = kill_process(pid, Signal::CONT);
            }
            Signal::CHILD => {}
            // The terminal has sent these to the command already.
            Signal::INT | Signal::QUIT if has_terminal() => {}
            _ => _ = kill_process(pid, signal),
        }
    }

    fn is_stopped(pid: Pid) -> bool {
        let status = waitid(
            WaitId::Pid(pid),
            WaitIdOptions::STOPPED | WaitIdOptions::NOHANG,
        );
        status.is_ok_and(|status| status.is_some())
    }

    fn has_terminal() -> bool {
        let terminal = std::fs::File::open("/dev/tty");
        terminal.is_ok_and(|terminal| rustix::termios::tcgetpgrp(terminal) == Ok(getpgrp()))
    }

    pub fn code(status: ExitStatus) -> u8 {
        status
            .code()
            .or(status.signal().map(|signal| 128 + signal))
            .unwrap_or(1) as u8
    }
}

#[cfg(windows)]
mod windows {
    use super::{Child, ExitStatus, Result};

    /// The console gives Ctrl-C to the command too. Listening keeps it from ending us.
    pub struct Signals(tokio::signal::windows::CtrlC);

    impl Signals {
        pub fn listen() -> Result<Self> {
            Ok(Self(tokio::signal::windows::ctrl_c()?))
        }

        pub async fn next(&mut self) {
            self.0.recv().await;
        }
    }

    pub fn pass_on((): (), _: &Child) {}

    pub fn code(status: ExitStatus) -> u8 {
        status
            .code()
            .and_then(|code| code.try_into().ok())
            .unwrap_or(1)
    }
}
