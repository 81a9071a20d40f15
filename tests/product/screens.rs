//! What each screen must show at a glance, and the ways to move through it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::style::Modifier;
use relaygrid::testing::checks::Suite;
use relaygrid::testing::engine::Session;
use relaygrid::testing::model::Dialect::{Chat, Messages};
use relaygrid::testing::model::{Dialect, Run};
use relaygrid::testing::tui::App;

use crate::support::screen::*;
use crate::support::*;

const SIZES: [(u16, u16); 3] = [SMALL, (120, 35), (200, 50)];

fn ran(rows: &[(&str, Dialect)], checks: &[&str]) -> Run {
    let config = rows
        .iter()
        .map(|&(relay, dialect)| simulated_row(relay, dialect, "a"));
    simulate(&config.collect::<String>(), plan(checks, 1), |sent| {
        Fate::relay(sent.row)
    })
}

fn showing(run: Run) -> App {
    App::new(Session::saved(run), "run".into())
}

fn point(app: &mut App, kind: MouseEventKind, text: &str) -> String {
    let (column, row) = place(&screen(app, SMALL, ""), text);
    app.point(MouseEvent {
        kind,
        column,
        row,
        modifiers: KeyModifiers::NONE,
    });
    screen(app, SMALL, "")
}

#[test]
fn a_cell_names_its_cause_once() {
    let rows = [
        ("empty-wallet", Chat),
        ("merges-calls", Chat),
        ("rewrites-ids", Messages),
    ];
    for size in SIZES {
        let shown = screen(&mut showing(ran(&rows, &up_to(Suite::Full))), size, "");
        for cause in ["? no balance", "✗ merged", "✗ call lost"] {
            assert_eq!(shown.matches(cause).count(), 1, "{cause} in\n{shown}");
        }
    }
}

#[test]
fn the_relay_the_model_and_the_conclusion_never_give_way() {
    let mut run = ran(
        &[("sound", Chat), ("chatty", Chat), ("merges-calls", Chat)],
        &up_to(Suite::Full),
    );
    let names = [
        ("packycode-hong-kong", "claude-sonnet-4-5-20250929"),
        ("packycode-hong-kong", "anthropic/claude-opus-5.6"),
        ("openrouter", "gpt-6.2-sol"),
    ];
    for (row, (name, model)) in run.rows.iter_mut().zip(names) {
        (row.name, row.model) = (name.into(), model.into());
    }
    for size in SIZES {
        for keys in ["", "lllll", "lllllllllll", "\t"] {
            let shown = screen(&mut showing(run.clone()), size, keys);
            let table = shown.split("\n ─").next().unwrap();
            for ((name, model), outlook) in names.into_iter().zip(["works", "works", "broken"]) {
                let line = table.lines().find(|line| line.contains(model));
                assert!(line.is_some_and(|line| line.contains(outlook)), "{shown}");
                assert_eq!(
                    table
                        .lines()
                        .filter(|line| line.split("No fault").next().unwrap().contains(name))
                        .count(),
                    1,
                    "{shown}"
                );
            }
            let check = &run.checks[keys.matches('l').count()];
            assert!(keys == "\t" || table.contains(check.as_str()), "{shown}");
        }
    }
}

#[test]
fn every_help_fits_the_smallest_usual_window() {
    for keys in ["", "\n", "v", "v\n"] {
        let mut app = live(
            "[[provider]]\nbase_url = 'localhost:1'\nmodel = ['a', 'b']\nenabled = true",
            &[],
        );
        app.session.run = ran(&[("sound", Chat), ("merges-calls", Chat)], CORE);
        app.absorb(relaygrid::testing::model::Change::Layout);
        let shown = screen(&mut app, SMALL, &format!("{keys}?"));
        assert!(
            shown.contains("hold Shift") && !shown.contains(['…']) && !shown.contains("more ↓"),
            "{shown}"
        );
        assert_eq!(place(&shown, "It worked").1, 2);
    }
}

