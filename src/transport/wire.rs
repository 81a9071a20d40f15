//! Reads sockets on a thread that does nothing else, so that judging one reply never shifts the
//! arrival times of another.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, LazyLock, OnceLock};
use std::task::{Context, Poll};
use std::time::Instant;

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use reqwest::RequestBuilder;
use reqwest::header::HeaderMap;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::clock;

/// How many reads may wait for their reader before the socket is left alone.
const BACKLOG: usize = 32;
/// The same in bytes, since one read can have hundreds of kilobytes.
const BACKLOG_BYTES: usize = 128 << 10;

pub static SOCKETS: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("sockets")
        .enable_all()
        .build()
        .expect("a thread can be started")
});

pub enum Read {
    Head(u16, Box<HeaderMap>),
    /// With its share of the backlog.
    Body(Bytes, OwnedSemaphorePermit),
    End(reqwest::Result<()>),
    Panicked,
}

/// One request in flight. Dropping it closes the connection.
pub struct Wire {
    reads: mpsc::Receiver<(Instant, Read)>,
    opened: Instant,
    written: Arc<OnceLock<Instant>>,
    _task: AbortOnDropHandle<()>,
}

impl Wire {
    pub fn open(mut request: RequestBuilder, body: Option<String>) -> Self {
        let written = Arc::new(OnceLock::new());
        let (sender, reads) = mpsc::channel(BACKLOG);
        if let Some(body) = body {
            request = request.body(reqwest::Body::wrap(Stamped {
                bytes: body.into(),
                written: written.clone(),
            }));
        }
        let task = SOCKETS.spawn(async move {
            // The reader goes away only together with this task.
            let report = async |at, read| drop(sender.send((at, read)).await);
            let exchange = async {
                let mut response = request.send().await?;
                let headers = Box::new(std::mem::take(response.headers_mut()));
                report(
                    clock::now(),
                    Read::Head(response.status().as_u16(), headers),
                )
                .await;
                let backlog = Arc::new(Semaphore::new(BACKLOG_BYTES));
                while let Some(bytes) = response.chunk().await? {
                    let at = clock::now();
                    let share = backlog
                        .clone()
                        .acquire_many_owned(bytes.len().min(BACKLOG_BYTES) as u32);
                    report(
                        at,
                        Read::Body(bytes, share.await.expect("the semaphore is never closed")),
                    )
                    .await;
                }
                Ok(())
            };
            let end = exchange.await;
            report(clock::now(), Read::End(end)).await;
        });
        Self {
            reads,
            opened: clock::now(),
            written,
            _task: AbortOnDropHandle::new(task),
        }
    }

    /// The next read and when it came, or None at the deadline.
    pub async fn next(&mut self, deadline: Instant) -> Option<(Instant, Read)> {
        let read = loop {
            match tokio::time::timeout(deadline - clock::now(), self.reads.recv()).await {
                Ok(read) => break read,
                Err(_) if clock::now() >= deadline => return None,
                Err(_) => {}
            }
        };
        let (at, read) = read.unwrap_or_else(|| (clock::now(), Read::Panicked));
        (at <= deadline).then_some((at, read))
    }

    /// Counted from when the request was written, so that only the relay's own time is in it.
    pub fn milliseconds(&self, at: Instant) -> u32 {
        clock::milliseconds(*self.written.get().unwrap_or(&self.opened), at)
    }
}

/// A request's body, which notes when the connection asks for it.
struct Stamped {
    bytes: Bytes,
    written: Arc<OnceLock<Instant>>,
}

impl http_body::Body for Stamped {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.written.get_or_init(clock::now);
        Poll::Ready(
            Some(std::mem::take(&mut self.bytes))
                .filter(|bytes| !bytes.is_empty())
                .map(|bytes| Ok(Frame::data(bytes))),
        )
    }

    fn is_end_stream(&self) -> bool {
        self.bytes.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.bytes.len() as u64)
    }
}
