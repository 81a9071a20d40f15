//! The sentences that every interface uses. They are written here from types, and never read back.

mod controls;
mod findings;
mod ranking;
mod verdicts;

pub use controls::control;
pub use findings::*;
pub use ranking::*;
pub use verdicts::*;
