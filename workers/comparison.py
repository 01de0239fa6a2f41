"""The comparison job: a copy beside its original, and what the mark changed."""

from itertools import product

from registry.confinement.outside import Confined
from registry.models import Blob, Copy
from registry.services.custody import blobs, quotas
from registry.services.jobs import leases
from registry.services.library import comparisons
from registry.services.library.assets import require_original
from watermark_engine.imaging.formats import MAX_PIXELS
from workers import confined, previews, untrusted
from workers.attempt import Attempt
from workers.nursery import nursery
from workers.untrusted import Sheets

# Trades how much a phone must load to fill its screen against how many files are stored.
TILE_SIDE = 1024


def run(attempt: Attempt) -> None:
    copy = Copy.objects.get(id=attempt.job.request["copy"])
    require_original(copy.asset)
    files = map(blobs.read, (copy.asset.original, copy.file))
    with Confined(nursery, untrusted.comparison, *files, comparisons.AMPLIFICATION) as sheets:
        stored, _ = store_tiled(attempt, sheets, "before", "after", "difference")
    comparisons.record(attempt.job, stored)


def store_tiled(
    attempt: Attempt, sheets: Confined[Sheets], *names: str
) -> tuple[dict[str, Blob], tuple[int, int]]:
    """Each picture under its name and, if that is reduced, full-size tiles as `name-LEFT-TOP`.

    Also returns the pictures' width and height.
    """
    stored = {}
    for name in names:
        quotas.require(attempt.job.user)
        width, height = sheets.call(Sheets.turn_to, name)
        confined.require(min(width, height) > 0 and width * height <= MAX_PIXELS)
        stored[name] = attempt.store(sheets.call(Sheets.whole))
        if width * height <= previews.COMPARISON_PIXELS:
            continue
        for top, left in product(range(0, height, TILE_SIDE), range(0, width, TILE_SIDE)):
            tile = sheets.call(Sheets.tile, left, top, TILE_SIDE)
            stored[f"{name}-{left}-{top}"] = attempt.store(tile)
            leases.begin_step(attempt.job)
            attempt.pause()
    return stored, (width, height)
