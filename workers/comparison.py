"""The comparison job: a copy beside its original, and what the mark changed."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from registry.models import Blob, Copy
from registry.services.custody import blobs
from registry.services.jobs import leases
from registry.services.library import comparisons
from registry.services.library.assets import require_original
from watermark_engine.imaging.colour import in_true_colours
from watermark_engine.imaging.decoding import decode
from watermark_engine.imaging.difference import amplified_difference
from workers import previews
from workers.attempt import Attempt

# Trades how much a phone must load to fill its screen against how many files are stored.
TILE_SIDE = 1024


def run(attempt: Attempt) -> None:
    copy = Copy.objects.get(id=attempt.job.request["copy"])
    require_original(copy.asset)
    original, marked = (decode(blobs.read(blob)) for blob in (copy.asset.original, copy.file))
    stored: dict[str, Blob] = {}
    for name, picture in (("before", original), ("after", marked)):
        metadata = picture.contents.metadata
        stored.update(store_tiled(attempt, name, in_true_colours(picture.upright(), metadata)))
    gain = comparisons.AMPLIFICATION
    stored.update(store_tiled(attempt, "difference", amplified_difference(original, marked, gain)))
    comparisons.record(attempt.job, stored)


def store_tiled(attempt: Attempt, name: str, pixels: np.ndarray) -> Iterator[tuple[str, Blob]]:
    """The whole picture under `name`. If that is reduced, full-size tiles as `name-LEFT-TOP`."""
    yield name, attempt.store(previews.png(pixels, previews.COMPARISON_PIXELS))
    height, width = pixels.shape[:2]
    if height * width <= previews.COMPARISON_PIXELS:
        return
    for top, left in product(range(0, height, TILE_SIDE), range(0, width, TILE_SIDE)):
        tile = pixels[top : top + TILE_SIDE, left : left + TILE_SIDE]
        yield f"{name}-{left}-{top}", attempt.store(previews.png(tile, TILE_SIDE**2))
        attempt.pause()
        leases.begin_step(attempt.job)
