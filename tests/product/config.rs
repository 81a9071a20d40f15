use std::path::Path;

use relaygrid::testing::config::{Config, EXAMPLE};
use relaygrid::testing::engine::first_url;
use relaygrid::testing::model::{Dialect, Fault};
use secrecy::ExposeSecret;

use crate::support::*;

fn error(config: &str) -> String {
    Config::parse(config, Path::new("p.toml"), &|_| None)
        .err()
        .unwrap()
        .to_string()
}

#[test]
fn the_example_parses_with_every_option_in_it_switched_on() {
    assert_eq!(parse(EXAMPLE).providers.len(), 2);
    let all = parse(&EXAMPLE.replace("enabled = false", "").replace("#   ", ""));
    assert_eq!(
        (
            all.providers.len(),
            all.servers.len(),
            all.providers[2].extra_body.len()
        ),
        (3, 2, 1)
    );
}

#[test]
fn every_form_of_base_url_reaches_the_endpoint() {
    for (written, dialect, endpoint) in [
        (
            "https://a.example",
            "chat",
            "https://a.example/v1/chat/completions",
        ),
        (
            "https://a.example/v1/",
            "OpenAI",
            "https://a.example/v1/chat/completions",
        ),
        (
            "a.example/api",
            "ANTHROPIC",
            "https://a.example/api/v1/messages",
        ),
        (
            "localhost:4000",
            "Responses",
            "http://localhost:4000/v1/responses",
        ),
        (
            "https://a.example/api/paas/v4",
            "chat",
            "https://a.example/api/paas/v4/chat/completions",
        ),
        (
            "https://a.example/v1beta/openai",
            "chat",
            "https://a.example/v1beta/openai/chat/completions",
        ),
        (
            "https://a.example/chat/completions",
            "chat",
            "https://a.example/chat/completions",
        ),
        (
            "https://a.example/v1/messages?beta=true",
            "chat",
            "https://a.example/v1/chat/completions",
        ),
        (
            "https://a.example/o/chat/completions?api-version=1",
            "chat",
            "https://a.example/o/chat/completions?api-version=1",
        ),
        (
            "https://a.example/vip",
            "gemini",
            "https://a.example/vip/v1beta/models/m:generateContent",
        ),
        (
            "https://a.example/v1/models/x:streamGenerateContent?alt=sse",
            "gemini",
            "https://a.example/v1/models/m:generateContent",
        ),
    ] {
        let config = parse(&provider("a", written, &format!("dialect = {dialect:?}")));
        assert_eq!(first_url(&config.providers[0]).as_str(), endpoint);
    }
    assert_eq!(
        parse(&provider("a", "https://a.example/v1/messages", "")).providers[0].dialect,
        Dialect::Messages
    );
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let typed = "\u{feff}[[provider]]\r\ntimeout\u{a0}= '9'\r\nname = \" 北京中转 \"\r\nbase_url = \" https://a.example/v1\\n\"\r\n\
        model = [\"a \", \"\u{200b}b\"]\r\ndialect = [\" Chat\", \"anthropic\"]\r\napi_key = \"\"\"\r\nBearer sk-1\r\n\"\"\"\r\n";
    let rows = parse(typed).providers;
    let summary: Vec<_> = rows
        .iter()
        .map(|row| format!("{} {} {}", row.name, row.model, row.dialect))
        .collect();
    assert_eq!(rows[0].timeout.as_secs(), 9);
    assert_eq!(
        summary,
        [
            "北京中转 a chat",
            "北京中转 a messages",
            "北京中转 b chat",
            "北京中转 b messages"
        ]
    );
    assert_eq!(
        (
            rows[0].key.as_ref().unwrap().expose_secret(),
            rows[0].base.as_str()
        ),
        ("sk-1", "https://a.example/v1")
    );
}

