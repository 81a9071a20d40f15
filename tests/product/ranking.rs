use relaygrid::engine::Reload;
use relaygrid::model::Dialect::{Chat, Messages};
use relaygrid::model::{Client, Status};
use relaygrid::report::standing::{Standings, client_setting};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn rows_rank_by_what_breaks_and_then_by_steadiness() {
    let demo = demo();
    let worst_first = [
        "empty-wallet",
        "drops-results",
        "loses-fragment",
        "merges-calls",
        "mixed-pool",
        "counts-from-one",
        "sound",
    ];
    let run = run_repeated(&rows(&demo, &worst_first, &[Chat]), CORE, 4).await;
    assert_eq!(Standings::of(&run).order(None), [6, 5, 4, 3, 2, 1, 0]);

    let flaky = &run.rows[4].cells[2];
    assert_eq!(
        (
            flaky.status(),
            flaky.passed(),
            flaky.attempts.len(),
            flaky.is_flaky()
        ),
        (Some(Status::Fail), 2, 4, true)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_gets_its_own_best_row_and_form_of_the_url() {
    let demo = demo();
    let config = rows(&demo, &["sound"], &[Chat])
        + &rows(&demo, &["no-block-stop", "no-message-stop"], &[Messages]);
    let run = run(&config, CORE).await;
    let standings = Standings::of(&run);
    let best = [
        Client::ClaudeCode,
        Client::AnthropicSdk,
        Client::Opencode,
        Client::Codex,
    ]
    .map(|client| standings.best_for(client));
    assert_eq!(best, [Some(2), Some(1), Some(0), None]);
    assert_eq!(
        client_setting(&run.rows[2], Client::ClaudeCode),
        format!("ANTHROPIC_BASE_URL={}", demo.url("no-message-stop"))
    );
    assert_eq!(
        client_setting(&run.rows[0], Client::OpenaiSdk),
        format!("OPENAI_BASE_URL={}/v1", demo.url("sound"))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rerun_starts_a_new_count_and_drops_the_attempt_that_it_cancels() {
    let demo = demo();
    let mut session = session(&rows(&demo, &["mixed-pool"], &[Chat]), CORE, 1);
    session.start();
    finish(&mut session).await;
    let before = session.run.rows[0].clone();
    session.rerun(0, 2);
    finish(&mut session).await;
    let cell = &session.run.rows[0].cells[2];
    assert_eq!(
        (cell.status(), &cell.superseded),
        (Some(Status::Pass), &before.cells[2].attempts)
    );
    assert_eq!(session.run.rows[0].cells[..2], before.cells[..2]);

    session.rerun(0, 0);
    session.next().await;
    session.rerun(0, 0);
    finish(&mut session).await;
    let cell = &session.run.rows[0].cells[0];
    assert_eq!(
        (
            cell.attempts.len(),
            cell.superseded.len(),
            cell.attempts[0].exchanges.len()
        ),
        (1, 1, 2)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reload_runs_only_the_rows_that_changed() {
    let demo = demo();
    let mut session = session(&rows(&demo, &["sound", "chatty"], &[Chat]), CORE, 1);
    session.start();
    finish(&mut session).await;
    let Reload::Replaced(mut reloaded) =
        session.reload(parse(&rows(&demo, &["crlf", "sound"], &[Chat])))
    else {
        panic!("a row was dropped")
    };
    reloaded.start();
    finish(&mut reloaded).await;
    assert_eq!(
        (demo.requests(), &reloaded.run.rows[1]),
        (15, &session.run.rows[0])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reload_keeps_the_mcp_side_but_never_starts_a_changed_server() {
    let demo = demo();
    let config = |name| {
        format!(
            "{}[[mcp_server]]\nname = {name:?}\nurl = {:?}",
            rows(&demo, &["sound"], &[Chat]),
            demo.url("mcp")
        )
    };
    let mut session = session(&config("notes"), &["fragments", "your-tools"], 1);
    session.start();
    finish(&mut session).await;
    let Reload::Extended(mut same) = session.reload(parse(&format!(
        "[defaults]\nconcurrency = 1\n{}",
        config("notes")
    ))) else {
        panic!("every result carries over")
    };
    let Reload::Replaced(mut changed) = session.reload(parse(&config("other"))) else {
        panic!("the server changed")
    };
    same.start();
    changed.start();
    assert_eq!(
        (same.is_running(), &same.run.servers, &same.run.rows),
        (false, &session.run.servers, &session.run.rows)
    );
    assert_eq!(
        (
            changed.is_running(),
            changed.run.servers.len(),
            changed.run.checks().count()
        ),
        (false, 0, 1)
    );
}
