"""Makes every picture in this folder from the real program: make.py PATH/TO/spanwatch"""

import sys
import tarfile
import tempfile
import time
from pathlib import Path

from camera import DARK, LIGHT, Camera
from PIL import Image
from pyte.screens import Char

HERE = Path(__file__).resolve().parent
FIXTURES = HERE.parent / "fixtures"
SIZE = (132, 36)
FRAME_SECONDS = 0.25
EVALS = f"{FIXTURES}/niceeval/0.12.1-mixed"
UNPACKED = tempfile.TemporaryDirectory()
EVAL_HISTORY = UNPACKED.name

# Each picture's arguments, keys and palette.
STILLS = {
    "watch": (["demo"], "@spans,>,>,@WAITING FOR YOU,space", DARK),
    "day": (["demo"], "@spans,G,2,@Clean,G,k,k,k", DARK),
    "summary": (["demo"], "@spans,G,s", LIGHT),
    "doctor": ([f"{FIXTURES}/claude-code/interactive-permission/otlp.spanwatch.gz"], "@spans,d", DARK),
    "player": (["replay", EVALS], "@attempts,[,e,j,j,j,j,j,j,enter,@spans,G,comma,comma", DARK),
    "evals": ([EVAL_HISTORY], "@regressed,@assertions", DARK),
}


def still(program: str, name: str) -> None:
    args, keys, palette = STILLS[name]
    with Camera([program, *args], *SIZE) as camera:
        camera.press(keys)
        camera.watch(0.5)
        camera.picture(palette).save(HERE / f"{name}.png", optimize=True)


def film(program: str) -> None:
    """The demo to its end. Drawing is slow, so the screens are copied first and drawn afterwards."""
    with Camera([program, "demo"], *SIZE) as camera:
        camera.wait_for("spans")
        screens: list[dict[int, dict[int, Char]]] = []
        started = time.monotonic()
        while "■ ended" not in camera.screen.display[1]:
            camera.watch(started + (len(screens) + 1) * FRAME_SECONDS - time.monotonic())
            screens.append({y: line.copy() for y, line in camera.screen.buffer.items()})
        frames = []
        for screen in screens:
            for y, line in screen.items():
                camera.screen.buffer[y].clear()
                camera.screen.buffer[y].update(line)
            frames.append(camera.picture())
    colours = frames[-2].quantize(96, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=colours, dither=Image.Dither.NONE) for frame in frames)
    durations = [FRAME_SECONDS * 1000] * len(rest) + [3000]
    first.save(HERE / "demo.gif", save_all=True, append_images=rest, duration=durations, loop=0)


if __name__ == "__main__":
    binary = str(Path(sys.argv[1]).resolve())
    with tarfile.open(FIXTURES / "eval-runs/niceeval-history.tar.gz") as archive:
        archive.extractall(EVAL_HISTORY)
    for picture in sys.argv[2:] or [*STILLS, "demo"]:
        film(binary) if picture == "demo" else still(binary, picture)
