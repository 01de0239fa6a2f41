"""Building a profile from real networks and a folder's worth of pictures."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from watermark_engine.basis import probes
from watermark_engine.basis.fitting import PARTS, Trial, fit_formula, measured_sensitivity
from watermark_engine.basis.kernels import band_kernels, smooth_spectrum
from watermark_engine.basis.samples import graphic, softened
from watermark_engine.diffusion.denoiser import load_denoiser
from watermark_engine.diffusion.networks import Autoencoder, Lpips
from watermark_engine.imaging.stamp import stamp
from watermark_engine.marking.field import Fields
from watermark_engine.presets import DEFAULT_PRESET, PRESETS
from watermark_engine.profiles import Profile
from watermark_engine.profiles.visibility import Formula, appearance, octave_powers
from watermark_engine.signal import grid
from watermark_engine.signal.chips import trial_proof

# Wraps a stage's items, so that a caller can show progress.
Progress = Callable[[Sequence[Any], str], Iterable[Any]]
# The lift is a mean over a thousand cells a picture, so a few pictures settle it.
AUTOENCODER_PICTURES = 15
FITTING_STEPS = 3000


def _mean_spectrum(gradients: Iterable[torch.Tensor]) -> torch.Tensor:
    """A network's sensitivity by frequency, with each picture counting alike."""
    powers = torch.stack([grid.spectrum_of(g).abs().square().mean(0) for g in gradients])
    spectrum = smooth_spectrum((powers / powers.mean((1, 2), keepdim=True)).mean(0).cpu())
    return spectrum / spectrum.mean()


def _trial(view: np.ndarray, profile: Profile, lpips: Lpips, rng: np.random.Generator) -> Trial:
    fields = Fields.fast(view, profile, keep_reference=rng.random() < 0.7)
    field = fields.field(trial_proof(rng, profile.number))
    scaled, _ = fields.within(field, PRESETS[DEFAULT_PRESET].usual)
    before, after = (grid.canvas_of(v, profile.device) for v in (view, stamp(view, scaled)))
    layers = lpips.layer_maps(lpips.features(before[None]), after[None])
    return Trial(
        appearance(before),
        octave_powers(grid.spectrum_of(grid.luma(after - before))).permute(1, 2, 0),
        torch.stack([grid.pool(layer[0, 0], PARTS) for layer in layers]).sum(0),
    )


def build_profile(
    number: int,
    views: Sequence[np.ndarray],
    checkpoints: Sequence[Path],
    device: str,
    progress: Progress,
) -> Profile:
    """The first checkpoint gives the lift. Every one that has a UNet adds to the null space."""
    torch.manual_seed(number)
    rng = np.random.default_rng(number)
    views = [grid.resize(view, grid.CANVAS, grid.CANVAS) for view in views]
    few = [grid.canvas_of(v, device) for v in views[:: -(-len(views) // AUTOENCODER_PICTURES)]]
    lift, survival = probes.probe_autoencoder(
        Autoencoder(checkpoints[0], device), progress(few, "Probing the autoencoder")
    )

    lpips = Lpips(device)
    samples = [*views, *(graphic(v, rng) for v in views), *(softened(v, rng) for v in views[::3])]
    gradients = [
        probes.probe_lpips(lpips, grid.canvas_of(view, device))
        for view in progress(samples, "Probing LPIPS")
    ]
    sensitivities = [_mean_spectrum(gradients[: len(views)])]
    for folder in checkpoints:
        if denoiser := load_denoiser(folder, device):
            autoencoder = Autoencoder(folder, device)
            sensitivities.append(
                _mean_spectrum(
                    probes.probe_unet(autoencoder, denoiser, canvas)
                    for canvas in progress(few, "Probing the denoiser")
                )
            )
    merit = smooth_spectrum(survival.cpu()) / torch.stack(sensitivities).mean(0)
    kernels = band_kernels(lift.cpu(), merit).to(device)

    features = torch.stack([appearance(grid.canvas_of(view, device)) for view in samples])
    measured = torch.stack([measured_sensitivity(probe) for probe in gradients])

    def fit(trials: list[Trial]) -> Formula:
        return fit_formula(features, measured, trials, FITTING_STEPS)

    # A mask goes where its estimate is lowest, errors included, so the estimate is corrected on
    # marks that it placed itself, twice over.
    profile = Profile(number, kernels, fit([]), lift, merit / merit.max())
    trials: list[Trial] = []
    for half in (samples[::2], samples[1::2]):
        trials += [_trial(view, profile, lpips, rng) for view in progress(half, "Trying marks")]
        profile = replace(profile, visibility=fit(trials))
    return profile
