//! Parts what commands printed from the prompts and the commands.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::body::opens_reply;
use super::keys::Keys;
use super::text::{Line, Text, pattern};

/// The prompts of sh, zsh, fish, PowerShell and cmd, perhaps after a virtual environment's name.
const PROMPT: &str = r#"(?x: (\([\w.-]+\)\ )? (
    [$%] | (?u:[❯➜λ])
    | \[?[\w.-]+@[\w.-]+ ([:\ ][^"{}$\#%>\n]*)? [$\#%>]
    | [\w.-]+:\S+\ [\w.-]+\$ | (ba|z)?sh-[\d.]+[$\#] | ~[\w./-]*\ ?[$\#%]
    | PS(\ [^"{}>\n]*)?> | [A-Z]:\\[^"{}>\n]*> ))"#;
/// A terminal's greeting may take this many lines before the first prompt.
const LONGEST_GREETING: usize = 10;
/// The prompts after a reply fit in this many bytes.
const TAIL: usize = 1024;

/// `>` and `#` start other lines too, so they are prompts only before a command that we know.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"^({PROMPT}(\s|$)|([>#] +|[A-Z]:\\[^>]*>|PS [^>]*>)?curl(\.exe)? |[>#] +(cat|type|export|http|python3?|node|Get-Content|Invoke-\w+) |> \./|export \w+=)"
    ))
});
static HEREDOC: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(^|[^<])<<-? *['"]?(\w+)"#));
static LAST_PROMPT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"[}}\]]\s*((({PROMPT}|[>#]|\* (Connection #\d+ to host \S+ left intact|Closing connection.*))\s*)+)\z"
    ))
});

/// What each command printed, or the text itself if it has no command.
pub fn outputs(text: Text, keys: &mut Keys) -> Vec<Text> {
    let is_command = |line: &Line| COMMAND.is_match(line.bytes);
    if opens_reply(text.bytes())
        || !text
            .lines()
            .filter(|line| !line.is_blank())
            .take(LONGEST_GREETING)
            .any(|line| is_command(&line))
    {
        return vec![text];
    }
    let mut outputs = Vec::new();
    let mut output = Text::pasted();
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        if is_command(&line) {
            outputs.push(std::mem::replace(&mut output, Text::pasted()));
            skip_command(line, &mut lines, keys);
        } else {
            output.push_unpadded(line.number, line.bytes);
        }
    }
    outputs.push(output);
    outputs.retain(|output| !output.is_blank());
    outputs
}

/// A command goes on after a continuation mark, within quotes, and through a here-document.
fn skip_command<'a>(first: Line<'a>, rest: &mut impl Iterator<Item = Line<'a>>, keys: &mut Keys) {
    let mut quote = None;
    let mut terminator = None;
    for line in std::iter::once(first).chain(rest.by_ref()) {
        let line = line.bytes.trim_ascii_end();
        keys.add_from_line(line);
        if quote.is_none() {
            let heredoc = HEREDOC.captures(line).and_then(|found| found.get(2));
            terminator = terminator.or(heredoc.map(|word| word.as_bytes()));
        }
        quote = open_quote(line, quote);
        if quote.is_none() && !line.last().is_some_and(|end| b"\\`^|".contains(end)) {
            break;
        }
    }
    if let Some(word) = terminator {
        rest.find(|line| line.bytes.trim_ascii_end().ends_with(word));
    }
}

/// The quote that is open at the end of the line, given the one that was open at its start.
fn open_quote(line: &[u8], mut quote: Option<u8>) -> Option<u8> {
    let mut bytes = line.iter().copied();
    while let Some(byte) = bytes.next() {
        match (quote, byte) {
            (None | Some(b'"'), b'\\' | b'`') => {
                bytes.next();
            }
            (None, b'"' | b'\'') => quote = Some(byte),
            (Some(open), _) if open == byte => quote = None,
            _ => {}
        }
    }
    quote
}

/// A body with no line end has the next prompt, zsh's `%` or curl's farewell on its last line.
pub fn without_last_prompt(mut text: Text) -> Text {
    // Spares the plain path the pattern's compilation.
    if matches!(text.bytes().trim_ascii_end(), [] | [.., b'}' | b']']) {
        return text;
    }
    let from = text.bytes().len().saturating_sub(TAIL);
    let prompt = LAST_PROMPT
        .captures_at(text.bytes(), from)
        .and_then(|found| found.get(1));
    if let Some(length) = prompt.map(|prompt| prompt.start()) {
        text.truncate(length);
    }
    text
}
