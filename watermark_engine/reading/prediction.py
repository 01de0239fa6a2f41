"""Predicting an aligned suspect from its reference: colour, tone curve, then blur or sharpening."""

from functools import cache

import torch

from watermark_engine import grid

# Knots, in cycles, of the filter that is fitted between reference and suspect.
FILTER_KNOTS = (0, 10, 20, 32, 46, 64, 88, 128, 182)
# Pulls a poorly determined fit towards no curve and no filter.
CURVE_RIDGE = 1e-4
FILTER_RIDGE = 1e-3


def _solve(terms: torch.Tensor, target: torch.Tensor, ridge: torch.Tensor) -> torch.Tensor:
    """Least squares over terms (K, N), for targets (N,) or (N, M)."""
    gram = (terms @ terms.T).double() + torch.diag(ridge)
    return torch.linalg.solve(gram, (terms @ target).double()).float()


def colour_terms(reference: torch.Tensor) -> torch.Tensor:
    """What a tone curve or colour change is a mix of: a cubic in each channel, and their pairs."""
    x = reference / 127.5 - 1
    square = x.square()
    return torch.cat([torch.ones_like(x[:1]), x, square, square * x, x * x.roll(1, 0)])


def fit_colours(terms: torch.Tensor, suspect: torch.Tensor, seen: torch.Tensor) -> torch.Tensor:
    """The mix of `terms` that gives each plane of the suspect, ignoring what was pasted on it.

    All three are given by cell, and are smoothed further so that a blur does not bend the curve.
    """
    causes, effects = (grid.smooth(planes * seen, 1).flatten(1) for planes in (terms, suspect))
    ridge = torch.full_like(causes[:, 0], CURVE_RIDGE * float(seen.sum()) + 1e-6)
    ridge[:4] *= 1e-2
    counted = seen.flatten() > 0.5
    weight = counted.float()
    for _ in range(5):
        mix = _solve(causes * weight, (effects * weight).T, ridge)
        error = (effects - mix.T @ causes).square().mean(0)
        weight = counted * (1 + error / (4 * error[counted].median() + 0.5)).rsqrt()
    return mix.T


@cache
def _filter_terms(device: torch.device) -> torch.Tensor:
    cycles = grid.cycles(grid.GRID, device)
    knots = cycles.new_tensor(FILTER_KNOTS)[:, None, None]
    ramps = ((cycles - knots[:-1]) / (knots[1:] - knots[:-1])).clamp(0, 1)
    hats = torch.cat([torch.ones_like(ramps[:1]), ramps]) - torch.cat([ramps, 0 * ramps[:1]])
    angle = torch.atan2(*grid.frequencies(grid.GRID, device))
    waves = (torch.cos(2 * angle), torch.sin(2 * angle))
    return torch.cat([hats, *(hats[2:] * wave for wave in waves)]).flatten(1)


def fit_filter(difference: torch.Tensor, predicted: torch.Tensor) -> torch.Tensor:
    """How much of the prediction the suspect kept at each frequency. Both are grid spectra."""
    terms = _filter_terms(predicted.device)
    # Whitening by frequency lets the weak fine detail count beside the strong coarse detail.
    whiteness = grid.cycles(grid.GRID, predicted.device).square().flatten()
    power = torch.view_as_real(predicted).square().sum(-1).flatten() * whiteness
    shared = (difference * predicted.conj()).real.flatten() * whiteness
    gram = ((terms * power) @ terms.T).double()
    gram += torch.diag(FILTER_RIDGE * gram.diagonal() + 1e-3)
    mix = torch.linalg.solve(gram, (terms @ shared).double()).float()
    return 1 + (mix @ terms).reshape(predicted.shape)
