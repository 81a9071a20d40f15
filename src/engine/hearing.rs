//! Decodes and judges an exchange that a real client made, for `watch` and for the `agent` check.

use super::evidence::{self, Allowance};
use crate::diagnose::{Judgement, finding, judge_abandoned, judge_traffic};
use crate::dialect::{api, dialect_at, read_request};
use crate::model::{
    Auth, Capture, Dialect, Exchange, Fault, Header, KEY_PLACEHOLDER, Observation, Request,
    RequestFacts, SECRET_PLACEHOLDER,
};
use crate::proxy::{Overheard, Termination};
use crate::redact::{Redactor, is_secret_field, without_scheme};
use crate::sse;

/// With nothing masked.
pub struct Heard {
    pub dialect: Dialect,
    pub facts: RequestFacts,
    pub url: String,
    pub proxy: Option<String>,
    pub headers: Vec<Header>,
    pub request: Vec<u8>,
    pub capture: Capture,
    pub judgement: Judgement,
}

/// The dialect of a request for a model's reply. None for a side request, such as a count of tokens.
pub fn dialect_of(overheard: &Overheard) -> Option<Dialect> {
    dialect_at(path_of(&overheard.url)).filter(|_| overheard.method == hyper::Method::POST)
}

pub fn path_of(url: &str) -> &str {
    url.split('?').next().unwrap_or_default()
}

pub fn hear(mut overheard: Overheard, dialect: Dialect) -> Heard {
    let request = overheard.take_request();
    let head = Capture {
        status: overheard.reply.status,
        first_byte_ms: overheard.reply.first_byte_ms,
        total_ms: overheard.reply.total_ms,
        ..Capture::default()
    };
    let capture = overheard.take_reply();
    let is_readable = request.is_some() && capture.is_some();
    let request = request.unwrap_or_default();
    let mut capture = capture.unwrap_or(head);
    let facts = read_request(dialect, path_of(&overheard.url), &request);
    let unjudged = |observation: Observation| Judgement {
        findings: vec![finding(observation)],
        ..Judgement::default()
    };
    let judgement = match overheard.termination {
        _ if overheard.is_too_large => {
            unjudged(Fault::NotJudged.observed("It is over 64 MiB, or its reply over 16 MiB."))
        }
        Termination::Cancelled if !has_ended(&capture, dialect) => {
            let broken = is_readable.then(|| judge_abandoned(&mut capture, &facts, &request));
            broken
                .flatten()
                .unwrap_or_else(|| unjudged(Fault::RequestCancelled.observed("")))
        }
        _ if !is_readable => {
            unjudged(Fault::NotJudged.observed("Its content coding could not be read."))
        }
        termination => {
            if let Termination::Failed(failure) = termination {
                capture.failure = (!has_ended(&capture, dialect)).then_some(failure);
            }
            judge_traffic(&capture, &facts, &request)
        }
    };
    Heard {
        dialect,
        facts,
        url: overheard.url,
        proxy: overheard.proxy,
        headers: overheard.headers,
        request,
        capture,
        judgement,
    }
}

/// Clients hang up as soon as they have read a stream's last event, or an error's status.
fn has_ended(capture: &Capture, dialect: Dialect) -> bool {
    let mut events = sse::frames(&capture.body).filter_map(|frame| frame.data);
    capture.status >= Some(300) || events.any(|data| (api(dialect).ending)(&data).is_some())
}

impl Heard {
    /// The exchange with its content, and the offset at which each of its chunks starts.
    pub fn evidence(
        &self,
        label: String,
        redactor: &Redactor,
        room: &Allowance,
    ) -> (Exchange, Vec<usize>) {
        let body = String::from_utf8_lossy(&self.request);
        let mut exchange = Exchange {
            label,
            request: Request {
                body: Some(evidence::request_body(&body, true, redactor)),
                ..self.request_head(redactor, |_| true)
            },
            streamed: self.facts.stream == Some(true),
            ..Exchange::default()
        };
        let starts = evidence::complete(
            &mut exchange,
            &self.capture,
            &self.judgement,
            redactor,
            room,
        );
        (exchange, starts)
    }

    /// Of a header that is not `wanted`, only the name is kept.
    pub fn request_head(&self, redactor: &Redactor, wanted: impl Fn(&str) -> bool) -> Request {
        let shown = |(name, value): &Header| {
            let value = if name == "authorization" || name.parse::<Auth>().is_ok() {
                let value = value.trim_end();
                let scheme = &value[..value.len() - without_scheme(value).len()];
                format!("{}{KEY_PLACEHOLDER}", redactor.text(scheme))
            } else if is_secret_field(name, value) {
                SECRET_PLACEHOLDER.into()
            } else if wanted(name) {
                redactor.text(value)
            } else {
                "…".into()
            };
            (redactor.text(name), value)
        };
        // The body is kept decoded, and perhaps in part.
        let describes_body =
            |name: &str| ["content-length", "content-encoding", "host"].contains(&name);
        let headers = self
            .headers
            .iter()
            .filter(|(name, _)| !describes_body(name));
        Request {
            url: redactor.text(&self.url),
            proxy: self.proxy.clone(),
            headers: headers.map(shown).collect(),
            body: None,
        }
    }
}
