//! Version 1 of the format. The comments on its fields are the schema's descriptions.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::mirrors::{Blame, Client, Dialect, Outlook, Role, Side, Status, Support};

/// A relaygrid report or saved run.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Report"))]
pub struct Report<Rows> {
    #[cfg_attr(test, schemars(extend("const" = 1)))]
    pub schema_version: u64,
    #[cfg_attr(test, schemars(with = "String", extend("format" = "date-time")))]
    pub started: Timestamp,
    pub simulated: bool,
    pub summary: Summary,
    pub providers: Rows,
    pub mcp_servers: Vec<Server>,
    #[serde(skip_deserializing)]
    pub side_at_fault: Option<Side>,
    /// The clients that the ranks are for, if any were chosen.
    #[serde(
        default,
        skip_serializing_if = "Vec::is_empty",
        deserialize_with = "known_items"
    )]
    pub ranked_for: Vec<Client>,
}

/// Rows by their status.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Summary {
    pub rows: usize,
    pub pass: usize,
    pub warn: usize,
    pub fail: usize,
    pub inconclusive: usize,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub skipped: usize,
    pub requests: usize,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Row {
    pub name: String,
    pub model: String,
    pub dialect: Dialect,
    pub base_url: String,
    pub key_env: Option<String>,
    /// The worst of its cells.
    #[serde(skip_deserializing)]
    pub status: Option<Status>,
    /// 1 is the best. No two rows share a rank: those that tie keep the config's order.
    #[serde(skip_deserializing)]
    pub rank: usize,
    #[serde(skip_deserializing, default = "pending")]
    pub mcp_tools: Outlook,
    #[serde(skip_deserializing)]
    pub conclusion: String,
    #[serde(skip_deserializing)]
    pub clients: BTreeMap<Client, Support>,
    /// The code of the finding that decides a client.
    #[serde(skip_deserializing)]
    pub client_findings: BTreeMap<Client, String>,
    #[serde(skip_deserializing)]
    pub client_shape_tested: bool,
    #[serde(skip_deserializing)]
    pub speed: Speed,
    #[serde(skip_deserializing)]
    pub sample: Sample,
    pub cells: Vec<Cell>,
}

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Speed {
    pub first_byte_ms: Option<u32>,
    pub first_token_ms: Option<u32>,
    pub median_ms: Option<u32>,
    pub worst_ms: Option<u32>,
    pub tokens: u64,
}

