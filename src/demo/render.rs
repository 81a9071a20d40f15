//! Writes what the model says as each provider does.

use serde_json::{Value, json};

use super::request::{Kind, Request, SIGNATURE};
use super::scripted_model::{Completion, THOUGHT, ToolCall};
use crate::model::Dialect;

/// The unstreamed reply, and the events of the streamed one.
pub fn render(request: &Request, completion: &Completion) -> (Value, Vec<Value>) {
    let id = format!("{:016x}", fastrand::u64(..));
    match request.dialect {
        Dialect::Chat => chat(request, completion, &id),
        Dialect::Messages => messages(request, completion, &id),
        Dialect::Responses => responses(request, completion, &id),
        Dialect::Gemini => gemini(completion, &id),
    }
}

pub fn frames(dialect: Dialect, events: &[Value]) -> Vec<String> {
    let frame = |event: &Value| match (dialect, event["type"].as_str()) {
        (Dialect::Messages | Dialect::Responses, Some(name)) => {
            format!("event: {name}\ndata: {event}\n\n")
        }
        (Dialect::Gemini, _) => format!("data: {event}\r\n\r\n"),
        _ => format!("data: {event}\n\n"),
    };
    events
        .iter()
        .map(frame)
        .chain((dialect == Dialect::Chat).then(|| "data: [DONE]\n\n".into()))
        .collect()
}

fn finish(completion: &Completion, [cut, calls, answer]: [&'static str; 3]) -> &'static str {
    match (completion.cut, completion.calls.is_empty()) {
        (true, _) => cut,
        (_, false) => calls,
        (_, true) => answer,
    }
}

fn input(call: &ToolCall) -> Value {
    serde_json::from_str(&call.arguments).unwrap_or(json!({}))
}

fn with(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more);
    }
    object
}

fn chat(request: &Request, completion: &Completion, id: &str) -> (Value, Vec<Value>) {
    let finish = finish(completion, ["length", "tool_calls", "stop"]);
    let input = completion.input_tokens;
    let output = completion.output_tokens();
    let usage = json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output});
    let head = |kind: &str| json!({"id": format!("chatcmpl-{id}"), "object": kind, "created": 1_798_000_000, "model": request.body["model"]});
    let chunk = |delta: Value, finish: Option<&str>| {
        with(
            head("chat.completion.chunk"),
            json!({"choices": [{"index": 0, "delta": delta, "logprobs": null, "finish_reason": finish}]}),
        )
    };
    let call = |call: &ToolCall, arguments: &str| json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}});
    let detail =
        |fields: Value| json!([with(json!({"type": "reasoning.text", "index": 0}), fields)]);

    let mut message = json!({"role": "assistant", "content": (!completion.text.is_empty()).then_some(&completion.text)});
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    if completion.thinks {
        message["reasoning_content"] = THOUGHT.into();
        message["reasoning_details"] = detail(json!({"text": THOUGHT, "signature": SIGNATURE}));
        let pieces = completion.fragments(THOUGHT).into_iter();
        deltas.extend(pieces.map(
            |piece| json!({"reasoning_content": piece, "reasoning_details": detail(json!({"text": piece}))}),
        ));
        deltas.push(json!({"reasoning_details": detail(json!({"signature": SIGNATURE}))}));
    }
    deltas.extend(
        completion
            .fragments(&completion.text)
            .into_iter()
            .map(|piece| json!({"content": piece})),
    );
    for (index, said) in completion.calls.iter().enumerate() {
        deltas.push(json!({"tool_calls": [with(json!({"index": index}), call(said, ""))]}));
        let pieces = completion.fragments(&said.arguments).into_iter();
        deltas.extend(pieces.map(
            |piece| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}),
        ));
    }
    if !completion.calls.is_empty() {
        message["tool_calls"] = completion
            .calls
            .iter()
            .map(|said| call(said, &said.arguments))
            .collect();
    }
    let mut events: Vec<_> = deltas.into_iter().map(|delta| chunk(delta, None)).collect();
    events.push(chunk(json!({}), Some(finish)));
    if request.body["stream_options"]["include_usage"] == true {
        events.push(with(
            head("chat.completion.chunk"),
            json!({"choices": [], "usage": usage}),
        ));
    }
    let choices =
        json!([{"index": 0, "message": message, "logprobs": null, "finish_reason": finish}]);
    (
        with(
            head("chat.completion"),
            json!({"choices": choices, "usage": usage}),
        ),
        events,
    )
}

