"""Marking one upload, once for each of its copies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from watermark_engine.errors import Refusal
from watermark_engine.imaging.decoding import Picture, decode_suspect
from watermark_engine.imaging.formats import Delivery
from watermark_engine.imaging.rendering import Rendition, render
from watermark_engine.marking.field import Fields
from watermark_engine.presets import PRESETS, PROFILE
from watermark_engine.profiles import load_profile
from watermark_engine.reading.comparison import compare, compare_blind
from watermark_engine.reading.descriptors import (
    REFERENCE_PIXELS,
    decode_jpeg,
    encode_jpeg,
    make_record,
)
from watermark_engine.reading.geometry import TURNS
from watermark_engine.reading.significance import z_scores
from watermark_engine.records import AssetRecord, Proof

# A mark that reads back under the first z has little in hand for edits, and is strengthened. One
# that stays under the second could be lost to a single re-save, and is refused.
WEAK_Z = 20.0
LEAST_Z = 10.0
# With no reference, a plain picture reads back well and is then wiped by JPEG. So such a mark must
# also keep this z through a re-save at this quality.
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
    ) -> None:
        self._picture = picture
        self._budgets = PRESETS[preset].budgets(keep_reference)
        self._keep_reference = keep_reference
        self._serial_secret = serial_secret
        self._delivery = delivery
        self._device = device
        self._view = picture.view(REFERENCE_PIXELS)
        self._fields = Fields.fast(self._view, load_profile(PROFILE, device), keep_reference)

    @cached_property
    def record(self) -> AssetRecord:
        return make_record(self._view, self._fields.mask, self._keep_reference)

    def mark(self, proof: Proof, serial: int | None) -> MarkedCopy:
        """Mark, encode and read back, then once more at the preset's limit if the mark is weak."""
        field = self._fields.field(proof, serial, self._serial_secret)
        for budget in self._budgets:
            scaled, lpips = self._fields.within(field, budget)
            rendition = render(self._picture, scaled, self._delivery)
            delivered = decode_suspect(rendition.data, REFERENCE_PIXELS)
            z = self._read(delivered, proof)
            if z >= WEAK_Z and (
                self._keep_reference or self._read(_resaved(delivered), proof) >= TRIAL_Z
            ):
                break
        if z < LEAST_Z:
            remedy = "the robust preset, a larger picture or a lossless output format"
            if not self._keep_reference:
                remedy = f"keeping the reference, {remedy}"
            raise Refusal(
                "mark_too_weak",
                f"This picture cannot hide a mark that would be found again. Try {remedy}.",
            )
        return MarkedCopy(rendition, z, lpips, self._fields.meter.name)

    def _read(self, view: np.ndarray, proof: Proof) -> float:
        if reference := self.record.reference:
            comparison = compare(decode_jpeg(reference), view, TURNS[0], self._device)
        else:
            comparison = compare_blind(view, TURNS[0], self._device)
        return float(z_scores(comparison.residual, self._fields.mask, [proof])[0])
