"""How strong a field may be: as strong as both budgets allow."""

import math
from abc import ABC, abstractmethod
from itertools import starmap

import numpy as np
import torch

from watermark_engine.imaging.stamp import as_colour, stamp
from watermark_engine.presets import Budget
from watermark_engine.profiles import Profile
from watermark_engine.profiles.visibility import estimate_lpips
from watermark_engine.signal import grid

# The search ends once a field uses between these shares of the tighter budget.
LEAST_USE, MOST_USE = 0.96, 0.995
MOST_TRIALS = 12
# A picture with a side of fewer pixels looks too unlike the canvas to be judged on that alone.
SMALL_SIDE = 340
# The estimate is close on photographs, and may be out by nearly twice on drawings and charts. They
# are told apart by the share of pixels that equal their neighbours.
FLAT_SHARES, DOUBTS = (0.2, 0.5), (1.3, 1.9)
# A scale near that of real marks, at which LPIPS still grows as its square.
FAINT = 0.5


def showings(pixels: np.ndarray, device: str | torch.device) -> list[torch.Tensor]:
    """The canvases on which a mark must not show: stretched, and if small, at its own size too."""
    height, width = pixels.shape[:2]
    shown = [pixels]
    if min(height, width) < SMALL_SIDE:
        filling = [(0, max(0, grid.CANVAS - side)) for side in (height, width)]
        shown.append(np.pad(pixels, [*filling, (0, 0)], "symmetric"))
    return [grid.canvas_of(picture, device) for picture in shown]


class Meter(ABC):
    """Measures what a field does to one picture."""

    name: str
    # The true LPIPS may be this many times what the meter reads.
    doubt = 1.0

    def __init__(self, view: np.ndarray) -> None:
        self._view = view
        self._opacity: np.ndarray | None = None

    def leave_out(self, clearness: np.ndarray) -> None:
        """Count no LPIPS where the view is clear. The squared error stays as if it were not."""
        self._opacity = 1 - clearness[..., None] / np.float32(255)

    @abstractmethod
    def _distance(self, showing: int, change: torch.Tensor) -> float:
        """LPIPS-VGG of a change to one of the view's `showings`."""

    def unrounded_lpips(self, field: torch.Tensor) -> float:
        if self._opacity is not None:
            field = field * showings(self._opacity.repeat(3, 2), field.device)[0][0]
        return self._distance(0, as_colour(field))

    def measure(self, field: torch.Tensor) -> tuple[float, float]:
        """The mean squared error and the LPIPS of the field, as 8-bit pixels take it."""
        change = stamp(self._view, field).astype(np.float32) - self._view
        shown = showings(change if self._opacity is None else change * self._opacity, field.device)
        lpips = max(starmap(self._distance, enumerate(shown)))
        return float(np.vdot(change, change)) / change.size, lpips


class Estimate(Meter):
    name = "estimate"

    def __init__(self, view: np.ndarray, profile: Profile) -> None:
        super().__init__(view)
        shown = showings(view, profile.device)
        self.sensitivities = [profile.visibility.sensitivity(canvas) for canvas in shown]
        green = view[..., 1]
        flat = np.mean((green[1:, 1:] == green[:-1, 1:]) & (green[1:, 1:] == green[1:, :-1]))
        self.doubt = float(np.interp(flat, FLAT_SHARES, DOUBTS))

    def _distance(self, showing: int, change: torch.Tensor) -> float:
        return estimate_lpips(self.sensitivities[showing], grid.luma(change))


def strongest(field: torch.Tensor, meter: Meter, budget: Budget) -> tuple[float, float]:
    """The greatest scale of `field` within the budget, and its LPIPS.

    The budget holds both with rounding and without, as in a 16-bit file.
    """
    most_error, most_lpips = budget.most_error, min(budget.lpips, budget.most_lpips / meter.doubt)
    unit_lpips = meter.unrounded_lpips(FAINT * field) / FAINT**2
    scale = math.sqrt(min(most_error / field.square().mean().item(), most_lpips / unit_lpips))
    # `within` is the greatest scale known to fit, with its LPIPS, and `beyond` the least not to.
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
