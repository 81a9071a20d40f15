//! All that is known of each client, from the TOML file of its name: how it is set up, what it
//! sends, and which deviations it survives.
//!
//! Tolerances were measured against mock streams. The SDKs were driven through their accumulating
//! stream helpers, and one "breaks" if its Python or its JavaScript version does.

mod launch;
pub mod redirect;
pub mod setup;
mod shape;

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use serde::Deserialize;
use strum::VariantArray;

use crate::model::{Client, Code, Dialect, Support};

pub use launch::{Launch, Places};
pub use shape::{Outfit, Shape};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub name: String,
    pub version: String,
    pub dialects: Vec<Dialect>,
    /// How the base URL is set, with `{url}` for it.
    setting: String,
    /// Where the setting goes, if not in the environment.
    pub place: Option<String>,
    /// Whether the client adds the API version to the base URL itself.
    #[serde(default)]
    adds_version: bool,
    /// An agent CLI has one. An SDK sends whatever its user writes.
    shape: Option<Shape>,
    /// An agent CLI has this too.
    pub launch: Option<Launch>,
    /// What its `User-Agent` header holds.
    user_agent: Option<String>,
    /// Faults that it meets in any long session, whatever its tools are.
    #[serde(default)]
    pub everyday: Vec<Code>,
    tolerance: HashMap<Dialect, Tolerance>,
}

/// The codes of findings, by what they were seen to do to the client.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Tolerance {
    breaks: Vec<Code>,
    degraded: Vec<Code>,
    works: Vec<Code>,
}

pub fn profile(client: Client) -> &'static Profile {
    static PROFILES: LazyLock<BTreeMap<Client, Profile>> = LazyLock::new(|| {
        let parse = |client| toml::from_str(source(client)).expect("the tests parse every profile");
        Client::VARIANTS
            .iter()
            .map(|&client| (client, parse(client)))
            .collect()
    });
    &PROFILES[&client]
}

fn source(client: Client) -> &'static str {
    match client {
        Client::ClaudeCode => include_str!("claude-code.toml"),
        Client::Codex => include_str!("codex.toml"),
        Client::GeminiCli => include_str!("gemini-cli.toml"),
        Client::Opencode => include_str!("opencode.toml"),
        Client::OpenaiSdk => include_str!("openai-sdk.toml"),
        Client::AnthropicSdk => include_str!("anthropic-sdk.toml"),
        Client::VercelSdk => include_str!("vercel-sdk.toml"),
    }
}

pub fn speaking(dialect: Dialect) -> impl Iterator<Item = Client> {
    Client::VARIANTS
        .iter()
        .copied()
        .filter(move |&client| profile(client).speaks(dialect))
}

/// The agent CLI of a dialect.
pub fn agent(dialect: Dialect) -> Client {
    speaking(dialect)
        .find(|&client| profile(client).is_agent())
        .expect("each dialect has an agent CLI")
}

pub fn agent_shape(dialect: Dialect) -> &'static Shape {
    profile(agent(dialect))
        .shape
        .as_ref()
        .expect("an agent CLI has a shape")
}

pub fn agent_launch(dialect: Dialect) -> &'static Launch {
    let launch = profile(agent(dialect)).launch.as_ref();
    launch.expect("an agent CLI can be launched")
}

pub fn by_user_agent(header: &str) -> Option<Client> {
    let sends_it = |&client: &Client| {
        let own = profile(client).user_agent.as_deref();
        own.is_some_and(|own| header.contains(own))
    };
    Client::VARIANTS.iter().copied().find(sends_it)
}

/// The agent CLI that a command starts, by the name of its file.
pub fn by_program(program: &std::path::Path) -> Option<Client> {
    let name = program.file_stem()?;
    let has_name = |&client: &Client| {
        let launch = profile(client).launch.as_ref();
        launch.is_some_and(|launch| name.eq_ignore_ascii_case(&launch.program))
    };
    Client::VARIANTS.iter().copied().find(has_name)
}

impl Profile {
    pub fn is_agent(&self) -> bool {
        self.shape.is_some()
    }

    pub fn speaks(&self, dialect: Dialect) -> bool {
        self.dialects.contains(&dialect)
    }

    /// What a finding in a stream was seen to do to this client. None if that was not measured.
    pub fn measured(&self, dialect: Dialect, code: &Code) -> Option<Support> {
        let tolerance = self.tolerance.get(&dialect)?;
        let lists = [
            (&tolerance.breaks, Support::Breaks),
            (&tolerance.degraded, Support::Degraded),
            (&tolerance.works, Support::Works),
        ];
        lists
            .into_iter()
            .find(|(codes, _)| codes.contains(code))
            .map(|(_, support)| support)
    }

    /// Every code that its tolerances name.
    pub fn measured_codes(&self) -> impl Iterator<Item = &Code> {
        self.tolerance
            .values()
            .flat_map(|each| each.breaks.iter().chain(&each.degraded).chain(&each.works))
            .chain(&self.everyday)
    }

    /// A row's base URL in the form that this client wants, as in `ANTHROPIC_BASE_URL=https://host`.
    pub fn setting(&self, base_url: &str) -> String {
        self.setting.replace("{url}", self.own_form(base_url))
    }

    /// The same URL alone.
    pub fn own_form<'a>(&self, base_url: &'a str) -> &'a str {
        let mut url = base_url.trim_end_matches('/');
        if self.adds_version {
            url = url
                .strip_suffix("/v1")
                .or(url.strip_suffix("/v1beta"))
                .unwrap_or(url);
        }
        url
    }
}
