//! Writes the documents that the dashboard shows.

mod aligned;
mod evidence;
mod explanation;
mod help;

use super::document::Document;
use super::entry::{Entry, raw};
use super::theme;
use crate::model::Server;
use crate::text::list;
use crate::wording::server_facts;
use explanation::finding;

pub use aligned::aligned;
pub use evidence::evidence;
pub use explanation::{expectation, explanation, headline};
pub use help::help;

type Entries = Vec<Entry<'static>>;

pub fn server_summary(server: &Server) -> Entries {
    let mut entries: Entries = server
        .findings
        .iter()
        .flat_map(|each| finding(each, None, false))
        .collect();
    if entries.is_empty() {
        let text = server.status.map_or("Connecting.".into(), |status| {
            format!(
                "{} It lists its tools: {}.",
                status.glyph(),
                server_facts(server)
            )
        });
        entries.push(Entry::prose(text, theme::status(server.status)));
    }
    entries.push(Entry::field("Target", server.target.clone()));
    entries
}

pub fn server(server: &Server) -> Document {
    let mut entries = server_summary(server);
    if !server.tools.is_empty() {
        entries.extend(raw(
            "Tools",
            &list(server.tools.iter().map(|tool| &tool.name)),
            theme::PLAIN,
        ));
    }
    entries.extend([Entry::blank(), Entry::prose("Evidence", theme::KEY)]);
    entries.extend(
        server
            .log
            .iter()
            .flat_map(|line| raw(&format!("  {:>6} ms", line.ms), &line.text, theme::PLAIN)),
    );
    entries.into()
}

/// Raw and with no gutter, so that a line which is selected with the mouse is whole.
pub fn invitations(invitations: &[(String, String)], chosen: Option<usize>) -> Entries {
    let each = invitations
        .iter()
        .enumerate()
        .flat_map(|(index, (title, line))| {
            let title = match chosen {
                Some(chosen) if chosen == index => Entry::prose(format!("› {title}"), theme::KEY),
                _ => Entry::prose(title.clone(), theme::STRONG),
            };
            let line = Entry {
                is_raw: true,
                ..Entry::prose(line.clone(), theme::PLAIN)
            };
            [title, line, Entry::blank()]
        });
    each.collect()
}
