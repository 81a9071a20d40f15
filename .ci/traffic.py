"""Replays real clients' requests and real providers' replies through `watch`. Each must arrive unchanged, and pass."""

import csv
import http.client
import http.server
import json
import os
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from harness import BINARY, expect, finish, relaygrid

STREAM = "text/event-stream"
# Odd, so that chunks end inside lines and characters.
CHUNK = 509


@dataclass
class Exchange:
    name: str
    path: str
    headers: dict
    request: bytes
    content_type: str
    reply: bytes
    method: str = "POST"
    http_status: int = 200
    deserved: str = "pass"


class Relay(http.server.BaseHTTPRequestHandler):
    """Gives the reply of `server.exchange`, and leaves the request in `server.received`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        exchange = self.server.exchange
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.received = (self.command, self.path, end_to_end(self.headers), body)
        self.send_response(exchange.http_status)
        self.send_header("Content-Type", exchange.content_type)
        if exchange.content_type != STREAM:
            self.send_header("Content-Length", len(exchange.reply))
            self.end_headers()
            self.wfile.write(exchange.reply)
            return
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for start in range(0, len(exchange.reply), CHUNK):
            chunk = exchange.reply[start : start + CHUNK]
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    do_HEAD = do_POST

    def log_message(self, *_):
        pass


def end_to_end(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in ("host", "connection")]


def session(path):
    """The exchanges of one real client. Its prompts were shortened, so the recorded lengths no longer hold."""
    for number, recorded in enumerate(json.loads(path.read_bytes())["exchanges"], 1):
        request, reply = recorded["request"], recorded["reply"]
        body = json.dumps(request["body"], ensure_ascii=False).encode() if request["body"] else b""
        headers = {name: str(len(body)) if name.lower() == "content-length" else value for name, value in request["headers"].items()}
        answer = reply["content_type"], reply["body"].encode()
        yield Exchange(f"{path.name} no. {number}", request["path"], headers, body, *answer, request["method"], reply["status"])


def echoed_tools(reply, streams):
    """A Responses reply repeats the tools of its request, with their real schemas."""
    documents = [line[5:] for line in reply.splitlines() if line.startswith(b"data:")] if streams else [reply]
    first = json.loads(documents[0])
    return first.get("response", first).get("tools")


def smallest_request(dialect, names, streams):
    """A path and a body that declare these tools."""
    schema, prompt = {"type": "object"}, [{"role": "user", "content": "Go on."}]
    functions = [{"name": name, "parameters": schema} for name in names]
    common = {"model": "m", "stream": streams}
    match dialect:
        case "chat":
            tools = [{"type": "function", "function": function} for function in functions]
            return "/v1/chat/completions", common | {"messages": prompt, "tools": tools}
        case "messages":
            tools = [{"name": name, "input_schema": schema} for name in names]
            return "/v1/messages", common | {"max_tokens": 4096, "messages": prompt, "tools": tools}
        case "responses":
            return "/v1/responses", common | {"input": prompt, "tools": [{"type": "function", **each} for each in functions]}
        case "gemini":
            method = "streamGenerateContent?alt=sse" if streams else "generateContent"
            contents = [{"role": "user", "parts": [{"text": "Go on."}]}]
            return f"/v1beta/models/m:{method}", {"contents": contents, "tools": [{"functionDeclarations": functions}]}


def recording(path, dialect):
    """A provider's reply, with a request that could have led to it. It deserves what `inspect` gives it alone."""
    seen, reply, streams = relaygrid("inspect", path), path.read_bytes(), path.suffix == ".sse"
    target, request = smallest_request(dialect, sorted({call["name"] for call in seen["tool_calls"]}), streams)
    if dialect == "responses":
        request["tools"] = echoed_tools(reply, streams) or request["tools"]
    body = json.dumps(request).encode()
    headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
    name, deserved = f"{path.parent.name}/{path.name}", "warn" if seen["status"] == "warn" else "pass"
    return Exchange(name, target, headers, body, STREAM if streams else "application/json", reply, deserved=deserved)


def index(folder):
    with open(folder / "index.tsv", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def send(connection, prefix, exchange):
    relay.exchange, relay.received = exchange, None
    connection.putrequest(exchange.method, prefix + exchange.path, skip_host=True, skip_accept_encoding=True)
    for name, value in exchange.headers.items():
        connection.putheader(name, value)
    connection.endheaders(exchange.request)
    reply = connection.getresponse()
    got = reply.status, reply.getheader("content-type"), reply.read()
    expect(f"{exchange.name}: the reply is unchanged", got == (exchange.http_status, exchange.content_type, exchange.reply), True)
    sent = exchange.method, exchange.path, end_to_end(exchange.headers), exchange.request
    expect(f"{exchange.name}: the request is unchanged", relay.received == sent, True)


def watch(exchanges):
    """Sends them on one connection through one `watch`, and gives the cells of its report."""
    with tempfile.TemporaryDirectory() as home:
        report = Path(home, "report.json")
        options = ["--url", f"http://127.0.0.1:{relay.server_port}", "--no-save", "--output", report]
        command = [BINARY, "watch", *options, "--", "sh", "-c", 'echo "$RELAYGRID_URL"; cat']
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command, env={"HOME": home, "PATH": os.defpath}, text=True, **pipes) as process:
            url = urlsplit(process.stdout.readline().strip() or sys.exit(process.stderr.read()))
            connection = http.client.HTTPConnection(url.netloc, timeout=30)
            for exchange in exchanges:
                send(connection, url.path, exchange)
            connection.close()
            _, complaint = process.communicate(timeout=30)
        if not report.exists():
            sys.exit(complaint)
        return [cell for row in json.loads(report.read_bytes())["providers"] for cell in row["cells"]]


def check(name, exchanges):
    cells = watch(exchanges)
    judged = [exchange for exchange in exchanges if exchange.method == "POST"]
    expect(f"{name}: sound exchanges", sum(cell["traffic"]["sound"] for cell in cells), len(judged))
    attempts = [attempt for cell in cells for attempt in cell["evidence"]]
    codes = [finding["code"] for attempt in attempts for finding in attempt["findings"]]
    statuses = [attempt["status"] for attempt in attempts]
    expect(f"{name}: statuses, with the findings {codes}", statuses, [exchange.deserved for exchange in judged])
    expect(f"{name}: verdicts", {cell["status"] for cell in cells}, {exchange.deserved for exchange in judged})


relay = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Relay)
threading.Thread(target=relay.serve_forever, daemon=True).start()
for path in sorted(Path(sys.argv[1], "client-traffic").glob("*.json")):
    check(path.name, list(session(path)))
recordings, misjudged = Path(sys.argv[1], "recordings"), Path(sys.argv[1], "recordings", "misjudged")
sound = [(recordings, row) for row in index(recordings) if not row["file"].startswith("errors/") and "token-limit" not in row["file"]]
sound += [(misjudged, row) for row in index(misjudged) if row["deserved"] in ("pass", "warn")]
for folder, row in sound:
    exchange = recording(folder / row["file"], row["dialect"])
    check(exchange.name, [exchange])
finish("traffic")
