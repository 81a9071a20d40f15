use std::sync::Arc;

use relaygrid::testing::clients::profile;
use relaygrid::testing::engine::{Reload, Session};
use relaygrid::testing::model::Dialect::{Chat, Messages};
use relaygrid::testing::model::{Client, Run, Status};
use relaygrid::testing::verdict::{Best, Verdicts};
use relaygrid::testing::wording::rank_reason;

use crate::support::*;

fn rerun(session: &mut Session, column: usize) {
    let (scheduler, run) = session.live().unwrap();
    scheduler.rerun_cell(row_id(run, 0), column, run);
}

fn reload(session: &mut Session, config: &str) -> Reload {
    let (scheduler, run) = session.live().unwrap();
    scheduler.reload(parse(config), run)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_row_can_be_added_while_others_run() {
    let demo = demo();
    let mut session = session(&rows(&demo, &["sound"], &[Chat]), CORE, 1);
    session.start();
    session.next().await;
    assert!(matches!(
        reload(&mut session, &rows(&demo, &["sound", "chatty"], &[Chat])),
        Reload::Extended
    ));
    session.start();
    finish(&mut session).await;
    let statuses: Vec<_> = session.run.cells().map(|cell| cell.status()).collect();
    assert_eq!(
        (statuses, demo.requests()),
        (vec![Some(Status::Pass); 6], 10)
    );
}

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
    assert_eq!(ranks(&run), [7, 6, 5, 4, 3, 2, 1]);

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
    let run = run(&config, &[CORE, &["client-shape"]].concat()).await;
    let verdicts = Verdicts::of(&run);
    let best = [
        Client::ClaudeCode,
        Client::AnthropicSdk,
        Client::Opencode,
        Client::Codex,
    ]
    .map(|client| verdicts.best_for(&run, client));
    let row = |number| Best::Row(row_id(&run, number));
    assert_eq!(best, [row(2), row(1), row(0), Best::None]);
    assert_eq!(
        profile(Client::ClaudeCode).setting(&run.rows[2].base_url),
        format!("ANTHROPIC_BASE_URL={}", demo.url("no-message-stop"))
    );
    assert_eq!(
        profile(Client::OpenaiSdk).setting(&run.rows[0].base_url),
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
    rerun(&mut session, 2);
    finish(&mut session).await;
    let cell = &session.run.rows[0].cells[2];
    assert_eq!(
        (cell.status(), &cell.superseded),
        (Some(Status::Pass), &before.cells[2].attempts)
    );
    assert_eq!(session.run.rows[0].cells[..2], before.cells[..2]);

    rerun(&mut session, 0);
    session.next().await;
    rerun(&mut session, 0);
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
        reload(&mut session, &rows(&demo, &["crlf", "sound"], &[Chat]))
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
    let Reload::Replaced(mut same) = reload(
        &mut session,
        &format!("[defaults]\nconcurrency = 1\n{}", config("notes")),
    ) else {
        panic!("every result carries over")
    };
    let Reload::Replaced(mut changed) = reload(&mut session, &config("other")) else {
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
            changed.run.checks.len()
        ),
        (false, 0, 1)
    );
}

/// Rows that pass, whose requests take these times in turn.
fn timed(rows: &[(&str, [u32; 5])]) -> Run {
    let config = (0..rows.len()).map(|number| simulated_row(&format!("r{number}"), Chat, "a"));
    let mut run = simulate(&config.collect::<String>(), plan(CORE, 1), |_| {
        Fate::sound()
    });
    for (row, (model, times)) in run.rows.iter_mut().zip(rows) {
        row.model = (*model).into();
        let attempts = row.cells.iter_mut().flat_map(|cell| &mut cell.attempts);
        let exchanges = attempts.flat_map(|attempt| &mut Arc::make_mut(attempt).exchanges);
        for (exchange, &ms) in exchanges.zip(times) {
            exchange.total_ms = Some(ms);
        }
    }
    run
}

#[test]
fn time_orders_only_like_models_and_only_beyond_noise() {
    let run = timed(&[
        ("small", [900, 1100, 1000, 1300, 800]),
        ("maker/small", [700, 1200, 900, 1000, 850]),
        ("small", [2900, 3100, 2500, 2700, 3300]),
        ("large", [5000, 5200, 4800, 5100, 6000]),
    ]);
    assert_eq!(ranks(&run), [1, 1, 3, 1]);
    let verdicts = Verdicts::of(&run);
    let standings = verdicts.standings_by_row(&run, &[]).into_iter();
    let reasons = standings.map(|standing| rank_reason(&run, &verdicts, standing, None).short);
    assert_eq!(
        reasons.collect::<Vec<_>>(),
        ["tie", "tie", "3.2× slower", "no fault"]
    );
    assert_eq!(ranks(&timed(&[("m", [9; 5]), ("m", [2; 5])])), [1, 1]);
}

#[test]
fn the_matrix_that_is_left_on_quitting_names_the_best_row() {
    let matrix = |relays: [&str; 3], clients: &[Client]| {
        let config = relays.map(|relay| simulated_row(relay, Chat, "a")).concat();
        let mut run = simulate(&config, plan(CORE, 1), |sent| Fate::relay(sent.row));
        run.clients = clients.into();
        relaygrid::testing::report::matrix(&run, 80)
    };
    let mixed = ["merges-calls", "sound", "chatty"];
    let shown = matrix(mixed, &[]);
    assert!(
        shown.contains("Ranked first: sound (m, chat). Just as good: chatty (m, chat).\n"),
        "{shown}"
    );
    assert!(matrix(mixed, &[Client::OpenaiSdk]).contains("Best for OpenAI SDK: sound"));
    assert!(!matrix(["merges-calls", "drops-results", "empty-wallet"], &[]).contains("first"));
}
