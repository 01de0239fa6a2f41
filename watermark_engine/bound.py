"""The false-match bound, as arithmetic alone. Light enough for the web process to import."""

import math
from functools import lru_cache
from statistics import NormalDist

# At most one lookup in a million names a copy that its suspect does not derive from.
LOG10_FALSE_MATCH = -6.0
# Bentkus and Dzindzalieva: a weighted sum of random signs has at most this times a normal's tail.
SIGN_SUM_FACTOR = 3.18
# Beyond about z = 38 the normal tail is too small for a float, so a formula takes over before it.
FAR_Z = 35.0


def _log10_normal_tail(z: float) -> float:
    if z < FAR_Z:
        return math.log10(math.erfc(z / math.sqrt(2)) / 2)
    # The density over z is never below the tail, and this far out is within 0.1% of it.
    return -(z**2) / 2 / math.log(10) - math.log10(z * math.sqrt(2 * math.pi))


def log10_false_match(z: float, tests: int) -> float:
    """Bounds the chance that any of so many tests of wrong copies scores `z` or more."""
    return min(0.0, math.log10(SIGN_SUM_FACTOR * tests) + _log10_normal_tail(z))


@lru_cache(maxsize=64)
def least_z(tests: int) -> float:
    """The threshold: the z at which so many tests together just keep to the bound."""
    return -NormalDist().inv_cdf(10**LOG10_FALSE_MATCH / (SIGN_SUM_FACTOR * tests))


def passes(z: float, tests: int) -> bool:
    return z >= least_z(tests)
