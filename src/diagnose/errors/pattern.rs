//! A regular expression that is compiled only for a text that holds its words. Compiling them all
//! would take far longer than the rest of `explain`.

use std::ops::Range;
use std::str::Chars;
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(transparent)]
pub struct Pattern {
    source: String,
    #[serde(skip)]
    regex: OnceLock<Regex>,
}

impl Pattern {
    pub fn is_match(&self, text: &str) -> bool {
        has_words(&mut self.source.chars(), text) && self.regex().is_match(text.as_bytes())
    }

    /// The bytes of each match, in order.
    pub fn places(&self, text: &str) -> Vec<Range<usize>> {
        if !has_words(&mut self.source.chars(), text) {
            return Vec::new();
        }
        let found = self.regex().find_iter(text.as_bytes());
        found.map(|each| each.range()).collect()
    }

    /// That it compiles, and that the shortcut loses no match in these texts.
    #[cfg(test)]
    pub fn assert_sound(&self, texts: &[String]) {
        let source = &self.source;
        assert!(!source.replace(r"\(", "").contains("(?"), "{source}");
        for text in texts {
            assert_eq!(
                self.is_match(text),
                self.regex().is_match(text.as_bytes()),
                "{source} on {text}"
            );
        }
    }

    fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| {
            RegexBuilder::new(&self.source)
                .unicode(false)
                .build()
                .expect("the tests compile every pattern")
        })
    }
}

/// Whether the text holds, in any order, every literal that some alternative demands. It reads the
/// pattern to the end of the current group, and knows no flags, and no `]` inside a class.
fn has_words(pattern: &mut Chars, text: &str) -> bool {
    let mut earlier_fits = false;
    let mut fits = true;
    let mut word = String::new();
    loop {
        let next = pattern.next();
        let is_optional = |rest: &Chars| rest.as_str().starts_with(['?', '*', '{']);
        if let Some(literal) = next.filter(|&c| !r"\.^$|()[{?*+".contains(c))
            && !is_optional(pattern)
        {
            word.push(literal);
            continue;
        }
        fits = fits && text.contains(&word);
        word.clear();
        match next {
            None | Some(')') => return earlier_fits || fits,
            Some('|') => earlier_fits |= std::mem::replace(&mut fits, true),
            // What has already failed need not search the text again.
            Some('(') => {
                let searched = if fits { text } else { "" };
                fits &= has_words(pattern, searched) || is_optional(pattern);
            }
            Some('[') => _ = pattern.find(|&c| c == ']'),
            Some('{') => _ = pattern.find(|&c| c == '}'),
            Some('\\') => _ = pattern.next(),
            Some(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::spelling::readings;
    use super::*;
    use crate::diagnose::catalogue;

    #[test]
    fn every_pattern_compiles_and_the_shortcut_loses_no_match() {
        let entries = || catalogue().values();
        let texts: Vec<_> = entries()
            .flat_map(|entry| &entry.examples)
            .flat_map(|example| readings(example))
            .collect();
        for pattern in entries().flat_map(|entry| entry.patterns.iter().chain(&entry.unless)) {
            pattern.assert_sound(&texts);
        }
    }

    #[test]
    fn only_the_words_that_a_match_needs_are_demanded() {
        let fits = |pattern: &str, text| has_words(&mut pattern.chars(), text);
        assert!(fits(
            r"tools? (is |are )?not\b.{0,9}[a-z(]+ok",
            "tool not ok"
        ));
        assert!(fits("one|(two|three) four", "three four"));
        assert!(!fits("one|(two|three) four", "three five"));
    }
}
