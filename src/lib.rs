//! The `relaygrid` command. It is no library for other programs.
//!
//! A module imports only from the groups below its own; `docs/architecture.md` has the map.

#[doc(hidden)]
pub mod testing;

pub use cli::main;

mod cli;

mod tui;

mod engine;
mod report;

mod format;

mod wording;

mod verdict;

mod capture;
mod checks;
mod mcp;
mod proxy;

mod demo;
mod diagnose;
mod transport;

mod clients;
mod config;
mod dialect;

mod child;
mod files;
mod json;
mod model;
mod redact;
mod sse;
mod text;
