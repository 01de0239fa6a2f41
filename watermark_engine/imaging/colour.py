"""Pixels as a colour-managed viewer shows them, in sRGB. This is for people: marking and reading
use the stored values."""

import io
from collections.abc import Callable

import numpy as np
import pyvips
from PIL import Image, ImageCms

from watermark_engine.imaging.metadata.model import Cicp, Metadata
from watermark_engine.imaging.raster import CMYK, GREY, RGB, Raster, shrink

_MODES = {GREY: "L", RGB: "RGB", CMYK: "CMYK"}
# From linear BT.2020 and Display P3 to linear sRGB, by their ITU-T H.273 numbers.
_TO_SRGB = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    12: [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]],
}
_LINEAR, _PQ, _HLG = 8, 16, 18
# The white of paper in each HDR curve, as a share of its peak (ITU-R BT.2408).
_PQ_WHITE, _HLG_WHITE = 0.0203, 0.265
# HDR light above this share of white is squeezed into what is left, rather than clipped.
_KNEE = 0.75


def in_true_colours(raster: Raster, metadata: Metadata) -> np.ndarray:
    """8-bit sRGB, followed by the transparency if the picture has any."""
    colour = Raster(raster.samples[..., : raster.colours], raster.colours, False, raster.bits)
    convert = _conversion(raster.colours, metadata)
    shown = Raster.from_vips(convert(colour.to_vips())) if convert else colour.shown()
    pixels = np.broadcast_to(shown.with_8_bits().samples, (*raster.samples.shape[:2], RGB))
    if raster.has_alpha:
        return np.dstack([pixels, raster.with_8_bits().samples[..., raster.colours]])
    return pixels


def true_view(
    view: np.ndarray, colours: int, metadata: Metadata, upright: Callable[[], Raster]
) -> np.ndarray:
    """A view in true colours, which is the view itself unless the picture says otherwise.

    A view has lost the inks of a CMYK picture, so `upright` is asked for the whole of that.
    """
    convert = _conversion(colours, metadata)
    if convert is None:
        return view
    samples = view[..., :colours]
    if colours == CMYK:
        samples = shrink(upright().without_alpha().with_8_bits().samples, view.shape[1::-1])
    return Raster.from_vips(convert(Raster(samples, colours, False, 8).to_vips())).samples


def _conversion(colours: int, metadata: Metadata) -> Callable[[pyvips.Image], pyvips.Image] | None:
    """What turns the picture's colour channels to sRGB; None if they need nothing."""
    profile, cicp = metadata.icc, metadata.cicp
    if profile:
        return (lambda image: _by_profile(image, profile)) if _matters(profile, colours) else None
    if cicp and (cicp[0] in _TO_SRGB or cicp[1] in (_LINEAR, _PQ, _HLG)):
        return lambda image: _by_cicp(image, cicp)
    return None


def _matters(profile: bytes, colours: int) -> bool:
    """Whether a profile can be used for such a picture, and is not just sRGB."""
    levels = np.random.default_rng(0).integers(0, 256, (16, 16, colours), np.uint8)
    probe = Image.frombytes(_MODES[colours], (16, 16), levels.tobytes())
    try:
        source, srgb = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
        shown = ImageCms.profileToProfile(probe, source, srgb, outputMode="RGB")
    except (OSError, ImageCms.PyCMSError):
        return False
    return colours == CMYK or bool(np.abs(np.asarray(shown, int) - levels).max() > 1)


def _by_profile(image: pyvips.Image, profile: bytes) -> pyvips.Image:
    tagged = image.copy()
    tagged.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile)
    return tagged.icc_transform(
        "srgb", embedded=True, intent="relative", black_point_compensation=True, depth=8
    )


def _by_cicp(image: pyvips.Image, cicp: Cicp) -> pyvips.Image:
    primaries, curve = cicp
    levels = np.linspace(0, 1, 65536 if image.format == "ushort" else 256)
    light = image.maplut(pyvips.Image.new_from_array(_light(levels, curve)[None]))
    matrix = _TO_SRGB.get(primaries, np.eye(RGB).tolist()) if image.bands == RGB else [[1]] * RGB
    return light.recomb(matrix).copy(interpretation="scrgb").colourspace("srgb")


def _light(levels: np.ndarray, curve: int) -> np.ndarray:
    """Linear light, with white at 1. The constants are those of sRGB and ITU-R BT.2100."""
    if curve == _PQ:
        root = levels ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        light = ratio ** (1 / 0.1593017578125) / _PQ_WHITE
    elif curve == _HLG:
        bright = (np.exp((levels - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = (np.where(levels <= 0.5, levels**2 / 3, bright) / _HLG_WHITE) ** 1.2
    elif curve == _LINEAR:
        return levels
    else:
        return np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    room = 1 - _KNEE
    return np.where(light <= _KNEE, light, _KNEE + room * np.tanh((light - _KNEE) / room))
