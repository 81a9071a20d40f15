//! Seeded, so that a failure repeats.

use std::io::Write;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use relaygrid::testing::diagnose::{judge, judge_abandoned};
use relaygrid::testing::model::RequestFacts;
use relaygrid::testing::model::{Capture, Dialect};
use relaygrid::testing::sse;
use strum::VariantArray;

use crate::support::*;

pub fn check<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    };
    let test = |value| {
        test(value);
        Ok(())
    };
    TestRunner::new(config).run(&strategy, test).unwrap();
}

/// The streams of some sound and some broken relays, in every dialect.
fn streams(runtime: &tokio::runtime::Runtime) -> Vec<(Dialect, String)> {
    streams_of(
        runtime,
        &[
            "always-thinks",
            "own-spelling",
            "crlf",
            "merges-calls",
            "cuts-stream",
        ],
    )
}

fn streams_of(runtime: &tokio::runtime::Runtime, relays: &[&str]) -> Vec<(Dialect, String)> {
    let run = runtime.block_on(async {
        let demo = demo();
        run(&rows(&demo, relays, Dialect::VARIANTS), &["parallel"]).await
    });
    let body = |row: &relaygrid::testing::model::Row| {
        row.cells[0].attempts[0].exchanges[0]
            .chunks
            .iter()
            .map(|chunk| chunk.text.as_str())
            .collect()
    };
    run.rows
        .iter()
        .map(|row| (row.dialect, body(row)))
        .collect()
}

#[test]
fn frames_cover_the_stream_and_agree_with_another_decoder() {
    let pieces = vec![
        "data:", "data: ", "data", "event: a", ": c", "id: 1", "x", "北", " ", "\n", "\n", "\n\n",
        "\r\n", "\r",
    ];
    check(
        2000,
        prop::collection::vec(select(pieces), 0..30),
        |pieces| {
            let stream = pieces.concat() + "\n";
            let spans: Vec<_> = sse::frames(stream.as_bytes())
                .map(|frame| &stream[frame.span])
                .collect();
            assert_eq!(spans.concat(), stream);

            let ours = sse::frames(stream.as_bytes())
                .filter(|frame| frame.ended)
                .filter_map(|frame| frame.data);
            let ours: Vec<_> = ours
                .map(|data| String::from_utf8(data.into_owned()).unwrap())
                .collect();
            let (mut decoder, mut bytes) = (sse_core::SseDecoder::new(), stream.as_bytes());
            let theirs = std::iter::from_fn(|| decoder.next(&mut bytes)).filter_map(|event| {
                match event.unwrap() {
                    sse_core::SseEvent::Message(message) => Some(message.data),
                    _ => None,
                }
            });
            assert_eq!(ours, theirs.collect::<Vec<_>>());
        },
    );
}

#[test]
fn any_split_of_the_same_bytes_gives_the_same_verdict_and_evidence() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let judged = |dialect: Dialect, body: &str, cuts: Vec<usize>| {
        let body = body.as_bytes().to_vec();
        let mock = Mock::new(move |_, stream| {
            stream.set_nodelay(true)?;
            head(stream, 200, "transfer-encoding: chunked\r\n")?;
            let ends = [&[0], &cuts[..], &[body.len()]].concat();
            for piece in ends
                .windows(2)
                .map(|ends| &body[ends[0]..ends[1]])
                .filter(|piece| !piece.is_empty())
            {
                stream.write_all(
                    &[format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat(),
                )?;
            }
            stream.write_all(b"0\r\n\r\n")
        });
        let run = runtime.block_on(run(
            &provider("a", &mock.url, &format!("dialect = \"{dialect}\"")),
            &["fragments"],
        ));
        let attempt = &run.rows[0].cells[0].attempts[0];
        let texts: Vec<_> = attempt.exchanges[0]
            .chunks
            .iter()
            .map(|chunk| chunk.text.clone())
            .collect();
        (
            attempt.status,
            attempt.findings.clone(),
            attempt.exchanges[0].calls.clone(),
            texts,
        )
    };
    check(
        60,
        (
            select(streams(&runtime)),
            prop::collection::vec(any::<Index>(), 1..200),
        ),
        |((dialect, body), cuts)| {
            let mut cuts: Vec<_> = cuts.iter().map(|cut| cut.index(body.len())).collect();
            cuts.sort_unstable();
            assert_eq!(
                judged(dialect, &body, cuts),
                judged(dialect, &body, Vec::new())
            );
        },
    );
}

#[test]
fn no_damage_to_a_stream_panics_or_points_outside_it() {
    let patches = vec![
        "",
        "null",
        "\"",
        "{",
        "}",
        "[]",
        "\n\n",
        "-1",
        "4000000000",
        "\\",
        "北",
        "\"type\":7,",
        "\"item\":1,",
    ];
    let edits = prop::collection::vec((any::<Index>(), 0..12usize, select(patches)), 0..6);
    check(
        1500,
        (
            select(streams(&tokio::runtime::Runtime::new().unwrap())),
            edits,
        ),
        |((dialect, body), edits)| {
            let mut body = body.into_bytes();
            for (at, length, patch) in edits {
                let at = at.index(body.len());
                body.splice(at..body.len().min(at + length), patch.bytes());
            }
            let (length, facts) = (
                body.len(),
                RequestFacts {
                    dialect: Some(dialect),
                    stream: Some(true),
                    ..RequestFacts::default()
                },
            );
            let findings = judge(
                &Capture {
                    body,
                    status: Some(200),
                    ..Capture::default()
                },
                &facts,
            )
            .findings;
            assert!(
                findings
                    .iter()
                    .all(|finding| finding.offset <= Some(length))
            );
        },
    );
}

#[test]
fn a_cancel_at_any_byte_of_a_sound_stream_is_no_fault() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for (dialect, body) in streams_of(&runtime, &["always-thinks", "own-spelling", "crlf"]) {
        let facts = RequestFacts {
            dialect: Some(dialect),
            stream: Some(true),
            ..RequestFacts::default()
        };
        // Gemini allows no comments.
        let keep_alive = if dialect == Dialect::Gemini {
            ""
        } else {
            ": wait\n\n"
        };
        let body = format!("{keep_alive}{body}");
        // Between the ends of lines, every cut leaves the same whole events.
        let ends = body
            .match_indices(['\r', '\n'])
            .flat_map(|(at, _)| [at - 1, at, at + 1]);
        for end in ends {
            let mut capture = Capture {
                status: Some(200),
                headers: vec![("content-type".into(), "text/event-stream".into())],
                body: body.as_bytes()[..end].into(),
                ..Capture::default()
            };
            let findings = judge_abandoned(&mut capture, &facts, b"").map(|broken| broken.findings);
            assert!(findings.is_none(), "{dialect} at {end}: {findings:?}");
        }
    }
}
