import math

import numpy as np
import pytest

from tests.pictures import photo
from watermark_engine.evaluation import baselines
from watermark_engine.evaluation.method import PAPER, STRICT


def tail(least):
    return sum(math.comb(32, right) for right in range(least, 33)) / 2**32


@pytest.mark.parametrize(("level", "most"), [(STRICT, 1e-6), (PAPER, 0.01)])
def test_each_threshold_is_the_loosest_that_keeps_its_rate(level, most):
    least = baselines.LEAST_BITS[level]
    assert baselines.Baseline.thresholds[level].false_match == pytest.approx(tail(least))
    assert tail(least) <= most < tail(least - 1)


@pytest.mark.parametrize("name", baselines.BASELINES)
def test_a_baseline_reads_back_its_bits_and_keeps_the_colours(name):
    pytest.importorskip("imwatermark")
    pixels, bits = photo(5, 256, 256), np.random.default_rng(0).integers(2, size=32)
    marked = baselines.encode(name, pixels, bits)
    assert 0 < np.abs(marked.astype(int) - pixels).mean() < 4
    assert (baselines.decode(name, marked) == bits).sum() >= baselines.LEAST_BITS[PAPER]
