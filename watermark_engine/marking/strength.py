"""How strong a field may be: as strong as both budgets allow."""

import math

import numpy as np
import torch

from watermark_engine import grid
from watermark_engine.imaging.stamp import stamp
from watermark_engine.marking.visibility import estimate_lpips
from watermark_engine.presets import Budget

# The estimate is held this far under an LPIPS budget, to allow for its own error.
ESTIMATE_MARGIN = 1.15
# The search ends once a field uses between these shares of the tighter budget.
LEAST_USE, MOST_USE = 0.96, 0.995
MOST_TRIALS = 12


class Meter:
    """Measures what a field does to one picture."""

    name = "estimate"

    def __init__(self, view: np.ndarray, sensitivity: torch.Tensor) -> None:
        self._view = view
        self._sensitivity = sensitivity

    def measure(self, field: torch.Tensor) -> tuple[float, float]:
        """The mean squared error and the LPIPS of the field, as 8-bit pixels take it."""
        change = stamp(self._view, field).astype(np.float32) - self._view
        luma = grid.luma(grid.canvas_of(change, field.device))
        return float(np.vdot(change, change)) / change.size, self.unrounded_lpips(luma)

    def unrounded_lpips(self, field: torch.Tensor) -> float:
        return estimate_lpips(self._sensitivity, field)


def strongest(field: torch.Tensor, meter: Meter, budget: Budget) -> tuple[float, float]:
    """The greatest scale of `field` within the budget, and its LPIPS.

    The budget holds both with rounding and without, as in a 16-bit file.
    """
    most_error, most_lpips = 255**2 / 10 ** (budget.psnr / 10), budget.lpips / ESTIMATE_MARGIN
    unit_lpips = meter.unrounded_lpips(field)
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
