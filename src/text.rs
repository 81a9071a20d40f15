//! Makes untrusted text safe to show, and fits text into terminal columns.

use std::borrow::Cow;
use std::fmt::Write;

use ratatui::buffer::CellWidth;
use unicode_segmentation::UnicodeSegmentation;

/// Characters that command a terminal, reorder a line or hide in it.
pub fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Spelt as the name of an environment variable may be.
pub fn is_identifier(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// One line of text, with every hidden character spelt as an escape.
pub fn visible(text: &str) -> Cow<'_, str> {
    replace(text, is_hidden, |c, out| match c {
        '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\x7f' => {
            write!(out, "\\x{:02x}", u32::from(c))
        }
        _ => write!(out, "{}", c.escape_default()),
    })
}

/// Like [`visible`], but line ends stay line ends.
pub fn visible_lines(text: &str) -> String {
    text.lines().map(visible).collect::<Vec<_>>().join("\n")
}

/// The same JSON, with the hidden characters that JSON allows in strings escaped too.
pub fn visible_json(json: &str) -> Cow<'_, str> {
    replace(
        json,
        |c| c >= '\x7f' && is_hidden(c),
        |c, out| write!(out, "\\u{:04x}", u32::from(c)),
    )
}

fn replace(
    text: &str,
    wanted: impl Fn(char) -> bool,
    spell: impl Fn(char, &mut String) -> std::fmt::Result,
) -> Cow<'_, str> {
    let mut out = String::new();
    let mut copied = 0;
    for (at, c) in text.char_indices().filter(|&(_, c)| wanted(c)) {
        out.push_str(&text[copied..at]);
        spell(c, &mut out).expect("a String accepts every write");
        copied = at + c.len_utf8();
    }
    if copied == 0 {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(out + &text[copied..])
    }
}

/// At most `limit` bytes of the text, with an ellipsis where it was cut.
pub fn excerpt(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!("{}…", &text[..text.floor_char_boundary(limit)]))
}

/// The text within `radius` bytes of `at`.
pub fn around(text: &str, at: usize, radius: usize) -> String {
    let start = text.floor_char_boundary(at.saturating_sub(radius));
    format!(
        "{}{}",
        if start > 0 { "…" } else { "" },
        excerpt(&text[start..], 2 * radius)
    )
}

/// The text in slices of at most `limit` bytes, each with its offset.
pub fn slices(text: &str, limit: usize) -> impl Iterator<Item = (usize, &str)> {
    let mut position = 0;
    std::iter::from_fn(move || {
        let start = position;
        position = text.floor_char_boundary(start + limit);
        (position > start).then(|| (start, &text[start..position]))
    })
}

/// Visible text, cut to at most `room` columns.
pub fn clip(text: &str, room: usize) -> String {
    let text = visible(text);
    if width(&text) <= room {
        return text.into_owned();
    }
    let kept = fitting(text.graphemes(true), room.saturating_sub(1));
    format!("{}{}", &text[..kept], if room > 0 { "…" } else { "" })
}

/// Like [`clip`], but keeps the end.
pub fn clip_start(text: &str, room: usize) -> String {
    let text = visible(text);
    if width(&text) <= room {
        return text.into_owned();
    }
    let kept = fitting(text.graphemes(true).rev(), room.saturating_sub(1));
    format!(
        "{}{}",
        if room > 0 { "…" } else { "" },
        &text[text.len() - kept..]
    )
}

/// How many bytes of these graphemes fit in `room` columns.
fn fitting<'a>(graphemes: impl Iterator<Item = &'a str>, mut room: usize) -> usize {
    let mut bytes = 0;
    for grapheme in graphemes {
        let Some(left) = room.checked_sub(grapheme.cell_width().into()) else {
            break;
        };
        room = left;
        bytes += grapheme.len();
    }
    bytes
}

/// Visible text, cut or padded to exactly `room` columns.
pub fn fit(text: &str, room: usize) -> String {
    let text = clip(text, room);
    let padding = " ".repeat(room.saturating_sub(width(&text)));
    text + &padding
}

/// The columns that the text takes once visible, measured as the screen is drawn: by grapheme.
pub fn width(text: &str) -> usize {
    let text = visible(text);
    if text.is_ascii() {
        return text.len();
    }
    text.graphemes(true)
        .map(|grapheme| usize::from(grapheme.cell_width()))
        .sum()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Break {
    Anywhere,
    BetweenWords,
}

/// Visible text in rows of at most `room` columns. There is always a row, and never half a grapheme.
pub fn wrap(text: &str, room: usize, at: Break) -> Vec<String> {
    let text = visible(text);
    let mut rest = &*text;
    let mut rows = Vec::new();
    loop {
        let first = rest.graphemes(true).next().map_or(0, str::len);
        let mut end = fitting(rest.graphemes(true), room).max(first);
        if end == rest.len() {
            rows.push(rest.to_owned());
            return rows;
        }
        if at == Break::Anywhere {
            rows.push(rest[..end].to_owned());
            rest = &rest[end..];
            continue;
        }
        if !rest[end..].starts_with(' ') {
            end = rest[..end]
                .rfind(' ')
                .filter(|&space| space > 0)
                .unwrap_or(end);
        }
        rows.push(rest[..end].trim_end_matches(' ').to_owned());
        rest = rest[end..].trim_start_matches(' ');
        if rest.is_empty() {
            return rows;
        }
    }
}

/// A size in a few columns.
pub fn size(bytes: usize) -> String {
    match bytes {
        0..1_000 => count(bytes, "byte"),
        1_000..1_000_000 => format!("{} kB", bytes / 1_000),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// A time in at most five columns.
pub fn duration(ms: u32) -> String {
    match ms {
        0..1_000 => format!("{ms}ms"),
        1_000..99_950 => format!("{:.1}s", f64::from(ms) / 1000.0),
        _ => format!("{}s", ms / 1000),
    }
}

pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

/// The candidates that resemble `word`, nearest first.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let word = word.to_lowercase();
    let score = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let bare = candidate.rsplit('/').next().unwrap_or_default();
        strsim::jaro_winkler(&word, &candidate).max(strsim::jaro_winkler(&word, bare))
    };
    let mut scored: Vec<_> = candidates
        .into_iter()
        .map(|c| (score(c), c))
        .filter(|s| s.0 > 0.75)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().map(|(_, candidate)| candidate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_bidi_overrides_become_visible() {
        assert_eq!(
            visible("a\x1b[2J\u{202e}b\u{9b}\n北"),
            "a\\x1b[2J\\u{202e}b\\u{9b}\\n北"
        );
        assert_eq!(visible_json("\"\u{202e}\"\n"), "\"\\u202e\"\n");
    }

    #[test]
    fn wide_characters_fit_their_columns() {
        assert_eq!(fit("北京中转站", 6), "北京… ");
        assert_eq!(fit("北京", 6), "北京  ");
        assert_eq!(fit("abc", 0), "");
    }
}
