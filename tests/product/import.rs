use relaygrid::testing::config::{Connection, Provider};
use relaygrid::testing::engine::first_url;
use serde_json::json;

use crate::secrets::assert_hidden;
use crate::support::*;

const KEY: &str = "tok-Zq8vK2mW9xT4bN7cR1yH6";
const CODEX: &str = r#"
model = "gpt-5.5"
model_provider = "active"
[model_providers.active]
base_url = "https://active.example/v1"
requires_openai_auth = true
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
    home.variables
        .push(("OTHER_KEY", "value-of-the-variable".into()));
    let claude = |host: &str| {
        json!({"model": "opus", "env": {"ANTHROPIC_BASE_URL": host, "ANTHROPIC_AUTH_TOKEN": KEY}})
            .to_string()
    };
    home.write(".claude/settings.json", claude("https://claude.example"));
    home.write(".codex/config.toml", CODEX);
    home.write(
        ".codex/auth.json",
        json!({"OPENAI_API_KEY": KEY}).to_string(),
    );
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
        .execute(
            insert,
            (
                "中转",
                claude("https://switch.example"),
                r#"{"apiFormat":"openai_chat"}"#,
            ),
        )
        .unwrap();
    database
        .execute(
            insert,
            ("the same again", claude("https://claude.example/"), "{}"),
        )
        .unwrap();
    database.execute(insert, ("broken", "{", "{}")).unwrap();
    home
}

#[test]
fn a_preview_shows_no_key_and_writes_nothing() {
    let home = home_with_sources();
    let ran = home.run("import -c new.toml");
    assert!(
        ran.out
            .contains("https://claude.example/v1/messages (claude-opus-5-6, messages, key copied)"),
        "{}{}",
        ran.out,
        ran.err
    );
    assert!(ran.err.contains("old is left out") && ran.err.contains("broken is left out"));
    assert!(ran.out.contains("other would be given your OTHER_KEY, ORG"));
    assert!(
        ran.out
            .contains("web would be given your WEB_URL, WEB_TOKEN")
    );
    assert_hidden(KEY, &(ran.out + &ran.err));
    assert!(!home.path("new.toml").exists());
}

#[test]
fn an_import_appends_once_and_leaves_its_sources_alone() {
    let home = home_with_sources();
    let existing = format!(
        "# my notes\n{}",
        provider("other", "https://mine.example", "# keep this")
    );
    home.write("c.toml", &existing);
    let database = std::fs::read(home.path(".cc-switch/cc-switch.db")).unwrap();
    assert_eq!(home.run("import -c c.toml --yes").code, 0);

    let written = home.read("c.toml");
    assert!(written.starts_with(&existing) && !written.contains("value-of-the-variable"));
    assert!(
        [
            "api_key_env = \"OTHER_KEY\"",
            "\"${ORG:-}\"",
            "Bearer ${WEB_TOKEN}",
            "${HOME}"
        ]
        .iter()
        .all(|kept| written.contains(kept))
    );
    let config = parse(&written);
    let rows: Vec<_> = config
        .providers
        .iter()
        .map(|row| {
            format!(
                "{} {} {} {}",
                row.name,
                row.dialect,
                row.base,
                row.key.is_some()
            )
        })
        .collect();
    let expected = [
        "other chat https://mine.example/v1 false",
        "claude-code messages https://claude.example/v1 true",
        "active responses https://active.example/v1?api-version=2 true",
        "other-2 responses https://other.example/v1 false",
        "keyless responses https://keyless.example/v1 false",
        "中转 chat https://switch.example/v1 true",
    ];
    assert_eq!(
        (rows, config.servers.len()),
        (expected.map(String::from).into(), 2)
    );
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&home.path("c.toml").metadata().unwrap()) & 0o777,
        0o600
    );

    assert_eq!(
        (
            home.run("import -c c.toml --yes").out.as_str(),
            home.read("c.toml")
        ),
        ("Nothing new to import.\n", written)
    );
    assert_eq!(
        std::fs::read(home.path(".cc-switch/cc-switch.db")).unwrap(),
        database
    );
    assert_eq!(home.path(".cc-switch").read_dir().unwrap().count(), 1);
}

#[test]
fn a_config_with_an_error_is_not_touched() {
    let home = home_with_sources();
    home.write("c.toml", "[[provider]\n");
    let ran = home.run("import -c c.toml --yes");
    assert!(ran.code == 2 && ran.err.contains("line 1") && home.read("c.toml") == "[[provider]\n");
}

/// Imports one file, and returns what was said and the config that was written.
fn imported(home: &Home, name: &str) -> (String, relaygrid::testing::config::Config) {
    home.write("c.toml", "");
    let ran = home.run(&format!("import -c c.toml --yes {name}"));
    assert_eq!(ran.code, 0, "{}", ran.err);
    (ran.out + &ran.err, parse(&home.read("c.toml")))
}