fn messages(request: &Request, completion: &Completion, id: &str) -> (Value, Vec<Value>) {
    let deltas = |kind: &str, field: &str, text: &str| -> Vec<_> {
        completion
            .fragments(text)
            .into_iter()
            .map(|piece| json!({"type": kind, field: piece}))
            .collect()
    };
    // Each block whole, as it starts, and its deltas.
    let mut blocks = Vec::new();
    if completion.thinks {
        let mut deltas = deltas("thinking_delta", "thinking", THOUGHT);
        deltas.push(json!({"type": "signature_delta", "signature": SIGNATURE}));
        let block = |thinking, signature| json!({"type": "thinking", "thinking": thinking, "signature": signature});
        blocks.push((block(THOUGHT, SIGNATURE), block("", ""), deltas));
    }
    if !completion.text.is_empty() {
        blocks.push((
            json!({"type": "text", "text": completion.text}),
            json!({"type": "text", "text": ""}),
            deltas("text_delta", "text", &completion.text),
        ));
    }
    for call in &completion.calls {
        let block =
            |input| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input});
        blocks.push((
            block(input(call)),
            block(json!({})),
            deltas("input_json_delta", "partial_json", &call.arguments),
        ));
    }

    let reason = finish(completion, ["max_tokens", "tool_use", "end_turn"]);
    let message = |content: Value, reason: Option<&str>, output: usize| {
        json!({"id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": request.body["model"], "content": content,
            "stop_reason": reason, "stop_sequence": null, "usage": {"input_tokens": completion.input_tokens, "output_tokens": output}})
    };
    let mut events = vec![
        json!({"type": "message_start", "message": message(json!([]), None, 1)}),
        json!({"type": "ping"}),
    ];
    for (index, (_, start, deltas)) in blocks.iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.extend(
            deltas.iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"stop_reason": reason, "stop_sequence": null});
    events.push(
        json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": completion.output_tokens()}}),
    );
    events.push(json!({"type": "message_stop"}));
    (
        message(
            blocks.into_iter().map(|block| block.0).collect(),
            Some(reason),
            completion.output_tokens(),
        ),
        events,
    )
}

