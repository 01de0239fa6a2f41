"""The luma field that marks a copy: its proof and serial, masked and scaled."""

from functools import cached_property

import numpy as np
import torch

from watermark_engine import grid
from watermark_engine.marking.chips import chips_of
from watermark_engine.marking.mask import make_mask
from watermark_engine.marking.serial import spell, symbol_plane, symbol_scores
from watermark_engine.marking.strength import Meter, strongest
from watermark_engine.presets import PROFILE, Budget
from watermark_engine.profiles import load_profile
from watermark_engine.reading.serials import evened
from watermark_engine.records import Proof

# The serial's share of the high band's power. It finds a copy; only the proof can prove it.
SERIAL_SHARE = 0.5
# About the RMS, in levels, of a mark that carries a serial.
USUAL_SCALE = 0.8


class Fields:
    """Makes the fields for one picture, doing once what does not depend on the copy."""

    def __init__(self, view: np.ndarray, keep_reference: bool, device: str) -> None:
        self._canvas = grid.canvas_of(view, device)
        profile = load_profile(PROFILE, self._canvas.device)
        sensitivity = profile.visibility.sensitivity(self._canvas)
        self.mask = make_mask(profile, sensitivity, not keep_reference, min(view.shape[:2]))
        self.meter = Meter(view, sensitivity)
        self._amplitudes = grid.spread(self.mask, grid.GRID)

    def field(
        self, proof: Proof, serial: int | None = None, serial_secret: bytes = b""
    ) -> torch.Tensor:
        """A field on the canvas, with a power of about one."""
        device = self._canvas.device
        bands = load_profile(proof.profile, device).lift(chips_of(proof, device))
        if serial is not None:
            detail, serial_gain = self._host
            amounts = spell(serial, symbol_scores(detail, serial_secret) / serial_gain)
            spelt = symbol_plane(amounts, serial_secret) * grid.GRID
            bands[-1] = (1 - SERIAL_SHARE) ** 0.5 * bands[-1] + SERIAL_SHARE**0.5 * spelt
        return self._masked(bands)

    def within(self, field: torch.Tensor, budget: Budget) -> tuple[torch.Tensor, float]:
        """The field at the greatest strength that the budget allows, and its LPIPS."""
        scale, lpips = strongest(field, self.meter, budget)
        return scale * field, lpips

    def _masked(self, bands: torch.Tensor) -> torch.Tensor:
        on_grid = grid.spectrum_of((bands * self._amplitudes).sum(0))
        return grid.planes_of(grid.regrid(on_grid, grid.CANVAS))

    @cached_property
    def _host(self) -> tuple[torch.Tensor, float]:
        """What a reader of serials sees in the unmarked picture, and how far a serial moves it."""
        amounts = self._canvas.new_zeros(4, 256)
        amounts[:, 0] = 0.5
        trial = symbol_plane(amounts, b"")
        bands = torch.zeros_like(self._amplitudes)
        bands[-1] = trial * grid.GRID * SERIAL_SHARE**0.5 * USUAL_SCALE
        detail = evened(self._canvas)
        moved = evened(self._canvas + self._masked(bands)) - detail
        return detail, max((moved * trial).sum().item(), 1e-6)