#[test]
fn errors_give_the_place_and_a_suggestion() {
    let with = |line| error(&provider("a", "https://a.example", line));
    assert_eq!(
        with("  api_kye = 'x'"),
        "p.toml, line 5, column 3: unknown field `api_kye`; did you mean `api_key`?"
    );
    assert_eq!(
        with("dialect = 'mesages'"),
        "p.toml, line 5, column 11: unknown dialect `mesages`; did you mean `messages`?"
    );
    assert_eq!(
        with("concurrency = 0"),
        "p.toml, line 5, column 15: this must be a whole number, at least 1"
    );
    assert_eq!(
        with("timeout = 'soon'"),
        "p.toml, line 5, column 11: this must be a number"
    );
    assert_eq!(
        with("enabled = 'no'"),
        "p.toml, line 5, column 11: invalid type: string, expected a boolean"
    );
    assert!(with("api_key = “x”").contains("typographic"));
    assert!(error("[provider]\nname = 'a'").contains("double brackets"));
    assert!(error("[[providers]]").contains("did you mean `provider`?"));
    assert!(
        error("[[provider]]\nmodel = 'm'")
            .ends_with("line 1, column 1: this [[provider]] has no `base_url`")
    );
    assert!(
        error("[defaults]\napi_key = 'x'").contains("line 2, column 11: [defaults] cannot hold")
    );
    assert!(
        error(&provider("a", "https://a.example", "").repeat(2))
            .contains("same name, model and dialect")
    );
}

#[test]
fn a_key_goes_over_plain_http_only_to_private_hosts() {
    let obstacle = |host: &str, more| {
        parse(&provider("a", &format!("http://{host}"), more))
            .providers
            .remove(0)
            .obstacle
            .map(|seen| seen.fault)
    };
    for host in [
        "localhost",
        "127.0.0.2",
        "[::1]",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.1.1",
        "100.64.0.1",
        "[fd00::1]",
        "nas",
        "nas.local",
    ] {
        assert_eq!(obstacle(host, "api_key = 'k'"), None, "{host}");
    }
    for host in [
        "a.example",
        "203.0.113.9",
        "172.32.0.1",
        "127.0.0.1.a.example",
        "[2001:db8::1]",
        "[::ffff:203.0.113.9]",
    ] {
        assert_eq!(
            obstacle(host, "api_key = 'k'"),
            Some(Fault::PlainHttp),
            "{host}"
        );
        assert_eq!(
            obstacle(host, "headers = { x-token = 'k' }"),
            Some(Fault::PlainHttp),
            "{host}"
        );
        assert_eq!(
            (
                obstacle(host, "api_key = 'k'\nallow_http = true"),
                obstacle(host, "")
            ),
            (None, None),
            "{host}"
        );
    }
}

#[test]
fn a_mistyped_scheme_is_refused_and_never_taken_for_a_private_host() {
    for start in [
        "https//",
        "http//",
        "https:/",
        "https:",
        "htps//",
        "https;//",
        "https/",
        "http://https://",
        "ttp/",
        "://",
        "https:443//",
        "api,acme/",
    ] {
        let message = error(&provider(
            "a",
            &format!("{start}a.example/v1"),
            "api_key = 'k'",
        ));
        assert!(
            message.contains("line 3") && message.contains("URL"),
            "{start}: {message}"
        );
    }
    for private in ["litellm/v1.0", "http://gateway//v1"] {
        assert_eq!(
            parse(&provider("a", private, "")).providers[0]
                .base
                .scheme(),
            "http"
        );
    }
    assert!(
        error(&provider("a", "a.example", "api_key = '$(cat key)'")).contains("no command is run")
    );
    assert!(error(&provider("a", "a.example", "proxy = 'http//a.example'")).contains("a proxy is"));
    let row = parse(&provider(
        "a",
        "http://a.example",
        "extra_body = { api_key = 'k-12345678' }",
    ))
    .providers
    .remove(0);
    assert_eq!(row.obstacle.unwrap().fault, Fault::PlainHttp);
}

