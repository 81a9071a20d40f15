//! One cause has one blame, and a control that could not be tested is evidence of nothing.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use proptest::sample::select;
use relaygrid::testing::checks::Suite;
use relaygrid::testing::model::Dialect::{self, Chat, Gemini, Messages, Responses};
use relaygrid::testing::model::{Blame, Outcome, Reading, Row, Status};
use serde_json::json;
use strum::VariantArray;

use crate::properties::check;
use crate::support::*;

fn row(
    dialect: Dialect,
    checks: &[&str],
    script: impl FnMut(&Sent) -> Fate + Send + 'static,
) -> Row {
    simulate(&simulated_row("a", dialect, "a"), plan(checks, 1), script)
        .rows
        .remove(0)
}

#[test]
fn one_error_has_one_blame_whichever_check_meets_it() {
    let errors = vec![
        "Invalid 'tools[0].function.name': string does not match pattern. Expected a string that matches the pattern '^[a-zA-Z0-9_-]+$'.",
        "Invalid schema for function 'get_weather': None is not of type 'object'.",
        "Bad request",
        "Something went wrong",
        "API key not valid. Please pass a valid API key.",
        "用户额度不足, 剩余额度: $0.00",
        "Upstream request failed",
        "Failed to call a function. Please adjust your prompt. See 'failed_generation' for more details.",
        "This model's maximum context length is 4096 tokens",
        "No available accounts: this group only allows Claude Code clients",
    ];
    let beyond_core: Vec<_> = up_to(Suite::Full)
        .into_iter()
        .filter(|check| !CORE.contains(check))
        .collect();
    let suites = vec![up_to(Suite::Full), beyond_core];
    let cases = (
        select(errors),
        select(vec![400u16, 403, 422, 500]),
        select(Dialect::VARIANTS),
        select(suites),
    );
    check(120, cases, |(error, status, dialect, checks)| {
        let row = row(dialect, &checks, move |_| Fate::Error(status, error));
        let findings = row
            .cells
            .iter()
            .filter_map(|cell| cell.finding())
            .filter(|finding| finding.status != Status::Skipped);
        let blames: BTreeSet<_> = findings.map(|finding| finding.blame.to_string()).collect();
        assert_eq!(blames.len(), 1, "{blames:?}");
    });
}

#[test]
fn an_outage_that_begins_between_turns_convicts_nobody() {
    for status in [400, 429, 502] {
        let row = row(Chat, &["round-trip"], move |sent| match sent.nth {
            0 => Fate::sound(),
            _ => Fate::Error(status, "Request failed"),
        });
        assert_eq!(
            row.cells[0].status(),
            Some(Status::Inconclusive),
            "{status}"
        );
    }
}

#[test]
fn a_denial_that_only_tools_draw_is_not_the_accounts() {
    for &dialect in Dialect::VARIANTS {
        let row = row(dialect, CORE, |_| Fate::relay("denies-tools"));
        for cell in &row.cells {
            assert_eq!(verdict(cell), (Status::Fail, "tools-refused"), "{dialect}");
            assert_eq!(
                cell.attempts[0].controls[0].reading,
                Reading::Contrast {
                    worked: 3,
                    failed: 6
                }
            );
        }
    }
}

#[test]
fn a_denial_of_an_agents_shape_alone_convicts_nobody() {
    let row = row(Messages, &["client-shape"], |_| Fate::relay("denies-tools"));
    assert_eq!(
        verdict(&row.cells[0]),
        (Status::Inconclusive, "access-denied")
    );
}

#[test]
fn a_control_that_meets_an_outage_is_untested() {
    let row = row(Chat, &["round-trip"], |sent| match sent.is_stream {
        true => Fate::Error(503, "Service unavailable"),
        false => Fate::relay("rewrites-ids"),
    });
    let outcomes: Vec<_> = row.cells[0].attempts[0]
        .controls
        .iter()
        .map(|control| control.outcome)
        .collect();
    assert_eq!(outcomes, [Outcome::Untested]);
}

