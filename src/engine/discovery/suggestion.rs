//! Chooses a few current coding models from a list. It knows no model: it compares the versions in the
//! names of one family, so a new release wins as soon as a relay lists it.

use std::cmp::Reverse;

use indexmap::IndexMap;

use super::Listed;

pub const MOST: usize = 5;

/// The families that the agent CLIs are made for go first. Any other follows them.
const HOME_FAMILIES: [&str; 3] = ["claude", "gpt", "gemini"];
/// Words for what a model does, other than talk.
const OTHER_TRADES: [&str; 16] = [
    "audio",
    "dall",
    "embed",
    "flux",
    "guard",
    "image",
    "live",
    "moderation",
    "ocr",
    "realtime",
    "rerank",
    "search",
    "speech",
    "transcribe",
    "tts",
    "whisper",
];
/// Words for a smaller or a special build.
const VARIANTS: [&str; 11] = [
    "mini", "nano", "lite", "haiku", "small", "tiny", "oss", "free", "exp", "thinking", "instruct",
];
/// A larger number is a date or a size.
const LARGEST_VERSION: u32 = 30;

struct Name<'a> {
    model: &'a Listed,
    /// Its words, of which the first is the family.
    words: Vec<String>,
    version: Vec<u32>,
}

impl<'a> Name<'a> {
    fn of(model: &'a Listed) -> Self {
        let name = model
            .name
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .to_lowercase();
        let words = name
            .split(|c: char| !c.is_alphabetic())
            .filter(|word| !word.is_empty());
        let is_size =
            |part: &&str| part.ends_with(['b', 'k']) && part.starts_with(char::is_numeric);
        let parts = name.split(['-', '_', ':']).filter(|part| !is_size(part));
        let numbers = parts
            .flat_map(|part| part.split(|c: char| !c.is_ascii_digit()))
            .filter(|digits| !digits.is_empty());
        let version = numbers.map_while(|digits| {
            let is_date = digits.len() > 1 && digits.starts_with('0');
            digits
                .parse()
                .ok()
                .filter(|&number| number <= LARGEST_VERSION && !is_date)
        });
        Self {
            model,
            words: words.map(String::from).collect(),
            version: version.take(2).collect(),
        }
    }

    fn has(&self, starts: &[&str]) -> bool {
        self.words
            .iter()
            .any(|word| starts.iter().any(|start| word.starts_with(start)))
    }

    fn is_whole(&self) -> bool {
        !self
            .words
            .iter()
            .any(|word| VARIANTS.contains(&word.as_str()))
    }

    /// Larger is better, within a family.
    fn merit(&self) -> impl Ord + use<> {
        (
            self.is_whole(),
            self.version.clone(),
            self.has(&["code"]),
            Reverse(self.words.len()),
            self.model.created,
            Reverse(self.model.name.len()),
        )
    }
}

pub fn choose(models: &[Listed]) -> Vec<String> {
    let mut families: IndexMap<String, Vec<Name>> = IndexMap::new();
    for name in models.iter().filter(|model| !model.is_unfit).map(Name::of) {
        if !name.has(&OTHER_TRADES) {
            let family = name.words.first().cloned().unwrap_or_default();
            families.entry(family).or_default().push(name);
        }
    }
    for names in families.values_mut() {
        names.sort_by_cached_key(|name| Reverse(name.merit()));
        // One for each line of models: its dated and older builds say nothing new.
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(name.words.clone()));
    }
    families.sort_by_cached_key(|family, names| {
        let home = HOME_FAMILIES.iter().position(|each| each == family);
        let codes = names.iter().any(|name| name.has(&["code"]));
        let newest = names.iter().filter_map(|name| name.model.created).max();
        (home.unwrap_or(HOME_FAMILIES.len()), !codes, Reverse(newest))
    });
    // The best of the first three families, and then its equal or runner-up, before any further family.
    let (first, further) = families
        .as_slice()
        .split_at(families.len().min(HOME_FAMILIES.len()));
    let best = first.values().map(|names| &names[0]);
    let runners_up = first.values().filter_map(|names| {
        names
            .get(1)
            .filter(|next| next.is_whole() && next.version.first() == names[0].version.first())
    });
    let others = further.values().map(|names| &names[0]);
    let chosen = best.chain(runners_up.take(1)).chain(others);
    chosen
        .take(MOST)
        .map(|name| name.model.name.clone())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(names: &str) -> Vec<String> {
        let listed = |name: &str| Listed {
            name: name.into(),
            ..Listed::default()
        };
        choose(&names.split_whitespace().map(listed).collect::<Vec<_>>())
    }

    #[test]
    fn the_newest_of_each_family_is_chosen_whatever_it_is_called() {
        let names = "gpt-4o-2024-08-06 gpt-oss-120b gpt-9.10-vega gpt-9.2-vega gpt-9.11-mini gpt-image-12 text-embedding-4 \
            claude-3-5-sonnet-20241022 claude-ballad-8-1-20290101 claude-ballad-8-1 claude-epic-8 claude-haiku-9 \
            aardvark-2 google/gemini-7-pro qwen7-coder-480b qwen2.5-72b";
        let wanted = [
            "claude-ballad-8-1",
            "gpt-9.10-vega",
            "google/gemini-7-pro",
            "claude-epic-8",
            "qwen7-coder-480b",
        ];
        assert_eq!(chosen(names), wanted);
    }

    #[test]
    fn families_that_nobody_knows_are_chosen_too() {
        assert_eq!(
            chosen("zeta-1 zeta-2 whisper-3 omega-code-1"),
            ["omega-code-1", "zeta-2"]
        );
        assert!(chosen("tts-1").is_empty());
    }
}
