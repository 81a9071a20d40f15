//! The MCP side, and the user's own tools. `.ci/run` adds a server built on the official SDK.

use relaygrid::testing::model::Status::{Fail, Pass, Skipped, Warn};
use relaygrid::testing::model::{Blame, Run};
use relaygrid::testing::verdict::{Side, Sides};
use serde_json::{Value, json};

use crate::support::*;

fn server(tools: Vec<Value>) -> Mock {
    Mock::new(move |seen: &Seen, stream| {
        let (id, page) = (
            &seen.body["id"],
            seen.body["params"]["cursor"]
                .as_str()
                .map_or(0, |cursor| cursor.parse().unwrap()),
        );
        let mut answer = match seen.body["method"].as_str() {
            _ if id.is_null() => return reply(stream, 202, "", ""),
            Some("initialize") => {
                json!({"result": {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}})
            }
            Some("tools/list") => {
                json!({"result": {"tools": tools.chunks(40).nth(page), "nextCursor": (40 * (page + 1) < tools.len()).then(|| (page + 1).to_string())}})
            }
            _ => json!({"error": {"code": -32601, "message": "no such method"}}),
        };
        (answer["jsonrpc"], answer["id"]) = ("2.0".into(), id.clone());
        reply(
            stream,
            200,
            "content-type: application/json\r\n",
            answer.to_string(),
        )
    })
}

fn server_at(url: &str) -> String {
    format!("[[mcp_server]]\nname = \"s\"\nurl = {url:?}\n")
}

fn tools(count: usize) -> Vec<Value> {
    let schema = json!({"type": "object", "additionalProperties": false, "properties": {"q": {"type": "string", "minLength": 1, "title": "Q"}}});
    (0..count)
        .map(|n| json!({"name": format!("tool.{n}x"), "description": "A tool.", "inputSchema": schema}))
        .collect()
}

/// A relay that gives `error` for the lists of tools that `refuses` picks.
fn relay(error: &'static str, refuses: fn(&[Value]) -> bool) -> Mock {
    Mock::new(
        move |seen, stream| match refuses(seen.body["tools"].as_array().unwrap()) {
            true => reply(stream, 400, "", error),
            false => reply(
                stream,
                200,
                "",
                chunk(json!({"role": "assistant", "content": "OK"}), Some("stop")),
            ),
        },
    )
}

fn has(tools: &[Value], text: &str) -> bool {
    json!(tools).to_string().contains(text)
}

async fn declare(relay: &Mock, tools: Vec<Value>) -> Run {
    let server = server(tools);
    let config = provider("a", &relay.url, "") + &server_at(&server.url);
    let run = run(&config, &["your-tools"]).await;
    assert!(
        server
            .seen()
            .iter()
            .all(|seen| seen.body["method"] != "tools/call")
    );
    run
}

