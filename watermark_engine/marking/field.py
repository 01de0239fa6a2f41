"""The luma field that marks a copy: its proof and serial, masked and scaled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from watermark_engine.marking.mask import make_mask
from watermark_engine.marking.strength import Estimate, Meter, strongest
from watermark_engine.presets import Budget
from watermark_engine.profiles import Profile
from watermark_engine.records import Proof
from watermark_engine.signal import grid
from watermark_engine.signal.chips import chips_of
from watermark_engine.signal.serial import SYMBOLS, VALUES, spell, symbol_plane, symbol_scores
from watermark_engine.signal.whitening import whitened

# The serial's share of the high band's power, with a reference and without. It finds a copy, but
# only the proof can prove it.
SERIAL_SHARE, BLIND_SERIAL_SHARE = 0.65, 0.3
# About the RMS, in levels, of a mark that carries a serial.
USUAL_SCALE = 0.8


@dataclass(frozen=True)
class Fields:
    """Makes the fields for one picture, doing once what does not depend on the copy."""

    canvas: torch.Tensor
    profile: Profile
    keep_reference: bool
    mask: torch.Tensor
    meter: Meter

    @classmethod
    def fast(cls, view: np.ndarray, profile: Profile, keep_reference: bool) -> "Fields":
        """With the mask and the meter that the closed-form estimate gives."""
        meter = Estimate(view, profile)
        mask = make_mask(profile, meter.sensitivities[0], not keep_reference, min(view.shape[:2]))
        return cls(grid.canvas_of(view, profile.device), profile, keep_reference, mask, meter)

    def field(
        self, proof: Proof, serial: int | None = None, serial_secret: bytes = b""
    ) -> torch.Tensor:
        """A field on the canvas, with a power of about one."""
        if proof.profile != self.profile.number:
            raise ValueError(f"These fields are of profile {self.profile.number}.")
        bands = self.profile.lift(chips_of(proof, self.profile.device))
        if serial is not None:
            spectrum, serial_gain = self._host
            amounts = spell(serial, symbol_scores(spectrum, serial_secret) / serial_gain)
            bands[-1] *= (1 - self._serial_share) ** 0.5
            bands[-1] += symbol_plane(amounts, serial_secret) * grid.GRID * self._serial_share**0.5
        return self._masked(bands)

    def within(self, field: torch.Tensor, budget: Budget) -> tuple[torch.Tensor, float]:
        """The field at the greatest strength that the budget allows, and its LPIPS."""
        scale, lpips = strongest(field, self.meter, budget)
        return scale * field, lpips

    @property
    def _serial_share(self) -> float:
        return SERIAL_SHARE if self.keep_reference else BLIND_SERIAL_SHARE

    def _masked(self, bands: torch.Tensor) -> torch.Tensor:
        on_grid = grid.spectrum_of((bands * grid.spread(self.mask, grid.GRID)).sum(0))
        return grid.planes_of(grid.regrid(on_grid, grid.CANVAS))

    @cached_property
    def _host(self) -> tuple[torch.Tensor, float]:
        """What a reader of serials sees in the unmarked picture, and how far a serial moves it."""
        amounts = self.canvas.new_zeros(SYMBOLS, VALUES)
        amounts[:, 0] = SYMBOLS**-0.5
        trial = symbol_plane(amounts, b"")
        bands = trial.new_zeros(len(self.mask), grid.GRID, grid.GRID)
        bands[-1] = trial * grid.GRID * self._serial_share**0.5 * USUAL_SCALE
        detail = whitened(self.canvas)
        moved = whitened(self.canvas + self._masked(bands)) - detail
        return grid.cosine_spectrum(detail), max((moved * trial).sum().item(), 1e-6)
