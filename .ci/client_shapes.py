"""Compares what `client-shape` sends with the agent CLIs' real requests, field by field."""

import json
import sys
from pathlib import Path

from harness import demo, expect, finish, run

TRAFFIC = {
    "claude-code.default": "messages",
    "codex.default-model": "responses",
    "codex.gpt-5.5": "responses",
    "codex.unknown-model": "responses",
    "gemini-cli.default": "gemini",
    "opencode.default": "chat",
}
# These hold prompts, tools or the client's identity, which are our own.
OWN = {"messages", "system", "input", "contents", "systemInstruction", "tools", "metadata", "client_metadata", "prompt_cache_key"}


def kinds(value):
    """Every role and type of block, item or tool in a request, outside schemas."""
    if isinstance(value, list):
        return set().union(*map(kinds, value))
    if not isinstance(value, dict):
        return set()
    inner = [each for name, each in value.items() if name not in ("parameters", "input_schema", "parametersJsonSchema")]
    marks = {value[name] for name in ("type", "role") if name in value}
    return marks | (value.keys() & {"defer_loading", "cache_control", "namespace", "thoughtSignature"}) | kinds(inner)


with demo() as base:
    for name, dialect in TRAFFIC.items():
        traffic = json.loads(Path(sys.argv[1], "client-traffic", f"{name}.json").read_text())
        request = traffic["exchanges"][-1]["request"]
        real = request["body"]
        model = real.get("model") or request["path"].split("/")[-1].split(":")[0]
        row = f'[[provider]]\nbase_url = "{base}/sound/v1"\nmodel = "{model}"\ndialect = "{dialect}"\napi_key = "demo"\n'
        cell = run(row, "--check", "client-shape")["providers"][0]["cells"][0]
        expect(f"{name}: status", cell["status"], "pass")
        exchanges = cell["evidence"][0]["exchanges"]
        bodies = [json.loads(exchange["request"]["body"]) for exchange in exchanges]
        # The custom tool has a trip of its own, with no instructions.
        is_last = lambda exchange: exchange["label"] == "the answer" and "Setup code" in exchange["request"]["body"]
        last = next(place for place, exchange in enumerate(exchanges) if is_last(exchange))
        settings = lambda body: {field: field in OWN or value for field, value in body.items()}
        expect(f"{name}: fields", settings(bodies[last]), settings(real))
        expect(f"{name}: kinds that only the client sends", kinds(real) - kinds(bodies), set())
        flags = dict(exchanges[last]["request"]["headers"]).get("anthropic-beta", "")
        real_flags = request["headers"].get("anthropic-beta", "").removeprefix("claude-code-20250219,")
        expect(f"{name}: beta flags", flags, real_flags)
finish("client shapes")
