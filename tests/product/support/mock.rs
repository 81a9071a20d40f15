use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

/// A server that writes raw bytes, for what no well-behaved HTTP library would send.
pub struct Mock {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

#[derive(Clone)]
pub struct Seen {
    /// The request line and the headers.
    pub head: String,
    pub body: Value,
    pub bytes: Vec<u8>,
}

impl Mock {
    pub fn new(
        answer: impl Fn(&Seen, &mut TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (seen, answer) = (Arc::new(Mutex::new(Vec::new())), Arc::new(answer));
        let log = seen.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (log, answer) = (log.clone(), answer.clone());
                std::thread::spawn(move || {
                    let request = read(&stream)?;
                    log.lock().unwrap().push(request.clone());
                    answer(&request, &mut stream)
                });
            }
        });
        Self { url, seen }
    }

    pub fn always(status: u16, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        Self::new(move |_, stream| reply(stream, status, "", &body))
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }
}

fn read(stream: &TcpStream) -> io::Result<Seen> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head)? > 2 {}
    let length = head.lines().find_map(|line| {
        line.to_lowercase()
            .strip_prefix("content-length: ")?
            .parse()
            .ok()
    });
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok(Seen {
        head,
        body: serde_json::from_slice(&body).unwrap_or_default(),
        bytes: body,
    })
}

/// Starts a body that ends when the connection closes. Each extra header ends with CRLF.
pub fn head(stream: &mut TcpStream, status: u16, headers: &str) -> io::Result<()> {
    stream
        .write_all(format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n").as_bytes())
}

pub fn reply(
    stream: &mut TcpStream,
    status: u16,
    headers: &str,
    body: impl AsRef<[u8]>,
) -> io::Result<()> {
    head(stream, status, headers)?;
    stream.write_all(body.as_ref())
}

/// One event of a Chat stream.
pub fn chunk(delta: Value, finish: Option<&str>) -> String {
    format!(
        "data: {}\n\n",
        json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
    )
}

/// A Chat stream with one call to `get_weather`, but for its `[DONE]`.
pub fn streamed_call(index: u64, arguments: &str) -> String {
    let call = json!({"index": index, "id": "c1", "type": "function", "function": {"name": "get_weather", "arguments": arguments}});
    chunk(json!({"role": "assistant", "tool_calls": [call]}), None)
        + &chunk(json!({}), Some("tool_calls"))
}

pub const BEIJING: &str = r#"{"city":"Beijing"}"#;
