"""Marking and testing arrays, with no registry. Pictures are RGB arrays, (H, W, 3) of uint8."""

import secrets
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from watermark_engine.bound import log10_false_match, passes
from watermark_engine.errors import Refusal
from watermark_engine.imaging.formats import MIN_SIDE
from watermark_engine.imaging.stamp import stamp
from watermark_engine.judging.memory import MemoryCatalogue
from watermark_engine.judging.significance import z_scores
from watermark_engine.marking.field import Fields
from watermark_engine.presets import COPY_ID_BYTES, DEFAULT_PRESET, KEY_BYTES, PRESETS, PROFILE
from watermark_engine.profiles import load_profile
from watermark_engine.reading.comparison import compare, compare_blind
from watermark_engine.reading.search import Search
from watermark_engine.reading.suspect import SUSPECT_PIXELS, Suspect
from watermark_engine.records import Proof
from watermark_engine.retrieval.descriptors import REFERENCE_PIXELS, make_record
from watermark_engine.retrieval.index import Framing
from watermark_engine.signal import grid
from watermark_engine.signal.geometry import TURNS, turned

__all__ = ["Detection", "Marked", "Refusal", "detect", "mark", "new_key"]


@dataclass(frozen=True)
class Marked:
    pixels: np.ndarray
    # Keep it: the mark is made from the key and this together.
    copy_id: bytes
    psnr: float
    # An estimate of LPIPS-VGG, with the picture shown at 512 x 512.
    lpips: float


@dataclass(frozen=True)
class Detection:
    found: bool
    z: float
    # Bounds the chance of a z so high in a picture that does not derive from this copy.
    log10_false_match: float


def new_key() -> bytes:
    return secrets.token_bytes(KEY_BYTES)


def _view(pixels: np.ndarray, max_pixels: int, least_side: int = 16) -> np.ndarray:
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3:
        raise Refusal("not_rgb", f"Expected (H, W, 3) of uint8, not {pixels.shape} {pixels.dtype}.")
    if min(pixels.shape[:2]) < least_side:
        raise Refusal("too_small", f"Each side must be at least {least_side} pixels.")
    return grid.shrink(np.ascontiguousarray(pixels), max_pixels)


def mark(
    pixels: np.ndarray,
    key: bytes,
    *,
    preset: str = DEFAULT_PRESET,
    keep_reference: bool = True,
    device: str = "cpu",
) -> Marked:
    """Mark a picture. Pass `keep_reference=False` if it will be tested without its original."""
    budget = PRESETS[preset].budgets(keep_reference)[0]
    proof = Proof(key, secrets.token_bytes(COPY_ID_BYTES), PROFILE)
    view = _view(pixels, REFERENCE_PIXELS, MIN_SIDE)
    fields = Fields.fast(view, load_profile(PROFILE, device), keep_reference)
    field, lpips = fields.within(fields.field(proof), budget)
    marked = stamp(pixels, field)
    return Marked(marked, proof.copy_id, cv2.PSNR(pixels, marked), lpips)


def detect(
    suspect: np.ndarray,
    key: bytes,
    copy_id: bytes,
    *,
    original: np.ndarray | None = None,
    profile: int = PROFILE,
    device: str = "cpu",
) -> Detection:
    """Test a suspect for one copy's mark.

    With the original, the suspect may be cropped, turned or part of a page. Without it, the suspect
    must be the whole picture, at any size, in any flip or quarter turn.
    """
    view = _view(suspect, SUSPECT_PIXELS)
    if original is None:
        square = grid.resize(view, grid.CANVAS, grid.CANVAS)
        residual = compare_blind(square, TURNS[0], device).residual
        mask = Fields.fast(square, load_profile(profile, device), keep_reference=False).mask
        traces = [(turned(residual, turn), turned(mask, turn)) for turn in TURNS]
    else:
        reference = _view(original, REFERENCE_PIXELS, MIN_SIDE)
        mask = Fields.fast(reference, load_profile(profile, device), keep_reference=True).mask
        traces = [
            (compare(reference, view, placement, device).residual, mask)
            for placement in _placements(reference, mask, view)
        ]
    proof = Proof(key, copy_id, profile)
    z = max((float(z_scores(*trace, [proof])[0]) for trace in traces), default=0.0)
    tests = max(len(traces), 1)
    return Detection(passes(z, tests), z, log10_false_match(z, tests))


def _placements(reference: np.ndarray, mask: torch.Tensor, view: np.ndarray) -> list[np.ndarray]:
    record, catalogue = make_record(reference, mask, keep_reference=True), MemoryCatalogue()
    catalogue.add_asset("original", record)
    search = Search(Suspect(view), catalogue.index, catalogue)
    picture = catalogue.index.picture_with("original")
    search.run([Framing(picture, 0)] if picture else [])
    return [placed.placement for placed in search.found]
