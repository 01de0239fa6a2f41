"""Reading serials. A serial only nominates a copy: its scores never enter z."""

from dataclasses import dataclass

import numpy as np
import torch

from watermark_engine import grid
from watermark_engine.marking.serial import SYMBOLS, symbol_scores
from watermark_engine.reading.comparison import whitened
from watermark_engine.reading.geometry import TURNS, turned

# The best few values of each symbol are combined, and the best combinations are kept.
VALUES_TRIED = 6
READINGS = 200
# A reading's strength is its symbols' mean score, in standard deviations. Chance gives the best
# reading about 3.2. Below the first figure the right one is lost among the rest; above the second,
# chance has all but no part.
FAINT = 2.4
CLEAR = 4.5


@dataclass(frozen=True)
class Reading:
    serial: int
    # Which of the planes it was read in.
    plane: int
    strength: float


def read_serials(planes: torch.Tensor, secret: bytes) -> list[Reading]:
    """The likeliest serials in any of these grid planes, the strongest first."""
    scores = symbol_scores(planes, secret)
    scores /= scores.std((-2, -1), keepdim=True).clamp(min=1e-9)
    best, values = (part.cpu().numpy() for part in scores.topk(VALUES_TRIED))
    choices = np.indices((VALUES_TRIED,) * SYMBOLS).reshape(SYMBOLS, -1)
    symbols = np.arange(SYMBOLS)[:, None]
    strengths = best[:, symbols, choices].mean(1)
    serials = 256 ** np.arange(SYMBOLS)[::-1] @ values[:, symbols, choices]
    ranked = np.unravel_index(np.argsort(-strengths, axis=None)[:READINGS], strengths.shape)
    return [
        Reading(int(serials[plane, n]), int(plane), float(strengths[plane, n]))
        for plane, n in zip(*ranked, strict=True)
        if strengths[plane, n] >= FAINT
    ]


def read_turned_serials(view: np.ndarray, secret: bytes, device: str) -> list[Reading]:
    """The likeliest serials of an uncropped picture. Each one's plane is its place in `TURNS`."""
    detail = whitened(grid.canvas_of(view, device))
    return read_serials(torch.stack([turned(detail, turn) for turn in TURNS]), secret)


def serials_in(view: np.ndarray, secret: bytes, device: str = "cpu") -> list[int]:
    """The serial that an uncropped picture clearly bears, if it does."""
    best = read_turned_serials(view, secret, device)[:1]
    return [reading.serial for reading in best if reading.strength >= CLEAR]
