"""The paper's method as one object: set up once for a checkpoint, then mark and test."""

from collections.abc import Sequence

import numpy as np
import torch

from watermark_engine.diffusion.networks import Lpips
from watermark_engine.errors import Refusal
from watermark_engine.presets import KEY_BYTES
from watermark_engine.published.embedding import embed
from watermark_engine.published.nullspace import keyed_direction, null_space, text_jacobians
from watermark_engine.published.pipeline import Pipeline
from watermark_engine.published.verification import score_gaps

# A key is accepted where the normal tail beyond its score is no more than this.
SIGNIFICANCE = 0.05
# Random keys in all, shared out among the calibration pictures.
CALIBRATION_KEYS = 32


class PublishedMethod:
    def __init__(self, pipeline: Pipeline, lpips: Lpips, unmarked: Sequence[np.ndarray]) -> None:
        """Finds the null space, and calibrates the noise floor on a few unmarked pictures."""
        if pipeline.denoiser.null_text is None:
            raise Refusal("no_text", "The published method needs a UNet that takes a prompt.")
        self._pipeline, self._lpips, self._text = pipeline, lpips, pipeline.denoiser.null_text
        self.basis = null_space(torch.stack(list(text_jacobians(pipeline.denoiser, self._text))))
        rng = np.random.default_rng(0)
        gaps = [
            self._gaps(pixels, [rng.bytes(KEY_BYTES) for _ in share])
            for pixels, share in zip(
                unmarked, np.array_split(range(CALIBRATION_KEYS), len(unmarked)), strict=True
            )
        ]
        self.noise_floor = float(np.concatenate(gaps).std(ddof=1))

    def mark(self, pixels: np.ndarray, key: bytes) -> np.ndarray:
        return embed(self._pipeline, self._lpips, pixels, keyed_direction(self.basis, key))

    def scores(self, suspect: np.ndarray, keys: Sequence[bytes]) -> np.ndarray:
        """The paper's S for each key, which it takes to be standard normal for a wrong one."""
        return self._gaps(suspect, keys) / self.noise_floor

    def _gaps(self, pixels: np.ndarray, keys: Sequence[bytes]) -> np.ndarray:
        directions = torch.stack([keyed_direction(self.basis, key) for key in keys])
        return score_gaps(self._pipeline, self._text, pixels, directions)
