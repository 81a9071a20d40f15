//! All that the tests, the benchmarks and the fuzz targets reach inside. The modules themselves are
//! private, so that the compiler reports what nothing uses.

pub mod capture {
    pub use crate::capture::{Unreadable, read};
}

pub mod checks {
    pub use crate::checks::{CHECKS, Suite, find};
}

pub mod cli {
    pub use crate::cli::Cli;
}

pub mod clients {
    pub use crate::clients::{agent, profile};
}

pub mod config {
    pub use crate::config::paste::{Key, Pasted};
    pub use crate::config::{Config, Connection, EXAMPLE, Provider};
}

pub mod demo {
    pub use crate::demo::{Demo, Pace, Relay, Served, Simulator, relays};
}

pub mod diagnose {
    pub use crate::diagnose::{
        Class, catalogue, explain, is_catalogued, judge, judge_abandoned, judge_traffic,
    };
}

pub mod dialect {
    pub use crate::dialect::{deferred_in, read_request, stream};
}

pub mod engine {
    pub use crate::engine::{Plan, Reload, Session, first_url};
}

pub mod format {
    pub use crate::format::parse;
}

pub mod mcp {
    pub use crate::mcp::{Detail, target};
}

pub mod model {
    pub use crate::model::{
        Attempt, Blame, Capture, Cell, Change, Client, Dialect, Event, Exchange, Fault, Finding,
        Observation, Outcome, Reading, RequestFacts, Role, Row, RowId, Run, Status, Support,
        TRAFFIC, Traffic,
    };
}

pub mod redact {
    pub use crate::redact::{Redactor, Secrets, StreamMask};
}

pub mod report {
    pub use crate::report::autosave::Autosave;
    pub use crate::report::table::matrix;
    pub use crate::report::{Format, bug, markdown_of, render};
}

pub mod sse {
    pub use crate::sse::frames;
}

pub mod text {
    pub use crate::text::{Break, clip_start, fit, list, visible, width, wrap};
}

pub mod transport {
    pub use crate::transport::{Outgoing, Progress, Received, Reuse, Transport};
}

pub mod tui {
    pub use crate::tui::{App, Dashboard, Exit, key_reference};
}

pub mod verdict {
    pub use crate::verdict::{
        Best, Conclusion, Extent, Outlook, RowVerdict, Side, Sides, Verdicts,
    };
}

pub mod wording {
    pub use crate::wording::{conclusion, hint, measurements, rank_reason};
}
