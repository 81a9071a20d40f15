//! From a key written to a pseudo-terminal to the screen that shows its effect.

use std::time::{Duration, Instant};

use relaygrid::testing::demo::{Demo, Pace};
use serde_json::json;

use crate::measure::{cpu_seconds, fleet, percentile, slow_demo};
use crate::support::{Home, Mock, Terminal, chunk, provider};

pub fn run() {
    for rows in [20, 1000] {
        first_frame(rows);
    }
    keys_while_running();
    keys_in_the_picker();
    for chunks in [10_000, 100_000] {
        keys_in_a_long_stream(chunks);
    }
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1e3
}

fn quit(mut terminal: Terminal) {
    terminal.press("q", "Saved as");
    terminal.child.wait().unwrap();
}

fn first_frame(rows: usize) {
    let demo = slow_demo();
    let home = Home::with_config(&fleet(&demo, rows, &["sound"]));
    let mut times = [(); 9].map(|()| {
        let started = Instant::now();
        let mut terminal = Terminal::open(&home, "-c c.toml");
        terminal.press("", "q quit");
        let elapsed = started.elapsed().as_secs_f64() * 1e3;
        quit(terminal);
        elapsed
    });
    println!(
        "  first frame, {rows} rows: {:.0} ms",
        percentile(&mut times, 50)
    );
}

fn summary(times: &mut [f64]) -> String {
    let [median, most, worst] = [50, 99, 100].map(|percent| percentile(times, percent));
    format!(
        "median {median:.1} ms, p99 {most:.1} ms, worst {worst:.1} ms over {} keys",
        times.len()
    )
}

fn keys_while_running() {
    let demo = Demo::start(0, Pace::Lifelike).unwrap();
    let home = Home::with_config(&fleet(
        &demo,
        1000,
        &["sound", "merges-calls", "drops-results"],
    ));
    let mut times = Vec::new();
    while times.len() < 500 {
        let mut terminal = Terminal::open(&home, "-c c.toml");
        terminal.press("", "running");
        for (key, row) in [("j", "› relay-1 "), ("k", "› relay-0 ")]
            .into_iter()
            .cycle()
        {
            if !terminal.parser.screen().contents().contains("running") {
                break;
            }
            times.push(milliseconds(|| terminal.press(key, row)));
            std::thread::sleep(Duration::from_millis(15));
        }
        quit(terminal);
    }
    println!("  keys, 1000 rows running: {}", summary(&mut times));
}

fn keys_in_the_picker() {
    let models = (0..5000).map(|n| json!({"id": format!("maker-{}/model-{n}-instruct", n % 40)}));
    let mock = Mock::always(200, json!({"data": models.collect::<Vec<_>>()}).to_string());
    let home = Home::new();
    let mut terminal = Terminal::open(&home, &format!("add {} key=none", mock.url));
    terminal.press("", "Send the key");
    terminal.press("y", "5000 models");
    let keys = "mo4i\x7f\x7f\x7f\x7f".chars().cycle().take(520);
    let times = keys.map(|key| {
        std::thread::sleep(Duration::from_millis(5));
        drain(&mut terminal);
        let before = terminal.parser.screen().contents();
        milliseconds(|| terminal.press_until(&key.to_string(), |screen| screen != before))
    });
    println!(
        "  keys, picking from 5000 models: {}",
        summary(&mut times.collect::<Vec<_>>())
    );
}

fn keys_in_a_long_stream(chunks: usize) {
    let events = (0..chunks).map(|n| {
        chunk(
            json!({"role": "assistant", "content": format!("w{n} ")}),
            None,
        )
    });
    let mock = Mock::always(
        200,
        events.collect::<String>() + &chunk(json!({"content": "needle"}), Some("length")),
    );
    let home = Home::with_config(&provider("long", &mock.url, ""));
    let mut terminal = Terminal::open(&home, "-c c.toml --check fragments");
    terminal.press("", "1 row · 1 request");
    let opening = milliseconds(|| terminal.press("\r", "needle"));
    let keys = "gddddddddGuuuuuuuukkkkjjdd";
    let times = keys.chars().cycle().take(520).map(|key| {
        std::thread::sleep(Duration::from_millis(2));
        drain(&mut terminal);
        let before = terminal.parser.screen().contents();
        milliseconds(|| terminal.press_until(&key.to_string(), |screen| screen != before))
    });
    let scrolling = summary(&mut times.collect::<Vec<_>>());
    terminal.press("/absent", "Search: absent");
    let search = milliseconds(|| terminal.press("\r", "No match"));
    println!(
        "  {chunks} chunks: opens in {opening:.1} ms; {scrolling}; a search of all of it {search:.1} ms"
    );

    std::thread::sleep(Duration::from_secs(1));
    drain(&mut terminal);
    let process = terminal.child.process_id().unwrap();
    let before = cpu_seconds(process);
    std::thread::sleep(Duration::from_secs(5));
    println!(
        "    then idle for 5 s: {} writes, {:.2} s of CPU",
        terminal.output.try_iter().count(),
        cpu_seconds(process) - before
    );
    quit(terminal);
}

fn drain(terminal: &mut Terminal) {
    terminal
        .output
        .try_iter()
        .for_each(|bytes| terminal.parser.process(&bytes));
}
