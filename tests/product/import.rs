use serde_json::json;

use crate::secrets::assert_hidden;
use crate::support::*;

const KEY: &str = "tok-Zq8vK2mW9xT4bN7cR1yH6";
const CODEX: &str = r#"
model = "gpt-5.5"
model_provider = "active"
[model_providers.active]
base_url = "https://active.example/v1"
query_params = { api-version = "2" }
[model_providers.other]
base_url = "https://other.example/v1"
env_key = "OTHER_KEY"
env_http_headers = { x-org = "ORG" }
[model_providers.keyless]
base_url = "https://keyless.example/v1"
"#;

fn home_with_sources() -> Home {
    let mut home = Home::new();
    home.variables.push(("OTHER_KEY", "value-of-the-variable".into()));
    let claude = |host: &str| {
        json!({"model": "opus", "env": {"ANTHROPIC_BASE_URL": host, "ANTHROPIC_AUTH_TOKEN": KEY}}).to_string()
    };
    home.write(".claude/settings.json", claude("https://claude.example"));
    home.write(".codex/config.toml", CODEX);
    home.write(".codex/auth.json", json!({"OPENAI_API_KEY": KEY}).to_string());
    let servers = json!({"files": {"command": "npx", "args": ["files", "--token", KEY], "env": {"ROOT": "${HOME}"}},
        "web": {"type": "http", "url": "${WEB_URL}/mcp", "headers": {"Authorization": "Bearer ${WEB_TOKEN}"}},
        "old": {"type": "sse", "url": "https://old.example/sse"}});
    home.write(".mcp.json", json!({"mcpServers": servers}).to_string());
    home.write(".cc-switch/cc-switch.db", "");
    let database = rusqlite::Connection::open(home.path(".cc-switch/cc-switch.db")).unwrap();
    database
        .execute_batch(
            "PRAGMA journal_mode=WAL; CREATE TABLE providers(id, app_type, name, settings_config, meta)",
        )
        .unwrap();
    let insert = "INSERT INTO providers VALUES (1, 'claude', ?, ?, ?)";
    database
        .execute(insert, ("中转", claude("https://switch.example"), r#"{"apiFormat":"openai_chat"}"#))
        .unwrap();
    database.execute(insert, ("the same again", claude("https://claude.example/v1"), "{}")).unwrap();
    database.execute(insert, ("broken", "{", "{}")).unwrap();
    home
}

#[test]
fn a_preview_shows_no_key_and_writes_nothing() {
    let home = home_with_sources();
    let ran = home.run("import -c new.toml");
    assert!(
        ran.out.contains("https://claude.example/v1 (claude-sonnet-4-5, messages, key copied)"),
        "{}{}",
        ran.out,
        ran.err
    );
    assert!(ran.err.contains("old is left out") && ran.err.contains("broken is left out"));
    assert!(ran.out.contains("web would be given your WEB_URL, WEB_TOKEN"));
    assert_hidden(KEY, &(ran.out + &ran.err));
    assert!(!home.path("new.toml").exists());
}

#[test]
fn an_import_appends_once_and_leaves_its_sources_alone() {
    let home = home_with_sources();
    let existing = format!("# my notes\n{}", provider("other", "https://mine.example", "# keep this"));
    home.write("c.toml", &existing);
    let database = std::fs::read(home.path(".cc-switch/cc-switch.db")).unwrap();
    assert_eq!(home.run("import -c c.toml --yes").code, 0);

    let written = home.read("c.toml");
    assert!(written.starts_with(&existing) && !written.contains("value-of-the-variable"));
    assert!(
        ["api_key_env = \"OTHER_KEY\"", "\"${ORG}\"", "Bearer ${WEB_TOKEN}", "${HOME}"]
            .iter()
            .all(|kept| written.contains(kept))
    );
    let config = parse(&written);
    let rows: Vec<_> = config
        .providers
        .iter()
        .map(|row| format!("{} {} {} {}", row.name, row.dialect, row.base, row.key.is_some()))
        .collect();
    let expected = [
        "other chat https://mine.example/v1 false",
        "claude-code messages https://claude.example/v1 true",
        "active responses https://active.example/v1?api-version=2 true",
        "other-2 responses https://other.example/v1 false",
        "keyless responses https://keyless.example/v1 false",
        "中转 chat https://switch.example/v1 true",
    ];
    assert_eq!((rows, config.servers.len()), (expected.map(String::from).into(), 2));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&home.path("c.toml").metadata().unwrap()) & 0o777, 0o600);

    assert_eq!(
        (home.run("import -c c.toml --yes").out.as_str(), home.read("c.toml")),
        ("Nothing new to import.\n", written)
    );
    assert_eq!(std::fs::read(home.path(".cc-switch/cc-switch.db")).unwrap(), database);
    assert_eq!(home.path(".cc-switch").read_dir().unwrap().count(), 1);
}

#[test]
fn a_config_with_an_error_is_not_touched() {
    let home = home_with_sources();
    home.write("c.toml", "[[provider]\n");
    let ran = home.run("import -c c.toml --yes");
    assert!(ran.code == 2 && ran.err.contains("line 1") && home.read("c.toml") == "[[provider]\n");
}
