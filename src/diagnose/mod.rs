//! Turns the bytes of a reply, or the text of an error, into findings. No I/O, so a live run,
//! `inspect` and `explain` share every line of judgement.

mod arguments;
mod calls;
mod catalogue;
pub mod clients;
mod errors;
mod judge;

pub use arguments::broken_at;
pub use catalogue::{Class, Entry, blame, catalogue, finding, weigh};
pub use errors::{ApiError, explain};
pub use judge::{Judgement, RequestFacts, judge};
