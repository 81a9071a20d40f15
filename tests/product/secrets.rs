//! A planted secret appears in nothing that leaves the engine.

use relaygrid::model::Run;
use relaygrid::report::{Format, bug, render};
use serde_json::json;

use crate::support::*;

const KEY: &str = "Zq8/vK2mW9xT4bN7cR1yH6pL3dF5gJ0s";

pub fn everything(run: &Run) -> String {
    let reports =
        [Format::Table, Format::Markdown, Format::Json, Format::Junit].map(|format| render(run, format));
    let cells = run
        .rows
        .iter()
        .flat_map(|row| row.cells.iter().map(move |cell| bug::render(row, cell, &cell.attempts[0])));
    reports.into_iter().chain(cells).collect()
}

pub fn assert_hidden(secret: &str, text: &str) {
    for piece in secret.as_bytes().windows(12).map(|piece| str::from_utf8(piece).unwrap()) {
        assert!(!text.contains(piece), "{piece} in {text}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_echoed_key_is_masked_in_every_spelling() {
    let escaped = KEY.replace('/', "\\/").replace('x', "\\u0078");
    let mocks = [
        Mock::new(|seen, stream| {
            reply(stream, 401, &format!("x-echo: {KEY}\r\n"), json!({"error": seen.head}).to_string())
        }),
        Mock::always(400, format!(r#"{{"error":{{"message":"no: {escaped}, nor {}"}}}}"#, &KEY[5..25])),
        Mock::always(200, streamed_call(0, &format!("{{\"city\": \"{KEY}"))),
        Mock::new(|_, stream| {
            reply(stream, 302, &format!("location: /login?key={}\r\n", KEY.replace('/', "%2F")), "")
        }),
    ];
    let config: String =
        mocks.iter().map(|mock| provider(&mock.url, &mock.url, &format!("api_key = {KEY:?}"))).collect();
    let text = everything(&run(&config, CORE).await);
    assert!(mocks[0].seen()[0].head.contains(KEY));
    assert_hidden(KEY, &text);
    assert_hidden(&escaped, &text);
    assert!(text.contains("Bearer ****"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_split_over_events_cannot_be_put_together_again() {
    let pieces =
        KEY.as_bytes().chunks(4).map(|piece| chunk(json!({"content": str::from_utf8(piece).unwrap()}), None));
    let mock = Mock::always(200, pieces.chain([chunk(json!({}), Some("stop"))]).collect::<String>());
    let run = run(&provider("a", &mock.url, &format!("api_key = {KEY:?}")), &["fragments"]).await;
    let chunks = &run.rows[0].cells[0].attempts[0].exchanges[0].chunks;
    assert_eq!(chunks.iter().filter(|chunk| chunk.text.contains(r#""content":"****""#)).count(), 8);
    assert_hidden(KEY, &everything(&run));
}

#[tokio::test(flavor = "multi_thread")]
async fn headers_and_url_credentials_are_secrets_but_placeholders_are_not() {
    let secrets = ["header-Value-918273645", "urlPassword5647382910", "queryValue0192837465"];
    let mock = Mock::new(|seen, stream| {
        reply(stream, 400, "", format!("ollama says {} urlPassword5647382910", seen.head))
    });
    let url = mock.url.replace("//", &format!("//me:{}@", secrets[1])) + &format!("/v1?key={}", secrets[2]);
    let more = format!(
        "api_key = \"ollama\"\nheaders = {{ x-team = {:?}, x-portkey-provider = \"anthropic\" }}",
        secrets[0]
    );
    let text = everything(&run(&provider("a", &url, &more), CORE).await);
    secrets.iter().for_each(|secret| assert_hidden(secret, &text));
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
        let ran = Home::with_config(&provider("a", "http://127.0.0.1:9", &line.replace("KEY", key)))
            .run("run -c c.toml --dry-run");
        assert_eq!(ran.code, 2, "{line}");
        assert!(ran.err.contains("line 5, column"), "{}", ran.err);
        assert_hidden(key, &ran.err);
    }
}
