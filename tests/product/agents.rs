//! What the checks beyond the three rounds send and conclude, where an agent CLI would meet it.

use relaygrid::testing::model::Dialect::{self, Chat, Gemini, Messages, Responses};
use relaygrid::testing::model::{Client, Finding, Role, Row, Status, Support};
use relaygrid::testing::verdict::{Outlook, RowVerdict, Verdicts};
use relaygrid::testing::wording;
use serde_json::{Value, json};

use crate::support::*;

fn row_of(relays: &'static str, dialect: Dialect, model: &str, checks: &[&str]) -> Row {
    let config =
        simulated_row("a", dialect, "a").replace("model = \"m\"", &format!("model = {model:?}"));
    let mut run = simulate(&config, plan(checks, 1), move |_| Fate::relay(relays));
    run.rows.remove(0)
}

fn finding(relays: &'static str, dialect: Dialect, model: &str, check: &str) -> Finding {
    let row = row_of(relays, dialect, model, &[check]);
    row.cells[0].finding().expect(relays).clone()
}

/// Of the requests that count.
fn bodies(row: &Row) -> Vec<Value> {
    let tests = row.cells[0].attempts[0].tests();
    let bodies = tests.map(|exchange| exchange.request.body.as_deref().unwrap());
    bodies
        .map(|body| serde_json::from_str(body).unwrap())
        .collect()
}

#[test]
fn claude_code_searches_for_its_tool_with_its_own_output_limit() {
    let row = row_of("sound", Messages, "claude-opus-5-6", &["client-shape"]);
    let [search, call, _] = &bodies(&row)[..] else {
        panic!("a search, a call and an answer");
    };
    assert_eq!(search["max_tokens"], 128_000);
    assert_eq!(search["tools"][0]["name"], "ToolSearch");
    assert_eq!(search["messages"][1]["role"], "system");
    let name = "mcp__weather__get_weather";
    assert_eq!(
        call["messages"][3]["content"][0]["content"],
        json!([{"type": "tool_reference", "tool_name": name}])
    );
    let found = call["tools"].as_array().unwrap().last().unwrap();
    assert_eq!(
        (&found["name"], &found["defer_loading"]),
        (&json!(name), &json!(true))
    );
}

#[test]
fn codex_has_three_shapes_and_no_output_limit() {
    for (model, kinds, first_item, requests) in [
        (
            "unknown",
            json!(["namespace", "function", "web_search"]),
            "message",
            2,
        ),
        (
            "gpt-5.5",
            json!(["tool_search", "function", "web_search"]),
            "message",
            5,
        ),
        ("gpt-6.3-astra", json!([]), "additional_tools", 4),
    ] {
        let row = row_of("sound", Responses, model, &["client-shape"]);
        assert_eq!(row.cells[0].status(), Some(Status::Pass), "{model}");
        let bodies = bodies(&row);
        let first = bodies
            .iter()
            .find(|body| body["tool_choice"] == "auto")
            .unwrap();
        let tools = first["tools"].as_array().into_iter().flatten();
        let mut sent: Vec<_> = tools.map(|tool| tool["type"].clone()).collect();
        sent.dedup();
        assert_eq!(json!(sent), kinds);
        assert_eq!(
            (&first["input"][0]["type"], bodies.len()),
            (&json!(first_item), requests)
        );
        assert!(first.get("max_output_tokens").is_none());
    }
}

#[test]
fn a_relay_that_keeps_one_part_of_a_result_breaks_codex_alone() {
    let checks = [CORE, &["client-shape"]].concat();
    for (dialect, client, support) in [
        (Responses, Client::Codex, Support::Breaks),
        (Messages, Client::ClaudeCode, Support::Works),
    ] {
        let row = row_of("first-part-only", dialect, "m", &checks);
        assert_eq!(RowVerdict::of(&row).support(client), support);
    }
}

#[test]
fn a_cap_that_the_clients_own_tools_pass_is_named() {
    for (dialect, model) in [
        (Chat, "m"),
        (Messages, "m"),
        (Gemini, "m"),
        (Responses, "m"),
        (Responses, "gpt-5.5"),
        (Responses, "gpt-6.3-astra"),
    ] {
        let found = finding("two-tools", dialect, model, "client-shape");
        assert!(
            found.status == Status::Fail
                && found
                    .message
                    .starts_with("Refused: the client's number of tools. "),
            "{dialect} {model}: {found:?}"
        );
    }
}

