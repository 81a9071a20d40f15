//! Wire faults that no simulated relay has, and the forms that captures come in.

use relaygrid::testing::model::RequestFacts;
use relaygrid::testing::model::Status::{self, Fail, Inconclusive, Pass, Warn};
use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn expect(body: impl Into<Vec<u8>>, status: Status, code: &str) {
    assert_judged(body.into(), &RequestFacts::default(), status, code);
}

fn chat(calls: &[Value]) -> String {
    let chunks = calls
        .iter()
        .map(|call| chunk(json!({"role": "assistant", "tool_calls": [call]}), None));
    chunks
        .chain([chunk(json!({}), Some("tool_calls"))])
        .collect()
}

fn events(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| {
            format!(
                "event: {}\ndata: {event}\n\n",
                event["type"].as_str().unwrap()
            )
        })
        .collect()
}

#[test]
fn chat_streams() {
    let open = |index: u8, id: &str, arguments: &str| json!({"index": index, "id": id, "type": "function", "function": {"name": "f", "arguments": arguments}});
    let more = |index: u8, arguments: &str| json!({"index": index, "id": "", "function": {"name": null, "arguments": arguments}});
    expect(
        chat(&[
            open(0, "a", "{"),
            open(1, "b", "{"),
            more(0, "}"),
            more(1, "}"),
        ]),
        Pass,
        "",
    );
    expect(
        chat(&[open(0, "a", "{}"), open(0, "b", "{}")]),
        Fail,
        "index-collapsed",
    );
    expect(
        chat(&[open(0, "a", "{\"a\":1}"), more(0, "{\"a\":2}")]),
        Fail,
        "calls-merged",
    );
    expect(
        chat(&[open(0, "a", "{"), open(0, "b", "}")]),
        Warn,
        "call-id-changes",
    );
    expect(
        chat(&[
            open(0, "a", "{"),
            json!({"index": 0, "id": "a", "function": {"arguments": "}"}}),
        ]),
        Warn,
        "call-id-repeated",
    );
    expect(
        chat(&[
            open(0, "a", "{"),
            json!({"index": 0, "type": null, "function": {"arguments": "}"}}),
        ]),
        Warn,
        "call-type-blanked",
    );
    expect(
        chat(&[json!({"id": "a", "function": {"name": "f", "arguments": "{}"}})]),
        Warn,
        "index-missing",
    );
    expect(
        chat(&[
            json!({"index": 0, "id": "a", "type": "function", "function": {"name": "f", "arguments": {}}}),
        ]),
        Fail,
        "arguments-wrong-type",
    );
    expect(chat(&[open(0, "a", "")]), Pass, "zero-arg-empty-string");
    expect(chat(&[open(0, "a", "null")]), Warn, "args-null");
    expect(
        chat(&[open(0, "a", "{\"a")]).replace("n\":\"tool_calls", "n\":\"length"),
        Inconclusive,
        "token-limit",
    );
    expect(
        chat(&[open(0, "a", "{}")]).replace("n\":\"tool_calls", "n\":\"STOP"),
        Warn,
        "finish-reason-unmapped",
    );
    expect(
        chunk(json!({}), Some("stop")) + &chat(&[open(0, "a", "{}")]),
        Warn,
        "finish-reason-early",
    );
    expect(
        format!(
            "data: {{\"type\":\"ping\"}}\n\n{}",
            chat(&[open(0, "a", "{}")])
        ),
        Warn,
        "event-type-unknown",
    );
    expect(
        format!("data: : PROCESSING\n\n{}", chat(&[open(0, "a", "{}")])),
        Fail,
        "keepalive-as-data",
    );
    expect(
        format!("id: 1\n{}: ping\n\n", chat(&[open(0, "a", "{}")])),
        Warn,
        "sse-comment-with-id",
    );
    expect(chat(&[open(0, "a", "{}")]).trim_end(), Pass, "");
    expect(chat(&[]), Fail, "calls-dropped-from-reply");
}

#[test]
fn a_chat_turn_is_replayed_with_its_reasoning_state_once() {
    let block = |thinking: &str, signature: &str| json!({"thinking_blocks": [{"type": "thinking", "thinking": thinking, "signature": signature}]});
    let signed = json!({"index": 0, "id": "a", "function": {"name": "f", "arguments": ""}, "extra_content": {"google": {"thought_signature": "s"}}});
    for closing in ["", "Let me see."] {
        let deltas = [
            block("Let me ", ""),
            block("see.", ""),
            block(closing, "sig"),
            json!({"reasoning_content": "", "tool_calls": [signed]}),
        ];
        let body = deltas.map(|delta| chunk(delta, None)).concat();
        let turn = relaygrid::testing::dialect::stream(
            relaygrid::testing::model::Dialect::Chat,
            body.as_bytes(),
        )
        .replay
        .remove(0);
        assert_eq!(
            turn["thinking_blocks"],
            block("Let me see.", "sig")["thinking_blocks"]
        );
        assert_eq!(
            (
                &turn["reasoning_content"],
                &turn["tool_calls"][0]["extra_content"]
            ),
            (&json!(""), &signed["extra_content"])
        );
        assert_eq!(turn["tool_calls"][0]["function"]["arguments"], "{}");
    }
}

