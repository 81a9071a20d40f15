//! What is shown over a screen: the help, an MCP server, or a question.

use super::entry::Entry;
use super::offer::Offer;
use super::pager::Pager;
use super::{pages, theme};
use crate::clients::profile;
use crate::model::{Client, Run};
use crate::report::setup::Setup;

pub struct Page {
    pub topic: Topic,
    pub pager: Pager,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Help,
    Invitations,
    Setup(Client),
    Question(Offer),
    Server(usize),
}

impl Page {
    /// Its text is written as it is drawn, to fit the window.
    pub fn help() -> Self {
        Self {
            topic: Topic::Help,
            pager: Pager::default(),
        }
    }

    pub fn invitations(watch: &crate::engine::Watch) -> Self {
        Self {
            topic: Topic::Invitations,
            pager: Pager::new(pages::invitations(&watch.invitations, None)),
        }
    }

    pub fn setup(client: Client, setup: &Setup) -> Self {
        let text = Entry {
            is_raw: true,
            ..Entry::prose(setup.text.clone(), theme::STRONG)
        };
        let mut entries = vec![text, Entry::blank()];
        entries.extend(
            setup
                .remarks
                .iter()
                .map(|remark| Entry::prose(remark.clone(), theme::PLAIN)),
        );
        Self {
            topic: Topic::Setup(client),
            pager: Pager::new(entries),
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
            Topic::Setup(client) => format!("Set up {}", profile(client).name),
            Topic::Question(offer) => offer.title(),
            Topic::Server(index) => format!("MCP server {}", run.servers[index].name),
        }
    }
}
