//! The log that a user attaches to a report of our own faults.

use serde_json::json;

use crate::secrets::assert_hidden;
use crate::support::*;

const KEY: &str = "Zq8vK2mW9xT4bN7cR1yH6pL3dF5gJ0s";

#[test]
fn the_log_tells_what_happened_and_nothing_of_the_relay() {
    let mock = Mock::new(|seen, stream| {
        let error = json!({"error": {"message": format!("their-words {}", seen.head)}});
        reply(stream, 401, "", error.to_string())
    });
    let config = format!(
        "[[provider]]\nname = 'private-name'\nbase_url = '{}'\nmodel = 'private-model'\napi_key = '{KEY}'",
        mock.url
    );
    let home = Home::with_config(&config);
    home.run("run -c c.toml --provider private-name --log log");
    home.run(&format!("--log log explain {KEY}"));

    home.run(&format!("run -c c.toml --provider {KEY} --log log"));
    home.run(&format!("inspect {KEY} --log log"));

    let log = home.read("log");
    for expected in [
        "command: run --provider",
        "row 1 (chat) round-trip: inconclusive",
        "HTTP 401",
        "exit: Inconclusive",
        "command: explain",
        "NotFound",
    ] {
        assert!(log.contains(expected), "{expected} is not in {log}");
    }
    for private in ["private", "their-words", "127.0.0.1"] {
        assert!(!log.contains(private), "{private} is in {log}");
    }
    assert_hidden(KEY, &log);
}

#[test]
fn no_other_file_is_written_to() {
    let home = Home::with_config("# Mine.\n");
    let ran = home.run("history --log c.toml");
    assert_eq!(ran.code, 2);
    assert!(ran.err.contains("is not a log"), "{}", ran.err);
    assert_eq!(home.read("c.toml"), "# Mine.\n");
}
