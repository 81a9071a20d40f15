//! The steps of adding a relay.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::{headed, rule};
use crate::engine::discovery::{MOST_REQUESTS, PROBING_MAY_BE_FORBIDDEN};
use crate::text::{clip, count, list};
use crate::tui::adding::{Adding, Picker, Stage};
use crate::tui::entry::Entry;
use crate::tui::pager::Pager;
use crate::tui::theme;

pub struct AddingView {
    pub spinner: char,
    /// There are no rows yet, so the other ways to get some are offered.
    pub is_welcome: bool,
    pub warns_of_probing: bool,
}

impl AddingView {
    pub fn draw(&self, frame: &mut Frame, area: Rect, adding: &mut Adding) {
        adding.was_drawn = true;
        let [heading, body] = headed(area);
        let (title, mut entries) = self.words(adding);
        rule(frame, heading, &title, theme::STRONG, "");
        entries.insert(0, Entry::blank());
        entries.extend(
            adding
                .trouble
                .iter()
                .map(|line| Entry::prose(line.clone(), theme::BAD)),
        );
        let mut words = Pager::new(entries);
        let pasted = &adding.pasted;
        let has_list = matches!(
            adding.stage,
            Stage::WhichUrl(_) | Stage::WhichKey(_) | Stage::Picking(..)
        );
        let most = if has_list {
            body.height / 2
        } else {
            body.height
        };
        let heights = [words.rows_needed(body.width, most), 1].map(Constraint::Length);
        let [top, _, rest] =
            Layout::vertical(heights.into_iter().chain([Constraint::Fill(1)])).areas(body);
        words.draw(frame, top, &[], None);
        match &adding.stage {
            Stage::WhichUrl(cursor) => {
                draw_list(frame, rest, pasted.urls.len(), *cursor, |index| {
                    pasted.shown_url(&pasted.urls[index])
                })
            }
            Stage::WhichKey(cursor) => {
                draw_list(frame, rest, pasted.keys.len(), *cursor, |index| {
                    pasted.keys[index].to_string()
                })
            }
            Stage::Picking(_, picker) => draw_picker(frame, rest, picker),
            _ => {}
        }
    }

    fn words(&self, adding: &Adding) -> (String, Vec<Entry<'static>>) {
        let plain = |text: String| Entry::prose(text, theme::PLAIN);
        let waiting = |text: String| {
            vec![Entry::prose(
                format!("{} {text}", self.spinner),
                theme::ACCENT,
            )]
        };
        match &adding.stage {
            Stage::Paste => ("Add a relay".into(), self.invitation(adding)),
            Stage::WhichUrl(_) => (
                "Which URL?".into(),
                vec![plain(
                    "The text has several. The one that you choose gets the key.".into(),
                )],
            ),
            Stage::WhichKey(_) => (
                "Which key?".into(),
                vec![plain("The text has several.".into())],
            ),
            Stage::Question(target) => {
                let pasted = &adding.pasted;
                let url = &pasted.urls[0];
                let host = url.host_str().unwrap_or_default();
                let cost = format!(
                    "The list of models, at most {MOST_REQUESTS} tiny requests to find their APIs, and then 5 small ones for each row."
                );
                let mut entries = vec![
                    Entry::field("Host", host.to_owned()).styled(theme::KEY),
                    Entry::field("URL", pasted.shown_url(url)),
                    Entry::field("Gets", pasted.keys[0].to_string()),
                    Entry::field("Name", target.name.clone()),
                    Entry::field("Requests", cost),
                ];
                if self.warns_of_probing {
                    entries.extend([Entry::blank(), plain(PROBING_MAY_BE_FORBIDDEN.into())]);
                }
                (format!("Send the key to {host}?"), entries)
            }
            Stage::Listing(target, _) => (
                target.name.clone(),
                waiting("Reading the list of models.".into()),
            ),
            Stage::Probing(target, picker, _) => (
                target.name.clone(),
                waiting(format!("Finding the APIs of {}.", list(picker.choice()))),
            ),
            Stage::Picking(target, picker) => {
                let title = format!(
                    "{} lists {}",
                    target.name,
                    count(picker.listing.models.len(), "model")
                );
                let choice = picker.choice();
                let tested = (!choice.is_empty()).then(|| Entry::field("To test", list(choice)));
                (title, tested.into_iter().collect())
            }
        }
    }

    fn invitation(&self, adding: &Adding) -> Vec<Entry<'static>> {
        let mut entries = vec![
            Entry::prose("Paste what your vendor gave you.", theme::KEY),
            Entry::prose(
                "Shell lines, a client's settings, a link, a curl command, or any text with a URL and a key. Nothing in it is run, and it is not shown here.",
                theme::PLAIN,
            ),
            Entry::blank(),
        ];
        let characters = adding.opening.text.chars().count();
        if characters > 0 {
            entries.push(Entry::field(
                "Text",
                format!("{}, hidden", count(characters, "character")),
            ));
        } else if self.is_welcome {
            entries.push(Entry::field(
                "Or press i",
                "to import from Claude Code, Codex and cc-switch",
            ));
            entries.push(Entry::field(
                "Or press d",
                "for the demo, on simulated relays with no key",
            ));
        }
        entries
    }

    pub fn hints(&self, adding: &Adding) -> Vec<(&'static str, &'static str)> {
        match adding.stage {
            _ if adding.is_blank() && self.is_welcome => {
                vec![("i", "import"), ("d", "demo"), ("q", "quit")]
            }
            _ if adding.is_blank() => vec![("Esc", "back")],
            Stage::Paste => vec![("Enter", "read it"), ("Esc", "clear")],
            Stage::WhichUrl(_) | Stage::WhichKey(_) => {
                vec![("↑ ↓", "move"), ("Enter", "choose"), ("Esc", "cancel")]
            }
            Stage::Question(_) => vec![("y", "yes, send it"), ("n", "no")],
            Stage::Picking(..) => vec![
                ("Enter", "test"),
                ("Space", "mark"),
                ("↑ ↓", "move"),
                ("Esc", "cancel"),
            ],
            Stage::Listing(..) | Stage::Probing(..) => vec![("Esc", "cancel")],
        }
    }
}

fn draw_picker(frame: &mut Frame, area: Rect, picker: &Picker) {
    let [prompt, names] = headed(area);
    super::footer::draw_prompt(frame, prompt, "Type to search: ", &picker.input);
    draw_list(frame, names, picker.shown.len(), picker.cursor, |index| {
        let name = &picker.shown[index];
        let mark = if picker.chosen.contains(name) {
            'x'
        } else {
            ' '
        };
        let is_typed = index + 1 == picker.shown.len()
            && !picker
                .listing
                .models
                .iter()
                .any(|model| model.name == *name);
        format!(
            "[{mark}] {name}{}",
            if is_typed { "  (not in the list)" } else { "" }
        )
    });
}

/// Only the lines in sight are made.
fn draw_list(
    frame: &mut Frame,
    area: Rect,
    length: usize,
    cursor: usize,
    text: impl Fn(usize) -> String,
) {
    let height = usize::from(area.height);
    let first = (cursor + 1).saturating_sub(height);
    let lines = (first..length).take(height).map(|index| {
        let (pointer, style) = if index == cursor {
            ("› ", theme::SELECTED)
        } else {
            ("  ", theme::PLAIN)
        };
        let text = clip(&text(index), usize::from(area.width).saturating_sub(2));
        Line::from_iter([Span::styled(pointer, theme::KEY), Span::styled(text, style)])
    });
    frame.render_widget(Paragraph::new(lines.collect::<Vec<_>>()), area);
}
