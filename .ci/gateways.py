"""A real LiteLLM in front of the sound demo relay. Takes its executable and its version."""

import sys

from harness import demo, expect, finish, litellm, run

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
    ("responses", "messages"): {"reasoning": "thinking-block-dropped", "size": "history-form-refused", "client-shape": "client-shape-unproven"},
}

executable, version = sys.argv[1:]
with demo() as base, litellm(executable, base) as (url, key):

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
