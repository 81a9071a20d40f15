//! Tells the keys that someone meant from those of a paste or of a key that is held down. Requests
//! cost money, so neither may count as typing.

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::keymap::{self, Action, Context};

/// No keyboard waits longer before a held key starts to repeat.
const BEFORE_REPEAT: Duration = Duration::from_millis(1_100);
/// Nor longer between repeats.
const BETWEEN_REPEATS: Duration = Duration::from_millis(250);
/// A slow line can deliver a few real keys at once.
const SHORTEST_PASTE: usize = 3;

/// Windows reports AltGr as Ctrl and Alt together, and a Chinese input method types a full-width `？`.
pub fn as_meant(mut key: KeyEvent) -> KeyEvent {
    let alt_gr = KeyModifiers::CONTROL | KeyModifiers::ALT;
    let is_symbol = key
        .code
        .as_char()
        .is_some_and(|c| !c.is_ascii_alphanumeric());
    if is_symbol && key.modifiers.contains(alt_gr) {
        key.modifiers -= alt_gr;
    }
    if key.code == KeyCode::Char('？') {
        key.code = KeyCode::Char('?');
    }
    key
}

/// Whether keys that came at once are text, from a terminal that does not mark its pastes.
pub fn is_unmarked_paste(keys: &[KeyEvent], context: Context) -> bool {
    let is_text = |line: &[KeyEvent]| {
        let typed: Vec<_> = line.iter().filter_map(|key| key.code.as_char()).collect();
        // After a slash, all is text for the filter or the search anyway.
        let mut commands = typed.iter().take_while(|&&c| c != '/').enumerate();
        let is_no_command =
            |(index, &c): (usize, &char)| match keymap::action(context, KeyCode::Char(c)) {
                None => true,
                // Someone who spends or quits waits to see what happens.
                Some(action) => {
                    (action.has_effect() || action == Action::Quit)
                        && typed[index..].iter().any(|&next| next != c)
                }
            };
        typed.len() >= SHORTEST_PASTE && commands.any(is_no_command)
    };
    keys.split(|key| key.code == KeyCode::Enter).any(is_text)
}

/// Lets a held key count once. A second press cannot be told from the first repeat until it is seen
/// whether more follow, so it waits that long.
#[derive(Default)]
pub struct Repeats {
    last: Option<Press>,
}

struct Press {
    key: KeyEvent,
    at: Instant,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Counted,
    Waiting,
    Held,
}

impl Repeats {
    /// The keys that count now that this one has come.
    pub fn admit(&mut self, key: KeyEvent, has_effect: bool, now: Instant) -> Vec<KeyEvent> {
        if let Some(last) = self.last.as_mut().filter(|last| last.key.code == key.code) {
            let gap = now - last.at;
            let state = match last.state {
                State::Waiting | State::Held if gap < BETWEEN_REPEATS => Some(State::Held),
                State::Counted if gap < BEFORE_REPEAT => Some(State::Waiting),
                _ => None,
            };
            if let Some(state) = state {
                *last = Press {
                    key,
                    at: now,
                    state,
                };
                return Vec::new();
            }
        }
        let waiting = self.release();
        self.last = has_effect.then_some(Press {
            key,
            at: now,
            state: State::Counted,
        });
        waiting.into_iter().chain([key]).collect()
    }

    /// When to call [`Self::release`].
    pub fn due(&self) -> Option<Instant> {
        self.last
            .as_ref()
            .filter(|last| last.state == State::Waiting)
            .map(|last| last.at + BETWEEN_REPEATS)
    }

    /// The second press that was waiting, if any.
    pub fn release(&mut self) -> Option<KeyEvent> {
        let last = self
            .last
            .as_mut()
            .filter(|last| last.state == State::Waiting)?;
        last.state = State::Counted;
        Some(last.key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often `+` counts when it comes at these times, in milliseconds.
    fn counted(times: impl IntoIterator<Item = u64>) -> usize {
        let mut repeats = Repeats::default();
        let start = Instant::now();
        let mut count = 0;
        for now in times
            .into_iter()
            .map(|ms| start + Duration::from_millis(ms))
        {
            if repeats.due().is_some_and(|due| due <= now) {
                count += repeats.release().iter().count();
            }
            count += repeats.admit(KeyCode::Char('+').into(), true, now).len();
        }
        count + repeats.release().iter().count()
    }

    #[test]
    fn a_held_key_counts_once_whatever_the_keyboard_and_each_press_counts() {
        for (delay, interval) in [(30, 30), (250, 33), (500, 90), (660, 40), (1_000, 200)] {
            assert_eq!(
                counted([0].into_iter().chain((0..40).map(|n| delay + n * interval))),
                1
            );
        }
        assert_eq!(counted([0, 100]), 2);
        assert_eq!(counted([0, 400, 800, 3_000]), 4);
    }

    #[test]
    fn alt_gr_and_a_full_width_question_mark_are_plain_keys() {
        let both = KeyModifiers::CONTROL | KeyModifiers::ALT;
        let key = |c, modifiers| KeyEvent::new(KeyCode::Char(c), modifiers);
        assert_eq!(as_meant(key(']', both)), key(']', KeyModifiers::NONE));
        assert_eq!(as_meant(key('r', both)), key('r', both));
        assert_eq!(
            as_meant(key('？', KeyModifiers::NONE)).code,
            KeyCode::Char('?')
        );
    }

    #[test]
    fn text_is_a_paste_and_a_few_quick_keys_are_not() {
        let is_paste = |text: &str| {
            let key = |c| {
                if c == '\n' {
                    KeyCode::Enter
                } else {
                    KeyCode::Char(c)
                }
            };
            is_unmarked_paste(
                &text.chars().map(|c| key(c).into()).collect::<Vec<_>>(),
                Context::Matrix,
            )
        };
        for text in [
            "error: failed to verify",
            "My key",
            "error",
            "https://a.example/free",
            "ok\nsk-frey",
            "server",
            "err",
            "usr/bin",
            "query",
        ] {
            assert!(is_paste(text), "{text}");
        }
        for keys in ["jjllr", "ll\n", " jj llv", "/fail\n"] {
            assert!(!is_paste(keys), "{keys}");
        }
    }
}