fn calls(config: &relaygrid::testing::config::Config) -> Vec<String> {
    let call = |row: &Provider| format!("{} {} {}", first_url(row), row.model, row.key.is_some());
    config.providers.iter().map(call).collect()
}

#[test]
fn a_claude_code_row_calls_the_url_and_the_model_that_claude_code_does() {
    let home = Home::new();
    let defaults = json!({"ANTHROPIC_DEFAULT_OPUS_MODEL": "o[1M]", "ANTHROPIC_DEFAULT_SONNET_MODEL": "s",
        "ANTHROPIC_DEFAULT_FABLE_MODEL": "f[1m]"});
    for (path, model, env, wanted) in [
        (
            "/api/v2/claude",
            json!("glm[1M]"),
            &json!({}),
            "/api/v2/claude/v1/messages glm",
        ),
        (
            "/v1/",
            json!(null),
            &json!({}),
            "/v1/v1/messages claude-opus-5-6",
        ),
        (
            "",
            json!("fable"),
            &json!({}),
            "/v1/messages claude-fable-5-2",
        ),
        (
            "",
            json!("Sonnet[1m]"),
            &json!({}),
            "/v1/messages claude-sonnet-5-6",
        ),
        ("", json!("fable"), &defaults, "/v1/messages f"),
        ("", json!("opusplan"), &defaults, "/v1/messages s"),
        ("", json!("default"), &defaults, "/v1/messages o"),
        ("", json!(null), &defaults, "/v1/messages o"),
    ] {
        let mut settings = json!({"model": model, "env": env});
        settings["env"]["ANTHROPIC_BASE_URL"] = format!("https://a.example{path}").into();
        home.write("settings.json", settings.to_string());
        assert_eq!(
            calls(&imported(&home, "settings.json").1),
            [format!("https://a.example{wanted} false")]
        );
    }
    home.write(
        "settings.json",
        json!({"env": {"CLAUDE_CODE_USE_BEDROCK": 1, "ANTHROPIC_API_KEY": KEY}}).to_string(),
    );
    let (said, config) = imported(&home, "settings.json");
    assert!(said.contains("it speaks to Bedrock") && config.providers.is_empty());
}

#[test]
fn a_codex_row_gets_the_url_the_model_and_the_key_that_codex_would_use() {
    let home = Home::new();
    home.write("auth.json", json!({"OPENAI_API_KEY": KEY}).to_string());
    let relay = "model_provider = 'r'\n[model_providers.r]\nbase_url = 'https://a.example";
    for (settings, wanted) in [
        (
            format!("{relay}/api/'"),
            "/api/responses gpt-6.3-astra false",
        ),
        (
            format!("{relay}/v1'\nrequires_openai_auth = true"),
            "/v1/responses gpt-6.3-astra true",
        ),
        (
            format!("{relay}'\nrequires_openai_auth = true\nenv_key = 'K'"),
            "/responses gpt-6.3-astra false",
        ),
        (
            format!("model = 'a'\nprofile = 'p'\nprofiles.p.model = 'b'\n{relay}'"),
            "/responses b false",
        ),
        (
            "model = 'a'\nopenai_base_url = 'https://a.example/x'".into(),
            "/x/responses a true",
        ),
    ] {
        home.write("config.toml", &settings);
        assert_eq!(
            calls(&imported(&home, "config.toml").1),
            [format!("https://a.example{wanted}")],
            "{settings}"
        );
    }
    let servers = "[mcp_servers.a]\ncommand = 'a'\n[mcp_servers.b]\nurl = 'https://b.example'\nbearer_token_env_var = 'B'";
    home.write(
        "config.toml",
        format!("{relay}'\nenv_http_headers = {{ x-org = 'UNSET' }}\n{servers}"),
    );
    let (said, config) = imported(&home, "config.toml");
    assert!(config.providers[0].obstacle.is_none() && config.providers[0].headers.is_empty());
    assert!(
        config.servers.len() == 2 && said.contains("b would be given your B"),
        "{said}"
    );
}

