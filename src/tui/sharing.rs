//! What the keys that copy, report and export take from the screen.

use super::app::{App, Notice};
use super::keymap::Action;
use super::page::Topic;
use super::pager::Pager;
use super::pages;
use super::screen::Screen;
use super::update::Effect;
use crate::clients::{agent, profile};
use crate::model::{Attempt, Client};
use crate::report::bug::{self, Chosen};
use crate::report::setup::Setup;
use crate::text::visible;

impl App {
    pub(super) fn setup(&self, client: Option<Client>) -> Option<(Client, Result<Setup, String>)> {
        let id = self.row()?;
        let row = &self.session.run[id];
        let client = client.unwrap_or(agent(row.dialect));
        Some((
            client,
            Setup::of(&self.session.run, &self.verdicts, id, client),
        ))
    }

    pub(super) fn export(&self) -> Effect {
        let part = match &self.screen {
            Screen::Comparison(comparison) => Some(&comparison.sides),
            Screen::Aligned(aligned) => Some(&aligned.sides),
            _ => None,
        };
        let compared = part.filter(|sides| sides.rows != self.grid.order);
        let part = match compared {
            Some(sides) => Some((sides.rows.clone(), "those that were compared".into())),
            None => self
                .grid
                .restriction()
                .map(|reason| (self.grid.order.clone(), reason)),
        };
        Effect::Export(part.filter(|(rows, _)| rows.len() < self.session.run.rows.len()))
    }

    /// The one that is open, or else the one that decides the chosen cell.
    fn attempt(&self) -> Option<&Attempt> {
        let open = self.screen.attempt(&self.session.run);
        open.or_else(|| self.cell()?.deciding().map(|attempt| &**attempt))
    }

    pub(super) fn bug_report(&mut self) -> Option<Effect> {
        let run = &self.session.run;
        let chosen = Chosen {
            row: self.row()?,
            column: self.grid.column,
            attempt: self.attempt(),
        };
        let relay = run[chosen.row].name.clone();
        let Some(text) = bug::render(run, chosen) else {
            self.complain("This relay has no fault to report to its operator.");
            return None;
        };
        Some(Effect::SaveBugReport { relay, text })
    }

    /// The one under the cursor, while those are all that a watch has to show.
    fn invitation(&self) -> Option<&(String, String)> {
        let watch = self
            .session
            .watch
            .as_ref()
            .filter(|_| self.session.run.rows.is_empty())?;
        watch.invitations.get(self.invitation)
    }

    pub(super) fn copy(&mut self) -> Option<Effect> {
        let (what, text) = if let Some(Topic::Setup(client)) = self.topic() {
            ("the configuration", self.setup(Some(client))?.1.ok()?.text)
        } else if let Some((pager, chunks)) = self.pager() {
            ("this pane", pager.text(chunks).to_plain())
        } else if let Some((_, line)) = self.invitation() {
            ("the line that starts a client", line.clone())
        } else if let Some(client) = self.grid.client {
            let setting = profile(client).setting(&self.session.run[self.row()?].base_url);
            ("this row's base URL", visible(&setting).into())
        } else {
            let explanation = pages::explanation(self.attempt()?, &self.cell()?.check, None);
            (
                "the explanation",
                Pager::new(explanation).text(&[]).to_plain(),
            )
        };
        self.notice = Some(Notice::done(format!(
            "Sent {what} to the terminal's clipboard."
        )));
        Some(Effect::Copy(text))
    }

    /// Whether a key would do anything here, and so belongs in the footer and the help.
    pub(super) fn is_useful(&self, action: Action) -> bool {
        use Action::*;
        match action {
            Rerun | RerunRow | Repeat | FullSuite | Mcp | Agent | TestClient | Reload => {
                self.session.scheduler.is_some()
            }
            Add | PickModel => self.config.is_some(),
            Invitations => self.session.watch.is_some(),
            _ => true,
        }
    }
}
