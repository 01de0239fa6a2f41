"""Pixels and metadata to a file, in each output format."""

import io
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from watermark_engine.imaging.containers import heif, jpeg, png, tiff, webp
from watermark_engine.imaging.containers.contents import Contents
from watermark_engine.imaging.metadata.model import Metadata
from watermark_engine.imaging.raster import CMYK, GREY, RGB, Raster

# Qualities to choose among, from the smallest file to the most faithful, and where to start.
QUALITIES = {
    "jpeg": (80, 86, 92, 95, 97, 100),
    "tiff": (80, 86, 92, 95, 97, 100),
    "webp": (72, 82, 90, 94, 97, 100),
    "avif": (55, 66, 76, 83, 88, 95),
}
USUAL_QUALITY = 2
# From this quality up, chroma is kept at full resolution where the format allows.
FULL_CHROMA = 95
# These trade the encoders' time against a few percent of size.
DEFLATE_LEVEL, WEBP_EFFORT, LOSSLESS_WEBP_EFFORT = 6, 3, 90
# AVIF's higher effort takes twice the time, and saves up to a third: worth it at the web's sizes.
AVIF_EFFORT, LARGE_AVIF_EFFORT, LARGE_AVIF_PIXELS = 3, 1, 4_000_000
# Sharper chroma costs a WebP about 10 bytes of memory a pixel, and matters less at this size.
HUGE_WEBP_PIXELS = 50_000_000


@dataclass(frozen=True)
class Encoder:
    format: str
    metadata: Metadata
    source: Contents

    def encode(self, raster: Raster, quality: int | None, png_filter: str = "all") -> bytes:
        """A quality of None means lossless."""
        if self.format == "jpeg":
            return jpeg.write(_jpeg(raster, quality or 100, self.metadata.dpi), self.metadata)
        if self.format == "avif":
            colour, alpha = np.split(raster.samples, [raster.colours], axis=2)
            halved = quality is not None and self._halves_chroma(quality)
            coded = _av1(raster, colour, quality, halved)
            clear = _av1(raster, alpha, None, halved=False) if raster.has_alpha else None
            return heif.write_avif(coded, clear, raster.size, quality is None, self.metadata)
        image = raster.to_vips()
        if self.format == "png":
            bare = image.pngsave_buffer(compression=DEFLATE_LEVEL, filter=png_filter, keep="none")
            return png.write(bare, self.metadata)
        if self.format == "webp":
            bare = image.webpsave_buffer(
                Q=quality or LOSSLESS_WEBP_EFFORT,
                lossless=quality is None,
                exact=quality is None,
                smart_subsample=image.width * image.height < HUGE_WEBP_PIXELS,
                effort=WEBP_EFFORT,
                keep="none",
            )
            return webp.write(bare, self.metadata, *raster.size, raster.has_alpha)
        bare = image.tiffsave_buffer(
            compression=self.source.compression,
            Q=quality or 100,
            predictor="horizontal",
            keep="none",
        )
        return tiff.write(bare, self.metadata, raster.extra_channels, raster.has_alpha)

    def _halves_chroma(self, quality: int) -> bool:
        """An AVIF keeps its own layout, since every change of it blurs or squares the colour."""
        own = self.source.halves_chroma
        return quality < FULL_CHROMA if own is None else own


def jpeg_like(raster: Raster, model: jpeg.Jpeg) -> bytes:
    """The raster as a JPEG of the quality at which `model` was encoded here."""

    def differs(quality: int) -> bool:
        corner = jpeg.parse(_jpeg(replace(raster, samples=raster.samples[:8, :8]), quality, None))
        return corner.bodies(jpeg.QUANTISATION_TABLES) != model.bodies(jpeg.QUANTISATION_TABLES)

    return _jpeg(raster, min(QUALITIES["jpeg"], key=differs), None)


def _jpeg(raster: Raster, quality: int, dpi: tuple[float, float] | None) -> bytes:
    mode = {GREY: "L", RGB: "RGB", CMYK: "CMYK"}[raster.colours]
    image = Image.frombytes(mode, raster.size, raster.samples.tobytes())
    subsampling = "4:2:0" if raster.colours == RGB and quality < FULL_CHROMA else "4:4:4"
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=quality, subsampling=subsampling, dpi=dpi or (0, 0))
    return encoded.getvalue()


def _av1(raster: Raster, samples: np.ndarray, quality: int | None, halved: bool) -> heif.Coded:
    if samples.shape[2] == GREY:
        # libvips codes a single plane only when it is another picture's transparency.
        samples = np.pad(samples, ((0, 0), (0, 0), (RGB, 0)))
    image = replace(raster, samples=samples, colours=RGB).to_vips()
    encoded = image.heifsave_buffer(
        compression="av1",
        bitdepth=raster.bits,
        Q=quality or 100,
        lossless=quality is None,
        subsample_mode="on" if halved else "off",
        effort=AVIF_EFFORT if image.width * image.height < LARGE_AVIF_PIXELS else LARGE_AVIF_EFFORT,
        keep="none",
    )
    return heif.last_picture(encoded)
