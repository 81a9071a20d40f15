"""Fresh copies of Claude Code and Codex, under `--agent` and `watch`, against the demo's relays and LiteLLM.

Takes the folder that holds the two programs, and LiteLLM's executable. The clients call home, so this runs
only in a network namespace that has nothing but loopback.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BINARY, demo, expect, finish, litellm, only_loopback, run

CLIENTS = {"messages": "claude-code", "responses": "codex"}
# Where the prediction is right of the client that people run, and the `agent` check cannot show it.
BEYOND_THE_TASK = {
    # Locked down, Codex has no custom tool, and Claude Code none of its own.
    ("skips-custom-tools", "responses"),
    ("wraps-custom-input", "responses"),
    ("empties-custom-input", "responses"),
    ("misplaces-custom-calls", "responses"),
    ("skips-custom-output", "responses"),
    ("two-tools", "messages"),
    # The scripted model needs no instructions.
    ("own-system-prompt", "messages"),
    ("own-system-prompt", "responses"),
    ("last-instruction-only", "messages"),
    ("last-instruction-only", "responses"),
    ("drops-system-role", "messages"),
    # Its model will not repeat its instructions, and the task does not show whether they arrive either.
    ("discreet-model", "messages"),
    ("discreet-model", "responses"),
    # The client drops a result in silence, and the scripted model asks again.
    ("same-ids", "messages"),
    # It spares the real client alone, so no probe can tell.
    ("drops-params-for-agents", "messages"),
}
# Which upstream one run meets is chance.
POOLS = {"mixed-pool"}
QUESTION = "What is the weather in Beijing and in Shanghai? Use the get_weather tool."

only_loopback()
programs, gateway = sys.argv[1:]
# Nothing else is on PATH, so no client of this machine's can be found.
os.environ["PATH"] = programs


def hold_table_to_the_truth(base):
    """For each relay, what the checks predict of a client is what that client does."""
    every = subprocess.Popen([BINARY, "demo", "--serve", "--all"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    every.stderr.readline()
    every.terminate()
    config = every.stdout.read()
    config = config.replace(config.split('base_url = "')[1].rsplit("/sound/")[0], base)
    chosen = ("--dialect", ",".join(CLIENTS))
    predicted = run(config, *chosen, "--client", ",".join(CLIENTS.values()))["providers"]
    seen = run(config, *chosen, "--check", "agent")["providers"]
    for prediction, truth in zip(predicted, seen):
        name, dialect = truth["name"], truth["dialect"]
        cell = truth["cells"][0]
        support = prediction["clients"][CLIENTS[dialect]]
        if name in POOLS:
            continue
        # A client that ends on errors which look like an outage is inconclusive, since it makes no controls.
        wanted = {"works": ["pass"], "degraded": ["pass", "warn"], "breaks": ["fail", "inconclusive"], "not-tested": ["inconclusive"]}[support]
        # The client has a measured way round what stopped the checks, so its shape was never tried.
        failures = [found for each in prediction["cells"] for found in each["findings"] if found["status"] == "fail"]
        if support == "not-tested" and {found.get("clients", {}).get(CLIENTS[dialect]) for found in failures} == {"degraded"}:
            wanted = ["warn"]
        if (name, dialect) in BEYOND_THE_TASK:
            wanted = ["pass", "warn"]
        cause = prediction["client_findings"].get(CLIENTS[dialect])
        met = cell["findings"][0]["code"]
        expect(f"{name} in {dialect}, {support} by {cause}; the client met {met}", cell["status"], *wanted)
        expect(f"{name} in {dialect}: the client ran", any(found["code"] == "agent-ran" for found in cell["findings"]), True)


def watch(client, url, model, key):
    """The report of one session, whose relay is found in the client's own settings."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        server = {"command": sys.executable, "args": [str(Path(__file__).with_name("weather_server.py").resolve())]}
        (home / ".claude").mkdir()
        variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": key, "ANTHROPIC_MODEL": model}
        (home / ".claude/settings.json").write_text(json.dumps({"env": variables}))
        (home / ".codex").mkdir()
        (home / ".codex/config.toml").write_text(
            f'model = "{model}"\nmodel_provider = "my.relay"\nfeatures = {{ plugins = false, apps = false }}\n'
            f'[model_providers."my.relay"]\nname = "relay"\nbase_url = "{url}/v1"\nenv_key = "RELAY_KEY"\n'
            f'[mcp_servers.wx]\ncommand = "{server["command"]}"\nargs = {json.dumps(server["args"])}\nrequired = true\n'
            'tools.get_weather.approval_mode = "approve"\n'
        )
        settings = {path: path.read_bytes() for path in (home / ".claude/settings.json", home / ".codex/config.toml")}
        servers = json.dumps({"mcpServers": {"wx": server}})
        command = {
            "claude": ["-p", QUESTION, "--mcp-config", servers, "--allowedTools", "mcp__wx__get_weather", "--tools", "ToolSearch"],
            "codex": ["exec", "--skip-git-repo-check", QUESTION],
        }[client]
        environment = {"HOME": folder, "PATH": programs, "RELAY_KEY": key, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        arguments = [BINARY, "watch", "--output", "report.json", "--", client, *command]
        subprocess.run(arguments, env=environment, cwd=home, stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
        report = (home / "report.json").read_text()
        expect(f"{client}: its settings are unchanged", all(path.read_bytes() == before for path, before in settings.items()), True)
        expect(f"{client}: content in the report", [word for word in ("Beijing", "sunny", key) if word in report], [])
        return json.loads(report)["providers"][0]


with demo() as base:
    hold_table_to_the_truth(base)
    for client, name in (("claude", "claude-code"), ("codex", "codex")):
        row = watch(client, f"{base}/sound", "simulated-model", "a-dummy-key-12345")
        expect(f"{client} through watch", (row["mcp_tools"], row["clients"][name]), ("works", "works"))
        row = watch(client, f"{base}/same-ids", "simulated-model", "a-dummy-key-12345")
        expect(f"{client} through watch, with a fault", row["cells"][0]["findings"][0]["code"], "call-id-duplicated")
    with litellm(gateway, base) as (url, key):
        routes = (("messages", "messages"), ("messages", "chat-only"), ("responses", "chat-only"))
        rows = "".join(
            f'[[provider]]\nname = "{dialect} to {upstream}"\nbase_url = "{url}"\nmodel = "to-{upstream}"\n'
            f'dialect = "{dialect}"\napi_key = "{key}"\n'
            for dialect, upstream in routes
        )
        for row in run(rows, "--check", "agent")["providers"]:
            expect(f"the agent through LiteLLM, {row['name']}", row["cells"][0]["status"], "pass")
        for client, model in (("claude", "to-messages"), ("codex", "to-chat-only")):
            expect(f"{client} through watch and LiteLLM", watch(client, url, model, key)["mcp_tools"], "works")
expect("homes left behind", list(Path(tempfile.gettempdir()).glob("relaygrid-agent-*")), [])
finish("real clients")
