//! A child process that does not outlive us, and neither does anything that it starts.

use std::io;

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};

/// Kills the child and all that it started when dropped.
pub struct Child(pub Box<dyn ChildWrapper>);

impl Child {
    /// On Linux the child dies with the calling thread, so the runtime must keep its idle threads.
    pub fn spawn(command: tokio::process::Command) -> io::Result<Self> {
        let mut wrapped = CommandWrap::from(command);
        #[cfg(unix)]
        wrapped.wrap(process_wrap::tokio::ProcessSession);
        #[cfg(target_os = "linux")]
        die_with_this_thread(wrapped.command_mut());
        #[cfg(windows)]
        wrapped.wrap(process_wrap::tokio::JobObject);
        wrapped.wrap(KillOnDrop).spawn().map(Self)
    }
}

/// Holds even when we are killed. process-wrap's own way needs glibc 2.30, which a wheel cannot assume.
#[cfg(target_os = "linux")]
fn die_with_this_thread(command: &mut tokio::process::Command) {
    use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};

    let parent = getpid();
    let ask_for_signal = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // None comes for a parent that has died already.
        if getppid() != Some(parent) {
            return Err(rustix::io::Errno::CANCELED.into());
        }
        Ok(())
    };
    // SAFETY: between fork and exec it makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(ask_for_signal) };
}

impl Drop for Child {
    fn drop(&mut self) {
        // Fails only when they are gone already.
        let _ = self.0.start_kill();
    }
}
