//! How `watch` starts a client, with stand-ins that print what they were given.

use crate::support::{Home, Mock, provider};

const ASK: &str = r#"curl -s "$url/v1/messages" -d '{"model":"m","messages":[]}'"#;

/// Runs a stand-in that finds its base URL as the client does, and returns the request that came of it.
fn first_line(
    mut home: Home,
    relay: &Mock,
    (program, finds): (&str, &str),
    arguments: &str,
) -> String {
    home.stand_in(program, &format!("{finds}\necho \"$url\"\n{ASK}"));
    let ran = home.run(&format!("watch --no-save {arguments}"));
    assert_eq!(ran.code, 0, "{}", ran.err);
    assert!(!ran.out.contains(&relay.url), "it went past the proxy");
    let seen = relay.seen();
    seen[0].head.lines().next().unwrap().into()
}

const CLAUDE: (&str, &str) = ("claude", r#"url=$(grep -o 'http://[^"]*' "$2")"#);
const CODEX: (&str, &str) = (
    "codex",
    r#"url=$(echo "$@" | grep -o 'http://[^"]*' | tail -1)"#,
);
const GEMINI: (&str, &str) = ("gemini", "url=$GOOGLE_GEMINI_BASE_URL");
const OPENCODE: (&str, &str) = (
    "opencode",
    r#"url=$(echo "$OPENCODE_CONFIG_CONTENT" | grep -o 'http://[^"]*')"#,
);

#[test]
fn each_clients_relay_is_found_in_its_settings() {
    let cases = [
        (
            CLAUDE,
            ".claude/settings.json",
            r#"{"env": {"ANTHROPIC_BASE_URL": "RELAY"}}"#,
        ),
        (
            CODEX,
            ".codex/config.toml",
            "model_provider = 'r'\n[model_providers.r]\nbase_url = 'RELAY'",
        ),
        (
            GEMINI,
            ".gemini/.env",
            "export GOOGLE_GEMINI_BASE_URL=\"RELAY\"\r\n",
        ),
        (
            OPENCODE,
            ".config/opencode/opencode.jsonc",
            "// mine\n{\"provider\": {\"r\": {\"options\": {\"baseURL\": \"RELAY\"}}}}",
        ),
    ];
    for (client, file, settings) in cases {
        let relay = Mock::always(200, "{}");
        let home = Home::new();
        home.write(
            file,
            settings.replace("RELAY", &format!("{}/api", relay.url)),
        );
        let line = first_line(home, &relay, client, &format!("-- {}", client.0));
        assert_eq!(line, "POST /api/v1/messages HTTP/1.1", "{}", client.0);
    }
}

#[test]
fn a_chosen_relay_outranks_the_settings_and_takes_the_clients_form() {
    let relay = Mock::always(200, "{}");
    let url = format!("{}/chosen/v1", relay.url);
    for choice in [format!("--url {url}"), "-c c.toml --provider r".into()] {
        let home = Home::with_config(&provider("r", &url, "dialect = \"messages\""));
        let settings = r#"{"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}}"#;
        home.write(".claude/settings.json", settings);
        let line = first_line(home, &relay, CLAUDE, &format!("{choice} -- claude"));
        assert_eq!(line, "POST /chosen/v1/messages HTTP/1.1");
    }
    assert_eq!(relay.seen().len(), 2);
}

#[test]
fn the_command_keeps_its_exit_code_and_a_silence_is_explained() {
    let mut home = Home::new();
    home.stand_in("tool", "exit 7");
    let ran = home.run("watch --url http://127.0.0.1:1 -- tool");
    assert_eq!(ran.code, 7);
    assert!(ran.err.contains("no request came"), "{}", ran.err);
    assert!(home.saved_runs().is_empty());
}

#[test]
fn what_cannot_be_watched_is_refused_before_anything_starts() {
    let mut home = Home::new();
    home.stand_in("codex", "echo started");
    for (arguments, cause) in [
        ("-- codex", "settings name no relay"),
        ("-- other", "give --url or --provider"),
        ("--url http://relay.example.com -- codex", "plain HTTP"),
        ("--url http://127.0.0.1:1 -- claude", "cannot start claude"),
    ] {
        let ran = home.run(&format!("watch {arguments}"));
        assert_eq!((ran.code, ran.out.as_str()), (2, ""));
        assert!(ran.err.contains(cause), "{}", ran.err);
    }
}
