//! A watch on a client's own traffic. One thread forwards it, and another judges copies, so that
//! nothing which befalls the second touches the first.

mod clerk;
mod outline;
mod tally;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::{Request, Response, StatusCode};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::task::AbortOnDropHandle;

use crate::model::{Change, Event, Run};
use crate::proxy::{Body, Door, Handler, Line, Overheard, Upstream, refusal};
use crate::redact::Secrets;
use crate::transport::SOCKETS;
use clerk::{Clerk, Entry};

/// The copies that may wait to be judged. Past this, an exchange is only forwarded.
const BACKLOG_BYTES: usize = 96 << 20;
/// What an empty copy counts as.
const SMALLEST_COPY: usize = 8 << 10;

pub struct WatchedRelay {
    pub name: String,
    pub key_env: Option<String>,
    pub upstream: Arc<Upstream>,
}

/// What is to be watched.
pub struct Watching {
    pub door: Door,
    pub relays: Vec<WatchedRelay>,
    pub secrets: Secrets,
    pub keeps_content: bool,
}

pub struct Watch {
    entries: mpsc::UnboundedReceiver<Entry>,
    server: Option<AbortOnDropHandle<()>>,
    counts: Arc<Counts>,
    /// Of the latest request that was for no model's reply, and how many there were.
    pub side_requests: Option<(String, usize)>,
    /// What each relay is called, and the command that starts a client through it.
    pub invitations: Vec<(String, String)>,
}

#[derive(Default)]
struct Counts {
    in_flight: AtomicUsize,
    missed: AtomicUsize,
}

/// With the number of its relay, and its share of the backlog.
type QueuedCopy = (usize, Overheard, OwnedSemaphorePermit);

#[derive(Clone)]
struct Switchboard {
    upstreams: Arc<[Arc<Upstream>]>,
    copies: std::sync::mpsc::Sender<QueuedCopy>,
    backlog: Arc<Semaphore>,
    counts: Arc<Counts>,
}

impl Watching {
    /// Returns the address that stands for the relay's base URL.
    pub fn add(&mut self, relay: WatchedRelay) -> String {
        self.relays.push(relay);
        format!("{}/{}", self.door.url(), self.relays.len() - 1)
    }

    pub fn start(self) -> Watch {
        let (copies, to_judge) = std::sync::mpsc::channel::<QueuedCopy>();
        let (entered, entries) = mpsc::unbounded_channel();
        let counts = Arc::<Counts>::default();
        let board = Switchboard {
            upstreams: self
                .relays
                .iter()
                .map(|relay| relay.upstream.clone())
                .collect(),
            copies,
            backlog: Arc::new(Semaphore::new(BACKLOG_BYTES)),
            counts: counts.clone(),
        };
        let mut clerk = Clerk::new(self.relays, self.secrets, self.keeps_content);
        let clerks_counts = counts.clone();
        std::thread::spawn(move || {
            for (relay, overheard, _share) in to_judge {
                let enter = std::panic::AssertUnwindSafe(|| clerk.enter(relay, overheard));
                match std::panic::catch_unwind(enter) {
                    Ok(entry) => drop(entered.send(entry)),
                    Err(_) => drop(clerks_counts.missed.fetch_add(1, Relaxed)),
                }
            }
        });
        let serving = self.door.serve(move || (board.clone(), Line::default()));
        Watch {
            entries,
            server: Some(AbortOnDropHandle::new(
                SOCKETS.spawn(async { drop(serving.await) }),
            )),
            counts,
            side_requests: None,
            invitations: Vec::new(),
        }
    }
}

impl Handler for (Switchboard, Line) {
    async fn handle(&self, path: String, request: Request<Incoming>) -> Response<Body> {
        let (board, line) = self;
        let (number, rest) = path[1..].split_at(path[1..].find('/').unwrap_or(path.len() - 1));
        let relay = number
            .parse()
            .ok()
            .filter(|&relay| relay < board.upstreams.len());
        let Some(relay) = relay else {
            return refusal(StatusCode::NOT_FOUND, "no relay is watched at this path");
        };
        board.counts.in_flight.fetch_add(1, Relaxed);
        let queue = board.clone();
        let request = request.map(BodyExt::boxed_unsync);
        let on_end = move |overheard| queue.hand_over(relay, overheard);
        line.forward(&board.upstreams[relay], rest, request, on_end)
            .await
    }
}

impl Switchboard {
    fn hand_over(&self, relay: usize, overheard: Overheard) {
        self.counts.in_flight.fetch_sub(1, Relaxed);
        let size = overheard.size().max(SMALLEST_COPY) as u32;
        let share = self.backlog.clone().try_acquire_many_owned(size).ok();
        if share.is_none_or(|share| self.copies.send((relay, overheard, share)).is_err()) {
            self.counts.missed.fetch_add(1, Relaxed);
        }
    }
}

impl Watch {
    pub fn in_flight(&self) -> usize {
        self.counts.in_flight.load(Relaxed)
    }

    /// Exchanges that were forwarded while judging was too far behind, or whose judging panicked.
    pub fn missed(&self) -> usize {
        self.counts.missed.load(Relaxed)
    }

    /// Closes every connection. What has passed is still judged.
    pub fn stop(&mut self) {
        self.server = None;
    }

    /// Waits for the next exchange, and applies it. Safe to cancel; None once it has stopped and all is judged.
    pub async fn next(&mut self, run: &mut Run) -> Option<Change> {
        loop {
            let (number, new_row, attempt, traffic) = match self.entries.recv().await? {
                Entry::Side(latest) => {
                    let earlier = self.side_requests.take().map_or(0, |(_, count)| count);
                    self.side_requests = Some((latest, earlier + 1));
                    continue;
                }
                Entry::Exchange {
                    row,
                    new_row,
                    attempt,
                    traffic,
                } => (row, new_row, *attempt, *traffic),
            };
            let layout = new_row.map(|row| run.apply(Event::RowAdded(row)));
            let row = run
                .row_ids()
                .nth(number)
                .expect("a row comes with its first exchange");
            let change = run.apply(Event::Overheard {
                row,
                attempt,
                traffic,
            });
            return Some(layout.unwrap_or(change));
        }
    }
}
