//! Masks keys. A mask is as long as what it hides, so byte offsets into the original still hold.

mod secrets;
mod stream;
mod tail;

use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;

pub use secrets::{Secrets, is_secret_field, looks_like_token};
pub use stream::StreamMask;
use tail::Tail;

const MASK: u8 = b'*';
/// Any this many bytes in a row of a secret are masked: relays echo keys cut short.
const WINDOW: usize = 12;
/// Keys that we were never told of, such as a relay's own upstream key, are known by their start.
const KEY_PREFIXES: [&str; 2] = ["sk-", "AIza"];
const SHORTEST_UNKNOWN_KEY: usize = 24;
const SHORTEST_STUB: usize = 4;
const MOST_CUTS: usize = 16;

#[derive(Default)]
pub struct Redactor {
    secrets: Secrets,
    /// Built on first use, which keeps it off the way to the first frame.
    searcher: OnceLock<AhoCorasick>,
}

impl Redactor {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets, searcher: OnceLock::new() }
    }

    pub fn text(&self, text: &str) -> String {
        let mut bytes = text.as_bytes().to_vec();
        self.mask(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// For our own sentences, whose quotes may be cut at an ellipsis in the middle of a key.
    pub fn scrub(&self, text: &mut String) {
        let mut bytes = text.as_bytes().to_vec();
        self.mask(&mut bytes);
        for (cut, ellipsis) in text.match_indices('…').take(MOST_CUTS) {
            let resumed = cut + ellipsis.len();
            for secret in self.secrets.iter().map(str::as_bytes) {
                for length in SHORTEST_STUB..WINDOW.min(secret.len()) {
                    if text.as_bytes()[..cut].ends_with(&secret[..length]) {
                        bytes[cut - length..cut].fill(MASK);
                    }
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
            Tail::default().feed(self, bytes, 0..bytes.len(), &mut masks);
        }
        masks.into_iter().for_each(|mask| bytes[mask].fill(MASK));
    }

    fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let searcher = self.searcher.get_or_init(|| {
            let windows = self.secrets.iter().flat_map(|s| s.as_bytes().windows(s.len().min(WINDOW)));
            AhoCorasick::new(KEY_PREFIXES.iter().map(|prefix| prefix.as_bytes()).chain(windows))
                .expect("a config within its size limit fits the searcher")
        });
        let is_token = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
        let mut found: Vec<Range<usize>> = Vec::new();
        for hit in searcher.find_overlapping_iter(bytes) {
            let mut range = hit.range();
            if hit.pattern().as_usize() < KEY_PREFIXES.len() {
                if bytes[..range.start].last().is_some_and(is_token) {
                    continue;
                }
                range.end += bytes[range.end..].iter().take_while(|byte| is_token(byte)).count();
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
        for spelling in [KEY, &KEY[4..18], &KEY.replace('/', "\\/"), &KEY.replace('K', "\\\\u004b")] {
            let masked = redactor.text(&format!("bad key {spelling}."));
            assert_eq!(masked, format!("bad key {}.", "*".repeat(spelling.len())));
        }
    }

    #[test]
    fn the_stub_of_a_key_in_a_cut_quote_is_masked() {
        let mut text = format!("it says {}… and …{} too", &KEY[..9], &KEY[KEY.len() - 5..]);
        redactor(KEY).scrub(&mut text);
        assert_eq!(text, "it says *********… and …***** too");
    }

    #[test]
    fn placeholders_stay() {
        for placeholder in ["k", "ollama", "EMPTY", "not-needed"] {
            assert_eq!(redactor(placeholder).text(placeholder), placeholder);
        }
    }

    #[test]
    fn unknown_keys_are_masked_by_shape() {
        let text = Redactor::default().text("sk-abcdefghij0123456789xyz, task-abcdefghij0123456789xyz");
        assert_eq!(text, "**************************, task-abcdefghij0123456789xyz");
    }
}
