//! Masks keys in what leaves for a screen or a file, and never in what is sent or judged. A mask is as
//! long as what it hides, so byte offsets into the original still hold.

mod secrets;
mod shape;
mod stream;
mod tail;

use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;

pub use secrets::{Secrets, without_scheme};
pub use shape::{
    has_digit, is_known_token, is_number, is_secret_field, is_secret_name, is_usual_variable_name,
    is_words, looks_random,
};
pub use stream::StreamMask;
use tail::Tail;

const MASK: u8 = b'*';
/// Any this many bytes in a row of a secret are masked: relays echo keys cut short.
const WINDOW: usize = 12;
/// Keys that we were never told of, such as a relay's own upstream key, are known by their start.
const KEY_PREFIXES: [&str; 2] = ["sk-", "AIza"];
const SHORTEST_UNKNOWN_KEY: usize = 24;
/// Fewer bytes than this are part of some key by chance.
const SHORTEST_STUB: usize = 4;
const MOST_CUTS: usize = 16;

#[derive(Default)]
pub struct Redactor {
    secrets: Secrets,
    /// Built on first use, like `windows`, which keeps them off the way to the first frame.
    searcher: OnceLock<AhoCorasick>,
    /// Sorted, so that those with some start can be looked up.
    windows: OnceLock<Vec<Window>>,
}

/// Bytes in a row of one secret.
#[derive(Clone, Copy)]
struct Window {
    secret: usize,
    start: usize,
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
                for length in SHORTEST_STUB..WINDOW.min(secret.len()) {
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

    fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let searcher = self.searcher.get_or_init(|| {
            let windows = self.every_window().map(|window| self.bytes_of(window));
            AhoCorasick::new(
                KEY_PREFIXES
                    .iter()
                    .map(|prefix| prefix.as_bytes())
                    .chain(windows),
            )
            .expect("a config within its size limit fits the searcher")
        });
        let mut found: Vec<Range<usize>> = Vec::new();
        for hit in searcher.find_overlapping_iter(bytes) {
            let mut range = hit.range();
            if hit.pattern().as_usize() < KEY_PREFIXES.len() {
                if bytes[..range.start].last().is_some_and(is_token) {
                    continue;
                }
                range.end += bytes[range.end..]
                    .iter()
                    .take_while(|byte| is_token(byte))
                    .count();
                if range.len() < SHORTEST_UNKNOWN_KEY {
                    continue;
                }
            }
            match found.last_mut() {
                Some(last) if range.start <= last.end => {
                    *last = last.start.min(range.start)..last.end.max(range.end);
                }
                _ => found.push(range),
            }
        }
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
            let mut windows = self.windows_starting_with(end);
            if length >= SHORTEST_STUB {
                windows.next().is_some()
            } else {
                starts_word && windows.any(|window| window.start == 0)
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
            .filter(|&length| length >= SHORTEST_STUB)
            .unwrap_or(0)
    }

    fn windows_starting_with<'a>(&'a self, start: &'a [u8]) -> impl Iterator<Item = Window> {
        let windows = self.windows.get_or_init(|| {
            let mut windows: Vec<_> = self.every_window().collect();
            windows.sort_unstable_by_key(|&window| self.bytes_of(window));
            windows
        });
        let first = windows.partition_point(|&window| self.bytes_of(window) < start);
        windows[first..]
            .iter()
            .copied()
            .take_while(move |&window| self.bytes_of(window).starts_with(start))
    }

    fn every_window(&self) -> impl Iterator<Item = Window> {
        self.secrets.iter().enumerate().flat_map(|(secret, text)| {
            (0..=text.len().saturating_sub(WINDOW)).map(move |start| Window { secret, start })
        })
    }

    fn bytes_of(&self, window: Window) -> &[u8] {
        let rest = &self.secrets.get(window.secret).as_bytes()[window.start..];
        &rest[..rest.len().min(WINDOW)]
    }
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
