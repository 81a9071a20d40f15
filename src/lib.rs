pub mod diagnose;
pub mod dialect;
pub mod model;
pub mod redact;
pub mod sse;
pub mod text;
