"""The product's own marking and lookup, serial and lock-in included, on a catalogue in memory."""

import cv2
import numpy as np

from watermark_engine.errors import Refusal
from watermark_engine.evaluation.method import (
    STRICT,
    STRICT_RATE,
    WRONG_KEYS,
    Copy,
    Method,
    Reading,
    Threshold,
)
from watermark_engine.evaluation.settings import NotRun
from watermark_engine.imaging.decoding import decode, decode_suspect
from watermark_engine.imaging.formats import MAX_PIXELS, Delivery
from watermark_engine.judging.lookup import gather, judge
from watermark_engine.judging.memory import MemoryCatalogue
from watermark_engine.judging.significance import z_scores
from watermark_engine.marking.marker import Marker
from watermark_engine.presets import KEY_BYTES, PRESETS, SERIAL_BITS
from watermark_engine.reading.suspect import Suspect
from watermark_engine.signal.chips import trial_proof

ASSET = "picture"


class NullGuard(Method):
    thresholds = {STRICT: Threshold(STRICT_RATE, f"{1 + WRONG_KEYS} keys at once")}

    def __init__(self, preset: str, keep_reference: bool, device: str) -> None:
        try:
            PRESETS[preset].budgets(keep_reference)
        except Refusal as refusal:
            raise NotRun("needs a preset with a serial: standard or robust") from refusal
        self._preset, self._keep_reference, self._device = preset, keep_reference, device

    def mark(self, pixels: np.ndarray, rng: np.random.Generator) -> Copy:
        proof, secret = trial_proof(rng), rng.bytes(KEY_BYTES)
        serial = int(rng.integers(2**SERIAL_BITS)) if PRESETS[self._preset].carries_serial else None
        upload = decode(cv2.imencode(".png", pixels[..., ::-1])[1].tobytes())
        marker = Marker(
            upload, self._preset, self._keep_reference, secret, Delivery(), self._device
        )
        delivered = marker.mark(proof, serial).rendition.data
        catalogue = MemoryCatalogue()
        catalogue.add_asset(ASSET, marker.record)
        catalogue.add_copy(ASSET, "0", proof, serial)

        def read(suspect: np.ndarray) -> Reading:
            traces = gather(Suspect(suspect, secret, self._device), catalogue.index, catalogue, ())
            if not traces:
                return Reading(None, 1.0, np.empty(0), np.empty(0))
            proofs = [proof, *(trial_proof(rng) for _ in range(WRONG_KEYS))]
            # The first placement's alone: the best of several would no longer have a mean of zero.
            mask = traces[0].placed.candidate.descriptors.mask
            z = z_scores(traces[0].comparison.residual, mask, proofs)
            chances = np.ones(len(proofs))
            for match in judge(traces, {ASSET: {str(n): p for n, p in enumerate(proofs)}}).matches:
                z[int(match.copy)], chances[int(match.copy)] = match.z, 10**match.log10_false_match
            return Reading.of(z, chances)

        return Copy(decode_suspect(delivered, MAX_PIXELS), read)
