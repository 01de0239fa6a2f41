"""The overlay job: a lookup's suspect, aligned with the picture that it shows."""

from collections.abc import Iterator
from typing import cast

import cv2
import numpy as np

from registry.models import Asset, Job, User
from registry.services.custody import blobs
from registry.services.library.assets import require_original
from registry.services.lookups import lookups, outlines, overlays
from registry.services.lookups.answer_shapes import Region
from watermark_engine.imaging.decoding import decode_suspect, decode_suspect_for_page
from watermark_engine.imaging.raster import fit
from watermark_engine.reading.overlay import Overlay, overlay
from workers.attempt import Attempt
from workers.comparison import store_tiled

# Trades the detail that can be shown of a very large picture against a worker's memory.
MOST_PIXELS = 36_000_000


def run(attempt: Attempt) -> None:
    job = attempt.job
    user, asset, lookup = cast(tuple[User, Asset, Job], (job.user, job.asset, job.lookup))
    seen = overlays.sighting(user, lookup, asset.id, job.request["copy"])
    from_original = job.request["from_original"]
    decoded = _in_true_colours if from_original else _as_stored
    registered, suspect = decoded(asset, lookups.suspect(lookup).data)
    aligned = overlay(registered, suspect, seen["corners"], seen["differences"] or ())
    stored = dict(store_tiled(attempt, "before", aligned.registered))
    stored.update(store_tiled(attempt, "after", aligned.suspect))
    height, width = aligned.registered.shape[:2]
    changed = list(_placed(seen["changed"], aligned))
    layout = overlays.Overlay(
        from_original=from_original, width=width, height=height, changed=changed
    )
    overlays.record(job, stored, layout)


def _in_true_colours(asset: Asset, suspect: bytes) -> tuple[np.ndarray, np.ndarray]:
    require_original(asset)
    files = blobs.read(asset.original), suspect
    registered, shown = (decode_suspect_for_page(file, MOST_PIXELS)[1]() for file in files)
    return registered, shown


def _as_stored(asset: Asset, suspect: bytes) -> tuple[np.ndarray, np.ndarray]:
    """A reference has no colour profile, so the suspect's is not applied either."""
    reference = decode_suspect(blobs.read(asset.reference), MOST_PIXELS)
    # At the reference's own size, the suspect would lose the detail that it is shown for.
    size = fit(asset.width, asset.height, MOST_PIXELS)
    enlarged = cv2.resize(reference, size, interpolation=cv2.INTER_CUBIC)
    return enlarged, decode_suspect(suspect, MOST_PIXELS)


def _placed(changed: list[Region], aligned: Overlay) -> Iterator[Region]:
    size = np.array(aligned.registered.shape[1::-1])
    to_shares = np.diag([*(1 / size), 1]) @ aligned.homography
    # A homography's sign is free, and clipping needs it positive where the picture is.
    to_shares *= np.sign(np.linalg.solve(to_shares, (0.5, 0.5, 1))[2])
    for area in changed:
        if polygon := outlines.carried(area, to_shares):
            (left, top), (right, bottom) = np.min(polygon, 0), np.max(polygon, 0)
            yield Region(left=left, top=top, right=right, bottom=bottom)
