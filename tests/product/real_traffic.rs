//! What is ordinary in real work raises no alarm, and the faults that look like it still do.

use relaygrid::testing::dialect::read_request;
use relaygrid::testing::model::Dialect::{self, Chat, Messages};
use relaygrid::testing::model::RequestFacts;
use relaygrid::testing::model::Status::{self, Fail, Inconclusive, Pass};
use serde_json::{Value, json};

#[track_caller]
fn expect(request: Option<(Dialect, Value)>, reply: impl ToString, status: Status, code: &str) {
    let facts = request.map_or_else(RequestFacts::default, |(dialect, body)| {
        read_request(dialect, "", body.to_string().as_bytes())
    });
    crate::support::assert_judged(reply.to_string().into(), &facts, status, code);
}

fn asking(text: &str) -> Option<(Dialect, Value)> {
    let tools = json!([{"type": "function", "function": {"name": "write"}}]);
    Some((
        Chat,
        json!({"messages": [{"role": "user", "content": text}], "tools": tools}),
    ))
}

fn saying(text: &str) -> Value {
    json!({"choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}]})
}

fn writing(arguments: &str) -> Value {
    let call = json!({"id": "a", "type": "function", "function": {"name": "write", "arguments": arguments}});
    json!({"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]})
}

#[test]
fn an_empty_turn_is_ordinary_only_after_a_result() {
    let empty = |output: u32| json!({"type": "message", "content": [], "stop_reason": "end_turn", "usage": {"input_tokens": 900, "output_tokens": output}});
    let after = |block: Value| {
        Some((
            Messages,
            json!({"messages": [{"role": "user", "content": [block]}]}),
        ))
    };
    let result = json!({"type": "tool_result", "tool_use_id": "a", "content": "Done."});
    expect(after(result.clone()), empty(3), Pass, "nothing-to-add");
    expect(None, empty(3), Pass, "nothing-to-add");
    expect(
        after(json!({"type": "text", "text": "Hello"})),
        empty(3),
        Fail,
        "reply-empty",
    );
    // Tokens were spent on something that did not arrive.
    expect(after(result), empty(200), Fail, "reply-empty");
    expect(None, saying(""), Fail, "reply-empty");
}

#[test]
fn other_kinds_of_output_are_no_empty_reply() {
    let response = |status: &str, output: Value| json!({"object": "response", "status": status, "output": output});
    for kind in [
        "mcp_approval_request",
        "image_generation_call",
        "shell_call",
    ] {
        expect(
            None,
            response("completed", json!([{"type": kind}])),
            Pass,
            "",
        );
    }
    expect(
        None,
        response("queued", json!([])),
        Inconclusive,
        "reply-queued",
    );
    let hosted = json!([{"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}]);
    expect(
        None,
        json!({"type": "message", "content": hosted, "stop_reason": "pause_turn"}),
        Pass,
        "",
    );
    let picture = json!({"parts": [{"inlineData": {"mimeType": "image/png", "data": "AA=="}}]});
    expect(
        None,
        json!({"candidates": [{"content": picture, "finishReason": "STOP"}]}),
        Pass,
        "",
    );
    let speech = json!({"content": null, "audio": {"data": "AA=="}});
    expect(
        None,
        json!({"choices": [{"message": speech, "finish_reason": "stop"}]}),
        Pass,
        "",
    );
}

#[test]
fn a_replacement_character_is_damage_only_as_a_split_leaves_it() {
    expect(
        asking("Go"),
        writing("{\"text\": \"if c == '\u{fffd}':\"}"),
        Pass,
        "",
    );
    let split = writing("{\"text\": \"caf\u{fffd}\u{fffd} au lait\"}");
    expect(asking("Go"), &split, Fail, "utf8-split-corrupted");
    expect(asking("Copy caf\u{fffd}\u{fffd}"), &split, Pass, "");
}

#[test]
fn prose_may_quote_call_markup() {
    let call = r#"<tool_call>{"name": "write", "arguments": {}}</tool_call>"#;
    for prose in [
        format!("Qwen writes its calls so:\n```xml\n{call}\n```"),
        format!("The parser looks for `{call}`"),
        format!("A call such as {call} is parsed by the server."),
        "GLM writes <tool_call>write</tool_call> for a call with no arguments.".into(),
        "The tags look like this:\n<tool_call>name</tool_call>".into(),
        "Use <function=write> and close it with </function>, as the template does.".into(),
        format!(
            "The request body holds {} and the server passes each of its fields on to the tool that it names, whatever they are.",
            r#"{"name": "write", "arguments": {}}"#
        ),
    ] {
        expect(asking("Explain"), saying(&prose), Pass, "");
    }
    for leak in [
        call.into(),
        "<tool_call>write\n</tool_call>".into(),
        format!("Let me do that: {call}"),
        format!("Sure.\n{call}\nI wrote it."),
    ] {
        expect(asking("Go"), saying(&leak), Fail, "call-leaked-as-text");
    }
}

#[test]
fn a_second_call_in_the_text_is_not_taken_for_prose() {
    let call = r#"<tools>{"name": "write", "arguments": {"text": "The first line of a note, and the second."}}</tools>"#;
    expect(
        asking("Go"),
        saying(&call.repeat(2)),
        Fail,
        "call-written-as-text",
    );
}

#[test]
fn a_cut_that_the_providers_own_reason_shows_is_named() {
    let mut reply = writing("{\"text\": \"The ");
    reply["choices"][0]["native_finish_reason"] = "max_output_tokens".into();
    expect(None, reply, Fail, "truncation-masked");
}

#[test]
fn chunks_of_two_completions_in_one_stream_are_named() {
    let stream = |ids: [&str; 3]| {
        let call = |index: u8| json!({"role": "assistant", "tool_calls": [{"index": index, "id": format!("c{index}"), "type": "function", "function": {"name": "write", "arguments": "{}"}}]});
        let choices = [
            json!({"delta": call(0)}),
            json!({"delta": call(1)}),
            json!({"delta": {}, "finish_reason": "tool_calls"}),
        ];
        let chunks = ids
            .iter()
            .zip(choices)
            .map(|(id, choice)| format!("data: {}\n\n", json!({"id": id, "choices": [choice]})));
        chunks.collect::<String>()
    };
    expect(
        None,
        stream(["a", "b", "a"]),
        Fail,
        "call-of-another-request",
    );
    // Some servers make up an id for each chunk.
    expect(None, stream(["a", "b", "c"]), Pass, "");
}
