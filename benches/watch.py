#!/usr/bin/env python3
"""What `watch` costs a client in delay and memory, beside claude-tap and mitmproxy. Linux only.

The peers may call home, so run it in a network namespace that has only loopback:

    unshare --net --map-root-user sh -c 'ip link set lo up && benches/watch.py RELAYGRID CLAUDE_TAP MITMDUMP'

The delay runs from the client's first write to the first byte of the reply's body, less the same without a proxy.
"""

import argparse
import contextlib
import http.client
import json
import multiprocessing
import os
import random
import re
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

SIZES = {"80 KB": 80_000, "1 MB": 1_000_000}
WARM_UP, PAUSE = 10, 0.003
STREAMING = "def responseheaders(flow):\n    flow.response.stream = True\n"
HEADERS = {
    "Content-Type": "application/json",
    "Authorization": "Bearer sk-benchmark-0123456789abcdef",
    "User-Agent": "claude-cli/2.1.358 (external, cli)",
    "anthropic-version": "2023-06-01",
}


def reply_events():
    usage = {"input_tokens": 12, "cache_read_input_tokens": 20_000, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    call = {"type": "tool_use", "id": "toolu_new", "name": "tool_0", "input": {}}
    words = [{"type": "text_delta", "text": f"{word} "} for word in "I will read the next file to see how it is used.".split()]
    fragments = [{"type": "input_json_delta", "partial_json": part} for part in ('{"pa', 'th": "src/', 'main.rs"', ', "limit": 40}')]
    yield "message_start", {"message": message}
    for index, (block, deltas) in enumerate([({"type": "text", "text": ""}, words), (call, fragments)]):
        yield "content_block_start", {"index": index, "content_block": block}
        yield from (("content_block_delta", {"index": index, "delta": delta}) for delta in deltas)
        yield "content_block_stop", {"index": index}
    yield "message_delta", {"delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 40}}
    yield "message_stop", {}


EVENTS = [f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n".encode() for kind, fields in reply_events()]


def request_body(size):
    """Twenty tools and a system prompt, and then as many turns of reading source code as reach `size` bytes."""
    prose = "Reads a file of the project, and gives its lines with their numbers. "
    fields = {"path": {"type": "string", "description": prose}, "limit": {"type": "integer", "minimum": 1}}
    schema = {"type": "object", "properties": fields, "required": ["path"], "additionalProperties": False}
    tools = [{"name": f"tool_{n}", "description": prose * 20, "input_schema": schema} for n in range(20)]
    system = [{"type": "text", "text": prose * 150, "cache_control": {"type": "ephemeral"}}]
    messages = [{"role": "user", "content": "Find the bug."}]
    body = {"model": "m", "max_tokens": 32_000, "stream": True, "system": system, "tools": tools, "messages": messages}
    length = len(json.dumps(body))
    while length < size:
        number = len(messages)
        source = "".join(f'{line}\t    let name_{number} = table.get("key_{line}")?;\n' for line in range(40))
        call = {"type": "tool_use", "id": f"toolu_{number}", "name": "tool_0", "input": {"path": f"src/{number}.rs"}}
        turn = [
            {"role": "assistant", "content": [{"type": "text", "text": "I will read the next file."}, call]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call["id"], "content": source}]},
        ]
        messages += turn
        length += len(json.dumps(turn))
    return json.dumps(body).encode()


def answer(connection):
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    first, *rest = [b"%x\r\n%b\r\n" % (len(event), event) for event in [*EVENTS, b""]]
    room = memoryview(bytearray(1 << 20))
    with connection, connection.makefile("rb") as reader, contextlib.suppress(ConnectionError):
        while head := b"\n".join(iter(lambda: reader.readline().strip(), b"")):
            left = int(re.search(rb"content-length: (\d+)", head, re.I)[1])
            while left and (taken := reader.readinto(room[:left])):
                left -= taken
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n" + first)
            # The first event travels alone, as it does while a model thinks.
            time.sleep(0.001)
            for chunk in rest:
                connection.sendall(chunk)


def serve(listener):
    while True:
        threading.Thread(target=answer, args=[listener.accept()[0]], daemon=True).start()


class Contender:
    """One kept-alive connection to a base URL, and the process behind it."""

    def __init__(self, name, url, process=None):
        self.name, self.process, self.url = name, process, urlsplit(url)
        self.connection = http.client.HTTPConnection(self.url.netloc, timeout=60)
        self.sent = 0

    def ask(self, body):
        """The milliseconds to the first byte."""
        started = time.perf_counter()
        self.connection.request("POST", f"{self.url.path}/v1/messages", body, HEADERS)
        reply = self.connection.getresponse()
        first = reply.read(1)
        elapsed = time.perf_counter() - started
        if first + reply.read() != b"".join(EVENTS) or reply.will_close:
            sys.exit(f"{self.name} changed the reply or closed the connection (HTTP {reply.status})")
        self.sent += 1
        return elapsed * 1e3

    def processes(self):
        found = [Path(f"/proc/{self.process.pid}")] if self.process else []
        for process in found:
            found += [Path("/proc", child) for each in process.glob("task/*/children") for child in read(each).split()]
        return found

    def settle(self):
        """Waits out what it does after a reply, which would otherwise delay the next contender."""
        while any(re.search(r"\) [RD] ", read(stat)) for process in self.processes() for stat in process.glob("task/*/stat")):
            time.sleep(0.001)

    def megabytes(self, field):
        sizes = (re.findall(rf"{field}:\s+(\d+)", read(process / "status")) for process in self.processes())
        return sum(int(size) for found in sizes for size in found) * 1024 / 1e6


def read(path):
    """Empty for a thread that has just ended."""
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


@contextlib.contextmanager
def started(command):
    """In a home of its own, and with no client on its PATH. Gives the process and that home."""
    with tempfile.TemporaryDirectory() as home, open(f"{home}/log", "w") as log:
        Path(home, "stream.py").write_text(STREAMING)
        options = {"cwd": home, "env": {"HOME": home, "PATH": home}, "stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = subprocess.Popen(command, **options)
        try:
            yield process, Path(home)
        finally:
            process.kill()
            process.wait()


def wait_for(condition, process, home):
    for _ in range(1200):
        if found := condition():
            return found
        if process.poll() is not None:
            break
        time.sleep(0.05)
    sys.exit(f"{process.args[0]} did not start:\n{read(home / 'log')[-3000:]}")


def version(executable):
    with started([executable, "--version"]) as (process, home):
        process.wait()
        return re.search(r"\d+(\.\d+)+", read(home / "log"))[0]


@contextlib.contextmanager
def peer(name, executable, options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with started([executable, *options.split(), str(port)]) as (process, home):
        wait_for(listens, process, home)
        yield Contender(f"{name} {version(executable)}", f"http://127.0.0.1:{port}", process)


@contextlib.contextmanager
def watch(binary, upstream):
    """With its default settings, so it saves as it goes. On leaving, it must have judged every exchange sound."""
    with started([binary, "watch", "--url", upstream, "--output", "report.json"]) as (process, home):
        url = wait_for(lambda: re.search(r"(http://\S+/[0-9a-f]{32}\S*)\n", read(home / "log")), process, home)[1]
        contender = Contender(f"relaygrid {version(binary)}", url, process)
        yield contender
        process.send_signal(signal.SIGINT)
        process.wait(60)
        rows = json.loads((home / "report.json").read_bytes())["providers"]
        sound = sum(cell["traffic"]["sound"] for row in rows for cell in row["cells"])
        target(f"{sound:,} of {contender.sent:,} exchanges judged sound", sound == contender.sent)


def target(words, is_met):
    met.append(is_met)
    print(f"  {words}: {'met' if is_met else 'MISSED'}")


def compare(direct, ours, peers, rounds):
    everyone, order = [direct, ours, *peers], random.Random(0)
    for label, size in SIZES.items():
        body, times = request_body(size), {each: [] for each in everyone}
        for _ in range(WARM_UP + rounds):
            for each in order.sample(everyone, len(everyone)):
                time.sleep(PAUSE)
                times[each].append(each.ask(body))
                each.settle()
        quartiles = {each: statistics.quantiles(times[each][WARM_UP:]) for each in everyone}
        added = {each: quartiles[each][1] - quartiles[direct][1] for each in everyone}
        peak = {each: each.megabytes("VmHWM") for each in everyone}
        print(f"{rounds} requests of {label} each, at a load of {os.getloadavg()[0]:.1f}")
        for each in everyone:
            low, median, high = quartiles[each]
            cost = f", added {added[each]:.2f} ms, peak {peak[each]:.1f} MB" if each.process else ""
            print(f"  {each.name:20} median {median:.2f} ms (quartiles {low:.2f} and {high:.2f}){cost}")
        for what, figures, most in ("delay", added, 0.25), ("memory", peak, 0.5):
            share = figures[ours] / min(figures[each] for each in peers)
            target(f"{share:.2f} of the better peer's {what}, against {most}", share <= most)


def endure(ours):
    print("Requests of 80 KB, one after another")
    body, peaks = request_body(80_000), []
    for count in 1_000, 10_000:
        while ours.sent < count:
            ours.ask(body)
        # So that each figure includes a save, which comes up to two seconds later.
        time.sleep(2.5)
        peaks.append(ours.megabytes("VmHWM"))
        print(f"  after {count:,}: {ours.megabytes('VmRSS'):.1f} MB resident, peak {peaks[-1]:.1f} MB")
    target(f"the peak grew {peaks[1] / peaks[0]:.2f} times, against 1.1", peaks[1] <= peaks[0] * 1.1)


def swallow(ours):
    print("One request of 20 MB")
    elapsed = ours.ask(request_body(20_000_000))
    ours.settle()
    print(f"  first byte after {elapsed:.0f} ms, peak {ours.megabytes('VmHWM'):.1f} MB, then {ours.megabytes('VmRSS'):.1f} MB resident")


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
for program in "relaygrid", "claude_tap", "mitmdump":
    parser.add_argument(program, type=os.path.abspath, help="its executable")
parser.add_argument("--rounds", type=int, default=200, help="requests of each size to each contender")
arguments, met = parser.parse_args(), []
if len(read(Path("/proc/net/route")).splitlines()) > 1:
    parser.error("this network namespace has more than loopback; see --help")

listener = socket.create_server(("127.0.0.1", 0))
upstream = f"http://127.0.0.1:{listener.getsockname()[1]}"
multiprocessing.get_context("fork").Process(target=serve, args=[listener], daemon=True).start()
tap_options = f"--tap-no-launch --tap-no-live --tap-no-open --tap-host 127.0.0.1 --tap-target {upstream} --tap-port"
mitm_options = f"-q --mode reverse:{upstream} --listen-host 127.0.0.1 -w flows -s stream.py -p"
with (
    watch(arguments.relaygrid, upstream) as ours,
    peer("claude-tap", arguments.claude_tap, tap_options) as tap,
    peer("mitmproxy", arguments.mitmdump, mitm_options) as mitm,
):
    compare(Contender("direct", upstream), ours, [tap, mitm], arguments.rounds)
for trial in endure, swallow:
    with watch(arguments.relaygrid, upstream) as ours:
        trial(ours)
sys.exit(0 if all(met) else 1)