/// How much the row's verdict rests on.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Sample {
    /// At each check that ran.
    pub attempts: usize,
    pub requests: usize,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Cell {
    pub check: String,
    /// The worst of its attempts.
    #[serde(skip_deserializing)]
    pub status: Option<Status>,
    /// Null where there is no problem.
    #[serde(skip_deserializing)]
    pub blame: Option<Blame>,
    #[serde(skip_deserializing)]
    pub attempts: usize,
    /// Attempts that passed or warned.
    #[serde(skip_deserializing)]
    pub passed: usize,
    #[serde(skip_deserializing)]
    pub flaky: bool,
    /// Faults and passing errors that did not repeat.
    #[serde(skip_deserializing)]
    pub slips: usize,
    #[serde(skip_deserializing)]
    pub first_byte_ms: Option<u32>,
    #[serde(skip_deserializing)]
    pub total_ms: Option<u32>,
    /// Those of the worst attempt, the deciding one first.
    #[serde(skip_deserializing)]
    pub findings: Vec<Finding>,
    /// What a model of the same name did in another row.
    #[serde(skip_deserializing)]
    pub hint: Option<String>,
    pub evidence: Vec<Attempt>,
    /// Attempts from before a rerun.
    pub superseded: Vec<Attempt>,
    /// Of a watched client. Each exchange is an attempt, and the evidence holds only some.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traffic: Option<Traffic>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Traffic {
    /// Who sent it, by the user agent.
    #[serde(deserialize_with = "known_client")]
    pub client: Option<Client>,
    pub sound: usize,
    pub failed: usize,
    pub inconclusive: usize,
    /// Cancelled, not judged, or a side request that found nothing. They count neither way.
    pub set_aside: usize,
    /// The share of the others that were not sound, from 0 to 1.
    #[serde(skip_deserializing)]
    pub fault_rate: Option<f64>,
    /// Sound replies to a request that ended with a tool's result.
    pub round_trips: usize,
    /// The codes that came at least three times and in 5% of the exchanges, or that are ongoing.
    pub repeated: Vec<String>,
    /// The codes that came three times since the last sound reply of their kind.
    #[serde(default)]
    pub ongoing: Vec<String>,
    /// The median of the latest thousand streams.
    pub first_token_ms: Option<u32>,
    pub longest_silence_ms: Option<u32>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Null if the relay stated none.
    pub cached_tokens: Option<u64>,
    /// Of the input, from 0 to 1.
    #[serde(skip_deserializing)]
    pub cache_share: Option<f64>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Finding {
    pub code: String,
    /// A finding that passes is a note.
    pub status: Status,
    pub blame: Blame,
    pub title: String,
    pub requirement: String,
    /// What was observed. May quote the relay.
    pub message: String,
    pub remedy: String,
    /// An index into the attempt's exchanges.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exchange: Option<usize>,
    /// An index into that exchange's chunks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chunk: Option<usize>,
    /// A byte offset into the reply's body.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<usize>,
    /// What it does to each client.
    #[serde(
        default,
        skip_serializing_if = "BTreeMap::is_empty",
        deserialize_with = "known_clients"
    )]
    pub clients: BTreeMap<Client, Support>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Attempt {
    pub status: Option<Status>,
    pub findings: Vec<Finding>,
    /// What each control showed, in order.
    pub controls: Vec<String>,
    /// The agent CLI's own settings with which a failed trip worked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needed_settings: Vec<String>,
    pub exchanges: Vec<Exchange>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Exchange {
    pub label: String,
    #[serde(deserialize_with = "role_or_control")]
    pub role: Role,
    /// Only its structure was kept: the body, the chunks and the calls are described, and not quoted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outline: bool,
    pub request: Request,
    /// Whether the request asked for a stream.
    #[serde(default)]
    pub streamed: Option<bool>,
    pub status: Option<u16>,
    pub headers: Vec<(String, String)>,
    /// Joined, they are the masked body, but for notes on what was left out.
    pub chunks: Vec<Chunk>,
    pub calls: Vec<Call>,
    pub text: String,
    pub usage: Usage,
    pub first_byte_ms: Option<u32>,
    pub first_token_ms: Option<u32>,
    pub total_ms: Option<u32>,
    /// What is wrong with the reply by itself, whatever the check made of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Request {
    pub url: String,
    pub proxy: Option<String>,
    pub headers: Vec<(String, String)>,
    pub body: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Chunk {
    pub ms: u32,
    pub text: String,
    /// Bytes of the body that this note stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<usize>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Call {
    pub id: Option<String>,
    pub name: String,
    pub arguments: String,
    pub fragment_ends: Vec<usize>,
    pub broken_at: Option<usize>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Usage {
    pub input: Option<u64>,
    pub output: Option<u64>,
    /// The part of the input that was read from a cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cached: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Server {
    pub name: String,
    pub target: String,
    pub status: Option<Status>,
    pub revision: Option<String>,
    /// The server's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    pub tools: Vec<Tool>,
    pub total_ms: Option<u32>,
    pub findings: Vec<Finding>,
    pub log: Vec<Chunk>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

fn pending() -> Outlook {
    Outlook::Pending
}

/// A later release may know more clients and roles than this one, which damages no file.
fn known<T: DeserializeOwned>(word: &str) -> Option<T> {
    let word: serde::de::value::StrDeserializer<serde::de::value::Error> = word.into_deserializer();
    T::deserialize(word).ok()
}

fn known_client<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Client>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.and_then(|word| known(&word)))
}

fn known_items<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Client>, D::Error> {
    Ok(Vec::<String>::deserialize(deserializer)?
        .iter()
        .filter_map(|word| known(word))
        .collect())
}

fn known_clients<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<Client, Support>, D::Error> {
    let all = BTreeMap::<String, Support>::deserialize(deserializer)?;
    Ok(all
        .into_iter()
        .filter_map(|(client, support)| Some((known(&client)?, support)))
        .collect())
}

/// An exchange of an unknown role counts for nothing, as a control does.
fn role_or_control<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Role, D::Error> {
    Ok(known(&String::deserialize(deserializer)?).unwrap_or(Role::Control))
}
