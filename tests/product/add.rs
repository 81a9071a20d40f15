//! From a paste to rows: the list of models, the search for their APIs, and the config.

use serde_json::{Value, json};

use crate::support::*;

const KEY: &str = "sk-Zq8vK2mW9xT4bN7cR1yH6";

fn pairs(report: &Value) -> Vec<String> {
    let rows = report["providers"].as_array().unwrap().iter();
    let mut pairs: Vec<_> = rows
        .map(|row| format!("{} {}", row["model"], row["dialect"]).replace('"', ""))
        .collect();
    pairs.sort();
    pairs
}

const VENDORS_ROWS: [&str; 4] = [
    "claude-sonnet-5-6 chat",
    "claude-sonnet-5-6 messages",
    "gpt-6.2-sol responses",
    "qwen4-coder chat",
];

#[tokio::test(flavor = "multi_thread")]
async fn a_paste_becomes_one_block_whose_rows_alone_are_run() {
    let demo = demo();
    let old = Mock::always(500, "");
    let before = format!(
        "# mine\r\n{}",
        provider("old", &old.url, "# a note").replace('\n', "\r\n")
    );
    let before = before + &provider("", "${OLD_URL}", "").replace('\n', "\r\n");
    let mut home = Home::with_config(&before);
    home.variables.push(("OLD_URL", old.url.clone()));
    let paste = format!("地址：{}/v1，密钥：{KEY}", demo.url("vendor"));
    let ran = home.pipe("add -c c.toml --yes --name acme", &paste);
    assert_eq!(ran.code, 0, "{}", ran.err);
    assert!(!format!("{}{}", ran.out, ran.err).contains(&KEY[3..]));
    assert!(
        ran.err.contains("500 models") && ran.err.matches("forbid probing").count() == 1,
        "{}",
        ran.err
    );
    let after = home.read("c.toml");
    assert!(after.starts_with(&before) && after.matches("[[provider]]").count() == 3);
    assert!(old.seen().is_empty());
    assert_eq!(
        pairs(&home.run("report --format json").json()),
        VENDORS_ROWS
    );

    let again = home.pipe("add -c c.toml --yes --name acme", &paste);
    assert!(
        again.err.contains("has these rows already"),
        "{}",
        again.err
    );
    assert_eq!(home.read("c.toml"), after);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_url_with_no_model_finds_them_and_writes_no_config() {
    let demo = demo();
    let home = Home::new();
    let ran = home.run(&format!(
        "run --url {} --format json --no-save",
        demo.url("vendor")
    ));
    assert_eq!(pairs(&ran.json()), VENDORS_ROWS);
    assert_eq!(std::fs::read_dir(home.path("")).unwrap().count(), 0);
}

#[test]
fn nothing_is_sent_without_consent_or_with_a_choice_open() {
    let relay = Mock::always(200, "{}");
    let url = &relay.url;
    for (options, text, cause) in [
        ("", format!("{url} {KEY}"), "add --yes"),
        ("--yes", format!("{url} {url}/other {KEY}"), "several URLs"),
        ("--yes", format!("{url} {KEY} {KEY}2"), "several keys"),
        ("--yes", url.clone(), "no key"),
        ("--yes", KEY.into(), "no URL"),
        ("--yes", "a".repeat((256 << 10) + 1), "limit of 256 KiB"),
        ("--yes", format!("http://relay.example {KEY}"), "plain HTTP"),
    ] {
        let home = Home::new();
        let ran = home.pipe(&format!("add -c c.toml {options} -"), text);
        assert_eq!(ran.code, 2);
        assert!(
            ran.err.contains(cause) && !ran.err.contains(&KEY[3..]),
            "{}",
            ran.err
        );
        assert!(!home.path("c.toml").exists());
    }
    assert!(relay.seen().is_empty());
}

#[test]
fn a_variable_inside_a_pasted_key_is_not_read() {
    let relay = Mock::always(404, "");
    let mut home = Home::new();
    home.variables.push(("OTHER_KEY", "planted".into()));
    let text = format!("{} api_key=\"{KEY}${{OTHER_KEY}}\"", relay.url);
    let ran = home.pipe("add -c c.toml --yes --model m -", text);
    assert!(ran.err.contains("never read for a paste"), "{}", ran.err);
    assert!(relay.seen().is_empty());
}

#[test]
fn a_relay_that_serves_nothing_gets_at_most_twenty_tiny_requests() {
    let families = ["claude", "gpt", "gemini", "a", "b", "c", "d"];
    let list =
        json!({"data": families.map(|family| json!({"id": format!("{family}-1")}))}).to_string();
    for (status, refusal, most) in [
        (400, "Bad request", 20),
        (500, "Oops", 20),
        (401, "Invalid API key", 12),
    ] {
        let list = list.clone();
        let relay = Mock::new(move |seen, stream| match seen.head.starts_with("GET") {
            true => reply(stream, 200, "", &list),
            false => reply(
                stream,
                status,
                "",
                json!({"error": {"message": format!("{refusal} {KEY}")}}).to_string(),
            ),
        });
        let home = Home::new();
        let ran = home.run(&format!("add -c c.toml --yes {} {KEY}", relay.url));
        assert!(
            ran.err.contains("nothing was added") && !ran.err.contains(&KEY[3..]),
            "{}",
            ran.err
        );
        let seen = relay.seen();
        assert!(seen.len() <= most, "{status}: {}", seen.len());
        assert!(seen.iter().all(|request| request.bytes.len() < 400));
    }
}

#[test]
fn a_relay_with_one_api_gets_only_that_however_it_refuses_the_others() {
    let list = r#"{"data":[{"id":"claude-1"},{"id":"gpt-1"},{"id":"gemini-1"},{"id":"coder-1"}]}"#;
    for (status, refusal) in [
        (200, "<html><title>Home</title></html>"),
        (405, "<html>405 Not Allowed</html>"),
        (403, "Forbidden"),
        (200, r#"{"code":500,"msg":"404 NOT_FOUND","success":false}"#),
        (
            400,
            r#"{"error":{"message":"Unsupported parameter: 'input'."}}"#,
        ),
    ] {
        let relay = Mock::new(move |seen, stream| match &seen.head {
            head if head.starts_with("GET") => reply(stream, 200, "", list),
            head if head.contains("/chat/") => reply(
                stream,
                200,
                "",
                chunk(json!({"content": "OK"}), Some("stop")) + "data: [DONE]\n\n",
            ),
            _ => reply(stream, status, "", refusal),
        });
        let ran = Home::new().run(&format!("add -c c.toml --yes {} {KEY}", relay.url));
        assert!(ran.err.contains("Added 4 rows"), "{refusal}: {}", ran.err);
    }
}

#[test]
fn each_services_list_is_found_and_with_none_a_name_is_asked_for() {
    type Pages = &'static [(&'static str, &'static str)];
    let services: [(&str, Pages); 4] = [
        (
            "",
            &[
                (
                    "/v1beta/models ",
                    r#"{"models":[{"name":"models/old-1"}],"nextPageToken":"t"}"#,
                ),
                (
                    "/v1beta/models?pageToken=t&",
                    r#"{"models":[{"name":"models/old-2"}]}"#,
                ),
            ],
        ),
        (
            "",
            &[(
                "/api/tags ",
                r#"{"models":[{"name":"old-1"},{"name":"old-2"}]}"#,
            )],
        ),
        (
            "/anthropic",
            &[(
                "/v1/models ",
                r#"{"data":[{"id":"old-1"},{"id":"x/*"},{"id":"old-2"}]}"#,
            )],
        ),
        (
            "",
            &[("/v1/models ", r#"{"success":false,"message":"no group"}"#)],
        ),
    ];
    for (path, pages) in services {
        let relay = Mock::new(move |seen, stream| {
            let page = pages
                .iter()
                .find(|(path, _)| seen.head.starts_with(&format!("GET {path}")));
            page.map_or(reply_later(404, "Not Found"), |(_, page)| {
                reply_later(200, page)
            })(stream)
        });
        let ran = Home::new().run(&format!("add -c c.toml --yes {}{path} {KEY}", relay.url));
        let wanted = if pages[0].1.contains("success") {
            "name one with --model"
        } else {
            "old-2: not served"
        };
        assert!(ran.err.contains(wanted), "{}", ran.err);
    }
}

fn reply_later(
    status: u16,
    body: &'static str,
) -> impl Fn(&mut std::net::TcpStream) -> std::io::Result<()> {
    move |stream| reply(stream, status, "", body)
}

#[cfg(unix)]
mod dashboard {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    fn pasted(text: &str) -> String {
        format!("\x1b[200~{text}\x1b[201~")
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn an_empty_home_and_one_paste_give_passing_rows_and_a_copied_configuration_in_four_keys()
    {
        let demo = demo();
        let home = Home::new();
        let url = demo.url("vendor");
        let mut terminal = Terminal::open(&home, "--no-save");
        terminal.press("", "Paste what your vendor gave you");
        terminal.press(
            &pasted(&format!(
                "export ANTHROPIC_BASE_URL={url}\rexport ANTHROPIC_AUTH_TOKEN={KEY}"
            )),
            "Send the key to 127.0.0.1?",
        );
        assert_eq!(demo.requests(), 0);
        terminal.press("y", "lists 500 models");
        terminal.press_until("\r", |screen| screen.matches("works ").count() == 4);
        terminal.press("S", "Set up Claude Code");
        terminal.press("y", "clipboard");
        let raw = String::from_utf8_lossy(&terminal.raw);
        assert!(!raw.contains(&KEY[3..]));
        let copied = raw
            .split("\x1b]52;c;")
            .nth(1)
            .unwrap()
            .split(['\x1b', '\x07'])
            .next()
            .unwrap();
        let copied = String::from_utf8(BASE64_STANDARD.decode(copied).unwrap()).unwrap();
        assert!(
            copied.contains(&url)
                && copied.contains("ANTHROPIC_MODEL=claude-sonnet-5-6")
                && !copied.contains(KEY),
            "{copied}"
        );
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_url_and_its_key_may_come_apart_and_several_urls_are_asked_about() {
        let demo = demo();
        let home = Home::new();
        let mut terminal = Terminal::open(&home, "add");
        terminal.press("", "Paste what");
        terminal.press(
            &pasted(&format!("http://127.0.0.1:1/docs {}", demo.url("sound"))),
            "but no key",
        );
        terminal.press(&pasted(KEY), "Which URL?");
        terminal.press("\x1b[B\r", "/sound");
        terminal.press("", "Send the key");
        terminal.press("y", "[x] simulated-model");
        terminal.press("\r", "Added 4 rows");
    }

    #[test]
    fn piped_text_is_asked_about_on_the_terminal() {
        let home = Home::new();
        home.write(
            "s",
            format!("echo http://127.0.0.1:1 {KEY} | '{}' add", Home::BINARY),
        );
        let mut terminal = Terminal::open_program(&home, "sh", "s");
        terminal.press("", "Send the key to 127.0.0.1?");
        terminal.press("n", "Paste what");
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_model_that_is_not_found_offers_the_picker() {
        let demo = demo();
        let home = Home::with_config(&provider("acme", &demo.url("vendor"), "timeout = 7"));
        let mut terminal = Terminal::open(&home, "-c c.toml");
        terminal.press("", "Press p to pick");
        terminal.press("p", "lists 500 models");
        terminal.press("q4cod", "] qwen4-coder");
        terminal.press("", "search: q4cod");
        terminal.press("\r", "Added 1 row");
        terminal.press("", "MCP tools will work here");
        assert_eq!(home.read("c.toml").matches("timeout = 7").count(), 2);
    }
}
