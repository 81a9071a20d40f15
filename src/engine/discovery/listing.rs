//! Reads a relay's list of models, in each service's form and with its paging.

use anyhow::{Result, bail};
use indexmap::IndexMap;
use serde_json::Value;

use super::{Scout, judged, suggestion};
use crate::engine::endpoint::Endpoint;
use crate::model::{Adaptation, Blame, Dialect};
use crate::text::is_hidden;

const MOST_PAGES: usize = 250;
const MOST_LISTED: usize = 20_000;
const LONGEST_NAME: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct Listed {
    pub name: String,
    /// Those that the list names for it. They are tried first, and not trusted.
    pub(super) dialects: Vec<Dialect>,
    /// The list says that it takes no tools, or writes no text.
    pub(super) is_unfit: bool,
    pub(super) created: Option<i64>,
}

#[derive(Clone, Default)]
pub struct Listing {
    pub models: Vec<Listed>,
    /// Why there are none.
    pub failure: Option<String>,
    /// How many requests of the budget are spent.
    pub(super) tries: usize,
    /// The list came only with the key in `x-api-key`.
    pub(super) auth: Option<Adaptation>,
}

/// Where a list may be, in the order in which to ask.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Usual(Dialect),
    /// Above a base URL that ends in `/anthropic`.
    Parent,
    Ollama,
}

impl Listing {
    /// For a second search, which has what the first left of the budget.
    pub fn after(mut self, requests: usize) -> Self {
        self.tries += requests;
        self
    }

    /// Those that the paste named, or else a few current coding models.
    pub fn suggested(&self, named: &[String]) -> Vec<String> {
        let is_listed = |name: &&String| {
            self.models.is_empty() || self.models.iter().any(|model| model.name == **name)
        };
        let named: Vec<_> = named
            .iter()
            .filter(is_listed)
            .take(suggestion::MOST)
            .cloned()
            .collect();
        if named.is_empty() {
            suggestion::choose(&self.models)
        } else {
            named
        }
    }
}

impl Scout {
    /// The error is a host that cannot be reached. A relay with no list is none.
    pub async fn list(&self) -> Result<Listing> {
        let path = self.rows[0]
            .given
            .path()
            .trim_end_matches("/v1")
            .trim_end_matches('/');
        let last = if path.ends_with("/anthropic") {
            Place::Parent
        } else {
            Place::Ollama
        };
        let usual = [Dialect::Chat, Dialect::Messages, Dialect::Gemini].map(Place::Usual);
        let mut listing = Listing::default();
        for place in usual.into_iter().chain([last]) {
            let Some(endpoint) = self.endpoint_at(place) else {
                continue;
            };
            listing.tries += 1;
            let capture = self.send(&endpoint, request(&endpoint, place, None)).await;
            let page = serde_json::from_slice(&capture.body).unwrap_or_default();
            if !page_of(&page).is_empty() {
                listing.models = self.read_on(&endpoint, place, page).await;
                listing.failure = None;
                listing.auth =
                    (place == Place::Usual(Dialect::Messages)).then_some(Adaptation::ApiKeyAuth);
                break;
            }
            let findings = judged(&capture, endpoint.provider.dialect).findings;
            let is_error =
                capture.status.is_none_or(|status| status >= 300) || page["success"] == false;
            match findings.first().filter(|_| is_error) {
                Some(found) if capture.status.is_none() && found.blame != Blame::Unknown => {
                    bail!(self.reason(found))
                }
                Some(found) => _ = listing.failure.get_or_insert_with(|| self.reason(found)),
                None => {
                    _ = listing
                        .failure
                        .get_or_insert("The reply names no model.".into())
                }
            }
        }
        Ok(listing)
    }

