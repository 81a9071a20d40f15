//! The product from outside, in one binary so that it links once. Everything talks to loopback only.

mod add;
#[cfg(unix)]
mod agent_cli;
mod agents;
mod blame;
mod bug_report;
mod captures;
mod chance;
mod command_line;
mod conclusions;
mod config;
mod cost;
mod dashboard;
mod diff;
mod docs;
mod errors;
mod hostile;
mod import;
mod inspect;
mod log_file;
mod long_replies;
mod markdown;
mod mcp;
mod network;
mod pastes;
mod properties;
mod ranking;
mod real_traffic;
mod saved_runs;
mod screens;
mod secrets;
mod setup;
mod support;
#[cfg(unix)]
mod terminal;
mod untrusted_text;
mod verdicts;
#[cfg(unix)]
mod watch;
#[cfg(unix)]
mod watch_clients;