#[test]
fn a_chunk_is_verbatim_with_its_envelope_faint_and_its_fault_marked() {
    let mut app = showing(ran(&[("merges-calls", Chat)], CORE));
    let size = (400, 50);
    let shown = screen(&mut app, size, "ll\n");
    let (_, marked) = place(&shown, "▶");
    let line = shown.lines().nth(marked.into()).unwrap();
    let buffer = buffer(&mut app, size);
    let modifier = |text| buffer[(place(line, text).0, marked)].modifier;
    assert!(modifier(r#""created""#).contains(Modifier::DIM));
    assert!(modifier(r#""index":0,"id""#).contains(Modifier::UNDERLINED));
    assert!(!modifier(r#""index":0,"delta""#).contains(Modifier::UNDERLINED));
    assert_eq!(modifier(r#""id":"call_"#), Modifier::BOLD);
    assert!(shown.contains(r#""index":1,"id":"call_2""#), "{shown}");
}

#[test]
fn a_cell_opens_on_the_request_that_decided_and_lists_the_others() {
    let mut app = showing(ran(&[("rewrites-ids", Messages)], CORE));
    let shown = screen(&mut app, SMALL, "\n");
    assert!(
        shown.contains("1 ✓ the call") && shown.contains("› 2 ✗") && shown.contains("Request 2,"),
        "{shown}"
    );
    assert!(screen(&mut app, SMALL, ",").contains("Request 1,"));
    assert!(screen(&mut app, SMALL, "/tool_result\n").contains("Request 2,"));
}

#[test]
fn json_folds_by_the_node_and_all_at_once() {
    let mut app = showing(ran(&[("sound", Chat)], CORE));
    let size = (120, 50);
    assert!(screen(&mut app, size, "\nvv").contains(r#""finish_reason": "stop""#));
    let shown = screen(&mut app, size, "z");
    assert!(
        shown.contains(r#"▸ "choices": [ 1 item ]"#) && !shown.contains("finish_reason"),
        "{shown}"
    );
    let down = place(&shown, "\"choices\"").1 - place(&shown, "Reply").1;
    let shown = screen(&mut app, size, &format!("{}\n", "j".repeat(down.into())));
    assert!(
        shown.contains(r#"▾ "choices": ["#) && shown.contains(r#"▸ "usage""#),
        "{shown}"
    );
}

#[test]
fn relays_stand_in_columns_with_their_differences_stressed_and_their_calls_aligned() {
    let rows = [
        ("sound", Chat),
        ("chatty", Messages),
        ("merges-calls", Chat),
    ];
    let mut app = showing(ran(&rows, CORE));
    let size = (120, 50);
    let shown = screen(&mut app, size, "v");
    assert!(
        shown.contains("≠ parallel")
            && shown.contains("  round-trip")
            && shown.contains("  Median time"),
        "{shown}"
    );
    let shown = screen(&mut app, size, "\n");
    let second = shown.lines().find(|line| line.contains("Call 2")).unwrap();
    let sides: Vec<_> = second.split('│').collect();
    assert!(
        sides[0].contains("index 1")
            && sides[1].contains("id toolu_")
            && sides[2].contains("▶ index 0"),
        "{shown}"
    );
    assert!(screen(&mut app, size, "\t\t\n").contains("A correct second call"));
    assert!(screen(&mut app, size, "\x1b\x1b").contains("merges-calls · m · parallel"));
}

#[test]
fn the_best_row_names_those_that_tie_with_it() {
    let mut app = showing(ran(&[("sound", Chat), ("chatty", Chat)], CORE));
    assert!(screen(&mut app, SMALL, "ccccc\n/x\n\x1b").contains("Just as good: chatty (m, chat)."));
}

#[test]
fn the_picker_shows_each_choice_at_once_and_escape_undoes_it() {
    let mut app = showing(ran(&[("sound", Chat), ("chatty", Messages)], CORE));
    let shown = screen(&mut app, SMALL, "cjjjj");
    assert!(
        shown.contains("› OpenAI SDK") && shown.contains("Best for OpenAI SDK: sound"),
        "{shown}"
    );
    assert!(!screen(&mut app, SMALL, "\n").contains("Which client"));
    assert!(screen(&mut app, SMALL, "c").contains("Best for Anthropic SDK: chatty"));
    assert!(screen(&mut app, SMALL, "\x1b").contains("Best for OpenAI SDK: sound"));
}

#[test]
fn a_click_chooses_a_second_opens_and_the_wheel_scrolls() {
    let click = MouseEventKind::Down(MouseButton::Left);
    let mut app = showing(ran(&[("sound", Chat), ("merges-calls", Chat)], CORE));
    assert!(point(&mut app, MouseEventKind::ScrollDown, "sound").contains("› merges-calls"));
    assert!(point(&mut app, click, "✗ merged").contains("merges-calls · m · chat · parallel"));
    let opened = point(&mut app, click, "✗ merged");
    let scrolled = point(&mut app, MouseEventKind::ScrollUp, "▶");
    assert_eq!(place(&scrolled, "▶").1, place(&opened, "▶").1 + 3);
    assert!(point(&mut app, MouseEventKind::Drag(MouseButton::Left), "▶").contains("hold Shift"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_title_shows_progress_and_the_time_left() {
    let demo = demo();
    let silent = Mock::new(|_, stream| std::io::Read::read(stream, &mut [0]).map(drop));
    let mut app = live(
        &(rows(&demo, &["sound"], &[Chat]) + &provider("silent", &silent.url, "")),
        CORE,
    );
    let mut shown = screen(&mut app, SMALL, "");
    assert!(shown.contains("running, 0 of 6 done"), "{shown}");
    while !shown.contains("3 of 6 done") {
        step(&mut app).await;
        shown = screen(&mut app, SMALL, "");
    }
    assert!(shown.contains("s left"), "{shown}");
}

#[test]
fn only_ctrl_c_interrupts() {
    let exits = |modifiers| {
        let effect = saved().press(KeyEvent::new(KeyCode::Char('c'), modifiers));
        effect.is_some()
    };
    assert!(exits(KeyModifiers::CONTROL) && !exits(KeyModifiers::ALT));
}

#[test]
fn a_step_past_the_first_or_last_check_keeps_the_readers_place() {
    let mut app = showing(ran(&[("sound", Chat)], &["round-trip"]));
    let first_request = screen(&mut app, SMALL, "\n,");
    assert_eq!(screen(&mut app, SMALL, "hl"), first_request);
}
