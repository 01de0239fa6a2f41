"""Finding and reading the pictures to be measured."""

import hashlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from watermark_engine.errors import Refusal
from watermark_engine.imaging import formats
from watermark_engine.imaging.decoding import decode_suspect

RESULTS_FILE = "evaluation.json"


def read_picture(path: Path, size: int) -> np.ndarray:
    """Upright RGB, shrunk to the area of a square of this size."""
    if not path.is_file():
        raise Refusal("not_a_file", "It is a broken link, or not an ordinary file.")
    with path.open("rb") as file:
        pixels = decode_suspect(file.read(formats.MAX_BYTES + 1), size**2)
    formats.check_size("png", pixels.shape[1], pixels.shape[0], formats.MIN_SIDE)
    return pixels


def fingerprint(pixels: np.ndarray) -> int:
    return int.from_bytes(hashlib.sha256(pixels.tobytes()).digest())


def _files(folder: Path, skip: Callable[[Path, str], None]) -> Iterator[Path]:
    """In name order, without hidden files or the plots of earlier evaluations."""
    walk = os.walk(folder, onerror=lambda error: skip(Path(error.filename), f"{error.strerror}."))
    for parent, folders, names in walk:
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".") and not os.path.lexists(Path(parent, name, RESULTS_FILE))
        )
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def readable_pictures(folder: Path, size: int, skip: Callable[[Path, str], None]) -> Iterator[Path]:
    """The files that can be measured. `skip` is told of each other one, and why."""
    seen: set[int] = set()
    for path in _files(folder, skip):
        try:
            picture = fingerprint(read_picture(path, size))
        except Refusal as refusal:
            skip(path, refusal.detail)
        except OSError as error:
            skip(path, f"{error.strerror}.")
        else:
            if picture in seen:
                # Counting it twice would narrow the intervals for nothing.
                skip(path, "It is the same picture as an earlier file.")
            else:
                seen.add(picture)
                yield path
