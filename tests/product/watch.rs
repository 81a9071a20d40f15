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

/// Sends one request for each reply.
fn session(request: &Value, replies: Vec<(u16, String)>) -> (Value, String) {
    let requests = replies.len();
    let queue = Mutex::new(replies.into_iter());
    let relay = Mock::new(move |_, stream| {
        let (status, body) = queue.lock().unwrap().next().unwrap();
        reply(stream, status, EVENTS, body)
    });
    let watch = Watch::start(&relay, &[]);
    for _ in 0..requests {
        watch.ask(request);
    }
    watch.finish()
}

#[test]
fn a_client_that_hangs_up_on_a_broken_event_has_not_cancelled() {
    for (event, failed, told) in [("data: {\"choices\":\n\n", 1, "0 of 1"), ("", 0, "hung up")] {
        let relay = Mock::new(move |_, stream| {
            head(stream, 200, EVENTS)?;
            let words = |text| chunk(json!({"content": text}), None);
            stream.write_all((words("first") + event + &words("last")).as_bytes())?;
            stream.read(&mut [0]).map(drop)
        });
        let watch = Watch::start(&relay, &[]);
        let stream = watch.open(CHAT, "", prompt().to_string().as_bytes());
        assert!(
            BufReader::new(stream)
                .lines()
                .any(|line| line.unwrap().contains("last"))
        );
        let (row, everything) = watch.finish();
        assert_eq!(traffic(&row)["failed"], failed, "{row}");
        assert!(everything.contains(told), "{everything}");
    }
}

#[test]
fn the_verdict_follows_the_rate_of_a_fault_and_whether_it_goes_on() {
    let times = |count, reply: &(u16, String)| vec![reply.clone(); count];
    let (sound, slip) = ((200, call(BEIJING)), (200, call("{}")));
    let refused = (400, r#"{"error":{"message":"Bad request"}}"#.into());
    for (replies, verdict) in [
        (vec![vec![slip.clone(), sound.clone()]; 10], "unreliable"),
        (
            vec![times(40, &sound), times(3, &slip), times(40, &sound)],
            "will work here.",
        ),
        (vec![times(80, &sound), times(3, &slip)], "unreliable"),
        (
            vec![times(1, &sound), times(30, &refused)],
            "Could not be tested",
        ),
    ] {
        let request = with_result("c1").to_string().replace("c1", "c0");
        let (_, everything) = session(&request.parse().unwrap(), replies.concat());
        assert!(everything.contains(verdict), "{verdict}: {everything}");
    }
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
fn a_history_that_the_client_broke_is_not_blamed_on_the_relay() {
    let text = |text| json!({"type": "text", "text": text});
    let call = json!({"type": "tool_use", "id": "t", "name": "f", "input": {}});
    let result = json!({"type": "tool_result", "tool_use_id": "t"});
    let empty = "messages: text content blocks must be non-empty";
    for (calls, results, error, blame) in [
        (
            json!([call, call]),
            json!([result, result]),
            "`tool_use` ids must be unique",
            "config",
        ),
        (json!([text(""), call]), json!([result]), empty, "config"),
        (json!([call]), json!([result]), empty, "unknown"),
        (
            json!([call]),
            json!([text("x"), result]),
            "`tool_use` ids were found without `tool_result` blocks",
            "config",
        ),
    ] {
        let relay = Mock::always(400, json!({"error": {"message": error}}).to_string());
        let watch = Watch::start(&relay, &[]);
        let messages =
            json!([{"role": "assistant", "content": calls}, {"role": "user", "content": results}]);
        watch.send(
            "POST /v1/messages",
            "",
            json!({"messages": messages}).to_string().as_bytes(),
        );
        assert_eq!(first_finding(&watch.finish().0)["blame"], blame, "{error}");
    }
}

#[test]
fn a_call_must_be_declared_or_deferred_by_its_whole_name() {
    let list = "These deferred tools are available:\nCronList\nmcp__a__bc";
    let mut deferring = request(json!([{"role": "user", "content": list}]));
    deferring["tools"][0]["function"]["name"] = "ToolSearch".into();
    let mut capitals = prompt();
    capitals["tools"][0]["function"]["parameters"]["type"] = "OBJECT".into();
    for (request, name, failed) in [
        (&deferring, "CronList", 0),
        (&deferring, "mcp__a__b", 1),
        (&json!({"stream": true, "messages": []}), "Bash", 1),
        (&capitals, "get_weather", 1),
    ] {
        let (row, _) = session(
            request,
            vec![(200, call("{}").replace("get_weather", name))],
        );
        assert_eq!(traffic(&row)["failed"], failed, "{name}");
    }
}

#[test]
fn many_headers_a_chunked_get_and_the_wish_for_trailers_pass() {
    let relay = Mock::always(200, "");
    let watch = Watch::start(&relay, &[]);
    let many: String = (0..200)
        .map(|number| format!("x-{number}: 1\r\n"))
        .collect();
    let headers = format!("{many}TE: trailers\r\nTrailer: x-sum\r\nTransfer-Encoding: chunked\r\n");
    let mut stream = TcpStream::connect(&watch.host).unwrap();
    let request = format!(
        "GET {}/x HTTP/1.1\r\n{headers}\r\n1\r\na\r\n0\r\n\r\n",
        watch.prefix
    );
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_exact(&mut [0]).unwrap();
    let head = &relay.seen()[0].head;
    assert!(headers.lines().all(|line| head.contains(line)), "{head}");
    watch.finish();
}
