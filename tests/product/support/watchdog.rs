use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

const LONGEST_TEST: Duration = Duration::from_secs(180);

thread_local! {
    /// Dropped when the test's thread ends.
    static ALIVE: Sender<()> = watch();
}

/// Ends the suite, naming the calling test, if that test hangs.
pub fn arm() {
    // The benchmarks run on the main thread, and take as long as they need.
    if std::thread::current().name() != Some("main") {
        ALIVE.with(|_| {});
    }
}

fn watch() -> Sender<()> {
    let (alive, ended) = mpsc::channel();
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    std::thread::spawn(move || {
        if ended.recv_timeout(LONGEST_TEST) == Err(RecvTimeoutError::Timeout) {
            // `eprintln` would be captured, and lost with the process.
            let _ = std::io::Write::write_all(
                &mut std::io::stderr(),
                format!("{test} hangs\n").as_bytes(),
            );
            std::process::exit(101);
        }
    });
    alive
}
