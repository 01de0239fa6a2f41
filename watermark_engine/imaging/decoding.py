"""From an upload's bytes to a picture, or to a refusal that names the cause."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from watermark_engine.errors import Refusal
from watermark_engine.imaging import colour, formats
from watermark_engine.imaging.containers import heif, jpeg, png, tiff, webp
from watermark_engine.imaging.containers.contents import Contents
from watermark_engine.imaging.loaders import load, load_whole_jpeg, refusing_damage, view_jpeg
from watermark_engine.imaging.metadata import exif
from watermark_engine.imaging.metadata.model import Metadata
from watermark_engine.imaging.picture import Picture
from watermark_engine.imaging.raster import Raster, to_upright

# The formats whose decoders leave the EXIF orientation for us to apply, besides JPEG.
_READERS = {"png": png.read, "webp": webp.read, "tiff": tiff.read}
_HEIF = ("heic", "avif")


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
    elif name in _HEIF:
        with refusing_damage(name):
            contents, orientation = heif.read(data, name), 1
    else:
        label = formats.FORMATS[name].label
        detail = f"A {label} can be looked up, but not marked. Save it as PNG."
        raise Refusal("unsupported_format", detail)
    return Picture(name, data, load(data, name, formats.MIN_SIDE), orientation, contents, None)


def decode_suspect(data: bytes, max_pixels: int) -> np.ndarray:
    """A picture to be looked up: upright 8-bit RGB on white, of at most `max_pixels`."""
    return decode_suspect_for_page(data, max_pixels)[0]


def decode_original(data: bytes, max_pixels: int) -> tuple[np.ndarray, np.ndarray | None]:
    """A kept upload's view, and its clearness if it has any."""
    if formats.identify(data) == "jpeg":
        return decode_suspect(data, max_pixels), None
    picture = decode(data)
    return picture.view(max_pixels), picture.clearness(max_pixels)


def decode_suspect_for_page(
    data: bytes, max_pixels: int
) -> tuple[np.ndarray, Callable[[], np.ndarray]]:
    """What `decode_suspect` returns, and a function that gives the same in its true colours."""
    name = formats.identify(data)
    if name == "jpeg":
        source = _parse_jpeg(data, formats.MIN_SUSPECT_SIDE)
        stored, colours = view_jpeg(source, max_pixels), len(source.components)
        metadata = jpeg.read(source).metadata
    else:
        metadata = _suspect_metadata(data, name)
        raster = load(data, name, formats.MIN_SUSPECT_SIDE)
        stored, colours = raster.view(max_pixels), raster.colours
    orientation = 1 if name in _HEIF else exif.orientation(metadata.exif)
    view = to_upright(stored, orientation)

    def upright() -> Raster:
        whole = load(data, name)
        return replace(whole, samples=to_upright(whole.samples, orientation))

    return view, lambda: colour.true_view(view, colours, metadata, upright)


def _suspect_metadata(data: bytes, name: str) -> Metadata:
    """An animation is looked up by its first frame, with no metadata."""
    if name in _HEIF:
        # If the file is damaged, loading it says so.
        with suppress(Refusal), refusing_damage(name):
            return heif.read(data, name).metadata
    try:
        return _READERS[name](data).metadata if name in _READERS else Metadata()
    except Refusal as refusal:
        if refusal.code != "animated":
            raise
        return Metadata()


def _parse_jpeg(data: bytes, min_side: int) -> jpeg.Jpeg:
    source = jpeg.parse(data)
    formats.check_size("jpeg", source.width, source.height, min_side)
    return source


def _orientation(contents: Contents) -> int:
    return exif.orientation(contents.metadata.exif)
