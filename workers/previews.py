"""Pictures for pages. Workers draw them, so that the web process never decodes an upload.

Reports decode the JPEGs, so a worker writes those itself, from the bare pixels that a child sends.
"""

import cv2
import numpy as np

from watermark_engine.imaging.raster import RGB, Raster, fit, shrink

THUMBNAIL_PIXELS = 480 * 360
SUSPECT_PREVIEW_PIXELS = 1400 * 1000
COMPARISON_PIXELS = 1800 * 1200
JPEG_QUALITY = 85
# A JPEG can have no longer a side than about this.
JPEG_SIDE = 65_000


def jpeg(pixels: np.ndarray, max_pixels: int) -> bytes:
    height, width = pixels.shape[:2]
    most = min(max_pixels, JPEG_SIDE**2 * min(height, width) // max(height, width))
    small = shrink(pixels, fit(width, height, most))
    return _encode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])


def png(pixels: np.ndarray, max_pixels: int) -> bytes:
    """Of RGB, with or without transparency."""
    raster = Raster(pixels, RGB, pixels.shape[2] > RGB, 8)
    width, height = size = fit(*raster.size, max_pixels)
    if size != raster.size:
        # Unlike `shrink`, this keeps the colour of clear pixels from bleeding into edges.
        small = raster.to_vips().thumbnail_image(width, height=height, size="force")
        pixels = Raster.from_vips(small).samples
    return _encode(".png", pixels, [])


def _encode(extension: str, pixels: np.ndarray, options: list[int]) -> bytes:
    order = cv2.COLOR_RGB2BGR if pixels.shape[2] == RGB else cv2.COLOR_RGBA2BGRA
    return cv2.imencode(extension, cv2.cvtColor(pixels, order), options)[1].tobytes()
