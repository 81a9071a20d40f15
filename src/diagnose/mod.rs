//! Turns the bytes of a reply, or the text of an error, into findings, and decides their blame. No
//! I/O, so a live run, `inspect` and `explain` share every line of judgement.

mod arguments;
pub mod blame;
mod calls;
mod catalogue;
mod effects;
mod errors;
mod judge;
mod leaks;
mod offence;
mod schema;
mod traffic;

pub use arguments::broken_at;
pub use catalogue::{Chance, Class, catalogue, finding, short_name, stops_check};
pub use effects::weigh;
pub use errors::{ApiError, explain, is_catalogued};
pub use judge::{Judgement, judge};
pub use offence::{offending_fields, right_form};
pub use traffic::{history_remark, judge_abandoned, judge_traffic};
