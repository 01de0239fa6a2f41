"""Choosing latent cells by a likelihood-ratio test, at a controlled false-discovery rate.

Each cell's observed change is normal with deviation `noise`. Its mean is zero under the null
hypothesis, and `expected` under the alternative. All arguments broadcast.
"""

import torch


def _normal_tail(z: torch.Tensor) -> torch.Tensor:
    return torch.special.erfc(z / 2**0.5) / 2


def log_likelihood_ratios(
    observed: torch.Tensor, expected: torch.Tensor, noise: torch.Tensor | float
) -> torch.Tensor:
    """The paper's Equation 4."""
    return (observed * expected - expected**2 / 2) / noise**2


def two_sided_p_values(statistics: torch.Tensor) -> torch.Tensor:
    """P-values that take each statistic for a standard normal, as the paper takes the ratios.

    A ratio is no standard normal: these are safe only while `expected` is well under `noise`.
    """
    return 2 * _normal_tail(statistics.abs())


def exact_p_values(
    observed: torch.Tensor, expected: torch.Tensor, noise: torch.Tensor | float
) -> torch.Tensor:
    """The null hypothesis's chance of so high a ratio. One where nothing is expected."""
    return _normal_tail(observed * expected.sign() / noise).where(expected != 0, 1)


def benjamini_hochberg(p_values: torch.Tensor, rate: float) -> torch.Tensor:
    """Which cells to select, so that on average at most `rate` of them are null."""
    ordered = p_values.flatten().sort().values
    ranks = torch.arange(1, len(ordered) + 1, device=ordered.device)
    threshold = ordered.where(ordered <= ranks * rate / len(ordered), -1).max()
    return p_values <= threshold
