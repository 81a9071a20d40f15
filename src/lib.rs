//! The library behind the `relaygrid` command. Its interface serves that command and its tests, and
//! may change in any release.
//!
//! A module imports only from the groups below its own; `docs/architecture.md` has the map.

pub mod cli;

pub mod tui;

pub mod engine;
pub mod report;

pub mod format;

pub mod wording;

pub mod verdict;

pub mod capture;
pub mod checks;
pub mod mcp;
pub mod proxy;

pub mod demo;
pub mod diagnose;
pub mod transport;

pub mod clients;
pub mod config;
pub mod dialect;

pub mod child;
pub mod files;
pub mod json;
pub mod model;
pub mod redact;
pub mod sse;
pub mod text;
