"""SerialReading serials. A serial only nominates a copy: its scores never enter z."""

from dataclasses import dataclass

import numpy as np
import torch

from watermark_engine.signal import grid
from watermark_engine.signal.geometry import TURNS, turned_cosines
from watermark_engine.signal.serial import SYMBOLS, symbol_scores
from watermark_engine.signal.whitening import whitened

# The best few values of each symbol are combined, and the best combinations are kept.
VALUES_TRIED, READINGS = 6, 200
# A reading's strength is its symbols' mean score, in standard deviations. Chance gives the best
# reading about 3.2. A faint one is not worth trying, and a clear one is hardly ever chance.
FAINT, CLEAR = 2.4, 4.5


@dataclass(frozen=True)
class SerialReading:
    serial: int
    # Which of `TURNS` it was read in.
    turn: int
    strength: float


def read_serials(plane: torch.Tensor, secret: bytes) -> list[SerialReading]:
    """The likeliest serials in an aligned plane on the grid, (1, GRID, GRID)."""
    return _read(grid.cosine_spectrum(plane), secret)


def read_turned_serials(view: np.ndarray, secret: bytes, device: str) -> list[SerialReading]:
    """The likeliest serials of an uncropped picture, in any flip or quarter turn."""
    spectrum = grid.cosine_spectrum(whitened(grid.canvas_of(view, device)))
    return _read(torch.stack([turned_cosines(spectrum, turn) for turn in TURNS]), secret)


def _read(spectra: torch.Tensor, secret: bytes) -> list[SerialReading]:
    """`spectra` holds a cosine spectrum for each turn. The strongest reading comes first."""
    scores = symbol_scores(spectra, secret)
    scores /= scores.std((-2, -1), keepdim=True).clamp(min=1e-9)
    best, values = (part.cpu().numpy() for part in scores.topk(VALUES_TRIED))
    # Each column of `choices` picks one of the best values for every symbol.
    choices = np.indices((VALUES_TRIED,) * SYMBOLS).reshape(SYMBOLS, -1)
    picked = np.s_[:, np.arange(SYMBOLS)[:, None], choices]
    strengths, serials = best[picked].mean(1), 256 ** np.arange(SYMBOLS)[::-1] @ values[picked]
    ranked = np.unravel_index(np.argsort(-strengths, axis=None)[:READINGS], strengths.shape)
    columns = serials[ranked].tolist(), ranked[0].tolist(), strengths[ranked].tolist()
    return [reading for reading in map(SerialReading, *columns) if reading.strength >= FAINT]
