//! Fronts that stand before the relays: a vendor with a long list of models, and two strict doors.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::MODEL;

const VENDOR: &str = "vendor";
const LISTED: usize = 500;
const PAGE: usize = 20;
const LARGEST_PAGE: usize = 200;

/// The only models that work, each with the paths that serve it.
const WORKING: [(&str, &[&str]); 3] = [
    ("claude-sonnet-5-6", &["/messages", "/chat/completions"]),
    ("gpt-6.2-sol", &["/responses"]),
    ("qwen4-coder", &["/chat/completions"]),
];
const DECOYS: [&str; 7] = [
    "claude-3-5-sonnet-20241022",
    "claude-haiku-5-5",
    "gpt-4o",
    "gpt-6.2-sol-mini",
    "gpt-image-7",
    "gemini-3.5-pro",
    "text-embedding-4",
];

/// A page of the list, in Anthropic's way.
pub fn models(front: &str, query: &str) -> Value {
    if front != VENDOR {
        return json!({"object": "list", "data": [{"id": MODEL, "object": "model"}]});
    }
    let named = DECOYS.into_iter().chain(WORKING.map(|(model, _)| model));
    let retired =
        (DECOYS.len() + WORKING.len()..LISTED).map(|number| format!("retired-{number:03}"));
    let all: Vec<_> = retired.chain(named.map(String::from)).collect();
    let parameter = |name: &str| {
        query
            .split('&')
            .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    };
    let last = parameter("after_id").and_then(|last| all.iter().position(|name| name == last));
    let start = last.map_or(0, |place| place + 1);
    let size = parameter("limit")
        .and_then(|limit| limit.parse().ok())
        .unwrap_or(PAGE);
    let page = &all[start..LISTED.min(start + size.min(LARGEST_PAGE))];
    let data: Vec<_> = page
        .iter()
        .map(|name| json!({"id": name, "type": "model"}))
        .collect();
    json!({"data": data, "has_more": start + page.len() < LISTED, "last_id": page.last()})
}

/// The relay behind a front, or the front's refusal. Any other name is a relay's own.
pub fn admit<'a>(
    front: &'a str,
    path: &str,
    query: &str,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<&'a str, (u16, String)> {
    match front {
        "x-api-key-only" if !headers.contains_key("x-api-key") => {
            Err((401, "x-api-key header is required".into()))
        }
        "needs-query" if !query.split('&').any(|pair| pair == "tenant=blue") => {
            Err((404, "No such tenant".into()))
        }
        "x-api-key-only" | "needs-query" => Ok("sound"),
        VENDOR => {
            let body: Value = serde_json::from_slice(body).unwrap_or_default();
            let model = body["model"].as_str().unwrap_or("of that name");
            let is_served = |(name, paths): &(&str, &[&str])| {
                *name == model && paths.iter().any(|end| path.ends_with(end))
            };
            let refusal = format!("No available channel for model {model} under group default");
            WORKING
                .iter()
                .any(is_served)
                .then_some("sound")
                .ok_or((503, refusal))
        }
        relay => Ok(relay),
    }
}
