"""Pictures for pages. Workers draw them, so that the web process never decodes an upload."""

import cv2
import numpy as np

from watermark_engine.imaging.raster import fit, shrink

THUMBNAIL_PIXELS = 480 * 360
SUSPECT_PREVIEW_PIXELS = 1400 * 1000
COMPARISON_PIXELS = 1800 * 1200
JPEG_QUALITY = 85


def jpeg(pixels: np.ndarray, max_pixels: int) -> bytes:
    small = shrink(pixels, fit(pixels.shape[1], pixels.shape[0], max_pixels))
    return _encode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])


def png(pixels: np.ndarray) -> bytes:
    return _encode(".png", pixels, [])


def _encode(extension: str, pixels: np.ndarray, options: list[int]) -> bytes:
    return cv2.imencode(extension, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)[1].tobytes()
