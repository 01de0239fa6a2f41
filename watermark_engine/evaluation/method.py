"""What the evaluation needs of a watermarking method."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from watermark_engine.bound import LOG10_FALSE_MATCH

# Every method is judged at the product's false-match rate, and its rivals at the paper's too.
STRICT, PAPER = "strict", "paper"
STRICT_RATE = 10**LOG10_FALSE_MATCH
# Drawn anew for each suspect, so that the tries are independent.
WRONG_KEYS = 100
# An edit's second argument seeds whatever is random, so that every method meets the same noise.
Edit = Callable[[np.ndarray, int], np.ndarray]


@dataclass(frozen=True)
class Scores:
    """One suspect, tested for the right key and for wrong ones.

    A key is accepted where its chance is at most a threshold's `false_match`. A wrong key's z
    should have a mean of zero and a deviation of one.
    """

    # None where the picture was not found in the suspect, so that no key was tested.
    z: float | None
    chance: float
    wrong_z: np.ndarray
    wrong_chances: np.ndarray

    @classmethod
    def of(cls, z: np.ndarray, chances: np.ndarray) -> "Scores":
        """From every key's figures, the right key's first."""
        return cls(float(z[0]), float(chances[0]), z[1:].astype(np.float32), chances[1:])


@dataclass(frozen=True)
class MarkedPicture:
    pixels: np.ndarray
    read: Callable[[np.ndarray], Scores]


@dataclass(frozen=True)
class Threshold:
    false_match: float
    rule: str


class Method(Protocol):
    thresholds: Mapping[str, Threshold]

    def mark(self, pixels: np.ndarray, rng: np.random.Generator) -> MarkedPicture:
        """Mark with a key drawn from `rng`, or raise `Refusal`."""
