//! Serves each relay under `/<name>/`, in every dialect.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::net::TcpSocket;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::relays::{Deviation, relays};
use super::request::{ErrorReply, Item, Request, refuse};
use super::{MODEL, mcp, render, scripted_model};
use crate::model::Dialect;

#[derive(Clone, Copy)]
pub enum Pace {
    Lifelike,
    /// The whole reply at once, this long after the request.
    Fixed(Duration),
}

/// Serves until dropped.
pub struct Demo {
    pub(super) address: SocketAddr,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<io::Result<()>>,
}

struct Shared {
    pace: Pace,
    /// Requests so far, by relay and kind.
    seen: Mutex<HashMap<String, usize>>,
}

impl Demo {
    /// Port 0 takes any free port.
    pub fn start(port: u16, pace: Pace) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
        let listener = socket.listen(4096)?;
        let address = listener.local_addr()?;
        let shared = Arc::new(Shared {
            pace,
            seen: Mutex::default(),
        });
        let models = async || {
            json_response(
                200,
                &json!({"object": "list", "data": [{"id": MODEL, "object": "model"}]}),
            )
        };
        let routes = Router::new()
            .route("/mcp", post(serve_mcp))
            .route("/{relay}/{*path}", get(models).post(serve_relay));
        let serving = axum::serve(
            listener.tap_io(|stream| _ = stream.set_nodelay(true)),
            routes.with_state(shared.clone()),
        );
        Ok(Self {
            address,
            shared,
            _server: AbortOnDropHandle::new(tokio::spawn(serving.into_future())),
        })
    }

    /// How many model requests have come.
    pub fn requests(&self) -> usize {
        self.shared
            .seen
            .lock()
            .expect("no holder panics")
            .values()
            .sum()
    }
}

fn json_response(status: u16, body: &Value) -> Response {
    let status = StatusCode::from_u16(status).expect("the relays use real statuses");
    let wait = (status >= StatusCode::TOO_MANY_REQUESTS).then_some([(header::RETRY_AFTER, "0")]);
    (
        status,
        [(header::CONTENT_TYPE, "application/json")],
        wait,
        body.to_string(),
    )
        .into_response()
}

async fn serve_mcp(body: Bytes) -> Response {
    let answer = mcp::answer(&serde_json::from_slice(&body).unwrap_or_default());
    answer.map_or(StatusCode::ACCEPTED.into_response(), |answer| {
        json_response(200, &answer)
    })
}

async fn serve_relay(
    State(shared): State<Arc<Shared>>,
    Path((name, path)): Path<(String, String)>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let (wait, between) = match shared.pace {
        Pace::Fixed(wait) => (wait, Duration::ZERO),
        Pace::Lifelike => (
            Duration::from_millis(280 + 45 * (name.len() as u64 - 1) % 500 + fastrand::u64(..150)),
            Duration::from_millis(35),
        ),
    };
    let due = Instant::now() + wait;
    let response = respond(&shared, &name, &path, headers, &body, between).unwrap_or_else(
        |ErrorReply { status, message }| {
            let kind = if status < 500 {
                "invalid_request_error"
            } else {
                "api_error"
            };
            json_response(
                status,
                &json!({"type": "error", "error": {"type": kind, "message": message}}),
            )
        },
    );
    tokio::time::sleep_until(due).await;
    response
}

fn respond(
    shared: &Shared,
    name: &str,
    path: &str,
    headers: HeaderMap,
    body: &[u8],
    between: Duration,
) -> Result<Response, ErrorReply> {
    let Some(relay) = relays().find(|relay| relay.name == name) else {
        return refuse(404, format!("Invalid URL (POST /{name}/{path})"));
    };
    let mut request = Request::read(path, headers, body)?;
    request.nth = shared.count(name, &request);
    let deviation = if relay.dialects.contains(&request.dialect) {
        relay.deviation
    } else {
        Deviation::None
    };
    if let Deviation::Request(deviation) = deviation {
        deviation(&mut request)?;
    }
    request.validate()?;
    let mut completion = scripted_model::complete(&request);
    if let Deviation::Reply(deviation) = deviation {
        deviation(&request, &mut completion);
    }
    let (whole, mut events) = render::render(&request, &completion);
    if !request.stream {
        return Ok(json_response(200, &whole));
    }
    if let Deviation::Events(deviation) = deviation {
        deviation(&request, &mut events);
    }
    let mut frames = render::frames(request.dialect, &events);
    if let Deviation::Frames(deviation) = deviation {
        deviation(&request, &mut frames);
    }
    let pieces: Vec<Vec<u8>> = match deviation {
        Deviation::Packets(size) => frames
            .concat()
            .as_bytes()
            .chunks(size)
            .map(Vec::from)
            .collect(),
        _ if between.is_zero() => vec![frames.concat().into()],
        _ => frames.into_iter().map(Vec::from).collect(),
    };
    let between = between.min(Duration::from_secs(2) / (pieces.len() as u32 + 1));
    let paced = stream::iter(pieces)
        .enumerate()
        .then(move |(index, piece)| async move {
            if index > 0 && between >= Duration::from_millis(1) {
                tokio::time::sleep(between).await;
            } else if index > 0 {
                tokio::task::yield_now().await;
            }
            Ok::<_, Infallible>(piece)
        });
    Ok((
        [(header::CONTENT_TYPE, "text/event-stream")],
        Body::from_stream(paced),
    )
        .into_response())
}

impl Shared {
    fn count(&self, relay: &str, request: &Request) -> usize {
        let opening = if let Some(Item::User(text)) = request.history.first() {
            text.as_str()
        } else {
            ""
        };
        let words: String = opening
            .chars()
            .filter(|c| c.is_lowercase())
            .take(60)
            .collect();
        let kind: (&str, Dialect, bool, usize, String) = (
            relay,
            request.dialect,
            request.stream,
            request.history.len(),
            words,
        );
        let mut seen = self.seen.lock().expect("no holder panics");
        let count = seen.entry(format!("{kind:?}")).or_default();
        *count += 1;
        *count - 1
    }
}
