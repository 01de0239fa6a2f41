"""What is prepared once for all the copies of a picture, and what each copy comes out as."""

from dataclasses import dataclass, field

import numpy as np
import torch

from watermark_engine.errors import Refusal
from watermark_engine.imaging import formats
from watermark_engine.imaging.choosing import Way
from watermark_engine.imaging.loaders import load
from watermark_engine.imaging.raster import to_stored, to_upright

# A delivered file is read back at this size.
VIEW_PIXELS = 512**2


@dataclass(frozen=True)
class Rendition:
    data: bytes = field(repr=False)
    # Of the delivered file against the upload, both as shown on white.
    psnr: float
    format: str
    dropped: tuple[str, ...]
    # Upright, and decoded from the encoded pixels, so that the mark can be read back.
    view: np.ndarray = field(repr=False, compare=False)

    @property
    def media_type(self) -> str:
        return formats.FORMATS[self.format].media_type

    @property
    def extension(self) -> str:
        """Without the dot."""
        return formats.FORMATS[self.format].extension


@dataclass(frozen=True)
class Renderer:
    format: str
    orientation: int
    dropped: tuple[str, ...]
    # Tried in turn, until one is close enough to the upload.
    ways: list[Way]

    def render(self, field: torch.Tensor) -> Rendition:
        turned = torch.from_numpy(to_stored(field.cpu().numpy(), self.orientation))
        for way in self.ways:
            encoded = way(turned.to(field.device))
            if encoded.psnr >= formats.LOWEST_PSNR:
                view = encoded.view
                if view is None:
                    view = load(encoded.data, self.format).view(VIEW_PIXELS)
                upright = to_upright(view, self.orientation)
                return Rendition(encoded.data, encoded.psnr, self.format, self.dropped, upright)
        raise Refusal(
            "too_lossy",
            f"As {formats.FORMATS[self.format].label} the marked picture would be "
            f"{encoded.psnr:.1f} dB from the upload, under the floor of "
            f"{formats.LOWEST_PSNR:.0f} dB. Choose PNG or TIFF as the output format.",
        )
