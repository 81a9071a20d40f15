//! The commands that talk to no relay, each at one size and at ten times that.

use std::time::Instant;

use relaygrid::testing::format;
use relaygrid::testing::model::Dialect;
use serde_json::json;
use strum::VariantArray;

use crate::measure::{cost, fleet};
use crate::support::{Home, Terminal, demo, rows};

pub fn run() {
    Dialect::VARIANTS.iter().copied().for_each(inspect);
    exports();
    import();
    history();
    println!(
        "  explain: {:.0} ms",
        cost(&Home::new(), "", "explain no such error").seconds * 1e3
    );
}

/// A demo relay's answer, with one of its text events repeated up to the size.
fn inspect(dialect: Dialect) {
    let demo = demo();
    let home = Home::with_config(&rows(&demo, &["sound"], &[dialect]));
    let run = format::parse(
        home.run("run -c c.toml --check parallel --format json")
            .out
            .as_bytes(),
    )
    .unwrap();
    let chunks: Vec<_> = run.rows[0].cells[0].attempts[0].exchanges[1]
        .chunks
        .iter()
        .map(|chunk| chunk.text.as_str())
        .collect();
    let (start, end) = chunks.split_at(chunks.len() / 2);
    let [small, large] = [5, 50].map(|megabytes| {
        home.write(
            "reply.sse",
            start.concat() + &end[0].repeat(megabytes * 1_000_000 / end[0].len()) + &end.concat(),
        );
        cost(&home, "", "inspect reply.sse").seconds
    });
    assert!(home.read("out").starts_with("✓ pass"));
    println!(
        "  inspect {dialect}: 5 MB {:.0} ms, 50 MB {:.0} ms, {:.0} MB/s",
        small * 1e3,
        large * 1e3,
        50.0 / large
    );
}

fn exports() {
    let (demo, home) = (demo(), Home::new());
    for rows in [100, 1000] {
        home.write(
            "c.toml",
            fleet(&demo, rows, &["sound", "same-ids", "no-input"]),
        );
        home.run(&format!("run -c c.toml --no-save --output {rows}.json"));
    }
    for format in ["table", "markdown", "json", "junit"] {
        let [small, large] = [100, 1000].map(|rows| {
            cost(&home, "", &format!("report {rows}.json --format {format}")).seconds * 1e3
        });
        println!("  report as {format}: 100 rows {small:.0} ms, 1000 rows {large:.0} ms");
    }
}

fn import() {
    let home = Home::new();
    let [small, large] = [100, 1000].map(|entries| {
        let provider = |n| {
            format!("[model_providers.p{n}]\nbase_url = \"https://p{n}.example/v1\"\nenv_key = \"KEY_{n}\"\n")
        };
        let server = |n| (format!("s{n}"), json!({"command": "npx", "args": [format!("server-{n}")]}));
        home.write(
            "config.toml",
            format!("model = \"m\"\n{}", (0..entries).map(provider).collect::<String>()),
        );
        home.write(
            "mcp.json",
            json!({"mcpServers": (0..entries).map(server).collect::<serde_json::Value>()}).to_string(),
        );
        cost(&home, "rm -f c.toml;", "import -c c.toml --yes config.toml mcp.json").seconds * 1e3
    });
    println!("  import: 100 providers and 100 servers {small:.0} ms, 1000 of each {large:.0} ms");
}

fn history() {
    let home = Home::new();
    home.run("demo --delay 0");
    let first = home.saved_runs().remove(0);
    (1..1000).for_each(|n| {
        _ = std::fs::copy(&first, first.replace(".json", &format!("-{n}.json"))).unwrap()
    });
    let listing = cost(&home, "", "history").seconds * 1e3;
    assert_eq!(home.read("out").lines().count(), 1000);
    let started = Instant::now();
    let mut terminal = Terminal::open(&home, "demo --no-save");
    terminal.press("", "q quit");
    println!(
        "  1000 saved runs: history {listing:.0} ms, first frame {:.0} ms",
        started.elapsed().as_secs_f64() * 1e3
    );
    terminal.child.kill().unwrap();
}
