//! One row's way to its relay: builds the HTTP request, and remembers what the relay demands.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use secrecy::ExposeSecret;
use serde_json::{Map, Value};
use tokio::sync::OnceCell;
use url::Url;

use super::evidence;
use super::limiter::Limiter;
use super::shared::Shared;
use crate::config::{Provider, without_credentials};
use crate::dialect::{Encoded, Target, api};
use crate::model::{
    Adaptation, Auth, Conversation, Header, KEY_PLACEHOLDER, Request, SECRET_PLACEHOLDER,
};
use crate::redact::is_secret_field;
use crate::transport::USER_AGENT;

/// The timeout is set for a few dozen tokens, and a long call takes thousands.
const SLOW_REPLY_FACTOR: u32 = 3;

pub struct Endpoint {
    pub provider: Provider,
    pub limiter: Arc<Limiter>,
    pub shared: Arc<Shared>,
    learned: Mutex<Vec<Adaptation>>,
    /// Names like the row's model in the relay's list, fetched at most once.
    pub near_models: OnceCell<Vec<String>>,
}

/// A request with its secrets.
#[derive(PartialEq)]
pub struct Prepared {
    pub url: Url,
    pub headers: Vec<Header>,
    pub body: Option<String>,
    pub timeout: Duration,
    /// The same headers with placeholders for secrets.
    shown_headers: Vec<Header>,
    replays_a_reply: bool,
}

/// Where the row's first request goes.
pub fn first_url(provider: &Provider) -> Url {
    let target = Target {
        model: &provider.model,
        max_tokens: provider.max_tokens,
        adaptations: &[],
    };
    let Encoded { path, query, .. } =
        (api(provider.dialect).encode)(&Conversation::default(), &target);
    endpoint_url(provider, &path, query)
}

fn endpoint_url(provider: &Provider, path: &str, query: Option<&str>) -> Url {
    let mut url = provider.base.clone();
    if !provider.is_full_url {
        url.set_path(&format!(
            "{}/{path}",
            provider.base.path().trim_end_matches('/')
        ));
    }
    let query = [provider.base.query(), query]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("&");
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    url
}

impl Endpoint {
    pub fn new(provider: Provider, shared: Arc<Shared>) -> Self {
        Self {
            limiter: shared.limiter(&provider),
            provider,
            shared,
            learned: Mutex::default(),
            near_models: OnceCell::new(),
        }
    }

    /// The adaptations that have worked for this row.
    pub fn learned(&self) -> Vec<Adaptation> {
        self.learned.lock().expect("no holder panics").clone()
    }

    /// Remembers adaptations that have worked, and returns those that changed this request.
    pub fn learn(
        &self,
        conversation: &Conversation,
        adaptations: &[Adaptation],
    ) -> Vec<Adaptation> {
        let mut learned = self.learned.lock().expect("no holder panics");
        let mut needed = Vec::new();
        for &adaptation in adaptations {
            if !learned.contains(&adaptation) {
                learned.push(adaptation);
            }
            let others: Vec<_> = adaptations
                .iter()
                .copied()
                .filter(|&other| other != adaptation)
                .collect();
            if self.prepare(conversation, &others) != self.prepare(conversation, adaptations) {
                needed.push(adaptation);
            }
        }
        needed
    }

    fn target<'a>(&'a self, adaptations: &'a [Adaptation]) -> Target<'a> {
        Target {
            model: &self.provider.model,
            max_tokens: self.provider.max_tokens,
            adaptations,
        }
    }

    pub fn prepare(&self, conversation: &Conversation, adaptations: &[Adaptation]) -> Prepared {
        let mut adaptations = adaptations.to_vec();
        adaptations.retain(|&adaptation| conversation.allows(adaptation));
        let adaptations = &adaptations[..];
        let Encoded {
            path,
            query,
            mut headers,
            mut body,
        } = (api(self.provider.dialect).encode)(conversation, &self.target(adaptations));
        overlay(&mut body, &self.provider.extra_body);
        headers.push(("content-type".into(), "application/json".into()));
        let url = endpoint_url(&self.provider, &path, query);
        let prepared = self.address(url, headers, Some(body.to_string()), adaptations);
        Prepared {
            replays_a_reply: !conversation.turns.is_empty(),
            timeout: prepared.timeout
                * if conversation.is_slow {
                    SLOW_REPLY_FACTOR
                } else {
                    1
                },
            ..prepared
        }
    }

