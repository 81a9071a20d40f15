//! Serves each relay under `/<name>/`, in every dialect.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::net::TcpSocket;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::simulator::{Served, Simulator};
use super::{mcp, vendor};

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
    relays: Simulator,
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
            relays: Simulator::default(),
        });
        let routes = Router::new()
            .route("/mcp", post(serve_mcp))
            .route("/{relay}/{*path}", get(serve_models).post(serve_relay));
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
        self.shared.relays.requests()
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

async fn serve_models(
    Path((name, _)): Path<(String, String)>,
    RawQuery(query): RawQuery,
) -> Response {
    json_response(200, &vendor::models(&name, &query.unwrap_or_default()))
}

async fn serve_relay(
    State(shared): State<Arc<Shared>>,
    Path((name, path)): Path<(String, String)>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let name = match vendor::admit(&name, &path, &query.unwrap_or_default(), &headers, &body) {
        Ok(relay) => relay,
        Err((status, message)) => {
            return json_response(status, &json!({"error": {"message": message}}));
        }
    };
    let (wait, between) = match shared.pace {
        Pace::Fixed(wait) => (wait, Duration::ZERO),
        Pace::Lifelike => (
            Duration::from_millis(280 + 45 * (name.len() as u64 - 1) % 500 + fastrand::u64(..150)),
            Duration::from_millis(35),
        ),
    };
    let mut due = Instant::now() + wait;
    let response = match shared.relays.answer(name, &path, headers, &body) {
        Served::Json { status, body } => json_response(status, &body),
        Served::Events(frames) if between.is_zero() => {
            stream_response(vec![frames.concat()], between)
        }
        Served::Held(time, whole) => {
            due += time;
            stream_response(vec![whole], between)
        }
        Served::Events(pieces) | Served::Packets(pieces) => stream_response(pieces, between),
    };
    tokio::time::sleep_until(due).await;
    response
}

/// Sends the pieces this far apart, but all within two seconds.
fn stream_response(pieces: Vec<Vec<u8>>, between: Duration) -> Response {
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
    let headers = [(header::CONTENT_TYPE, "text/event-stream")];
    (headers, Body::from_stream(paced)).into_response()
}
