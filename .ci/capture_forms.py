"""`inspect` gives a reply one verdict in every form that it reads, and none in any other form."""

import base64
import http.server
import json
import subprocess
import sys
import threading
import time
from pathlib import Path

from harness import BINARY, expect, finish

REFUSED = {"gzip.sse.gz", "log-prefixed.txt", "python-dicts.txt", "python-sdk-repr.txt", "vcr.yaml"}
# Only the framing shows these, and saved events have lost it.
FRAMING = {"sse-comment", "sse-comment-with-id", "done-marker-extra", "event-lines-missing"}


def inspect(capture):
    return subprocess.run([BINARY, "inspect", "-", "--format", "json"], input=capture, capture_output=True, timeout=60)


def verdict(capture, ignored=()):
    done = inspect(capture)
    if not done.stdout:
        return done.stderr.decode()
    seen = json.loads(done.stdout)
    return seen["dialect"], seen["tool_calls"], [each["code"] for each in seen["findings"] if each["code"] not in ignored]


def pastes(body):
    content = {"text": base64.b64encode(body.encode()).decode(), "encoding": "base64"}
    request = {"method": "POST", "url": "https://relay.example/v1/chat/completions"}
    entry = {"request": request, "response": {"status": 200, "content": content}}
    indented = "".join(f"    {line}\n" for line in body.split("\n"))
    yield "HAR", json.dumps({"log": {"entries": [entry]}}).encode()
    yield "UTF-16", body.replace("\r\n", "\n").replace("\n", "\r\n").encode("utf-16")
    yield "fenced and indented", f"It said:\n\n    ```text\n{indented}    ```\nWhy?".encode()
    yield "terminal", f"me@box:~$ curl -N \\\n  https://relay.example\n{body}me@box:~$ ".encode()


def saved_events(body):
    data = [line[5:].strip() for line in body.split("\n") if line.startswith("data:")]
    events = [json.loads(each) for each in data if each != "[DONE]"]
    yield "JSON lines", "".join(json.dumps(event) + "\n" for event in events).encode()
    yield "pretty objects", "\n".join(json.dumps(event, indent=2) for event in events).encode()
    yield "array", json.dumps(events, indent=1).encode()


class Relay(http.server.BaseHTTPRequestHandler):
    """Sends the request's body back in pieces that end mid-line, where curl then puts its notes."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        step = len(body) // 4 + 1
        for start in range(0, len(body), step):
            self.wfile.write(body[start : start + step])
            time.sleep(0.01)

    def log_message(self, *_):
        pass


def traces(body, port):
    for flags in ["-v", "-svN", "-ivN", "-N"]:
        command = ["curl", "-q", flags, "--noproxy", "*", "--data-binary", "@-", f"http://127.0.0.1:{port}/"]
        done = subprocess.run(command, input=body.encode(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=60)
        yield f"curl {flags}", done.stdout


shared = Path(sys.argv[1])
for path in sorted((shared / "capture-forms").iterdir()):
    done = inspect(path.read_bytes())
    if path.name in REFUSED:
        expect(path.name, (done.returncode, done.stdout, b"Accepted forms" in done.stderr), (2, b"", True))
    else:
        seen = json.loads(done.stdout or "{}")
        expect(path.name, (seen.get("status"), len(seen.get("tool_calls", [])), seen.get("findings")), ("pass", 2, []))

server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Relay)
threading.Thread(target=server.serve_forever, daemon=True).start()
replies = [*(shared / "recordings").glob("*/*"), *(shared / "gateway-captures").iterdir()]
for path in sorted(path for path in replies if path.suffix in (".sse", ".json")):
    body = path.read_bytes().decode()
    wanted = verdict(body.encode())
    expect(f"{path.name} is read", isinstance(wanted, tuple), True)
    for form, capture in [*pastes(body), *traces(body, server.server_port)]:
        expect(f"{path.name}, {form}", verdict(capture), wanted)
    if path.suffix == ".sse":
        wanted = verdict(body.encode(), FRAMING)
        for form, capture in saved_events(body):
            expect(f"{path.name}, {form}", verdict(capture), wanted)
finish("capture forms")
