"""Bytes to pixels. Only the decoder that the first bytes call for is run, and only once the
header has shown the size to be acceptable."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import cv2
import numpy as np
import pyvips
from PIL import AvifImagePlugin, BmpImagePlugin, ImageOps, JpegImagePlugin

from watermark_engine.imaging import formats
from watermark_engine.imaging.containers import heif, jpeg, png, tiff
from watermark_engine.imaging.raster import CMYK, GREY, RGB, Raster, fit, shrink

# What the decoders raise for a bad file.
_FAILURES = (
    pyvips.Error,
    IndexError,
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    RuntimeError,
    struct.error,
)
# The decoder reads a little past the last block.
_READ_AHEAD = bytes(16)


@contextmanager
def refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        raise formats.damaged(name) from error


def load(data: bytes, name: str, min_side: int = 1) -> Raster:
    """The first picture in the file, as stored; but HEIC and AVIF come out upright."""
    with refusing_damage(name):
        if name == "bmp":
            return _load_bmp(data, min_side)
        if name in ("heic", "avif"):
            return _load_heif(data, name, min_side)
        coded = png.bare(data) if name == "png" else data
        image = _open(coded, name, fail_on="none" if name == "jpeg" else "error")
        formats.check_size(name, image.width, image.height, min_side)
        formats.check_channels(image.width, image.height, image.bands)
        raster = Raster.from_vips(image)
        if name == "tiff" and raster.has_alpha:
            return replace(raster, has_alpha=tiff.transparency(data))
        return raster


def _open(data: bytes, name: str, fail_on: str) -> pyvips.Image:
    # Sequential access, since for any other libvips decodes a large picture to a file on disk.
    options: dict[str, object] = {"access": "sequential", "fail_on": fail_on}
    if name not in ("webp", "gif"):
        options["unlimited"] = True
    return pyvips.Operation.call(f"{name}load_buffer", data, **options)


def _load_bmp(data: bytes, min_side: int) -> Raster:
    image = BmpImagePlugin.BmpImageFile(io.BytesIO(data))
    formats.check_size("bmp", image.width, image.height, min_side)
    has_alpha = image.has_transparency_data
    return Raster(np.asarray(image.convert("RGBA" if has_alpha else "RGB")), RGB, has_alpha, 8)


def _load_heif(data: bytes, name: str, min_side: int) -> Raster:
    file = heif.open_file(data, name)
    formats.check_size(name, file.size[0], file.size[1], min_side)
    bits = file.info["bit_depth"]
    if name == "heic":
        samples = np.atleast_3d(np.array(file))
    else:
        samples = Raster.from_vips(_open(data, "heif", fail_on="error")).samples
    if file.mode.startswith(("L", "I")) and samples.shape[2] >= RGB:
        samples = np.delete(samples, (1, 2), axis=2)
    if bits > 8:
        # Both decoders shift to 16 bits, which leaves white short of the peak.
        samples = samples | samples >> bits
    colours = RGB if samples.shape[2] >= RGB else GREY
    return Raster(samples, colours, samples.shape[2] > colours, bits)


def with_smooth_chroma(raster: Raster, avif: bytes) -> Raster:
    """An AVIF's raster as browsers show it. libheif repeats halved chroma instead of interpolating,
    which is right only for coding it as halved chroma again."""
    if raster.is_deep or raster.colours != RGB:
        return raster
    with refusing_damage("avif"):
        image = ImageOps.exif_transpose(AvifImagePlugin.AvifImageFile(io.BytesIO(avif)))
        # The two libraries disagree on whether to crop to a clean aperture.
        is_same_crop = image.size == raster.size
        return raster.recoloured(np.asarray(image)[..., :RGB]) if is_same_crop else raster


def load_whole_jpeg(source: jpeg.Jpeg) -> Raster:
    """libjpeg only warns of a file that is cut short, so after any warning that is checked for."""
    bare = source.bare()
    if source.trailer is None and not source.is_one_huffman_scan:
        raise formats.cut_short("jpeg")
    try:
        return Raster.from_vips(_open(bare, "jpeg", fail_on="warning"))
    except pyvips.Error:
        view_jpeg(source, max_pixels=1)
        return load(bare, "jpeg")


def load_own_jpeg(data: bytes, colours: int) -> Raster:
    """A JPEG that was just written here, by the fastest decoder that can take it."""
    if colours == CMYK:
        return load(data, "jpeg")
    mode = cv2.IMREAD_GRAYSCALE if colours == GREY else cv2.IMREAD_COLOR_RGB
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), mode)
    if pixels is None:
        raise formats.damaged("jpeg")
    return Raster(np.atleast_3d(pixels), colours, False, 8)


def view_jpeg(source: jpeg.Jpeg, max_pixels: int) -> np.ndarray:
    """A view as stored, decoded at the smallest of JPEG's own scales that is large enough."""
    data = source.bare()
    if source.is_one_huffman_scan:
        # With no end marker the decoder asks for more data, where it would have filled in grey.
        data = data[: -len(jpeg.END)] + _READ_AHEAD
    elif source.trailer is None:
        raise formats.cut_short("jpeg")
    size = fit(source.width, source.height, max_pixels)
    with refusing_damage("jpeg"):
        image = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
        # In one piece, as the arithmetic decoder cannot pause.
        image.decodermaxblock = len(data)
        _, box = image.draft(None, size) or (None, None)
        try:
            image.load()
        except OSError as error:
            if "truncated" in str(error):
                raise formats.cut_short("jpeg") from error
            raise
    samples = np.atleast_3d(np.array(image))
    shown = Raster(samples, samples.shape[2], False, 8).shown()
    return shrink(shown.samples, size, box and box[2:])