    fn endpoint_at(&self, place: Place) -> Option<Endpoint> {
        let own = self.rows[0].dialect;
        let dialect = if let Place::Usual(dialect) = place {
            dialect
        } else {
            Dialect::Chat
        };
        // A relay that is to be tried in one API alone still keeps its list in the usual place.
        let mut endpoint = self.endpoint(own, |row| row.dialect = dialect)?;
        let row = &mut endpoint.provider;
        if row.is_full_url {
            return None;
        }
        row.base = crate::config::base_url(&row.given, dialect);
        let path = row.base.path().to_owned();
        match place {
            Place::Usual(_) => {}
            Place::Parent => row.base.set_path(&path.replace("/anthropic/", "/")),
            Place::Ollama => row
                .base
                .set_path(&format!("{}/api", path.strip_suffix("/v1")?)),
        }
        Some(endpoint)
    }

    /// A page that fails ends the list, with what came before it.
    async fn read_on(&self, endpoint: &Endpoint, place: Place, mut page: Value) -> Vec<Listed> {
        let redactor = self.shared.redactor();
        let mut models = IndexMap::new();
        for _ in 0..MOST_PAGES {
            let before = models.len();
            for model in page_of(&page) {
                if redactor.text(&model.name) == model.name {
                    models.entry(model.name.clone()).or_insert(model);
                }
            }
            let Some(next) =
                next_page(&page).filter(|_| (before + 1..MOST_LISTED).contains(&models.len()))
            else {
                break;
            };
            let capture = self
                .send(endpoint, request(endpoint, place, Some(next)))
                .await;
            page = serde_json::from_slice(&capture.body).unwrap_or_default();
        }
        models.into_values().take(MOST_LISTED).collect()
    }
}

type Query = [(&'static str, String); 2];

fn request(
    endpoint: &Endpoint,
    place: Place,
    page: Option<Query>,
) -> crate::engine::endpoint::Prepared {
    let path = if place == Place::Ollama {
        "tags"
    } else {
        "models"
    };
    let mut prepared = endpoint.prepare_get(path, &[]);
    if let Some(query) = page {
        prepared.url.query_pairs_mut().extend_pairs(query);
    }
    prepared
}

fn next_page(page: &Value) -> Option<Query> {
    let text = |value: &Value| {
        value
            .as_str()
            .filter(|text| !text.is_empty())
            .map(String::from)
    };
    if let Some(token) = text(&page["nextPageToken"]) {
        return Some([("pageToken", token), ("pageSize", "1000".into())]);
    }
    let last = text(&page["last_id"]).or_else(|| text(&page["data"].as_array()?.last()?["id"]))?;
    (page["has_more"] == true).then(|| [("after_id", last), ("limit", "1000".into())])
}

pub fn page_of(page: &Value) -> Vec<Listed> {
    let entries = [&page["data"], &page["models"], page]
        .into_iter()
        .find_map(Value::as_array);
    entries.into_iter().flatten().filter_map(listed).collect()
}

fn listed(entry: &Value) -> Option<Listed> {
    let name = [entry, &entry["id"], &entry["name"]]
        .into_iter()
        .find_map(Value::as_str)?;
    let name = name.strip_prefix("models/").unwrap_or(name).trim();
    // LiteLLM lists its wildcard routes too.
    if name.is_empty() || name.len() > LONGEST_NAME || name.contains(|c| c == '*' || is_hidden(c)) {
        return None;
    }
    let lacks = |field: &str, wanted: &str| {
        entry[field]
            .as_array()
            .is_some_and(|all| !all.contains(&wanted.into()))
    };
    let kinds = entry["supported_endpoint_types"]
        .as_array()
        .into_iter()
        .flatten();
    let dialect = |kind: &Value| match kind.as_str()? {
        "openai-response" => Some(Dialect::Responses),
        other => other.parse().ok(),
    };
    let date = || {
        entry["created_at"]
            .as_str()?
            .parse::<jiff::Timestamp>()
            .ok()
    };
    Some(Listed {
        name: name.into(),
        dialects: kinds.filter_map(dialect).collect(),
        is_unfit: lacks("supported_parameters", "tools")
            || lacks("supportedGenerationMethods", "generateContent"),
        created: entry["created"]
            .as_i64()
            .or_else(|| Some(date()?.as_second())),
    })
}
