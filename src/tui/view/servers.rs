//! The panel of MCP servers, which are the second connection.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::matrix::MatrixView;
use super::{headed, rule};
use crate::text::{clip, count, fit, width};
use crate::tui::grid::Cursor;
use crate::tui::keymap::{Action, key_of};
use crate::tui::mouse::{Target, Targets};
use crate::tui::theme;
use crate::verdict::Sides;
use crate::wording::{server_facts, side_at_fault};

impl MatrixView<'_> {
    fn configured_servers(&self) -> usize {
        self.scheduler
            .map_or(0, |scheduler| scheduler.servers().len())
    }
    pub(super) fn servers_height(&self, most: u16) -> u16 {
        match self.run.servers.len() {
            0 => u16::from(self.configured_servers() > 0),
            servers => (servers + 2).min(most.max(3).into()) as u16,
        }
    }

    pub(super) fn draw_servers(&self, frame: &mut Frame, area: Rect, targets: &mut Targets) {
        let run = self.run;
        if run.servers.is_empty() {
            let text = format!(
                "  {} not started. Press {} to test the MCP side.",
                count(self.configured_servers(), "MCP server"),
                key_of(Action::Mcp)
            );
            return frame.render_widget(Line::styled(text, theme::FAINT), area);
        }
        let [heading, body] = headed(area);
        rule(
            frame,
            heading,
            "MCP servers, tested apart from the relays",
            theme::STRONG,
            "",
        );
        let room = usize::from(body.height)
            .saturating_sub(1)
            .min(run.servers.len());
        let first = if let Cursor::Server(index) = self.grid.cursor {
            (index + 1).saturating_sub(room)
        } else {
            0
        };
        targets.add_lines(body, (first..first + room).map(Target::Server));
        let name_width = run
            .servers
            .iter()
            .map(|server| width(&server.name))
            .max()
            .unwrap_or(0)
            .min(20);
        let lines = run
            .servers
            .iter()
            .enumerate()
            .skip(first)
            .take(room)
            .map(|(index, server)| {
                let is_current = self.grid.cursor == Cursor::Server(index);
                let status = server
                    .status
                    .map_or(format!("{} connecting", self.spinner), |status| {
                        format!("{} {status}", status.glyph())
                    });
                Line::from_iter([
                    Span::styled(if is_current { "› " } else { "  " }, theme::KEY),
                    Span::raw(fit(&server.name, name_width + 2)),
                    Span::styled(
                        fit(&status, 14),
                        theme::status(server.status).patch(if is_current {
                            theme::SELECTED
                        } else {
                            theme::PLAIN
                        }),
                    ),
                    Span::styled(
                        format!(
                            " {}",
                            clip(
                                &server_facts(server),
                                usize::from(body.width).saturating_sub(name_width + 19)
                            )
                        ),
                        theme::FAINT,
                    ),
                ])
            });
        let is_running = self
            .scheduler
            .is_some_and(|scheduler| scheduler.is_running());
        let sides = if is_running { None } else { Sides::of(run) };
        let side = sides.map(|sides| {
            Line::raw(clip(
                &format!("  {}", side_at_fault(&sides)),
                body.width.into(),
            ))
        });
        frame.render_widget(Paragraph::new(lines.chain(side).collect::<Vec<_>>()), body);
    }
}