#[test]
fn whole_replies() {
    let message = |message: Value| {
        json!({"choices": [{"message": message, "finish_reason": "stop"}]}).to_string()
    };
    expect(
        message(json!({"function_call": {"name": "f", "arguments": "{}"}})),
        Fail,
        "legacy-function-call",
    );
    expect(
        message(json!({"content": "<minimax:tool_call><invoke name=\"f\"></invoke>"})),
        Fail,
        "call-leaked-as-text",
    );
    expect(
        message(json!({"content": "<tool_call>{\"name\": oops"})),
        Fail,
        "call-written-as-text",
    );
    expect(
        message(json!({"content": "Qwen wraps calls in <tool_call> tags."})),
        Pass,
        "",
    );
    expect(
        message(json!({"content": "Llama writes <function=weather> first."})),
        Pass,
        "",
    );
    expect(message(json!({"content": ""})), Fail, "reply-empty");
    expect(
        message(json!({"refusal": "No."})),
        Inconclusive,
        "content-refused",
    );
    expect(
        r#"{"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}]}"#,
        Fail,
        "model-call-malformed",
    );
    expect(
        r#"[{"candidates":[{"content":{"parts":[{"functionCall":{"args":{}}}]}}]}]"#,
        Fail,
        "gemini-partial-calls",
    );
    expect(
        r#"{"success":false,"message":"用户已被封禁"}"#,
        Inconclusive,
        "account-disabled",
    );
    expect(r#"{"hello":"world"}"#, Inconclusive, "reply-unrecognised");
    expect(b"\x1f\x8b\x08\x00", Fail, "compression-mishandled");
}

#[test]
fn messages_streams() {
    let start = |id: &str| json!({"type": "message_start", "message": {"id": id, "usage": {"input_tokens": 9}}});
    let open = |index: u8, input: Value| json!({"type": "content_block_start", "index": index, "content_block": {"type": "tool_use", "id": "a", "name": "f", "input": input}});
    let delta = |index: u8, kind: &str| json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, "partial_json": "{}", "text": "x"}});
    let stop = |index: u8| json!({"type": "content_block_stop", "index": index});
    let end = [
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {}}),
        json!({"type": "message_stop"}),
    ];
    let stream = |middle: &[Value]| events(&[&[start("m")], middle, &end].concat());
    let empty = |index| open(index, json!({}));
    expect(
        stream(&[empty(0), stop(0), stop(0)]) + "data: [DONE]\n\n",
        Pass,
        "done-marker-extra",
    );
    expect(
        stream(&[open(0, json!({"a": 1})), stop(0)]),
        Pass,
        "input-in-start-block",
    );
    expect(
        stream(&[empty(2), delta(2, "input_json_delta"), stop(2)]),
        Warn,
        "block-index-broken",
    );
    expect(
        stream(&[empty(0), stop(0), delta(1, "input_json_delta")]),
        Fail,
        "block-not-open",
    );
    expect(
        stream(&[empty(0), delta(0, "text_delta"), stop(0)]),
        Fail,
        "block-type-mismatch",
    );
    expect(
        stream(&[empty(0), stop(0), start("other")]),
        Fail,
        "retry-spliced",
    );
    expect(
        stream(&[empty(0), stop(0)]).replace(",\"usage\":{}", ""),
        Warn,
        "usage-absent",
    );
    expect(
        events(&[start("m"), empty(0), stop(0)]),
        Fail,
        "terminal-event-missing",
    );
}

#[test]
fn responses_streams() {
    let item = |arguments: &str| json!({"type": "function_call", "id": "fc", "call_id": "a", "name": "f", "arguments": arguments});
    let stream = |done: &str, usage: Value| {
        events(&[
            json!({"type": "response.created"}),
            json!({"type": "response.output_item.added", "output_index": 0, "item": item("")}),
            json!({"type": "response.function_call_arguments.delta", "output_index": 0, "delta": "{\"a\": 1}"}),
            json!({"type": "response.output_item.done", "output_index": 0, "item": item(done)}),
            json!({"type": "response.completed", "response": {"output": [item(done)], "usage": usage}}),
        ])
    };
    expect(stream("{\"a\":1}", Value::Null), Pass, "");
    expect(stream("", Value::Null), Fail, "args-copies-differ");
    expect(
        stream("{\"a\":1}", json!({"input_tokens": 1})),
        Fail,
        "usage-incomplete",
    );
}

#[test]
fn the_command_reads_curl_output() {
    let home = Home::new();
    let capture = format!(
        "HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200\r\ncontent-type: text/event-stream\r\n\r\n{}",
        streamed_call(0, BEIJING)
    );
    let expected = json!({"dialect": "chat", "status": "pass", "tool_calls": [{"name": "get_weather", "arguments": {"city": "Beijing"}}], "findings": []});
    assert_eq!(
        home.pipe("inspect - --format json", &capture).json(),
        expected
    );
    assert_eq!(
        home.pipe("inspect - --dialect gemini --format json", &capture)
            .json()["findings"][0]["code"],
        "wrong-dialect-reply"
    );

    let broken = home.pipe("inspect -", capture.replace("Beijing\\\"}", "Beij"));
    assert!(
        broken.code == 1
            && broken.out.contains("Unterminated string")
            && broken.out.contains("line 6"),
        "{}",
        broken.out
    );
    assert_eq!(
        home.pipe("inspect - --format json", "HTTP/1.1 402 X\n\nno")
            .json()["findings"][0]["code"],
        "quota-exhausted"
    );
}

#[test]
fn input_past_the_limit_is_refused() {
    let home = Home::new();
    std::fs::File::create(home.path("big"))
        .unwrap()
        .set_len((256 << 20) + 1)
        .unwrap();
    let ran = home.run("inspect big");
    assert!(ran.code == 2 && ran.err.contains("over the limit of 256 MiB"));
}
