//! What a row claims, in all and for each client.

use proptest::sample::select;
use relaygrid::testing::checks::Suite;
use relaygrid::testing::demo::relays;
use relaygrid::testing::engine::Plan;
use relaygrid::testing::model::Dialect::{self, Chat, Messages, Responses};
use relaygrid::testing::model::Support::{Breaks, Degraded, NotTested, Works};
use relaygrid::testing::model::{Client, Row, Status};
use relaygrid::testing::verdict::{Best, Outlook, RowVerdict, Verdicts};
use strum::VariantArray;

use crate::properties::check;
use crate::support::*;

const SHAPED: &[&str] = &["round-trip", "fragments", "parallel", "client-shape"];

fn row(relays: &str, dialect: Dialect, plan: Plan) -> Row {
    simulate(&simulated_row(relays, dialect, "a"), plan, |sent| {
        Fate::relay(sent.row)
    })
    .rows
    .remove(0)
}

#[test]
fn each_kind_of_row_has_its_conclusion() {
    let full = up_to(Suite::Full);
    // The last column is the verdict for the dialect's agent CLI.
    #[rustfmt::skip]
    let table: &[(&str, Dialect, &[&str], &str, _)] = &[
        ("sound", Messages, CORE, "MCP tools will work here.", NotTested),
        ("sound", Messages, SHAPED, "MCP tools will work here.", Works),
        ("sound", Chat, &["fragments"], "Only the three rounds together give a verdict.", NotTested),
        ("empty-wallet", Chat, &full, "Could not be tested.", NotTested),
        ("one-call-model", Chat, SHAPED, "MCP tools will work here, with limits.", Degraded),
        ("streams-only", Chat, SHAPED, "MCP tools will work here, with limits.", Works),
        ("refuses-refs", Messages, &full, "MCP tools will work here, with limits.", Degraded),
        ("drops-results", Chat, CORE, "MCP tools are broken here.", Breaks),
        ("drops-results+resends-arguments", Chat, CORE, "MCP tools are broken here.", Breaks),
        ("forgetful-model", Chat, CORE, "MCP tools are broken with this model;", Breaks),
        ("counts-our-tokens", Chat, CORE, "MCP tools are broken with this relay and model;", Breaks),
        ("same-ids", Responses, SHAPED, "MCP tools are broken here", Breaks),
        ("no-block-stop", Messages, CORE, "MCP tools are broken here in Claude Code.", Breaks),
        ("no-cache-markers+ignores-choice", Messages, &full, "MCP tools are broken here in Claude Code.", Breaks),
        ("skips-namespaces", Responses, SHAPED, "MCP tools are broken here in Codex.", Breaks),
        ("drops-params-for-agents", Messages, SHAPED, "MCP tools will work here. Not tested: client-shape.", NotTested),
    ];
    let mut wrong = Vec::new();
    for &(relays, dialect, checks, start, support) in table {
        let row = row(relays, dialect, plan(checks, 1));
        let agent = RowVerdict::of(&row).support(relaygrid::testing::clients::agent(dialect));
        if !conclusion(&row).starts_with(start) || agent != support {
            wrong.push(format!("{relays}: {agent}; {}", conclusion(&row)));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_broken_agent_comes_first_with_the_clients_that_still_work() {
    let row = row("no-cache-markers", Messages, plan(SHAPED, 1));
    let said = conclusion(&row);
    assert!(
        said.contains("(client-shape). They still work in: ") && said.contains("Anthropic"),
        "{said}"
    );
}

#[test]
fn a_limited_row_ranks_above_a_broken_one_whichever_checks_fail() {
    let config = simulated_row("no-cache-markers", Messages, "a")
        + &simulated_row("refuses-refs", Messages, "b");
    let run = simulate(&config, plan(&up_to(Suite::Full), 1), |sent| {
        Fate::relay(sent.row)
    });
    assert_eq!(ranks(&run), [2, 1]);
}

#[test]
fn adding_a_fault_never_improves_a_verdict() {
    let mut pairs = Vec::new();
    for &dialect in Dialect::VARIANTS {
        let faults =
            relays().filter(|relay| relay.symptom.is_some() && relay.dialects.contains(&dialect));
        // These can undo another fault, or keep a check from reaching it.
        let masking = [
            "counts-ids",
            "names-ids",
            "one-call-model",
            "first-call-only",
            "drops-params-for-agents",
        ];
        let names: Vec<_> = faults.map(|relay| relay.name).collect();
        let additions: Vec<_> = names
            .iter()
            .filter(|name| !masking.contains(name))
            .collect();
        pairs.extend(
            names
                .iter()
                .flat_map(|&first| additions.iter().map(move |&&added| (dialect, first, added))),
        );
    }
    let claim = |verdict: &RowVerdict| match verdict.outlook() {
        Outlook::Works => 2,
        Outlook::Limited => 1,
        _ => 0,
    };
    check(250, select(pairs), |(dialect, first, added)| {
        let before = RowVerdict::of(&row(first, dialect, plan(SHAPED, 1)));
        let after = RowVerdict::of(&row(&format!("{first}+{added}"), dialect, plan(SHAPED, 1)));
        assert!(
            claim(&after) <= claim(&before),
            "{:?} became {:?}",
            before.conclusion,
            after.conclusion
        );
        for (&client, verdict) in &before.clients {
            assert!(
                after.support(client) >= verdict.support.min(NotTested),
                "{client}"
            );
        }
    });
}

#[test]
fn a_client_adds_its_shape_only_for_its_own_rows() {
    let config = simulated_row("a", Chat, "a") + &simulated_row("b", Responses, "b");
    let run = simulate(&config, plan(CORE, 1).with_client(Client::Codex), |_| {
        Fate::sound()
    });
    let shapes: Vec<_> = run
        .rows
        .iter()
        .map(|row| verdict(cell(row, "client-shape")))
        .collect();
    assert_eq!(
        shapes,
        [(Status::Skipped, "client-not-chosen"), (Status::Pass, "")]
    );
    assert_eq!(
        Verdicts::of(&run).best_for(&run, Client::Codex),
        Best::Row(row_id(&run, 1))
    );
    assert_eq!(run.requests(), 12);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_row_is_best_while_a_check_could_change_that() {
    let demo = demo();
    let mut session = session(
        &rows(&demo, &["sound", "skips-namespaces"], &[Responses]),
        SHAPED,
        1,
    );
    session.start();
    while session.is_running() {
        let verdicts = Verdicts::of(&session.run);
        if session.run.cells().any(|cell| cell.is_running()) {
            assert_eq!(
                verdicts.best_for(&session.run, Client::Codex),
                Best::Pending
            );
        }
        session.next().await;
    }
    assert_eq!(
        Verdicts::of(&session.run).best_for(&session.run, Client::Codex),
        Best::Row(row_id(&session.run, 0))
    );
}

#[test]
fn a_run_in_which_every_check_is_skipped_is_no_success() {
    let demo =
        Home::new().run("demo --delay 0 --provider tools-or-reasoning --all --check reasoning");
    assert!(
        demo.code == 3 && demo.out.contains("1 row (1 skipped)"),
        "{}{}",
        demo.out,
        demo.err
    );
}
