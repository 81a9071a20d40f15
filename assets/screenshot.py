#!/usr/bin/env python3
"""Takes a picture of the demo as it really runs. Needs tmux, Pillow and DejaVu Sans Mono.

    cargo build --release && python3 assets/screenshot.py

With no options it makes the README's picture.
"""

import argparse
import re
import subprocess
import time

from PIL import Image, ImageDraw, ImageFont

# Background, foreground, and then the terminal colours 1 to 6.
DARK = ["#16181d", "#d7dae0", "#f07178", "#8fd18b", "#e5c07b", "#7aa2f7", "#c792ea", "#6ccdd9"]
LIGHT = ["#ffffff", "#24292f", "#cf222e", "#116329", "#9a6700", "#0969da", "#8250df", "#1b7c83"]
CELL, MARGIN = (12, 26), 20

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--binary", default="target/release/relaygrid")
parser.add_argument("--arguments", default="demo --no-save")
parser.add_argument("--size", default="112x28")
parser.add_argument("--keys", default="j j j j l l", help="in tmux's names")
parser.add_argument("--light", action="store_true")
parser.add_argument("--output", default="assets/demo.png")
options = parser.parse_args()
columns, rows = map(int, options.size.split("x"))


def tmux(*arguments):
    command = ["tmux", "-u", "-L", "relaygrid-picture", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def capture():
    tmux("new-session", "-d", "-x", str(columns), "-y", str(rows), f"{options.binary} {options.arguments}")
    try:
        for key in ["", *options.keys.split()]:
            tmux("send-keys", key)
            for _ in range(200):
                time.sleep(0.15)
                if re.search(r"rows? ·", tmux("capture-pane", "-p")):
                    break
        return tmux("capture-pane", "-p", "-e", "-N")
    finally:
        tmux("kill-server")


def cells(screen):
    """Yields column, row, character, colour number and the set of attribute codes."""
    colour, attributes = None, set()
    for row, line in enumerate(screen.split("\n")):
        column = 0
        for codes, character in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
            if character:
                yield column, row, character, colour, attributes
                column += 1
            for code in re.findall(r"38;5;\d+|\d+", codes):
                if code in ("0", "39"):
                    colour, attributes = None, set() if code == "0" else attributes
                elif code.startswith("3"):
                    colour = int(code[-1])
                else:
                    attributes = attributes | {code}


background, foreground, *colours = LIGHT if options.light else DARK
picture = Image.new("RGB", (columns * CELL[0] + 2 * MARGIN, rows * CELL[1] + 2 * MARGIN), background)
pen = ImageDraw.Draw(picture, "RGBA")
regular, bold = (ImageFont.truetype(f"DejaVuSansMono{face}.ttf", 20) for face in ("", "-Bold"))
for column, row, character, colour, attributes in cells(capture()):
    x, y = MARGIN + column * CELL[0], MARGIN + row * CELL[1]
    ink = colours[colour - 1] if colour else foreground
    if "7" in attributes:
        pen.rectangle((x, y, x + CELL[0], y + CELL[1] - 1), ink)
        ink = background
    pen.text((x, y + 1), character, ink, bold if "1" in attributes else regular)
    if "4" in attributes:
        pen.line((x, y + CELL[1] - 3, x + CELL[0], y + CELL[1] - 3), ink)
    if "2" in attributes:
        pen.rectangle((x, y, x + CELL[0] - 1, y + CELL[1] - 1), background + "66")
picture.save(options.output, optimize=True)
