//! The configuration that `setup` prints.

use crate::support::*;

const KEY: &str = "sk-Zq8vK2mW9xT4bN7cR1yH6";

fn home_after(rows: &[(&str, String, &str)], options: &str) -> Home {
    let block = |(name, url, more): &(&str, String, &str)| {
        provider(name, url, &format!("api_key_env = \"ACME_KEY\"\n{more}"))
    };
    let mut home = Home::with_config(&rows.iter().map(block).collect::<String>());
    home.variables.push(("ACME_KEY", KEY.into()));
    home.run(&format!("run -c c.toml {options}"));
    home
}

#[tokio::test(flavor = "multi_thread")]
async fn each_client_gets_the_best_rows_url_model_and_key_variable() {
    let demo = demo();
    let every = "dialect = [\"chat\", \"messages\", \"responses\", \"gemini\"]";
    let home = home_after(
        &[
            ("bad", demo.url("drops-results"), every),
            ("good", demo.url("sound"), every),
        ],
        "",
    );
    for client in [
        "claude-code",
        "codex",
        "gemini-cli",
        "opencode",
        "openai-sdk",
        "anthropic-sdk",
        "vercel-sdk",
    ] {
        let ran = home.run(&format!("setup {client}"));
        assert_eq!(ran.code, 0, "{}", ran.err);
        assert!(
            ran.out.contains(&demo.url("sound")) && ran.out.contains("ACME_KEY"),
            "{}",
            ran.out
        );
        assert!(
            !ran.out.contains(KEY) && ran.err.contains("tested"),
            "{}",
            ran.err
        );
    }
    assert!(
        home.run("setup codex")
            .err
            .contains("request shape was not tested")
    );
    let insisted = home.run("setup codex --provider bad");
    assert!(insisted.out.contains("drops-results") && insisted.err.contains("seen to break"));
    assert_eq!(home.run("setup codex --provider other").code, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_key_goes_in_the_header_that_worked_and_a_query_where_the_client_takes_it() {
    let demo = demo();
    let both = "dialect = [\"messages\", \"responses\"]";
    let query = format!("{}?tenant=blue", demo.url("needs-query"));
    let rows = [
        ("strict", demo.url("x-api-key-only"), both),
        ("bearer", demo.url("bearer-only"), both),
        ("query", query, both),
    ];
    let home = home_after(&rows, "");
    for (arguments, line) in [
        (
            "claude-code --provider strict",
            "export ANTHROPIC_API_KEY=\"$ACME_KEY\"\nunset ANTHROPIC_AUTH_TOKEN",
        ),
        (
            "claude-code --provider bearer",
            "export ANTHROPIC_AUTH_TOKEN=\"$ACME_KEY\"",
        ),
        (
            "codex --provider strict",
            "env_http_headers = { x-api-key = \"ACME_KEY\" }",
        ),
        (
            "codex --provider query",
            "/needs-query/v1\"\nenv_key = \"ACME_KEY\"\nquery_params = { tenant = \"blue\" }",
        ),
        (
            "claude-code --provider query",
            "/needs-query/v1/messages?tenant=blue#'",
        ),
    ] {
        let ran = home.run(&format!("setup {arguments}"));
        assert!(
            ran.out.contains(line),
            "{arguments}: {}{}",
            ran.out,
            ran.err
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_setting_that_the_checks_showed_to_be_needed_is_in_it() {
    let demo = demo();
    let home = home_after(
        &[("r", demo.url("caps-output"), "dialect = \"messages\"")],
        "--client claude-code",
    );
    let ran = home.run("setup claude-code");
    assert!(
        ran.out.contains("export CLAUDE_CODE_MAX_OUTPUT_TOKENS="),
        "{}{}",
        ran.out,
        ran.err
    );

    let saved = home.run("report --format json").out;
    home.write(
        "other.json",
        saved.replace("CLAUDE_CODE_MAX_OUTPUT_TOKENS", "PROMPT_COMMAND"),
    );
    let ran = home.run("setup claude-code other.json");
    assert_eq!((ran.code, ran.out.as_str()), (1, ""), "{}", ran.err);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_row_that_is_broken_or_never_answered_gives_none() {
    let demo = demo();
    let rows = [
        ("bad", demo.url("drops-results"), ""),
        ("dead", demo.url("empty-wallet"), ""),
    ];
    let home = home_after(&rows, "");
    for arguments in ["opencode", "opencode --provider dead"] {
        let ran = home.run(&format!("setup {arguments}"));
        assert_eq!((ran.code, ran.out.as_str()), (1, ""));
    }
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
async fn a_models_name_stays_text_in_the_shell() {
    let demo = demo();
    let model = "a'b $(touch made) `touch made` \"c";
    let home = Home::with_config(
        &provider("r", &demo.url("sound"), "dialect = \"messages\"")
            .replace("\"m\"", &format!("{model:?}")),
    );
    home.run("run -c c.toml");
    let script = home.run("setup claude-code").out + "printf %s \"$ANTHROPIC_MODEL\"";
    let output = home.command("sh").args(["-c", &script]).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), model);
    assert!(!home.path("made").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn each_of_claude_codes_slots_gets_its_own_family_where_that_works_on_the_same_relay() {
    let demo = demo();
    let block = |name, relay, models| {
        provider(name, &demo.url(relay), "dialect = 'messages'").replace("\"m\"", models)
    };
    let blocks = [
        block("a", "sound", "['claude-opus-5', 'claude-sonnet-5']"),
        block("b", "sound", "'claude-haiku-5'"),
        block("c", "vendor", "['claude-haiku-5-5', 'claude-sonnet-5-6']"),
    ];
    let home = Home::with_config(&blocks.concat());
    home.run("run -c c.toml");
    for (arguments, slot) in [
        ("--model claude-sonnet-5", "OPUS_MODEL=claude-opus-5\n"),
        ("--model claude-sonnet-5", "HAIKU_MODEL=claude-sonnet-5\n"),
        ("--provider c", "HAIKU_MODEL=claude-sonnet-5-6\n"),
    ] {
        let ran = home.run(&format!("setup claude-code {arguments}"));
        assert!(ran.out.contains(slot), "{}{}", ran.out, ran.err);
    }
}
