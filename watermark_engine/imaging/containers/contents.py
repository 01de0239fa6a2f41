"""What reading a file's wrapping tells."""

from dataclasses import dataclass

from watermark_engine.imaging.metadata.model import Metadata


@dataclass(frozen=True)
class Contents:
    metadata: Metadata
    lossless: bool
    # The name of a TIFF's compression, as libvips has it.
    compression: str = "deflate"
    # Whether an AVIF's chroma has half the resolution of its luma; None for any other format.
    halves_chroma: bool | None = None
