//! The real binary in a real pseudo-terminal.

use portable_pty::PtySize;

use crate::support::*;

impl Terminal {
    fn assert_restored(&mut self, code: u32) {
        assert_eq!(self.child.wait().unwrap().exit_code(), code);
        assert!(!self.parser.screen().alternate_screen() && !self.parser.screen().hide_cursor());
        assert!(format!("{:?}", self.master.get_termios().unwrap().local_flags).contains("ICANON"));
    }
}

#[test]
fn a_whole_visit_from_matrix_to_export_and_out() {
    let home = Home::new();
    let mut terminal = Terminal::open(&home, "demo --delay 0 --provider merges-calls");
    terminal.press("", "1 row · 4 requests");
    terminal.press("ll\r", "▶");
    terminal.press("b", "Wrote relaygrid-bug-");
    terminal.press("\x1b", "MCP tools are broken here");
    terminal.press("r", "1 row · 5 requests");
    // crossterm can overlook a key that comes in the same instant as a resize, so each is waited for.
    for (rows, cols) in [(1, 1), (24, 80)] {
        terminal
            .master
            .resize(PtySize {
                rows,
                cols,
                ..PtySize::default()
            })
            .unwrap();
        terminal.press_until("", |screen| screen.contains("q quit") == (rows > 1));
    }
    terminal.press("ee", "Wrote relaygrid-2");
    terminal.press("q", "Saved as");
    terminal.assert_restored(0);
    assert!(terminal.parser.screen().contents().contains("✗ fail"));
    assert!(terminal.raw.windows(7).any(|bytes| bytes == b"\x1b]52;c;"));

    let files = home
        .path("")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let written: Vec<_> = files
        .filter(|name| name.ends_with(".md"))
        .map(|name| home.read(&name))
        .collect();
    assert_eq!(
        (
            written.len(),
            written
                .iter()
                .filter(|text| text.contains("curl -sS"))
                .count()
        ),
        (3, 1)
    );
    assert_eq!(home.saved_runs().len(), 1);
}

#[test]
fn an_export_follows_the_filter_and_the_mouse_is_given_back() {
    let home = Home::new();
    let arguments = "demo --delay 0 --provider merges-calls --provider rewrites-ids";
    let mut terminal = Terminal::open(&home, arguments);
    terminal.press("", "2 rows ·");
    let has_mouse = |terminal: &Terminal| {
        terminal.parser.screen().mouse_protocol_mode() != vt100::MouseProtocolMode::None
    };
    assert!(has_mouse(&terminal));
    terminal.press("/merged\r", "1 of 2 rows match");
    terminal.press("e", "with 1 of 2 rows");
    terminal.press("q", "Saved as");
    terminal.assert_restored(0);
    assert!(!has_mouse(&terminal));
    let mut files = home
        .path("")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let export = files.find(|path| path.extension().is_some_and(|end| end == "md"));
    let export = std::fs::read_to_string(export.unwrap()).unwrap();
    assert!(
        export.contains("merges-calls") && !export.contains("rewrites-ids"),
        "{export}"
    );
}

#[test]
fn signals_restore_the_terminal_and_save_the_run() {
    for signal in ["TERM", "HUP"] {
        let home = Home::new();
        let mut terminal = Terminal::open(&home, "demo --delay 60000 --provider merges-calls");
        terminal.press("", "turn 1");
        home.command("sh")
            .args([
                "-c",
                &format!("kill -{signal} {}", terminal.child.process_id().unwrap()),
            ])
            .output()
            .unwrap();
        terminal.press("", "Saved as");
        terminal.assert_restored(130);
    }
}

#[test]
fn with_no_color_the_selection_still_shows_and_a_failed_save_is_told() {
    let mut home = Home::new();
    home.variables.push(("NO_COLOR", "1".into()));
    [".local", "Library"]
        .iter()
        .for_each(|name| home.write(name, "a file where a directory should be"));
    let mut terminal = Terminal::open(&home, "demo --delay 0 --provider merges-calls");
    terminal.press("", "the run was not saved");
    terminal.press("", "✗ merged");
    let screen = terminal.parser.screen();
    let cells: Vec<_> = (0..24)
        .flat_map(|row| (0..80).filter_map(move |column| screen.cell(row, column)))
        .collect();
    assert!(
        cells
            .iter()
            .all(|cell| cell.fgcolor() == vt100::Color::Default)
    );
    assert!(
        cells
            .iter()
            .any(|cell| cell.inverse() && cell.contents() == "✓")
    );
    terminal.press("\x03", "1 row (1 fail)");
    assert_eq!(terminal.child.wait().unwrap().exit_code(), 130);
}

