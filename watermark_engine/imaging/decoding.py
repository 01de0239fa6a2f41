"""From an upload's bytes to a picture, or to a refusal that names the cause."""

import numpy as np

from watermark_engine.errors import Refusal
from watermark_engine.imaging import formats
from watermark_engine.imaging.containers import heif, jpeg, png, tiff, webp
from watermark_engine.imaging.containers.contents import Contents
from watermark_engine.imaging.loaders import load, load_whole_jpeg, refusing_damage, view_jpeg
from watermark_engine.imaging.metadata import exif
from watermark_engine.imaging.picture import Picture
from watermark_engine.imaging.raster import to_upright

# The formats whose decoders leave the EXIF orientation for us to apply, besides JPEG.
_READERS = {"png": png.read, "webp": webp.read, "tiff": tiff.read}


def decode(data: bytes) -> Picture:
    """A picture to be marked."""
    name = formats.identify(data)
    if name == "jpeg":
        source = _parse_jpeg(data, formats.MIN_SIDE)
        contents = jpeg.read(source)
        raster = load_whole_jpeg(source)
        return Picture(name, data, raster, _orientation(contents), contents, source)
    if name in _READERS:
        contents = _READERS[name](data)
        orientation = _orientation(contents)
    elif name in ("heic", "avif"):
        with refusing_damage(name):
            contents, orientation = heif.read(data, name), 1
    else:
        label = formats.FORMATS[name].label
        detail = f"A {label} can be looked up, but not marked. Save it as PNG."
        raise Refusal("unsupported_format", detail)
    return Picture(name, data, load(data, name, formats.MIN_SIDE), orientation, contents, None)


def decode_suspect(data: bytes, max_pixels: int) -> np.ndarray:
    """A picture to be looked up: upright 8-bit RGB on white, of at most `max_pixels`."""
    name = formats.identify(data)
    if name == "jpeg":
        source = _parse_jpeg(data, formats.MIN_SUSPECT_SIDE)
        return to_upright(view_jpeg(source, max_pixels), _orientation(jpeg.read(source)))
    try:
        orientation = _orientation(_READERS[name](data)) if name in _READERS else 1
    except Refusal as refusal:
        if refusal.code != "animated":
            raise
        orientation = 1
    return to_upright(load(data, name, formats.MIN_SUSPECT_SIDE).view(max_pixels), orientation)


def _parse_jpeg(data: bytes, min_side: int) -> jpeg.Jpeg:
    source = jpeg.parse(data)
    formats.check_size("jpeg", source.width, source.height, min_side)
    return source


def _orientation(contents: Contents) -> int:
    return exif.orientation(contents.metadata.exif)
