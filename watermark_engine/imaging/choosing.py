"""Choosing among ways to encode a picture. The choice made for the first copy serves the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from watermark_engine.imaging.formats import LOWEST_PSNR

# A file is of a similar size up to this many times the upload's, plus the slack. Past that, some
# of the mark or of the quality is traded for size.
GROWTH, SLACK_BYTES = 1.6, 30_000
# A lossy encoding is faithful when it is this close to the upload and keeps this share of the mark.
FAITHFUL_PSNR, FAITHFUL_SHARE = LOWEST_PSNR + 0.5, 0.6


@dataclass(frozen=True)
class Encoded:
    data: bytes = field(repr=False)
    psnr: float
    # A view of what `data` decodes to, if it had to be decoded to be judged.
    view: np.ndarray | None = field(default=None, repr=False)
    # How much of the mark came through the encoder.
    share: float = 1.0

    @property
    def is_faithful(self) -> bool:
        return self.psnr >= FAITHFUL_PSNR and self.share >= FAITHFUL_SHARE


Way = Callable[[torch.Tensor], Encoded]


def _is_similar(encoded: Encoded, length: int | None) -> bool:
    return length is None or len(encoded.data) <= GROWTH * length + SLACK_BYTES


class FirstThatFits:
    """Tries ways, truest mark first, until a file is about as long as the upload; failing that,
    takes the shortest. `length` is the upload's, or None where sizes cannot be compared."""

    def __init__(self, ways: Sequence[Way], length: int | None) -> None:
        self.ways, self.length = ways, length

    def __call__(self, field: torch.Tensor) -> Encoded:
        tried: list[tuple[Encoded, Way]] = []
        for way in self.ways:
            tried.append((way(field), way))
            if _is_similar(tried[-1][0], self.length):
                break
        encoded, way = min(tried, key=lambda pair: len(pair[0].data))
        self.ways = [way]
        return encoded


class BestQuality:
    """Steps through lossy ways, ordered by rising quality, to one that is faithful and, if that
    allows, about as long as the upload. It starts at the index `usual`."""

    def __init__(self, ways: Sequence[Way], usual: int, length: int | None) -> None:
        self.ways, self.choice, self.length = ways, usual, length

    def __call__(self, field: torch.Tensor) -> Encoded:
        first = self.choice
        encoded = self.ways[first](field)
        while self.choice + 1 < len(self.ways) and self._needs_more_quality(encoded):
            self.choice += 1
            encoded = self.ways[self.choice](field)
        while 0 < self.choice <= first and not _is_similar(encoded, self.length):
            smaller = self.ways[self.choice - 1](field)
            if not smaller.is_faithful:
                break
            self.choice, encoded = self.choice - 1, smaller
        self.length = None
        return encoded

    def _needs_more_quality(self, encoded: Encoded) -> bool:
        return not encoded.is_faithful or len(encoded.data) < (self.length or 0)