    pub fn prepare_get(&self, path: &str, adaptations: &[Adaptation]) -> Prepared {
        self.address(
            endpoint_url(&self.provider, path, None),
            Vec::new(),
            None,
            adaptations,
        )
    }

    /// The key and the configured headers, for a request that a real client wrote. It keeps the client's
    /// style of key unless the row has one of its own.
    pub fn credentials(&self, clients_style: Auth) -> Vec<Header> {
        let provider = &self.provider;
        let auth = self.auth(&self.learned()).unwrap_or(clients_style);
        let key = provider
            .key
            .iter()
            .map(|key| auth.header(key.expose_secret()));
        let configured = provider.headers.iter();
        let configured =
            configured.map(|(name, value)| (name.clone(), value.expose_secret().into()));
        key.chain(configured).collect()
    }

    /// None if the row has neither set nor learned one.
    fn auth(&self, adaptations: &[Adaptation]) -> Option<Auth> {
        let adapted = adaptations
            .iter()
            .rev()
            .find_map(|adaptation| match adaptation {
                Adaptation::BearerAuth => Some(Auth::Bearer),
                Adaptation::ApiKeyAuth => Some(Auth::XApiKey),
                _ => None,
            });
        self.provider.auth.or(adapted)
    }

    /// Adds the headers, once as they are sent and once as they may be shown.
    fn address(
        &self,
        url: Url,
        own: Vec<Header>,
        body: Option<String>,
        adaptations: &[Adaptation],
    ) -> Prepared {
        let provider = &self.provider;
        let api = api(self.provider.dialect);
        let auth = self.auth(adaptations).unwrap_or(api.auth);
        let headers = |hide: bool| {
            let fixed = [("user-agent", USER_AGENT)]
                .iter()
                .chain(api.headers)
                .map(|&(name, value)| (name.into(), value.into()));
            let key = provider.key.iter().map(|key| {
                auth.header(if hide {
                    KEY_PLACEHOLDER
                } else {
                    key.expose_secret()
                })
            });
            let configured = provider.headers.iter().map(|(name, value)| {
                let is_hidden = hide && is_secret_field(name, value.expose_secret());
                (
                    name.clone(),
                    if is_hidden {
                        SECRET_PLACEHOLDER
                    } else {
                        value.expose_secret()
                    }
                    .into(),
                )
            });
            let all: indexmap::IndexMap<_, _> = fixed
                .chain(own.iter().cloned())
                .chain(key)
                .chain(configured)
                .collect();
            all.into_iter().collect()
        };
        Prepared {
            url,
            headers: headers(false),
            shown_headers: headers(true),
            body,
            replays_a_reply: false,
            timeout: provider.timeout,
        }
    }

    pub fn shown(&self, prepared: &Prepared, proxy: Option<String>) -> Request {
        let redactor = &self.shared.redactor();
        Request {
            url: redactor.text(without_credentials(&prepared.url).as_str()),
            proxy,
            headers: prepared
                .shown_headers
                .iter()
                .map(|(name, value)| (name.clone(), redactor.text(value)))
                .collect(),
            body: prepared
                .body
                .as_deref()
                .map(|body| evidence::request_body(body, prepared.replays_a_reply, redactor)),
        }
    }
}

fn overlay(body: &mut Value, extra: &Map<String, Value>) {
    for (name, value) in extra {
        match value {
            Value::Object(nested) if body[name].is_object() => overlay(&mut body[name], nested),
            _ => body[name] = value.clone(),
        }
    }
}
