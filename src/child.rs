//! A child process that does not outlive us, and neither does anything that it starts.

use std::io;
use std::sync::{LazyLock, mpsc};

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};

type Start = Box<dyn FnOnce() + Send>;

/// Starts every child. On Linux a child dies with the thread that started it, and takes its niceness.
pub static STARTER: LazyLock<mpsc::Sender<Start>> = LazyLock::new(|| {
    let (sender, starts) = mpsc::channel::<Start>();
    std::thread::spawn(move || {
        for start in starts {
            start();
        }
    });
    sender
});

/// Kills the child and all that it started when dropped.
pub struct Child(pub Box<dyn ChildWrapper>);

impl Child {
    pub fn spawn(command: tokio::process::Command) -> io::Result<Self> {
        let runtime = tokio::runtime::Handle::current();
        let (sender, started) = mpsc::channel();
        let start = move || {
            let _context = runtime.enter();
            sender
                .send(Self::spawn_here(command))
                .expect("the caller waits");
        };
        STARTER
            .send(Box::new(start))
            .expect("the starter never ends");
        started.recv().map_err(io::Error::other)?
    }

    fn spawn_here(command: tokio::process::Command) -> io::Result<Self> {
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
