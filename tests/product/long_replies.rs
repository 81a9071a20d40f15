//! Long replies are judged whole, and their evidence is bounded.

use relaygrid::testing::format;
use relaygrid::testing::model::{Exchange, Run, Status};
use relaygrid::testing::report::{Format, render};
use serde_json::json;

use crate::secrets::assert_hidden;
use crate::support::*;

fn words(count: usize) -> String {
    (0..count)
        .map(|n| {
            chunk(
                json!({"role": "assistant", "content": format!("word{n} ")}),
                None,
            )
        })
        .collect()
}

fn first_exchange(run: &Run) -> &Exchange {
    &run.rows[0].cells[0].attempts[0].exchanges[0]
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_sound_reply_keeps_its_ends_and_its_call_and_says_what_is_left_out() {
    let call = streamed_call(0, BEIJING);
    let (call, finish) = call.split_at(call.find("\n\n").unwrap() + 2);
    let body = words(10_000) + call + &words(10_000) + finish;
    let run = run(
        &provider("a", &Mock::always(200, body.clone()).url, ""),
        &["fragments"],
    )
    .await;
    assert_eq!(run.rows[0].cells[0].status(), Some(Status::Pass));

    let mut position = 0;
    for chunk in &first_exchange(&run).chunks {
        match chunk.left_out {
            Some(_) => assert!(chunk.text.starts_with("[relaygrid left out")),
            None => {
                assert!(body[position..].starts_with(&chunk.text) && chunk.text.ends_with("\n\n"))
            }
        }
        position += chunk.left_out.unwrap_or(chunk.text.len());
    }
    assert_eq!(position, body.len());
    assert!(
        first_exchange(&run)
            .chunks
            .iter()
            .any(|chunk| chunk.text == call)
    );

    let saved = render(&run, Format::Json);
    assert!(saved.len() < 300_000, "{} bytes", saved.len());
    assert_eq!(format::parse(saved.as_bytes()).unwrap(), run);
}

#[tokio::test(flavor = "multi_thread")]
async fn long_faulty_replies_are_whole_while_there_is_room_and_always_keep_the_offending_chunk() {
    let filler = format!(": {}\n\n", "x".repeat(4_000)).repeat(1_500);
    let body = filler.clone() + "data: {broken}\n\n" + &filler + &streamed_call(0, BEIJING);
    let run = run_repeated(
        &provider("a", &Mock::always(200, body).url, ""),
        &["fragments"],
        3,
    )
    .await;
    let mut whole = 0;
    for attempt in &run.rows[0].cells[0].attempts {
        let exchange = &attempt.exchanges[attempt.telling_exchange()];
        let marked = attempt.findings[0].chunk;
        assert_eq!(exchange.chunks[marked.unwrap()].text, "data: {broken}\n\n");
        whole += usize::from(exchange.chunks.iter().all(|chunk| chunk.left_out.is_none()));
    }
    assert_eq!(whole, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_piece_of_a_key_shows_at_the_edge_of_a_gap() {
    let key = "QZXQZJQZKQZWQZVQZYQZ";
    let pieces = key
        .as_bytes()
        .chunks(2)
        .map(|piece| str::from_utf8(piece).unwrap());
    let once: String = pieces
        .map(|piece| chunk(json!({"role": "assistant", "content": piece}), None))
        .collect();
    let mock = Mock::always(200, once.repeat(2_000) + &streamed_call(0, BEIJING));
    let run = run(
        &provider("a", &mock.url, &format!("api_key = {key:?}")),
        &["fragments"],
    )
    .await;
    let chunks = &first_exchange(&run).chunks;
    assert!(chunks.iter().any(|chunk| chunk.left_out.is_some()));
    assert!(chunks.iter().all(|chunk| !chunk.text.contains(['Q', 'Z'])));
    assert_hidden(key, &render(&run, Format::Json));
}
