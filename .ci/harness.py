"""What the checks against other people's software share. Everything runs on loopback."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time

BINARY = os.environ.get("RELAYGRID", "target/debug/relaygrid")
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


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(command, port, **variables):
    """Starts a server with an empty environment and home, and waits until it listens."""
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile("w+") as log:
        environment = {"HOME": home, "PATH": os.defpath, **variables}
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            for _ in range(1800):
                with socket.socket() as probe:
                    if server.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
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
