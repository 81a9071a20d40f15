//! A row's times and tokens.

use ratatui::text::Span;

use crate::text::{duration, fit};
use crate::tui::theme;
use crate::verdict::Speed;

/// The columns that a figure's number takes.
pub const NUMBER: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
pub enum Figure {
    Median,
    #[strum(to_string = "First byte")]
    FirstByte,
    #[strum(to_string = "First token")]
    FirstToken,
    Worst,
    #[strum(to_string = "All tokens")]
    Tokens,
}

impl Figure {
    pub fn of(self, speed: Speed) -> Option<u64> {
        match self {
            Self::FirstByte => speed.first_byte_ms.map(u64::from),
            Self::FirstToken => speed.first_token_ms.map(u64::from),
            Self::Median => speed.median_ms.map(u64::from),
            Self::Worst => speed.worst_ms.map(u64::from),
            Self::Tokens => Some(speed.tokens).filter(|&tokens| tokens > 0),
        }
    }

    /// In exactly `room` columns, with a bar on the scale of the largest where that leaves room for one.
    pub fn spans(self, speed: Speed, largest: u64, room: usize) -> Vec<Span<'static>> {
        let Some(value) = self.of(speed) else {
            return vec![Span::styled(fit("    –", room), theme::FAINT)];
        };
        let number = match self {
            Self::Tokens if value >= 10_000_000 => format!("{}M", value / 1_000_000),
            Self::Tokens if value >= 100_000 => format!("{}k", value / 1000),
            Self::Tokens => value.to_string(),
            _ => duration(value as u32),
        };
        let rest = room.saturating_sub(NUMBER);
        let length = if rest > NUMBER + 1 {
            (rest - 1).min(12)
        } else {
            0
        };
        let halves = (value as f64 / largest.max(1) as f64 * 2.0 * length as f64).ceil() as usize;
        let bar = format!(" {}{}", "━".repeat(halves / 2), "╸".repeat(halves % 2));
        vec![
            Span::raw(fit(&format!("{number:>NUMBER$}"), NUMBER)),
            Span::styled(fit(&bar, rest), theme::ACCENT),
        ]
    }
}
