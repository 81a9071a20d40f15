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
        LazyLock::new(|| regex(r#"(?i)(?:ccswitch|cherrystudio)://[[:graph:]&&[^"'<>]]+"#));
    let text: String = text
        .replace("\r\n", "\n")
        .chars()
        .filter_map(ascii)
        .collect();
    let mut name = None;
    let text = APP_LINK.replace_all(&text, |link: &Captures| spell_out(&link[0], &mut name));
    // Settings often come inside a JSON string, and shops join a URL and a key with dashes.
    let escapes = [
        ("\\/", "/"),
        ("\\\"", "\""),
        ("\\n", " "),
        ("\\u0026", "&"),
        ("----", " "),
    ];
    let unescape = |text: String, (escaped, plain): (&str, &str)| text.replace(escaped, plain);
    (escapes.into_iter().fold(text.into(), unescape), name)
}

fn ascii(c: char) -> Option<char> {
    const FULL_WIDTH_OFFSET: u32 = 0xfee0;
    match c {
        '\r' | '\n' => Some('\n'),
        '！'..='～' => char::from_u32(c as u32 - FULL_WIDTH_OFFSET),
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
