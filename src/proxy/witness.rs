//! Keeps a copy of an exchange as it passes. It holds no byte back, and past its limits it only stops copying.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Instant;

use bytes::Bytes;
use http_body::{Body as _, Frame, SizeHint};
use http_body_util::BodyExt;
use hyper::Method;
use hyper::body::Incoming;
use hyper::http::{request, response};

use super::Body;
use crate::model::{Arrival, Capture, Header, Observation};
use crate::transport::{LARGEST_REPLY, Stage, clock, describe, header_list};

/// Twice what any provider takes.
pub(super) const LARGEST_REQUEST: usize = 64 << 20;

/// An exchange that has passed, with nothing decoded or masked.
pub struct Overheard {
    pub method: Method,
    pub url: String,
    pub proxy: Option<String>,
    pub headers: Vec<Header>,
    pub(super) request: Vec<Bytes>,
    /// Its body is as it came, perhaps compressed.
    pub reply: Capture,
    pub termination: Termination,
    /// It passed a limit, so the copy is not whole.
    pub is_too_large: bool,
}

#[derive(Clone, PartialEq)]
pub enum Termination {
    Complete,
    /// The client hung up.
    Cancelled,
    Failed(Observation),
}

#[derive(Default)]
struct RequestCopy {
    pieces: Vec<Bytes>,
    length: usize,
    /// The client stopped sending.
    is_broken: bool,
}

/// Reports the exchange when it is dropped.
pub(super) struct Witness {
    report: Option<(Overheard, Report)>,
    request: Arc<Mutex<RequestCopy>>,
    started: Instant,
}

type Report = Box<dyn FnOnce(Overheard) + Send>;

impl Overheard {
    /// The bytes that it holds.
    pub fn size(&self) -> usize {
        self.request.iter().map(Bytes::len).sum::<usize>() + self.reply.body.len()
    }
}

impl Witness {
    pub fn new(
        head: &request::Parts,
        url: &str,
        proxy: Option<String>,
        on_end: impl FnOnce(Overheard) + Send + 'static,
    ) -> Self {
        let overheard = Overheard {
            method: head.method.clone(),
            url: url.into(),
            proxy,
            headers: header_list(&head.headers),
            request: Vec::new(),
            reply: Capture::default(),
            termination: Termination::Cancelled,
            is_too_large: false,
        };
        Self {
            report: Some((overheard, Box::new(on_end))),
            request: Arc::default(),
            started: clock::now(),
        }
    }

    /// Times leave connecting out, as those of the checks do.
    pub fn start_clock(&mut self) {
        self.started = clock::now();
    }

    fn milliseconds(&self) -> u32 {
        clock::milliseconds(self.started, clock::now())
    }

    pub fn copy_request(&self, body: Body) -> Body {
        let copy = self.request.clone();
        let broken = self.request.clone();
        let copying = body.inspect_frame(move |frame| {
            let mut copy = copy.lock().expect("no holder panics");
            copy.length += frame.data_ref().map_or(0, Bytes::len);
            if copy.length <= LARGEST_REQUEST {
                copy.pieces.extend(frame.data_ref().cloned());
            } else {
                copy.pieces = Vec::new();
            }
        });
        let noting =
            copying.inspect_err(move |_| broken.lock().expect("no holder panics").is_broken = true);
        noting.boxed_unsync()
    }

    pub fn copy_reply(mut self, head: &response::Parts, body: Incoming) -> ReplyCopy {
        let ms = self.milliseconds();
        if let Some((overheard, _)) = &mut self.report {
            overheard.reply.status = Some(head.status.as_u16());
            overheard.reply.headers = header_list(&head.headers);
            overheard.reply.first_byte_ms = Some(ms);
        }
        if body.is_end_stream() {
            self.end(Termination::Complete);
        }
        ReplyCopy {
            body,
            witness: self,
            error: None,
        }
    }

    fn add(&mut self, bytes: &[u8]) {
        let ms = self.milliseconds();
        let Some((overheard, _)) = &mut self.report else {
            return;
        };
        let reply = &mut overheard.reply;
        overheard.is_too_large |= reply.body.len() + bytes.len() > LARGEST_REPLY;
        if overheard.is_too_large {
            reply.body = Vec::new();
            return;
        }
        reply.body.extend_from_slice(bytes);
        reply.arrivals.pop_if(|last| last.ms == ms);
        let length = reply.body.len();
        reply.arrivals.push(Arrival { length, ms });
    }

    /// Only the first termination counts.
    pub fn end(&mut self, termination: Termination) {
        let Some((mut overheard, report)) = self.report.take() else {
            return;
        };
        let request = std::mem::take(&mut *self.request.lock().expect("no holder panics"));
        overheard.termination = if request.is_broken {
            Termination::Cancelled
        } else {
            termination
        };
        overheard.request = request.pieces;
        overheard.is_too_large |= request.length > LARGEST_REQUEST;
        overheard.reply.total_ms = self.milliseconds();
        report(overheard);
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.end(Termination::Cancelled);
    }
}

pub(super) struct ReplyCopy {
    body: Incoming,
    witness: Witness,
    /// Held for one turn, since hyper would drop what it has not yet written.
    error: Option<hyper::Error>,
}

impl http_body::Body for ReplyCopy {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        if let Some(error) = self.error.take() {
            return Poll::Ready(Some(Err(error)));
        }
        let frame = match ready!(Pin::new(&mut self.body).poll_frame(context)).transpose() {
            Ok(frame) => frame,
            Err(error) => {
                self.witness
                    .end(Termination::Failed(describe(&error, Stage::Connected)));
                self.error = Some(error);
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
        };
        if let Some(bytes) = frame.as_ref().and_then(Frame::data_ref) {
            self.witness.add(bytes);
        }
        if frame.is_none() || self.body.is_end_stream() {
            self.witness.end(Termination::Complete);
        }
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.error.is_none() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
