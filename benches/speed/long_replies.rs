//! Memory and disk when sound relays give very long replies.

use std::time::Instant;

use serde_json::{Value, json};

use crate::support::{Home, Mock, Seen, chunk, provider, reply};

pub fn run() {
    measure("50 rows, 20,000 chunks in each reply", 50, "word ", 20_000);
    measure(
        "10 rows, 15 MB of small chunks in each reply",
        10,
        "word ",
        140_000,
    );
    measure(
        "10 rows, 15 MB of text in each reply",
        10,
        &"word ".repeat(200),
        13_500,
    );
}

fn measure(title: &str, rows: usize, piece: &str, pieces: usize) {
    let events = chunk(json!({"role": "assistant", "content": piece}), None).repeat(pieces);
    let text = piece.repeat(pieces);
    let mock = Mock::new(move |seen, stream| reply(stream, 200, "", answer(seen, &text, &events)));
    let row = |n| {
        provider(
            &format!("r{n}"),
            &mock.url,
            &format!("api_key = 'key-{n:020}'"),
        )
    };
    let home = Home::with_config(&(0..rows).map(row).collect::<String>());

    let started = Instant::now();
    let script = format!(
        "/usr/bin/time -q -o peak -f %M {} run -c c.toml",
        Home::BINARY
    );
    let output = home.command("sh").args(["-c", &script]).output().unwrap();
    let seconds = started.elapsed().as_secs_f64();
    assert!(String::from_utf8_lossy(&output.stdout).contains(&format!("({rows} pass)")));
    assert_eq!(home.run("report").code, 0);
    println!(
        "  {title}: {seconds:.1} s, {:.0} MB of memory, {:.0} MB saved",
        home.read("peak").trim().parse::<f64>().unwrap() * 1024.0 / 1e6,
        home.read(&home.saved_runs()[0]).len() as f64 / 1e6
    );
}

/// The long text, and then the calls or the results' codes.
fn answer(seen: &Seen, text: &str, events: &str) -> String {
    let messages = seen.body["messages"].as_array().unwrap();
    let results = messages.iter().filter(|message| message["role"] == "tool");
    let codes: String = results
        .map(|result| result["content"].to_string())
        .collect();
    let is_asked =
        |city: &&str| codes.is_empty() && messages[0]["content"].as_str().unwrap().contains(city);
    let calls = ["Beijing", "Shanghai"]
        .into_iter()
        .filter(is_asked)
        .enumerate()
        .map(|(index, city)| {
            let function =
                json!({"name": "get_weather", "arguments": json!({"city": city}).to_string()});
            json!({"index": index, "id": city, "type": "function", "function": function})
        });
    let calls: Value = calls.collect();
    let finish = if codes.is_empty() {
        "tool_calls"
    } else {
        "stop"
    };
    if seen.body["stream"] == true {
        return events.to_owned()
            + &chunk(json!({"content": codes, "tool_calls": calls}), Some(finish));
    }
    let message =
        json!({"role": "assistant", "content": text.to_owned() + &codes, "tool_calls": calls});
    json!({"choices": [{"message": message, "finish_reason": finish}]}).to_string()
}
