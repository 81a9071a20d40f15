//! What a row costs, and how it gets through limits.

use std::collections::VecDeque;
use std::time::Duration;

use relaygrid::testing::checks::Suite;
use relaygrid::testing::demo::relays;
use relaygrid::testing::model::Dialect::{self, Chat, Messages};
use relaygrid::testing::model::{Row, Status};
use relaygrid::testing::transport::Reuse;
use relaygrid::testing::verdict::{Outlook, RowVerdict};
use strum::VariantArray;

use crate::support::*;

fn requests(row: &Row) -> usize {
    row.cells
        .iter()
        .flat_map(|cell| &cell.attempts)
        .map(|attempt| attempt.exchanges.len())
        .sum()
}

fn full_suite(relay: &str, dialect: Dialect) -> Row {
    let config = simulated_row(relay, dialect, "a");
    simulate(&config, plan(&up_to(Suite::Full), 1), |sent| {
        Fate::relay(sent.row)
    })
    .rows
    .remove(0)
}

#[test]
fn a_row_that_fails_the_core_checks_costs_no_more_than_a_sound_one() {
    let mut dearer = Vec::new();
    for &dialect in Dialect::VARIANTS {
        let sound = requests(&full_suite("sound", dialect));
        let is_core_fault = |relay: &&relaygrid::testing::demo::Relay| {
            relay.symptom.as_ref().is_some_and(|symptom| {
                CORE.contains(&symptom.check) && symptom.status == Status::Fail
            })
        };
        let faults: Vec<_> = relays()
            .filter(is_core_fault)
            .filter(|relay| relay.dialects.contains(&dialect))
            .map(|relay| relay.name)
            .collect();
        let spend = |name: &str| (name.to_owned(), requests(&full_suite(name, dialect)));
        let mut spent: Vec<_> = faults.iter().map(|name| spend(name)).collect();
        // The dearest faults are those that could add up to more.
        spent.sort_by_key(|&(_, requests)| std::cmp::Reverse(requests));
        let dearest: Vec<_> = spent.iter().take(6).map(|(name, _)| name.clone()).collect();
        for (index, first) in dearest.iter().enumerate() {
            spent.extend(
                dearest[..index]
                    .iter()
                    .map(|second| spend(&format!("{first}+{second}"))),
            );
        }
        spent.push(spend("refuses-results+first-call-only"));
        spent.retain(|&(_, requests)| requests > sound);
        dearer.extend(
            spent
                .iter()
                .map(|spent| format!("{spent:?} in {dialect}, against {sound}")),
        );
    }
    assert!(dearer.is_empty(), "{dearer:#?}");
}

#[test]
fn the_estimate_of_tokens_is_near_what_each_check_spends() {
    for &dialect in Dialect::VARIANTS {
        for cell in &full_suite("sound", dialect).cells {
            let exchanges = &cell.attempts[0].exchanges;
            let spent: u64 = exchanges.iter().map(|each| each.usage.total()).sum();
            let estimate = relaygrid::testing::checks::find(&cell.check)
                .unwrap()
                .tokens as u64;
            // The demo counts four bytes as a token, and nothing for a provider's own framing of tools.
            assert!(
                (spent..spent * 6).contains(&estimate),
                "{} in {dialect}: {spent} against {estimate}",
                cell.check
            );
        }
    }
}

#[test]
fn a_dry_run_gives_the_tokens_and_skip_leaves_a_check_out() {
    let home = Home::with_config(&simulated_row("a", Chat, "a"));
    let dry_run = |more: &str| home.run(&format!("run -c c.toml --dry-run {more}"));
    let full = dry_run("--suite full").out;
    assert!(
        full.contains("Up to 35 requests and about 54k tokens for 1 row"),
        "{full}"
    );
    let less = dry_run("--suite full --skip size --skip images,arguments").out;
    assert!(
        less.contains("tool-names, reasoning, results, client-shape."),
        "{less}"
    );
    assert!(
        less.contains("Up to 23 requests and about 15k tokens"),
        "{less}"
    );
    let nothing = dry_run("--check size --skip size");
    assert_eq!(
        (nothing.code, nothing.err.trim()),
        (2, "relaygrid: --skip leaves no check to run")
    );
}

#[test]
fn a_dead_row_costs_at_most_four_and_its_other_checks_name_the_cause() {
    for &dialect in Dialect::VARIANTS {
        for (relay, code) in [
            ("empty-wallet", "quota-exhausted"),
            ("bad-key", "key-invalid"),
            ("denies-all", "access-denied"),
            ("outage", "upstream-error"),
        ] {
            let row = full_suite(relay, dialect);
            assert!(
                requests(&row) <= 4,
                "{relay} in {dialect}: {}",
                requests(&row)
            );
            assert_eq!(verdict(&row.cells[0]), (Status::Inconclusive, code));
            assert_eq!(verdict(cell(&row, "schema")), (Status::Skipped, "blocked"));
            assert!(
                cell(&row, "schema")
                    .finding()
                    .unwrap()
                    .message
                    .contains(code)
            );
        }
    }
}