#[test]
fn a_costly_fault_in_one_check_leaves_another_check_its_verdict() {
    let row = row(Chat, CORE, |sent| match sent.is_stream {
        true => Fate::relay("loses-fragment"),
        false => Fate::relay("refuses-results"),
    });
    let statuses: Vec<_> = row.cells.iter().map(|cell| cell.status()).collect();
    assert_eq!(statuses, [Some(Status::Fail); 3]);
}

#[test]
fn one_lucky_control_names_no_cause() {
    let mut lucky = true;
    let row = row(Chat, &["parallel"], move |sent| {
        let has_flag = sent.body.contains("parallel_tool_calls");
        Fate::relay(if has_flag && std::mem::take(&mut lucky) {
            "sound"
        } else {
            "one-call-model"
        })
    });
    assert_eq!(verdict(&row.cells[0]), (Status::Fail, "one-call-only"));
}

#[test]
fn hidden_thinking_is_still_sent_back() {
    let row = row(Messages, &["reasoning"], |_| Fate::relay("hides-thinking"));
    let finding = row.cells[0].finding().unwrap();
    assert_eq!(
        (finding.status, finding.code.as_str(), finding.blame),
        (Status::Fail, "thinking-block-dropped", Blame::Gateway)
    );
}

#[test]
fn the_refusal_of_our_own_adaptation_does_not_hide_the_first_error() {
    let row = row(Chat, &["fragments"], |sent| {
        match sent.body.contains("reasoning_effort") {
            true => Fate::Error(
                400,
                "Unsupported value: 'reasoning_effort' does not support 'none' with this model.",
            ),
            false => Fate::Error(
                400,
                "Function tools with reasoning_effort are not supported for this model",
            ),
        }
    });
    let message = &row.cells[0].finding().unwrap().message;
    assert!(
        message.contains("Function tools with reasoning_effort"),
        "{message}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_real_last_event_ends_a_stream() {
    let event = |json: serde_json::Value| {
        format!(
            "event: {}\ndata: {json}\n\n",
            json["type"].as_str().unwrap()
        )
    };
    let block = |index: u8, start, delta| {
        [
            event(json!({"type": "content_block_start", "index": index, "content_block": start})),
            event(json!({"type": "content_block_delta", "index": index, "delta": delta})),
            event(json!({"type": "content_block_stop", "index": index})),
        ]
        .concat()
    };

    let first = event(
        json!({"type": "message_start", "message": {"id": "m", "role": "assistant", "content": [], "usage": {"input_tokens": 9, "output_tokens": 1}}}),
    ) + &block(
        0,
        json!({"type": "text", "text": ""}),
        json!({"type": "text_delta", "text": "message_stop"}),
    );
    let rest = block(
        1,
        json!({"type": "tool_use", "id": "t1", "name": "get_weather", "input": {}}),
        json!({"type": "input_json_delta", "partial_json": BEIJING}),
    ) + &event(
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 9}}),
    ) + &event(json!({"type": "message_stop"}));
    let call = json!({"functionCall": {"name": "get_weather", "args": {"city": "Beijing"}}});
    let gemini = json!({"candidates": [{"content": {"role": "model", "parts": [call]}, "finishReason": "STOP"}]});
    for (dialect, pieces) in [
        (Messages, [first, rest]),
        (Gemini, [String::new(), format!("data: {gemini}\r\n\r\n")]),
    ] {
        let mock = Mock::new(move |_, stream| {
            head(stream, 200, "content-type: text/event-stream\r\n")?;
            for piece in &pieces {
                stream.write_all(piece.as_bytes())?;
                std::thread::sleep(std::time::Duration::from_millis(400));
            }
            // The connection stays open.
            stream.read(&mut [0]).map(drop)
        });
        let run = run(
            &provider("a", &mock.url, &format!("dialect = \"{dialect}\"")),
            &["fragments"],
        )
        .await;
        assert_eq!(
            verdict(&run.rows[0].cells[0]),
            (Status::Pass, ""),
            "{dialect}"
        );
    }
}

#[test]
fn skipped_namespace_tools_are_not_blamed_on_the_model() {
    let row = row(Responses, &["client-shape"], |_| {
        Fate::relay("skips-namespaces")
    });
    assert_eq!(row.cells[0].finding().unwrap().blame, Blame::Gateway);
}
