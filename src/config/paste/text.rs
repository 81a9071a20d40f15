//! Brings a paste to plain punctuation, and spells out what a link holds.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use regex::{Captures, Regex};
use url::Url;

use super::regex;
use crate::text::is_hidden;

/// With the name that a link gives its relay.
pub fn plain(text: &str) -> (String, Option<String>) {
    static APP_LINK: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"(?i)(?:ccswitch|cherrystudio)://[^\s"'<>。]+"#));
    static JOINED_KEY: LazyLock<Regex> = LazyLock::new(|| regex(r"([-#:])(sk-[A-Za-z0-9_-]{12})"));
    static SERVER_TABLE: LazyLock<Regex> =
        LazyLock::new(|| regex(r"\[mcp_servers[^\n]*(?:\n *[^\[\s][^\n]*)*"));
    let text: String = text
        .replace("\r\n", "\n")
        .chars()
        .filter_map(ascii)
        .collect();
    let mut name = None;
    let text = APP_LINK.replace_all(&text, |link: &Captures| spell_out(&link[0], &mut name));
    let text = JOINED_KEY.replace_all(&text, "$1 $2");
    // An MCP server's URL and secrets are not the relay's.
    let text = SERVER_TABLE.replace_all(&text, |table: &Captures| only_line_ends(&table[0]));
    let text = without_server_objects(&text);
    // Settings often come inside a JSON string, and shops join a URL and a key with dashes.
    let escapes = [
        ("\\/", "/"),
        ("\\\"", "\""),
        ("\\n", " "),
        ("\\u0026", "&"),
        ("----", " "),
        ("&&", " "),
    ];
    let unescape = |text: String, (escaped, plain): (&str, &str)| text.replace(escaped, plain);
    (escapes.into_iter().fold(text, unescape), name)
}

fn only_line_ends(text: &str) -> String {
    text.matches('\n').collect()
}

fn without_server_objects(mut text: &str) -> String {
    let mut kept = String::new();
    while let Some((before, rest)) = text.split_once("\"mcpServers\"") {
        let mut depth = 0;
        let end = rest.find(|c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            c == '}' && depth <= 0
        });
        let (servers, after) = rest.split_at(end.unwrap_or(rest.len()));
        kept.extend([before, &only_line_ends(servers)]);
        text = after;
    }
    kept + text
}

fn ascii(c: char) -> Option<char> {
    const FULL_WIDTH_OFFSET: u32 = 0xfee0;
    match c {
        '\r' | '\n' => Some('\n'),
        '～' => Some(' '),
        '！'..='｝' => char::from_u32(c as u32 - FULL_WIDTH_OFFSET),
        '“' | '”' | '„' | '「' | '」' | '『' | '』' => Some('"'),
        '‘' | '’' => Some('\''),
        // Bold type and brackets stand between a label and its value.
        '【' | '】' => Some(' '),
        _ if c.is_whitespace() => Some(' '),
        _ if is_hidden(c) => None,
        _ => Some(c),
    }
}

/// Only the fields that describe the relay. Scripts and further links are left out.
fn spell_out(link: &str, name: &mut Option<String>) -> String {
    let Ok(link) = Url::parse(link.trim_end_matches(['.', ',', ')', ';'])) else {
        return String::new();
    };
    let mut fields = Vec::new();
    for (field, value) in link.query_pairs() {
        match &*field {
            "name" => *name = Some(value.trim().chars().take(60).collect()),
            "endpoint" | "apiKey" | "model" => fields.push(format!("{field}=\"{value}\"")),
            "config" | "data" => {
                // A `+` that was not escaped has been read as a space.
                let encoded = value.replace([' ', '-'], "+").replace('_', "/");
                let decoded = BASE64_STANDARD_NO_PAD.decode(encoded.trim_end_matches('='));
                fields.push(String::from_utf8_lossy(&decoded.unwrap_or_default()).into());
            }
            _ => {}
        }
    }
    fields.join(" ")
}
