"""What the mark changed in a copy, apart from what its format did."""

import cv2
import numpy as np

from watermark_engine.imaging import encoders
from watermark_engine.imaging.conversion import convert
from watermark_engine.imaging.loaders import load
from watermark_engine.imaging.picture import Picture
from watermark_engine.imaging.raster import RGB, Raster

MID_GREY = 128


def amplified_difference(original: Picture, copy: Picture, gain: int) -> np.ndarray:
    """Upright 8-bit RGB at full size: mid-grey, plus `gain` times the change in 8-bit levels."""
    before, after = _unmarked_like(original, copy).shown(), copy.upright().shown()
    if before.is_deep != after.is_deep:
        before, after = before.with_8_bits(), after.with_8_bits()
    weight = gain * 255 / after.peak
    marked, unmarked = np.broadcast_arrays(after.samples, before.samples)
    change = cv2.addWeighted(marked, weight, unmarked, -weight, MID_GREY, dtype=cv2.CV_8U)
    return np.broadcast_to(np.atleast_3d(change), (copy.height, copy.width, RGB))


def _unmarked_like(original: Picture, copy: Picture) -> Raster:
    """The original as it would have been delivered with no mark.

    WebP's and AVIF's losses cannot be taken out so: the least change to a picture moves them all.
    """
    if copy.format == original.format:
        return original.upright()
    metadata = original.contents.metadata.cleaned(keep_gps=False, upright=True)
    raster = convert(original, metadata, copy.format)
    return load(encoders.jpeg_like(raster, copy.jpeg), "jpeg") if copy.jpeg else raster
