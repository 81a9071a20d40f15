//! Runs checks against relays. A [`Scheduler`] starts tasks, and applies their events to a `Run`.

mod agent;
pub mod discovery;
mod endpoint;
mod evidence;
mod hearing;
mod limiter;
mod logging;
mod plan;
mod recorder;
mod reload;
mod retry;
mod scheduler;
mod sender;
mod servers;
mod session;
mod shared;
mod tasks;
mod vitals;
mod watch;

pub use endpoint::first_url;
pub use plan::{MOST_REPEATS, Plan};
pub use reload::Reload;
pub use scheduler::Scheduler;
pub use session::Session;
pub use watch::{Watch, WatchedRelay, Watching};
