//! What a control showed.

use crate::model::{Control, Experiment, Mode, Outcome, Part, Reading};

pub fn control(control: &Control) -> String {
    let Control {
        experiment,
        outcome,
        reading,
    } = control;
    let (change, unchanged) = match experiment {
        Experiment::OtherMode(Mode::Unstreamed) => ("without streaming".into(), "With streaming"),
        Experiment::OtherMode(Mode::Streamed) => ("with streaming".into(), "Without streaming"),
        _ => (experiment.to_string(), "Unchanged"),
    };
    let sent = format!("Sent {change}");
    match (experiment, reading, outcome) {
        (Experiment::Saved(sentence), ..) => sentence.clone(),
        (_, Reading::OverBudget, _) => {
            format!("Not sent {change}, since this row has cost enough.")
        }

        (_, Reading::Contrast { worked, failed }, _) => {
            format!(
                "{sent}, it works {worked} times out of {worked}. {unchanged}, it fails {failed} out of {failed}."
            )
        }
        (_, Reading::Unsteady, _) => {
            format!("{sent}, it works, but the difference does not repeat.")
        }
        (Experiment::PictureUncounted, Reading::Tokens { before, after }, Outcome::Works) => {
            format!("With no picture, input tokens fall from {before} to {after}.")
        }
        (Experiment::Padded(Part::Picture), Reading::Tokens { before, after }, Outcome::Works) => {
            format!(
                "{sent}, input tokens rise from {before} to {after}, as they do for text, or where a relay counts bytes."
            )
        }
        (Experiment::Padded(Part::Picture), Reading::Tokens { before, after }, _) => {
            format!(
                "{sent}, input tokens stay level ({before}, {after}), so it is not read as text."
            )
        }
        (_, Reading::Tokens { before, after }, Outcome::Works) => format!(
            "{sent}, input tokens rise from {before} to {after}. That clears nobody: a relay may count what it does not forward."
        ),
        (_, Reading::Tokens { before, after }, _) => format!(
            "{sent}, input tokens stay level ({before}, {after}), though a long message raises them: it is dropped."
        ),
        (_, Reading::NoMeter, _) => format!(
            "{sent}, it could not be tested: the relay's token counts do not follow the input."
        ),
        (Experiment::QuoteResult, _, Outcome::Works) => {
            "The model quotes the file's base64, so it was given that as text.".into()
        }
        (Experiment::QuoteResult, _, Outcome::Fails) => {
            "Asked for the result's own text, the model quotes no base64.".into()
        }
        (_, Reading::Finding(code), Outcome::Untested) => {
            format!("{sent}, it could not be tested ({code}).")
        }
        (_, Reading::Finding(code), _) => format!("{sent}, it fails too ({code})."),
        (Experiment::OtherFacts, ..) => {
            "The answer has the result's other facts, so the result reached the model.".into()
        }
        (Experiment::CopyFromMessage, _, Outcome::Works) => {
            "From a user message, the model copies the text.".into()
        }
        (Experiment::CopyFromMessage, ..) => {
            "From a user message, the model does not copy the text either.".into()
        }
        (Experiment::CodeInDescription, _, Outcome::Works) => {
            "Asked about its tools, the model shows that it sees them.".into()
        }
        (Experiment::CodeInDescription, ..) => {
            "The model cannot read a code in a tool's description.".into()
        }
        (_, Reading::Tries(tries), Outcome::Fails) => {
            format!("Sent {tries} times, it keeps failing in the same way.")
        }
        (_, Reading::Tries(tries), _) => format!("Sent {tries} times, it fails in different ways."),
        (_, Reading::Once, Outcome::Works) => format!("{sent}, it works."),
        (_, Reading::Once, Outcome::Fails) => format!("{sent}, it fails too."),
        (_, Reading::Once, Outcome::Untested) => format!("{sent}, it could not be tested."),
    }
}