#[test]
fn the_last_request_of_a_doubtful_row_goes_to_the_sender_that_has_adapted_furthest() {
    let bearer: fn(&Sent) -> Fate = |_| Fate::relay("bearer-only");
    let api_key: fn(&Sent) -> Fate = |sent| match sent.has_header("x-api-key") {
        true => Fate::sound(),
        false => Fate::Error(401, "missing x-api-key"),
    };
    let limit_name: fn(&Sent) -> Fate = |_| Fate::relay("new-limit-name");
    let both: fn(&Sent) -> Fate = |sent| match sent.has_header("x-api-key") {
        true => Fate::relay("new-limit-name"),
        false => Fate::Error(401, "missing x-api-key"),
    };
    for (name, dialect, relay) in [
        ("bearer", Messages, bearer),
        ("x-api-key", Chat, api_key),
        ("the limit's name", Chat, limit_name),
        ("two in a row", Chat, both),
    ] {
        for repeat in 2..8 {
            // The third sender backs off, so the fourth request is left to all who wait.
            let script = move |sent: &Sent| match sent.nth {
                2 => Fate::Error(503, "Service Unavailable"),
                _ => relay(sent),
            };
            let run = simulate(
                &simulated_row("a", dialect, "a"),
                plan(CORE, repeat),
                script,
            );
            for cell in run.cells() {
                assert_eq!(cell.passed(), repeat, "{name}: {:?}", cell.finding());
            }
        }
    }
}

#[test]
fn a_row_that_no_adaptation_revives_costs_four_however_many_wait() {
    for &dialect in Dialect::VARIANTS {
        for error in ["invalid x-api-key", "missing x-api-key"] {
            let config = simulated_row("a", dialect, "a");
            let run = simulate(&config, plan(CORE, 5), move |_| Fate::Error(401, error));
            assert_eq!(run.requests(), 4, "{error} in {dialect}");
        }
    }
}

#[test]
fn a_wallet_that_empties_during_the_core_checks_dooms_the_rest() {
    let run = simulate(
        &simulated_row("a", Chat, "a"),
        plan(&up_to(Suite::Full), 1),
        |sent| {
            Fate::relay(if sent.nth < 3 {
                "sound"
            } else {
                "empty-wallet"
            })
        },
    );
    assert_eq!(run.requests(), 5);
}

#[test]
fn controls_that_read_only_input_tokens_cap_their_output() {
    let row = full_suite("drops-results", Chat);
    let exchanges = row
        .cells
        .iter()
        .flat_map(|cell| &cell.attempts[0].exchanges);
    let padded = exchanges
        .filter_map(|exchange| exchange.request.body.as_deref())
        .filter(|body| body.contains("Station log"));
    let capped: Vec<_> = padded
        .map(|body| body.contains("\"max_tokens\":16"))
        .collect();
    assert_eq!(capped, [true, true]);
}

#[test]
fn four_rows_on_one_key_get_through_ten_requests_a_minute() {
    let config: String = Dialect::VARIANTS
        .iter()
        .map(|&dialect| simulated_row(&dialect.to_string(), dialect, "one"))
        .collect();
    let mut served: VecDeque<Duration> = VecDeque::new();
    let run = simulate(&config, plan(CORE, 1), move |sent| {
        served.retain(|&time| sent.elapsed - time < Duration::from_secs(60));
        if served.len() == 10 {
            return Fate::Error(429, "Rate limit reached for requests");
        }
        served.push_back(sent.elapsed);
        Fate::sound()
    });
    for row in &run.rows {
        assert_eq!(
            RowVerdict::of(row).outlook(),
            Outlook::Works,
            "{}",
            conclusion(row)
        );
    }
    let notes = run.cells().flat_map(|cell| cell.findings());
    assert!(
        notes
            .into_iter()
            .any(|note| note.code.as_str() == "rate-limit-waited")
    );
    assert!(run.requests() <= 32, "{}", run.requests());
}

#[test]
fn a_retry_takes_a_fresh_connection() {
    let run = simulate(
        &simulated_row("a", Messages, "a"),
        plan(CORE, 1),
        |sent| match sent.reuse {
            Reuse::Kept if sent.nth >= 3 => Fate::Cut,
            _ => Fate::sound(),
        },
    );
    assert_eq!(
        (RowVerdict::of(&run.rows[0]).outlook(), run.requests()),
        (Outlook::Works, 7)
    );
}
