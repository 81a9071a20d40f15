//! Starts a server as a child process, and listens in on its three streams.

use std::process::Stdio;
use std::sync::Mutex;
use std::time::Duration;

use rmcp::model::ProtocolVersion;
use rmcp::service::ClientLifecycleMode;
use secrecy::ExposeSecret;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::{Listing, Log, MOST_BYTES, any_revision, list_tools};
use crate::child::Child;
use crate::config::Command;
use crate::model::{Fault, Observation};
use crate::text::excerpt;

/// All that a child inherits, so that no key reaches it under any name.
const INHERITED: &str = "PATH HOME USER LOGNAME SHELL TERM LANG LC_ALL TMPDIR TZ \
    XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS \
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY APPDATA LOCALAPPDATA HOMEDRIVE HOMEPATH USERNAME USERPROFILE \
    SYSTEMDRIVE SYSTEMROOT COMSPEC PATHEXT PROGRAMFILES PROCESSOR_ARCHITECTURE TEMP TMP";
/// The protocol's error code.
const UNSUPPORTED_REVISION: &str = "-32022";
const MOST_LINES: usize = 100_000;

/// How long a server that has closed its output gets to finish its last words.
const LAST_WORDS: Duration = Duration::from_millis(300);

pub async fn list(command: &Command, log: &Log<'_>) -> Result<Listing, Observation> {
    let failure = match converse(spawn(command, log)?, any_revision(), log).await {
        Err(failure) => failure,
        listing => return listing,
    };
    // Servers on older SDKs exit on a first request that they do not know. A newer one that is slow to
    // start reads our discovery late, and then refuses the handshake that we had fallen back to.
    let is_mixed_up = failure.detail.contains(UNSUPPORTED_REVISION);
    if failure.fault != Fault::McpExited && !is_mixed_up {
        return Err(failure);
    }
    log.line("note  ", "starting again, with the older handshake only");
    match converse(spawn(command, log)?, ClientLifecycleMode::Initialize, log).await {
        Err(failure) if failure.detail.contains(UNSUPPORTED_REVISION) => {
            log.line("note  ", "starting again, with discovery only");
            let mode = ClientLifecycleMode::Discover {
                preferred_versions: vec![ProtocolVersion::LATEST],
            };
            converse(spawn(command, log)?, mode, log).await
        }
        outcome => outcome,
    }
}

fn spawn(command: &Command, log: &Log) -> Result<Child, Observation> {
    let Command {
        program,
        args,
        env,
        cwd,
    } = command;
    let not_started = |error: &dyn std::error::Error| {
        Fault::McpCommandNotFound.observed(format!("{}: {error}", log.program))
    };
    let folder = std::path::absolute(cwd.as_deref().unwrap_or(".".as_ref()))
        .map_err(|error| not_started(&error))?;
    if !folder.is_dir() {
        return Err(Fault::McpCommandNotFound
            .observed(format!("Its cwd, {}, is no directory.", folder.display())));
    }
    let own_path = env
        .iter()
        .rfind(|(name, _)| is_path_variable(name))
        .map(|(_, path)| path.expose_secret().into());
    // Unlike the system's own search, this finds `npx.cmd` on Windows.
    let program = which::which_in(program, own_path.or(std::env::var_os("PATH")), &folder);
    let is_inherited = |name: &std::ffi::OsStr| {
        INHERITED
            .split(' ')
            .any(|kept| name.eq_ignore_ascii_case(kept))
    };
    let mut command = tokio::process::Command::new(program.map_err(|error| not_started(&error))?);
    command
        .args(args)
        .current_dir(&folder)
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| is_inherited(name)))
        .envs(
            env.iter()
                .map(|(name, value)| (name, value.expose_secret())),
        )
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    Child::spawn(command).map_err(|error| not_started(&error))
}

/// Windows ignores the case of a variable's name, and itself writes `Path`.
fn is_path_variable(name: &str) -> bool {
    name == "PATH" || (cfg!(windows) && name.eq_ignore_ascii_case("PATH"))
}

