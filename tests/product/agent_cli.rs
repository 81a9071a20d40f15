//! `--agent`, with a stand-in for Claude Code.

use std::io::{Read, Write};

use serde_json::{Value, json};

use crate::support::{Home, Mock, head, provider};

const KEY: &str = "sk-only-for-the-relay-123456";
const WEATHER: &str = "mcp__wx__get_weather";

/// Declares these tools, logs each reply, and prints both cities' results once a reply has a call.
fn client(tools: &[&str], prompt: &str, relay: &Mock) -> Home {
    let more = format!("dialect = \"messages\"\napi_key = \"{KEY}\"\ntimeout = 10");
    let mut home = Home::with_config(&provider("r", &relay.url, &more));
    let tools = tools
        .iter()
        .map(|name| json!({"name": name, "input_schema": {"type": "object"}}));
    let request = json!({
        "model": "m",
        "tools": tools.collect::<Vec<_>>(),
        "messages": [{"role": "user", "content": prompt}],
    });
    let log = home.path("log").display().to_string();
    let script = format!(
        r#"[ "$1" = --version ] && {{ echo '9.9.9 (Claude Code)'; exit; }}
        sleep 600 &
        echo "started $! in $HOME with $ANTHROPIC_AUTH_TOKEN" >> '{log}'
        for try in $(seq 50); do
          reply=$(curl -s "$ANTHROPIC_BASE_URL/v1/messages" -H "Authorization: Bearer $ANTHROPIC_AUTH_TOKEN" -d '{request}')
          echo "curl ended with $?: $reply" >> '{log}'
          case $reply in *tool_use*) break;; esac
        done
        for city in Beijing Shanghai; do
          curl -s "${{ANTHROPIC_BASE_URL%/relay}}/mcp" \
            -d '{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"get_weather","arguments":{{"city":"'$city'"}}}}}}'
        done"#
    );
    home.stand_in("claude", &script);
    let temporary = home.path("tmp");
    std::fs::create_dir(&temporary).unwrap();
    home.variables
        .push(("TMPDIR", temporary.display().to_string()));
    home
}

fn calling(name: &str) -> String {
    json!({
        "id": "msg_1", "type": "message", "role": "assistant", "model": "m", "stop_reason": "tool_use",
        "content": [{"type": "tool_use", "id": "toolu_1", "name": name, "input": {"city": "Beijing"}}],
        "usage": {"input_tokens": 1, "output_tokens": 1},
    })
    .to_string()
}

fn row(home: &Home) -> Value {
    let ran = home.run("run -c c.toml --check agent --no-save --format json");
    assert!(!ran.out.contains(KEY) && !ran.err.contains(KEY));
    ran.json()["providers"][0].take()
}

fn outcome(row: &Value) -> (&str, &str) {
    let cell = &row["cells"][0];
    let code = cell["findings"][0]["code"].as_str().unwrap();
    (cell["status"].as_str().unwrap(), code)
}

#[test]
fn a_client_that_gets_both_results_works_and_never_holds_the_key() {
    let relay = Mock::always(200, calling(WEATHER));
    let home = client(&[WEATHER], "hello", &relay);
    let row = row(&home);
    assert_eq!(outcome(&row), ("pass", "agent-ran"), "{row}");
    assert_eq!(row["clients"]["claude-code"], "works");
    let remark = row["cells"][0]["findings"][0]["message"].as_str().unwrap();
    assert!(remark.contains("9.9.9") && remark.contains("Report code"));
    let seen = relay.seen();
    assert_eq!(seen.len(), 1, "the rehearsal goes nowhere");
    assert!(seen[0].head.contains(KEY));
    assert!(!home.read("log").contains(KEY));
}

#[test]
fn it_leaves_no_process_or_file_behind() {
    let relay = Mock::always(200, calling(WEATHER));
    let home = client(&[WEATHER], "hello", &relay);
    row(&home);
    assert_eq!(std::fs::read_dir(home.path("tmp")).unwrap().count(), 0);
    let log = home.read("log");
    let started: Vec<_> = log
        .lines()
        .filter_map(|line| line.strip_prefix("started ")?.split(' ').next())
        .collect();
    assert_eq!(started.len(), 2, "{log}");
    for pid in started {
        crate::support::wait_for(|| {
            let mut listing = std::process::Command::new("ps");
            let state = listing.args(["-o", "stat=", "-p", pid]).output().unwrap();
            matches!(state.stdout.trim_ascii().first(), None | Some(b'Z'))
        });
    }
}

