//! The MCP side of a run: starts the servers, and hands their tools to the checks that wait for them.

use std::sync::Arc;

use tokio::sync::watch;

use super::shared::Shared;
use super::tasks::{Message, Subject, Tasks};
use crate::checks::ServerTool;
use crate::config::McpServer;
use crate::mcp::{self, Detail};
use crate::model::{Change, Event, Run, Server, Tool};

/// None until every server has answered.
pub type UserTools = watch::Receiver<Option<Vec<ServerTool>>>;

pub struct Servers {
    pub configured: Vec<McpServer>,
    /// Each one's tools with nothing masked, which the run must not hold. None until it has answered.
    listed: Vec<Option<Vec<Tool>>>,
    published: watch::Sender<Option<Vec<ServerTool>>>,
}

impl Servers {
    pub fn new(configured: Vec<McpServer>) -> Self {
        let servers = Self {
            listed: vec![None; configured.len()],
            configured,
            published: watch::Sender::new(None),
        };
        servers.publish();
        servers
    }

    pub fn user_tools(&self) -> UserTools {
        self.published.subscribe()
    }

    pub fn start(&mut self, index: usize, shared: &Arc<Shared>, tasks: &mut Tasks, run: &mut Run) {
        tasks.cancel(|subject| *subject == Subject::Server(index));
        let server = self.configured[index].clone();
        let target = mcp::target(&server, Detail::Outline, &shared.redactor());
        run.apply(Event::Server(
            index,
            Box::new(Server {
                name: server.name.clone(),
                target,
                ..Server::default()
            }),
        ));
        self.listed[index] = None;
        self.publish();
        let shared = shared.clone();
        tasks.spawn(Subject::Server(index), async move |_| {
            Message::Server(Box::new(
                mcp::examine(&server, &shared.clients, &shared.redactor()).await,
            ))
        });
    }

    pub fn finish(
        &mut self,
        index: usize,
        record: Server,
        tools: Vec<Tool>,
        run: &mut Run,
    ) -> Change {
        self.listed[index] = Some(tools);
        self.publish();
        run.apply(Event::Server(index, Box::new(record)))
    }

    /// Takes over the answers of the same servers in an earlier run, if they all have one.
    pub fn inherit(&mut self, earlier: &Self, earlier_run: &Run, run: &mut Run) {
        let Some(listed) = earlier.listed.iter().cloned().collect::<Option<Vec<_>>>() else {
            return;
        };
        for (index, tools) in listed.into_iter().enumerate() {
            self.finish(index, earlier_run.servers[index].clone(), tools, run);
        }
    }

    fn publish(&self) {
        let mut all = Vec::new();
        for (server, tools) in self.configured.iter().zip(&self.listed) {
            let Some(tools) = tools else {
                self.published.send_replace(None);
                return;
            };
            all.extend(tools.iter().map(|tool| ServerTool {
                server: server.name.clone(),
                tool: tool.clone(),
            }));
        }
        self.published.send_replace(Some(all));
    }
}
