//! Stands on loopback between a client and its relay. It forwards bytes as they are, and keeps a copy.

mod connect;
mod decode;
mod forward;
mod witness;

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body::Frame;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use tokio::task::JoinSet;

pub use connect::Route;
pub use forward::{Line, Upstream};
pub use witness::{Overheard, Termination};

pub type Body = UnsyncBoxBody<Bytes, hyper::Error>;

/// hyper's own limit of 100 would refuse what the client and the relay both take.
const MOST_HEADERS: usize = 1000;

/// Listens on loopback, under a path that nobody can guess.
pub struct Door {
    listener: std::net::TcpListener,
    address: SocketAddr,
    prefix: String,
}

/// Answers the requests of one connection.
pub trait Handler: Send + Sync + 'static {
    /// `path` is what follows the door's own, and starts with a slash.
    fn handle(
        &self,
        path: String,
        request: Request<Incoming>,
    ) -> impl Future<Output = Response<Body>> + Send;
}

impl Door {
    /// Port 0 takes any free port.
    pub fn open(port: u16) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let mut token = [0; 16];
        getrandom::fill(&mut token).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self {
            address: listener.local_addr()?,
            prefix: format!("/{:032x}", u128::from_ne_bytes(token)),
            listener,
        })
    }

    pub fn url(&self) -> String {
        format!("http://{}{}", self.address, self.prefix)
    }

    /// Serves until it is dropped, which closes every connection.
    pub async fn serve<H: Handler>(self, handler: impl Fn() -> H) -> io::Result<Infallible> {
        let listener = tokio::net::TcpListener::from_std(self.listener)?;
        let mut connections = JoinSet::new();
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // Out of descriptors, perhaps. The connections that are open go on.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            while connections.try_join_next().is_some() {}
            let prefix = self.prefix.clone();
            let handler = handler();
            connections.spawn(async move {
                let service = service_fn(|request| async {
                    Ok::<_, Infallible>(admit(&prefix, &handler, request).await)
                });
                let mut builder = http1::Builder::new();
                builder
                    .preserve_header_case(true)
                    .auto_date_header(false)
                    .max_headers(MOST_HEADERS);
                // How a connection ended is told by the exchange that was on it.
                let _ = builder
                    .serve_connection(TokioIo::new(stream), service)
                    .await;
            });
        }
    }
}

async fn admit(prefix: &str, handler: &impl Handler, request: Request<Incoming>) -> Response<Body> {
    let path = request.uri().path().strip_prefix(prefix);
    let Some(path) = path.filter(|path| path.starts_with('/')).map(String::from) else {
        return refusal(StatusCode::NOT_FOUND, "nothing is served at this path");
    };
    let upgrade = request.headers().get(header::UPGRADE);
    // Codex falls back to HTTP at once on this status, and only after seconds on any other.
    if upgrade.is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        return refusal(StatusCode::UPGRADE_REQUIRED, "only HTTP is forwarded");
    }
    handler.handle(path, request).await
}

pub fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into())
        .map_err(|never| match never {})
        .boxed_unsync()
}

/// A body that breaks off after these bytes.
pub fn cut_after(bytes: impl Into<Bytes>, error: hyper::Error) -> Body {
    let data = stream::iter([Ok(Frame::data(bytes.into()))]);
    let cut = stream::once(async {
        // On an error, hyper drops what it has not yet written.
        tokio::task::yield_now().await;
        Err(error)
    });
    StreamBody::new(data.chain(cut)).boxed_unsync()
}

pub fn json_response(status: StatusCode, json: &serde_json::Value) -> Response<Body> {
    let mut response = Response::new(whole(json.to_string()));
    *response.status_mut() = status;
    let kind = header::HeaderValue::from_static("application/json");
    response.headers_mut().insert(header::CONTENT_TYPE, kind);
    response
}

/// An error of our own, in a form that every client prints.
pub fn refusal(status: StatusCode, reason: &str) -> Response<Body> {
    let error =
        serde_json::json!({"type": "relaygrid_error", "message": format!("relaygrid: {reason}")});
    json_response(
        status,
        &serde_json::json!({"type": "error", "error": error}),
    )
}
