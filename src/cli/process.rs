//! The process's runtime, signals and panics.

use std::time::Duration;

use anyhow::Result;
use tokio::runtime::Builder;

use super::output::tell;

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut builder = Builder::new_multi_thread();
    #[cfg(target_os = "linux")]
    if super::output::can_draw() {
        give_way_to_keys(&mut builder);
    }
    let runtime = builder.enable_all().build()?;
    let outcome = runtime.block_on(work);
    // Dropping the tasks kills the MCP servers. One that is busy is not waited for long.
    runtime.shutdown_timeout(Duration::from_millis(500));
    outcome
}

/// Keeps a busy run from delaying the screen. Only Linux sets a niceness for each thread.
#[cfg(target_os = "linux")]
fn give_way_to_keys(builder: &mut Builder) {
    const NICENESS: i32 = 10;

    // These threads would otherwise inherit it from the worker that first needs them.
    std::sync::LazyLock::force(&crate::child::STARTER);
    std::sync::LazyLock::force(&crate::transport::SOCKETS);
    // Where it is refused, keys are only a little slower.
    builder.on_thread_start(|| _ = rustix::process::setpriority_process(None, NICENESS));
}

/// Listens from the moment it is called, and ends when the process is asked to stop.
#[cfg(unix)]
pub fn interruption() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let kinds = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
        SignalKind::quit(),
    ];
    let mut signals = kinds
        .into_iter()
        .map(signal)
        .collect::<Result<Vec<_>, _>>()?;
    Ok(async move {
        _ = futures_util::future::select_all(
            signals.iter_mut().map(|signal| Box::pin(signal.recv())),
        )
        .await
    })
}

#[cfg(windows)]
pub fn interruption() -> Result<impl Future<Output = ()>> {
    let mut ctrl_c = tokio::signal::windows::ctrl_c()?;
    let mut close = tokio::signal::windows::ctrl_close()?;
    Ok(async move {
        _ = futures_util::future::select(Box::pin(ctrl_c.recv()), Box::pin(close.recv())).await
    })
}

/// A formatted panic message may quote a key, so only fixed ones are shown. A panic in a task ends
/// only its own cell, which says so.
pub fn report_panics_without_their_data() {
    std::panic::set_hook(Box::new(|panic| {
        if std::thread::current().name() == Some("main") {
            crate::tui::restore_terminal();
        }
        let place = panic
            .location()
            .map(ToString::to_string)
            .unwrap_or_default();
        let message = panic
            .payload()
            .downcast_ref::<&str>()
            .unwrap_or(&"details are withheld, since they may hold a key");
        log::error!("a bug at {place}: {message}");
        tell(&format!("relaygrid: a bug at {place}: {message}"));
        if !log::log_enabled!(log::Level::Error) {
            tell("To report it, run the command again with --log FILE, and attach that file.");
        }
    }));
}
