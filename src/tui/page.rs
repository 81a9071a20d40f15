//! What is shown over a screen: the help, an MCP server, or a question.

use super::offer::Offer;
use super::pager::Pager;
use super::pages;
use crate::model::Run;

pub struct Page {
    pub topic: Topic,
    pub pager: Pager,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Help,
    Invitations,
    Question(Offer),
    Server(usize),
}

impl Page {
    pub fn help() -> Self {
        Self {
            topic: Topic::Help,
            pager: Pager::new(pages::help()),
        }
    }

    pub fn invitations(watch: &crate::engine::Watch) -> Self {
        Self {
            topic: Topic::Invitations,
            pager: Pager::new(pages::invitations(&watch.invitations, None)),
        }
    }

    pub fn server(index: usize, run: &Run) -> Self {
        Self {
            topic: Topic::Server(index),
            pager: Pager::new(pages::server(&run.servers[index])),
        }
    }

    pub fn update_server(&mut self, index: usize, run: &Run) {
        if self.topic == Topic::Server(index) {
            self.pager.document = pages::server(&run.servers[index]);
        }
    }

    pub fn title(&self, run: &Run) -> String {
        match self.topic {
            Topic::Help => "Help".into(),
            Topic::Invitations => "Start a client through a relay".into(),
            Topic::Question(offer) => offer.title(),
            Topic::Server(index) => format!("MCP server {}", run.servers[index].name),
        }
    }
}
