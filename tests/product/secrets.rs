//! A planted secret appears in nothing that leaves the engine.

use relaygrid::testing::mcp;
use relaygrid::testing::model::Run;
use relaygrid::testing::redact::Redactor;
use relaygrid::testing::report::{Format, render};
use serde_json::json;

use crate::support::*;

const KEY: &str = "Zq8/vK2mW9xT4bN7cR1yH6pL3dF5gJ0s";

pub fn everything(run: &Run) -> String {
    let reports = [Format::Table, Format::Markdown, Format::Json, Format::Junit]
        .map(|format| render(run, format));
    let cells = (0..run.rows.len()).flat_map(|row| {
        (0..run.checks.len()).filter_map(move |column| bug_report(run, row, column))
    });
    reports.into_iter().chain(cells).collect()
}

pub fn assert_hidden(secret: &str, text: &str) {
    for piece in secret
        .as_bytes()
        .windows(12)
        .map(|piece| str::from_utf8(piece).unwrap())
    {
        assert!(!text.contains(piece), "{piece} in {text}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_echoed_key_is_masked_in_every_spelling() {
    let escaped = KEY.replace('/', "\\/").replace('x', "\\u0078");
    let mocks = [
        Mock::new(|seen, stream| {
            reply(
                stream,
                401,
                &format!("x-echo: {KEY}\r\n"),
                json!({"error": seen.head}).to_string(),
            )
        }),
        Mock::always(
            400,
            format!(
                r#"{{"error":{{"message":"no: {escaped}, nor {}"}}}}"#,
                &KEY[5..25]
            ),
        ),
        Mock::always(200, streamed_call(0, &format!("{{\"city\": \"{KEY}"))),
        Mock::new(|_, stream| {
            reply(
                stream,
                302,
                &format!("location: /login?key={}\r\n", KEY.replace('/', "%2F")),
                "",
            )
        }),
    ];
    let config: String = mocks
        .iter()
        .map(|mock| provider(&mock.url, &mock.url, &format!("api_key = {KEY:?}")))
        .collect();
    let text = everything(&run(&config, CORE).await);
    assert!(mocks[0].seen()[0].head.contains(KEY));
    assert_hidden(KEY, &text);
    assert_hidden(&escaped, &text);
    assert!(text.contains("Bearer ****"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_split_over_events_cannot_be_put_together_again() {
    let pieces = KEY
        .as_bytes()
        .chunks(4)
        .map(|piece| chunk(json!({"content": str::from_utf8(piece).unwrap()}), None));
    let mock = Mock::always(
        200,
        pieces
            .chain([chunk(json!({}), Some("stop"))])
            .collect::<String>(),
    );
    let run = run(
        &provider("a", &mock.url, &format!("api_key = {KEY:?}")),
        &["fragments"],
    )
    .await;
    let chunks = &run.rows[0].cells[0].attempts[0].exchanges[0].chunks;
    assert_eq!(
        chunks
            .iter()
            .filter(|chunk| chunk.text.contains(r#""content":"****""#))
            .count(),
        8
    );
    assert_hidden(KEY, &everything(&run));
}

#[tokio::test(flavor = "multi_thread")]
async fn headers_and_url_credentials_are_secrets_but_placeholders_are_not() {
    let secrets = [
        "header-Value-918273645",
        "urlPassword5647382910",
        "queryValue0192837465",
    ];
    let mock = Mock::new(|seen, stream| {
        reply(
            stream,
            400,
            "",
            format!("ollama says {} urlPassword5647382910", seen.head),
        )
    });
    let url = mock.url.replace("//", &format!("//me:{}@", secrets[1]))
        + &format!("/v1?key={}", secrets[2]);
    let more = format!(
        "api_key = \"ollama\"\nheaders = {{ x-team = {:?}, x-portkey-provider = \"anthropic\" }}",
        secrets[0]
    );
    let text = everything(&run(&provider("a", &url, &more), CORE).await);
    secrets
        .iter()
        .for_each(|secret| assert_hidden(secret, &text));
    assert!(
        text.contains("ollama says")
            && text.contains("x-portkey-provider: anthropic")
            && text.contains("\"$X_TEAM\"")
    );
}

#[test]
fn config_errors_never_quote_a_key() {
    let key = "sk-Zq8vK2mW9xT4bN7cR1yH6";
    let lines = [
        "api_key = KEY",
        "api_key = \"KEY",
        "timeout = \"KEY\"",
        "api_key_env = \"KEY\"",
        "KEY = 1",
        "dialect = \"KEY\"",
        "headers = \"KEY\"",
        "auth = \"KEY\"",
        "api_key = [\"KEY\"]",
    ];
    for line in lines {
        let ran = Home::with_config(&provider(
            "a",
            "http://127.0.0.1:9",
            &line.replace("KEY", key),
        ))
        .run("run -c c.toml --dry-run");
        assert_eq!(ran.code, 2, "{line}");
        assert!(ran.err.contains("line 5, column"), "{}", ran.err);
        assert_hidden(key, &ran.err);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_at_any_depth_of_extra_body_are_sent_and_never_shown() {
    let secrets = [
        "fallbackSecretValue",
        "openai-0192837465",
        "Zq8vK2mW9xT4bN7cR1yH6",
        "urlPassword5647",
    ];
    let more = format!(
        "extra_body = {{ fallbacks = [{{ model = 'gpt-6.2-sol', api_key = {:?} }}], api_keys = {{ openai = {:?} }}, \
         a = [[{:?}]], hook = 'https://me:{}@a.example' }}\nheaders = {{ Content-Type = 'application/json' }}",
        secrets[0], secrets[1], secrets[2], secrets[3]
    );
    let mock = Mock::always(200, streamed_call(0, "{"));
    let text = everything(&run(&provider("a", &mock.url, &more), &["fragments"]).await);
    for secret in secrets {
        assert!(mock.seen()[0].body.to_string().contains(secret));
        assert_hidden(secret, &text);
    }
    assert!(
        text.contains("gpt-6.2-sol") && text.contains("-H 'content-type: application/json'"),
        "{text}"
    );
}

#[test]
fn a_key_in_extra_body_is_known_in_every_arrangement() {
    for body in [
        r#"conn = "Server=x;Password=SECRET;""#,
        r#"h = ["Authorization: Bearer SECRET"]"#,
        r#"h = [{ name = "x-api-key", value = "SECRET" }]"#,
        r#"h = [["x-api-key", "SECRET"]]"#,
        r#"j = '[{"api_key": "SECRET"}]'"#,
        r#"api_key = "/SECRET""#,
        r#"max_accesskey = "SECRET""#,
        r#"u = "redis://me:SECRET@a:1,b:2""#,
    ] {
        let config = parse(&provider(
            "a",
            "a.example",
            &format!(
                "extra_body = {{ {} }}",
                body.replace("SECRET", "plainwords")
            ),
        ));
        let sent = json!(config.providers[0].extra_body).to_string();
        assert!(
            !Redactor::new(config.secrets)
                .text(&sent)
                .contains("plainwords"),
            "{body}"
        );
    }
}

#[test]
fn a_key_typed_where_a_variable_belongs_is_not_repeated() {
    for key in [
        "qwertyuiopasdfghjklzx",
        "sk_live_abcdEFGHijkl",
        "QWERTYUIOPASDFGHJKLZX",
    ] {
        for line in [
            "api_key_env = 'KEY'",
            "api_key = '${KEY}'",
            "headers = { a = '${KEY}' }",
        ] {
            let home = Home::with_config(&provider(
                "a",
                "http://127.0.0.1:9",
                &line.replace("KEY", key),
            ));
            for options in ["--dry-run", "--format json", "--format markdown"] {
                let ran = home.run(&format!("run -c c.toml {options}"));
                assert!(ran.out.contains("Its name is withheld"), "{}", ran.out);
                assert_hidden(key, &(ran.out + &ran.err));
            }
        }
        let ran = Home::new().run(&format!(
            "run --url localhost:9 --model m --key-env {key} --format json"
        ));
        assert_hidden(key, &(ran.out + &ran.err));
    }
}

#[cfg(unix)]
#[test]
fn of_a_servers_arguments_only_the_harmless_are_shown_though_it_prints_them_all() {
    let arguments = [
        r#"{"githubPat": "firstsecretword"}"#,
        "Server=db;Password=secondsecretword;",
        "mongodb://me:thirdsecretword@a:1,b:2/db",
        "fourthsecretword",
        "--token=fifthsecretword",
        "-psixthsecretword",
        "https://a.example/s/seventhsecretword/mcp?u=eighthsecretword",
    ];
    let home = Home::new();
    home.write("s.sh", "echo \"$@\" $OWN >&2; exit 1");
    let args = [&["./s.sh", "--verbose"], &arguments[..]].concat();
    let server = json!({"command": "sh", "args": args, "env": {"OWN": "ninthsecretword"}});
    home.write(
        ".mcp.json",
        json!({"mcpServers": {"s": server}}).to_string(),
    );
    for command in [
        "import --yes",
        "run --mcp --dry-run",
        "run --mcp --format json",
        "run --mcp --format markdown",
    ] {
        let ran = home.run(&format!("{command} -c c.toml"));
        let text = ran.out + &ran.err;
        assert!(
            text.contains("sh ./s.sh --verbose … … … … --token=… … https://a.example/…/…/mcp?…"),
            "{text}"
        );
        assert!(!text.contains("secretword"), "{text}");
    }
}

#[test]
fn an_outline_names_the_package_and_the_programs_of_a_script() {
    let names = format!("npx files {}word", "A=".repeat(20_000));
    let shells = "sh -c ".repeat(20_000) + "word";
    for (line, outline) in [
        (names.as_str(), "npx files A=A=A=A=…"),
        (shells.as_str(), "sh -c sh -c sh -c sh -c sh -c …"),
        ("npx -y @acme/files@1.2 word", "npx -y @acme/files@1.2 …"),
        (
            "npx -y @modelcontextprotocol/server-filesystem .",
            "npx -y @modelcontextprotocol/server-filesystem .",
        ),
        ("docker run -u admin:word image", "docker run -u … image"),
        ("npx -y -t word files", "npx -y -t … files"),
        ("npx me:word@git.example:a/b", "npx …"),
        ("npx --token word files", "npx --token … files"),
        (
            "uvx --from acme==2 serve word",
            "uvx --from acme==2 serve …",
        ),
        (
            "python3 -m acme.server --key word",
            "python3 -m acme.server --key …",
        ),
        (
            "docker run -i --rm -e TOKEN=word ghcr.io/acme/mcp:1 word",
            "docker run -i --rm -e TOKEN=… ghcr.io/acme/mcp:1 …",
        ),
        ("cmd /c npx -y files word", "cmd /c npx -y files …"),
        (
            "bash -c 'A=word npx files; node https://a.example/x | sh'",
            "bash -c A=… npx files; node https://a.example/… | sh",
        ),
    ] {
        let words = shlex::split(line).unwrap();
        let config = format!(
            "[[mcp_server]]\nname = 's'\ncommand = {:?}\nargs = {:?}",
            words[0],
            &words[1..]
        );
        let config = parse(&config);
        let shown = mcp::target(
            &config.servers[0],
            mcp::Detail::Outline,
            &Redactor::new(config.secrets),
        );
        assert_eq!(shown, outline);
    }
}
