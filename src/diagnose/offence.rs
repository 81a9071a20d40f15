//! What to point at in the chunk that a finding is about, and what should have come in its place.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::catalogue::catalogue;
use crate::dialect::Slot;
use crate::json::{self, Field};
use crate::model::{Dialect, Exchange, Finding};

/// A part of a correct reply. `right-forms.toml` has each in every API that knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    Opening,
    KeepAlive,
    Call,
    Fragments,
    CallEnd,
    SecondCall,
    Finish,
    End,
    Unstreamed,
}

pub struct RightForm {
    /// Says which part it is, since that may belong after the offending chunk and not in its place.
    pub caption: &'static str,
    pub text: &'static str,
}

impl Form {
    fn caption(self) -> &'static str {
        match self {
            Self::Opening => "A correct reply starts like this:",
            Self::KeepAlive => "A correct keep-alive looks like this:",
            Self::Call => "A correct call starts like this:",
            Self::Fragments => "Correct fragments join into whole JSON, as these two do:",
            Self::CallEnd => "After its last fragment, a correct call ends like this:",
            Self::SecondCall => "A correct second call starts like this:",
            Self::Finish => "A correct reply with calls finishes like this:",
            Self::End => "A correct reply ends like this:",
            Self::Unstreamed => "A correct reply looks like this:",
        }
    }
}

/// Empty where the chunk as a whole is at fault.
pub fn offending_fields<'a>(finding: &Finding, chunk: &'a str) -> Vec<Field<'a>> {
    let slot = catalogue().get(&finding.code).and_then(|entry| entry.slot);
    let slot = slot.unwrap_or(Slot::Error);
    let in_slot = |slot: Slot| -> Vec<_> {
        let fields = json::fields(chunk).into_iter();
        fields.filter(|field| slot.holds(field)).collect()
    };
    let mut found = in_slot(slot);
    match slot {
        // The call stands for what it lacks.
        Slot::CallId | Slot::Index | Slot::Name if found.is_empty() => return in_slot(Slot::Call),
        // Every stream starts these empty.
        Slot::Arguments | Slot::Text => found.retain(|field| field.value != "\"\""),
        _ => {}
    }
    found
}

pub fn right_form(finding: &Finding, exchange: &Exchange, dialect: Dialect) -> Option<RightForm> {
    let form = catalogue().get(&finding.code)?.right_form?;
    let form = if exchange.streamed {
        form
    } else {
        Form::Unstreamed
    };
    // Gemini sends a call whole, and it and Responses each end a reply with one event.
    let nearest = match form {
        Form::Finish => Form::End,
        Form::End => Form::Finish,
        _ => Form::Call,
    };
    [form, nearest].into_iter().find_map(|form| {
        let text = text_of(form, dialect)?;
        let caption = form.caption();
        Some(RightForm { caption, text })
    })
}

fn text_of(form: Form, dialect: Dialect) -> Option<&'static str> {
    static FORMS: LazyLock<HashMap<Dialect, HashMap<Form, String>>> = LazyLock::new(|| {
        toml::from_str(include_str!("right-forms.toml")).expect("the tests parse the forms")
    });
    FORMS[&dialect].get(&form).map(|text| text.trim_end())
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::diagnose::judge;
    use crate::model::{Capture, RequestFacts, Status};

    #[test]
    fn replies_that_are_made_of_the_right_forms_pass() {
        use Form::*;
        for &dialect in Dialect::VARIANTS {
            let stream = [
                Opening, KeepAlive, Call, Fragments, CallEnd, SecondCall, Finish, End,
            ];
            for (forms, calls) in [(&stream[..], 2), (&[Unstreamed], 1)] {
                let texts = forms.iter().filter_map(|&form| text_of(form, dialect));
                let capture = Capture {
                    body: texts
                        .map(|text| format!("{text}\n\n"))
                        .collect::<String>()
                        .into(),
                    ..Capture::default()
                };
                let judgement = judge(&capture, &RequestFacts::default());
                assert_eq!(
                    (judgement.status(), judgement.reply.calls.len()),
                    (Status::Pass, calls),
                    "{dialect}: {:#?}",
                    judgement.findings
                );
            }
        }
    }
}
