//! What `watch` keeps and shows.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Mutex;

use serde_json::json;

use super::{
    CHAT, EVENTS, KEY, Watch, answer, call, first_finding, prompt, session, streaming, traffic,
    with_result,
};
use crate::support::{BEIJING, Home, Mock, Terminal, chunk, provider, reply};

#[test]
fn content_is_kept_only_when_asked_for_and_a_key_never() {
    let replies = [
        (200, answer()),
        (200, call(r#"{"city":"PRIVATE"}"#)),
        (200, call(r#"{"PRIVATE":["PRIVATE"]}"#)),
        (200, call(r#"{"city":"PRIVATE"#)),
        (
            200,
            "data: PRIVATE\n\n: PRIVATE\n\ndata: {\"choices\":PRIVATE\n\n".into(),
        ),
        (
            200,
            chunk(
                json!({"content": "<tool_call>{\"name\":\"get_weather\",\"arguments\":{\"city\":\"PRIVATE\"}}</tool_call>"}),
                Some("stop"),
            ),
        ),
        (200, "<html><title>PRIVATE</title></html>".into()),
        (
            400,
            json!({"error": {"message": format!("PRIVATE is bad, {KEY}")}}).to_string(),
        ),
    ];
    for options in [&[][..], &["--keep-content"]] {
        let queue = Mutex::new(replies.clone().into_iter());
        let relay = Mock::new(move |_, stream| {
            let (status, body) = queue.lock().unwrap().next().unwrap();
            reply(stream, status, &format!("x-request-id: {KEY}\r\n"), body)
        });
        let watch = Watch::start(&relay, options);
        for _ in &replies {
            let body = with_result("c1").to_string().replace("c1", "c0");
            watch.send(CHAT, "X-Folder: PRIVATE\r\n", body.as_bytes());
        }
        let (_, everything) = watch.finish();
        assert_eq!(
            everything.contains("PRIVATE"),
            !options.is_empty(),
            "{everything}"
        );
        assert!(everything.contains("get_weather") && !everything.contains(KEY));
    }
}

#[test]
fn a_long_session_counts_every_exchange_and_keeps_the_rare_fault_among_few() {
    let relay = Mock::new(|seen, stream| {
        let is_rare = seen.head.contains("X-Rare");
        let arguments = BEIJING.repeat(if is_rare { 2 } else { 1 });
        reply(stream, 200, EVENTS, call(&arguments))
    });
    let watch = Watch::start(&relay, &[]);
    watch.send(CHAT, "X-Rare: 1\r\n", prompt().to_string().as_bytes());
    for _ in 0..400 {
        watch.ask(&prompt());
    }
    let (row, _) = watch.finish();
    assert_eq!(
        (&traffic(&row)["sound"], &traffic(&row)["failed"]),
        (&json!(400), &json!(1))
    );
    assert_eq!(first_finding(&row)["code"], "args-resent");
    assert!(row["cells"][0]["evidence"].as_array().unwrap().len() <= 200);
}

#[test]
fn the_dashboard_gives_the_line_to_start_and_grows_a_row_that_opens() {
    let relay = streaming(call("{}"));
    let home = Home::with_config(&provider("mine", &relay.url, "dialect = \"gemini\""));
    let mut terminal = Terminal::open(&home, "watch -c c.toml");
    terminal.press("", "GOOGLE_GEMINI_BASE_URL");
    let screen = terminal.parser.screen().contents().replace(['\n', ' '], "");
    let address = regex::Regex::new(r"http://(127[\d.:]+)(/\w{32}/0)").unwrap();
    let found = address.captures(&screen).expect(&screen);
    let body = prompt().to_string();
    let mut stream = TcpStream::connect(&found[1]).unwrap();
    let head = format!("HTTP/1.0\r\nContent-Length: {}\r\n\r\n", body.len());
    write!(
        stream,
        "POST {}/v1/chat/completions {head}{body}",
        &found[2]
    )
    .unwrap();
    stream.read_to_end(&mut Vec::new()).unwrap();
    terminal.press("", "0/1");
    terminal.press("\r", "no. 1");
    terminal.press("\r", "required");
}

#[test]
fn no_header_name_or_stray_field_carries_content() {
    let answer =
        |content| json!({"choices": [{"message": {"content": content}, "finish_reason": "stop"}]});
    let replies = [
        call("{}").replace("get_weather", "Read:/home/PRIVATE.rs"),
        answer(json!({"name": "PRIVATE", "index": 987654321})).to_string(),
        answer(json!([{"name": "PRIVATE"}])).to_string(),
        json!({"type": "PRIVATE", "PRIVATE": 987654321}).to_string(),
        json!({"error": {"message": "no", "PRIVATE": 987654321}}).to_string(),
    ];
    let (_, mut everything) = session(&prompt(), replies.map(|body| (200, body)).into());
    let headers = "location: /login?next=PRIVATE\r\nx-echo: PRIVATE\r\nx-request-id: req7\r\n";
    let watch = Watch::start(&Mock::new(|_, stream| reply(stream, 302, headers, "")), &[]);
    watch.ask(&prompt());
    everything += &watch.finish().1;
    assert!(
        !everything.contains("PRIVATE") && !everything.contains("987654321"),
        "{everything}"
    );
    assert!(everything.contains("req7") && everything.contains("/login"));
}

#[test]
fn a_key_in_any_header_is_masked_where_it_is_echoed() {
    let keys = ["pk7Hq2LmX9vB4nRt6Yw", "zz81Kd02Jf93Lg74Mh65"];
    let echo = json!({"error": {"message": format!("{keys:?} of engineering-team")}});
    let watch = Watch::start(&Mock::always(401, echo.to_string()), &["--keep-content"]);
    let config = json!({"api_key": keys[0]});
    let headers = format!(
        "X-Portkey-Config: {config}\r\nX-Own: {}\r\nX-Team: engineering-team\r\n",
        keys[1]
    );
    watch.send(CHAT, &headers, prompt().to_string().as_bytes());
    let (_, everything) = watch.finish();
    assert!(
        !keys.iter().any(|key| everything.contains(key)),
        "{everything}"
    );
    assert!(everything.contains("of engineering-team"));
}

#[test]
fn a_key_that_was_pasted_with_a_wide_space_is_hidden_from_its_first_character() {
    let watch = Watch::start(&streaming(answer()), &[]);
    let headers = "X-Api-Key: QZX81Kd02Jf93Lg74\u{3000}\r\nApi-Key: 密钥\u{a0}\r\n";
    watch.send(CHAT, headers, prompt().to_string().as_bytes());
    let (row, everything) = watch.finish();
    assert_eq!(traffic(&row)["sound"], 1, "{everything}");
    assert!(!everything.contains("QZX"), "{everything}");
}
