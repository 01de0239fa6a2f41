"""The overlay job: a lookup's suspect, aligned with the picture that it shows."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from registry.confinement.outside import Confined
from registry.models import Asset, Job, User
from registry.services.custody import blobs
from registry.services.library.assets import require_original
from registry.services.lookups import lookups, outlines, overlays
from registry.services.lookups.answer_shapes import Region
from workers.attempt import Attempt
from workers.comparison import store_tiled
from workers.nursery import nursery
from workers.untrusted import OverlaySheets


def run(attempt: Attempt) -> None:
    job = attempt.job
    user, asset, lookup = cast(tuple[User, Asset, Job], (job.user, job.asset, job.lookup))
    seen = overlays.sighting(user, lookup, asset.id, job.request["copy"])
    # The suspect shares its child only with a picture that this user may see.
    if from_original := job.request["from_original"]:
        require_original(asset)
    registered = blobs.read(asset.original if from_original else asset.reference)
    size = None if from_original else (asset.width, asset.height)
    suspect = lookups.suspect(lookup).data, seen["corners"], seen["differences"] or ()
    with Confined(nursery, OverlaySheets, registered, size, *suspect) as sheets:
        stored, (width, height) = store_tiled(attempt, sheets, "before", "after")
        homography = np.array(sheets.call(OverlaySheets.homography))
    changed = list(_placed(seen["changed"], np.diag([1 / width, 1 / height, 1]) @ homography))
    layout = overlays.Overlay(
        from_original=from_original, width=width, height=height, changed=changed
    )
    overlays.record(job, stored, layout)


def _placed(changed: list[Region], to_shares: np.ndarray) -> Iterator[Region]:
    # A homography's sign is free, and clipping needs it positive where the picture is.
    to_shares *= np.sign(np.linalg.solve(to_shares, (0.5, 0.5, 1))[2])
    for area in changed:
        if polygon := outlines.carried(area, to_shares):
            (left, top), (right, bottom) = np.min(polygon, 0), np.max(polygon, 0)
            yield Region(left=left, top=top, right=right, bottom=bottom)
