"""How strong a field may be: as strong as both budgets allow."""

import math
from abc import ABC, abstractmethod

import numpy as np
import torch

from watermark_engine import grid
from watermark_engine.imaging.stamp import as_colour, stamp
from watermark_engine.marking.visibility import estimate_lpips
from watermark_engine.presets import Budget

# The search ends once a field uses between these shares of the tighter budget.
LEAST_USE, MOST_USE = 0.96, 0.995
MOST_TRIALS = 12
# The estimate is close on photographs, and may be out by nearly twice on drawings and charts. They
# are told apart by the share of pixels that equal their neighbours.
FLAT_SHARES = (0.2, 0.5)
DOUBTS = (1.3, 1.9)
# A scale near that of real marks, at which LPIPS still grows as its square.
FAINT = 0.5


class Meter(ABC):
    """Measures what a field does to one picture."""

    name: str
    # How many times its reading the true LPIPS may be.
    doubt = 1.0

    def __init__(self, view: np.ndarray) -> None:
        self._view = view

    @abstractmethod
    def lpips(self, change: torch.Tensor) -> float:
        """LPIPS-VGG of a change to the canvas, (3, CANVAS, CANVAS)."""

    def measure(self, field: torch.Tensor) -> tuple[float, float]:
        """The mean squared error and the LPIPS of the field, as 8-bit pixels take it."""
        change = stamp(self._view, field).astype(np.float32) - self._view
        error = float(np.vdot(change, change)) / change.size
        return error, self.lpips(grid.canvas_of(change, field.device))


class Estimate(Meter):
    name = "estimate"

    def __init__(self, view: np.ndarray, sensitivity: torch.Tensor) -> None:
        super().__init__(view)
        self._sensitivity = sensitivity
        green = view[..., 1]
        flat = np.mean((green[1:, 1:] == green[:-1, 1:]) & (green[1:, 1:] == green[1:, :-1]))
        self.doubt = float(np.interp(flat, FLAT_SHARES, DOUBTS))

    def lpips(self, change: torch.Tensor) -> float:
        return estimate_lpips(self._sensitivity, grid.luma(change))


def strongest(field: torch.Tensor, meter: Meter, budget: Budget) -> tuple[float, float]:
    """The greatest scale of `field` within the budget, and its LPIPS.

    The budget holds both with rounding and without, as in a 16-bit file.
    """
    most_error = 255**2 / 10 ** (budget.psnr / 10)
    most_lpips = min(budget.lpips, budget.most_lpips / meter.doubt)
    unit_lpips = meter.lpips(as_colour(FAINT * field)) / FAINT**2
    scale = math.sqrt(min(most_error / field.square().mean().item(), most_lpips / unit_lpips))
    within, beyond = (0.0, 0.0), math.inf
    for _ in range(MOST_TRIALS):
        error, lpips = meter.measure(scale * field)
        lpips = max(lpips, unit_lpips * scale**2)
        use = max(error / most_error, lpips / most_lpips)
        if use > MOST_USE:
            beyond = scale
        else:
            within = scale, lpips
            if use >= LEAST_USE:
                break
        # Use grows about as the square of scale. Where rounding upsets that, bisect.
        scale *= math.sqrt((LEAST_USE + MOST_USE) / 2 / use)
        if not within[0] < scale < beyond:
            scale = (within[0] + beyond) / 2
    return within
