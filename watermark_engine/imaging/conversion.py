"""Fitting pixels and their colour description to a format other than the upload's."""

import io
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyvips
from PIL import Image, ImageCms

from watermark_engine.imaging import formats
from watermark_engine.imaging.loaders import with_smooth_chroma
from watermark_engine.imaging.metadata import dropped
from watermark_engine.imaging.metadata.model import Metadata
from watermark_engine.imaging.raster import CMYK, GREY, RGB, Raster

if TYPE_CHECKING:
    from watermark_engine.imaging.picture import Picture

_MOST_BITS = {"jpeg": 8, "webp": 8, "avif": 12, "png": 16, "tiff": 16}
# H.273 colour primaries that libvips has a profile for, and the curves that are close to sRGB's.
_PROFILES = {1: None, 5: None, 6: None, 12: "p3"}
_ORDINARY_CURVES = (1, 4, 6, 13, 14, 15)


def convert(picture: "Picture", metadata: Metadata, target: str) -> Raster:
    """The picture upright, as `target` can hold it. `metadata` follows, and lists what is lost."""
    raster = picture.upright()
    if picture.contents.halves_chroma:
        raster = with_smooth_chroma(raster, picture.upload)
    if target not in ("png", "avif"):
        _describe_colour_by_profile(metadata, target)
    if target != "tiff" and raster.extra_channels > raster.has_alpha:
        raster = replace(raster, samples=raster.samples[..., : raster.colours + raster.has_alpha])
        metadata.dropped.add(dropped.EXTRA_CHANNELS)
    if target == "jpeg" and raster.has_alpha:
        if raster.samples[..., -1].min() < raster.peak:
            metadata.dropped.add(dropped.TRANSPARENCY)
        raster = raster.without_alpha()
    if raster.colours == CMYK and target not in ("jpeg", "tiff"):
        raster = _to_srgb(raster, metadata)
        metadata.dropped.add(dropped.CMYK)
    if raster.colours == GREY and target == "webp":
        raster = _to_srgb(raster, metadata)
    if raster.is_deep and _MOST_BITS[target] == 8:
        raster = raster.with_8_bits()
        metadata.dropped.add(dropped.BIT_DEPTH)
    return replace(raster, bits=min(raster.bits, _MOST_BITS[target]))


def _describe_colour_by_profile(metadata: Metadata, target: str) -> None:
    if metadata.cicp is None:
        return
    primaries, curve = metadata.cicp
    if not metadata.icc and (primaries not in _PROFILES or curve not in _ORDINARY_CURVES):
        raise formats.unsupported(
            f"an HDR or wide-gamut picture that {formats.FORMATS[target].label} would show wrongly",
            "Choose AVIF or PNG as the output format.",
        )
    if not metadata.icc and (profile := _PROFILES[primaries]):
        metadata.icc = pyvips.Image.profile_load(profile)


def _to_srgb(raster: Raster, metadata: Metadata) -> Raster:
    """Grey or CMYK as RGB, through its profile if it has one that works."""
    raster = raster.with_8_bits() if raster.is_deep and metadata.icc else raster
    colour = replace(raster, samples=raster.samples[..., : raster.colours], has_alpha=False)
    profile, metadata.icc = metadata.icc, b""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = "L" if raster.colours == GREY else "CMYK"
        image = Image.frombytes(mode, raster.size, colour.samples.tobytes())
        intent, flags = ImageCms.Intent.RELATIVE_COLORIMETRIC, ImageCms.Flags.BLACKPOINTCOMPENSATION
        srgb = ImageCms.createProfile("sRGB")
        pixels = np.asarray(
            ImageCms.profileToProfile(image, source, srgb, intent, "RGB", flags=flags)
        )
    except (OSError, ImageCms.PyCMSError):
        pixels = np.broadcast_to(colour.shown().samples, (*raster.samples.shape[:2], RGB))
    return replace(
        raster, samples=np.dstack([pixels, raster.samples[..., raster.colours :]]), colours=RGB
    )
