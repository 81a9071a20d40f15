//! The dashboard's real state and views, on a test backend.

use crossterm::event::KeyCode;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use relaygrid::testing::engine::Session;
use relaygrid::testing::format;
use relaygrid::testing::tui::App;
use unicode_width::UnicodeWidthStr;

use super::session;

pub fn saved() -> App {
    let mut run = format::parse(include_bytes!("../../fixtures/run-v1.json")).unwrap();
    run.rows[1].name = "北京中转站".into();
    App::new(Session::saved(run), "providers.toml".into())
}

pub fn live(config: &str, checks: &[&str]) -> App {
    let mut app = App::new(session(config, checks, 1), "live".into());
    app.start();
    app
}

pub async fn step(app: &mut App) {
    let change = app.session.next().await;
    app.absorb(change);
}

pub async fn run_to_end(app: &mut App) {
    while app.session.is_running() {
        step(app).await;
    }
}

/// Presses each key, drawing after each as the loop does, and returns the last screen.
pub fn screen(app: &mut App, (width, height): (u16, u16), keys: &str) -> String {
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
    let lines = terminal
        .backend()
        .buffer()
        .content
        .chunks(width.into())
        .map(|cells| {
            let mut line = String::new();
            for (column, cell) in cells.iter().enumerate() {
                line += if line.width() <= column {
                    cell.symbol()
                } else {
                    ""
                };
            }
            line.trim_end().to_owned() + "\n"
        });
    lines.collect()
}

pub const SMALL: (u16, u16) = (80, 24);
pub const WIDE: (u16, u16) = (200, 40);

pub fn buffer(app: &mut App, (width, height): (u16, u16)) -> Buffer {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| app.draw(frame)).unwrap();
    terminal.backend().buffer().clone()
}

/// The column and the line at which a text first stands on a screen.
#[track_caller]
pub fn place(screen: &str, text: &str) -> (u16, u16) {
    let mut lines = screen.lines().zip(0..);
    let found = lines.find_map(|(line, y)| Some((line[..line.find(text)?].width() as u16, y)));
    found.unwrap_or_else(|| panic!("no {text} in\n{screen}"))
}
