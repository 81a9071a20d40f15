//! What is found in the texts that vendors give.

use base64::prelude::{BASE64_STANDARD, Engine};
use relaygrid::testing::config::{Key, Pasted};
use secrecy::ExposeSecret;

const KEY: &str = "sk-Zq8vK2mW9xT4bN7cR1yH6";

fn found(text: &str) -> (Vec<String>, Vec<String>) {
    let pasted = Pasted::read(text).unwrap();
    let key = |key: &Key| match key {
        Key::Written(key, _) => key.expose_secret().into(),
        other => other.to_string(),
    };
    let urls = pasted.urls.iter().map(|url| url.to_string());
    (urls.collect(), pasted.keys.iter().map(key).collect())
}

fn forms() -> Vec<String> {
    let config = BASE64_STANDARD.encode(
        r#"{"env":{"ANTHROPIC_BASE_URL":"https://a.example/api","ANTHROPIC_AUTH_TOKEN":"KEY"}}"#
            .replace("KEY\"", &format!("{KEY}\"")),
    );
    let forms = [
        "export ANTHROPIC_BASE_URL=\"https://a.example/api\"\nexport ANTHROPIC_AUTH_TOKEN='@'\nexport HTTPS_PROXY=http://127.0.0.1:7890",
        "set OPENAI_BASE_URL=https://a.example/api/v1\nset OPENAI_API_KEY=@",
        "setx OPENAI_BASE_URL \"https://a.example/api/v1\"\nsetx OPENAI_API_KEY \"@\"",
        "$env:GOOGLE_GEMINI_BASE_URL = \"https://a.example/api/\"; $env:GEMINI_API_KEY = \"@\"",
        r#"{"$schema": "https://json.schemastore.org/x.json", "env": {"ANTHROPIC_BASE_URL": "https:\/\/a.example\/api", "ANTHROPIC_API_KEY": "@", "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "128000"}, "apiKeyHelper": "rm -rf ~"}"#,
        "[model_providers.a]\nbase_url = \"https://a.example/api/v1\"\nenv_key = \"A_KEY\"\n[mcp_servers.m]\nurl = \"https://m.example/mcp\"\n\nauth.json:\n{\"OPENAI_API_KEY\": \"@\"}",
        r#"{"_type":"newapi_channel_conn","key":"@","url":"https://a.example/api"}"#,
        "ccswitch://v1/import?resource=provider&app=claude&name=A&homepage=https%3A%2F%2Fb.example&endpoint=https%3A%2F%2Fa.example%2Fapi&apiKey=@&configUrl=https://c.example&usageScript=aHR0cHM6Ly9kLmV4YW1wbGU",
        &format!("ccswitch://v1/import?resource=provider&app=claude&config={config}"),
        "curl https://a.example/api/v1/chat/completions \\\n  -H \"Authorization: Bearer @\" \\\n  -H \"HTTP-Referer: https://b.example\" -d '{\"model\": \"m-1\", \"max_tokens\": 100000}'",
        "curl \"https://a.example/api/v1beta/models/g-1:generateContent?key=@\"",
        "client = OpenAI(base_url=\"https://a.example/api/v1\", api_key=\"@\")",
        "Your URL is https://a.example/api (or https://a.example/api/v1), and the key is @. Order 8f3a9c2b7d1e4f60a5b8c9d0.",
        "接口地址：https://a.example/api，密钥：@。祝使用愉快！",
        "**Base URL**: `https://a.example/api`\n**API Key**: **@**",
        "https://a.example/api----@",
        "https://a.example/api#@～",
        "set ANTHROPIC_BASE_URL=https://a.example/api&& set ANTHROPIC_AUTH_TOKEN=@&& claude",
        "OPENAI_BASE_URL=https://a.example/api/v1\nOPENAI_API_KEY=@\nTAVILY_API_KEY=sk-8f3a9c2b7d1e4f60a5b8",
        r#"{"mcpServers": {"m": {"url": "https://m.example", "env": {"API_KEY": "8f3a9c2b7d1e4f60a5b8"}}}, "baseURL": "https://a.example/api", "apiKey": "@"}"#,
        r#"{"mcpServers": {}, "p": {"mcpServers": {"m": {"env": {"API_KEY": "8f3a9c2b7d1e4f60a5b8"}}}}, "baseURL": "https://a.example/api", "apiKey": "@"}"#,
        "api_key = \"@\"\nOpenAI(base_url=\"https://a.example/api/v1\", api_key=api_key)",
        "ccswitch://v1/import?name=我的中转&endpoint=https%3A%2F%2Fa.example%2Fapi&apiKey=@",
        "Base URL: a.example/api/v1\nKey: @",
    ];
    forms.iter().map(|form| form.replace('@', KEY)).collect()
}

