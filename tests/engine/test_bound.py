import math
import subprocess
import sys

import pytest
from scipy.special import log_ndtr
from scipy.stats import binom

from watermark_engine.bound import least_z, log10_false_match, passes


@pytest.mark.parametrize("count", range(1, 40))
def test_the_bound_holds_for_the_worst_weights(count):
    """A few equal weights have the heaviest tail of any, and it is known exactly."""
    for ones in range(count // 2 + 1, count + 1):
        z = (2 * ones - count) / math.sqrt(count)
        assert binom.sf(ones - 1, count, 0.5) <= 10 ** log10_false_match(z, 1)


def test_more_tests_need_a_higher_score():
    assert passes(5.0, tests=1)
    assert not passes(5.0, tests=2)
    assert log10_false_match(8, 1000) == pytest.approx(log10_false_match(8, 1) + 3)
    assert math.isfinite(log10_false_match(200, 1))


@pytest.mark.parametrize("z", [-900, -3, 0, 1, 5.5, 20, 34.999, 35, 38.5, 60, 222, 900])
def test_the_figure_is_the_normal_tail_and_never_claims_more(z):
    exact = min(0, math.log10(3.18 * 7) + log_ndtr(-z) / math.log(10))
    assert exact - 1e-9 <= log10_false_match(z, 7) <= exact + 1e-3


@pytest.mark.parametrize("tests", [1, 2, 1000, 10**9])
def test_the_threshold_is_where_the_figure_reaches_one_in_a_million(tests):
    assert log10_false_match(least_z(tests), tests) == pytest.approx(-6, abs=1e-9)


def test_it_imports_nothing_heavy():
    code = "import sys, watermark_engine.bound; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "faiss", "scipy", "numpy"} & set(loaded)
