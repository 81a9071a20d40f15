//! The catalogue places families of wording, not only the messages that it was written from.

use relaygrid::testing::diagnose::{Class, catalogue, explain, is_catalogued};
use serde_json::json;

use crate::support::*;

fn assert_placed<'a>(cases: impl IntoIterator<Item = (&'a str, &'a str)>) {
    let wrong: Vec<_> = cases
        .into_iter()
        .map(|(text, code)| (text, code, explain(text, None).remove(0).code))
        .filter(|(_, wanted, found)| found.as_str() != *wanted)
        .map(|(text, wanted, found)| format!("{found} in place of {wanted}: {text}"))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_example_lands_on_its_own_entry() {
    assert_placed(catalogue().iter().flat_map(|(code, entry)| {
        let examples = entry.examples.iter();
        examples.map(|example| (example.as_str(), code.as_str()))
    }));
}

#[test]
fn a_code_is_explained_in_any_case() {
    assert_placed([
        ("Index-Collapsed", "index-collapsed"),
        ("About-Reply", "about-reply"),
    ]);
}

#[test]
fn what_names_no_cause_stays_unknown() {
    let texts = [
        "the frobnicator is askew",
        "API Error: 400 the frobnicator is askew",
        "Bad request",
        "Unexpected token 'u', \"undefined\" is not valid JSON",
        "请使用 gpt-5-codex",
        "The image of the frobnicator is askew",
        "mcp__docs__search is askew",
    ];
    assert_placed(texts.map(|text| (text, "error-unknown")));
}

#[test]
fn a_topic_needs_one_subject_with_a_complaint_beside_it() {
    assert_placed([
        ("the attachment is corrupt", "about-attachment"),
        ("See the attachment. The frob is corrupt", "error-unknown"),
        ("corrupt: https://acme.example/attachment", "error-unknown"),
        (
            "the attachment or the reasoning is corrupt",
            "error-unknown",
        ),
        (
            "the attachment in the last message is corrupt",
            "about-attachment",
        ),
    ]);
}

#[test]
fn a_topic_beats_a_wrapper_but_not_a_cause() {
    let found = explain("Provider returned error: the attachment is corrupt", None);
    let codes: Vec<_> = found.iter().map(|found| found.code.as_str()).collect();
    assert_eq!(codes, ["about-attachment", "upstream-error"]);
    assert_placed([
        ("rate limit: the attachment is corrupt", "rate-limited"),
        ("HTTP 500: frob is not a constructor", "upstream-error"),
        ("error loading model: bad magic", "about-inference-server"),
    ]);
}

#[test]
fn an_error_of_nothing_but_names_and_fillers_gives_no_reason() {
    assert_placed([
        (
            "Acme could not complete your request (id 7f-a1)",
            "client-reason-withheld",
        ),
        ("Acme 请求失败，请稍后重试", "client-reason-withheld"),
        (
            "HTTP 400: the Acme chat call failed, sorry",
            "request-refused",
        ),
        ("The request failed: frobnicator askew", "error-unknown"),
        ("请求失败：齿轮歪了", "error-unknown"),
    ]);
}

#[test]
fn a_topic_does_not_make_a_capture_of_a_text() {
    for text in [
        "the attachment is corrupt",
        "Acme could not complete your request",
    ] {
        assert!(!is_catalogued(text), "{text}");
    }
}

#[test]
fn a_status_is_read_from_the_text() {
    assert_placed([
        ("API Error: 402 no idea", "quota-exhausted"),
        ("Error code: 429 - {'error': 'no idea'}", "rate-limited"),
        ("HTTP 500: no idea", "upstream-error"),
        ("acme [401]: no idea", "key-invalid"),
        (
            "Request failed with status code 503",
            "upstream-unavailable",
        ),
        ("unexpected status 404, no idea", "url-wrong"),
        ("upstream_status: HTTP 413; no idea", "request-too-large"),
        ("403 status code (no body)", "access-denied"),
        ("Gave up after 3 attempts: 402 {no idea", "quota-exhausted"),
        ("API Error: 401 token askew", "key-invalid"),
        ("状态码：429", "rate-limited"),
        ("{\"error\": {\"code\": \"429\", \"mess", "rate-limited"),
    ]);
    let given = explain("API Error: 402 no idea", Some(401)).remove(0);
    assert_eq!(given.code.as_str(), "key-invalid");
}

