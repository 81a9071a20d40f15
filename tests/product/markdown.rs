//! The Markdown report's order and size.

use relaygrid::testing::checks::Suite;
use relaygrid::testing::model::Dialect::{Chat, Messages, Responses};
use relaygrid::testing::report::{Format, markdown_of, render};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn twelve_relays_with_three_models_fit_an_issue_and_open_with_the_answer() {
    let demo = demo();
    let relays = [
        "merges-calls",
        "same-ids",
        "drops-results",
        "loses-fragment",
        "first-call-only",
        "no-definitions",
        "caps-output",
        "empty-wallet",
        "first-part-only",
        "no-forcing",
        "resends-arguments",
        "sound",
    ];
    let blocks = relays
        .iter()
        .zip([Chat, Messages, Responses].iter().cycle());
    let config: String = blocks
        .map(|(relay, &dialect)| demo.provider(relay, relay, &[dialect]))
        .collect();
    let config = config.replace(
        "\"simulated-model\"",
        "[\"model-a\", \"model-b\", \"model-c\"]",
    );
    let run = run(&config, &up_to(Suite::Full)).await;
    let markdown = render(&run, Format::Markdown);
    assert!(markdown.chars().count() <= 65_536, "{}", markdown.len());
    let (answer, rest) = markdown.split_once("## Faults").unwrap();
    assert!(
        answer.contains("Best for Codex")
            && answer.contains("| Relay | model-a | model-b | model-c |")
    );
    assert_eq!(
        rest.matches("<summary>✗ Parallel calls share one index and merge (3 rows)")
            .count(),
        1
    );

    let part = markdown_of(&run, &[row_id(&run, 35)], "those that match");
    assert!(
        part.contains("Only 1 of the run's 36 rows") && !part.contains("merges-calls"),
        "{part}"
    );
}
