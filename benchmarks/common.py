"""What the benchmarks share: their pictures, their keys and their tables."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path

import click
import numpy as np

from watermark_engine.diffusion.networks import Lpips
from watermark_engine.imaging.decoding import decode
from watermark_engine.retrieval.descriptors import REFERENCE_PIXELS
from watermark_engine.signal import grid

SERIAL_SECRET = bytes(32)


def on_pictures(measure: Callable[[list[np.ndarray]], None]) -> click.Command:
    """A command that calls `measure` with the views of a folder's pictures."""

    @click.command()
    @click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
    @click.option("--start", default=0, help="Skip this many pictures.")
    @click.option("--every", default=1, help="Then take every Nth.")
    @functools.wraps(measure)
    def command(folder: Path, start: int, every: int) -> None:
        paths = sorted(folder.iterdir())[start::every]
        print(f"{len(paths)} pictures")
        measure([decode(path.read_bytes()).view(REFERENCE_PIXELS) for path in paths])

    return command


def lpips_from(lpips: Lpips, view: np.ndarray) -> Callable[[np.ndarray], float]:
    """Real LPIPS-VGG between this view and others, at 512 x 512."""
    features = lpips.features(grid.canvas_of(view, "cpu")[None])
    return lambda other: lpips.distance(features, grid.canvas_of(other, "cpu")[None])


def print_row(*cells: str | Iterable[str]) -> None:
    flat = [text for cell in cells for text in ([cell] if isinstance(cell, str) else cell)]
    print("| " + " | ".join(flat) + " |", flush=True)
