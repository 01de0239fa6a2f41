"""Marking one upload, once for each of its copies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch

from watermark_engine.errors import Refusal
from watermark_engine.imaging.decoding import Picture
from watermark_engine.imaging.formats import Delivery
from watermark_engine.imaging.rendering import Rendition, render
from watermark_engine.judging.significance import z_scores
from watermark_engine.marking.field import Fields
from watermark_engine.marking.strength import strongest
from watermark_engine.presets import PRESETS, PROFILE
from watermark_engine.profiles import load_profile
from watermark_engine.reading.comparison import compare, compare_blind
from watermark_engine.records import AssetRecord, Proof
from watermark_engine.retrieval.descriptors import (
    REFERENCE_PIXELS,
    decode_jpeg,
    encode_jpeg,
    make_record,
)
from watermark_engine.signal.geometry import TURNS

if TYPE_CHECKING:
    from watermark_engine.diffusion.survey import Survey

# A mark that reads back under the first z has little in hand for edits, and is strengthened. One
# that stays under the second could be lost to a single re-save, and is refused.
WEAK_Z = 20.0
LEAST_Z = 10.0
# The z that a mark should keep through a trial edit. In the diffusion mode that is the autoencoder.
# With no reference it is a JPEG, since a plain picture reads back well and is then wiped by one.
TRIAL_Z = 12.0
TRIAL_QUALITY = 50


@dataclass(frozen=True)
class MarkedCopy:
    rendition: Rendition
    # As read back from the rendition's own bytes.
    z: float
    lpips: float
    meter: str


def _resaved(view: np.ndarray) -> np.ndarray:
    return decode_jpeg(encode_jpeg(view, TRIAL_QUALITY))


class Marker:
    def __init__(
        self,
        picture: Picture,
        preset: str,
        keep_reference: bool,
        serial_secret: bytes,
        delivery: Delivery,
        device: str = "cpu",
        profile: int = PROFILE,
        survey: "Survey | None" = None,
    ) -> None:
        """A `survey` of the picture's view chooses the diffusion mode."""
        self._picture = picture
        self._budgets = PRESETS[preset].budgets(keep_reference)
        self._keep_reference = keep_reference
        self._serial_secret = serial_secret
        self._delivery = delivery
        self._device = device
        self._view = picture.view(REFERENCE_PIXELS)
        self._trial: Callable[[np.ndarray], np.ndarray] | None
        if survey:
            self._fields = survey.fields(load_profile(profile, device), keep_reference)
            self._trial = survey.redrawn
        else:
            self._fields = Fields.fast(self._view, load_profile(profile, device), keep_reference)
            self._trial = None if keep_reference else _resaved

    @cached_property
    def record(self) -> AssetRecord:
        return make_record(self._view, self._fields.mask, self._keep_reference)

    def mark(self, proof: Proof, serial: int | None) -> MarkedCopy:
        """Mark, encode and read back, then strengthen once, within the limit, if need be."""
        field = self._fields.field(proof, serial, self._serial_secret)
        scale, lpips = strongest(field, self._fields.meter, self._budgets[0])
        rendition, z = self._deliver(scale * field, proof)
        if len(self._budgets) > 1 and (adequacy := self._adequacy(rendition.view, z, proof)) < 1:
            limit, _ = strongest(field, self._fields.meter, self._budgets[-1])
            # A Gauss-Newton step towards an adequacy of one. A weak mark's z is linear in scale.
            slope = max(adequacy, 1e-3) / scale
            scale = min(limit, scale + (1 - adequacy) / slope)
            _, lpips = self._fields.meter.measure(scale * field)
            rendition, z = self._deliver(scale * field, proof)
        if z < LEAST_Z:
            remedy = "the robust preset, a larger picture or a lossless output format"
            if not self._keep_reference:
                remedy = f"keeping the reference, {remedy}"
            raise Refusal(
                "mark_too_weak",
                f"This picture cannot hide a mark that would be found again. Try {remedy}.",
            )
        return MarkedCopy(rendition, z, lpips, self._fields.meter.name)

    def _deliver(self, field: torch.Tensor, proof: Proof) -> tuple[Rendition, float]:
        rendition = render(self._picture, field, self._delivery)
        return rendition, self._read(rendition.view, proof)

    def _adequacy(self, delivered: np.ndarray, z: float, proof: Proof) -> float:
        """How a mark's readings compare with what they should be: under one if any falls short."""
        if self._trial is None:
            return z / WEAK_Z
        return min(z / WEAK_Z, self._read(self._trial(delivered), proof) / TRIAL_Z)

    def _read(self, view: np.ndarray, proof: Proof) -> float:
        if reference := self.record.reference:
            comparison = compare(decode_jpeg(reference), view, TURNS[0], self._device)
        else:
            comparison = compare_blind(view, TURNS[0], self._device)
        return float(z_scores(comparison.residual, self._fields.mask, [proof])[0])
