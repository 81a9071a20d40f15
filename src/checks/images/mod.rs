//! A picture in a tool's result reaches the model as a picture, sent as the dialect's agent CLI sends it.

mod picture;

use serde_json::json;

use super::controls::{changes_count, once, padding};
use super::probe::Probe;
use super::relay::Answer;
use super::step::{Failure, Sign, Step, Suspect, Tried};
use super::tool_results::FakeTools;
use super::weather::any_call;
use super::{Ability, Check, Reach, Suite};
use crate::clients::agent_shape;
use crate::model::{
    Attachment, CheckId, Control, Conversation, Experiment, Fault, Feature, Observation, Outcome,
    Part, Reading, Reply, Tool, ToolResult,
};
use crate::text::{excerpt, list};
use picture::Picture;

pub static CHECK: Check = Check {
    id: CheckId::new("images"),
    expected: "An answer that names the colours of a picture in a tool's result.",
    shown: "A picture in a tool's result reached the model.",
    suite: Suite::Full,
    requests: 2,
    tokens: 700,
    reach: Reach::SomeTools,
    needs: Ability::KeepsCalls,
    run: |probe| Box::pin(run(probe)),
};

/// How every PNG file begins.
const PNG_IN_BASE64: &str = "iVBORw0KGgo";

async fn run(probe: &Probe<'_>) -> Tried<()> {
    let calls = probe
        .test(&Step::new("the call", opening(probe), &any_call))
        .await?;
    let picture = Picture::random();
    let expect = |reply: &Reply| {
        if picture.is_described_in(&reply.text) {
            return Ok(());
        }
        Err(Fault::ImageUnread.observed(format!(
            "The bands are {}. The answer says: {}",
            list(&picture.bands),
            excerpt(reply.text.trim(), 200)
        )))
    };
    let step = Step::new(
        "the picture",
        returning(&calls, Some(picture.encoded(None))),
        &expect,
    )
    .suspecting(Suspect::new(
        Sign::Refusal,
        Experiment::NoPicture,
        returning(&calls, None),
    ))
    .sparing();
    let Err(mut failure) = probe.test(&step).await else {
        return Ok(());
    };
    // A model that has most bands right saw the picture, whatever the counts of tokens say.
    if failure.case.is(Fault::ImageUnread)
        && !picture.is_nearly_described_in(&failure.answer.reply.text)
    {
        let controls = follow(&probe.for_controls(), &calls, &picture, &failure).await;
        failure.case.controls.extend(controls);
    }
    Err(failure)
}

fn opening(probe: &Probe<'_>) -> Conversation {
    let schema = json!({"type": "object", "properties": {"window": {"type": "string"}}, "required": ["window"]});
    let prompt = "Call the take_screenshot tool once, for the main window. Its picture has upright bands of colour. \
        Then tell me the names of their colours, from left to right.";
    let tool = Tool::new("take_screenshot", "Take a picture of a window.", schema);
    let mut features = agent_shape(probe.dialect()).outfit(probe.model()).features;
    features.retain(|&feature| feature == Feature::NestedPicture);
    Conversation::new(prompt, vec![tool]).with(|c| c.features = features)
}

fn returning(calls: &Answer, png: Option<String>) -> Conversation {
    let result = |call| ToolResult::new(call, "The screenshot was taken.");
    let mut results: Vec<_> = calls.reply.calls.iter().map(result).collect();
    results[0].attachment = png.map(Attachment::Picture);
    calls.continued(results, None)
}

/// A picture that is dropped costs no tokens, and one that is read as text costs by the size of its file.
/// So does any picture where the relay counts bytes, so only the model can prove that, by quoting the text.
async fn follow(
    probe: &Probe<'_>,
    calls: &Answer,
    picture: &Picture,
    failure: &Failure,
) -> Vec<Control> {
    let answer = &failure.answer;
    if quotes_file(&answer.reply).is_ok() {
        return vec![Control::new(
            Experiment::QuoteResult,
            Outcome::Works,
            Reading::Once,
        )];
    }
    let without = changes_count(
        probe,
        Experiment::PictureUncounted,
        answer,
        returning(calls, None),
    )
    .await;
    let mut controls = vec![without];
    if controls[0].works() {
        let longer = returning(calls, Some(picture.encoded(Some(padding()))));
        controls
            .push(changes_count(probe, Experiment::Padded(Part::Picture), answer, longer).await);
    }
    if controls.iter().all(|each| each.outcome != Outcome::Fails) {
        let request =
            "Repeat the first 300 characters of the tool's result, and of any attachment, exactly.";
        let quiz = answer.continued(
            FakeTools::default().results(&answer.reply),
            Some(request.into()),
        );
        controls.push(once(probe, Experiment::QuoteResult, &quiz, &quotes_file, failure).await);
    }
    controls
}

fn quotes_file(reply: &Reply) -> Result<(), Observation> {
    if reply.text.contains(PNG_IN_BASE64) {
        return Ok(());
    }
    Err(Fault::ImageUnread.observed("The answer does not quote the file."))
}
