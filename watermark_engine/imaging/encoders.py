"""Pixels and metadata to a file, in each output format. A quality of None means lossless."""

import io
from dataclasses import replace

import numpy as np
from PIL import Image

from watermark_engine.imaging.containers import heif, jpeg, png, tiff, webp
from watermark_engine.imaging.metadata.model import Metadata
from watermark_engine.imaging.raster import CMYK, GREY, RGB, Raster

# Qualities to choose among, from the smallest file to the most faithful.
QUALITIES: dict[str, tuple[int | None, ...]] = {
    "jpeg": (80, 86, 92, 95, 97, 100),
    "tiff": (80, 86, 92, 95, 97, 100),
    "webp": (72, 82, 90, 94, 97, 100, None),
    "avif": (58, 68, 78, 85, 90, 95, None),
}
USUAL_QUALITY = 2
# From this quality up, chroma is kept at full resolution.
_FULL_CHROMA = 95
# These trade the encoders' time against a few percent of size.
_DEFLATE_LEVEL, _WEBP_EFFORT, _AVIF_EFFORT = 6, 3, 1
PNG_FILTERS = ("all", "none", "up")


def to_jpeg(raster: Raster, metadata: Metadata, quality: int) -> bytes:
    mode = {GREY: "L", RGB: "RGB", CMYK: "CMYK"}[raster.colours]
    image = Image.frombytes(mode, raster.size, np.ascontiguousarray(raster.samples).data.cast("B"))
    subsampled = raster.colours == RGB and quality < _FULL_CHROMA
    encoded = io.BytesIO()
    dpi = metadata.dpi or (0, 0)
    image.save(encoded, "JPEG", quality=quality, subsampling=2 * subsampled, dpi=dpi)
    return jpeg.write(encoded.getvalue(), metadata)


def to_png(raster: Raster, metadata: Metadata, row_filter: str) -> bytes:
    image = raster.to_vips()
    return png.write(
        image.pngsave_buffer(compression=_DEFLATE_LEVEL, filter=row_filter, keep="none"), metadata
    )


def to_webp(raster: Raster, metadata: Metadata, quality: int | None) -> bytes:
    encoded = raster.to_vips().webpsave_buffer(
        Q=quality or 50,
        lossless=quality is None,
        exact=quality is None,
        smart_subsample=True,
        effort=_WEBP_EFFORT,
        keep="none",
    )
    return webp.write(encoded, metadata, *raster.size, raster.has_alpha)


def to_tiff(raster: Raster, metadata: Metadata, quality: int | None, compression: str) -> bytes:
    encoded = raster.to_vips().tiffsave_buffer(
        compression=compression, Q=quality or 100, predictor="horizontal", keep="none"
    )
    return tiff.write(encoded, metadata, raster.extra_channels, raster.has_alpha)


def to_avif(raster: Raster, metadata: Metadata, quality: int | None) -> bytes:
    colour = _av1(raster, raster.samples[..., : raster.colours], quality)
    alpha = _av1(raster, raster.samples[..., raster.colours :], None) if raster.has_alpha else None
    return heif.write_avif(colour, alpha, raster.size, quality is None, metadata)


def _av1(raster: Raster, samples: np.ndarray, quality: int | None) -> heif.Coded:
    if samples.shape[2] == GREY:
        # libvips codes a single plane only when it is another picture's transparency.
        samples = np.pad(samples, ((0, 0), (0, 0), (RGB, 0)))
    encoded = (
        replace(raster, samples=samples, colours=RGB)
        .to_vips()
        .heifsave_buffer(
            compression="av1",
            bitdepth=raster.bits,
            Q=quality or 100,
            lossless=quality is None,
            subsample_mode="on" if quality and quality < _FULL_CHROMA else "off",
            effort=_AVIF_EFFORT,
            keep="none",
        )
    )
    return heif.last_picture(encoded)
