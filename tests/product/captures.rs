//! The forms that captures come in. A form never changes a verdict, and one that is not read gets none.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use relaygrid::testing::capture::{self, Unreadable};
use serde_json::{Value, json};

use crate::support::*;

const KEY: &str = "rk9f3Qm2Zt7Lw0Xb5Vn8";
const QUOTA: &str = r#"{"error":{"message":"You exceeded your current quota"}}"#;
const MERGED: [&str; 2] = [BEIJING, r#"{"city":"上海"}"#];
const SOUND: [&str; 2] = [r#"{"city":"#, r#""北京 * 2 $ "}"#];

fn chat([first, second]: [&str; 2]) -> Vec<Value> {
    let event = |delta: Value, finish: Value| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
    let opening = json!({"index": 0, "id": "a", "type": "function", "function": {"name": "f", "arguments": first}});
    let more = json!({"index": 0, "function": {"arguments": second}});
    vec![
        event(
            json!({"role": "assistant", "tool_calls": [opening]}),
            Value::Null,
        ),
        event(json!({"tool_calls": [more]}), Value::Null),
        event(json!({}), "tool_calls".into()),
    ]
}

fn messages(fragments: [&str; 2]) -> Vec<Value> {
    let [first, second] = fragments.map(|fragment| json!({"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": fragment}}));
    vec![
        json!({"type": "message_start", "message": {"id": "m", "usage": {"input_tokens": 9}}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "a", "name": "f", "input": {}}}),
        first,
        second,
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {}}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(fragments: [&str; 2]) -> Vec<Value> {
    let item = |arguments: &str| json!({"type": "function_call", "id": "fc", "call_id": "a", "name": "f", "arguments": arguments});
    let [first, second] = fragments.map(|fragment| json!({"type": "response.function_call_arguments.delta", "output_index": 0, "delta": fragment}));
    let done = item(&fragments.concat());
    vec![
        json!({"type": "response.created"}),
        json!({"type": "response.output_item.added", "output_index": 0, "item": item("")}),
        first,
        second,
        json!({"type": "response.output_item.done", "output_index": 0, "item": done}),
        json!({"type": "response.completed", "response": {"output": [done]}}),
    ]
}

fn gemini(name: &str) -> Vec<Value> {
    vec![
        json!({"candidates": [{"content": {"parts": [{"functionCall": {"name": name, "args": {"city": "北京"}}}]}}]}),
        json!({"candidates": [{"finishReason": "STOP"}]}),
    ]
}

/// Each with the code that decides it.
fn streams() -> [(Vec<Value>, &'static str); 8] {
    [
        (chat(SOUND), ""),
        (messages(SOUND), ""),
        (responses(SOUND), ""),
        (gemini("f"), ""),
        (chat(MERGED), "calls-merged"),
        (messages(MERGED), "calls-merged"),
        (responses(MERGED), "calls-merged"),
        (gemini(""), "gemini-partial-calls"),
    ]
}

fn sse(events: &[Value]) -> String {
    let frame = |event: &Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    events.iter().map(frame).collect()
}

fn json_lines(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

fn prefixed(margin: &str, text: &str) -> String {
    text.lines()
        .map(|line| format!("{margin}{line}\n"))
        .collect()
}

fn fenced(text: &str) -> String {
    format!("[Bug] My quota is fine, but:\n\n```text\n{text}\n```\n\nWhat's wrong?\n")
}

/// With notes in the middle of the body's first and last lines.
fn curl_v(status: u16, body: &str) -> String {
    let (start, rest) = body.split_at(9);
    format!(
        "*   Trying 127.0.0.1:443...\n> POST /v1/messages HTTP/2\n> x-api-key: {KEY}\n> \n}} [2 bytes data]\n\
         < HTTP/1.1 100 Continue\n* We are completely uploaded and fine\n< HTTP/2 {status} \n< server: x\n< \n\
         {{ [5 bytes data]\n{start}{{ [99 bytes data]\n* TLSv1.2 (IN), TLS header, Supplemental data (23):\n\
         {rest}* Connection #0 to host relay.example left intact\n"
    )
}

fn encodings(text: &str) -> [Vec<u8>; 5] {
    let windows = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{windows}");
    [
        text.into(),
        windows.into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
    ]
}

fn pastes(text: &str) -> Vec<String> {
    let mut pastes = vec![
        text.into(),
        prefixed("    ", text),
        prefixed("\t", text),
        prefixed("> ", text),
        fenced(text),
        fenced(&prefixed("  ", text)),
        prefixed("    ", &fenced(text)),
        format!("```json\n{{\"model\":\"m\",\"messages\":[]}}\n```\ngave\n~~~\n{text}\n~~~"),
        format!(
            "Last login: today\n$ cd x\n$ curl -d @- x <<'END'\n{{\"a\": 1}}\nEND\n{text}\n$ exit\n"
        ),
        format!("PS C:\\> curl.exe `\n>> -N x\n{text}"),
    ];
    for prompt in [
        "$ ",
        "% ",
        "> ",
        "PS C:\\My files> ",
        "me@box:~$ ",
        "(venv) [me@box x]$ ",
    ] {
        let command =
            format!("{prompt}curl -N x \\\n  -H \"a: b\" \\\n> -d '{{\n  \"model\": \"m\"\n}}'");
        pastes.push(format!("{command}\n{text}{prompt}"));
        pastes.push(fenced(&format!("{command}\n{text}\n{prompt}")));
    }
    pastes
}

fn exchange(method: &str, path: &str, status: u16, content: Value) -> Value {
    let headers = json!([{"name": "Authorization", "value": format!("Bearer {KEY}")}]);
    json!({
        "request": {"method": method, "url": format!("https://relay.example{path}"), "headers": headers},
        "response": {"status": status, "headers": [], "content": content},
    })
}

fn model_exchange(status: u16, body: &str) -> Value {
    exchange(
        "POST",
        "/v1/chat/completions",
        status,
        json!({"text": body}),
    )
}

fn har(entries: &[Value]) -> String {
    format!(
        "{:#}",
        json!({"log": {"version": "1.2", "entries": entries}})
    )
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// The codes and the calls' arguments of the only reply.
fn judged(
    input: impl Into<Vec<u8>>,
    status: Option<u16>,
) -> Result<(Vec<String>, Vec<String>), Unreadable> {
    let contents = capture::read(input.into(), status)?;
    assert_eq!(contents.entries.len(), 1);
    let judgement = contents.entries[0].judge(None);
    let codes = judgement
        .findings
        .iter()
        .map(|found| found.code.as_str().into());
    let calls = judgement.reply.calls.into_iter().map(|call| call.arguments);
    Ok((codes.collect(), calls.collect()))
}

/// The deciding code, which is empty for a sound reply.
#[track_caller]
fn expect(input: impl Into<Vec<u8>>, status: Option<u16>, wanted: Result<&str, Unreadable>) {
    let input = input.into();
    let code = judged(input.clone(), status)
        .map(|(codes, _)| codes.into_iter().next().unwrap_or_default());
    assert_eq!(
        code,
        wanted.map(String::from),
        "{}",
        String::from_utf8_lossy(&input)
    );
}

#[test]
fn a_stream_has_one_verdict_in_every_form() {
    for (events, code) in streams() {
        let stream = sse(&events);
        expect(&*stream, None, Ok(code));
        let wanted = judged(&*stream, None);
        let encoded = json!({"text": BASE64_STANDARD.encode(&stream), "encoding": "base64"});
        let forms = [
            json_lines(&events),
            events.iter().map(|event| format!("{event:#}")).collect(),
            format!("{:#}", json!(events)),
            json!(events).to_string(),
            format!("HTTP/2 200\nserver: x\n\n{stream}"),
            curl_v(200, &stream),
            har(&[model_exchange(200, &stream)]),
            har(&[exchange("POST", "/its/own/path", 200, encoded)]),
            stream,
        ];
        for paste in forms.iter().flat_map(|form| pastes(form)) {
            for input in encodings(&paste) {
                assert_eq!(judged(input, None), wanted, "{paste}");
            }
        }
    }
}

#[test]
fn an_error_is_explained_in_every_form() {
    let forms = [
        QUOTA.into(),
        "Error: insufficient balance\n".into(),
        curl_v(429, QUOTA),
        curl_v(402, "Pay and come back"),
        har(&[model_exchange(429, QUOTA)]),
        json_lines(&chat(SOUND)[..1]) + QUOTA,
    ];
    for paste in forms.iter().flat_map(|form| pastes(form)) {
        expect(paste, None, Ok("quota-exhausted"));
    }
}

#[test]
fn saved_events_are_not_blamed_for_how_they_were_saved() {
    let lines = json_lines(&chat(SOUND));
    expect(format!("{lines}[DONE]\n"), None, Ok(""));
    expect(&*lines, Some(200), Ok(""));
    expect(
        lines.replacen("null}]}", "null}]", 1),
        None,
        Ok("json-invalid"),
    );
    let wrapped = lines.replacen("assistant", "assis\ntant", 1);
    expect(wrapped, None, Err(Unreadable::Altered { line: 1 }));

    let mut dumped = chat(SOUND);
    dumped[1]["choices"][0]["delta"]["tool_calls"][0]["type"] = Value::Null;
    expect(json_lines(&dumped), None, Ok("call-type-blanked"));
    for name in ["content", "function_call", "refusal", "role"] {
        dumped[1]["choices"][0]["delta"][name] = Value::Null;
    }
    expect(json_lines(&dumped), None, Ok(""));

    let cut = &lines[..lines.find("北京").unwrap()];
    let ran = Home::new().pipe("inspect - --format json", format!("{cut}\n"));
    let finding = &ran.json()["findings"][0];
    assert_eq!(
        [&finding["code"], &finding["blame"]],
        ["stream-cut", "unknown"]
    );
    assert!(ran.err.contains("or the capture was cut"), "{}", ran.err);
}

#[test]
fn what_a_relay_sent_is_judged_as_it_is() {
    let head = "HTTP/1.1 200 OK\r\n\r\n";
    let stream = sse(&chat(SOUND));
    let whole = r#"{"choices":[{"message":{"content":"```\n$ ls\n```"},"finish_reason":"stop"}]}"#;
    expect(whole, None, Ok(""));
    expect(whole.replace("ls", &"ls ".repeat(200_000)), None, Ok(""));
    expect(whole.replace("\\n", "\n"), None, Ok("json-invalid"));
    expect(&whole[..30], None, Ok("json-invalid"));
    expect(
        stream.replace("\n\n", "\n"),
        None,
        Ok("events-not-separated"),
    );
    expect(": keep-alive\n\n", None, Ok("empty-200"));
    expect("", Some(200), Ok("empty-200"));
    expect(
        head.to_owned() + &json_lines(&chat(SOUND)),
        None,
        Ok("json-invalid"),
    );
    expect(format!("{head}hello"), None, Ok("reply-unrecognised"));
    expect("hello", Some(200), Ok("reply-unrecognised"));
    expect("{'detail': 'no'}", Some(402), Ok("quota-exhausted"));
    expect("<!DOCTYPE html>\n<p>\n$ curl x\n", None, Ok("html-page"));
    expect("Bad Gateway", None, Ok("upstream-error"));
    expect(
        r#"{"success":false,"message":"用户已被封禁"}"#,
        None,
        Ok("account-disabled"),
    );
    expect(r#"{"error":"odd"}"#, None, Ok("error-unknown"));
    expect(
        [head.as_bytes(), &gzip(&stream)].concat(),
        None,
        Ok("compression-mishandled"),
    );
}

#[test]
fn other_forms_are_refused() {
    use Unreadable::*;

    let stream = sse(&chat(SOUND));
    let lines = json_lines(&chat(SOUND));
    let whole = "{\"choices\":[{\"message\":{\"content\":\"Hi\"}}]}\n";
    let request = r#"{"model":"m","messages":[{"role":"user","content":"rate limit"}]}"#;
    let unmarked = stream.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let declared = b"HTTP/2 200\ncontent-encoding: gzip\n\n";
    let known: [(Vec<u8>, _); 17] = [
        (gzip(&stream), Gzip),
        ([&declared[..], &gzip(&stream)].concat(), StillCompressed),
        (unmarked, NotText),
        (lines.replace('"', "'").into(), Repr),
        ("ChatCompletionChunk(id='quota', choices=[])".into(), Repr),
        (
            r#"{"candidates":[{"finish_reason":"STOP"}]}"#.into(),
            SdkDump,
        ),
        (
            format!("interactions:\n- body: |\n{}", prefixed("    ", &stream)).into(),
            Cassette,
        ),
        (prefixed("[12:00:00] ", &stream).into(), Embedded),
        (prefixed("ERROR: rate limit ", &lines).into(), Embedded),
        (request.into(), Request),
        (whole.repeat(2).into(), SeveralReplies),
        (format!("{lines}and so on").into(), Altered { line: 4 }),
        (
            fenced(&stream.replacen("\n\n", "\n\n...\n\n", 1)).into(),
            Altered { line: 6 },
        ),
        (
            fenced(&stream.replace("assistant", "assis\ntant")).into(),
            Altered { line: 5 },
        ),
        (
            "> POST / HTTP/2\n> \n< HTTP/2 200\n< \n{ [9 bytes data]\n".into(),
            CurlWithoutBody,
        ),
        (har(&[model_exchange(200, "")]).into(), HarWithoutBody),
        (
            har(&[model_exchange(200, &stream)])[..99].into(),
            HarInvalid,
        ),
    ];
    for (input, why) in known {
        expect(input.clone(), None, Err(why));
        expect(input, Some(200), Err(why));
    }
    for text in [
        "The meeting about the billing quota was moved to Tuesday.",
        "Hi, my relay does not work, is it the rate limit?",
        "Notes\n\nThe quota is not enough.",
        "HTTP/2 has a rate limit of its own, they say.",
        "id: 7\nname: quota",
        "$ curl https://relay.example/quota\n$ ",
        "```\n```",
        r#"{"name":"quota","version":"1"}"#,
        r#"{"title":"Billing","tags":["quota"]}"#,
        r#"{"level":"info","message":"rate limit set"}"#,
        "{\"a\":\"quota\"}\n{\"a\":2}",
        "[1, 2]",
    ] {
        expect(text, None, Err(Unknown));
    }

    let ran = Home::new().pipe("inspect - --format json", gzip(&stream));
    assert_eq!((ran.code, &*ran.out), (2, ""));
    assert!(
        ran.err.contains("gunzip it first") && ran.err.contains("JSON lines"),
        "{}",
        ran.err
    );
}

#[test]
fn a_har_is_judged_by_its_worst_model_reply() {
    let home = Home::new();
    let other = json!({"text": r#"{"content":[],"message":"quota"}"#});
    let archive = har(&[
        exchange("OPTIONS", "/v1/chat/completions", 204, json!({})),
        exchange("POST", "/inbox/messages", 500, other),
        model_exchange(200, &sse(&chat(SOUND))),
        model_exchange(200, &sse(&chat(MERGED))),
        exchange("POST", "/v1/messages", 200, json!({"size": 99})),
    ]);
    let worst = home.pipe("inspect -", &archive);
    assert_eq!(worst.code, 1);
    for words in ["This is entry 4", "3 (pass), 4 (fail)", "was saved: 5"] {
        assert!(worst.out.contains(words), "{}", worst.out);
    }
    assert!(!worst.out.contains("Where"), "{}", worst.out);

    let chosen = home
        .pipe("inspect - --entry 3 --format json", &archive)
        .json();
    assert_eq!(
        (&chosen["entry"], &chosen["status"]),
        (&json!(3), &json!("pass"))
    );
    let missing = home.pipe("inspect - --entry 1", &archive);
    assert!(
        missing.code == 2 && missing.err.contains("choose from 3, 4"),
        "{}",
        missing.err
    );
}

#[test]
fn a_forced_call_in_a_har_may_end_as_an_answer() {
    let stream = sse(&chat(SOUND)).replace("n\":\"tool_calls", "n\":\"stop");
    let mut entry = model_exchange(200, &stream);
    expect(
        har(std::slice::from_ref(&entry)),
        None,
        Ok("finish-reason-wrong"),
    );
    entry["request"]["postData"] = json!({"text": r#"{"stream":true,"tool_choice":"required"}"#});
    expect(har(&[entry]), None, Ok(""));
}

#[test]
fn a_finding_names_the_line_of_the_users_file() {
    let mut events = chat(SOUND);
    events.insert(2, json!({"stranger": 1}));
    let stream = sse(&events);
    for form in [json_lines(&events), curl_v(200, &stream), stream] {
        for paste in pastes(&form) {
            let wanted = paste.lines().position(|line| line.contains("stranger"));
            for input in encodings(&paste) {
                let entry = capture::read(input, None).unwrap().entries.remove(0);
                let offset = entry.judge(None).findings[0].offset.unwrap();
                assert_eq!(
                    entry.line_of(offset),
                    wanted.map(|index| index + 1),
                    "{paste}"
                );
            }
        }
    }
}

#[test]
fn the_key_of_a_pasted_request_is_masked_where_the_reply_echoes_it() {
    let echo = format!(r#"{{"error":{{"message":"Incorrect API key: {KEY}"}}}}"#);
    let home = Home::new();
    for input in [
        format!("$ curl x \\\n -H 'Authorization: Bearer {KEY}'\n{echo}"),
        format!("$ curl 'https://x/v1?alt=sse&key={KEY}'\n{echo}"),
        format!("PS C:\\> $env:API_KEY = \"{KEY}\"\nPS C:\\> curl.exe x\n{echo}"),
        format!("```sh\ncurl -u me:{KEY} x\n```\n```\n{echo}\n```"),
        format!("HTTP/2 401\nx-api-key: {KEY}\n\n{echo}"),
        curl_v(401, &echo),
        har(&[model_exchange(401, &echo)]),
    ] {
        let ran = home.pipe("inspect -", &input);
        assert!(
            ran.out.contains("Incorrect API key: ****"),
            "{input}\n{}{}",
            ran.out,
            ran.err
        );
        assert!(!(ran.out + &ran.err).contains(KEY), "{input}");
    }
}
