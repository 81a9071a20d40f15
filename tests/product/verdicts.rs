//! Every simulated relay, in every dialect where it applies, gets the verdict that its entry states.

use futures_util::{StreamExt, stream};
use relaygrid::testing::checks::{self, Suite};
use relaygrid::testing::demo::relays;
use relaygrid::testing::model::Dialect::{Chat, Gemini, Messages, Responses};
use relaygrid::testing::model::{Client, Role, Status, Support};
use relaygrid::testing::verdict::Verdicts;

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn each_fault_gets_its_status_code_and_blame() {
    let demo = demo();
    let mut wrong = Vec::new();
    let server = format!(
        "[[mcp_server]]\nname = \"notes\"\nurl = {:?}\n",
        demo.url("mcp")
    );
    let faulty = relays().filter_map(|relay| Some((relay, relay.symptom.as_ref()?)));
    let runs = faulty.map(async |(relay, symptom)| {
        let config = rows(&demo, &[relay.name], relay.dialects) + &server;
        (relay, symptom, run(&config, &[symptom.check]).await)
    });
    for (relay, symptom, run) in stream::iter(runs).buffered(16).collect::<Vec<_>>().await {
        for row in run.rows {
            let found = row.cells[0]
                .finding()
                .map(|finding| (finding.status, finding.code.as_str(), finding.blame));
            if found != Some((symptom.status, symptom.code, symptom.blame)) {
                wrong.push(format!("{} in {}: {found:?}", relay.name, row.dialect));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn sound_relays_pass_every_check() {
    let demo = demo();
    let sound = relays().filter(|relay| relay.symptom.is_none());
    let config: String = sound
        .map(|relay| rows(&demo, &[relay.name], relay.dialects))
        .collect();
    let server = format!(
        "[[mcp_server]]\nname = \"notes\"\nurl = {:?}\n",
        demo.url("mcp")
    );
    let run = run(&(config + &server), &up_to(Suite::Mcp)).await;
    let cells = run
        .rows
        .iter()
        .flat_map(|row| row.cells.iter().map(move |cell| (row, cell)));
    let unpassed: Vec<_> = cells
        .filter(|(_, cell)| cell.status() != Some(Status::Pass))
        .map(|(row, cell)| {
            format!(
                "{} {} {} {}",
                row.name,
                row.dialect,
                cell.check,
                verdict(cell).1
            )
        })
        .collect();
    assert!(unpassed.is_empty(), "{unpassed:#?}");
}

#[test]
fn what_only_an_agent_cli_cannot_adapt_to_fails_no_other_check() {
    let relays = ["new-limit-name", "tools-or-reasoning", "small-context"];
    let config = relays
        .map(|relay| simulated_row(relay, Chat, relay))
        .concat();
    let run = simulate(&config, plan(&up_to(Suite::Full), 1), |sent| {
        Fate::relay(sent.row)
    });
    for row in &run.rows {
        let troubled = row
            .cells
            .iter()
            .filter(|cell| cell.status() > Some(Status::Pass));
        let checks: Vec<_> = troubled.map(|cell| cell.check.as_str()).collect();
        assert_eq!(checks, ["client-shape"], "{}", row.name);
    }
}

#[test]
fn every_check_has_a_fault_that_it_catches() {
    // The agent check needs a client, and has tests of its own.
    for check in checks::CHECKS
        .iter()
        .filter(|check| check.suite <= Suite::Full)
    {
        let catches = |relay: &relaygrid::testing::demo::Relay| {
            relay
                .symptom
                .as_ref()
                .is_some_and(|symptom| symptom.check == check.id.as_str())
        };
        assert!(relays().any(catches), "{}", check.id);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sound_row_costs_five_requests_and_at_most_35_on_the_full_suite() {
    for dialect in [Chat, Messages, Responses, Gemini] {
        let demo = demo();
        let config = rows(&demo, &["sound"], &[dialect]);
        run(&config, CORE).await;
        assert_eq!(demo.requests(), 5);
        let full = run(&config, &up_to(Suite::Full)).await;
        assert_eq!(demo.requests() - 5, full.requests());
        assert!(full.requests() <= 35, "{dialect}: {}", full.requests());
        for cell in full.cells() {
            assert!(
                cell.attempts[0].exchanges.len() <= checks::find(&cell.check).unwrap().requests,
                "{}",
                cell.check
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn baseline_requests_are_plain_bounded_and_never_the_same() {
    let demo = demo();
    let run = run(
        &rows(&demo, &["sound"], &[Chat, Messages, Responses, Gemini]),
        CORE,
    )
    .await;
    let requests = run
        .cells()
        .flat_map(|cell| &cell.attempts[0].exchanges)
        .map(|exchange| &exchange.request);
    let mut bodies = std::collections::HashSet::new();
    for request in requests {
        let body = request.body.as_deref().unwrap();
        assert!(
            body.contains("okens\":4096")
                && !body.contains("temperature")
                && !body.contains("tool_choice"),
            "{body}"
        );
        assert!(
            request
                .headers
                .iter()
                .any(|(name, value)| name == "user-agent" && value.starts_with("relaygrid/"))
        );
        assert!(bodies.insert(body));
    }
    assert_eq!(bodies.len(), 20);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_adaptation_is_remembered_for_the_row_and_noted() {
    let demo = demo();
    let config = rows(&demo, &["new-limit-name"], &[Chat]) + "concurrency = 1\n";
    let run = run(&config, &["round-trip"]).await;
    let attempt = &run.rows[0].cells[0].attempts[0];
    assert_eq!(
        attempt
            .exchanges
            .iter()
            .map(|exchange| exchange.role)
            .collect::<Vec<_>>(),
        [Role::Retried, Role::Test, Role::Test]
    );
    assert_eq!(
        attempt.findings[0].message,
        "It works with max_completion_tokens in place of max_tokens."
    );
    assert_eq!(attempt.status, Some(Status::Pass));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failure_points_at_its_chunk_and_byte() {
    let demo = demo();
    let run = run(&rows(&demo, &["sound", "merges-calls"], &[Chat]), CORE).await;
    let attempt = &run.rows[1].cells[2].attempts[0];
    let exchange = &attempt.exchanges[attempt.telling_exchange()];
    let chunk = attempt.findings[0].chunk;
    assert!(
        exchange.chunks[chunk.unwrap()]
            .text
            .contains(r#""index":0,"id":"call_"#)
    );
    assert_eq!(exchange.calls[0].broken_at, Some(19));
    assert!(
        attempt.findings[0]
            .message
            .contains(r#"{"city": "Beijing"}{"city": "Shanghai"}"#)
    );
    assert!(
        attempt.findings[0]
            .message
            .contains("Extra data: line 1 column 20 (char 19)")
    );
    let verdicts = Verdicts::of(&run);
    assert_eq!(
        relaygrid::testing::wording::hint(verdicts.hint(&run, row_id(&run, 1), 2).unwrap()),
        "A model of the same name passed this check through sound (chat)."
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_remedy_follows_the_blame_that_controls_find() {
    let demo = demo();
    let run = run(
        &rows(&demo, &["loses-fragment", "idle-model"], &[Chat]),
        &["fragments"],
    )
    .await;
    let remedies: Vec<_> = run
        .cells()
        .map(|cell| &cell.finding().unwrap().remedy)
        .collect();
    assert!(
        remedies[0].starts_with("Send the relay's operator"),
        "{}",
        remedies[0]
    );
    assert_eq!(remedies[1], "Try another model on this relay.");
}

#[tokio::test(flavor = "multi_thread")]
async fn schema_names_the_keywords() {
    let demo = demo();
    let run = run(
        &rows(
            &demo,
            &["refuses-refs", "strips-defs", "eats-pattern"],
            &[Messages],
        ),
        &["schema"],
    )
    .await;
    let messages: Vec<_> = run
        .cells()
        .map(|cell| &cell.finding().unwrap().message)
        .collect();
    assert!(
        messages[0].starts_with("Refused: $ref with $defs. HTTP 400"),
        "{}",
        messages[0]
    );
    assert!(
        messages[1].contains("behind $ref with $defs:"),
        "{}",
        messages[1]
    );
    assert!(
        messages[2].contains("behind a property named pattern:"),
        "{}",
        messages[2]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn clients_get_only_what_was_measured() {
    use Support::{Breaks, NotTested, Works};

    let demo = demo();
    let relays = [
        "sound",
        "no-message-stop",
        "no-block-stop",
        "no-cache-markers",
        "empty-wallet",
    ];
    let run = run(
        &rows(&demo, &relays, &[Messages]),
        &[CORE, &["client-shape"]].concat(),
    )
    .await;
    let clients = [
        Client::ClaudeCode,
        Client::AnthropicSdk,
        Client::VercelSdk,
        Client::Codex,
    ];
    let verdicts: Vec<_> = Verdicts::of(&run)
        .iter()
        .map(|row| clients.map(|client| row.support(client)))
        .collect();
    assert_eq!(
        verdicts,
        [
            [Works, Works, Works, NotTested],
            [Works, Breaks, Works, NotTested],
            [Breaks, Works, Breaks, NotTested],
            [Breaks, Works, Works, NotTested],
            [NotTested; 4],
        ]
    );
}

#[test]
fn a_late_split_or_repeated_name_breaks_the_clients_that_it_was_seen_to() {
    use Support::{Breaks, Works};
    use serde_json::json;

    let name = Some("get_weather");
    // The effects are on opencode, the Vercel AI SDK and the OpenAI SDK.
    for (names, code, effects) in [
        ([None, name, None], "name-late", [Breaks, Breaks, Works]),
        (
            [Some(""), Some(""), name],
            "name-late",
            [Breaks, Breaks, Works],
        ),
        (
            [Some(""), name, None],
            "name-empty-at-first",
            [Breaks, Works, Works],
        ),
        (
            [Some("get_"), Some("weather"), None],
            "name-split",
            [Breaks; 3],
        ),
        ([name; 3], "name-late-or-repeated", [Works, Works, Breaks]),
    ] {
        let deltas = [
            json!({"index": 0, "id": "c1", "type": "function", "function": {"name": names[0], "arguments": ""}}),
            json!({"index": 0, "function": {"name": names[1], "arguments": r#"{"city":"#}}),
            json!({"index": 0, "function": {"name": names[2], "arguments": r#""Beijing"}"#}}),
        ];
        let chunks =
            deltas.map(|call| chunk(json!({"role": "assistant", "tool_calls": [call]}), None));
        let capture = relaygrid::testing::model::Capture {
            body: (chunks.concat() + &chunk(json!({}), Some("tool_calls"))).into(),
            ..Default::default()
        };
        let judgement = relaygrid::testing::diagnose::judge(&capture, &Default::default());
        let found = &judgement.findings[0];
        let clients = [Client::Opencode, Client::VercelSdk, Client::OpenaiSdk];
        assert_eq!(
            (
                found.code.as_str(),
                clients.map(|client| found.clients[&client])
            ),
            (code, effects)
        );
    }
}
