"""From a picture and a field to the file that is delivered."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import cv2
import numpy as np
import torch

from watermark_engine.imaging import encoders, formats
from watermark_engine.imaging.choosing import BestQuality, Encoded, FirstThatFits, Way
from watermark_engine.imaging.containers import jpeg
from watermark_engine.imaging.conversion import convert
from watermark_engine.imaging.formats import Delivery
from watermark_engine.imaging.jpeg_steps import LEVEL, JpegSteps
from watermark_engine.imaging.loaders import load, load_own_jpeg, refusing_damage
from watermark_engine.imaging.metadata import dropped, exif
from watermark_engine.imaging.raster import Raster, psnr
from watermark_engine.imaging.renderer import VIEW_PIXELS, Renderer
from watermark_engine.imaging.tiles import stamp_tiles

if TYPE_CHECKING:
    from watermark_engine.imaging.picture import Picture


def prepare(picture: "Picture", delivery: Delivery) -> Renderer:
    own_format = "jpeg" if picture.format == "heic" else picture.format
    name = delivery.format or own_format
    formats.check_size(name, picture.width, picture.height, formats.MIN_SIDE)
    converts = name != picture.format
    # Viewers honour EXIF orientation less widely outside JPEG, and AVIF has a kind of its own.
    turns = converts or name == "avif"
    raster, metadata = picture.raster, picture.contents.metadata.cleaned(delivery.keep_gps, turns)
    if converts:
        raster = convert(picture, metadata, name)
        metadata.leave_own_format(keeps_iptc=name in ("jpeg", "png", "tiff"))
    if name == "jpeg" and (fitted := exif.fitted(metadata.exif, jpeg.EXIF_ROOM)) != metadata.exif:
        metadata.exif = fitted
        metadata.dropped.add(dropped.OVERSIZED_EXIF)

    target = _Target(raster, raster.shown(), encoders.Encoder(name, metadata, picture.contents))
    length = len(picture.upload) if name == own_format else None
    ways: list[Way]
    if picture.jpeg and not converts:
        with refusing_damage("jpeg"):
            steps = JpegSteps(picture.jpeg)
        stepped = [partial(target.stepped, steps, least) for least in (1, LEVEL, 2 * LEVEL)]
        ways = [FirstThatFits(stepped, length)]
    elif name in ("png", "tiff") if converts else picture.contents.lossless:
        ways = [target.lossless(length)]
    else:
        lossy = [partial(target.lossy, quality) for quality in encoders.QUALITIES[name]]
        ways = [BestQuality(lossy, encoders.USUAL_QUALITY, length)]
        if name in ("webp", "avif"):
            # Lossy WebP always halves chroma, which fine coloured detail does not bear.
            ways.append(target.lossless(length))
    orientation = 1 if turns else picture.orientation
    return Renderer(name, orientation, tuple(sorted(metadata.dropped)), ways)


@dataclass(frozen=True)
class _Target:
    """The unmarked picture as the output format holds it, and the ways to mark it."""

    raster: Raster
    shown: Raster
    encoder: encoders.Encoder

    def stepped(self, steps: JpegSteps, least_step: int, field: torch.Tensor) -> Encoded:
        with refusing_damage("jpeg"):
            bare = steps.encode(field.cpu(), least_step)
        delivered = load_own_jpeg(bare, self.raster.colours).shown()
        data = jpeg.write(bare, self.encoder.metadata)
        return Encoded(data, psnr(self.shown, delivered), delivered.view(VIEW_PIXELS))

    def lossless(self, length: int | None) -> Way:
        filters = ("none", "up") if self.encoder.format == "png" else ("all",)
        tiled = [partial(self._lossless, True, row_filter) for row_filter in filters]
        return FirstThatFits([partial(self._lossless, False, "all"), *tiled], length)

    def _lossless(self, in_tiles: bool, row_filter: str, field: torch.Tensor) -> Encoded:
        marked = stamp_tiles(self.raster, field) if in_tiles else self.raster.stamped(field)
        return Encoded(
            self.encoder.encode(marked, None, row_filter), psnr(self.shown, marked.shown())
        )

    def lossy(self, quality: int, field: torch.Tensor) -> Encoded:
        marked = self.raster.stamped(field)
        data = self.encoder.encode(marked, quality)
        delivered = load(data, self.encoder.format).shown()
        before = _green(self.shown, field)
        wanted, kept = (_green(after, field) - before for after in (marked.shown(), delivered))
        share = np.vdot(kept, wanted) / np.vdot(wanted, wanted) if wanted.any() else 1
        return Encoded(data, psnr(self.shown, delivered), delivered.view(VIEW_PIXELS), float(share))


def _green(shown: Raster, field: torch.Tensor) -> np.ndarray:
    """The channel nearest to luma, at no finer a scale than the field's."""
    size = (min(field.shape[1], shown.size[0]), min(field.shape[0], shown.size[1]))
    plane = shown.samples[..., shown.colours // 2].astype(np.float32)
    return cv2.resize(plane, size, interpolation=cv2.INTER_AREA) / shown.peak
