"""Marking and testing pictures with no registry. An array is RGB, (H, W, 3) of uint8."""

import io
import secrets
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from PIL import Image, ImageOps

from watermark_engine.bound import log10_false_match
from watermark_engine.errors import Refusal
from watermark_engine.evidence import Relation
from watermark_engine.imaging.decoding import decode, decode_suspect
from watermark_engine.imaging.formats import MAX_PIXELS, Delivery
from watermark_engine.judging.lookup import judge, scores_of
from watermark_engine.judging.memory import MemoryCatalogue, record_with_original
from watermark_engine.marking.field import Fields
from watermark_engine.marking.marker import Marker
from watermark_engine.presets import COPY_ID_BYTES, DEFAULT_PRESET, KEY_BYTES, PRESETS, PROFILE
from watermark_engine.profiles import load_profile
from watermark_engine.reading.comparison import blind_residual
from watermark_engine.reading.gathering import gather
from watermark_engine.reading.sighting import sighting_of
from watermark_engine.reading.suspect import SUSPECT_PIXELS, Suspect
from watermark_engine.reading.tracing import Trace
from watermark_engine.records import Proof
from watermark_engine.signal import grid
from watermark_engine.signal.geometry import TURNS, turned

__all__ = ["Detection", "Marked", "Refusal", "detect", "mark", "new_key"]

# Pillow's modes that are marked as they are. Any other is converted first.
_KEPT_MODES = ("L", "LA", "RGB", "RGBA", "CMYK", "I;16", "I;16B", "I;16L")


@dataclass(frozen=True)
class Marked:
    # RGB, on white where the picture is transparent.
    pixels: np.ndarray = field(repr=False)
    # Keep it: the mark is made from the key and this together.
    copy_id: bytes
    psnr: float
    # An estimate of LPIPS-VGG, with the picture shown at 512 x 512.
    lpips: float
    # With the picture's own transparency, depth and colour profile.
    image: Image.Image


@dataclass(frozen=True)
class Detection:
    found: bool
    z: float
    # Bounds the chance of a z so high in a picture that does not derive from this copy.
    log10_false_match: float
    # What the mark lies on. "unchecked" may be any picture at all, and "moved" is another one.
    relation: Relation | Literal["moved"] | None


def new_key() -> bytes:
    return secrets.token_bytes(KEY_BYTES)


def _as_file(picture: np.ndarray | Image.Image) -> bytes:
    """An uncompressed TIFF, which takes the picture down the same path as an upload."""
    if not isinstance(picture, Image.Image):
        array = np.asarray(picture)
        if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or not array.size:
            detail = f"Expected a PIL image or (H, W, 3) of uint8, not {array.shape} {array.dtype}."
            raise Refusal("not_rgb", detail)
        picture = Image.fromarray(array)
    image, file = ImageOps.exif_transpose(picture), io.BytesIO()
    if image.mode in ("I", "I;16N") and np.asarray(image).max() > 255:
        image = Image.fromarray(np.asarray(image).clip(0, 65535).astype(np.uint16))
    elif image.mode not in _KEPT_MODES or "transparency" in image.info:
        base = "L" if Image.getmodebase(image.mode) == "L" else "RGB"
        image = image.convert(base + "A" * image.has_transparency_data)
    image.save(file, "TIFF", compression="raw")
    return file.getvalue()


def mark(
    pixels: np.ndarray | Image.Image,
    key: bytes,
    *,
    preset: str = DEFAULT_PRESET,
    keep_reference: bool = True,
    device: str = "cpu",
) -> Marked:
    """Mark a picture. Pass `keep_reference=False` if it will be tested without its original."""
    if preset not in PRESETS:
        raise ValueError(f"The preset is one of {', '.join(PRESETS)}.")
    proof = Proof(key, secrets.token_bytes(COPY_ID_BYTES), PROFILE)
    marker = Marker(decode(_as_file(pixels)), preset, keep_reference, key, Delivery(), device)
    # A serial only tells a registry which copies to test, so its power goes to the proof.
    copy = marker.mark(proof, serial=None)
    data, psnr = copy.rendition.data, copy.rendition.psnr
    image = Image.open(io.BytesIO(data))
    return Marked(decode_suspect(data, MAX_PIXELS), proof.copy_id, psnr, copy.lpips, image)


def detect(
    suspect: np.ndarray | Image.Image,
    key: bytes,
    copy_id: bytes,
    *,
    original: np.ndarray | Image.Image | None = None,
    copies: int = 1,
    profile: int = PROFILE,
    device: str = "cpu",
) -> Detection:
    """Test a suspect for one copy's mark. `copies` is how many copies it is tested for in all.

    With the original, the suspect may be cropped, turned or part of a page. Without it, the suspect
    must be the whole picture, and nothing shows whether it is the picture that was marked.
    """
    if copies < 1:
        raise ValueError("`copies` is at least 1.")
    view, proof = decode_suspect(_as_file(suspect), SUSPECT_PIXELS), Proof(key, copy_id, profile)
    if original is None:
        traces = _traces_of_frame(view, profile, device)
    else:
        upload, held = decode(_as_file(original)), MemoryCatalogue()
        marker = Marker(upload, DEFAULT_PRESET, True, b"", Delivery(), device, profile)
        held.add_asset("original", record_with_original(marker.record, upload))
        traces = gather(Suspect(view, device=device), held.index, held.records, pointed="original")
    finding = judge(traces, {"original": {"copy": proof}}, shared_by=copies)
    for match in finding.matches:
        return Detection(True, match.z, match.log10_false_match, match.sighting.relation)
    z = max((float(scores_of(t, [proof])[0]) for t in traces), default=0.0)
    chance = log10_false_match(z, max(finding.tests, 1))
    return Detection(False, z, chance, "moved" if finding.moved_marks else None)


def _traces_of_frame(view: np.ndarray, profile: int, device: str) -> list[Trace]:
    """With no record to search for, the suspect gives its own mask, in each flip and turn."""
    square = grid.resize(view, grid.CANVAS, grid.CANVAS)
    residual, assets = blind_residual(square, TURNS[0], device), ["original"]
    mask = Fields.fast(square, load_profile(profile, device), keep_reference=False).mask
    return [
        Trace(assets, turned(residual, turn), turned(mask, turn), sighting_of(turn))
        for turn in TURNS
    ]
