"""The comparison job: a copy beside its original, and what the mark changed."""

import cv2

from registry.models import Copy
from registry.services import blobs, comparisons
from registry.services.marking import require_original
from watermark_engine.imaging.decoding import decode
from workers import previews
from workers.attempt import Attempt

MID_GREY = 128


def run(attempt: Attempt) -> None:
    copy = Copy.objects.get(id=attempt.job.request["copy"])
    require_original(copy.asset)
    before, after = (
        decode(blobs.read(blob)).view(previews.COMPARISON_PIXELS)
        for blob in (copy.asset.original, copy.file)
    )
    gain = comparisons.AMPLIFICATION
    difference = cv2.addWeighted(after, gain, before, -gain, MID_GREY)
    pictures = {"before": before, "after": after, "difference": difference}
    stored = {name: attempt.store(previews.png(pixels)) for name, pixels in pictures.items()}
    comparisons.record(attempt.job, stored)
