"""Predicting an aligned suspect from its reference: colour, tone curve, then blur or sharpening."""

from dataclasses import dataclass
from functools import cache

import torch

from watermark_engine.imaging.stamp import LUMA
from watermark_engine.signal import grid

# Knots, in cycles, of the filter that is fitted between reference and suspect.
FILTER_KNOTS = (0, 10, 20, 32, 46, 64, 88, 128, 182)
# These ridge penalties pull a poorly determined fit towards no curve, no shading and no filter.
CURVE_RIDGE, SHADING_RIDGE, FILTER_RIDGE = 1e-4, 1.0, 1e-3
# Colours are refitted this often, with the cells that fit worst weighted down each time.
ROUNDS = 6
# Glare and local contrast are fitted over about so many cells, if over this share of the picture
# the colours are out by so many levels.
LIGHT_CELLS, UNEVEN_SHARE, UNEVEN_LEVELS = 3.0, 0.02, 5.0
# A local change of contrast counts half where the picture's own contrast is so many levels.
LIGHT_CONTRAST = 8.0
# Each round follows the light about this many levels further.
LIGHT_STEP = 10.0
# The channels' mean is read in place of luma if it has less than this share of luma's error.
QUIETER = 0.97


@dataclass(frozen=True)
class Tone:
    """What became of the reference's colours: a mix of its terms, times a factor, plus a glow."""

    mix: torch.Tensor
    # Both are by cell, and the glow by channel too.
    shading: torch.Tensor
    glow: torch.Tensor

    def cells(self, terms: torch.Tensor) -> torch.Tensor:
        return torch.tensordot(self.mix, terms, 1) * self.shading + self.glow

    def grey(self, rgb: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        """This sum of the channels to expect of any planes: `colour_terms`, in Horner's form."""
        one, *powers, pairs = (
            part.tolist() for part in (weights @ self.mix).split([1, 3, 3, 3, 3])
        )
        x, glow = rgb / 127.5 - 1, torch.tensordot(weights, self.glow, 1)
        total = torch.full_like(x[0], one[0])
        for n, (first, second, third) in enumerate(zip(*powers, strict=True)):
            factor = (x[n] * third).add_(second).mul_(x[n]).add_(first)
            total.addcmul_(factor.add_(x[n - 1], alpha=pairs[n]), x[n])
        shading, glow = (grid.spread(c, *total.shape) for c in (self.shading, glow))
        return glow.addcmul_(total, shading)


def _solve(terms: torch.Tensor, target: torch.Tensor, ridge: torch.Tensor) -> torch.Tensor:
    """Least squares over terms (K, N), for targets (N,) or (N, M)."""
    gram = (terms @ terms.T).double() + torch.diag(ridge)
    return torch.linalg.solve(gram, (terms @ target).double()).float()


def colour_terms(reference: torch.Tensor) -> torch.Tensor:
    """What a tone curve or colour change is a mix of: a cubic in each channel, and their pairs."""
    # Written in place, since joining thirteen planes afterwards costs more than making them.
    terms = reference.new_empty(13, *reference.shape[1:])
    one, x, square, cube, pairs = terms.split([1, 3, 3, 3, 3])
    one.fill_(1)
    torch.div(reference, 127.5, out=x).sub_(1)
    torch.mul(x, x, out=square)
    torch.mul(square, x, out=cube)
    for channel in range(3):
        torch.mul(x[channel], x[channel - 1], out=pairs[channel])
    return terms


@cache
def _shading_terms(device: torch.device) -> torch.Tensor:
    axis = torch.linspace(-1, 1, grid.CELLS, device=device)
    y, x = torch.meshgrid(axis, axis, indexing="ij")
    radius = x * x + y * y
    return torch.stack([x, y, x * y, x * x - 1 / 3, y * y - 1 / 3, radius * radius - 0.6])


def fit_tone(terms: torch.Tensor, suspect: torch.Tensor, seen: torch.Tensor) -> Tone:
    """The mix of `terms` that gives each plane of the suspect, and the shading laid over it.

    Shading is a smooth factor, as a vignette or uneven light gives. All is by cell, and smoothed
    further so that a blur does not bend the curve. What was pasted on is weighted down.
    """
    causes, effects = (grid.smooth(planes * seen, 1).flatten(1) for planes in (terms, suspect))
    lighting = _shading_terms(terms.device).flatten(1)
    counted = seen.flatten() > 0.5
    ridge = torch.full_like(causes[:, 0], CURVE_RIDGE * float(seen.sum()))
    ridge[:4] *= 1e-2
    shading_ridge = torch.full_like(lighting[:, 0], SHADING_RIDGE * float(seen.sum()))
    weight, shading, brightness = counted.float(), torch.ones_like(lighting[0]), effects.mean(0)
    for _ in range(ROUNDS):
        # Curve and shading are fitted together, since either can pass for some of the other.
        both = torch.cat([causes * shading, lighting * brightness]) * weight
        fit = _solve(both, effects.mean(0) * weight, torch.cat([ridge, shading_ridge]))
        shading = (shading + fit[len(causes) :] @ lighting).clamp(0.2, 5)
        mix = _solve(causes * shading * weight, (effects * weight).T, ridge).T
        brightness = mix.mean(0) @ causes
        error = (effects - mix @ causes * shading).square().mean(0)
        weight = counted * (1 + error / (4 * error[counted].median() + 0.5)).rsqrt()
    tone = Tone(mix, shading.reshape(seen.shape), torch.zeros_like(suspect))
    is_uneven = (error[counted] > UNEVEN_LEVELS**2).float().mean() > UNEVEN_SHARE
    return _with_local_light(tone, tone.cells(terms), suspect, seen) if is_uneven else tone


def _with_local_light(
    tone: Tone, expected: torch.Tensor, suspect: torch.Tensor, seen: torch.Tensor
) -> Tone:
    """The tone with a gain and a glow that vary smoothly, as glare gives and a sticker does not."""
    gain, glow, left = torch.zeros_like(seen), tone.glow, suspect - expected
    for _ in range(ROUNDS):
        error = (left - gain * expected - glow).square().mean(0)
        weight = seen / (1 + error / (4 * error[seen > 0].median() + LIGHT_STEP**2)) ** 2
        moments = torch.cat([expected, left, expected.square(), expected * left])
        # The 0.02 keeps the light as it is where nothing around agrees.
        means = grid.smooth(moments * weight, LIGHT_CELLS) / (
            grid.smooth(weight, LIGHT_CELLS) + 0.02
        )
        level, offset, square, product = means.split(3)
        variance, shared = (square - level.square()).mean(0), (product - level * offset).mean(0)
        gain = (shared / (variance + LIGHT_CONTRAST**2)).clamp(-0.7, 2)
        glow = offset - gain * level
    return Tone(tone.mix, tone.shading * (1 + gain), glow)


def quietest_grey(error: torch.Tensor, counted: torch.Tensor) -> torch.Tensor:
    """The weights of the channels in which to read: luma's, or equal if that leaves far less error.

    A codec spares luma, but noise that is drawn for each channel is least in their mean.
    """
    luma, detail = error.new_tensor(LUMA), (error - grid.smooth(error, 1))[:, counted]
    is_quieter = detail.mean(0).norm() < QUIETER * (luma @ detail).norm()
    return torch.full_like(luma, 1 / 3) if is_quieter else luma


def fit_points(terms: torch.Tensor, suspect: torch.Tensor) -> torch.Tensor:
    """The mix for single pixels, (K, N) and (3, N), of which many may be covered by something."""
    ridge = torch.full_like(terms[:, 0], CURVE_RIDGE * terms.shape[1])
    ridge[:4] *= 1e-2
    weight = torch.ones_like(terms[0])
    for _ in range(2 * ROUNDS):
        mix = _solve(terms * weight, (suspect * weight).T, ridge * weight.square().mean()).T
        error = (suspect - mix @ terms).square().mean(0)
        weight = 1 / (1 + error / (4 * error.quantile(0.3) + 1))
    return mix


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
