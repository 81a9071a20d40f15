"""Fresh copies of Claude Code and Codex work with what `setup` prints, unchanged but for the key.

Takes the folder that holds the two programs, and runs only in a network namespace, like clients.py.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BINARY, demo, expect, finish, only_loopback

QUESTION = "What is the weather in Beijing and in Shanghai? Use the get_weather tool."
SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("weather_server.py").resolve())]}
COMMANDS = {
    "claude-code": [
        *("claude", "-p", QUESTION, "--mcp-config", json.dumps({"mcpServers": {"wx": SERVER}})),
        *("--allowedTools", "mcp__wx__get_weather", "--tools", "ToolSearch"),
    ],
    "codex": [
        *("codex", "exec", "--skip-git-repo-check", "-c", "features={plugins=false,apps=false}", "-c"),
        f'mcp_servers.wx={{command="{SERVER["command"]}",args={json.dumps(SERVER["args"])},required=true,'
        'tools={get_weather={approval_mode="approve"}}}',
        QUESTION,
    ],
}

only_loopback()
with demo() as base:
    for relay, client in [
        *((relay, client) for relay in ("x-api-key-only", "needs-query?tenant=blue") for client in COMMANDS),
        ("sound", "codex"),
        ("vendor", "claude-code"),
        ("bearer-only", "claude-code"),
        ("caps-output", "claude-code"),
    ]:
        with tempfile.TemporaryDirectory() as home:
            environment = {"HOME": home, "PATH": sys.argv[1], "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}

            def call(*command, **variables):
                options = {"cwd": home, "stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 120}
                return subprocess.run(command, env=environment | variables, **options)

            call(BINARY, "add", "--yes", f"{base}/{relay} key=a-dummy-key-12345")
            call(BINARY, "run", "--client", client)
            printed = call(BINARY, "setup", client).stdout
            if client == "codex":
                Path(home, ".codex").mkdir()
                Path(home, ".codex/config.toml").write_text(printed)
            script = (printed if client == "claude-code" else "") + 'exec "$@"'
            done = call("/bin/sh", "-c", script, "sh", *COMMANDS[client], RELAY_KEY="a-dummy-key-12345")
            expect(f"{client} through {relay}, set up as\n{printed}{done.stderr[-400:]}", done.stdout.count("It is sunny."), 2)
finish("setup")