#[test]
fn the_remedy_gives_each_setting_that_a_working_trip_needed() {
    for (relays, dialect, model, settings) in [
        (
            "caps-output",
            Messages,
            "m",
            "Claude Code with CLAUDE_CODE_MAX_OUTPUT_TOKENS=8192.",
        ),
        (
            "caps-output",
            Chat,
            "m",
            "opencode with OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX=8192.",
        ),
        (
            "drops-references",
            Messages,
            "m",
            "with ENABLE_TOOL_SEARCH=false.",
        ),
        (
            "drops-system-role",
            Messages,
            "m",
            "with ENABLE_TOOL_SEARCH=false.",
        ),
        (
            "no-thinking-field",
            Messages,
            "m",
            "with CLAUDE_CODE_DISABLE_THINKING=1.",
        ),
        (
            "no-hosted-tools",
            Responses,
            "m",
            "with web_search = \"disabled\"",
        ),
        (
            "skips-tool-search",
            Responses,
            "gpt-5.5",
            "with omit_tools_from = [\"deferred\", \"code_mode\"]",
        ),
        (
            "caps-output+no-cache-markers+drops-deferred",
            Messages,
            "m",
            "DISABLE_PROMPT_CACHING=1 and ENABLE_TOOL_SEARCH=false and CLAUDE_CODE_MAX_OUTPUT_TOKENS=8192.",
        ),
    ] {
        let remedy = finding(relays, dialect, model, "client-shape").remedy;
        assert!(remedy.contains(settings), "{relays}: {remedy}");
    }
    let incurable = finding(
        "caps-output+own-system-prompt",
        Messages,
        "m",
        "client-shape",
    );
    assert!(
        !incurable.remedy.contains("CLAUDE_CODE"),
        "{}",
        incurable.remedy
    );
}

#[test]
fn a_limit_that_is_refused_with_no_reason_is_found_and_lowered() {
    let run = simulate(
        &simulated_row("a", Messages, "a"),
        plan(&["client-shape"], 1),
        |sent| {
            let body: Value = serde_json::from_str(sent.body).unwrap();
            if body["max_tokens"].as_u64() > Some(4096) {
                Fate::Error(400, "Bad request")
            } else {
                Fate::sound()
            }
        },
    );
    let found = run.rows[0].cells[0].finding().unwrap();
    assert!(
        found
            .message
            .starts_with("Refused: the client's output limit."),
        "{}",
        found.message
    );
    assert!(
        found.remedy.contains("CLAUDE_CODE_MAX_OUTPUT_TOKENS=4096"),
        "{}",
        found.remedy
    );
}

#[test]
fn one_stray_400_does_not_cost_the_shape_its_tool_search() {
    let run = simulate(
        &simulated_row("a", Messages, "a"),
        plan(&["client-shape"], 1),
        |sent| match sent.nth {
            0 => Fate::Error(400, "Bad request"),
            _ => Fate::relay("drops-references"),
        },
    );
    assert_eq!(
        verdict(&run.rows[0].cells[0]),
        (Status::Fail, "tool-search-lost")
    );
}

#[test]
fn a_relay_that_names_a_lower_limit_each_time_is_not_followed_for_ever() {
    let run = simulate(
        &simulated_row("a", Messages, "a"),
        plan(&["client-shape"], 1),
        |sent| {
            let body: Value = serde_json::from_str(sent.body).unwrap();
            let limit = body["max_tokens"].as_u64().unwrap();
            let error = format!(
                "max_tokens: {limit} > {}, which is the maximum allowed number of output tokens for m",
                limit - 1
            );
            if limit > 8192 {
                Fate::Error(400, error.leak())
            } else {
                Fate::sound()
            }
        },
    );
    assert!(run.requests() <= 20, "{}", run.requests());
    assert!(
        run.rows[0].cells[0]
            .finding()
            .unwrap()
            .remedy
            .contains("TOKENS=8192")
    );
}

#[test]
fn claude_code_gives_up_searching_at_once_only_for_the_words_that_it_knows() {
    for (error, expected) in [
        (
            "Input tag 'tool_reference' found using 'type' does not match",
            Status::Pass,
        ),
        (
            "Invalid value: 'tool_reference'. Supported values are: 'input_text'",
            Status::Warn,
        ),
    ] {
        let run = simulate(
            &simulated_row("a", Messages, "a"),
            plan(&["client-shape"], 1),
            move |sent| {
                if sent.body.contains("tool_reference") {
                    Fate::Error(400, error)
                } else {
                    Fate::sound()
                }
            },
        );
        assert_eq!(run.rows[0].cells[0].status(), Some(expected), "{error}");
    }
}

#[test]
fn ids_that_restart_break_claude_code_and_only_limit_the_others() {
    let checks = [CORE, &["results", "client-shape"]].concat();
    let claude = RowVerdict::of(&row_of("names-ids", Messages, "m", &checks));
    assert_eq!(
        (claude.outlook(), claude.support(Client::ClaudeCode)),
        (Outlook::Broken, Support::Breaks)
    );
    let opencode = RowVerdict::of(&row_of("names-ids", Chat, "m", &checks));
    assert_eq!(opencode.outlook(), Outlook::Limited);
}