#[test]
fn a_key_is_read_from_the_spellings_that_people_use() {
    let environment = |name: &str| (name == "MY_KEY").then(|| "bearer sk-1".to_owned());
    let row = |line: &str| {
        let config = provider("a", "a.example", line);
        Config::parse(&config, Path::new(""), &environment)
            .unwrap()
            .providers
            .remove(0)
    };
    for written in [
        "$MY_KEY",
        "${MY_KEY}",
        "%MY_KEY%",
        "$env:MY_KEY",
        "{env:MY_KEY}",
        "Bearer $MY_KEY",
    ] {
        let row = row(&format!("api_key = '{written}'"));
        assert_eq!(
            (row.key.unwrap().expose_secret(), row.key_env.as_deref()),
            ("sk-1", Some("MY_KEY"))
        );
    }
    for written in [
        "bearer sk-1",
        "BEARER  sk-1",
        "Authorization: Bearer sk-1",
        "x-api-key: sk-1",
        "\"sk-1\"",
    ] {
        assert_eq!(
            row(&format!("api_key = '{written}'"))
                .key
                .unwrap()
                .expose_secret(),
            "sk-1"
        );
    }
    assert_eq!(
        row("api_key = '$ecret1'").key.unwrap().expose_secret(),
        "$ecret1"
    );
    assert_eq!(
        row("api_key = '$OTHER_KEY'").obstacle.unwrap().detail,
        "OTHER_KEY is not set, or is empty."
    );
    assert_eq!(
        row("api_key = '$other_key'").obstacle.unwrap().fault,
        Fault::VariableUnset
    );
    let row = row(
        "headers = { a = '$MY_KEY', b = '${UNSET:-}' }\nextra_body = { k = ['${MY_KEY}', '${input}'] }",
    );
    assert_eq!(
        (row.headers.len(), row.headers[0].1.expose_secret()),
        (1, "bearer sk-1")
    );
    assert_eq!(
        row.extra_body["k"],
        serde_json::json!(["bearer sk-1", "${input}"])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unset_variable_stops_only_its_own_row() {
    let demo = demo();
    let config = provider("a", &demo.url("sound"), "api_key_env = 'NOT_SET'")
        + &provider("b", &demo.url("sound"), "");
    let run = run(&config, &["fragments"]).await;
    assert_eq!(
        run.cells().map(|cell| verdict(cell).1).collect::<Vec<_>>(),
        ["variable-unset", ""]
    );
    assert_eq!(demo.requests(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn defaults_headers_and_extra_body_reach_the_wire() {
    let mock = Mock::always(200, streamed_call(0, BEIJING));
    let own = "auth = 'API-KEY'\napi_key = 'k'\nheaders = { X-A = '${UNSET:-b}' }\nextra_body = { stream_options = { x = 1 } }";
    run(
        &format!(
            "[defaults]\nmax_tokens = 77\n{}",
            provider("a", &mock.url, own)
        ),
        &["fragments"],
    )
    .await;
    let seen = &mock.seen()[0];
    assert!(
        seen.head.contains("\napi-key: k\r")
            && seen.head.contains("x-a: b\r")
            && !seen.head.contains("authorization")
    );
    assert_eq!(
        (&seen.body["max_tokens"], &seen.body["stream_options"]),
        (
            &77.into(),
            &serde_json::json!({"include_usage": true, "x": 1})
        )
    );
}

#[test]
fn unset_variables_in_hosts_and_proxies_are_no_error_of_the_file() {
    let entries = [
        provider("", "${FIRST_URL}", ""),
        provider("", "https://${SECOND_HOST}/v1", ""),
        provider("", "https://a.example/?key=${A_KEY}", ""),
        provider("b", "b.example", "proxy = 'http://${PROXY_HOST}:8080'"),
    ];
    let rows = parse(&entries.concat()).providers;
    assert!(rows.iter().all(|row| row.obstacle.is_some()));
    let names: Vec<_> = rows.iter().map(|row| &row.name).collect();
    assert_eq!(names, ["FIRST_URL", "SECOND_HOST", "a.example", "b"]);
}
