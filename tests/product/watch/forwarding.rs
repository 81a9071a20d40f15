//! What `watch` forwards, and how.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::{Mutex, mpsc};

use serde_json::json;

use super::{CHAT, EVENTS, KEY, Watch, call, first_finding, prompt, traffic};
use crate::support::{Mock, chunk, head, reply};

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
