"""Reading serials. A serial only nominates a copy: its scores never enter z."""

from dataclasses import dataclass

import numpy as np
import torch

from watermark_engine.signal import grid
from watermark_engine.signal.geometry import TURNS, turned_cosines
from watermark_engine.signal.serial import SYMBOLS, cosine_spectrum, symbol_scores
from watermark_engine.signal.whitening import whitened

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
    return _read(cosine_spectrum(planes), secret)


def _read(spectra: torch.Tensor, secret: bytes) -> list[Reading]:
    scores = symbol_scores(spectra, secret)
    scores /= scores.std((-2, -1), keepdim=True).clamp(min=1e-9)
    best, values = (part.cpu().numpy() for part in scores.topk(VALUES_TRIED))
    choices = np.indices((VALUES_TRIED,) * SYMBOLS).reshape(SYMBOLS, -1)
    symbols = np.arange(SYMBOLS)[:, None]
    strengths = best[:, symbols, choices].mean(1)
    serials = 256 ** np.arange(SYMBOLS)[::-1] @ values[:, symbols, choices]
    ranked = np.unravel_index(np.argsort(-strengths, axis=None)[:READINGS], strengths.shape)
    found = (part.tolist() for part in (serials[ranked], ranked[0], strengths[ranked]))
    return [Reading(*reading) for reading in zip(*found, strict=True) if reading[-1] >= FAINT]


def read_turned_serials(view: np.ndarray, secret: bytes, device: str) -> list[Reading]:
    """The likeliest serials of an uncropped picture. Each one's plane is its place in `TURNS`."""
    spectrum = cosine_spectrum(whitened(grid.canvas_of(view, device)))
    return _read(torch.stack([turned_cosines(spectrum, turn) for turn in TURNS]), secret)
