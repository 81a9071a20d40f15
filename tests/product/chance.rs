//! Chance condemns no sound relay, and hides no fault that only some requests meet.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use relaygrid::testing::model::{Dialect, Run};
use relaygrid::testing::verdict::{Conclusion, Extent, Outlook, RowVerdict, Verdicts};
use strum::VariantArray;

use crate::support::*;

const ROWS: usize = 300;

fn fleet(rows: usize) -> String {
    let dialects = Dialect::VARIANTS.iter().cycle();
    let row =
        |(number, &dialect)| simulated_row(&format!("r{number}"), dialect, &format!("{number:04}"));
    (0..rows).zip(dialects).map(row).collect()
}

/// Sound relays, on which this share of the requests meets a mishap.
fn with_mishaps(percent: u8, mishap: fn(&Sent, &mut fastrand::Rng) -> Fate) -> Run {
    // Each kind of request in a row has its own dice, so that the order of tasks changes nothing.
    let mut dice = HashMap::new();
    simulate(&fleet(ROWS), plan(CORE, 1), move |sent| {
        let mut kind = DefaultHasher::new();
        (
            sent.row,
            sent.is_stream,
            sent.has_results(),
            sent.body.contains("Shanghai"),
        )
            .hash(&mut kind);
        let random = dice
            .entry(kind.finish())
            .or_insert_with_key(|&seed| fastrand::Rng::with_seed(seed));
        if random.u8(..100) < percent {
            mishap(sent, random)
        } else {
            Fate::sound()
        }
    })
}

fn assert_spared(run: &Run) {
    let verdicts = Verdicts::of(run);
    let with = |outlook| {
        verdicts
            .iter()
            .filter(|verdict| verdict.outlook() == outlook)
            .count()
    };
    let condemned = with(Outlook::Broken);
    let judged = with(Outlook::Works) + with(Outlook::Limited) + condemned;
    println!(
        "{condemned} condemned, {} limited, {judged} with a verdict, {} requests",
        with(Outlook::Limited),
        run.requests()
    );
    assert!(
        100 * (condemned + with(Outlook::Limited)) <= ROWS,
        "{:#?}",
        doubtful(run)
    );
    assert!(
        100 * judged >= 70 * ROWS,
        "{judged} of {ROWS} rows have a verdict"
    );
}

fn doubtful(run: &Run) -> Vec<String> {
    let rows = run.rows.iter().filter(|row| {
        matches!(
            RowVerdict::of(row).outlook(),
            Outlook::Broken | Outlook::Limited
        )
    });
    rows.map(|row| format!("{}: {}", row.dialect, conclusion(row)))
        .collect()
}

#[test]
fn a_model_that_slips_in_5_percent_of_replies() {
    assert_spared(&with_mishaps(5, |sent, random| {
        let slips: &[&str] = match sent.has_results() {
            true => &["forgetful-model", "counts-our-tokens"],
            false => &["idle-model", "one-call-model", "leaks-markup"],
        };
        Fate::relay(slips[random.usize(..slips.len())])
    }));
}

#[test]
fn vague_400s_on_5_percent() {
    assert_spared(&with_mishaps(5, |_, _| Fate::Error(400, "Bad request")));
}

#[test]
fn denials_on_5_percent() {
    assert_spared(&with_mishaps(5, |_, _| Fate::Error(403, "Forbidden")));
}

#[test]
fn empty_200s_on_2_percent() {
    assert_spared(&with_mishaps(2, |_, _| Fate::Body(String::new())));
}

#[test]
fn cut_connections_on_5_percent() {
    assert_spared(&with_mishaps(5, |_, _| Fate::Cut));
}

#[test]
fn bad_gateways_on_30_percent() {
    assert_spared(&with_mishaps(30, |_, _| {
        Fate::Error(502, "Upstream request failed")
    }));
}

#[test]
fn overloads_inside_20_percent_of_streams() {
    assert_spared(&with_mishaps(20, |_, _| Fate::Overload));
}

fn outlook(script: impl FnMut(&Sent) -> Fate + Send + 'static) -> Outlook {
    RowVerdict::of(&simulate(&fleet(1), plan(CORE, 1), script).rows[0]).outlook()
}

#[test]
fn one_outage_at_any_request_changes_no_conclusion() {
    let rows = [
        ("one-call-model", Outlook::Limited),
        ("streams-only", Outlook::Limited),
        ("refuses-tools", Outlook::Broken),
        ("new-limit-name", Outlook::Works),
    ];
    for (relay, expected) in rows {
        for nth in 4..20 {
            let script = move |sent: &Sent| match sent.nth == nth {
                true => Fate::Error(502, "Upstream request failed"),
                false => Fate::relay(relay),
            };
            assert_eq!(outlook(script), expected, "{relay}, request {nth}");
        }
    }
}

#[test]
fn a_vague_error_after_an_adaptation_is_sent_again() {
    for nth in 3..9 {
        let script = move |sent: &Sent| match sent.nth == nth {
            true => Fate::Error(400, "Bad request"),
            false => Fate::relay("new-limit-name"),
        };
        assert_eq!(outlook(script), Outlook::Works, "request {nth}");
    }
}

#[test]
fn a_short_burst_of_empty_replies_passes() {
    let script = |sent: &Sent| match sent.elapsed.as_millis() {
        ..1500 => Fate::Body(String::new()),
        _ => Fate::sound(),
    };
    assert_eq!(outlook(script), Outlook::Works);
}

#[test]
fn three_different_mishaps_are_no_repeat() {
    let mut mishaps = vec![
        Fate::Body(String::new()),
        Fate::relay("idle-model"),
        Fate::Error(400, "Bad request"),
    ];
    let script = move |sent: &Sent| {
        mishaps
            .pop_if(|_| !sent.is_stream)
            .unwrap_or_else(Fate::sound)
    };
    assert_eq!(outlook(script), Outlook::Works);
}

#[test]
fn a_slip_is_counted_and_lowers_the_rank() {
    let run = simulate(&fleet(2), plan(CORE, 1), |sent| {
        match (sent.row, sent.nth) {
            ("r0", 0) => Fate::relay("idle-model"),
            _ => Fate::sound(),
        }
    });
    let verdicts = Verdicts::of(&run);
    let slips: Vec<_> = verdicts
        .iter()
        .map(|verdict| (verdict.outlook(), verdict.sample.slips))
        .collect();
    assert_eq!(slips, [(Outlook::Works, 1), (Outlook::Works, 0)]);
    assert_eq!(ranks(&run), [2, 1]);
}

#[test]
fn a_pool_that_merges_a_third_of_its_streams_is_unreliable() {
    let run = simulate(
        &simulated_row("pool", Dialect::Messages, "a"),
        plan(CORE, 9),
        |sent| {
            // The controls' requests would take turns in the pool too.
            Fate::relay(if sent.is_stream {
                "merging-pool"
            } else {
                "sound"
            })
        },
    );
    let Conclusion::Broken(cause, extent) = RowVerdict::of(&run.rows[0]).conclusion else {
        panic!("it merges")
    };
    assert_eq!(
        (cause.code.as_str(), extent),
        (
            "calls-merged",
            Extent::Sometimes {
                failed: 3,
                attempts: 9
            }
        )
    );
    assert!(
        conclusion(&run.rows[0])
            .starts_with("MCP tools are unreliable here: parallel failed 3 of 9 attempts.")
    );
}
