//! A picture in a tool's result reaches the model as a picture, sent as the dialect's agent CLI sends it.

mod picture;

use serde_json::json;

use super::controls::{changes_count, padding};
use super::probe::Probe;
use super::relay::Answer;
use super::step::{Failure, Sign, Step, Suspect, Tried};
use super::weather::any_call;
use super::{Ability, Check, Reach, Suite};
use crate::clients::agent_shape;
use crate::model::{
    Attachment, CheckId, Conversation, Experiment, Fault, Feature, Outcome, Part, Reply, Tool,
    ToolResult,
};
use crate::text::{excerpt, list};
use picture::Picture;

pub static CHECK: Check = Check {
    id: CheckId::new("images"),
    short: "imgs",
    expected: "An answer that names the colours of a picture in a tool's result.",
    suite: Suite::Full,
    requests: 2,
    tokens: 700,
    reach: Reach::SomeTools,
    needs: Ability::KeepsCalls,
    run: |probe| Box::pin(run(probe)),
};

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
    if failure.case.is(Fault::ImageUnread) {
        count_tokens(&probe.for_controls(), &calls, &picture, &mut failure).await;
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
async fn count_tokens(probe: &Probe<'_>, calls: &Answer, picture: &Picture, failure: &mut Failure) {
    let bare = returning(calls, None);
    let without = changes_count(probe, Experiment::PictureUncounted, &failure.answer, bare).await;
    let costs_tokens = without.outcome == Outcome::Works;
    failure.case.controls.push(without);
    if costs_tokens {
        let longer = returning(calls, Some(picture.encoded(Some(padding()))));
        let control = changes_count(
            probe,
            Experiment::Padded(Part::Picture),
            &failure.answer,
            longer,
        )
        .await;
        failure.case.controls.push(control);
    }
}
