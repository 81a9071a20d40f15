//! What the tests of `watch` share: the real binary around a command, and simple traffic.

mod forwarding;
mod judging;
mod keeping;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::support::{Home, Mock, chunk, reply, streamed_call};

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
