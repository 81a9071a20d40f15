//! The screens, drawn by the real state and views on a test backend.

use std::io::Write;

use crossterm::event::{KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use proptest::prelude::*;
use proptest::sample::select;
use relaygrid::testing::engine::Session;
use relaygrid::testing::format;
use relaygrid::testing::model::Dialect::Chat;
use relaygrid::testing::model::{Attempt, Event, Run, TRAFFIC, Traffic};
use relaygrid::testing::text;
use relaygrid::testing::tui::App;
use serde_json::json;
use unicode_segmentation::UnicodeSegmentation;

use crate::properties::check;
use crate::support::screen::*;
use crate::support::*;

#[test]
fn snapshots() {
    for (name, size, keys) in [
        ("matrix", SMALL, "jjll"),
        ("matrix_wide", WIDE, "jjll"),
        ("cell", SMALL, "jjll\n"),
        ("cell_wide", WIDE, "jjll\n"),
        ("ranking", SMALL, "\t"),
        ("client", SMALL, "c"),
        ("filter", SMALL, "/fail\n"),
        ("compare", SMALL, "v"),
        ("compare_chunks", (120, 35), " jj llv\n"),
        ("cell_lines", SMALL, "jjll\nv"),
        ("cell_json", SMALL, "jjll\nvv"),
        ("server", SMALL, "G\n"),
        ("help", SMALL, "?"),
    ] {
        insta::assert_snapshot!(name, screen(&mut saved(), size, keys));
    }
}

#[test]
fn every_screen_survives_every_size() {
    for size in [(1, 1), (29, 7), (30, 8), (31, 100), (45, 9), (300, 8)] {
        let shown = screen(
            &mut saved(),
            size,
            "jjll\n\t\tG/call\nnNo]F.,vvj\nz\x1b m k v\tdu\n\tlo?\x1b\n\x1b\x1b\x1b\tcs/x\x1b\x1bG\n?Gy",
        );
        let fits = size.0 >= 30 && size.1 >= 8;
        assert_eq!(shown.contains("relaygrid"), fits, "{shown}");
        assert_eq!(shown.contains("small"), !fits && size.0 > 1, "{shown}");
    }
}

#[test]
fn search_finds_text_anywhere_in_the_evidence() {
    let mut app = saved();
    assert!(!screen(&mut app, SMALL, "jjll\n").contains("authorization"));
    assert!(screen(&mut app, SMALL, "/AUTHORIZ\n").contains("authorization: Bearer <key>"));
    assert!(screen(&mut app, SMALL, "o").contains('▶'));
    assert!(screen(&mut app, SMALL, "/nowhere\n").contains("No match"));
    assert!(screen(&mut app, SMALL, "r").contains("This is a saved run"));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_open_cell_follows_its_stream_and_shows_escapes_as_text() {
    let mock = Mock::new(|_, stream| {
        head(stream, 200, "")?;
        (0..100).try_for_each(|n| {
            stream.write_all(chunk(json!({"content": format!("piece {n}")}), None).as_bytes())
        })?;
        stream.write_all(": \x1b[2J \u{202e}\n\n".as_bytes())?;
        std::io::Read::read(stream, &mut [0]).map(drop)
    });
    let mut app = live(&provider("slow", &mock.url, ""), &["fragments"]);
    let mut shown = screen(&mut app, SMALL, "\n");
    while !shown.contains(r"\x1b[2J \u{202e}") {
        step(&mut app).await;
        shown = screen(&mut app, SMALL, "");
    }
    assert!(
        shown.contains("piece 99") && shown.contains("following"),
        "{shown}"
    );
    assert!(screen(&mut app, SMALL, "\x1b").contains("turn 1 ↓101"));
}

#[tokio::test(flavor = "multi_thread")]
async fn no_byte_of_a_key_shows_while_it_streams() {
    const KEY: &str = "ZQXJ7ZKQ9XZJQ4ZXKQ2Z";
    let (go_on, allowed) = std::sync::mpsc::channel();
    let allowed = std::sync::Mutex::new(allowed);
    let mock = Mock::new(move |_, stream| {
        head(stream, 200, "")?;
        for piece in ["the key is "]
            .into_iter()
            .chain(KEY.split_inclusive(|_| true))
        {
            stream.write_all(chunk(json!({"content": piece}), None).as_bytes())?;
            allowed.lock().unwrap().recv().unwrap();
        }
        Ok(())
    });
    let mut app = live(
        &provider("a", &mock.url, &format!("api_key = {KEY:?}")),
        &["fragments"],
    );
    screen(&mut app, WIDE, "\n");
    for pieces in 1..=KEY.len() {
        go_on.send(()).unwrap();
        let mut shown = String::new();
        while shown.matches(r#""content":"*""#).count() < pieces {
            step(&mut app).await;
            shown = screen(&mut app, (200, 200), "");
            assert!(
                !KEY.chars()
                    .any(|c| shown.contains(&format!(r#""content":"{c}""#))),
                "{shown}"
            );
        }
    }
}

#[test]
fn any_name_fits_any_screen() {
    let pieces = vec![
        "☁️",
        "👨‍👩‍👧",
        "🇭🇰",
        "北",
        "e\u{301}",
        "ｶﾞ",
        "لا",
        "\u{200d}",
        "\u{fe0f}",
        "\x1b",
        " ",
        "PackyCode",
    ];
    let names = prop::collection::vec(select(pieces), 0..30).prop_map(|pieces| pieces.concat());
    let mut run = format::parse(include_bytes!("../fixtures/run-v1.json")).unwrap();
    run.rows.truncate(3);
    let draw = |name: &str, size| {
        let mut run = run.clone();
        run.rows[0].name = name.into();
        run.rows[0].model = name.into();
        run.servers[0].name = name.into();
        let mut app = App::new(Session::saved(run), name.into());
        app.press(KeyCode::Char('/').into());
        app.paste(name);
        screen(&mut app, size, "\x1bg\n\x1b j v\x1b\t\tcc\x1bG\n")
    };
    draw("☁️ PackyCode premium Hong Kong", SMALL);
    check(40, (names.clone(), 30..130u16), |(name, width)| {
        let shown = draw(&name, (width, 12));
        assert!(
            shown.starts_with(" relaygrid") && !shown.contains('\x1b'),
            "{shown}"
        );
    });
    check(1000, (names, 0..40usize), |(name, room)| {
        assert_eq!(text::width(&text::fit(&name, room)), room);
        assert!(text::width(&text::clip_start(&name, room)) <= room);
        let rows = text::wrap(&name, room + 4, text::Break::Anywhere);
        assert!(
            rows.iter()
                .all(|row| text::width(row) <= room + 4 || row.graphemes(true).count() == 1)
        );
        assert_eq!(rows.concat(), text::visible(&name));
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_yes_to_a_question_on_screen_starts_anything() {
    let server = "[[mcp_server]]\nname = 's'\ncommand = 'npx'\nargs = ['files', 'word']\nenv = { A = '${B:-c}' }";
    let mut app = live(server, CORE);
    let question = screen(&mut app, SMALL, "M");
    assert!(
        question.contains("npx files …") && question.contains("would be given your B"),
        "{question}"
    );
    assert!(screen(&mut app, SMALL, "\t").contains("A=c npx files word"));
    for dismissal in ["x", "\n", "j", "q", "?"] {
        screen(&mut app, SMALL, &format!("{dismissal}yM"));
    }
    app.paste("y");
    app.press(KeyCode::Char('M').into());
    app.press(KeyCode::Char('y').into());
    assert!(app.session.run.servers.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_that_add_checks_say_the_cost_first() {
    let demo = demo();
    let server = format!(
        "[[mcp_server]]\nname = \"notes\"\nurl = {:?}\n",
        demo.url("mcp")
    );
    let mut app = live(
        &(rows(&demo, &["sound", "merges-calls"], &[Chat]) + &server),
        CORE,
    );
    run_to_end(&mut app).await;
    assert!(
        screen(&mut app, SMALL, "f").contains("up to 60 requests and about 104k tokens for 2 rows")
    );
    let question = screen(&mut app, SMALL, "nM");
    assert!(question.contains(&demo.url("mcp")) && question.contains("go to every relay"));
    assert!(!app.session.is_running() && app.session.run.servers.is_empty());

    screen(&mut app, SMALL, "yfy");
    run_to_end(&mut app).await;
    let shown = screen(&mut app, SMALL, "");
    assert!(
        shown.contains("more ›") && shown.contains("✗ merged ·········✓ broken"),
        "{shown}"
    );
    assert!(
        shown.contains("revision 2025-06-18, 3 tools")
            && shown.contains("The relay or its model is at fault"),
        "{shown}"
    );

    screen(&mut app, SMALL, "+");
    run_to_end(&mut app).await;
    assert!(screen(&mut app, SMALL, "\n]").contains("attempt 2 of 2"));
}

const SEEDS: u64 = 3;

/// Keys, clicks and a window's size, all by chance. `A` is left out, since it starts installed programs.
fn fiddle(app: &mut App, chance: &mut fastrand::Rng) {
    const KEYS: &str = "\n\n\n\n\x1b\x1b\x1b\t\t  jjkkhlludgGccvvvzebrRS/ytfs+nNoF,.[]?";
    let size = match chance.bool() {
        true => (chance.u16(29..45), chance.u16(7..14)),
        false => (chance.u16(45..160), chance.u16(8..45)),
    };
    screen(
        app,
        size,
        &chance
            .choice(KEYS.as_bytes())
            .map(|&key| char::from(key))
            .unwrap()
            .to_string(),
    );
    let kinds = [
        MouseEventKind::Down(MouseButton::Left),
        MouseEventKind::ScrollUp,
        MouseEventKind::ScrollDown,
    ];
    if let Some(&kind) = kinds.get(chance.usize(..12)) {
        app.point(MouseEvent {
            kind,
            column: chance.u16(..size.0),
            row: chance.u16(..size.1),
            modifiers: KeyModifiers::NONE,
        });
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_key_panics_while_checks_run_or_with_no_rows() {
    let demo = demo();
    let relays = ["sound", "merges-calls", "empty-wallet"];
    let config = rows(&demo, &relays, &[Chat]).replace("name = \"sound", "name = \"北京中转站");
    for seed in 0..SEEDS {
        let mut chance = fastrand::Rng::with_seed(seed);
        let mut app = live(&config, CORE);
        let mut empty = App::new(Session::saved(Run::default()), String::new());
        for _ in 0..150 {
            fiddle(&mut app, &mut chance);
            fiddle(&mut empty, &mut chance);
            for _ in 0..chance.usize(..4) {
                if app.session.is_running() {
                    step(&mut app).await;
                }
            }
        }
    }
}

#[test]
fn no_key_panics_while_a_watch_drops_old_exchanges() {
    let earlier = saved().session.run;
    let attempts: Vec<_> = earlier.cells().flat_map(|cell| &cell.attempts).collect();
    for seed in 0..SEEDS {
        let mut chance = fastrand::Rng::with_seed(seed);
        let run = Run {
            checks: vec![TRAFFIC],
            ..Run::default()
        };
        let mut app = App::new(Session::saved(run), String::new());
        for number in 0..150 {
            if number % 50 == 0 {
                let row = earlier.rows[number / 50].clone();
                let change = app.session.run.apply(Event::RowAdded(row));
                app.absorb(change);
            }
            fiddle(&mut app, &mut chance);
            let mut attempt = Attempt::clone(chance.choice(&attempts).unwrap());
            attempt.exchanges[0].label = number.to_string();
            let run = &mut app.session.run;
            let change = run.apply(Event::Overheard {
                row: row_id(run, chance.usize(..run.rows.len())),
                attempt,
                traffic: Traffic {
                    sound: number,
                    ..Traffic::default()
                },
            });
            app.absorb(change);
        }
    }
}