#[test]
fn a_terminal_that_vanishes_without_a_signal_ends_the_dashboard() {
    let (home, pair) = (
        Home::new(),
        portable_pty::native_pty_system()
            .openpty(PtySize::default())
            .unwrap(),
    );
    let mut command = portable_pty::CommandBuilder::new(Home::BINARY);
    command.args(["demo", "--delay", "60000", "--no-save"]);
    command.env("HOME", home.path(""));
    command.set_controlling_tty(false);
    let mut child = pair.slave.spawn_command(command).unwrap();
    std::io::Read::read_exact(&mut pair.master.try_clone_reader().unwrap(), &mut [0; 200]).unwrap();
    drop(pair);
    assert_eq!(child.wait().unwrap().exit_code(), 130);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_paste_marked_or_not_sends_nothing_and_a_held_key_counts_once() {
    let demo = demo();
    let server = "[[mcp_server]]\nname = 's'\ncommand = 'touch'\nargs = ['started']";
    let home = Home::with_config(&(provider("a", &demo.url("sound"), "") + server));
    let mut terminal = Terminal::open(&home, "-c c.toml");
    terminal.press("", "1 row · 5 requests");
    assert!(terminal.parser.screen().bracketed_paste());
    for text in ["error: failed to verify", "My key"] {
        for paste in [format!("\x1b[200~{text}\x1b[201~"), text.into()] {
            terminal.press(&paste, "The pasted text was ignored");
            terminal.press_until("j", |screen| !screen.contains("was ignored"));
        }
    }
    terminal.press("/", "Filter:");
    terminal.press("\x1b[200~error\nrr\x1b[201~", "Filter: error rr");
    terminal.press("\x1b", "q quit");
    terminal.press(&"+".repeat(50), "1 row · 10 requests");
    terminal.press("q", "Saved as");
    terminal.assert_restored(0);
    assert!(!terminal.parser.screen().bracketed_paste());
    assert_eq!(
        (demo.requests(), home.path("started").exists()),
        (10, false)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reload_saves_another_run_only_when_results_would_be_lost() {
    let demo = demo();
    let row = |name| provider(name, &demo.url("sound"), "");
    let home = Home::with_config(&row("a"));
    let mut terminal = Terminal::open(&home, "-c c.toml");
    terminal.press("", "1 row · 5 requests");
    terminal.press("L", "The config has not changed");
    home.write("c.toml", row("a") + &row("b"));
    terminal.press("jL", "2 rows · 10 requests");
    home.write("c.toml", row("c"));
    terminal.press("jL", "1 row · 5 requests");
    terminal.press("q", "Saved as");
    let runs = home.run("history --format json").json();
    let rows: Vec<_> = runs["runs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|run| &run["summary"]["rows"])
        .collect();
    assert_eq!(rows, [1, 2]);
}

#[test]
fn a_dumb_terminal_gets_the_plain_report() {
    let mut home = Home::new();
    home.variables.push(("TERM", "dumb".into()));
    let mut terminal = Terminal::open(&home, "demo --delay 0 --provider merges-calls");
    terminal.press("", "Saved as");
    assert!(!terminal.raw.contains(&0x1b));
    assert_eq!(terminal.child.wait().unwrap().exit_code(), 1);
}

#[test]
fn ctrl_z_gives_the_shell_back_and_fg_goes_on_with_no_timeout() {
    let (go_on, allowed) = std::sync::mpsc::channel();
    let allowed = std::sync::Mutex::new(allowed);
    let mock = Mock::new(move |_, stream| {
        allowed.lock().unwrap().recv().unwrap();
        reply(stream, 200, "", streamed_call(0, BEIJING))
    });
    let home = Home::with_config(&provider("a", &mock.url, "timeout = 3"));
    let mut terminal = Terminal::open_program(&home, "sh", "-i");
    terminal.press(
        &format!("{} -c c.toml --check fragments\n", Home::BINARY),
        "turn 1",
    );
    terminal.press("\x1a", "Stopped");
    assert!(!terminal.parser.screen().alternate_screen());
    terminal.press("sleep 3.5; fg; exit\n", "q quit");
    go_on.send(()).unwrap();
    terminal.press("", "✓ pass");
    terminal.press("q", "Saved as");

    terminal.assert_restored(0);
}

/// Run in a terminal by the next test.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a terminal"]
async fn dashboard_whose_reload_panics() {
    let demo = demo();
    let session = session(&provider("a", &demo.url("sound"), ""), CORE, 1);
    let autosave = &mut relaygrid::testing::report::Autosave::default();
    let dashboard = relaygrid::testing::tui::Dashboard {
        source: String::new(),
        autosave,
        reload: &|| panic!("on purpose"),
        config: None,
        opening: None,
    };
    let (session, exit) = dashboard
        .show(session, std::future::pending())
        .await
        .unwrap();
    assert!(exit == relaygrid::testing::tui::Exit::Panicked);
    assert_eq!(session.run.requests(), 5);
}

#[test]
fn a_panic_gives_back_the_terminal_and_the_run_to_be_saved() {
    let (home, tests) = (Home::new(), std::env::current_exe().unwrap());
    let mut terminal = Terminal::open_program(
        &home,
        tests.to_str().unwrap(),
        "--ignored whose_reload_panics",
    );
    terminal.press("", "1 row · 5 requests");
    terminal.press("L", "1 passed");
    terminal.assert_restored(0);
}
