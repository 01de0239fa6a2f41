"""Marking one upload, once for each of its copies."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import torch

from watermark_engine.errors import Refusal
from watermark_engine.imaging.formats import Delivery
from watermark_engine.imaging.picture import Markable
from watermark_engine.imaging.renderer import Rendition
from watermark_engine.judging.significance import z_scores
from watermark_engine.marking.field import Fields
from watermark_engine.marking.layering import Layering
from watermark_engine.marking.strength import strongest
from watermark_engine.presets import COPY_ID_BYTES, PRESETS, PROFILE
from watermark_engine.profiles import Profile, load_profile
from watermark_engine.reading.comparison import blind_residual, compare
from watermark_engine.reading.scene import Scene
from watermark_engine.records import AssetRecord, Proof
from watermark_engine.retrieval import descriptors
from watermark_engine.retrieval.features import grey_of
from watermark_engine.signal.geometry import TURNS
from watermark_engine.signal.layers import layers_of

# A mark that reads back under this has little in hand for edits, and is strengthened.
WEAK_Z = 20.0
# A picture whose marks stay under this could lose them to a single re-save, and is refused.
LEAST_Z = 10.0
# A lookup among many copies might miss one that reads back under this, so none is delivered.
UNREADABLE_Z = 7.0
# The z that a mark should keep through a trial edit. In the diffusion mode that is the autoencoder.
# With no reference it is a JPEG, since a plain picture reads back well and is then wiped by one.
TRIAL_Z, TRIAL_QUALITY = 12.0, 50


class MarkingMode(Protocol):
    """Another source than the fast mode's for one picture's mask, meter and trial edit."""

    def fields(self, profile: Profile, keep_reference: bool) -> Fields: ...

    def redrawn(self, view: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class MarkedCopy:
    rendition: Rendition
    # As read back from the rendition's own bytes.
    z: float
    lpips: float
    meter: str


def resaved(view: np.ndarray) -> np.ndarray:
    return descriptors.decode_jpeg(descriptors.encode_jpeg(view, TRIAL_QUALITY))


class Marker:
    def __init__(
        self,
        picture: Markable,
        preset: str,
        keep_reference: bool,
        serial_secret: bytes,
        delivery: Delivery,
        device: str = "cpu",
        profile: int = PROFILE,
        survey: MarkingMode | None = None,
    ) -> None:
        """A `survey` of the picture's view chooses the diffusion mode."""
        self._picture, self._delivery, self._device = picture, delivery, device
        self._keep_reference, self._serial_secret = keep_reference, serial_secret
        self._budgets = PRESETS[preset].budgets(keep_reference)
        self._view = picture.view(descriptors.REFERENCE_PIXELS)
        self._stand_in_z: float | None = None
        self._trial: Callable[[np.ndarray], np.ndarray] | None
        if survey:
            self._fields = survey.fields(load_profile(profile, device), keep_reference)
            self._trial = survey.redrawn
        else:
            self._fields = Fields.fast(self._view, load_profile(profile, device), keep_reference)
            self._trial = None if keep_reference else resaved
        self._clearness = picture.clearness(descriptors.REFERENCE_PIXELS)
        if self._clearness is not None:
            self._fields.meter.leave_out(self._clearness)
        self._layering = None
        layers = layers_of(picture.width, picture.height)
        if layers and keep_reference and self._fields.profile.has_layers:
            grey = grey_of(
                picture.view(descriptors.fine_view_pixels(picture.width, picture.height))
            )
            self._layering = Layering(layers, grey, self._budgets[0], device)
            self._budgets = [budget.less(self._layering.error) for budget in self._budgets]

    @cached_property
    def record(self) -> AssetRecord:
        picture, fine_view = self._picture, None
        fine_pixels = descriptors.fine_view_pixels(picture.width, picture.height)
        # With no reference, a scrap could be placed but holds too little of the mark to be read.
        if self._keep_reference and fine_pixels >= descriptors.LEAST_FINE_PIXELS:
            fine_view = picture.view(fine_pixels)
        return descriptors.make_record(
            self._view, self._fields.mask, self._reference, self._clearness, fine_view
        )

    @cached_property
    def _reference(self) -> bytes | None:
        return descriptors.encode_reference(self._view) if self._keep_reference else None

    def mask_unlike(self, packed_descriptors: bytes) -> bytes | None:
        """What these copies' proofs must hold, if their asset's record has another mask."""
        recorded = descriptors.Descriptors.unpack(packed_descriptors).mask
        own, known = (descriptors.pack_mask(m).tobytes() for m in (self._fields.mask, recorded))
        return None if own == known else own

    def mark(self, proof: Proof, serial: int | None) -> MarkedCopy:
        """One copy, or a refusal if the picture cannot hold a mark."""
        copy = self._locked_in(proof, serial)
        if copy.z < UNREADABLE_Z or (copy.z < WEAK_Z and not self._holds_marks(serial)):
            remedy = "the robust preset, a larger picture or a lossless output format"
            if not self._keep_reference:
                remedy = f"keeping the reference, {remedy}"
            detail = f"This picture cannot hide a mark that would be found again. Try {remedy}."
            raise Refusal("mark_too_weak", detail)
        return copy

    def _holds_marks(self, serial: int | None) -> bool:
        """Judged once, by a stand-in copy that is the same at every try and is never delivered.

        Judging each copy by its own z would keep the chips that happen to agree with the unmarked
        picture, and so raise their chance of a false match on it.
        """
        if self._stand_in_z is None:
            key = hashlib.sha256(b"nullguard/stand-in" + self._serial_secret).digest()
            stand_in = Proof(key, bytes(COPY_ID_BYTES), self._fields.profile.number)
            self._stand_in_z = self._locked_in(stand_in, None if serial is None else 0).z
        return self._stand_in_z >= LEAST_Z

    def _locked_in(self, proof: Proof, serial: int | None) -> MarkedCopy:
        """Mark, encode and read back, then strengthen once, within the limit, if need be."""
        field, meter = self._fields.field(proof, serial, self._serial_secret), self._fields.meter
        scale, lpips = strongest(field, meter, self._budgets[0])
        rendition, z = self._deliver(scale * field, proof)
        if len(self._budgets) > 1 and (adequacy := self._adequacy(rendition.view, z, proof)) < 1:
            limit, _ = strongest(field, meter, self._budgets[-1])
            # A Gauss-Newton step towards an adequacy of one. A weak mark's z is linear in scale.
            slope = max(adequacy, 1e-3) / scale
            scale = min(limit, scale + (1 - adequacy) / slope)
            _, lpips = meter.measure(scale * field)
            rendition, z = self._deliver(scale * field, proof)
        return MarkedCopy(rendition, z, lpips, meter.name)

    def _deliver(self, field: torch.Tensor, proof: Proof) -> tuple[Rendition, float]:
        if self._layering:
            field = self._layering.over(field, proof)
        rendition = self._picture.render(field, self._delivery)
        return rendition, self._read(rendition.view, proof)

    def _adequacy(self, delivered: np.ndarray, z: float, proof: Proof) -> float:
        """How a mark's readings compare with what they should be: under one if any falls short."""
        if self._trial is None:
            return z / WEAK_Z
        return min(z / WEAK_Z, self._read(self._trial(delivered), proof) / TRIAL_Z)

    def _read(self, view: np.ndarray, proof: Proof) -> float:
        if self._reference:
            reference = Scene(descriptors.decode_jpeg(self._reference))
            residual = compare(reference, view, TURNS[0], self._device).residual
        else:
            residual = blind_residual(view, TURNS[0], self._device)
        return float(z_scores(residual, self._fields.mask, [proof])[0])
