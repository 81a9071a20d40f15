//! An index of every few bytes in a row of every secret. It is far quicker to build than an automaton,
//! and it can also be asked what a text may be the start of.

use super::Secrets;

/// Any this many bytes in a row of a secret are masked: relays echo keys cut short.
pub const WINDOW: usize = 12;
/// Fewer bytes than this are part of some key by chance.
pub const SHORTEST_PIECE: usize = 4;
const FILTER_BITS: u32 = 19;

pub struct Windows {
    sorted: Vec<Window>,
    /// Those that any window has, longest first. Only a short secret has a shorter one.
    lengths: Vec<usize>,
    /// A bit for the hash of each window's first bytes, which spares most places the search.
    filter: Vec<u64>,
}

#[derive(Clone, Copy)]
pub struct Window {
    text: Packed,
    pub starts_secret: bool,
}

/// Up to [`WINDOW`] bytes, and then their number. It sorts as they do, with no call to compare them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Packed(u128);

impl Packed {
    fn of(bytes: &[u8]) -> Self {
        let mut packed = [0; 16];
        packed[..bytes.len()].copy_from_slice(bytes);
        packed[15] = bytes.len() as u8;
        Self(u128::from_be_bytes(packed))
    }

    fn starts_with(self, start: &[u8]) -> bool {
        let bytes = self.0.to_be_bytes();
        bytes[..usize::from(bytes[15])].starts_with(start)
    }
}

impl Windows {
    pub fn of(secrets: &Secrets) -> Self {
        let mut windows = Self {
            sorted: Vec::new(),
            lengths: Vec::new(),
            filter: vec![0; (1 << FILTER_BITS) / 64],
        };
        for secret in secrets
            .iter()
            .filter(|secret| secret.len() >= SHORTEST_PIECE)
        {
            let length = secret.len().min(WINDOW);
            if !windows.lengths.contains(&length) {
                windows.lengths.push(length);
            }
            for (start, bytes) in secret.as_bytes().windows(length).enumerate() {
                let (word, bit) = place_in_filter(bytes);
                windows.filter[word] |= bit;
                windows.sorted.push(Window {
                    text: Packed::of(bytes),
                    starts_secret: start == 0,
                });
            }
        }
        windows.sorted.sort_unstable_by_key(|window| window.text);
        windows
            .lengths
            .sort_unstable_by(|one, other| other.cmp(one));
        windows
    }

    /// Gives the start and the end of the longest window at each place that has one.
    pub fn find(&self, bytes: &[u8], mut found: impl FnMut(usize, usize)) {
        if self.sorted.is_empty() {
            return;
        }
        for (start, first) in bytes.windows(SHORTEST_PIECE).enumerate() {
            if self.may_start_with(first)
                && let Some(length) = self.longest_at(&bytes[start..])
            {
                found(start, start + length);
            }
        }
    }

    pub fn starting_with<'a>(&'a self, start: &'a [u8]) -> impl Iterator<Item = &'a Window> {
        let is_possible =
            start.len() < SHORTEST_PIECE || (start.len() <= WINDOW && self.may_start_with(start));
        let candidates = if is_possible { self.from(start) } else { &[] };
        candidates
            .iter()
            .take_while(move |window| window.text.starts_with(start))
    }

    fn longest_at(&self, text: &[u8]) -> Option<usize> {
        let is_window = |bytes: &[u8]| {
            let next = self.from(bytes).first();
            next.is_some_and(|window| window.text == Packed::of(bytes))
        };
        let mut lengths = self.lengths.iter().copied();
        lengths.find(|&length| text.get(..length).is_some_and(is_window))
    }

    /// Those that do not sort before these bytes.
    fn from(&self, bytes: &[u8]) -> &[Window] {
        let wanted = Packed::of(bytes);
        &self.sorted[self.sorted.partition_point(|window| window.text < wanted)..]
    }

    #[inline(always)]
    fn may_start_with(&self, bytes: &[u8]) -> bool {
        let (word, bit) = place_in_filter(bytes);
        self.filter[word] & bit != 0
    }
}

/// Fibonacci hashing of the first [`SHORTEST_PIECE`] bytes. It runs for every byte that is shown.
#[inline(always)]
fn place_in_filter(bytes: &[u8]) -> (usize, u64) {
    let first = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
    let hash = first.wrapping_mul(0x9e37_79b9) >> (u32::BITS - FILTER_BITS);
    (hash as usize / 64, 1 << (hash % 64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_agrees_with_a_plain_search() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = |length: std::ops::Range<usize>| -> String {
            let length = random.usize(length);
            (0..length)
                .map(|_| ['a', 'b', '\0'][random.usize(..3)])
                .collect()
        };
        for _ in 0..200 {
            let mut secrets = Secrets::default();
            let values = [text(4..7), text(6..13), text(12..30)];
            for value in &values {
                secrets.add_however_short(value);
            }
            let plain = values
                .iter()
                .flat_map(|value| value.as_bytes().windows(value.len().min(WINDOW)));
            let windows = Windows::of(&secrets);
            let searched = [text(0..40), values[2].clone(), values[1].clone()].concat();
            let searched = searched.as_bytes();

            let mut ends = vec![None; searched.len()];
            windows.find(searched, |start, end| ends[start] = Some(end));
            for start in 0..searched.len() {
                let rest = &searched[start..];
                let here = plain.clone().filter(|window| rest.starts_with(window));
                assert_eq!(ends[start], here.map(|window| start + window.len()).max());
                let begun = plain.clone().filter(|window| window.starts_with(rest));
                assert_eq!(windows.starting_with(rest).count(), begun.count());
            }
        }
    }
}
