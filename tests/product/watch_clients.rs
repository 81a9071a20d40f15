//! How `watch` starts a client, with stand-ins that print what they were given.

use serde_json::json;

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

#[test]
fn claude_codes_relay_is_found_at_the_repositorys_root_and_in_its_state_file() {
    let naming =
        |path| format!(r#"{{"env": {{"ANTHROPIC_BASE_URL": "http://127.0.0.1:1/{path}"}}}}"#);
    let mut home = Home::new();
    home.stand_in("claude", "true");
    home.variables
        .push(("ANTHROPIC_BASE_URL", "http://127.0.0.1:1/variable".into()));
    home.write("repo/.git/worktrees/w/commondir", "../..\n");
    home.write("repo/sub/file", "");
    home.write("linked/.git", "gitdir: ../repo/.git/worktrees/w\n");
    let expect = |folder: &str, path: &str| {
        let mut command = home.command(Home::BINARY);
        command
            .args(["watch", "--", "claude"])
            .current_dir(home.path(folder));
        let told = String::from_utf8(command.output().unwrap().stderr).unwrap();
        assert!(told.contains(&format!(":1/{path},")), "{told}");
    };
    home.write(".claude.json", naming("state"));
    home.write("repo/.claude/settings.json", naming("unread"));
    expect("repo/sub", "state");
    home.write("repo/sub/.claude/settings.local.json", naming("near"));
    home.write("repo/.claude/settings.local.json", naming("root"));
    expect("repo/sub", "root");
    expect("linked", "root");
}

#[test]
fn a_chosen_row_of_another_origin_brings_its_own_key_and_never_in_an_argument() {
    const KEY: &str = "sk-of-the-row-0123456789";
    let own = "http://127.0.0.1:1";
    for (row, is_given) in [("http://127.0.0.1:2", true), (own, false)] {
        for program in ["claude", "codex", "gemini", "opencode"] {
            let mut home = Home::with_config(&provider("b", row, &format!("api_key = {KEY:?}")));
            let env = json!({"ANTHROPIC_BASE_URL": own, "ANTHROPIC_AUTH_TOKEN": "mine"});
            home.write(".claude/settings.json", json!({"env": env}).to_string());
            home.write(".codex/config.toml", format!("openai_base_url = {own:?}"));
            home.write(".env", format!("GOOGLE_GEMINI_BASE_URL={own}"));
            home.write("opencode.json", providers(&[("a", own)]));
            home.stand_in(
                program,
                r#"echo "$@" >&2; env; [ "$1" != --settings ] || cat "$2""#,
            );
            let ran = home.run(&format!("watch -c c.toml --provider b -- {program}"));
            assert_eq!(ran.out.contains(KEY), is_given, "{program}: {}", ran.err);
            assert!(ran.code == 0 && !ran.err.contains(KEY), "{}", ran.err);
            let is_blanked = ran.out.contains(r#""ANTHROPIC_AUTH_TOKEN":"""#);
            assert_eq!(is_blanked, is_given && program == "claude");
        }
    }
}

fn providers(urls: &[(&str, &str)]) -> String {
    let mut config = json!({});
    for &(id, url) in urls {
        config["provider"][id]["options"]["baseURL"] = url.into();
    }
    config.to_string()
}

#[test]
fn of_opencodes_providers_a_chosen_relay_takes_only_its_own() {
    let mut home = Home::new();
    let urls = [
        ("a", "http://127.0.0.1:1"),
        ("b", "http://127.0.0.1:2"),
        ("c", "no URL"),
    ];
    home.write("more/opencode.json", providers(&urls));
    home.variables.push(("OPENCODE_CONFIG_DIR", "more".into()));
    home.stand_in("opencode", r#"echo "$OPENCODE_CONFIG_CONTENT""#);
    let redirected = |arguments: &str| {
        let content = home.run(arguments).json();
        let ids = content["provider"].as_object().unwrap().keys();
        ids.cloned().collect::<String>()
    };
    assert_eq!(
        redirected("watch --url http://127.0.0.1:2 -- opencode"),
        "b"
    );
    assert_eq!(redirected("watch -- opencode -m a/m"), "ab");
    let ran = home.run("watch --url http://127.0.0.1:3 -- opencode");
    assert!(ran.code == 2 && ran.err.contains("--model"), "{}", ran.err);
}

#[test]
fn a_short_option_may_have_its_value_attached() {
    let relay = Mock::always(200, "{}");
    let home = Home::new();
    home.write(
        ".codex/config.toml",
        format!("[model_providers.b]\nbase_url = {:?}", relay.url),
    );
    first_line(home, &relay, CODEX, "-- codex -cmodel_provider=b");
}
