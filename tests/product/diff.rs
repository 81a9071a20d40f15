//! What changed between runs: `diff`, `--baseline`, and the dashboard's marks.

use relaygrid::testing::demo::Demo;
use serde_json::{Value, json};

use crate::support::*;

/// Runs rows named `a`, `b` and so on against these relays.
fn run_on(home: &Home, demo: &Demo, relays: &[&str], options: &str) -> (i32, String) {
    let rows = ["a", "b", "c"]
        .iter()
        .zip(relays)
        .map(|(name, relay)| provider(name, &demo.url(relay), ""));
    let server = format!(
        "[[mcp_server]]\nname = \"notes\"\nurl = \"{}\"\n",
        demo.url("mcp")
    );
    home.write("c.toml", rows.collect::<String>() + &server);
    let ran = home.run(&format!("run -c c.toml {options}"));
    (ran.code, ran.err)
}

#[tokio::test(flavor = "multi_thread")]
async fn diff_shows_only_what_changed_and_fails_only_on_what_got_worse() {
    let demo = demo();
    let home = Home::new();
    run_on(&home, &demo, &["sound", "sound"], "-o old.json");
    assert_eq!(home.run("diff").code, 2);
    run_on(&home, &demo, &["sound"], "--check round-trip");
    assert!(
        home.run("diff")
            .out
            .contains("not compared: fragments, parallel")
    );
    run_on(&home, &demo, &["sound", "merges-calls"], "-o new.json");
    let worse = home.run("diff");
    assert_eq!(worse.code, 1);
    assert!(
        worse
            .out
            .contains("b (m, chat)\n  parallel: pass → fail (index-collapsed)")
            && !worse.out.contains("a (m"),
        "{}",
        worse.out
    );
    assert!(
        home.run("diff --format markdown")
            .out
            .contains("- ` parallel: pass → fail")
    );
    let json = home.run("diff old.json --format json").json();
    assert_eq!(
        json["providers"][0]["cells"][0]["after"]["code"],
        "index-collapsed"
    );
    assert_eq!(home.run("diff new.json old.json").code, 0);
    assert!(
        home.run("diff new.json new.json")
            .out
            .contains("Nothing changed")
    );
}

fn edited(home: &Home, from: &str, to: &str, edit: impl Fn(&mut Value)) {
    let mut report: Value = serde_json::from_str(&home.read(from)).unwrap();
    edit(&mut report);
    home.write(to, report.to_string());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_time_counts_only_when_every_check_has_moved_far() {
    let demo = demo();
    let home = Home::new();
    run_on(&home, &demo, &["sound"], "-o run.json");
    let timed = |name: &str, times: [u32; 3]| {
        edited(&home, "run.json", name, |report| {
            for (cell, ms) in report["providers"][0]["cells"]
                .as_array_mut()
                .unwrap()
                .iter_mut()
                .zip(times)
            {
                for exchange in cell["evidence"][0]["exchanges"].as_array_mut().unwrap() {
                    exchange["total_ms"] = ms.into();
                }
            }
        });
    };
    timed("old.json", [500; 3]);
    for (times, code, word) in [
        ([700; 3], 0, "Nothing changed"),
        ([9000, 500, 500], 0, "Nothing changed"),
        ([1500; 3], 1, "slower"),
        ([100; 3], 0, "faster"),
    ] {
        timed("new.json", times);
        let ran = home.run("diff old.json new.json");
        assert!(
            ran.code == code && ran.out.contains(word),
            "{times:?}: {}",
            ran.out
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_tool_that_is_new_is_the_servers_change() {
    let demo = demo();
    let home = Home::new();
    run_on(&home, &demo, &["sound"], "--mcp -o good.json");
    run_on(&home, &demo, &["no-definitions"], "--mcp -o new.json");
    let same_tools = home.run("diff good.json new.json").out;
    assert!(
        same_tools.contains("your-tool-refused") && !same_tools.contains("server changed"),
        "{same_tools}"
    );
    edited(&home, "good.json", "old.json", |report| {
        let server = &mut report["mcp_servers"][0];
        server["version"] = "0.0.1".into();
        let tools = server["tools"].as_array_mut().unwrap();
        tools.retain(|tool| !tool.to_string().contains("$defs"));
        tools[0]["schema"] = json!({});
    });
    let text = home.run("diff old.json new.json").out;
    for words in [
        "The MCP server changed, and the relay did not",
        "version: 0.0.1 → ",
        ": added",
        ": schema changed",
    ] {
        assert!(text.contains(words), "{words}: {text}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_baseline_lets_only_what_it_knows_pass() {
    let demo = demo();
    let home = Home::new();
    assert_eq!(
        run_on(
            &home,
            &demo,
            &["merges-calls", "empty-wallet"],
            "-o known.json"
        )
        .0,
        1
    );
    for (relays, code) in [
        (&["merges-calls", "empty-wallet"][..], 0),
        (&["sound", "sound", "sound"], 0),
        (&["same-ids", "empty-wallet"], 1),
        (&["merges-calls", "merges-calls"], 1),
        (&["merges-calls", "empty-wallet", "merges-calls"], 1),
        (&["empty-wallet", "empty-wallet"], 3),
    ] {
        let (got, said) = run_on(&home, &demo, relays, "--baseline known.json");
        assert_eq!(
            (got, said.contains("Worse than in the baseline")),
            (code, code > 0),
            "{relays:?}: {said}"
        );
    }
    let sent = demo.requests();
    for options in [
        "--baseline absent.json",
        "--baseline known.json -o known.json",
    ] {
        assert_eq!(run_on(&home, &demo, &["sound"], options).0, 2);
    }
    assert_eq!(demo.requests(), sent);
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
async fn the_dashboard_marks_what_differs_and_shows_the_record() {
    let demo = demo();
    let home = Home::new();
    run_on(&home, &demo, &["sound"], "");
    run_on(&home, &demo, &["merges-calls"], "");
    run_on(&home, &demo, &["sound"], "--no-save");
    let mut terminal = Terminal::open(&home, "-c c.toml");
    terminal.press("", "Δ✓ pass");
    terminal.press("", "✓✗ Worked in 1 of 2 earlier runs");
    assert_eq!(terminal.parser.screen().contents().matches('Δ').count(), 1);
    terminal.press("ll", "fail (index-collapsed), on");
}
