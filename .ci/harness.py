"""What the checks against other people's software share. Everything runs on loopback."""

import contextlib
import fcntl
import json
import os
import secrets
import socket
import struct
import subprocess
import sys
import tempfile
import time

BINARY = os.path.abspath(os.environ.get("RELAYGRID", "target/debug/relaygrid"))
OFFLINE = {
    f"LITELLM_LOCAL_{name}": "True"
    for name in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
} | {"LITELLM_TELEMETRY_DISABLED": "true", "LITELLM_USE_CHAT_COMPLETIONS_URL_FOR_ANTHROPIC_MESSAGES": "true"}
results = []


def expect(name, got, *wanted):
    results.append(got in wanted)
    if got not in wanted:
        print(f"FAILED {name}: got {got!r}, wanted {' or '.join(map(repr, wanted))}")


def finish(title):
    print(f"{title}: {sum(results)} passed, {results.count(False)} failed")
    sys.exit(0 if results and all(results) else 1)


def relaygrid(*arguments):
    done = subprocess.run([BINARY, *arguments, "--format", "json"], capture_output=True, text=True, timeout=600)
    if not done.stdout:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def run(config, *arguments):
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as file:
        file.write(config)
        file.flush()
        return relaygrid("run", "--no-save", "--config", file.name, *arguments)


def only_loopback():
    """The real clients call home, so they run where there is no other network."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this under `unshare --net`"
    with socket.socket() as control:
        set_flags, up = 0x8914, 1
        fcntl.ioctl(control, set_flags, struct.pack("16sH14x", b"lo", up))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for_port(server, port):
    """Returns when the server listens, or has ended."""
    for _ in range(1800):
        with socket.socket() as probe:
            if server.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)


@contextlib.contextmanager
def serving(command, port, **variables):
    """Starts a server with an empty environment and home, and waits until it listens."""
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile("w+") as log:
        environment = {"HOME": home, "PATH": os.defpath, **variables}
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            wait_for_port(server, port)
            if server.poll() is not None:
                log.seek(0)
                sys.exit(f"{command[0]} did not start:\n{log.read()[-3000:]}")
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()
            server.wait()


def demo():
    port = free_port()
    return serving([BINARY, "demo", "--serve", "--delay", "0", "--port", str(port)], port)


@contextlib.contextmanager
def litellm(executable, base):
    """LiteLLM in front of the demo at `base`. Gives its URL and its key; each model is named for its upstream."""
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
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as settings:
        json.dump({"model_list": models}, settings)
        settings.flush()
        port, key = free_port(), f"sk-{secrets.token_hex(32)}"
        command = [executable, "--config", settings.name, "--host", "127.0.0.1", "--port", str(port), "--telemetry", "False"]
        with serving(command, port, LITELLM_MASTER_KEY=key, **OFFLINE) as url:
            yield url, key
