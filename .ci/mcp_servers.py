"""Both transports against the official MCP SDK. Takes its Python and the revision that it speaks."""

import sys
from pathlib import Path

from harness import demo, expect, finish, free_port, run, serving

python, revision = sys.argv[1:]
script, port = Path(__file__).resolve().with_name("mcp_server.py"), free_port()
# The older SDK redirects /mcp to /mcp/, and relaygrid follows no redirect.
path = "/mcp" if revision >= "2026" else "/mcp/"
with demo() as base, serving([python, script, str(port)], port) as http:
    report = run(
        f"""
        provider = [
          {{ name = "sound", base_url = "{base}/sound", model = "m", dialect = ["chat", "messages", "responses", "gemini"] }},
          {{ name = "refuses-refs", base_url = "{base}/refuses-refs", model = "m" }},
        ]
        mcp_server = [
          {{ name = "stdio", command = "{python}", args = ["{script}"], timeout = 120 }},
          {{ name = "http", url = "{http}{path}", timeout = 120 }},
          {{ name = "lost", url = "{http}/elsewhere" }},
        ]""",
        *("--mcp", "--check", "your-tools"),
    )
*working, lost = report["mcp_servers"]
for server in working:
    tools = [tool["name"] for tool in server["tools"]]
    expect(server["name"], (server["status"], server["revision"], tools), ("pass", revision, ["add", "search"]))
expect("wrong path", lost["findings"][0]["code"], "mcp-wrong-path")
expect("statuses", [row["status"] for row in report["providers"]], ["pass"] * 4 + ["fail"])
expect("cure", "stdio_add is refused. To fix it, inline each `$ref`" in str(report["providers"][-1]["cells"][0]["findings"]), True)
expect("side", report["side_at_fault"], "both")
finish(f"mcp-{revision}")
