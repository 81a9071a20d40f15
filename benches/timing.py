#!/usr/bin/env python3
"""How far the reported times are from the truth, with 100 relays running. Linux only.

The truth runs from the kernel's stamp on the request's arrival to the write of the reply, so it
holds however long the request waited for this server to notice it.
"""

import heapq
import json
import select
import socket
import struct
import subprocess
import sys
import tempfile
import time

SO_TIMESTAMP, DELAY = 29, 0.3
CALL = {"index": 0, "id": "a", "type": "function", "function": {"name": "get_weather", "arguments": '{"city":"Beijing"}'}}
CHUNK = {"choices": [{"delta": {"role": "assistant", "tool_calls": [CALL]}, "finish_reason": "tool_calls"}]}
BODY = f"data: {json.dumps(CHUNK)}\n\ndata: [DONE]\n\n"


def serve(listener, client):
    poller, connections, due = select.epoll(), {}, []
    poller.register(listener, select.EPOLLIN)
    while client.poll() is None:
        for number, _ in poller.poll(0.001):
            if number == listener.fileno():
                connection = listener.accept()[0]
                connections[connection.fileno()] = connection
                poller.register(connection, select.EPOLLIN)
                continue
            request, stamps, *_ = connections[number].recvmsg(65536, 64)
            if request.startswith(b"POST"):
                seconds, micros = struct.unpack("ll", stamps[0][2])
                heapq.heappush(due, (seconds + micros / 1e6, number))
            elif not request:
                connections.pop(number).close()
        while due and due[0][0] + DELAY <= time.time():
            arrived, number = heapq.heappop(due)
            held = (time.time() - arrived) * 1e3
            connections[number].sendall(f"HTTP/1.1 200 OK\r\nheld: {held}\r\ncontent-length: {len(BODY)}\r\n\r\n{BODY}".encode())


binary = sys.argv[1] if len(sys.argv) > 1 else "target/release/relaygrid"
listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
row = '[[provider]]\nname = "r{0}"\nbase_url = "127.0.0.1:{1}"\nmodel = "m"\napi_key = "k{0}"\nconcurrency = 3\n'
errors = []
with tempfile.TemporaryDirectory() as folder:
    with open(f"{folder}/c.toml", "w") as config:
        config.writelines(row.format(n, listener.getsockname()[1]) for n in range(100))
    for _ in range(5):
        options = f"run -c {folder}/c.toml --check fragments --repeat 5 --no-save -o {folder}/out.json"
        serve(listener, subprocess.Popen([binary, *options.split()], stderr=subprocess.DEVNULL))
        with open(f"{folder}/out.json") as report:
            attempts = [attempt for row in json.load(report)["providers"] for attempt in row["cells"][0]["evidence"]]
        errors += [abs(each["total_ms"] - float(each["headers"][0][1])) for attempt in attempts for each in attempt["exchanges"]]
errors.sort()
median, most = errors[len(errors) // 2], errors[len(errors) * 99 // 100]
print(f"  100 relays, error of the reported time: median {median:.1f} ms, p99 {most:.1f} ms, worst {errors[-1]:.1f} ms")