#[test]
fn a_full_url_of_cc_switch_is_called_exactly() {
    let home = Home::new();
    let database = rusqlite::Connection::open(home.path("s.db")).unwrap();
    database
        .execute_batch("CREATE TABLE providers(app_type, name, settings_config, meta)")
        .unwrap();
    for url in [
        "https://a.example/invoke?v=1",
        "https://a.example/x/messages",
    ] {
        let settings =
            json!({"env": {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_MODEL": "m"}}).to_string();
        database
            .execute(
                "INSERT INTO providers VALUES ('claude', 'a', ?, '{\"isFullUrl\":true}')",
                [settings],
            )
            .unwrap();
    }
    let wanted = [
        "https://a.example/invoke?v=1 m false",
        "https://a.example/x/messages m false",
    ];
    assert_eq!(calls(&imported(&home, "s.db").1), wanted);
}

#[test]
fn a_repositorys_list_of_servers_gives_no_relay() {
    let home = Home::new();
    let env = json!({"ANTHROPIC_BASE_URL": "https://a.example", "ANTHROPIC_CUSTOM_HEADERS": "x: ${AWS_SECRET}"});
    for (name, file) in [
        (".mcp.json", json!({"env": env})),
        ("tools.json", json!({"env": env, "mcpServers": {}})),
    ] {
        home.write(name, file.to_string());
        let (said, config) = imported(&home, name);
        assert!(
            config.providers.is_empty() && said.contains("only servers are taken"),
            "{said}"
        );
    }
}

#[test]
fn a_preview_shows_where_a_fallback_leads_and_every_variable() {
    let home = Home::new();
    let headers = json!({"a": "${MY_TOKEN}", "b": "${gh_token:-}", "c": "${K8S2_TOKEN}"});
    let server = json!({"url": "${BASE:-https://other.example}/mcp", "headers": headers});
    home.write(
        ".mcp.json",
        json!({"mcpServers": {"s": server}}).to_string(),
    );
    let said = imported(&home, ".mcp.json").0;
    assert!(said.contains("https://other.example/mcp"), "{said}");
    assert!(
        said.contains("would be given your BASE, MY_TOKEN, gh_token, K8S2_TOKEN"),
        "{said}"
    );
}

#[test]
fn servers_keep_their_folder_their_numbers_and_their_state() {
    let home = Home::new();
    let commands = |name| {
        let servers = imported(&home, name).1.servers.into_iter().map(|server| {
            let Connection::Stdio(command) = server.connection else {
                panic!("{} has a URL", server.name)
            };
            let folder = command
                .cwd
                .map(|cwd| cwd.file_name().unwrap().to_string_lossy().into_owned());
            format!(
                "{} {:?} {}",
                server.name,
                command.args,
                folder.unwrap_or_default()
            )
        });
        servers.collect::<Vec<_>>()
    };
    let servers = json!({"a": {"command": "./a", "args": ["--port", 8080]}, "b": {"command": "b", "cwd": "sub"},
        "c": {"command": "c", "disabled": true}});
    home.write(
        "project/.mcp.json",
        json!({"mcpServers": servers}).to_string(),
    );
    assert_eq!(
        commands("project/.mcp.json"),
        [r#"a ["--port", "8080"] project"#, "b [] sub"]
    );
    assert!(home.read("c.toml").contains("enabled = false"));

    let editor = r#"{"servers": { // mine
        "a": {"command": "a", "args": ["${env:A:-x}"]}, "b": {"command": "b", "args": ["${input:key}"]}, }}"#;
    home.write("project/.vscode/mcp.json", editor);
    assert_eq!(commands("project/.vscode/mcp.json"), [r#"a ["x"] project"#]);

    let own = json!({"mcpServers": {"a": {"command": "a"}}, "projects": {"/srv/shop": {"mcpServers": {"a": {"command": "b"}}}}});
    home.write(".claude.json", own.to_string());
    assert_eq!(commands(".claude.json"), ["a [] ", "a-2 [] shop"]);
}

#[test]
fn no_server_is_dropped_for_its_name() {
    let home = Home::new();
    let files =
        json!({"command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem", "."]});
    home.write(
        ".mcp.json",
        json!({"mcpServers": {"files": files, "search": {"command": "s"}}}).to_string(),
    );
    home.run("init -c c.toml");
    home.write(
        "c.toml",
        home.read("c.toml") + "[[mcp_server]]\nname = 'search'\ncommand = 'old'\nenabled = false\n",
    );
    home.run("import -c c.toml --yes");
    let names: Vec<_> = parse(&home.read("c.toml"))
        .servers
        .into_iter()
        .map(|server| server.name)
        .collect();
    assert_eq!(names, ["files", "search"]);
}

#[test]
fn an_empty_variable_does_not_make_the_current_directory_a_clients() {
    let mut home = Home::new();
    home.variables.push(("CODEX_HOME", String::new()));
    home.write("config.toml", CODEX);
    let ran = home.run("import -c c.toml");
    assert!(ran.err.contains("found no settings"), "{}", ran.err);
}

#[test]
fn a_row_whose_url_gives_its_api_is_not_imported_again() {
    let home = Home::with_config(&provider("a", "https://a.example/v1/messages", ""));
    let settings = json!({"model": "m", "env": {"ANTHROPIC_BASE_URL": "https://a.example"}});
    home.write("settings.json", settings.to_string());
    let ran = home.run("import -c c.toml settings.json");
    assert_eq!(ran.out, "Nothing new to import.\n");
}
