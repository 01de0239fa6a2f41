"""Fitting the closed-form LPIPS estimate to the real network."""

from dataclasses import dataclass

import torch

from watermark_engine.profiles.visibility import Formula, octave_filters, octave_powers
from watermark_engine.signal import grid

TERMS = 32
BATCH = 2048
# Real marks are compared in this many parts a side. The network blurs finer places together.
PARTS = 4
# How much the real marks count against the probes. Probes say where and in which octave the
# network is sensitive; only real marks get exactly flat areas right, where it is least linear.
MARK_WEIGHT = 0.5
# LPIPS so low that an error in it does not matter.
NEGLIGIBLE = 0.002


@dataclass(frozen=True)
class SampleMark:
    """A real mark on a picture: its power by cell and octave, and its LPIPS by part."""

    features: torch.Tensor
    powers: torch.Tensor
    lpips: torch.Tensor


def measured_sensitivity(gradients: torch.Tensor) -> torch.Tensor:
    """LPIPS per unit of power by cell and octave, from one picture's probe gradients."""
    powers = torch.stack([octave_powers(grid.spectrum_of(g)) for g in gradients]).mean(0)
    frequencies_in = [2 * ring.square().sum() for ring in octave_filters(gradients.device)]
    return powers.permute(1, 2, 0) * grid.CANVAS**4 / torch.stack(frequencies_in)


def _error_on(formula: Formula, mark: SampleMark) -> torch.Tensor:
    by_cell = (formula.log_sensitivity(mark.features).exp() * mark.powers).sum(-1)
    estimate = grid.pool(by_cell, PARTS)
    by_part = (estimate + NEGLIGIBLE) / (mark.lpips + NEGLIGIBLE)
    overall = (estimate.mean() + NEGLIGIBLE / 10) / (mark.lpips.mean() + NEGLIGIBLE / 10)
    return by_part.log().square().mean() + overall.log().square()


def fit_formula(
    features: torch.Tensor, sensitivity: torch.Tensor, marks: list[SampleMark], steps: int
) -> Formula:
    """Probes are fitted by gamma likelihood, which suits noisy powers and gets their mean right."""
    features, sensitivity = features.flatten(0, -2), sensitivity.flatten(0, -2)
    formula = Formula(
        slopes=0.2 * features.new_empty(features.shape[1], TERMS).normal_(),
        offsets=features.new_zeros(TERMS),
        weights=features.new_zeros(TERMS, sensitivity.shape[1]),
        levels=sensitivity.mean(0).log(),
    )
    parameters = [tensor.requires_grad_() for tensor in vars(formula).values()]
    optimiser = torch.optim.AdamW(parameters, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=steps)
    for _ in range(steps):
        chosen = torch.randint(len(features), (BATCH,))
        predicted = formula.log_sensitivity(features[chosen])
        loss = (predicted + sensitivity[chosen] * (-predicted).exp()).mean()
        for number in torch.randperm(len(marks))[:2].tolist():
            loss = loss + MARK_WEIGHT / 2 * _error_on(formula, marks[number])
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        optimiser.step()
        schedule.step()
    return Formula(*(tensor.detach() for tensor in parameters))
