"""A real LiteLLM in front of the sound demo relay. Takes its executable and its version."""

import json
import secrets
import sys
import tempfile

from harness import demo, expect, finish, free_port, run, serving

SOUND = ("", "", "")
# By version, then by the client's dialect and the upstream's: the deciding code of each round that fails.
EXPECTED = {
    "1.74.0": {
        ("chat", "chat"): SOUND,
        ("chat", "messages"): SOUND,
        ("messages", "chat"): ("", "", "calls-merged"),
        ("responses", "chat-only"): ("turn-two-refused", "item-done-missing", "item-done-missing"),
        ("responses", "messages"): ("turn-two-refused", "item-done-missing", "item-done-missing"),
        ("gemini", "chat"): ("gemini-schema-field-ignored", "empty-200", "empty-200"),
        ("gemini", "messages"): ("gemini-schema-field-ignored", "empty-200", "empty-200"),
    },
    "1.108.22": {
        ("chat", "chat"): SOUND,
        ("chat", "messages"): SOUND,
        ("messages", "chat"): SOUND,
        ("messages", "messages"): SOUND,
        ("responses", "messages"): SOUND,
        ("gemini", "chat"): ("", "", "call-id-refused"),
        ("gemini", "messages"): ("", "", "call-dropped-result-orphaned"),
        ("chat", "cut"): ("", "args-fragment-lost", "args-fragment-lost"),
    },
}
# Of the full suite, each cell that does not pass. Each was confirmed in what the upstream received.
BEYOND_CORE = {
    ("chat", "messages"): {},
    ("messages", "messages"): {},
    ("messages", "chat-only"): {"tool-choice": "parallel-flag-lost"},
    ("responses", "chat-only"): {},
    ("responses", "messages"): {"reasoning": "thinking-block-dropped", "client-shape": "client-shape-unproven"},
}
OFFLINE = {
    f"LITELLM_LOCAL_{name}": "True"
    for name in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
} | {"LITELLM_TELEMETRY_DISABLED": "true", "LITELLM_USE_CHAT_COMPLETIONS_URL_FOR_ANTHROPIC_MESSAGES": "true"}

litellm, version = sys.argv[1:]
with demo() as base, tempfile.NamedTemporaryFile("w", suffix=".yaml") as settings:
    upstreams = {
        "chat": ("openai/gpt-4o-mini", f"{base}/sound/v1"),
        "chat-only": ("hosted_vllm/m", f"{base}/sound/v1"),
        "messages": ("anthropic/claude-sonnet-4-5", f"{base}/sound"),
        "cut": ("anthropic/claude-sonnet-4-5", f"{base}/cuts-stream"),
    }
    models = [
        {"model_name": f"to-{name}", "litellm_params": {"model": model, "api_base": url, "api_key": "demo"}}
        for name, (model, url) in upstreams.items()
    ]
    json.dump({"model_list": models}, settings)
    settings.flush()
    port, key = free_port(), f"sk-{secrets.token_hex(32)}"
    command = [litellm, "--config", settings.name, "--host", "127.0.0.1", "--port", str(port), "--telemetry", "False"]
    with serving(command, port, LITELLM_MASTER_KEY=key, **OFFLINE) as url:
        def rows(routes):
            return "".join(
                f'[[provider]]\nname = "{dialect} to {upstream}"\nbase_url = "{url}"\nmodel = "to-{upstream}"\n'
                f'dialect = "{dialect}"\napi_key = "{key}"\n'
                for dialect, upstream in routes
            )

        # 1.74.0 mixes the events of streams that run at once, which would make its faults vary.
        report = run("[defaults]\nconcurrency = 1\n" + rows(EXPECTED[version]))
        if version != "1.74.0":
            for row, wanted in zip(run(rows(BEYOND_CORE), "--suite", "full")["providers"], BEYOND_CORE.values()):
                codes = {cell["check"]: cell["findings"][0]["code"] for cell in row["cells"] if cell["status"] != "pass"}
                expect(f"{row['name']}, on the full suite", codes, wanted)

for row, wanted in zip(report["providers"], EXPECTED[version].values()):
    codes = tuple("" if cell["status"] in ("pass", "warn") else cell["findings"][0]["code"] for cell in row["cells"])
    expect(row["name"], codes, wanted)
    if "calls-merged" in wanted:
        message = row["cells"][2]["findings"][0]["message"]
        expect("the joined arguments", '{"city": "Beijing"}{"city": "Shanghai"}' in message, True)
finish(f"litellm-{version}")
