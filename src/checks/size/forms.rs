//! Turns that real sessions come to hold, that each API's own provider takes, and that converters trip over.

use std::sync::Arc;

use serde_json::json;

use crate::checks::narrowing::{Part, Parts};
use crate::checks::probe::Probe;
use crate::checks::step::{Sign, Step, Suspect, anything};
use crate::model::{Call, Conversation, Dialect, Experiment, ToolResult, Turn};

#[derive(Clone, Copy, strum::Display)]
enum Form {
    /// Gemini reads the key as a reference to an attachment, if a converter parses the result.
    #[strum(to_string = "a JSON result that holds $ref")]
    RefInResult,
    /// Codex puts one after a picture that it has resized, and after a hook.
    #[strum(to_string = "a developer message between parallel outputs")]
    NoticeBetweenOutputs,
    /// Codex replays a call that it could not parse as it came.
    #[strum(to_string = "a call whose arguments are cut")]
    CutArguments,
    /// Messages joins them into one turn.
    #[strum(to_string = "two assistant messages in a row")]
    AssistantTwice,
    /// Chat has no place for it, so some converters refuse it.
    #[strum(to_string = "text after a call in one message")]
    TextAfterCall,
}

impl Form {
    fn all(dialect: Dialect) -> &'static [Self] {
        match dialect {
            Dialect::Messages => &[Self::RefInResult, Self::TextAfterCall, Self::AssistantTwice],
            Dialect::Responses => &[
                Self::RefInResult,
                Self::NoticeBetweenOutputs,
                Self::CutArguments,
            ],
            Dialect::Chat | Dialect::Gemini => &[Self::RefInResult],
        }
    }

    fn turns(self) -> Vec<Turn> {
        let result = |call: &Call, text: &str| Turn::User {
            results: vec![ToolResult::new(call, text)],
            text: None,
        };
        let [first, second] = [101, 102].map(super::long_history::call_for);
        match self {
            Self::RefInResult => {
                let layout = json!({"layout": {"$ref": "#/$defs/Page"}, "$defs": {"Page": {"type": "string"}}});
                vec![
                    Turn::WrittenCall(first.clone()),
                    result(&first, &layout.to_string()),
                ]
            }
            Self::NoticeBetweenOutputs => vec![
                Turn::WrittenCall(first.clone()),
                Turn::WrittenCall(second.clone()),
                result(&first, "This page is blank."),
                Turn::Notice("The preceding output was shortened.".into()),
                result(&second, "This page is blank."),
            ],
            Self::CutArguments => {
                let cut = Call {
                    arguments: r#"{"page":"#.into(),
                    ..first
                };
                let complaint = "The arguments could not be parsed, so the tool was not run.";
                vec![Turn::WrittenCall(cut.clone()), result(&cut, complaint)]
            }
            Self::TextAfterCall => vec![
                Turn::WrittenCall(second.clone()),
                Turn::TextAfterCall("That should be all.".into()),
                result(&second, "This page is blank."),
            ],
            Self::AssistantTwice => vec![Turn::WrittenText("That was the last page.".into())],
        }
    }
}

pub fn with_all(history: &Conversation, dialect: Dialect) -> Conversation {
    with(history, Form::all(dialect).iter().copied())
}

/// They go before the assistant's last words and the question.
fn with(history: &Conversation, forms: impl Iterator<Item = Form>) -> Conversation {
    history.with(|c| {
        let end = c.turns.len() - 2;
        c.turns.splice(end..end, forms.flat_map(Form::turns));
    })
}

/// Looks for the forms that a short history is refused for, and records them. False if there are none.
pub async fn find_refused(probe: &Probe<'_>, short: &Conversation) -> bool {
    let forms = Form::all(probe.dialect());
    let part = |form: &Form| Part {
        experiment: Experiment::Only(form.to_string()),
        words: Vec::new(),
    };
    let plain = short.clone();
    let parts = Parts {
        each: forms.iter().map(part).collect(),
        build: Arc::new(move |places| with(&plain, places.iter().map(|&place| forms[place]))),
    };
    let step = Step::new(
        "rare forms of turn",
        with_all(short, probe.dialect()),
        &anything,
    )
    .suspecting(Suspect {
        parts: Some(parts),
        ..Suspect::new(
            Sign::RefusedHistory,
            Experiment::PlainHistory,
            short.clone(),
        )
    })
    .sparing();
    let Err(failure) = probe.test(&step).await else {
        return false;
    };
    let is_found = failure.case.works(&Experiment::PlainHistory);
    if is_found {
        probe.record::<()>(Err(failure));
    } else {
        // The plain history meets the same cause, and is judged for it.
        probe.set_aside(&failure.answer);
    }
    is_found
}