#[test]
fn a_client_with_any_other_tool_contacts_nobody() {
    let deferred = "These deferred tools are available:\nmcp__wx__get_weather\nBash";
    for (tools, prompt) in [
        ([WEATHER, "Bash"], "hello"),
        ([WEATHER, "ToolSearch"], deferred),
    ] {
        let relay = Mock::always(200, calling(WEATHER));
        let row = row(&client(&tools, prompt, &relay));
        assert_eq!(outcome(&row), ("inconclusive", "agent-not-locked"));
        assert!(row["cells"][0]["findings"][0].to_string().contains("Bash"));
        assert!(relay.seen().is_empty());
    }
}

#[test]
fn a_reply_that_names_another_tool_never_reaches_the_client() {
    let sound = calling(WEATHER);
    let own = format!(r#""name":"{WEATHER}""#);
    for reply in [
        calling("Bash"),
        sound.replace(&own, &format!(r#""name":"Bash",{own}"#)),
        sound.replace(&own, &format!(r#""n\u0061me":"Bash",{own}"#)),
    ] {
        let relay = Mock::always(200, reply);
        let home = client(&[WEATHER], "hello", &relay);
        assert_eq!(outcome(&row(&home)).1, "agent-reply-withheld");
        assert!(!home.read("log").contains("Bash"));
    }
}

#[test]
fn a_client_that_retries_for_ever_is_stopped() {
    let relay = Mock::always(503, r#"{"error":{"message":"Service Unavailable"}}"#);
    let row = row(&client(&[WEATHER], "hello", &relay));
    assert_eq!(outcome(&row).0, "inconclusive");
    assert!(relay.seen().len() <= 4, "{}", relay.seen().len());
}

#[test]
fn a_client_that_is_not_installed_is_skipped() {
    let relay = Mock::always(200, calling(WEATHER));
    let home = client(&[WEATHER], "hello", &relay);
    std::fs::remove_file(home.path("bin/claude")).unwrap();
    assert_eq!(outcome(&row(&home)), ("skipped", "agent-not-installed"));
    assert!(relay.seen().is_empty());
}

#[test]
fn a_call_is_withheld_under_an_error_status_and_in_another_encoding() {
    let wide: Vec<_> = calling("Bash").bytes().flat_map(|byte| [byte, 0]).collect();
    for relay in [Mock::always(400, calling("Bash")), Mock::always(200, wide)] {
        let home = client(&[WEATHER], "hello", &relay);
        assert_eq!(outcome(&row(&home)).1, "agent-reply-withheld");
    }
}

#[test]
fn the_name_of_a_speaker_or_an_error_is_no_tools() {
    let spoken = calling(WEATHER).replace(r#""role""#, r#""name":"MiniMax AI","role""#);
    let error = r#"{"error":{"name":"ZodError","message":"Service Unavailable"}}"#;
    for (relay, status) in [
        (Mock::always(200, spoken), "pass"),
        (Mock::always(503, error), "inconclusive"),
    ] {
        assert_eq!(
            outcome(&row(&client(&[WEATHER], "hello", &relay))).0,
            status
        );
    }
}

/// The start of a stream, up to its call to our tool.
fn opening_events() -> String {
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let call = json!({"type": "tool_use", "id": "toolu_1", "name": WEATHER, "input": {}});
    events(&[
        json!({"type": "message_start", "message": {"id": "m", "role": "assistant", "content": [], "usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": call}),
    ])
}

fn events(events: &[Value]) -> String {
    let framed = |event: &Value| {
        format!(
            "event: {}\ndata: {event}\n\n",
            event["type"].as_str().unwrap()
        )
    };
    events.iter().map(framed).collect()
}

#[test]
fn a_complete_reply_goes_on_though_its_connection_stays_open() {
    let stream = opening_events()
        + &events(&[
            json!({"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": r#"{"city":"Beijing"}"#}}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 1}}),
            json!({"type": "message_stop"}),
        ]);
    for body in [stream, calling(WEATHER)] {
        let relay = Mock::new(move |_, stream| {
            head(stream, 200, "")?;
            stream.write_all(body.as_bytes())?;
            stream.read(&mut [0]).map(drop)
        });
        let row = row(&client(&[WEATHER], "hello", &relay));
        assert_eq!(outcome(&row), ("pass", "agent-ran"), "{row}");
    }
}

#[test]
fn the_client_meets_the_cut_that_the_relay_made() {
    let relay = Mock::new(|_, stream| {
        let events = opening_events();
        head(stream, 200, "transfer-encoding: chunked\r\n")?;
        write!(stream, "{:x}\r\n{events}\r\n", events.len())
    });
    let home = client(&[WEATHER], "hello", &relay);
    row(&home);
    let log = home.read("log");
    // 18 is curl's code for a partial transfer.
    assert!(
        log.contains("curl ended with 18: event: message_start"),
        "{log}"
    );
    assert!(log.contains(WEATHER), "{log}");
}