fn responses(request: &Request, completion: &Completion, id: &str) -> (Value, Vec<Value>) {
    // Each item whole, as it is added, and the events between.
    let mut items = Vec::new();
    if completion.thinks {
        let added = json!({"type": "reasoning", "id": format!("rs_{id}"), "summary": []});
        items.push((
            with(added.clone(), json!({"encrypted_content": SIGNATURE})),
            added,
            Vec::new(),
        ));
    }
    if !completion.text.is_empty() {
        let part = |text: &str| json!({"type": "output_text", "text": text, "annotations": [], "logprobs": []});
        let item = |status, content| json!({"type": "message", "id": format!("msg_{id}"), "role": "assistant", "status": status, "content": content});
        let event = |kind: &str, fields| with(json!({"type": kind, "content_index": 0}), fields);
        let mut between = vec![event(
            "response.content_part.added",
            json!({"part": part("")}),
        )];
        between.extend(completion.fragments(&completion.text).iter().map(|piece| {
            event(
                "response.output_text.delta",
                json!({"delta": piece, "logprobs": []}),
            )
        }));
        between.push(event(
            "response.output_text.done",
            json!({"text": completion.text, "logprobs": []}),
        ));
        between.push(event(
            "response.content_part.done",
            json!({"part": part(&completion.text)}),
        ));
        items.push((
            item("completed", json!([part(&completion.text)])),
            item("in_progress", json!([])),
            between,
        ));
    }
    for (place, call) in completion.calls.iter().enumerate() {
        if call.kind == Kind::Search {
            let item = |status, arguments| {
                json!({"type": "tool_search_call", "id": format!("tsc_{id}{place}"), "call_id": call.id,
                    "execution": "client", "arguments": arguments, "status": status})
            };
            items.push((
                item("completed", input(call)),
                item("in_progress", json!({})),
                Vec::new(),
            ));
            continue;
        }
        let (kind, field) = if call.kind == Kind::Custom {
            ("custom_tool_call", "input")
        } else {
            ("function_call", "arguments")
        };
        let item = |status, arguments: &str| {
            let item = json!({"type": kind, "id": format!("fc_{id}{place}"), "call_id": call.id, "name": call.name, field: arguments, "status": status});
            with(
                item,
                call.namespace
                    .as_ref()
                    .map_or(Value::Null, |namespace| json!({"namespace": namespace})),
            )
        };
        let deltas = completion
            .fragments(&call.arguments)
            .into_iter()
            .map(|piece| json!({"type": format!("response.{kind}_{field}.delta"), "delta": piece}));
        let done = json!({"type": format!("response.{kind}_{field}.done"), field: call.arguments, "name": call.name});
        items.push((
            item("completed", &call.arguments),
            item("in_progress", ""),
            deltas.chain([done]).collect(),
        ));
    }

    let status = finish(completion, ["incomplete", "completed", "completed"]);
    let input = completion.input_tokens;
    let output = completion.output_tokens();
    let started = json!({"id": format!("resp_{id}"), "object": "response", "created_at": 1_798_000_000, "model": request.body["model"],
        "status": "in_progress", "error": null, "output": [], "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
        "incomplete_details": null, "instructions": null, "metadata": {}, "temperature": 1, "top_p": 1, "max_output_tokens": null,
        "previous_response_id": null, "reasoning": null, "text": null, "truncation": null, "usage": null, "user": null});
    let ended = json!({"status": status, "output": items.iter().map(|item| &item.0).collect::<Vec<_>>(),
        "incomplete_details": completion.cut.then(|| json!({"reason": "max_output_tokens"})),
        "usage": {"input_tokens": input, "output_tokens": output, "total_tokens": input + output,
            "input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}});
    let whole = with(started.clone(), ended);
    let mut events = vec![json!({"type": "response.created", "response": started})];
    for (index, (done, added, between)) in items.into_iter().enumerate() {
        events.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": added}),
        );
        events.extend(
            between
                .into_iter()
                .map(|event| with(event, json!({"output_index": index, "item_id": done["id"]}))),
        );
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": done}),
        );
    }
    events.push(json!({"type": format!("response.{status}"), "response": whole}));
    (
        whole,
        events
            .into_iter()
            .enumerate()
            .map(|(place, event)| with(event, json!({"sequence_number": place})))
            .collect(),
    )
}

fn gemini(completion: &Completion, id: &str) -> (Value, Vec<Value>) {
    let thought = completion
        .thinks
        .then(|| json!({"text": THOUGHT, "thought": true}));
    let calls = completion
        .calls
        .iter()
        .enumerate()
        .filter(|_| !completion.cut)
        .map(|(place, call)| {
            let part =
                json!({"functionCall": {"id": call.id, "name": call.name, "args": input(call)}});
            with(
                part,
                if completion.thinks && place == 0 {
                    json!({"thoughtSignature": SIGNATURE})
                } else {
                    Value::Null
                },
            )
        });
    let texts = completion
        .fragments(&completion.text)
        .into_iter()
        .map(|piece| json!({"text": piece}));
    let parts: Vec<_> = thought.into_iter().chain(texts).chain(calls).collect();
    let input = completion.input_tokens;
    let output = completion.output_tokens();
    let response = |parts: Value, end: Value| {
        json!({"candidates": [with(json!({"content": {"role": "model", "parts": parts}, "index": 0}), end)],
            "usageMetadata": {"promptTokenCount": input, "candidatesTokenCount": output, "totalTokenCount": input + output},
            "modelVersion": super::MODEL, "responseId": id})
    };
    let end = json!({"finishReason": finish(completion, ["MAX_TOKENS", "STOP", "STOP"])});
    let events = parts
        .iter()
        .map(|part| response(json!([part]), Value::Null))
        .chain([response(json!([{"text": ""}]), end.clone())])
        .collect();
    (response(parts.into(), end), events)
}
