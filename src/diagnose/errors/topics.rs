//! Says what a pasted error is about, where the catalogue knows no cause for it. Topics are loose, so
//! they stand apart from the catalogue, out of reach of all that gives a verdict.

use std::ops::Range;
use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

use super::pattern::Pattern;
use crate::model::{Blame, Code, Finding, Status};

/// The entries that say only that something failed, or at which step.
const VAGUE: [&str; 7] = [
    super::UNKNOWN,
    "upstream-error",
    "request-refused",
    "request-undecodable",
    "conversion-failed",
    "stream-abandoned",
    "client-reason-withheld",
];
/// Between a subject and its complaint.
const WIDEST_GAP_BYTES: usize = 48;
const SENTENCE_ENDS: [&str; 3] = [". ", "; ", "。"];
/// In an error that gives no reason. A reason takes more words than this.
const MOST_OTHER_WORDS: usize = 1;
/// The same, with capitalised words, which are mostly the names of products.
const MOST_NAMES_AND_OTHER_WORDS: usize = 4;

static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    toml::from_str(include_str!("topics.toml")).expect("the tests parse the topics")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Vocabulary {
    complaints: IndexMap<String, Vec<Pattern>>,
    reasonless: Reasonless,
    topics: IndexMap<Code, Topic>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reasonless {
    subjects: Pattern,
    failures: Pattern,
    fillers: String,
}

/// The head of `topics.toml` explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Topic {
    rank: u8,
    blame: Blame,
    title: String,
    remedy: String,
    #[serde(default)]
    subjects: Vec<Pattern>,
    #[serde(default)]
    complaints: Vec<String>,
    #[serde(default)]
    signs: Vec<Pattern>,
    #[serde(default)]
    unless: Vec<Pattern>,
    #[serde(default)]
    outweighs: Vec<Code>,
    #[serde(default)]
    yields_to: Vec<Code>,
    #[cfg_attr(not(test), expect(dead_code, reason = "a test runs them"))]
    examples: Vec<String>,
}

pub enum Fit {
    None,
    /// The one topic that fits, which says more than the catalogue did.
    Better(Finding),
    /// Several fit, or one that says no more than the catalogue did.
    Unhelpful,
}

/// `best` is the catalogue's own answer for this normalised text.
pub fn fit(normalised: &str, best: &Finding) -> Fit {
    let topics = &VOCABULARY.topics;
    let text = without_addresses(normalised);
    let fitting: Vec<_> = topics
        .iter()
        .filter(|(_, topic)| topic.fits(&text))
        .collect();
    let first_rank = fitting.iter().map(|(_, topic)| topic.rank).min();
    let mut first = fitting
        .into_iter()
        .filter(|(_, topic)| Some(topic.rank) == first_rank);
    match (first.next(), first.next()) {
        (None, _) => Fit::None,
        (Some((code, topic)), None) if topic.says_more_than(&best.code) => {
            Fit::Better(topic.finding(code, best.message.clone()))
        }
        _ => Fit::Unhelpful,
    }
}

/// Whether any topic could say more than this entry. It spares most texts the search.
pub fn may_improve(entry: &Code) -> bool {
    let mut topics = VOCABULARY.topics.values();
    topics.any(|topic| topic.says_more_than(entry))
}

/// The topic that has this code, in any case.
pub fn named(name: &str) -> Option<Finding> {
    let mut topics = VOCABULARY.topics.iter();
    let (code, topic) = topics.find(|(code, _)| code.as_str().eq_ignore_ascii_case(name))?;
    Some(topic.finding(code, topic.title.clone()))
}

/// Whether an error says that a request failed, and nothing else but names and ids.
pub fn gives_no_reason(messages: &str, normalised: &str) -> bool {
    let Reasonless {
        subjects,
        failures,
        fillers,
    } = &VOCABULARY.reasonless;
    let is_filler = |word: &str| {
        let mut fillers = fillers.split_whitespace();
        fillers.any(|filler| filler.eq_ignore_ascii_case(word))
    };
    // These join the parts of an id, a path or an address, which is no word.
    let is_joint = |c: char| r"-_./\:@=".contains(c);
    let others: Vec<_> = messages
        .split(|c: char| !c.is_ascii_alphanumeric() && !is_joint(c))
        .map(|word| word.trim_matches(is_joint))
        .filter(|word| !word.is_empty() && word.chars().all(char::is_alphabetic))
        .filter(|word| !is_filler(word))
        .take(MOST_NAMES_AND_OTHER_WORDS + 1)
        .collect();
    let is_plain = |word: &&&str| word.chars().all(char::is_lowercase);
    let is_foreign = |c: char| c.is_alphabetic() && !c.is_ascii() && !fillers.contains(c);
    others.len() <= MOST_NAMES_AND_OTHER_WORDS
        && others.iter().filter(is_plain).count() <= MOST_OTHER_WORDS
        && !messages.contains(is_foreign)
        && subjects.is_match(normalised)
        && failures.is_match(normalised)
}

