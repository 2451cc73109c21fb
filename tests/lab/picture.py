"""picture.py FILE: opens `ct st -w` and its log pane on a terminal, and draws that screen as SVG."""

import fcntl
import html
import os
import pty
import re
import select
import struct
import sys
import termios
import time
from pathlib import Path

ROWS, COLUMNS = 20, 80
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 18, 12
BACKGROUND, FOREGROUND = "#1d1f21", "#d0d3d1"
COLOURS = {"2": "#8a8f8c", "31": "#e06c75", "32": "#98c379", "33": "#e5c07b", "34": "#61afef", "35": "#c678dd"}


def read_for(terminal: int, seconds: float) -> bytes:
    output = b""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        if select.select([terminal], [], [], 0.1)[0]:
            output += os.read(terminal, 65536)
    return output


def last_frame() -> str:
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvpe("ct", ["ct", "st", "-w"], os.environ | {"TERM": "xterm"})
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
    read_for(terminal, 3)
    os.write(terminal, b"\r")
    output = read_for(terminal, 6)
    os.write(terminal, b"q")
    os.waitpid(pid, 0)
    return output.decode().split("\x1b[H")[-1]


def line_as_svg(line: str, top: float) -> str:
    shapes = ""
    column = 0
    codes: set[str] = set()
    for index, part in enumerate(re.split(r"\x1b\[(\d*)m", line.replace("\x1b[K", "").rstrip("\r"))):
        if index % 2:
            codes = set() if part == "0" else codes | {part}
            continue
        left, width = MARGIN + column * CELL_WIDTH, len(part) * CELL_WIDTH
        column += len(part)
        colour = next((COLOURS[code] for code in sorted(codes) if code in COLOURS), FOREGROUND)
        if "7" in codes:
            shapes += f'<rect x="{left:.1f}" y="{top}" width="{width:.1f}" height="{CELL_HEIGHT}" fill="{colour}"/>'
            colour = BACKGROUND
        weight = ' font-weight="bold"' if "1" in codes else ""
        # Viewers differ over runs of spaces, so each phrase has a place of its own.
        for phrase in re.finditer(r"\S+( \S+)*", part):
            place = f'x="{left + phrase.start() * CELL_WIDTH:.1f}" y="{top + 13}"'
            length = f'textLength="{len(phrase[0]) * CELL_WIDTH:.1f}"'
            shapes += f'<text {place} {length} fill="{colour}"{weight}>{html.escape(phrase[0])}</text>'
    return shapes


def main() -> None:
    lines = [line_as_svg(line, MARGIN + row * CELL_HEIGHT) for row, line in enumerate(last_frame().split("\n"))]
    size = f'width="{COLUMNS * CELL_WIDTH + 2 * MARGIN:.0f}" height="{ROWS * CELL_HEIGHT + 2 * MARGIN}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="Menlo, DejaVu Sans Mono, monospace" font-size="14">'
    background = f'<rect {size} rx="8" fill="{BACKGROUND}"/>'
    Path(sys.argv[1]).write_text("\n".join([start, background, *lines, "</svg>\n"]))


main()
