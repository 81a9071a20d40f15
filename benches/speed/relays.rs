//! Whole runs against relays that answer in 300 ms. The floor is two requests in a row.

use std::time::Instant;

use relaygrid::testing::format;
use relaygrid::testing::model::Run;

use crate::measure::{DELAY, cost, cpu_seconds, fleet, percentile, slow_demo};
use crate::support::{Home, verdict};

pub fn run() {
    let twenty = sound(20);
    peer(twenty);
    sound(200);
    accuracy();
    for limit in ["", "ulimit -n 256;"] {
        thousand(limit);
    }
}

fn report(home: &Home) -> Run {
    format::parse(home.read("out").as_bytes()).unwrap()
}

fn sound(rows: usize) -> f64 {
    let demo = slow_demo();
    let home = Home::with_config(&fleet(&demo, rows, &["sound"]));
    let before = cpu_seconds(std::process::id());
    let cost = cost(&home, "", "run -c c.toml");
    let server = (cpu_seconds(std::process::id()) - before) / 5.0;
    assert!(home.read("out").contains(&format!("({rows} pass)")));
    println!(
        "  {rows} relays: {:.3} s, {:.2}x the floor, {:.1} MB, {} requests each; the server used {server:.2} s of CPU",
        cost.seconds,
        cost.seconds / (2.0 * DELAY.as_secs_f64()),
        cost.megabytes,
        demo.requests() / 5 / rows
    );
    cost.seconds
}

/// One process for each relay, all at once, which is that tool's fastest way.
fn peer(ours: f64) {
    let Ok(peer) = which::which("canitoolcall") else {
        return println!("  canitoolcall is not on PATH, so it is not compared");
    };
    let (demo, mut home) = (slow_demo(), Home::new());
    home.variables.push(("KEY", "demo".into()));
    let arguments = format!(
        "probe --base-url {}/v1 --model m --api-key-env KEY",
        demo.url("sound")
    );
    let mut times = [(); 3].map(|()| {
        let started = Instant::now();
        let children = [(); 20].map(|()| {
            home.command(peer.to_str().unwrap())
                .args(arguments.split(' '))
                .spawn()
                .unwrap()
        });
        for child in children {
            child.wait_with_output().unwrap();
        }
        started.elapsed().as_secs_f64()
    });
    let theirs = percentile(&mut times, 50);
    println!(
        "  canitoolcall, 20 relays: {theirs:.2} s, {:.1}x ours, {} requests each",
        theirs / ours,
        demo.requests() / 60
    );
}

/// In Python, whose standard library can read the kernel's stamps on packets.
fn accuracy() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/timing.py");
    assert!(
        std::process::Command::new("python3")
            .args([script, Home::BINARY])
            .status()
            .unwrap()
            .success()
    );
}

fn thousand(limit: &str) {
    let expected = [
        ("sound", ["", "", ""]),
        ("same-ids", ["", "", "call-id-duplicated"]),
        ("bad-key", ["key-invalid"; 3]),
    ];
    let demo = slow_demo();
    let home = Home::with_config(&fleet(&demo, 1000, &expected.map(|(relay, _)| relay)));
    let cost = cost(&home, limit, "run -c c.toml --format json");
    let run = report(&home);
    let rows = run.rows.iter().zip(expected.iter().cycle());
    let right = rows
        .filter(|(row, (_, codes))| row.cells.iter().map(|cell| verdict(cell).1).eq(*codes))
        .count();
    assert_eq!(right, 1000, "rows with the right verdict");
    println!(
        "  1000 relays, {limit:14} {:.2} s, {:.0} MB, {right} rows right",
        cost.seconds, cost.megabytes
    );
}
