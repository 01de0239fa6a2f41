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
class Trial:
    data: bytes = field(repr=False)
    psnr: float
    # A view of what `data` decodes to, if it had to be decoded to be judged.
    view: np.ndarray | None = field(default=None, repr=False)
    # How much of the mark came through the encoder.
    share: float = 1.0

    @property
    def is_faithful(self) -> bool:
        return self.psnr >= FAITHFUL_PSNR and self.share >= FAITHFUL_SHARE


Way = Callable[[torch.Tensor], Trial]


def _is_similar(trial: Trial, length: int | None) -> bool:
    return length is None or len(trial.data) <= GROWTH * length + SLACK_BYTES


class FirstThatFits:
    """For ways that go from the truest mark to the smallest file. `length` is the upload's, or
    None where the sizes cannot be compared."""

    def __init__(self, ways: Sequence[Way], length: int | None) -> None:
        self.ways, self.length = ways, length

    def __call__(self, field: torch.Tensor) -> Trial:
        tried: list[tuple[Trial, Way]] = []
        for way in self.ways:
            tried.append((way(field), way))
            if _is_similar(tried[-1][0], self.length):
                break
        trial, way = min(tried, key=lambda pair: len(pair[0].data))
        self.ways = [way]
        return trial


class BestQuality:
    """For lossy ways that go from the smallest file to the most faithful. Faithfulness comes
    first; within that, the file is about as long as the upload."""

    def __init__(self, ways: Sequence[Way], usual: int, length: int | None) -> None:
        self.ways, self.choice, self.length = ways, usual, length

    def __call__(self, field: torch.Tensor) -> Trial:
        first = self.choice
        trial = self.ways[first](field)
        while self.choice + 1 < len(self.ways) and self._wants_more(trial):
            self.choice += 1
            trial = self.ways[self.choice](field)
        while 0 < self.choice <= first and not _is_similar(trial, self.length):
            smaller = self.ways[self.choice - 1](field)
            if not smaller.is_faithful:
                break
            self.choice, trial = self.choice - 1, smaller
        self.length = None
        return trial

    def _wants_more(self, trial: Trial) -> bool:
        return not trial.is_faithful or len(trial.data) < (self.length or 0)
