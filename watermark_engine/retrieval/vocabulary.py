"""Visual words: typical codes, under which the index files the features nearest to them."""

import hashlib
from functools import cache
from importlib.resources import files

import faiss
import numpy as np
from safetensors.numpy import load

from watermark_engine.retrieval.features import CODE_BYTES

# `python -m benchmarks.vocabulary` builds it. Index entries made with another are made again.
FILE = files(__package__) / "vocabulary.safetensors"
# Words are themselves filed in groups, and a code is compared with those of so many.
GROUPS_SEARCHED = 4


class Vocabulary:
    def __init__(self, packed: bytes) -> None:
        arrays = load(packed)
        self.digest = hashlib.sha256(packed).digest()
        self.size = len(arrays["words"])
        groups = faiss.IndexBinaryFlat(CODE_BYTES * 8)
        groups.add(arrays["groups"])
        self._words = faiss.IndexBinaryIVF(groups, CODE_BYTES * 8, groups.ntotal)
        self._words.add(arrays["words"])
        self._words.nprobe = GROUPS_SEARCHED

    def nearest(self, codes: np.ndarray, count: int) -> np.ndarray:
        """The numbers of each code's nearest words."""
        return self._words.search(np.ascontiguousarray(codes), count)[1]


@cache
def vocabulary() -> Vocabulary:
    return Vocabulary(FILE.read_bytes())