#[test]
fn a_refusal_is_bisected_to_its_keywords_and_the_rest_is_still_tested() {
    let row = row_of("refuses-two-keywords+strips-defs", Chat, "m", &["schema"]);
    let messages: Vec<_> = row.cells[0]
        .findings()
        .map(|found| found.message.as_str())
        .collect();
    assert!(
        messages[0].starts_with("Refused: exclusiveMinimum, propertyNames. "),
        "{messages:?}"
    );
    assert!(
        messages[1].contains("behind $ref with $defs:"),
        "{messages:?}"
    );

    let named = row_of("refuses-deprecated", Chat, "m", &["schema"]);
    assert!(
        named.cells[0]
            .finding()
            .unwrap()
            .message
            .starts_with("Refused: deprecated. ")
    );
    assert!(named.cells[0].attempts[0].exchanges.len() <= 7);
}

#[test]
fn openais_own_rules_on_schemas_are_only_a_note_for_its_models() {
    for relays in [
        "needs-items",
        "needs-properties",
        "needs-items+needs-properties",
    ] {
        let row = row_of(relays, Chat, "gpt-6.2-sol", &["schema"]);
        assert_eq!(row.cells[0].status(), Some(Status::Pass), "{relays}");
        assert_eq!(row.cells[0].findings().count(), 1, "{relays}");
    }
}

#[test]
fn a_picture_goes_where_each_client_puts_it() {
    for (dialect, model, place) in [
        (Chat, "m", "/messages/3/content/1/image_url/url"),
        (Messages, "m", "/messages/2/content/0/content/1/source/data"),
        (Responses, "m", "/input/2/output/1/image_url"),
        (
            Gemini,
            "gemini-2.5-pro",
            "/contents/2/parts/1/inlineData/data",
        ),
        (
            Gemini,
            "gemini-3.8-flash",
            "/contents/2/parts/0/functionResponse/parts/0/inlineData/data",
        ),
    ] {
        let row = row_of("sound", dialect, model, &["images"]);
        assert_eq!(row.cells[0].status(), Some(Status::Pass));
        assert!(
            bodies(&row)[1].pointer(place).is_some(),
            "{dialect} {model}"
        );
    }
}

#[test]
fn the_sizes_are_those_of_real_work_and_the_silence_is_told() {
    for dialect in [Chat, Messages, Responses, Gemini] {
        let row = row_of("sound", dialect, "m", &["size"]);
        let [call, history] = &row.cells[0].attempts[0].exchanges[..] else {
            panic!("a call and a history");
        };
        assert!(call.calls[0].arguments.len() >= 12 * 1024);
        let body = history.request.body.as_deref().unwrap();
        assert!(body.len() >= 100 * 1024 && body.matches("Page ").count() >= 30);
        assert!(wording::measurements(&row)[0].ends_with("The longest silence was 300ms."));
    }
}

#[test]
fn a_history_of_our_writing_that_fails_when_short_too_condemns_nobody() {
    let run = simulate(&simulated_row("a", Chat, "a"), plan(&["size"], 1), |sent| {
        if sent.has_results() {
            Fate::Error(400, "tool_call_id was not found in this session")
        } else {
            Fate::sound()
        }
    });
    assert_eq!(run.rows[0].cells[0].status(), Some(Status::Inconclusive));
}

#[test]
fn a_refusal_of_cut_arguments_in_the_history_only_warns_however_it_is_worded() {
    for (status, error) in [
        (400, "Expecting value: line 1 column 9 (char 8)"),
        (400, "invalid tool call arguments"),
        (
            400,
            "Assistant tool call function.arguments must be valid JSON",
        ),
        (500, "Failed to parse tool call arguments as JSON"),
        (502, "Upstream request failed"),
    ] {
        let config = simulated_row("a", Responses, "a");
        let run = simulate(&config, plan(&["size"], 1), move |sent| {
            if sent.body.contains(r#"{\"page\":""#) {
                Fate::Error(status, error)
            } else {
                Fate::sound()
            }
        });
        let cell = &run.rows[0].cells[0];
        assert_eq!(
            verdict(cell),
            (Status::Warn, "history-form-refused"),
            "{error}"
        );
        let message = &cell.finding().unwrap().message;
        assert!(
            message.starts_with("Refused: a call whose arguments are cut. "),
            "{message}"
        );
    }
}

#[test]
fn a_lost_long_call_is_sent_three_times_and_no_more() {
    let row = row_of("empties-long-calls", Chat, "m", &["size"]);
    let exchanges = row.cells[0].attempts[0].exchanges.iter();
    let long = exchanges.filter(|each| each.label == "a long call" || each.role == Role::Control);
    assert_eq!(long.count(), 4);
}

#[test]
fn a_404_on_one_api_while_another_works_says_that_the_api_is_not_served() {
    let config = simulated_row("works", Chat, "a") + &simulated_row("absent", Responses, "a");
    let run = simulate(&config, plan(CORE, 1), |sent| match sent.row {
        "works" => Fate::sound(),
        _ => Fate::Error(404, "404 page not found"),
    });
    let hint = Verdicts::of(&run).hint(&run, row_id(&run, 1), 0).unwrap();
    assert!(wording::hint(hint).starts_with(
        "This API is not served for this model: the same host serves it through chat."
    ));
    let table = relaygrid::testing::report::render(&run, relaygrid::testing::report::Format::Table);
    assert!(table.contains("Remedy: This API is not served"), "{table}");
}
