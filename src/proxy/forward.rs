//! Forwards one request, and its reply chunk by chunk. Only `Host` and the hop-by-hop headers change.

use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Request, Response, StatusCode, Version};
use hyper_util::rt::TokioIo;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;
use url::{Position, Url};

use super::connect::Route;
use super::witness::{Overheard, Termination, Witness};
use super::{Body, MOST_HEADERS, refusal};
use crate::model::{Fault, Observation};
use crate::transport::{Stage, describe, shown_proxy};

const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// A relay's base URL, and the way to it.
pub struct Upstream {
    pub base: Url,
    pub route: Route,
}

/// The connection to a relay that stands for one connection of a client. So the client's own habits decide
/// how long it lives, and a client that hangs up hangs up on the relay.
#[derive(Default)]
pub struct Line(Mutex<Option<Open>>);

struct Open {
    upstream: Arc<Upstream>,
    sender: SendRequest<Body>,
    _connection: AbortOnDropHandle<()>,
}

impl Upstream {
    /// With nothing in the path or the query normalised.
    fn target(&self, path: &str, query: Option<&str>) -> String {
        let queries: Vec<_> = self.base.query().into_iter().chain(query).collect();
        let mut target = format!("{}{path}", self.base.path().trim_end_matches('/'));
        if target.is_empty() {
            target.push('/');
        }
        if !queries.is_empty() {
            target += &format!("?{}", queries.join("&"));
        }
        target
    }

    fn host(&self) -> &str {
        &self.base[Position::BeforeHost..Position::AfterPort]
    }
}

impl Line {
    /// `path` follows the base URL. `on_end` gets the copy, however the exchange ends.
    pub async fn forward(
        &self,
        upstream: &Arc<Upstream>,
        path: &str,
        request: Request<Body>,
        on_end: impl FnOnce(Overheard) + Send + 'static,
    ) -> Response<Body> {
        let (mut head, body) = request.into_parts();
        let target = upstream.target(path, head.uri.query());
        let url = format!("{}://{}{target}", upstream.base.scheme(), upstream.host());
        let is_chunked = head.headers.contains_key(header::TRANSFER_ENCODING);
        head.headers = end_to_end(head.headers);
        let mut witness = Witness::new(
            &head,
            &url,
            upstream.route.proxy.as_ref().map(shown_proxy),
            on_end,
        );
        let asks_proxy = upstream.route.asks_proxy();
        let uri = if asks_proxy {
            url.parse()
        } else {
            target.parse()
        };
        let (Ok(uri), Ok(host)) = (uri, HeaderValue::from_str(upstream.host())) else {
            return no_reply(
                witness,
                Fault::SetupFailed.observed("The URL is not one that HTTP allows."),
            );
        };
        head.uri = uri;
        head.version = Version::HTTP_11;
        head.headers.insert(header::HOST, host);
        // Unless it is told, hyper takes a GET of unknown length to have no body.
        if is_chunked {
            head.headers.insert(
                header::TRANSFER_ENCODING,
                HeaderValue::from_static("chunked"),
            );
        }
        if let Some(authorization) = upstream.route.proxy_authorization().filter(|_| asks_proxy) {
            head.headers
                .insert(header::PROXY_AUTHORIZATION, authorization);
        }
        let request = Request::from_parts(head, witness.copy_request(body));
        match self.send(upstream, request, &mut witness).await {
            Ok(response) => {
                let (mut head, body) = response.into_parts();
                head.headers = end_to_end(head.headers);
                head.version = Version::HTTP_11;
                let body = witness.copy_reply(&head, body);
                Response::from_parts(head, body.boxed_unsync())
            }
            Err(failure) => no_reply(witness, failure),
        }
    }

    async fn send(
        &self,
        upstream: &Arc<Upstream>,
        mut request: Request<Body>,
        witness: &mut Witness,
    ) -> Result<Response<hyper::body::Incoming>, Observation> {
        let lost = |error: &hyper::Error| describe(error, Stage::Connected);
        let mut line = self.0.lock().await;
        if let Some(open) = line
            .as_mut()
            .filter(|open| Arc::ptr_eq(&open.upstream, upstream))
            && open.sender.ready().await.is_ok()
        {
            match open.sender.try_send_request(request).await {
                Ok(response) => return Ok(response),
                // A request comes back only if the connection closed before any of it was written.
                Err(mut error) => {
                    request = error.take_message().ok_or_else(|| lost(error.error()))?
                }
            }
        }
        let stream = TokioIo::new(upstream.route.connect().await?);
        let handshake = http1::Builder::new()
            .preserve_header_case(true)
            .max_headers(MOST_HEADERS)
            .handshake(stream)
            .await;
        let (sender, connection) = handshake.map_err(|error| lost(&error))?;
        let open = line.insert(Open {
            upstream: upstream.clone(),
            sender,
            _connection: AbortOnDropHandle::new(tokio::spawn(async { drop(connection.await) })),
        });
        witness.start_clock();
        open.sender
            .send_request(request)
            .await
            .map_err(|error| lost(&error))
    }
}

fn no_reply(mut witness: Witness, failure: Observation) -> Response<Body> {
    let response = refusal(
        StatusCode::BAD_GATEWAY,
        &format!("the relay gave no reply: {}", failure.detail),
    );
    witness.end(Termination::Failed(failure));
    response
}

/// Removing a header in place would move the last one into its gap.
fn end_to_end(headers: HeaderMap) -> HeaderMap {
    let named = headers.get_all(header::CONNECTION).iter();
    let named: Vec<_> = named
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(',').map(str::trim))
        .collect();
    let mut kept = HeaderMap::with_capacity(headers.len());
    for (name, value) in &headers {
        let is_named = named
            .iter()
            .any(|each| each.eq_ignore_ascii_case(name.as_str()));
        // Trailers are passed on, so the relay may be told that they are welcome.
        let takes_trailers =
            name == header::TE && value.as_bytes().eq_ignore_ascii_case(b"trailers");
        if takes_trailers || !(is_named || HOP_BY_HOP.contains(&name.as_str())) {
            kept.append(name, value.clone());
        }
    }
    kept
}
