//! Picks the replies of model APIs out of an HTTP archive.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::bytes::Regex;
use serde::Deserialize;
use serde_json_borrow::Value as Json;

use super::body::opens_json;
use super::encoding::is_gzip;
use super::keys::Keys;
use super::text::{pattern, start};
use super::{Entry, Unreadable, http};
use crate::model::{Capture, Dialect, Header, ToolChoice};
use crate::{dialect, sse};

static OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\A\s*\{\s*"log"\s*:\s*\{"#));
static API_PATH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(/chat/completions|/v\d\w*/(messages|responses)|:(streamG|g)enerateContent)/?$")
});

#[derive(Deserialize)]
struct Archive {
    log: Log,
}

#[derive(Deserialize)]
struct Log {
    entries: Vec<Exchange>,
}

#[derive(Deserialize)]
struct Exchange {
    request: Option<Request>,
    response: Option<Response>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Request {
    method: Option<String>,
    url: String,
    headers: Vec<Field>,
    post_data: Option<Content>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Response {
    /// 0 or -1 where none came.
    status: i64,
    headers: Vec<Field>,
    content: Option<Content>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Field {
    name: String,
    value: String,
}

#[derive(Default, Deserialize)]
struct Content {
    text: Option<String>,
    encoding: Option<String>,
}

pub fn is_har(bytes: &[u8]) -> bool {
    opens_json(bytes) && OPENING.is_match(start(bytes, 1024))
}

/// Adds to `skipped` the model requests whose replies were not saved in a form that can be judged.
pub fn entries(
    bytes: &[u8],
    keys: &mut Keys,
    skipped: &mut Vec<usize>,
) -> Result<Vec<Entry>, Unreadable> {
    let archive: Archive = serde_json::from_slice(bytes).map_err(|_| Unreadable::HarInvalid)?;
    let mut entries = Vec::new();
    let mut refusal = Unreadable::HarWithoutReply;
    for (exchange, number) in archive.log.entries.into_iter().zip(1..) {
        let request = exchange.request.unwrap_or_default();
        if !request.is_post() {
            continue;
        }
        let capture = capture(exchange.response.unwrap_or_default());
        let body = capture.as_ref().map_or(&[][..], |capture| &capture.body);
        let shown = dialect_of(body);
        if shown.is_none() && !request.is_for_a_model() {
            continue;
        }
        keys.add_from_line(request.url.as_bytes());
        for header in &request.headers {
            keys.add_field(&header.name, &header.value);
        }
        match capture {
            Ok(capture) => entries.push(Entry {
                number: Some(number),
                capture,
                choice: shown.map_or(ToolChoice::Unset, |shown| request.choice(shown)),
                ..Entry::default()
            }),
            Err(why) => {
                refusal = why;
                skipped.push(number);
            }
        }
    }
    if entries.is_empty() {
        return Err(refusal);
    }
    Ok(entries)
}

impl Request {
    fn is_post(&self) -> bool {
        let method = self.method.as_deref();
        method.is_none_or(|method| method.eq_ignore_ascii_case("POST"))
    }

    fn path(&self) -> &str {
        self.url.split(['?', '#']).next().unwrap_or_default()
    }

    fn body(&self) -> &str {
        let text = self.post_data.as_ref().and_then(|data| data.text.as_ref());
        text.map_or("", String::as_str)
    }

    /// Any web application may have a `/messages`.
    fn is_for_a_model(&self) -> bool {
        let path = self.path();
        let may_be = path.ends_with("/messages") || path.ends_with("/responses");
        API_PATH.is_match(path.as_bytes()) || (may_be && self.body().contains("\"model\""))
    }

    /// The one fact that can only excuse a reply. The others could accuse it of what the archive
    /// left out, or of calling a tool that is declared in a way that we do not read.
    fn choice(&self, dialect: Dialect) -> ToolChoice {
        dialect::read_request(dialect, self.path(), self.body().as_bytes()).choice
    }
}

fn capture(response: Response) -> Result<Capture, Unreadable> {
    let content = response.content.unwrap_or_default();
    let mut body = content.text.unwrap_or_default().into_bytes();
    if content.encoding.as_deref() == Some("base64") {
        body.retain(|byte| !byte.is_ascii_whitespace());
        body = BASE64_STANDARD
            .decode(body)
            .map_err(|_| Unreadable::HarInvalid)?;
    }
    let fields = response.headers.into_iter();
    let headers: Vec<Header> = fields.map(|field| (field.name, field.value)).collect();
    if headers.is_empty() && is_gzip(&body) {
        return Err(Unreadable::StillCompressed);
    }
    http::check_compression(&headers, &body)?;
    let capture = Capture {
        status: u16::try_from(response.status).ok().filter(|&code| code > 0),
        headers,
        body,
        ..Capture::default()
    };
    // Browsers often save no body, most of all a stream's.
    let needs_no_body =
        capture.status >= Some(300) || capture.header("content-length") == Some("0");
    if capture.body.is_empty() && !needs_no_body {
        return Err(Unreadable::HarWithoutBody);
    }
    Ok(capture)
}

fn dialect_of(body: &[u8]) -> Option<Dialect> {
    if sse::looks_like_stream(body) {
        return dialect::detect_stream(body);
    }
    let json: Json = serde_json::from_slice(body).ok()?;
    // Other services have a `content` or an `output` array too.
    let names_a_model = !(json.get("model").is_null() && json.get("usage").is_null());
    dialect::detect(&json)
        .filter(|shown| names_a_model || matches!(shown, Dialect::Chat | Dialect::Gemini))
}