#[test]
fn no_other_number_is_taken_for_a_status() {
    let texts = [
        "askew at line 1 column 429",
        "frobs[404] is askew",
        "error: 500 tokens are askew",
        "error 4290",
        "error 401.5",
        "askew on localhost:503",
        "request id 7f-429-a1",
        "exit code 401",
    ];
    assert_placed(texts.map(|text| (text, "error-unknown")));
}

#[test]
fn a_damaged_paste_still_lands() {
    assert_placed([
        (
            r#"{"error":{"message":"Provider returned error","metadata":{"raw":"{\"message\":\"Param Incorrect\",\"param\":\"messages[2].role is invalid"#,
            "history-malformed",
        ),
        (
            r#"{'error': {'message': 'Error code: 400 - {\'message\': \'roles must\\nalternate\'}'}}"#,
            "message-order-refused",
        ),
        (
            r#"{"message": "\\u4f59\\u989d\\u4e0d\\u8db3"#,
            "quota-exhausted",
        ),
        (
            "│ API Error: 400 prompt is │\n│ too long │",
            "context-exceeded",
        ),
        (
            "⎿ API Error: 400 prompt is to\n    o long",
            "context-exceeded",
        ),
    ]);
}

#[test]
fn a_cause_beats_its_wrapper_and_the_name_of_its_status() {
    let wrapped = |status: u16, raw: serde_json::Value| {
        let metadata = json!({"raw": raw.to_string()});
        json!({"error": {"message": "Provider returned error", "code": status, "metadata": metadata}})
            .to_string()
    };
    let in_param =
        json!({"message": "Param Incorrect", "param": "messages[1].content is required"});
    assert_placed([
        (&*wrapped(400, in_param), "history-malformed"),
        (&wrapped(429, json!({"message": "no idea"})), "rate-limited"),
        (
            &wrapped(404, json!({"message": "no idea"})),
            "upstream-error",
        ),
        (
            "429 Too Many Requests: 上游负载已饱和",
            "upstream-saturated",
        ),
        ("429 Too Many Requests: no idea", "rate-limited"),
        (
            r#"{"message": "格式转换错误", "type": "proxy_error"}"#,
            "conversion-failed",
        ),
    ]);
}

#[test]
fn what_is_meant_for_pastes_never_judges_a_reply() {
    let first_code = |message: &str| {
        let body = json!({"error": {"message": message}}).to_string();
        let found = Home::new()
            .pipe("inspect - --status 400 --format json", &body)
            .json();
        found["findings"][0]["code"].clone()
    };
    assert_eq!(first_code("spawn claude ENOENT"), "error-unknown");
    assert_eq!(first_code("Improperly formed request"), "error-unknown");
    assert_eq!(first_code("tool_calls must be askew"), "error-unknown");
    assert_eq!(first_code("the attachment is corrupt"), "error-unknown");
    assert_eq!(first_code("the chat call failed, sorry"), "error-unknown");
}

#[test]
fn only_an_error_about_the_request_is_investigated() {
    let entry = |text| &catalogue()[&explain(text, None)[0].code];
    for (text, class) in [
        ("this model does not support images", Class::Image),
        ("max_tokens: 9000 > 8192", Class::OutputLimit),
        ("prompt is too long", Class::Window),
        ("payload too large", Class::BodySize),
    ] {
        assert_eq!(entry(text).class, class);
        assert!(class.may_be_content());
    }
    let unserved = entry("HTTP 500: messages is not supported by openai");
    assert!(!unserved.transient && !unserved.class.may_be_content());
}

#[test]
fn a_request_that_no_minute_can_hold_is_not_waited_out() {
    let entry = |text: &str, status| &catalogue()[&explain(text, Some(status))[0].code];
    let body = |message| json!({"error": {"message": message, "code": "rate_limit_exceeded"}});
    let never = body(
        "Request too large for model `x` on tokens per minute (TPM): Limit 6000, Requested 25000",
    );
    for status in [413, 429] {
        let found = entry(&never.to_string(), status);
        assert_eq!((found.class, found.transient), (Class::Window, false));
    }
    let later =
        body("Limit reached on tokens per minute (TPM): Limit 6000, Used 5000, Requested 2000");
    assert_eq!(entry(&later.to_string(), 429).class, Class::RateLimit);
}

#[test]
fn thinking_that_must_be_passed_back_is_reasoning_state() {
    for text in [
        "The `content[].thinking` in the thinking mode must be passed back to the API.",
        "messages.1.content.0: thinking blocks must be passed back",
    ] {
        let code = &explain(text, Some(400))[0].code;
        assert_eq!(catalogue()[code].class, Class::ReasoningState);
    }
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
