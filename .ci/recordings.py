"""`inspect` against recordings of real providers and captures of real gateways."""

import csv
import json
import sys
from pathlib import Path

from harness import expect, finish, relaygrid

# What an error's file name says it is, and the code that explains that.
ERRORS = {
    "bad-key": "key-invalid",
    "unknown-model": "model-unknown",
    "schema": "tool-schema-invalid",
    "tool-choice": "tool-choice-unsupported",
    "missing-tool-output": "tool-result-missing",
    "tool-use-failed": "model-call-invalid",
    "max-tokens": "token-limit-name",
    "temperature": "parameter-refused",
    "orphan-reasoning": "reasoning-item-orphaned",
    "stream-quota": "quota-exhausted",
    "gemini-quota": "rate-limited",
    "rate-limit": "rate-limited",
    "stream-error": "context-exceeded",
    "tools-disabled": "tools-disabled",
}


# Real providers' deviations that break some client. Every other recording of a whole reply passes.
WARNINGS = {
    "chat/groq-parallel-null-args.sse",
    "chat/mistral-single.sse",
    "chat/mistral-glm-incremental.sse",
    "chat/gemini-compat-empty-id-signature.json",
    "chat/openrouter-kimi-repeated-id-name.sse",
    "chat/gateway-claude-index-starts-at-1.sse",
    "responses/chatgpt-parallel-zero-args.sse",
}


def index(folder):
    with open(folder / "index.tsv", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


recordings, captures = Path(sys.argv[1], "recordings"), Path(sys.argv[1], "gateway-captures")
for row in index(recordings):
    name = row["file"]
    seen = relaygrid("inspect", recordings / name, "--status", row["http_status"])
    if name.startswith("errors/"):
        expect(name, seen["findings"][0]["code"], next(code for word, code in ERRORS.items() if word in name))
    else:
        calls = json.loads(row["expected_tool_calls"])
        status = "inconclusive" if "token-limit" in name else "warn" if name in WARNINGS else "pass"
        expect(name, (seen["dialect"], seen["tool_calls"], seen["status"]), (row["dialect"], calls, status))
for row in index(recordings / "misjudged"):
    seen = relaygrid("inspect", recordings / "misjudged" / row["file"], "--status", row["http_status"])
    status, *code = row["deserved"].split()
    expect(row["file"], [seen["status"], *(finding["code"] for finding in seen["findings"][: len(code)])], [status, *code])
seen = relaygrid("inspect", recordings / "misjudged/llama-server-responses.sse")
expect("llama-server's Responses stream", (len(seen["tool_calls"]), seen["status"]), (1, "warn"))
for row in index(captures):
    expect(row["file"], relaygrid("inspect", captures / row["file"])["status"], *row["status"].split("|"))
finish("recordings")
