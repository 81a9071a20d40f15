"""Cross-compiles for Windows, and runs the headless commands under Wine, with only loopback.

Needs Debian's wine, wine64 and gcc-mingw-w64-x86-64, and `rustup target add x86_64-pc-windows-gnu`.
Arguments go to cargo: a toolchain that has rust-src and not that target takes `-Zbuild-std`.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))
from harness import expect, finish, free_port, only_loopback, wait_for_port

TARGET = "x86_64-pc-windows-gnu"
KEY = "sk-Zq8vK2mW9xT4bN7cR1yH6pL3"
# The space and the accent are there because users' folders have them.
FOLDER = "My Tools é"


def build(folder):
    root = HERE.parent.parent
    subprocess.run(["cargo", "build", "--locked", "--target", TARGET, *sys.argv[1:]], cwd=root, check=True)
    shutil.copy(Path(os.environ.get("CARGO_TARGET_DIR", root / "target")) / TARGET / "debug" / "relaygrid.exe", folder)
    compiler = "x86_64-w64-mingw32-gcc"
    subprocess.run([compiler, "-shared", HERE / "bcryptprimitives.c", "-o", folder / "bcryptprimitives.dll"], check=True)
    subprocess.run([compiler, HERE / "weather_server.c", "-o", folder / "weather_server.exe"], check=True)


class Windows:
    def __init__(self, scratch):
        self.folder = scratch / FOLDER
        self.drive = scratch / "prefix" / "drive_c"
        self.environment = {
            "HOME": str(scratch),
            "LANG": "C.UTF-8",
            "PATH": os.defpath,
            "USER": "user",
            "WINEDEBUG": "-all",
            "WINEPATH": "Z:" + str(self.folder).replace("/", "\\"),
            "WINEPREFIX": str(self.drive.parent),
        }

    def start(self, *command, **streams):
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, **streams)

    def relaygrid(self, *arguments, text=""):
        """Gives the exit code and standard output. Files take the output, since Wine's server would hold a pipe open."""
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
            process = self.start("wine", "relaygrid.exe", *arguments, stdin=subprocess.PIPE, stdout=out, stderr=errors)
            process.communicate(text.encode(), timeout=180)
            out.seek(0)
            errors.seek(0)
            printed, told = out.read(), errors.read()
        expect(f"{arguments[0]} shows no key", KEY in printed + told, False)
        if process.returncode not in (0, 1, 7):
            print(told)
        return process.returncode, printed

    def report(self, *arguments):
        return json.loads(self.relaygrid(*arguments, "--format", "json")[1])

    def write(self, path, text):
        path = self.folder / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, newline="\r\n")

    @contextlib.contextmanager
    def demo(self):
        port = free_port()
        arguments = ["demo", "--serve", "--delay", "0", "--port", str(port)]
        server = self.start("wine", "relaygrid.exe", *arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            wait_for_port(server, port)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def outlooks(report):
    return {row["name"]: row["mcp_tools"] for row in report["providers"]}


def try_demo(windows):
    found = outlooks(windows.report("demo", "--delay", "0", "--suite", "full"))
    expect("demo", (found["sound"], found["drops-results"]), ("works", "broken"))


def try_add_and_run(windows, base):
    paste = f'$env:OPENAI_BASE_URL = "{base}/sound/v1"\r\n$env:OPENAI_API_KEY = "{KEY}"\r\n'
    code, _ = windows.relaygrid("add", "-", "--yes", "--name", "pasted", "--model", "simulated-model", text=paste)
    expect("add", code, 0)
    expect("the config is in AppData", len(list(windows.drive.glob("users/*/AppData/Roaming/relaygrid/**/providers.toml"))), 1)
    expect("run", outlooks(windows.report("run")), {"pasted": "works"})
    expect("report reopens it", outlooks(windows.report("report")), {"pasted": "works"})
    expect("diff", windows.relaygrid("diff")[0], 0)
    for attempt in ("a new file", "an existing file"):
        expect(f"--output to {attempt}", windows.relaygrid("report", "--output", ".\\report.md")[0], 0)
    expect("the Markdown", "pasted" in (windows.folder / "report.md").read_text(), True)

    dead = windows.report("run", "--url", f"http://127.0.0.1:{free_port()}", "--model", "m", "--no-save")
    expect("a closed port", dead["providers"][0]["cells"][0]["findings"][0]["code"], "connection-refused")


def try_import_and_mcp(windows, base):
    [home] = [path for path in windows.drive.glob("users/*") if path.name != "Public"]
    variables = {"ANTHROPIC_BASE_URL": f"{base}/sound", "ANTHROPIC_AUTH_TOKEN": KEY, "ANTHROPIC_MODEL": "simulated-model"}
    windows.write(home / ".claude" / "settings.json", "\ufeff" + json.dumps({"env": variables}, indent=2))
    # Named without its extension, as `npx` is.
    windows.write("weather.cmd", '@"%~dp0weather_server.exe" %*\n')
    servers = {"weather": {"command": "weather", "args": ["--root", "C:\\My Files"]}, "notes": {"type": "http", "url": f"{base}/mcp"}}
    windows.write(home / ".claude.json", json.dumps({"mcpServers": servers}))
    expect("import", windows.relaygrid("import", "--yes", "--config", "imported.toml")[0], 0)

    report = windows.report("run", "--config", "imported.toml", "--mcp")
    expect("the imported row", list(outlooks(report).values()), ["works"])
    expect("MCP servers", {each["name"]: each["status"] for each in report["mcp_servers"]}, {"weather": "pass", "notes": "pass"})


def try_watch(windows, base):
    """relaygrid's own checks play the client."""
    client = "@relaygrid.exe run --no-save --url %{}% --dialect messages --model simulated-model --output client.json\n@exit /b 7\n"
    windows.write("client.cmd", client.format("RELAYGRID_URL"))
    windows.write("claude.cmd", client.format("ANTHROPIC_BASE_URL"))
    for program, relay, outlook in [("client", "sound", "works"), ("claude", "sound", "works"), ("claude", "loses-fragment", "broken")]:
        output = f"{program}-{relay}.json"
        code, _ = windows.relaygrid("watch", "--url", f"{base}/{relay}", "--output", output, "--", program, "a b")
        expect(f"watch gives the exit code of {program}.cmd", code, 7)
        report = json.loads((windows.folder / output).read_text())
        expect(f"watch of {program}.cmd through {relay}", list(outlooks(report).values()), [outlook])


def try_all(scratch):
    only_loopback()
    windows = Windows(scratch)
    try:
        try_demo(windows)
        with windows.demo() as base:
            try_add_and_run(windows, base)
            try_import_and_mcp(windows, base)
            try_watch(windows, base)
    finally:
        windows.start("wineserver", "--kill").wait()
    finish("Windows, under Wine")


if sys.argv[1:2] == ["--built-in"]:
    try_all(Path(sys.argv[2]))
with tempfile.TemporaryDirectory() as scratch:
    (Path(scratch) / FOLDER).mkdir()
    build(Path(scratch) / FOLDER)
    isolate = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    sys.exit(subprocess.run([*isolate, sys.executable, __file__, "--built-in", scratch]).returncode)
