//! Finds the replies in a file that someone saved or pasted. No I/O.
//!
//! The wrappings come off from the outside in: encoding, margin, fences, prompts, curl's trace, headers.
//! Each step hands on untouched what does not have its wrapping, so a plain reply is never copied.
//! What is left must show that it is a reply or an error, since the judge would blame a relay for
//! anything else.

mod body;
mod curl;
mod encoding;
mod errors;
mod events;
mod fences;
mod har;
mod http;
mod keys;
mod margin;
mod terminal;
mod text;
mod unreadable;

use crate::diagnose::{Judgement, judge};
use crate::model::{Blame, Capture, Dialect, Fault, RequestFacts, ToolChoice};
use crate::redact::Secrets;
use keys::Keys;
use text::{LineMap, Text};

pub use unreadable::Unreadable;

/// What a file holds.
pub struct Contents {
    /// At least one.
    pub entries: Vec<Entry>,
    /// The numbers of a HAR's model requests whose replies cannot be judged.
    pub skipped: Vec<usize>,
    /// The keys of the requests, which a reply may echo.
    pub secrets: Secrets,
}

/// One reply.
#[derive(Default)]
pub struct Entry {
    /// From 1: its place among a HAR's entries, or among the replies of a paste that has several.
    pub number: Option<usize>,
    capture: Capture,
    /// None where the body is not laid out in the file's lines.
    lines: Option<LineMap>,
    choice: ToolChoice,
    /// Faults that saving a stream in this form causes by itself.
    artefacts: Vec<Fault>,
    /// Saved events stop in the middle of one.
    pub is_cut: bool,
    evidence: Evidence,
}

/// Why something counts as a reply. Of a paste's parts, only those with the best reason do.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    /// The user gave a status for it.
    Status,
    /// It reads as an error message, though perhaps a client's.
    Wording,
    /// It has HTTP headers, or the structure of a reply or an error.
    #[default]
    Structure,
}

impl Entry {
    pub fn judge(&self, dialect: Option<Dialect>) -> Judgement {
        let facts = RequestFacts {
            dialect,
            choice: self.choice.clone(),
            ..RequestFacts::default()
        };
        let mut judgement = judge(&self.capture, &facts);
        judgement
            .findings
            .retain(|found| !self.artefacts.iter().any(|&fault| found.is(fault)));
        for found in &mut judgement.findings {
            if self.is_cut && found.is(Fault::StreamCut) {
                found.blame = Blame::Unknown;
            }
        }
        judgement
    }

    /// The line of the user's file that holds this byte of the body.
    pub fn line_of(&self, offset: usize) -> Option<usize> {
        Some(self.lines.as_ref()?.line_of(&self.capture.body, offset))
    }

    fn new(text: Text, head: Capture, evidence: Evidence) -> Self {
        let (body, lines) = text.into_parts();
        Self {
            capture: Capture { body, ..head },
            lines: Some(lines),
            evidence,
            ..Self::default()
        }
    }
}

/// `status` is the user's word on the HTTP status, and outranks the file's.
pub fn read(input: Vec<u8>, status: Option<u16>) -> Result<Contents, Unreadable> {
    let mut keys = Keys::default();
    let mut skipped = Vec::new();
    let mut entries = Vec::new();
    let mut refusal = Unreadable::Unknown;
    for part in parts(Text::new(encoding::to_utf8(input)?), &mut keys) {
        let found = match part {
            Ok(text) if har::is_har(text.bytes()) => {
                har::entries(text.bytes(), &mut keys, &mut skipped)
            }
            part => part
                .and_then(|text| entry(text, status, &mut keys))
                .map(|entry| vec![entry]),
        };
        match found {
            Ok(found) => entries.extend(found),
            // A request often stands before its reply, and says less about what went wrong.
            Err(why) if matches!(refusal, Unreadable::Unknown | Unreadable::Request) => {
                if why != Unreadable::Unknown {
                    refusal = why;
                }
            }
            Err(_) => {}
        }
    }
    let best = entries.iter().map(|entry| entry.evidence).max();
    let best = best.ok_or(refusal)?;
    entries.retain(|entry| entry.evidence == best);
    let has_several = entries.len() > 1;
    for (entry, number) in entries.iter_mut().zip(1..) {
        entry.number = entry.number.or(has_several.then_some(number));
        entry.capture.status = status.or(entry.capture.status);
    }
    Ok(Contents {
        entries,
        skipped,
        secrets: keys.into_secrets(),
    })
}

/// The stretches of a file that may each be a reply.
fn parts(text: Text, keys: &mut Keys) -> Vec<Result<Text, Unreadable>> {
    let mut parts = Vec::new();
    for block in fences::blocks(margin::strip(text)) {
        for output in terminal::outputs(margin::strip(block), keys) {
            match curl::replies(margin::strip(output), keys) {
                Ok(replies) => parts.extend(
                    replies
                        .into_iter()
                        .map(terminal::without_last_prompt)
                        .map(Ok),
                ),
                Err(why) => parts.push(Err(why)),
            }
        }
    }
    parts
}

fn entry(mut text: Text, status: Option<u16>, keys: &mut Keys) -> Result<Entry, Unreadable> {
    let head = http::take_head(&mut text);
    body::check_paste(&text)?;
    match head {
        // Headers show that the body is as the relay sent it, whatever it looks like.
        Some(head) => {
            for (name, value) in &head.headers {
                keys.add_field(name, value);
            }
            http::check_compression(&head.headers, text.bytes())?;
            Ok(Entry::new(text, head, Evidence::Structure))
        }
        None => body::entry(text, status),
    }
}
