"""Builds this machine's wheel and archive into target/dist, and tries the wheel. Needs Rust and uv."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "target" / "dist"
PROGRAM = "relaygrid.exe" if os.name == "nt" else "relaygrid"
DOCUMENTS = ["README.md", "README.zh-CN.md", "CHANGELOG.md", "LICENSE-MIT", "LICENSE-APACHE", "providers.example.toml"]


def build_wheel():
    command = ["uv", "tool", "run", "--from", "maturin[zig]", "maturin", "build", "--release", "--out", DIST]
    if sys.platform == "linux":
        # Zig links against an older glibc than this machine's.
        command += ["--zig", "--compatibility", "manylinux2014"]
    shutil.rmtree(DIST, ignore_errors=True)
    subprocess.run(command, cwd=ROOT, check=True)
    [wheel] = DIST.glob("*.whl")
    return wheel


def try_wheel(wheel, folder):
    """Installs it outside the checkout, and runs the demo."""
    places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    started = time.monotonic()
    subprocess.run(["uv", "tool", "install", "--quiet", wheel], cwd=folder, env=os.environ | places, check=True)
    installed = time.monotonic()
    command = [folder / "bin" / PROGRAM, "demo", "--no-save", "--format", "json"]
    report = json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE).stdout)
    outlooks = {row["mcp_tools"] for row in report["providers"]}
    assert {"works", "broken"} <= outlooks, outlooks
    print(f"{wheel.name} installs in {installed - started:.1f} s, and its demo takes {time.monotonic() - installed:.1f} s")


def build_archive(wheel, folder):
    """Of the wheel's own binary, so that both hold what was tried."""
    name, version, _python, _abi, platforms = wheel.stem.split("-")
    contents = folder / f"{name}-{version}-{platforms.split('.')[0]}"
    contents.mkdir()
    with zipfile.ZipFile(wheel) as members:
        (contents / PROGRAM).write_bytes(members.read(f"{name}-{version}.data/scripts/{PROGRAM}"))
    (contents / PROGRAM).chmod(0o755)
    for document in DOCUMENTS:
        shutil.copy(ROOT / document, contents)
    form = "zip" if os.name == "nt" else "gztar"
    print(shutil.make_archive(str(DIST / contents.name), form, folder, contents.name))


with tempfile.TemporaryDirectory() as scratch:
    built = build_wheel()
    try_wheel(built, Path(scratch))
    build_archive(built, Path(scratch))
