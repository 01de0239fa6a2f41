"""Building a profile from real networks and a folder's worth of pictures."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch

from watermark_engine.basis import kernels, probes
from watermark_engine.basis.fitting import PARTS, SampleMark, fit_formula, measured_sensitivity
from watermark_engine.basis.samples import graphic, softened
from watermark_engine.diffusion.denoiser import load_denoiser
from watermark_engine.diffusion.networks import REVISIONS, VGG_WEIGHTS, Autoencoder, Lpips
from watermark_engine.imaging.stamp import stamp
from watermark_engine.marking.field import Fields
from watermark_engine.presets import DEFAULT_PRESET, PRESETS
from watermark_engine.profiles import Profile
from watermark_engine.profiles.visibility import Formula, appearance, octave_powers
from watermark_engine.signal import grid
from watermark_engine.signal.chips import CHIP_SHAPE, trial_proof
from watermark_engine.signal.layers import PITCHES

# Wraps a stage's items, so that a caller can show progress.
Progress = Callable[[Sequence[Any], str], Iterable[Any]]
# The lift is a mean over a thousand cells a picture, so a few pictures settle it.
AUTOENCODER_PICTURES = 15
FITTING_STEPS = 3000


def _mean_spectrum(gradients: Iterable[torch.Tensor]) -> torch.Tensor:
    """A network's sensitivity by frequency, with each picture counting alike."""
    powers = torch.stack([grid.spectrum_of(g).abs().square().mean(0) for g in gradients])
    spectrum = kernels.smooth_spectrum((powers / powers.mean((1, 2), keepdim=True)).mean(0).cpu())
    return spectrum / spectrum.mean()


def _mark(view: np.ndarray, profile: Profile, lpips: Lpips, rng: np.random.Generator) -> SampleMark:
    fields = Fields.fast(view, profile, keep_reference=rng.random() < 0.7)
    field = fields.field(trial_proof(rng, profile.number))
    scaled, _ = fields.within(field, PRESETS[DEFAULT_PRESET].usual)
    before, after = (grid.canvas_of(v, profile.device) for v in (view, stamp(view, scaled)))
    layers = lpips.layer_maps(lpips.features(before[None]), after[None])
    return SampleMark(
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
            canvases = progress(few, "Probing the denoiser")
            probed = (probes.probe_unet(autoencoder, denoiser, canvas) for canvas in canvases)
            sensitivities.append(_mean_spectrum(probed))
    merit = kernels.smooth_spectrum(survival.cpu()) / torch.stack(sensitivities).mean(0)
    basis = kernels.band_kernels(lift.cpu(), merit).to(device)

    features = torch.stack([appearance(grid.canvas_of(view, device)) for view in samples])
    measured = torch.stack([measured_sensitivity(probe) for probe in gradients])

    def fit(marks: list[SampleMark]) -> Formula:
        return fit_formula(features, measured, marks, FITTING_STEPS)

    # A mask goes where its estimate is lowest, errors included, so the estimate is corrected on
    # marks that it placed itself, twice over.
    profile = Profile(number, basis, fit([]), lift, merit / merit.max())
    marks: list[SampleMark] = []
    for half in (samples[::2], samples[1::2]):
        marks += [_mark(view, profile, lpips, rng) for view in progress(half, "Trying marks")]
        profile = replace(profile, visibility=fit(marks))
    return profile


def card_of(
    profile: Profile, checkpoints: Mapping[str, Path], pictures: int, credit: str
) -> dict[str, object]:
    """What a profile was built from."""
    return {
        "profile": profile.number,
        "sha256": hashlib.sha256(profile.pack()).hexdigest(),
        "chips": CHIP_SHAPE,
        "layer_pitches_in_pixels": PITCHES,
        "bands_in_cycles_per_picture": list(pairwise(kernels.BAND_EDGES)),
        "null_space_power": kernels.NULL_SPACE_POWER,
        "checkpoints": [
            {"name": name, "revision": REVISIONS.get(name), "unet": (folder / "unet").is_dir()}
            for name, folder in checkpoints.items()
        ],
        "lpips_trunk": {"name": VGG_WEIGHTS, "revision": REVISIONS[VGG_WEIGHTS]},
        "pictures": {"count": pictures, "credit": credit},
    }
