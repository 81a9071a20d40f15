//! The report that goes to a relay's operator.

use relaygrid::testing::checks::Suite;
use relaygrid::testing::model::Dialect::{Chat, Messages};
use relaygrid::testing::model::Run;

use crate::support::*;

fn commands(report: &str) -> Vec<&str> {
    let blocks = report.split("```sh\n").skip(1);
    blocks
        .map(|block| block.split("\n```").next().unwrap())
        .collect()
}

fn full_suite(relay: &'static str) -> Run {
    simulate(
        &simulated_row(relay, Chat, "a"),
        plan(&up_to(Suite::Full), 1),
        move |_| Fate::relay(relay),
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn one_report_covers_a_relays_models_and_gives_each_fault_once() {
    let demo = demo();
    let config = rows(
        &demo,
        &["sound", "merges-calls", "counts-from-one", "empty-wallet"],
        &[Chat],
    ) + &rows(&demo, &["rewrites-ids"], &[Messages]);
    let mut run = run(&config, CORE).await;
    for (row, model) in run
        .rows
        .iter_mut()
        .zip(["good", "merging", "offset", "unpaid"])
    {
        (row.name, row.model) = ("acme".into(), model.into());
    }
    let report = bug_report(&run, 0, 0).unwrap();
    for part in [
        "# acme: 2 faults",
        "| good | chat | works |  |",
        "| merging | chat | broken | 1 |",
        "| offset | chat | limited | 2 |",
        "**Time:** ` ",
        "**Reply id:** ` chatcmpl-",
        "where ` choices.delta.tool_calls.index ` is ` 0 `",
        r#""index":1,"id":"call_2""#,
    ] {
        assert!(report.contains(part), "{part} in\n{report}");
    }
    assert!(
        !report.contains("balance") && !report.contains("tool_use"),
        "{report}"
    );
    assert!(bug_report(&run, 3, 0).unwrap().contains("balance"));
    run.rows.truncate(1);
    assert_eq!(bug_report(&run, 0, 0), None);
}

#[tokio::test(flavor = "multi_thread")]
async fn it_quotes_the_relays_request_id() {
    let mock = Mock::new(|_, stream| {
        reply(
            stream,
            200,
            "x-oneapi-request-id: 2027abc\r\n",
            streamed_call(0, "{"),
        )
    });
    let run = run(&provider("acme", &mock.url, ""), &["fragments"]).await;
    assert!(
        bug_report(&run, 0, 0)
            .unwrap()
            .contains("(x-oneapi-request-id):** ` 2027abc `")
    );
}

#[test]
fn the_request_is_the_smallest_that_failed_and_never_a_wall_of_text() {
    let report = bug_report(&full_suite("refuses-deprecated"), 0, 0).unwrap();
    let curl = commands(&report)[0];
    assert!(
        curl.contains("deprecated") && !curl.contains("propertyNames"),
        "{curl}"
    );
    let report = bug_report(&full_suite("small-bodies"), 0, 0).unwrap();
    assert!(
        report.contains("too much to quote") && report.len() < 5_000,
        "{report}"
    );
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
async fn its_command_fails_until_the_fault_is_fixed() {
    let demo = demo();
    let run = run(&rows(&demo, &["merges-calls"], &[Chat]), CORE).await;
    let report = bug_report(&run, 0, 2).unwrap();
    let command = commands(&report)[1].replacen("relaygrid", Home::BINARY, 1);
    let mut home = Home::new();
    home.variables
        .push(("RELAY_KEY", "sk-0123456789abcdef".into()));
    let exit = |command: &str| {
        home.command("sh")
            .args(["-c", command])
            .output()
            .unwrap()
            .status
            .code()
    };
    assert_eq!(exit(&command), Some(1));
    assert_eq!(exit(&command.replace("merges-calls", "sound")), Some(0));
}
