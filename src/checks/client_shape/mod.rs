//! A round trip in the shape that the dialect's agent CLI sends to this model, with our own prompts and
//! identity. Where it fails, the trip is made again as the client's own settings would change it.

mod custom_tool;
mod instructions;
mod request;
mod trip;

use futures_util::join;

use super::probe::Probe;
use super::step::{Failure, Tried};
use super::{Ability, Check, Reach, Suite};
use crate::clients::{Outfit, agent_shape};
use crate::model::{CheckId, Control, Experiment, Fault, Feature, Outcome, Reading, Settings};
use request::Errand;
use trip::{Stop, Trip};

pub static CHECK: Check = Check {
    id: CheckId::new("client-shape"),
    expected: "A round trip works in the request shape of the API's agent CLI, and its instructions arrive.",
    shown: "A tool round trip worked with the agent CLI's own kind of request.",
    suite: Suite::Full,
    requests: 5,
    tokens: 2500,
    reach: Reach::AgentOnly,
    needs: Ability::CompletesTrips,
    run: |probe| Box::pin(run(probe)),
};

/// Tried in turn where an error states no limit. An agent can do nothing with less.
const USUAL_LIMITS: [u32; 3] = [8192, 4096, 1024];
/// More than any client has, so that only a relay which names a new limit each time meets it.
const MOST_FALLBACKS: usize = 8;
/// The same, for the trips that are made with the client's settings.
const MOST_CURES: usize = 8;

async fn run(probe: &Probe<'_>) -> Tried<()> {
    let errand = Errand::new(agent_shape(probe.dialect()));
    let outfit = errand.shape.outfit(probe.model());
    let ((), custom) = join!(
        with_settings(probe, &errand, &outfit),
        custom_tool::run(probe, &outfit)
    );
    custom
}

/// Records each failure, and gives them the settings that got a whole trip past them all, if any did.
async fn with_settings(probe: &Probe<'_>, errand: &Errand, usual: &Outfit) {
    let mut outfit = usual.clone();
    let mut failures: Vec<Box<Failure>> = Vec::new();
    let mut settings = None;
    let mut ends_at_limit = false;
    for cures in 0.. {
        let Err(failure) = with_fallbacks(probe, errand, &outfit).await else {
            break;
        };
        ends_at_limit = failure.case.is_about_limit();
        let cured =
            cure(errand, &outfit, &failure).filter(|cured| *cured != outfit && cures < MOST_CURES);
        settings = cured
            .as_ref()
            .and_then(|cured| errand.shape.settings(usual, cured));
        if !failures
            .iter()
            .any(|known| known.is_like(&failure) && known.case.controls == failure.case.controls)
        {
            failures.push(failure);
        }
        match cured.filter(|_| settings.is_some()) {
            Some(cured) => outfit = cured,
            None => break,
        }
    }
    let got_past_limit = settings.is_some() || !ends_at_limit;
    if let (Some(settings), Some(first)) = (settings, failures.first_mut()) {
        let experiment = Experiment::Settings(Settings(settings));
        let control = Control::new(experiment, Outcome::Works, Reading::Once);
        first.case.controls.push(control);
    }
    for mut failure in failures {
        if failure.case.is_refusal() && failure.case.is_about_limit() && got_past_limit {
            let reading = Reading::Finding(failure.case.finding.code.clone());
            let experiment = Experiment::Adding(Feature::OutputLimit);
            failure
                .case
                .controls
                .insert(0, Control::new(experiment, Outcome::Fails, reading));
        }
        probe.record::<()>(Err(failure));
    }
}

/// Fallbacks are noted only if they lead to a trip that works.
async fn with_fallbacks(probe: &Probe<'_>, errand: &Errand, configured: &Outfit) -> Tried<()> {
    let mut outfit = configured.clone();
    let mut notes = Vec::new();
    loop {
        let trip = Trip {
            probe,
            errand,
            outfit: &outfit,
            has_fallen_back: !notes.is_empty(),
            may_fall_back: notes.len() < MOST_FALLBACKS,
        };
        match trip.run().await {
            Ok(()) => break,
            Err(Stop::Failed(failure)) => return Err(failure),
            Err(Stop::FellBack(next, note)) => {
                notes.push(note);
                outfit = next;
            }
        }
    }
    for note in notes {
        probe.record::<()>(Err(note));
    }
    Ok(())
}

/// The outfit that may get past a failure, whether or not the client can be set up so.
fn cure(errand: &Errand, outfit: &Outfit, failure: &Failure) -> Option<Outfit> {
    let case = &failure.case;
    let [.., reminder] = &errand.codes;
    let is_about_search = case.is(Fault::ToolSearchLost)
        || case.works(&Experiment::PlainSearch)
        || case.works(&Experiment::Without(Feature::ToolSearch))
        || (case.is(Fault::InstructionsMissing) && case.finding.message.contains(&reminder.value));
    if is_about_search {
        return Some(outfit.without(&[Feature::ToolSearch]));
    }
    let is_refused = |feature| case.fails(&Experiment::Adding(feature));
    if is_refused(Feature::ToolSearch) && errand.shape.keeps_search_tool {
        return None;
    }
    let mut cured = outfit.clone();
    cured
        .features
        .retain(|&feature| feature == Feature::OutputLimit || !is_refused(feature));
    if (case.is_refusal() && case.is_about_limit()) || is_refused(Feature::OutputLimit) {
        cured.output_limit = Some(lower_limit(outfit.output_limit?, failure.error_text())?);
    }
    Some(cured)
}

/// The largest limit that an error states, or else the next of the usual ones.
fn lower_limit(refused: u32, error: &str) -> Option<u32> {
    let numbers = error
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
        .filter_map(|word| word.parse().ok());
    // A window must hold the client's own prompts and the history too.
    let is_window = error.contains("context");
    // Limits are round, and the codes and ids that errors also hold are not.
    let is_round = |limit: &u32| limit.is_multiple_of(1000) || matches!(limit % 1024, 0 | 1023);
    let stated = numbers
        .filter(is_round)
        .filter(|limit| !is_window && (USUAL_LIMITS[2]..refused).contains(limit));
    stated
        .max()
        .or(USUAL_LIMITS.into_iter().find(|&limit| limit < refused))
}

#[cfg(test)]
mod tests {
    use super::lower_limit;

    #[test]
    fn an_errors_code_is_not_taken_for_a_limit() {
        for (error, limit) in [
            ("[1210] max_tokens is too large", 8192),
            ("[1210] the range of max_tokens is [1, 16384]", 16384),
            ("invalid params, max_tokens is too large (2013)", 8192),
            ("max_tokens (32000) is above the maximum (4000)", 4000),
        ] {
            assert_eq!(lower_limit(32_000, error), Some(limit), "{error}");
        }
    }
}