/// The words of a URL or of a stack's paths are not the error's.
fn without_addresses(text: &str) -> String {
    let is_address = |word: &str| word.contains("://") || word.matches('/').count() >= 3;
    let words: Vec<_> = text.split(' ').filter(|word| !is_address(word)).collect();
    words.join(" ")
}

impl Topic {
    fn fits(&self, text: &str) -> bool {
        let any = |patterns: &[Pattern]| patterns.iter().any(|each| each.is_match(text));
        (any(&self.signs) || self.is_complained_of(text)) && !any(&self.unless)
    }

    fn is_complained_of(&self, text: &str) -> bool {
        let subjects = self.subjects.iter().flat_map(|each| each.places(text));
        let subjects: Vec<_> = subjects.collect();
        if subjects.is_empty() {
            return false;
        }
        let kinds = self.complaints.iter();
        let mut patterns = kinds.flat_map(|kind| &VOCABULARY.complaints[kind]);
        patterns.any(|pattern| {
            let complaints = pattern.places(text);
            // Only the nearest on each side, since all pairs would grow with the square of the text.
            subjects.iter().any(|subject| {
                let next = complaints.partition_point(|each| each.start < subject.start);
                let mut nearest = complaints.iter().skip(next.saturating_sub(1)).take(2);
                nearest.any(|complaint| are_close(text, subject, complaint))
            })
        })
    }

    fn says_more_than(&self, entry: &Code) -> bool {
        (VAGUE.contains(&entry.as_str()) || self.outweighs.contains(entry))
            && !self.yields_to.contains(entry)
    }

    fn finding(&self, code: &Code, message: String) -> Finding {
        let unknown = super::entry(super::UNKNOWN);
        Finding {
            code: code.clone(),
            status: Status::Inconclusive,
            blame: self.blame,
            title: self.title.clone(),
            remedy: self.remedy.clone(),
            ..unknown.1.finding(unknown.0, message)
        }
    }
}

/// In bytes, since a pattern's `.` may end inside a character.
fn are_close(text: &str, one: &Range<usize>, other: &Range<usize>) -> bool {
    let between = one.end.min(other.end)..one.start.max(other.start);
    let gap = text.as_bytes().get(between).unwrap_or_default();
    gap.len() <= WIDEST_GAP_BYTES && {
        let gap = String::from_utf8_lossy(gap);
        !SENTENCE_ENDS.iter().any(|end| gap.contains(end))
    }
}

#[cfg(test)]
mod tests {
    use super::super::spelling::readings;
    use super::*;
    use crate::diagnose::{catalogue, explain};

    #[test]
    fn every_example_lands_on_its_own_topic() {
        for (code, topic) in &VOCABULARY.topics {
            assert!(!topic.examples.is_empty(), "{code} has no example");
            for example in &topic.examples {
                assert_eq!(&explain(example, None)[0].code, code, "{example}");
            }
        }
    }

    #[test]
    fn every_name_is_known_and_every_topic_is_documented() {
        let docs = include_str!("../../../docs/findings.md");
        for entry in VAGUE {
            super::super::entry(entry);
        }
        for (code, topic) in &VOCABULARY.topics {
            assert!(!catalogue().contains_key(code), "{code}");
            for kind in &topic.complaints {
                assert!(VOCABULARY.complaints.contains_key(kind), "{code}: {kind}");
            }
            for entry in topic.outweighs.iter().chain(&topic.yields_to) {
                assert!(catalogue().contains_key(entry), "{code}: {entry}");
            }
            let subject = topic.title.trim_start_matches("The error is ");
            let row = format!("| `{code}` | {} | {subject} |", topic.blame);
            assert!(docs.contains(&row), "docs/findings.md lacks {row}");
        }
    }

    #[test]
    fn every_pattern_compiles_and_the_shortcut_loses_no_match() {
        let topics = || VOCABULARY.topics.values();
        let texts: Vec<_> = topics()
            .flat_map(|topic| &topic.examples)
            .flat_map(|example| readings(example))
            .collect();
        let of_topics = topics().flat_map(|topic| [&topic.subjects, &topic.signs, &topic.unless]);
        let reasonless = &VOCABULARY.reasonless;
        of_topics
            .chain(VOCABULARY.complaints.values())
            .flatten()
            .chain([&reasonless.subjects, &reasonless.failures])
            .for_each(|pattern| pattern.assert_sound(&texts));
    }
}
