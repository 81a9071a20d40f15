//! What a simulated relay answers, with no socket in the way.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::relays::{Deviation, relays};
use super::request::{ErrorReply, Item, Request, refuse};
use super::{render, scripted_model};
use crate::model::Dialect;

const LONG_STREAM: usize = 16_000;

#[derive(Default)]
pub struct Simulator {
    seen: Mutex<HashMap<RequestKind, usize>>,
}

/// The same for each repeat of one step of a check.
#[derive(PartialEq, Eq, Hash)]
struct RequestKind {
    relay: String,
    dialect: Dialect,
    stream: bool,
    items: usize,
    opening_words: String,
}

pub enum Served {
    Json {
        status: u16,
        body: Value,
    },
    /// A stream, event by event.
    Events(Vec<Vec<u8>>),
    /// A stream whose pieces must not be joined.
    Packets(Vec<Vec<u8>>),
    /// A stream that is held back for this long, and then sent at once.
    Held(Duration, Vec<u8>),
}

impl Simulator {
    /// Several names joined by `+` stand for one relay with all of their habits.
    pub fn answer(&self, names: &str, path: &str, headers: HeaderMap, body: &[u8]) -> Served {
        self.try_answer(names, path, headers, body).unwrap_or_else(
            |ErrorReply { status, message }| {
                let kind = if status < 500 {
                    "invalid_request_error"
                } else {
                    "api_error"
                };
                let body = json!({"type": "error", "error": {"type": kind, "message": message}});
                Served::Json { status, body }
            },
        )
    }

    /// How many model requests have come.
    pub fn requests(&self) -> usize {
        self.seen.lock().expect("no holder panics").values().sum()
    }

    fn try_answer(
        &self,
        names: &str,
        path: &str,
        headers: HeaderMap,
        body: &[u8],
    ) -> Result<Served, ErrorReply> {
        let mut request = Request::read(path, headers, body)?;
        let mut deviations = Vec::new();
        for name in names.split('+') {
            let Some(relay) = relays().find(|relay| relay.name == name) else {
                return refuse(404, format!("Invalid URL (POST /{name}/{path})"));
            };
            if relay.dialects.contains(&request.dialect) {
                deviations.push(relay.deviation);
            }
        }
        request.nth = self.count(names, &request);
        for deviation in &deviations {
            if let Deviation::Request(change) = deviation {
                change(&mut request)?;
            }
        }
        request.validate()?;
        let mut completion = scripted_model::complete(&request);
        for deviation in &deviations {
            if let Deviation::Reply(change) = deviation {
                change(&request, &mut completion);
            }
        }
        let (whole, events) = render::render(&request, &completion);
        if request.stream {
            Ok(stream(&request, events, &deviations))
        } else {
            Ok(Served::Json {
                status: 200,
                body: whole,
            })
        }
    }

    /// Returns how many requests of its kind came before this one.
    fn count(&self, relay: &str, request: &Request) -> usize {
        let opening = match request.history.first() {
            Some(Item::User(text)) => text.as_str(),
            _ => "",
        };
        let kind = RequestKind {
            relay: relay.into(),
            dialect: request.dialect,
            stream: request.stream,
            items: request.history.len(),
            // Codes and nonces have no small letters.
            opening_words: opening
                .chars()
                .filter(|c| c.is_lowercase())
                .take(60)
                .collect(),
        };
        let mut seen = self.seen.lock().expect("no holder panics");
        let count = seen.entry(kind).or_default();
        *count += 1;
        *count - 1
    }
}

fn stream(request: &Request, mut events: Vec<Value>, deviations: &[Deviation]) -> Served {
    for deviation in deviations {
        if let Deviation::Events(change) = deviation {
            change(request, &mut events);
        }
    }
    let mut frames = render::frames(request.dialect, &events);
    for deviation in deviations {
        if let Deviation::Frames(change) = deviation {
            change(request, &mut frames);
        }
    }
    let whole = || frames.concat().into_bytes();
    for deviation in deviations {
        match *deviation {
            Deviation::Packets(size) => {
                return Served::Packets(whole().chunks(size).map(Vec::from).collect());
            }
            Deviation::HoldsLong(time) if whole().len() > LONG_STREAM => {
                return Served::Held(time, whole());
            }
            _ => {}
        }
    }
    Served::Events(frames.into_iter().map(Vec::from).collect())
}
