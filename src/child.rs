//! A child process that does not outlive us, and neither does anything that it starts.

use std::io;

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};

#[cfg(target_os = "linux")]
const SIGKILL: i32 = 9;

/// Kills the child and all that it started when dropped.
pub struct Child(pub Box<dyn ChildWrapper>);

impl Child {
    /// On Linux the child dies with the calling thread, so the runtime must keep its idle threads.
    pub fn spawn(command: tokio::process::Command) -> io::Result<Self> {
        let mut wrapped = CommandWrap::from(command);
        #[cfg(unix)]
        wrapped.wrap(process_wrap::tokio::ProcessSession);
        #[cfg(target_os = "linux")]
        wrapped
            .wrap(process_wrap::tokio::PropagateThreadDeath::new(SIGKILL).expect("a valid signal"));
        #[cfg(windows)]
        wrapped.wrap(process_wrap::tokio::JobObject);
        wrapped.wrap(KillOnDrop).spawn().map(Self)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // Fails only when they are gone already.
        let _ = self.0.start_kill();
    }
}
