//! Simulated relays on loopback, for the demo, the tests and the benchmarks. They share no code with
//! `dialect`, or one mistake would pass on both sides.

mod mcp;
mod relays;
mod render;
mod request;
mod scripted_model;
mod server;
mod simulator;
mod vendor;

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::model::Dialect;

pub use relays::{Relay, relays};
pub use server::{Demo, Pace};
pub use simulator::{Served, Simulator};

pub const MODEL: &str = "simulated-model";

/// The relays whose fault shows only in a shape that Codex keeps for a model that it knows by name.
const CODEX_MODELS: [(&str, &[&str]); 2] = [
    (
        "gpt-5.5-simulated",
        &[
            "skips-custom-tools",
            "apply-patch-only",
            "skips-tool-search",
            "skips-found-tools",
            "search-as-function",
            "searches-twice",
            "empties-searches",
            "wraps-custom-input",
            "empties-custom-input",
            "misplaces-custom-calls",
            "skips-custom-output",
        ],
    ),
    ("gpt-6-astra-simulated", &["skips-additional-tools"]),
];

/// What `relaygrid demo` shows.
const LINE_UP: [(&str, &[Dialect]); 10] = [
    ("sound", relays::ALL),
    ("merges-calls", &[Dialect::Chat]),
    ("drops-results", &[Dialect::Chat]),
    ("rewrites-ids", &[Dialect::Messages]),
    ("loses-fragment", &[Dialect::Messages]),
    ("first-call-only", &[Dialect::Chat]),
    ("no-message-stop", &[Dialect::Messages]),
    ("never-completes", &[Dialect::Responses]),
    ("forgetful-model", &[Dialect::Chat]),
    ("empty-wallet", &[Dialect::Chat]),
];

impl Demo {
    pub fn url(&self, relay: &str) -> String {
        format!("http://{}/{relay}", self.address)
    }

    /// A `[[provider]]` for a relay under any name. Each name has a key, and so a concurrency limit, of its own.
    pub fn provider(&self, name: &str, relay: &str, dialects: &[Dialect]) -> String {
        let mut key = DefaultHasher::new();
        name.hash(&mut key);
        let dialects: Vec<_> = dialects.iter().map(Dialect::to_string).collect();
        let dialects = if let [only] = &dialects[..] {
            format!("{only:?}")
        } else {
            format!("{dialects:?}")
        };
        let known = CODEX_MODELS
            .iter()
            .find(|(_, relays)| relays.contains(&relay));
        let model = known.map_or(MODEL, |(model, _)| model);
        format!(
            "[[provider]]\nname = {name:?}\nbase_url = \"{}/v1\"\nmodel = \"{model}\"\ndialect = {dialects}\napi_key = \"sk-{:016x}\"\n",
            self.url(relay),
            key.finish()
        )
    }

    /// The config of the line-up, or of every relay.
    pub fn config(&self, every_relay: bool) -> String {
        let mut config = String::from(
            "# Simulated relays. They accept any key and any model name.\n\n[defaults]\nconcurrency = 12\n",
        );
        let every = relays().map(|relay| (relay.name, relay.dialects)).collect();
        for (name, dialects) in if every_relay { every } else { LINE_UP.to_vec() } {
            let about = relays()
                .find(|relay| relay.name == name)
                .map_or("", |relay| relay.about);
            write!(
                config,
                "\n# {about}\n{}",
                self.provider(name, name, dialects)
            )
            .expect("a String accepts every write");
        }
        config
            + &format!(
                "\n[[mcp_server]]\nname = \"notes\"\nurl = \"{}\"\n",
                self.url("mcp")
            )
    }
}
