//! What `watch` forwards, finds and keeps.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;
use std::sync::{Mutex, mpsc};

use serde_json::{Value, json};

use crate::support::{BEIJING, Home, Mock, Terminal, chunk, head, provider, reply, streamed_call};

const KEY: &str = "sk-seen-in-passing-0123456789";
const CHAT: &str = "POST /v1/chat/completions";
const EVENTS: &str = "content-type: text/event-stream\r\n";

/// The real binary, around a command that gives its address and then waits for the end of its input.
struct Watch {
    home: Home,
    child: Child,
    host: String,
    prefix: String,
}

impl Watch {
    fn start(relay: &Mock, options: &[&str]) -> Self {
        let home = Home::new();
        let mut command = home.command(Home::BINARY);
        command.args(["watch", "--url", &relay.url, "--output", "report.json"]);
        command.args(options);
        command.args(["--", "sh", "-c", "echo $RELAYGRID_URL; cat"]);
        let mut child = command.spawn().unwrap();
        let mut line = String::new();
        let mut output = BufReader::new(child.stdout.as_mut().unwrap());
        output.read_line(&mut line).unwrap();
        let address = line.trim().strip_prefix("http://").unwrap();
        let (host, prefix) = address.split_at(address.find('/').unwrap());
        Self {
            host: host.into(),
            prefix: prefix.into(),
            home,
            child,
        }
    }

    /// HTTP/1.0, so that the reply's body comes with no framing.
    fn open(&self, target: &str, headers: &str, body: &[u8]) -> TcpStream {
        let (method, path) = target.split_once(' ').unwrap();
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let head = format!(
            "{method} {}{path} HTTP/1.0\r\nHost: {}\r\nAuthorization: Bearer {KEY}\r\n{headers}Content-Length: {}\r\n\r\n",
            self.prefix,
            self.host,
            body.len()
        );
        stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        stream
    }

    fn send(&self, target: &str, headers: &str, body: &[u8]) -> Vec<u8> {
        let mut reply = Vec::new();
        let mut stream = self.open(target, headers, body);
        stream.read_to_end(&mut reply).unwrap();
        reply
    }

    fn ask(&self, request: &Value) -> Vec<u8> {
        self.send(CHAT, "", request.to_string().as_bytes())
    }

    /// The first row, and everything that was printed, exported or saved.
    fn finish(self) -> (Value, String) {
        let printed = self.child.wait_with_output().unwrap().stderr;
        let report = self.home.read("report.json");
        let mut everything = format!("{}{report}", String::from_utf8(printed).unwrap());
        for path in self.home.saved_runs() {
            everything += &std::fs::read_to_string(&path).unwrap();
            let markdown = self.home.run(&format!("report {path} --format markdown"));
            assert!(markdown.out.contains("traffic"), "{}", markdown.err);
            everything += &markdown.out;
        }
        let mut report: Value = serde_json::from_str(&report).unwrap();
        let row = report.pointer_mut("/providers/0").map(Value::take);
        (row.unwrap_or_default(), everything)
    }
}

fn request(messages: Value) -> Value {
    let schema =
        json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    let tool =
        json!({"type": "function", "function": {"name": "get_weather", "parameters": schema}});
    json!({"model": "m", "stream": true, "tools": [tool], "messages": messages})
}

fn prompt() -> Value {
    request(json!([{"role": "user", "content": "PRIVATE prompt"}]))
}

