//! The screens, drawn by the real state and views on a test backend.

use std::io::Write;

use crossterm::event::KeyCode;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use relaygrid::engine::Session;
use relaygrid::model::Dialect::Chat;
use relaygrid::report::json;
use relaygrid::tui::App;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::support::*;

fn saved() -> App {
    let mut run = json::parse(include_bytes!("../fixtures/run-v1.json")).unwrap();
    run.rows[1].name = "北京中转站".into();
    App::new(Session::of_saved(run), "providers.toml".into())
}

fn live(config: &str, checks: &[&str]) -> App {
    let mut app = App::new(session(config, checks, 1), "live".into());
    app.start();
    app
}

async fn step(app: &mut App) {
    let change = app.session.next().await;
    app.absorb(change);
}

async fn settle(app: &mut App) {
    while app.session.is_running() {
        step(app).await;
    }
}

/// Presses each key, drawing after each as the loop does, and returns the last screen.
fn screen(app: &mut App, (width, height): (u16, u16), keys: &str) -> String {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| app.draw(frame)).unwrap();
    for key in keys.chars() {
        let code = match key {
            '\n' => KeyCode::Enter,
            '\t' => KeyCode::Tab,
            '\x1b' => KeyCode::Esc,
            key => KeyCode::Char(key),
        };
        app.press(code.into());
        terminal.draw(|frame| app.draw(frame)).unwrap();
    }
    let lines = terminal.backend().buffer().content.chunks(width.into()).map(|cells| {
        let mut line = String::new();
        for (column, cell) in cells.iter().enumerate() {
            line += if line.width() <= column { cell.symbol() } else { "" };
        }
        line.trim_end().to_owned() + "\n"
    });
    lines.collect()
}

const SMALL: (u16, u16) = (80, 24);
const WIDE: (u16, u16) = (200, 40);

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
        ("compare", (120, 24), " jj llv"),
        ("server", SMALL, "G\n"),
        ("help", SMALL, "?"),
    ] {
        insta::assert_snapshot!(name, screen(&mut saved(), size, keys));
    }
}

#[test]
fn every_screen_survives_every_size() {
    for size in [(1, 1), (29, 7), (30, 8), (31, 100), (45, 9), (300, 8)] {
        let shown =
            screen(&mut saved(), size, "jjll\n\t\tG/call\nnNo]F\x1b m k v\tdu\x1b\tcs/x\x1b\x1bG\n?Gy");
        assert_eq!(shown.lines().count(), usize::from(size.1));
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
    assert!(shown.contains("piece 99") && shown.contains("following"), "{shown}");
    assert!(screen(&mut app, SMALL, "\x1b").contains("turn 1 ↓101"));
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_that_cost_requests_say_so_first_and_count_once_when_held() {
    let demo = demo();
    let server = format!("[[mcp_server]]\nname = \"notes\"\nurl = {:?}\n", demo.url("mcp"));
    let mut app = live(&(rows(&demo, &["sound", "merges-calls"], &[Chat]) + &server), CORE);
    settle(&mut app).await;
    assert!(screen(&mut app, SMALL, "f").contains("up to 38 requests (19 for each of 2 rows)"));
    let question = screen(&mut app, SMALL, "nM");
    assert!(question.contains(&demo.url("mcp")) && question.contains("go to every relay"));
    assert!(!app.session.is_running() && app.session.run.servers.is_empty());

    screen(&mut app, SMALL, "yfy");
    settle(&mut app).await;
    let shown = screen(&mut app, SMALL, "");
    assert!(
        shown.contains("trip frag para schm args pick name thnk rslt cli  mine")
            && shown.contains("merges-calls"),
        "{shown}"
    );
    assert!(
        shown.contains("revision 2025-06-18, 3 tools")
            && shown.contains("The relay or its model is at fault"),
        "{shown}"
    );

    (0..50).for_each(|_| _ = app.press(KeyCode::Char('+').into()));
    settle(&mut app).await;
    assert!(screen(&mut app, SMALL, "\n]").contains("attempt 2 of 2"));
}
