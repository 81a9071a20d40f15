//! Relays that try to hang, flood or crash us each end in a clear cell, while a sound row finishes.

use std::io::{Read, Write};
use std::time::Duration;

use relaygrid::testing::model::Cell;
use relaygrid::testing::model::Dialect::Chat;
use relaygrid::testing::model::Status::{self, Fail, Inconclusive, Pass, Warn};
use serde_json::json;

use crate::support::*;

async fn judged(mock: &Mock, timeout: f32) -> Cell {
    let demo = demo();
    let config = provider("hostile", &mock.url, &format!("timeout = {timeout}"))
        + &rows(&demo, &["sound"], &[Chat]);
    let mut run = run(&config, &["fragments"]).await;
    assert_eq!(run.rows[1].cells[0].status(), Some(Pass));
    run.rows.swap_remove(0).cells.remove(0)
}

async fn expect(mock: Mock, status: Status, code: &str) -> Cell {
    let cell = judged(&mock, if code == "timeout" { 0.3 } else { 100.0 }).await;
    assert_eq!(verdict(&cell), (status, code));
    cell
}

fn endless(start: String, piece: Vec<u8>, pause: Duration) -> Mock {
    Mock::new(move |_, stream| {
        reply(stream, 200, "content-type: text/event-stream\r\n", &start)?;
        for _ in 0..10_000 {
            stream.write_all(&piece)?;
            std::thread::sleep(pause);
        }
        Ok(())
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn silence_and_endless_keep_alives_time_out_and_are_not_retried() {
    let silent = Mock::new(|_, stream| stream.read(&mut [0]).map(drop));
    for mock in [
        silent,
        endless(
            String::new(),
            b": ping\n\n".into(),
            Duration::from_millis(10),
        ),
    ] {
        assert_eq!(
            expect(mock, Inconclusive, "timeout").await.attempts[0]
                .exchanges
                .len(),
            1
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_connection_left_open_after_the_last_event_passes() {
    let start = streamed_call(0, BEIJING) + "data: [DONE]\n\n";
    expect(
        endless(start, b": ping\n\n".into(), Duration::from_millis(50)),
        Pass,
        "",
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_endless_body_or_line_or_a_compression_bomb_keeps_its_first_64_kib() {
    let mut bomb = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    bomb.write_all(&vec![b' '; 20 << 20]).unwrap();
    let bomb = bomb.finish().unwrap();
    for mock in [
        endless(
            String::new(),
            format!(": {}\n\n", "x".repeat(60_000)).into(),
            Duration::ZERO,
        ),
        endless("data: ".into(), vec![b'x'; 60_000], Duration::ZERO),
        Mock::new(move |_, stream| reply(stream, 200, "content-encoding: gzip\r\n", &bomb)),
    ] {
        let cell = expect(mock, Inconclusive, "reply-too-large").await;
        assert_eq!(
            cell.attempts[0].exchanges[0]
                .chunks
                .iter()
                .map(|chunk| chunk.text.len())
                .sum::<usize>(),
            64 << 10
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn json_nested_200_000_deep_fails_cleanly() {
    let deep = "[".repeat(200_000) + &"]".repeat(200_000);
    expect(
        Mock::always(200, format!("data: {{\"choices\":{deep}}}\n\n")),
        Fail,
        "json-invalid",
    )
    .await;
    expect(Mock::always(200, deep.clone()), Fail, "json-invalid").await;
    expect(
        Mock::always(200, streamed_call(0, &deep)),
        Fail,
        "args-invalid",
    )
    .await;
    expect(
        Mock::always(400, format!("{{\"error\":{deep}}}")),
        Inconclusive,
        "error-unknown",
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_index_of_four_billion_allocates_nothing() {
    expect(
        Mock::always(200, streamed_call(4_000_000_000, BEIJING)),
        Warn,
        "index-offset",
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn invalid_utf8_fails() {
    let body = streamed_call(0, r#"{"city":"Beijing~"}"#)
        .bytes()
        .map(|byte| if byte == b'~' { 0xff } else { byte })
        .collect::<Vec<_>>();
    expect(Mock::always(200, body), Fail, "utf8-invalid").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_broken_connection_fails_mid_call_and_is_inconclusive_elsewhere() {
    let broken = |event: String| {
        Mock::new(move |_, stream| {
            reply(
                stream,
                200,
                "transfer-encoding: chunked\r\n",
                format!("{:x}\r\n{event}\r\n", event.len()),
            )
        })
    };
    let first_event = streamed_call(0, "{\"ci")
        .split_inclusive("\n\n")
        .next()
        .unwrap()
        .into();
    expect(broken(first_event), Fail, "stream-cut").await;
    expect(
        broken(chunk(json!({"role": "assistant", "content": "Let"}), None)),
        Inconclusive,
        "connection-lost",
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_huge_retry_after_is_not_waited_for() {
    for wait in ["86400", "1e300", "Fri, 01 Jan 2100 00:00:00 GMT"] {
        let mock = Mock::new(move |_, stream| {
            reply(
                stream,
                429,
                &format!("retry-after: {wait}\r\n"),
                "slow down",
            )
        });
        let cell = expect(mock, Inconclusive, "rate-limited").await;
        assert_eq!(cell.attempts[0].exchanges.len(), 1);
        assert!(cell.finding().unwrap().message.contains("too long"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn only_passing_errors_are_retried_and_only_twice() {
    for (status, body, requests) in [
        (503, "overloaded", 3),
        (429, "slow down", 3),
        (429, "insufficient_quota", 1),
        (401, "no", 1),
    ] {
        let mock = Mock::new(move |_, stream| reply(stream, status, "retry-after: 0\r\n", body));
        assert_eq!(judged(&mock, 100.0).await.status(), Some(Inconclusive));
        assert_eq!(mock.seen().len(), requests, "{status} {body}");
    }
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
async fn few_file_descriptors_never_become_a_relays_fault() {
    let demo = demo();
    let home = Home::with_config(
        &(0..60)
            .map(|n| demo.provider(&format!("r{n}"), "sound", &[Chat]))
            .collect::<String>(),
    );
    let script = format!(
        "ulimit -n 80 && exec {} run -c c.toml --no-save",
        Home::BINARY
    );
    let output = home.command("sh").args(["-c", &script]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("60 rows (60 pass), 300 requests"));
}
