"""The product's own marking and lookup, serial and lock-in included, on a catalogue in memory."""

from dataclasses import dataclass

import cv2
import numpy as np

from watermark_engine.evaluation import method
from watermark_engine.evaluation.method import STRICT, STRICT_RATE, WRONG_KEYS, Scores, Threshold
from watermark_engine.evaluation.settings import NotRun
from watermark_engine.imaging.decoding import decode, decode_suspect
from watermark_engine.imaging.formats import MAX_PIXELS, Delivery
from watermark_engine.judging.lookup import judge, scores_of
from watermark_engine.judging.memory import MemoryCatalogue, record_with_original
from watermark_engine.marking.marker import Marker
from watermark_engine.presets import KEY_BYTES, PRESETS, PROFILE, SERIAL_BITS
from watermark_engine.reading.gathering import gather
from watermark_engine.reading.suspect import Suspect
from watermark_engine.signal.chips import trial_proof

ASSET = "picture"


@dataclass(frozen=True)
class NullGuard(method.Method):
    thresholds = {STRICT: Threshold(STRICT_RATE, f"{1 + WRONG_KEYS} keys at once")}
    preset: str
    keep_reference: bool
    device: str
    profile: int = PROFILE
    wrong_keys: int = WRONG_KEYS

    def __post_init__(self) -> None:
        if not (self.keep_reference or PRESETS[self.preset].carries_serial):
            raise NotRun("needs a preset with a serial: standard or robust")

    def mark(self, pixels: np.ndarray, rng: np.random.Generator) -> method.MarkedPicture:
        proof, secret = trial_proof(rng, self.profile), rng.bytes(KEY_BYTES)
        serial = int(rng.integers(2**SERIAL_BITS)) if PRESETS[self.preset].carries_serial else None
        upload = decode(cv2.imencode(".png", pixels[..., ::-1])[1].tobytes())
        marker = Marker(
            upload, self.preset, self.keep_reference, secret, Delivery(), self.device, self.profile
        )
        delivered = marker.mark(proof, serial).rendition.data
        catalogue = MemoryCatalogue()
        catalogue.add_asset(ASSET, record_with_original(marker.record, upload))
        catalogue.add_copy(ASSET, "0", proof, serial)

        def read(view: np.ndarray) -> Scores:
            traces = gather(Suspect(view, secret, self.device), catalogue.index, catalogue.records)
            if not traces:
                return Scores(None, 1.0, np.empty(0), np.empty(0))
            proofs = [proof, *(trial_proof(rng, self.profile) for _ in range(self.wrong_keys))]
            # Only the first trace gives z, since the best of several has no mean of zero.
            z, chances = scores_of(traces[0], proofs), np.ones(len(proofs))
            for match in judge(traces, {ASSET: {str(n): p for n, p in enumerate(proofs)}}).matches:
                z[int(match.copy)], chances[int(match.copy)] = match.z, 10**match.log10_false_match
            return Scores.of(z, chances)

        return method.MarkedPicture(decode_suspect(delivered, MAX_PIXELS), read)
