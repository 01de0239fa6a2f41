"""Fitting the closed-form LPIPS estimate to the real network's sensitivity."""

import torch

from watermark_engine import grid
from watermark_engine.marking.visibility import Formula, octave_filters, octave_powers

TERMS = 32
STEPS = 3000
BATCH = 2048


def measured_sensitivity(gradients: torch.Tensor) -> torch.Tensor:
    """LPIPS per unit of power by cell and octave, from one picture's probe gradients."""
    powers = torch.stack([octave_powers(grid.spectrum_of(g)) for g in gradients]).mean(0)
    frequencies_in = [2 * ring.square().sum() for ring in octave_filters(gradients.device)]
    return powers.permute(1, 2, 0) * grid.CANVAS**4 / torch.stack(frequencies_in)


def fit_formula(features: torch.Tensor, sensitivity: torch.Tensor) -> Formula:
    """Fit by gamma likelihood, which suits noisy powers and gets their mean right."""
    features, sensitivity = features.flatten(0, -2), sensitivity.flatten(0, -2)
    formula = Formula(
        slopes=0.2 * features.new_empty(features.shape[1], TERMS).normal_(),
        offsets=features.new_zeros(TERMS),
        weights=features.new_zeros(TERMS, sensitivity.shape[1]),
        levels=sensitivity.mean(0).log(),
    )
    parameters = [tensor.requires_grad_() for tensor in vars(formula).values()]
    optimiser = torch.optim.AdamW(parameters, weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=STEPS)
    for _ in range(STEPS):
        chosen = torch.randint(len(features), (BATCH,))
        predicted = formula.log_sensitivity(features[chosen])
        optimiser.zero_grad()
        (predicted + sensitivity[chosen] * (-predicted).exp()).mean().backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        optimiser.step()
        schedule.step()
    return Formula(*(tensor.detach() for tensor in parameters))
