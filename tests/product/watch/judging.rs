//! What `watch` finds, and whom it blames.

use std::io::{BufRead, BufReader, Read, Write};

use serde_json::json;

use super::{
    CHAT, EVENTS, Watch, answer, call, first_finding, prompt, request, session, streaming, traffic,
    with_result,
};
use crate::support::{BEIJING, Mock, chunk, head, reply};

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
