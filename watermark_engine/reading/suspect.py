"""A picture that is being looked up, and what is worked out from it alone, each part once."""

from functools import cached_property

import numpy as np

from watermark_engine.imaging.raster import fit, shrink
from watermark_engine.reading.serials import CLEAR, SerialReading, read_turned_serials
from watermark_engine.retrieval.descriptors import sketch_of
from watermark_engine.retrieval.features import Features, detect, grey_of
from watermark_engine.signal import grid
from watermark_engine.signal.geometry import filled_by

# A suspect is shrunk to this, which leaves a picture that fills a tenth of it at full detail.
SUSPECT_PIXELS = 1700**2
# A picture is compared in no more pixels than this. More would show finer changes, more slowly.
# If it fills this share of the suspect, the suspect's pixels are reduced to as many first.
COMPARED_PIXELS, FILLED = 1_000_000, 0.6
# A place whose levels deviate by less than this is plain.
PLAIN_LEVELS = 4
QUICK_PIXELS, QUICK_FEATURES = 300**2, 400
# A closer look finds a small picture on a large page.
CLOSE_PIXELS, CLOSE_FEATURES, PIXELS_PER_FEATURE = 1100**2, (1200, 4000), 400


class Suspect:
    def __init__(
        self,
        view: np.ndarray,
        serial_secret: bytes = b"",
        device: str = "cpu",
        features: Features | None = None,
    ) -> None:
        """`view` is RGB. An upload has its `features` already, and gets only a quick search."""
        self.view, self.serial_secret, self.device = view, serial_secret, device
        self.reduced = view
        if view.shape[0] * view.shape[1] > COMPARED_PIXELS:
            self.reduced = shrink(view, fit(view.shape[1], view.shape[0], COMPARED_PIXELS))
        self.reduced_grey = grey_of(self.reduced)
        self.sketch = sketch_of(self.reduced_grey)
        self.is_quick, self.is_negative = features is not None, False
        if features is not None:
            self.features = features

    @cached_property
    def grey(self) -> np.ndarray:
        return self.reduced_grey if self.reduced is self.view else grey_of(self.view)

    def view_for(self, placement: np.ndarray) -> np.ndarray:
        """The pixels in which to compare a picture that lies so."""
        return self.reduced if filled_by(placement) > FILLED else self.view

    def grey_for(self, placement: np.ndarray) -> np.ndarray:
        return self.reduced_grey if filled_by(placement) > FILLED else self.grey

    @cached_property
    def is_busy(self) -> np.ndarray:
        """Whether each cell of the sketch has any detail."""
        grey = grid.resize(self.reduced_grey, grid.GRID, grid.GRID)
        return sketch_of(grey * grey) - sketch_of(grey) ** 2 > PLAIN_LEVELS**2

    @cached_property
    def features(self) -> Features:
        return detect(self.reduced_grey, QUICK_PIXELS, QUICK_FEATURES)

    @cached_property
    def close_features(self) -> Features:
        count = int(np.clip(self.grey.size // PIXELS_PER_FEATURE, *CLOSE_FEATURES))
        return detect(self.grey, CLOSE_PIXELS, count)

    def negative(self) -> "Suspect":
        """The suspect with light and dark exchanged. It gets only a quick search."""
        negative = Suspect(
            255 - self.view, self.serial_secret, self.device, self.features.negated()
        )
        negative.is_negative = True
        return negative

    @cached_property
    def readings(self) -> list[SerialReading]:
        return read_turned_serials(self.reduced, self.serial_secret, self.device)

    @property
    def clear_serials(self) -> list[int]:
        """The one serial that its whole frame clearly bears, or none."""
        return [reading.serial for reading in self.readings[:1] if reading.strength >= CLEAR]