#[test]
fn every_form_gives_the_same_relay_however_it_was_mangled() {
    let curly = |text: &str| {
        let mut quotes = ['“', '”'].into_iter().cycle();
        text.chars()
            .map(|c| if c == '"' { quotes.next().unwrap() } else { c })
            .collect()
    };
    let manglings: [&dyn Fn(&str) -> String; 6] = [
        &|text| text.into(),
        &|text| format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")),
        &curly,
        &|text| {
            text.replace(':', "：")
                .replace('=', "＝")
                .replace(',', "，")
                .replace(' ', "\u{3000}")
        },
        &|text| {
            format!(
                "Hi!\n{text}\n\nKeep this key: never share it. See config.toml, e.g. for the model."
            )
        },
        &|text| format!("{text}。请妥善保管（勿外传）"),
    ];
    for form in forms() {
        for mangle in manglings {
            let text = mangle(&form);
            let wanted = (vec!["https://a.example/api".into()], vec![KEY.into()]);
            assert_eq!(found(&text), wanted, "{text}");
        }
    }
}

#[test]
fn a_key_needs_no_prefix_and_a_url_keeps_what_its_client_would_call() {
    for (text, url, key) in [
        (
            "https://a.example 0123456789abcdef0123456789abcdef.AbCdEf",
            "https://a.example/",
            "0123456789abcdef0123456789abcdef.AbCdEf",
        ),
        (
            "BASE_URL=http://localhost:4000 API_KEY=hunter+two/==",
            "http://localhost:4000/",
            "hunter+two/==",
        ),
        (
            "http://localhost:11434 key=none",
            "http://localhost:11434/",
            "no key",
        ),
        (
            "ANTHROPIC_BASE_URL=https://a.example/v4/anthropic KEY=secret99",
            "https://a.example/v4/anthropic/v1",
            "secret99",
        ),
        (
            "https://a.example/api/v4/chat/completions token: secret99",
            "https://a.example/api/v4",
            "secret99",
        ),
        (
            "[model_providers.a]\nbase_url = \"https://a.example/openai\"\nquery_params = { api-version = \"2027\" }\nexperimental_bearer_token = \"secret99\"",
            "https://a.example/openai/responses?api-version=2027",
            "secret99",
        ),
    ] {
        assert_eq!(found(text), (vec![url.into()], vec![key.into()]), "{text}");
    }
}

#[test]
fn several_are_all_offered_and_what_is_missing_is_named() {
    let (urls, keys) = found(&format!(
        "Docs: https://docs.example\nBase URL: https://a.example\n{KEY}\n{KEY}2"
    ));
    assert_eq!(
        (urls, keys.len()),
        (
            vec!["https://a.example/".into(), "https://docs.example/".into()],
            2
        )
    );
    assert_eq!(
        found("接口地址：api.a.example\n教程：https://docs.example")
            .0
            .len(),
        2
    );
    let link =
        format!("ccswitch://v1/import?endpoint=https://a.example,https://b.example&apiKey={KEY}");
    assert_eq!(found(&link).0.len(), 2);
    for (text, lack) in [
        ("hello", "no URL, and no key"),
        (KEY, "no URL"),
        ("https://a.example", "no key"),
        (
            "https://a.example -H 'Authorization: Bearer $OPENAI_API_KEY'",
            "the variable OPENAI_API_KEY",
        ),
        ("https://a.example api_key=\"sk-xxxxxxxx\"", "placeholder"),
        ("https://a.example API_KEY=YOUR_API_KEY", "placeholder"),
        (
            "https://a.example OPENAI_API_KEY=\nGITHUB_TOKEN=ghp_8f3a9c2b7d1e4f60a5b8",
            "no key",
        ),
        (
            "https://a.example 订单号：20270104AB3dE5fG7hJ9kL1mN2 密钥：sk-or-v1-xxx",
            "placeholder",
        ),
        (
            "https://a.example sk-Zq8vK2mW9xT4…yH6a sk-ant-oat01-你的密钥",
            "placeholder",
        ),
        (
            "api_base: https://a.example\napi_key: os.environ/MY_KEY",
            "the variable MY_KEY",
        ),
        (
            "base_url='https://a.example', api_key=os.getenv('MY_KEY')",
            "no key",
        ),
        ("https://a.example 令牌：sk-Zq8v****yH6a", "placeholder"),
    ] {
        let said = Pasted::read(text).unwrap().lack().expect(text);
        assert!(said.contains(lack), "{text}: {said}");
    }
    assert!(Pasted::read(&"a".repeat(300_000)).is_err());
}

#[test]
fn urls_within_urls_are_followed_only_so_far() {
    let nested = "http://a/?u=".repeat(4_000);
    let mut secrets = relaygrid::testing::redact::Secrets::default();
    secrets.add_setting("", &format!("{nested}http://a/?key=secret99"));
    assert_eq!(secrets.iter().filter(|s| s.contains("secret99")).count(), 2);
}
