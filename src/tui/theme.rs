//! The terminal's own palette and no backgrounds, so that light and dark themes both work. Nothing
//! is shown by colour alone.

use ratatui::style::{Color, Style};

use crate::model::{Status, Support};
use crate::verdict::Outlook;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dim();
pub const ACCENT: Style = Style::new().fg(Color::Cyan);
pub const KEY: Style = ACCENT.bold();
pub const SELECTED: Style = Style::new().reversed().bold();
pub const MATCH: Style = Style::new().reversed();
pub const GOOD: Style = Style::new().fg(Color::Green);
pub const BAD: Style = Style::new().fg(Color::Red);
pub const ADDED: Style = Style::new().fg(Color::Cyan).bold();
pub const OFFENDING: Style = BAD.bold().underlined();
pub const CURSOR: Style = KEY.not_dim().reversed();
pub const STRING: Style = GOOD;
pub const LITERAL: Style = Style::new().fg(Color::Magenta);
pub const CAUTION: Style = Style::new().fg(Color::Yellow).bold();
const UNSURE: Style = Style::new().fg(Color::Magenta);

pub const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

pub fn status(status: Option<Status>) -> Style {
    match status {
        Some(Status::Pass) => GOOD,
        Some(Status::Warn) => CAUTION,
        Some(Status::Fail) => BAD.bold(),
        Some(Status::Inconclusive) => UNSURE,
        Some(Status::Skipped) => FAINT,
        None => ACCENT,
    }
}

pub fn outlook(outlook: Outlook) -> Style {
    match outlook {
        Outlook::Works => GOOD,
        Outlook::Limited => CAUTION,
        Outlook::Broken => BAD,
        Outlook::Untested => UNSURE,
        Outlook::Pending => FAINT,
    }
}

pub fn support(support: Support) -> Style {
    match support {
        Support::Works => GOOD,
        Support::Degraded => CAUTION,
        Support::Breaks => BAD,
        Support::NotTested => FAINT,
    }
}