#[tokio::test(flavor = "multi_thread")]
async fn one_bad_tool_among_100_is_found_with_its_keyword_in_at_most_12_requests() {
    for bad in [0, 1, 37, 50, 74, 98, 99] {
        let mut tools = tools(100);
        tools[bad]["inputSchema"]["properties"]["n"] =
            json!({"type": "array", "items": {}, "maxItems": 3, "uniqueItems": true});
        let relay = relay("Bad request", |tools| has(tools, "uniqueItems"));
        let run = declare(&relay, tools).await;
        let finding = run.rows[0].cells[0].finding().unwrap();
        assert!(
            finding.message.starts_with(&format!(
                "s_tool_{bad}x is refused. To fix it, remove `uniqueItems`"
            )),
            "{}",
            finding.message
        );
        assert!(
            relay.seen().len() <= 12,
            "tool {bad}: {} requests",
            relay.seen().len()
        );
        assert_eq!(
            (
                finding.status,
                finding.blame,
                Sides::of(&run).unwrap().at_fault()
            ),
            (Fail, Blame::Gateway, Side::Relay)
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tool_that_no_provider_takes_is_the_servers_fault() {
    let mut tools = tools(100);
    tools[61]["inputSchema"]["properties"]["list"] = json!({"type": "array"});
    let relay = relay(
        "Invalid schema for function 's_tool_61x': array schema missing items",
        |tools| has(tools, r#"{"type":"array"}"#),
    );
    let run = declare(&relay, tools).await;
    assert!(
        run.rows[0].cells[0]
            .finding()
            .unwrap()
            .message
            .contains("give every array `items`")
    );
    assert_eq!(
        (Sides::of(&run).unwrap().at_fault(), relay.seen().len()),
        (Side::McpServer, 4)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn names_that_clients_flatten_alike_are_kept_apart() {
    let named = |name| json!({"name": name, "inputSchema": {"type": "object"}});
    let relay = relay("Tool names must be unique", |tools| {
        tools.len() == 2 && tools[0] == tools[1]
    });
    let run = declare(&relay, vec![named("查询"), named("删除")]).await;
    assert_eq!(verdict(&run.rows[0].cells[0]), (Pass, ""));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cap_is_its_own_finding_and_the_rest_goes_in_batches() {
    for error in ["Bad request", "Too many tools: at most 30, got 100"] {
        let relay = relay(error, |tools| tools.len() > 30);
        let run = declare(&relay, tools(100)).await;
        assert_eq!(verdict(&run.rows[0].cells[0]), (Warn, "tool-count-capped"));
        assert!(
            run.rows[0].cells[0]
                .finding()
                .unwrap()
                .message
                .starts_with("At most 30 of")
        );
        let batches: Vec<_> = relay
            .seen()
            .iter()
            .flat_map(|seen| {
                seen.body["tools"]
                    .as_array()
                    .cloned()
                    .filter(|tools| tools.len() <= 30)
            })
            .flatten()
            .collect();
        assert!((0..100).all(|n| has(&batches, &format!("s_tool_{n}x"))));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn http_servers_that_cannot_be_used_say_why() {
    let closed = format!(
        "http://{}",
        std::net::TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
    );
    let silent = Mock::new(|_, stream| std::io::Read::read(stream, &mut [0]).map(drop));
    let urls = [
        Mock::always(401, "who?").url,
        Mock::always(404, "").url,
        Mock::always(200, "<html>").url,
        closed,
        silent.url,
    ];
    let config = urls.iter().enumerate().map(|(n, url)| {
        format!(
            "[[mcp_server]]\nname = \"s{n}\"\nurl = {url:?}\ntimeout = {}\n",
            if n == 4 { 0.3 } else { 30.0 }
        )
    });
    let run = run(
        &(provider("a", &urls[0], "") + &config.collect::<String>()),
        &["your-tools"],
    )
    .await;
    let codes: Vec<_> = run
        .servers
        .iter()
        .map(|server| server.findings[0].code.as_str())
        .collect();
    assert_eq!(
        codes,
        [
            "mcp-unauthorized",
            "mcp-wrong-path",
            "mcp-wrong-path",
            "mcp-unreachable",
            "mcp-timeout"
        ]
    );
    assert_eq!(
        (
            verdict(&run.rows[0].cells[0]),
            Sides::of(&run).unwrap().at_fault()
        ),
        ((Skipped, "no-tools-listed"), Side::McpServer)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cookie_that_a_failing_server_sets_is_not_kept() {
    let cookie = "Set-Cookie: session=QZX81Kd02Jf93Lg74\r\n";
    let server = Mock::new(move |_, stream| reply(stream, 404, cookie, ""));
    let run = run(&server_at(&server.url), &["your-tools"]).await;
    let text = crate::secrets::everything(&run);
    assert!(
        text.contains("set-cookie") && !text.contains("QZX"),
        "{text}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_with_the_deepest_schema_that_can_be_listed_reopens() {
    let mut tools = tools(1);
    tools[0]["inputSchema"] = (0..122).fold(json!({}), |inner, _| json!({"not": inner}));
    let run = declare(&relay("", |_| false), tools).await;
    assert_eq!(run.servers[0].tools.len(), 1);
    let saved = relaygrid::testing::report::render(&run, relaygrid::testing::report::Format::Json);
    assert_eq!(
        relaygrid::testing::format::parse(saved.as_bytes()).unwrap(),
        run
    );
}

#[cfg(unix)]
mod stdio {
    use relaygrid::testing::model::Status::Inconclusive;

    use super::*;
    use crate::secrets::assert_hidden;

    const SERVER: &str = r#"
while read -r line; do
  id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case "$line" in
    *'"initialize"'*) body='"result":{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *tools/list*) body='"result":{"tools":[{"name":"t","inputSchema":{"type":"object"}}]}' ;;
    *notifications*) continue ;;
    *) $ON_UNKNOWN; body='"error":{"code":-32601,"message":"unknown"}' ;;
  esac
  printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$body"
done"#;

    fn shell(script: &str, more: &str) -> String {
        format!(
            "[[mcp_server]]\nname = \"s\"\ncommand = \"sh\"\nargs = [\"-c\", {}]\n{more}\n",
            json!(script)
        )
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn each_way_of_going_wrong_has_its_finding() {
        for (config, status, code) in [
            (shell(SERVER, ""), Pass, ""),
            (shell(&format!("ON_UNKNOWN=exit; {SERVER}"), ""), Pass, ""),
            (
                shell(&format!("echo Listening; {SERVER}"), ""),
                Warn,
                "mcp-stdout-noise",
            ),
            (
                shell("echo no such module >&2; exit 3", ""),
                Fail,
                "mcp-exited",
            ),
            (
                shell("sleep 30", "timeout = 0.3"),
                Inconclusive,
                "mcp-timeout",
            ),
            (shell("yes", ""), Fail, "mcp-flood"),
            (shell("yes >&2", ""), Fail, "mcp-flood"),
            (shell("cat /dev/zero", ""), Fail, "mcp-flood"),
            (
                shell("", "").replace("\"sh\"", "\"no-such-command\""),
                Fail,
                "mcp-command-not-found",
            ),
        ] {
            let server = run(&config, &["your-tools"]).await.servers.remove(0);
            assert_eq!(
                (
                    server.status,
                    server
                        .findings
                        .first()
                        .map_or("", |finding| finding.code.as_str())
                ),
                (Some(status), code),
                "{config}"
            );
            assert_eq!(server.tools.len(), usize::from(status.worked()));
        }
    }

    /// As a slow starter does, which reads our discovery only after we have fallen back to the handshake.
    #[tokio::test(flavor = "multi_thread")]
    async fn a_server_that_refuses_the_handshake_after_a_late_discovery_is_started_again() {
        let home = Home::new();
        let started = home.path("started");
        let refusing = SERVER.replace(
            r#""result":{"protocolVersion""#,
            r#""error":{"code":-32022,"message":"Unsupported protocol version"},"x":{"protocolVersion""#,
        );
        let script =
            format!("if [ -e {started:?} ]; then {SERVER}; else touch {started:?}; {refusing}; fi");
        let server = run(&shell(&script, ""), &["your-tools"])
            .await
            .servers
            .remove(0);
        assert_eq!((server.status, server.tools.len()), (Some(Pass), 1));
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_servers_settings_change_no_tool_and_one_that_holds_a_key_stays_here() {
        let key = "ghp_Zq8vK2mW9xT4bN7cR1yH6";
        let schema = json!({"type": "object", "properties": {"n": {"maximum": 100000}, "p": {"const": "a1b2c3d4e5f6g7h8"}}});
        let listed = json!([
            {"name": "list_pull_requests", "description": "In us-east-1.", "inputSchema": schema},
            {"name": "leaky", "description": key, "inputSchema": {"type": "object"}},
        ]);
        let script = SERVER.replace(
            r#"[{"name":"t","inputSchema":{"type":"object"}}]"#,
            &listed.to_string(),
        );
        let home = Home::new();
        home.write("s.sh", script);
        let env = format!(
            "env = {{ MAX_TOKENS = '100000', GITHUB_TOOLSETS = 'repos,pull_requests', REGION = 'us-east-1', \
             PROJECT = 'a1b2c3d4e5f6g7h8', GITHUB_TOKEN = '{key}' }}"
        );
        let server = shell(&format!("sh {}", home.path("s.sh").display()), &env);
        let relay = relay("Bad request", |tools| has(tools, "100000"));
        let run = run(&(provider("a", &relay.url, "") + &server), &["your-tools"]).await;

        let sent = json!([{"type": "function", "function":
            {"name": "s_list_pull_requests", "description": "In us-east-1.", "parameters": schema}}]);
        assert_eq!(relay.seen()[0].body["tools"], sent);
        assert_eq!(verdict(&run.rows[0].cells[0]), (Fail, "your-tool-refused"));
        assert_eq!(
            run.servers[0].findings[0].code.as_str(),
            "mcp-tool-holds-key"
        );
        let text = crate::secrets::everything(&run);
        assert!(
            text.contains("s_list_pull_requests is refused") && !text.contains("list_*"),
            "{text}"
        );
        assert_hidden(key, &text);
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_child_starts_only_when_asked_gets_no_key_and_does_not_outlive_us() {
        let (demo, secrets) = (demo(), ["envSecret0192837465", "argSecret5647382910"]);
        let script = format!(
            "env >env; sleep 300 & echo $! >pid; echo $OWN --token {} >&2 ; {SERVER}",
            secrets[1]
        );
        let server = shell(&script, &format!("env = {{ OWN = {:?} }}", secrets[0]));
        let mut home = Home::with_config(
            &(provider("a", &demo.url("sound"), "api_key_env = \"RELAY\"") + &server),
        );
        home.variables
            .push(("RELAY", "providerKey1029384756".into()));
        home.run("run -c c.toml --suite full");
        assert!(
            home.run("run -c c.toml --mcp --dry-run")
                .out
                .contains("MCP server s: sh -c env")
        );
        assert!(!home.path("env").exists());

        let ran = home.run("run -c c.toml --mcp --format json");
        assert_eq!(
            (ran.code, &ran.json()["side_at_fault"]),
            (0, &"neither".into())
        );
        assert!(ran.err.contains("go to every relay"));
        secrets
            .iter()
            .for_each(|secret| assert_hidden(secret, &format!("{}{}", ran.out, ran.err)));
        assert!(home.read("env").contains(secrets[0]) && !home.read("env").contains("providerKey"));
        assert!(has_ended(&home, &home.read("pid")));
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_child_dies_even_when_we_are_killed() {
        let server = shell("echo $$ >new; mv new pid; exec sleep 300", "");
        let home = Home::with_config(&server);
        let mut command = home.command(Home::BINARY);
        command.args(["run", "-c", "c.toml", "--mcp"]);
        let mut ours = command.stderr(std::process::Stdio::null()).spawn().unwrap();
        wait_for(|| home.path("pid").exists());
        assert!(!has_ended(&home, &home.read("pid")));
        ours.kill().unwrap();
        ours.wait().unwrap();
        wait_for(|| has_ended(&home, &home.read("pid")));
    }

    fn has_ended(home: &Home, pid: &str) -> bool {
        let mut ps = home.command("ps");
        let state = ps
            .args(["-o", "stat=", "-p", pid.trim()])
            .output()
            .unwrap()
            .stdout;
        matches!(state.trim_ascii().first(), None | Some(b'Z'))
    }
}
