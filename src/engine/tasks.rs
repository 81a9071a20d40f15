//! The tasks that are running, and the channel on which they report.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::mcp::Examined;
use crate::model::{AttemptId, Update};

/// What a task works on.
#[derive(Clone, PartialEq, Eq)]
pub enum Subject {
    Attempt(AttemptId),
    Server(usize),
}

/// What a task reports. All of it is masked, but for a server's tools.
pub enum Message {
    Attempt(Update),
    Server(Box<Examined>),
    Panicked,
}

/// Names one task. A cancelled task's ticket is void, which drops its late messages.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Ticket(u64);

#[derive(Clone)]
pub struct Reporter {
    ticket: Ticket,
    sender: mpsc::UnboundedSender<(Ticket, Message)>,
}

impl Reporter {
    pub fn send(&self, message: Message) {
        // Nobody listens once the run has ended.
        let _ = self.sender.send((self.ticket, message));
    }
}

pub struct Tasks {
    running: HashMap<Ticket, (Subject, AbortOnDropHandle<()>)>,
    issued: u64,
    sender: mpsc::UnboundedSender<(Ticket, Message)>,
    receiver: mpsc::UnboundedReceiver<(Ticket, Message)>,
}

impl Tasks {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self {
            running: HashMap::new(),
            issued: 0,
            sender,
            receiver,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    /// The task returns its last message. If it panics, that is `Panicked`.
    pub fn spawn<F>(&mut self, subject: Subject, task: impl FnOnce(Reporter) -> F)
    where
        F: Future<Output = Message> + Send + 'static,
    {
        self.issued += 1;
        let reporter = Reporter {
            ticket: Ticket(self.issued),
            sender: self.sender.clone(),
        };
        let work = AssertUnwindSafe(task(reporter.clone())).catch_unwind();
        let handle =
            tokio::spawn(async move { reporter.send(work.await.unwrap_or(Message::Panicked)) });
        self.running.insert(
            Ticket(self.issued),
            (subject, AbortOnDropHandle::new(handle)),
        );
    }

    pub fn cancel(&mut self, is_cancelled: impl Fn(&Subject) -> bool) {
        self.running
            .retain(|_, (subject, _)| !is_cancelled(subject));
    }

    /// Safe to cancel; waits for ever when nothing runs.
    pub async fn next(&mut self) -> (Subject, Message) {
        loop {
            let (ticket, message) = self.receiver.recv().await.expect("this holds a sender too");
            let Some((subject, _)) = self.running.get(&ticket) else {
                continue;
            };
            let subject = subject.clone();
            let is_last = match &message {
                Message::Attempt(update) => matches!(update, Update::Finished { .. }),
                Message::Server(_) | Message::Panicked => true,
            };
            if is_last {
                self.running.remove(&ticket);
            }
            return (subject, message);
        }
    }
}
