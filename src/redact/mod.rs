//! Masks keys in what leaves for a screen or a file, and never in what is sent or judged. A mask is as
//! long as what it hides, so byte offsets into the original still hold.

mod secrets;
mod shape;
mod stream;
mod tail;
mod windows;

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use memchr::memmem::Finder;

pub use secrets::{Secrets, without_scheme};
pub use shape::{
    has_digit, is_known_token, is_number, is_secret_field, is_secret_name, is_usual_variable_name,
    is_words, looks_random,
};
pub use stream::StreamMask;
use tail::Tail;
use windows::{SHORTEST_PIECE, WINDOW, Windows};

const MASK: u8 = b'*';
/// Keys that we were never told of, such as a relay's own upstream key, are known by their start.
const KEY_PREFIXES: [&str; 2] = ["sk-", "AIza"];
const SHORTEST_UNKNOWN_KEY: usize = 24;
const MOST_CUTS: usize = 16;

#[derive(Default)]
pub struct Redactor {
    secrets: Secrets,
    windows: OnceLock<Windows>,
}

impl Redactor {
    pub fn new(secrets: Secrets) -> Self {
        Self {
            secrets,
            ..Self::default()
        }
    }

    pub fn text(&self, text: &str) -> String {
        let mut bytes = text.as_bytes().to_vec();
        self.mask(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// For text that may stop in the middle of a key, as a reply that was cut off does.
    pub fn unfinished_text(&self, text: &str) -> String {
        let mut bytes = text.as_bytes().to_vec();
        self.mask(&mut bytes);
        bytes[text.len() - self.stub(text.as_bytes())..].fill(MASK);
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// For our own sentences, whose quotes may be cut at an ellipsis in the middle of a key.
    pub fn scrub(&self, text: &mut String) {
        let mut bytes = text.as_bytes().to_vec();
        self.mask(&mut bytes);
        for (cut, ellipsis) in text.match_indices('…').take(MOST_CUTS) {
            bytes[cut - self.stub(&text.as_bytes()[..cut])..cut].fill(MASK);
            let resumed = cut + ellipsis.len();
            for secret in self.secrets.iter().map(str::as_bytes) {
                for length in SHORTEST_PIECE..WINDOW.min(secret.len()) {
                    if text.as_bytes()[resumed..].starts_with(&secret[secret.len() - length..]) {
                        bytes[resumed..resumed + length].fill(MASK);
                    }
                }
            }
        }
        *text = String::from_utf8_lossy(&bytes).into_owned();
    }

    /// Masks secrets that stand in `bytes` as they are or JSON-escaped.
    pub fn mask(&self, bytes: &mut [u8]) {
        let mut masks = self.find(bytes);
        if bytes.contains(&b'\\') {
            Tail::default().feed(self, bytes, 0, &mut masks);
        }
        for mask in masks {
            bytes[mask].fill(MASK);
        }
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    fn windows(&self) -> &Windows {
        self.windows.get_or_init(|| Windows::of(&self.secrets))
    }

    /// What must be masked. Known and unknown keys may overlap.
    fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = Vec::new();
        self.windows()
            .find(bytes, |start, end| match found.last_mut() {
                Some(last) if start <= last.end => last.end = last.end.max(end),
                _ => found.push(start..end),
            });
        found.extend(unknown_keys(bytes));
        found
    }

    /// How many of the last bytes would be masked if the right ones followed. A few bytes are that
    /// by chance, so they count only as a word of their own that starts a key.
    fn undecided(&self, bytes: &[u8]) -> usize {
        let is_undecided = |length: usize| {
            let (before, end) = bytes.split_at(bytes.len() - length);
            let starts_word = !before.last().is_some_and(is_token);
            if starts_word && may_start_unknown_key(end) {
                return true;
            }
            let mut windows = self.windows().starting_with(end);
            if length >= SHORTEST_PIECE {
                windows.next().is_some()
            } else {
                starts_word && windows.any(|window| window.starts_secret)
            }
        };
        (1..=bytes.len().min(SHORTEST_UNKNOWN_KEY))
            .rev()
            .find(|&length| is_undecided(length))
            .unwrap_or(0)
    }

    /// Like [`Self::undecided`], for text that nothing will follow.
    fn stub(&self, bytes: &[u8]) -> usize {
        Some(self.undecided(bytes))
            .filter(|&length| length >= SHORTEST_PIECE)
            .unwrap_or(0)
    }
}

fn unknown_keys(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    static PREFIXES: LazyLock<[Finder; 2]> = LazyLock::new(|| KEY_PREFIXES.map(Finder::new));
    let starts = PREFIXES.iter().flat_map(|prefix| prefix.find_iter(bytes));
    starts
        .filter(|&start| !bytes[..start].last().is_some_and(is_token))
        .map(|start| {
            start
                ..start
                    + bytes[start..]
                        .iter()
                        .take_while(|byte| is_token(byte))
                        .count()
        })
        .filter(|word| word.len() >= SHORTEST_UNKNOWN_KEY)
}

fn is_token(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

fn may_start_unknown_key(word: &[u8]) -> bool {
    let agrees = |prefix: &&str| prefix.bytes().zip(word).all(|(a, b)| a == *b);
    KEY_PREFIXES.iter().any(agrees) && word.iter().all(is_token)
}

#[cfg(test)]
mod tests {
    use super::*;

    pub const KEY: &str = "Zq8/vK2mW9xT4bN7cR1yH6";

    pub fn redactor(secret: &str) -> Redactor {
        let mut secrets = Secrets::default();
        secrets.add(secret);
        Redactor::new(secrets)
    }

    #[test]
    fn a_key_is_masked_whole_escaped_or_in_part() {
        let redactor = redactor(KEY);
        for spelling in [
            KEY,
            &KEY[4..18],
            &KEY.replace('/', "\\/"),
            &KEY.replace('K', "\\\\u004b"),
        ] {
            let masked = redactor.text(&format!("bad key {spelling}."));
            assert_eq!(masked, format!("bad key {}.", "*".repeat(spelling.len())));
        }
    }

    #[test]
    fn the_stub_of_a_key_in_a_cut_quote_is_masked() {
        let mut text = format!("it says {}… and …{} too", &KEY[..9], &KEY[KEY.len() - 5..]);
        redactor(KEY).scrub(&mut text);
        assert_eq!(text, "it says *********… and …***** too");
        assert_eq!(
            redactor(KEY).unfinished_text(&format!("it is {}", &KEY[..7])),
            "it is *******"
        );
    }

    #[test]
    fn placeholders_stay() {
        for placeholder in ["k", "ollama", "EMPTY", "not-needed"] {
            assert_eq!(redactor(placeholder).text(placeholder), placeholder);
        }
    }

    #[test]
    fn unknown_keys_are_masked_by_shape() {
        let text =
            Redactor::default().text("sk-abcdefghij0123456789xyz, task-abcdefghij0123456789xyz");
        assert_eq!(
            text,
            "**************************, task-abcdefghij0123456789xyz"
        );
    }
}