/// Stands between the client library and the child, so that every line is kept as evidence and
/// noise on standard output is held back.
async fn converse(
    mut child: Child,
    mode: ClientLifecycleMode,
    log: &Log<'_>,
) -> Result<Listing, Observation> {
    let stdin = child.0.stdin().take().expect("piped");
    let stdout = child.0.stdout().take().expect("piped");
    let stderr = child.0.stderr().take().expect("piped");
    let (client_end, our_end) = tokio::io::duplex(64 << 10);
    let (from_client, to_client) = tokio::io::split(our_end);

    let last_error = Mutex::new(String::new());
    let requests = pump(from_client, stdin, |line| {
        log.line("sent  ", line);
        true
    });
    let replies = pump(stdout, to_client, |line| {
        let is_message = line.contains("\"jsonrpc\"")
            && serde_json::from_str::<serde::de::IgnoredAny>(line).is_ok();
        if is_message && line.contains("\"inputSchema\"") {
            log.result(line);
        } else {
            log.line("stdout", line);
        }
        if !is_message && !line.trim().is_empty() {
            log.remark(
                Fault::McpStdoutNoise
                    .observed(format!("It printed: {}", excerpt(line.trim(), 200))),
            );
        }
        is_message
    });
    let errors = pump(stderr, tokio::io::sink(), |line| {
        log.line("stderr", line);
        if !line.trim().is_empty() {
            *last_error.lock().expect("no holder panics") =
                format!(" Its last error line: {}", excerpt(line.trim(), 300));
        }
        false
    });
    tokio::pin!(errors, requests, replies);
    let listing = list_tools(client_end, mode);
    tokio::pin!(listing);
    let mut errors_open = true;
    let mut requests_open = true;
    loop {
        tokio::select! {
            biased;
            listing = &mut listing => return listing,
            ended = &mut errors, if errors_open => errors_open = ended.map(|()| false)?,
            _ = &mut requests, if requests_open => requests_open = false,
            ended = &mut replies => break ended?,
        }
    }

    // The last reply may still be on its way through the client.
    let last_words = async {
        let _ = if errors_open { errors.await } else { Ok(()) };
        child.0.wait().await
    };
    let (listing, exit) = tokio::join!(
        tokio::time::timeout(LAST_WORDS, listing),
        tokio::time::timeout(LAST_WORDS, last_words)
    );
    if let Ok(Ok(listing)) = listing {
        return Ok(listing);
    }
    let how = exit
        .ok()
        .and_then(Result::ok)
        .map_or("It closed its output.".into(), |status| {
            format!("It ended with {status}.")
        });
    Err(Fault::McpExited.observed(how + &last_error.lock().expect("no holder panics")))
}

/// Copies the lines that `keep` approves, until the source ends or sends too much.
async fn pump(
    source: impl AsyncRead + Unpin,
    mut sink: impl AsyncWrite + Unpin,
    keep: impl Fn(&str) -> bool,
) -> Result<(), Observation> {
    let mut source = BufReader::new(source.take(MOST_BYTES as u64));
    let mut line = Vec::new();
    for _ in 0..MOST_LINES {
        line.clear();
        let read = source.read_until(b'\n', &mut line).await.unwrap_or(0);
        if source.get_ref().limit() == 0 {
            return Err(Fault::McpFlood.observed("It wrote more than 16 MiB."));
        }
        if read == 0
            || (keep(&String::from_utf8_lossy(&line)) && sink.write_all(&line).await.is_err())
        {
            return Ok(());
        }
    }
    Err(Fault::McpFlood.observed(format!("It wrote more than {MOST_LINES} lines.")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_windows_has_other_spellings_of_path() {
        assert!(is_path_variable("PATH") && !is_path_variable("PATHEXT"));
        assert_eq!(is_path_variable("Path"), cfg!(windows));
    }
}
