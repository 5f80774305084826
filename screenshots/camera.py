"""Runs the real program on a pseudo-terminal, in a throwaway home, and draws its screen as a picture.

    camera.py [--size 120x32] [--keys 'j,j,enter'] [--light] OUT.png -- PROGRAM ARG...

Needs pyte, Pillow and the DejaVu fonts; Noto Sans CJK is used where it is installed.
"""

import argparse
import fcntl
import os
import pty
import select
import struct
import subprocess
import tempfile
import termios
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Self

import pyte
from PIL import Image, ImageColor, ImageDraw, ImageFont

CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, MARGIN = 9, 18, 15, 10
KEYS = {"enter": "\r", "esc": "\x1b", "tab": "\t", "space": " ", "comma": ",", "up": "\x1b[A", "down": "\x1b[B"}
NAMES = ["black", "red", "green", "brown", "blue", "magenta", "cyan", "white"]
# The sixteen-colour palettes of a typical dark and a typical light terminal: text, background, then NAMES.
DARK = ["d5dae3", "14171c", "14171c", "f2777f", "8fd07a", "e8bf6a", "7aa2f7", "c79bf2", "5fc9d3", "d5dae3"]
LIGHT = ["1f2328", "ffffff", "1f2328", "c21f2c", "1a7431", "b58900", "0757ba", "7a3fc4", "0b6e75", "d0d0d0"]
# crossterm writes the named colours by number, and pyte turns those into xterm's values.
XTERM = ["000000", "cd0000", "00cd00", "cdcd00", "0000ee", "cd00cd", "00cdcd", "e5e5e5"]

Colour = tuple[int, ...]


class Screen(pyte.Screen):
    """pyte has no faint text, so that is kept as blinking, which the program never uses."""

    def select_graphic_rendition(self, *attrs: int, **_: Any) -> None:
        as_blink: dict[tuple[int, ...], tuple[int, ...]] = {(2,): (5,), (22,): (22, 25)}
        super().select_graphic_rendition(*as_blink.get(attrs, attrs))


class Camera:
    def __init__(self, command: Sequence[str], columns: int, rows: int, home: Path | None = None) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        self.screen = Screen(columns, rows)
        self.stream = pyte.ByteStream(self.screen)
        self.terminal, child = pty.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        folder = str(home or self.scratch.name)
        environment = {"HOME": folder, "XDG_RUNTIME_DIR": folder, "TERM": "xterm-256color", "TZ": "UTC"}
        self.process = subprocess.Popen(
            command, stdin=child, stdout=child, stderr=child, env=environment, start_new_session=True
        )
        os.close(child)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)
        self.scratch.cleanup()

    def watch(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while select.select([self.terminal], [], [], max(0, deadline - time.monotonic()))[0]:
            try:
                self.stream.feed(os.read(self.terminal, 1 << 16))
            except OSError:
                return

    def wait_for(self, text: str, seconds: float = 60) -> None:
        deadline = time.monotonic() + seconds
        while not any(text in line for line in self.screen.display):
            if time.monotonic() > deadline:
                raise TimeoutError(f"no {text!r} in:\n" + "\n".join(self.screen.display))
            self.watch(0.02)

    def press(self, keys: str) -> None:
        """Keys are separated by commas. Each is a name in KEYS, text to type, or `@text` to wait for that text."""
        for key in filter(None, keys.split(",")):
            if key.startswith("@"):
                self.wait_for(key[1:])
            else:
                os.write(self.terminal, KEYS.get(key, key).encode())
                self.watch(0.12)

    def picture(self, palette: Sequence[str] = DARK) -> Image.Image:
        def colour(name: str, default: str) -> Colour:
            known = dict(zip(NAMES + XTERM, [*palette[2:]] * 2, strict=True)) | {"default": default}
            return ImageColor.getrgb("#" + known.get(name.removeprefix("bright"), name))

        size = (self.screen.columns * CELL_WIDTH + 2 * MARGIN, self.screen.lines * CELL_HEIGHT + 2 * MARGIN)
        image = Image.new("RGB", size, colour(self.screen.buffer[0][0].bg, palette[1]))
        draw = ImageDraw.Draw(image)
        for y in range(self.screen.lines):
            # From the right, so that a wide character is drawn over the background of its second cell.
            for x in reversed(range(self.screen.columns)):
                cell, left, top = self.screen.buffer[y][x], MARGIN + x * CELL_WIDTH, MARGIN + y * CELL_HEIGHT
                ink, paper = colour(cell.fg, palette[0]), colour(cell.bg, palette[1])
                if cell.reverse:
                    ink, paper = paper, ink
                if cell.blink:
                    ink = tuple((3 * a + 2 * b) // 5 for a, b in zip(ink, paper, strict=True))
                draw.rectangle((left, top, left + CELL_WIDTH - 1, top + CELL_HEIGHT - 1), paper)
                draw.text((left, top + 14), cell.data, ink, font(cell.data, cell.bold, cell.italics), anchor="ls")
                if cell.underscore:
                    draw.line((left, top + 16, left + CELL_WIDTH, top + 16), ink)
        return image


@cache
def font(character: str, bold: bool, italic: bool) -> ImageFont.FreeTypeFont:
    style = {(True, True): "-BoldOblique", (True, False): "-Bold", (False, True): "-Oblique"}.get((bold, italic), "")
    names = [f"DejaVuSansMono{style}.ttf", "DejaVuSansMono.ttf", "DejaVuSans.ttf", "NotoSansCJK-Regular.ttc"]
    faces = [face for face in map(load_font, names) if face]
    return next((face for face in faces if shape(face, character) != shape(face, "\U0010ffff")), faces[0])


@cache
def load_font(name: str) -> ImageFont.FreeTypeFont | None:
    try:
        return ImageFont.truetype(name, FONT_SIZE)
    except OSError:
        return None


def shape(face: ImageFont.FreeTypeFont, character: str) -> bytes:
    return bytes(face.getmask(character))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", default="120x32")
    parser.add_argument("--keys", default="")
    parser.add_argument("--light", action="store_true")
    parser.add_argument("--home", type=Path)
    parser.add_argument("out")
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    columns, rows = map(int, args.size.split("x"))
    with Camera(args.command, columns, rows, args.home) as camera:
        camera.watch(0.8)
        camera.press(args.keys)
        camera.watch(0.5)
        camera.picture(LIGHT if args.light else DARK).save(args.out)


if __name__ == "__main__":
    main()
