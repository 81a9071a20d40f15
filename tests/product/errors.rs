//! The catalogue places families of wording, not only the messages that it was written from.

use relaygrid::diagnose::explain;
use serde_json::json;

use crate::support::*;

#[test]
fn messages_land_in_their_family() {
    let cases = [
        (
            "messages.2: `tool_use` ids were found without `tool_result` blocks immediately after: toolu_1",
            "tool-result-missing",
        ),
        (
            "Every tool call must have a matching tool result",
            "tool-result-missing",
        ),
        ("工具调用 call_9 缺少对应的结果", "tool-result-missing"),
        (
            "unexpected `tool_use_id` found in `tool_result` blocks",
            "call-dropped-result-orphaned",
        ),
        (
            "tool_result block refers to an unknown tool_use id",
            "call-dropped-result-orphaned",
        ),
        (
            "Invalid parameter: 'tool_call_id' of 'call_7' not found in 'tool_calls' of previous message",
            "call-dropped-result-orphaned",
        ),
        (
            "Invalid schema for function 'x': 'y' is not valid",
            "schema-refused",
        ),
        (
            "json.decoder.JSONDecodeError: Expecting ',' delimiter: line 1 column 19",
            "client-broken-arguments",
        ),
        (
            "Extra data: line 1 column 20 (char 19)",
            "client-extra-data",
        ),
        ("Your API key expired on 2026-12-01", "key-invalid"),
        ("This token has been revoked", "key-invalid"),
        ("该令牌已过期", "key-invalid"),
        (
            "Your credit balance is too low to access the API",
            "quota-exhausted",
        ),
        ("You have used up your monthly allowance", "quota-exhausted"),
        ("账户余额不足，请充值", "quota-exhausted"),
        (
            "Budget has been exceeded! Current cost: 10",
            "quota-exhausted",
        ),
        ("请求过于频繁，请稍后再试", "rate-limited"),
        (
            "This key may only be used with the Codex CLI",
            "client-restricted",
        ),
        ("本站仅支持 Claude Code 客户端", "client-restricted"),
        (
            "The model `x` does not exist or you do not have access to it",
            "model-unknown",
        ),
        ("getaddrinfo ENOTFOUND api.acme.example", "dns-failed"),
        ("SSL: CERTIFICATE_VERIFY_FAILED", "tls-failed"),
        (
            "<!DOCTYPE html><title>Attention Required! | Cloudflare</title>",
            "firewall-blocked",
        ),
        (
            "Invalid 'tools': array too long. Expected an array with maximum length 128",
            "too-many-tools",
        ),
        (
            "Unexpected token 'u', \"undefined\" is not valid JSON",
            "error-unknown",
        ),
        (
            "Streaming with tools is not supported",
            "tools-unsupported-in-streams",
        ),
        (
            "'parallel_tool_calls' is not supported with this model",
            "parallel-flag-unsupported",
        ),
        (
            "Model claude-sonnet-5-6-thinking is not supported",
            "model-unknown",
        ),
        ("请使用 gpt-5-codex", "error-unknown"),
        (
            "The model is not available right now, it is overloaded",
            "upstream-unavailable",
        ),
        ("模型服务暂时不可用", "upstream-unavailable"),
        (
            "Invalid API key. Check your key and billing details",
            "key-invalid",
        ),
        (
            "Account temporarily blocked due to too many requests",
            "rate-limited",
        ),
        (
            "Your request was blocked by our content policy",
            "content-moderated",
        ),
        ("Invalid tool parameters", "client-arguments-lost"),
        ("the frobnicator is askew", "error-unknown"),
        ("Index-Collapsed", "index-collapsed"),
    ];
    let wrong: Vec<_> = cases
        .iter()
        .map(|(text, code)| (text, code, explain(text, None).remove(0).code))
        .filter(|case| case.2.as_str() != *case.1)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn text_outweighs_status_and_nested_errors_are_unwrapped() {
    let inner = json!({"error": {"message": "unexpected `tool_use_id` found"}}).to_string();
    let outer =
        json!({"error": {"message": "Provider returned error", "metadata": {"raw": inner}}})
            .to_string();
    let found = explain(&format!("API Error: 502 {outer}"), Some(502)).remove(0);
    assert_eq!(found.code.as_str(), "call-dropped-result-orphaned");
    assert!(
        found
            .message
            .ends_with("Provider returned error · unexpected `tool_use_id` found")
    );
    assert_eq!(
        explain("no idea", Some(402))[0].code.as_str(),
        "quota-exhausted"
    );
    assert_eq!(
        explain("<html><title>Oops</title>", Some(404))[0]
            .code
            .as_str(),
        "url-wrong"
    );
}

#[test]
fn the_command_reads_standard_input_and_quotes_what_it_cannot_place() {
    let found = Home::new()
        .pipe("explain - --format json", "the frobnicator is askew\n")
        .json();
    assert_eq!(
        (
            &found["findings"][0]["blame"],
            &found["findings"][0]["message"]
        ),
        (&"unknown".into(), &"the frobnicator is askew".into())
    );
    assert!(
        Home::new()
            .run("explain invalid x-api-key")
            .out
            .contains("Remedy       Copy the key again")
    );
}
