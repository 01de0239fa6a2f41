"""The scores of wrong keys, against the false-match bound."""

import random
from functools import cache

import numpy as np
import pytest
from scipy.stats import binom

from tests.engine.desk import random_proof
from watermark_engine.bound import log10_false_match, passes


@cache
def wrong_proofs():
    rng = random.Random(1)
    return [random_proof(rng) for _ in range(100_000)]


def assert_under_the_bound(others):
    assert np.std(others) == pytest.approx(1, abs=0.02)
    for threshold in (1, 2, 3):
        assert np.mean(np.array(others) > threshold) < 10 ** log10_false_match(threshold, 1)
    # Further out, the counts are too small to compare as shares.
    for threshold in (4, 4.5, 5):
        most = binom.ppf(0.999, len(others), 10 ** log10_false_match(threshold, 1))
        assert np.sum(np.array(others) > threshold) <= most
    assert not passes(max(others), tests=len(others))