/// A call with the id `c1`, and a result for `id`.
fn with_result(id: &str) -> Value {
    let function = json!({"name": "get_weather", "arguments": r#"{"city":"PRIVATE"}"#});
    request(json!([
        {"role": "user", "content": "PRIVATE prompt"},
        {"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": id, "content": "PRIVATE result"},
    ]))
}

fn call(arguments: &str) -> String {
    streamed_call(0, arguments) + "data: [DONE]\n\n"
}

fn answer() -> String {
    let words = chunk(
        json!({"role": "assistant", "content": "PRIVATE answer"}),
        None,
    );
    words + &chunk(json!({}), Some("stop")) + "data: [DONE]\n\n"
}

fn streaming(body: String) -> Mock {
    Mock::new(move |_, stream| reply(stream, 200, EVENTS, &body))
}

fn first_finding(row: &Value) -> &Value {
    &row["cells"][0]["findings"][0]
}

fn traffic(row: &Value) -> &Value {
    &row["cells"][0]["traffic"]
}

#[test]
fn only_the_host_and_hop_by_hop_headers_change() {
    let relay =
        Mock::new(|_, stream| reply(stream, 418, "X-oDd: 1\r\nA-First: 2\r\n", b"\xff as is"));
    let watch = Watch::start(&relay, &[]);
    let body = b"{ \"model\" :\"m\",\n\"x\": 1.50 }\xff";
    let headers = "zz-LAST: 1\r\nKeep-Alive: 5\r\nAa-first: 2\r\nUser-Agent: mine\r\n";
    let got = watch.send(
        "POST /v1//a%2Fb/chat/completions?beta=true&a=%20+",
        headers,
        body,
    );
    let seen = &relay.seen()[0];
    let host = relay.url.strip_prefix("http://").unwrap();
    let wanted = format!(
        "POST /v1//a%2Fb/chat/completions?beta=true&a=%20+ HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {KEY}\r\n\
         zz-LAST: 1\r\nAa-first: 2\r\nUser-Agent: mine\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    assert_eq!((&seen.head, &seen.bytes[..]), (&wanted, &body[..]));
    let text = String::from_utf8_lossy(&got);
    assert!(
        text.contains(" 418 X\r\nX-oDd: 1\r\nA-First: 2\r\n"),
        "{text}"
    );
    assert!(got.ends_with(b"\r\n\r\n\xff as is"));
    watch.finish();
    assert_eq!(relay.seen().len(), 1);
}

#[test]
fn nothing_is_reached_without_the_secret_path_and_no_redirect_is_followed() {
    let elsewhere = Mock::always(200, "");
    let location = format!("location: {}/\r\n", elsewhere.url);
    let relay = Mock::new(move |_, stream| reply(stream, 307, &location, ""));
    let mut watch = Watch::start(&relay, &[]);
    assert!(watch.ask(&prompt()).starts_with(b"HTTP/1.0 307"));
    let door = watch.prefix.strip_suffix("/0").unwrap().to_owned();
    for prefix in ["/0".into(), format!("{door}/1"), format!("{door}0/0")] {
        watch.prefix = prefix;
        assert!(watch.ask(&prompt()).starts_with(b"HTTP/1.0 404"));
    }
    assert_eq!(first_finding(&watch.finish().0)["code"], "redirected");
    assert_eq!((relay.seen().len(), elsewhere.seen().len()), (1, 0));
}

#[test]
fn a_chunk_comes_at_once_and_a_cancel_reaches_the_relay_and_is_no_fault() {
    let (hung_up, hang_up) = mpsc::channel();
    let hung_up = Mutex::new(hung_up);
    let relay = Mock::new(move |_, stream| {
        head(stream, 200, EVENTS)?;
        stream.write_all(chunk(json!({"content": "first"}), None).as_bytes())?;
        let _ = stream.read(&mut [0]);
        hung_up.lock().unwrap().send(()).unwrap();
        Ok(())
    });
    let watch = Watch::start(&relay, &[]);
    let stream = watch.open(CHAT, "", prompt().to_string().as_bytes());
    let mut lines = BufReader::new(stream).lines();
    assert!(lines.any(|line| line.unwrap().contains("first")));
    drop(lines);
    hang_up.recv().unwrap();
    let (row, _) = watch.finish();
    assert_eq!(traffic(&row)["set_aside"], 1, "{row}");
    assert_eq!(traffic(&row)["failed"], 0);
}

#[test]
fn a_round_trip_works_and_a_side_requests_404_is_no_fault() {
    let relay = Mock::new(
        |seen, stream| match seen.body["messages"].as_array().map(Vec::len) {
            _ if seen.body["tools"].is_null() => reply(stream, 404, "", "no such thing"),
            Some(1) => reply(stream, 200, EVENTS, call(BEIJING)),
            _ => reply(stream, 200, EVENTS, answer()),
        },
    );
    let watch = Watch::start(&relay, &[]);
    watch.send("GET /v1/models", "", b"");
    watch.ask(&json!({"model": "m", "messages": []}));
    watch.ask(&prompt());
    watch.ask(&with_result("c1"));
    let (row, _) = watch.finish();
    assert_eq!(row["mcp_tools"], "works", "{row}");
    assert_eq!(traffic(&row)["sound"], 2);
    assert_eq!(traffic(&row)["inconclusive"], 0);
}

#[test]
fn a_reply_is_judged_against_its_request() {
    for (request, reply, code) in [
        (prompt(), call("{}"), "args-break-schema"),
        (prompt(), call(&BEIJING.repeat(2)), "args-resent"),
        (
            prompt(),
            call(BEIJING).replace("get_weather", "rm"),
            "tool-undeclared",
        ),
        (with_result("c1"), call(BEIJING), "call-id-duplicated"),
    ] {
        let watch = Watch::start(&streaming(reply), &[]);
        watch.ask(&request);
        assert_eq!(first_finding(&watch.finish().0)["code"], code);
    }
}

#[test]
fn a_refused_history_is_the_relays_fault_only_if_the_client_sent_it_whole() {
    let refusal = r#"{"error":{"message":"An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'."}}"#;
    for (id, blame, remark) in [
        ("c1", "gateway", "sent its history whole"),
        ("c2", "config", "without its call"),
    ] {
        let watch = Watch::start(&Mock::always(400, refusal), &[]);
        watch.ask(&with_result(id));
        let (row, _) = watch.finish();
        assert_eq!(first_finding(&row)["blame"], blame);
        assert!(first_finding(&row).to_string().contains(remark), "{row}");
    }
}

#[test]
fn compressed_bodies_pass_as_they_are_and_are_judged_decoded() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(call("{}").as_bytes()).unwrap();
    let body = gzip.finish().unwrap();
    let sent = body.clone();
    let relay = Mock::new(move |_, stream| reply(stream, 200, "content-encoding: gzip\r\n", &sent));
    let watch = Watch::start(&relay, &[]);
    let request = zstd::encode_all(prompt().to_string().as_bytes(), 1).unwrap();
    let got = watch.send(CHAT, "Content-Encoding: zstd\r\n", &request);
    assert!(got.ends_with(&body));
    assert_eq!(relay.seen()[0].bytes, request);
    assert_eq!(
        first_finding(&watch.finish().0)["code"],
        "args-break-schema"
    );
}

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
