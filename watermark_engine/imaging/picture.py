"""A decoded upload."""

from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import torch

from watermark_engine.imaging import colour, rendering
from watermark_engine.imaging.containers.contents import Contents
from watermark_engine.imaging.containers.jpeg import Jpeg
from watermark_engine.imaging.formats import Delivery
from watermark_engine.imaging.raster import Raster, to_upright
from watermark_engine.imaging.renderer import Renderer, Rendition


class Markable(Protocol):
    """What marking needs of a picture, which may be decoded in another process."""

    @property
    def width(self) -> int: ...

    @property
    def height(self) -> int: ...

    def view(self, max_pixels: int) -> np.ndarray: ...

    def clearness(self, max_pixels: int) -> np.ndarray | None: ...

    def render(self, field: torch.Tensor, delivery: Delivery) -> Rendition: ...


@dataclass(eq=False, repr=False)
class Picture:
    """Keeps work between renderings, so it belongs to one thread at a time."""

    format: str
    upload: bytes
    raster: Raster
    # The EXIF orientation that turns the raster upright.
    orientation: int
    contents: Contents
    jpeg: Jpeg | None
    _renderers: dict[Delivery, Renderer] = field(default_factory=dict)
    _views: dict[int, np.ndarray] = field(default_factory=dict)

    @property
    def width(self) -> int:
        return self.raster.size[self.orientation > 4]

    @property
    def height(self) -> int:
        return self.raster.size[self.orientation <= 4]

    def upright(self) -> Raster:
        return replace(self.raster, samples=to_upright(self.raster.samples, self.orientation))

    def true_view(self, max_pixels: int) -> np.ndarray:
        """The view as a colour-managed viewer shows it, for people rather than for marking."""
        view, metadata = self.view(max_pixels), self.contents.metadata
        return colour.true_view(view, self.raster.colours, metadata, self.upright)

    def clearness(self, max_pixels: int) -> np.ndarray | None:
        stored = self.raster.clearness(max_pixels)
        return None if stored is None else to_upright(stored, self.orientation)

    def view(self, max_pixels: int) -> np.ndarray:
        """Upright 8-bit RGB on white, of at most `max_pixels`."""
        if max_pixels not in self._views:
            self._views[max_pixels] = to_upright(self.raster.view(max_pixels), self.orientation)
        return self._views[max_pixels].copy()

    def render(self, field: torch.Tensor, delivery: Delivery) -> Rendition:
        """The picture's file with `field`, an upright change of luma in 8-bit levels, added."""
        if delivery not in self._renderers:
            self._renderers[delivery] = rendering.prepare(self, delivery)
        return self._renderers[delivery].render(field)
