"""What the null space gains over the bare lift and over a plain band-pass, at equal LPIPS."""

from collections import defaultdict
from dataclasses import replace

import cv2
import numpy as np
import torch

from benchmarks.common import lpips_from, on_pictures, print_row
from watermark_engine.basis.kernels import band_kernels
from watermark_engine.diffusion.networks import Lpips
from watermark_engine.evaluation.edits import PLAIN
from watermark_engine.imaging.stamp import stamp
from watermark_engine.judging.significance import project
from watermark_engine.marking.field import Fields
from watermark_engine.presets import PROFILE
from watermark_engine.profiles import load_profile
from watermark_engine.reading.comparison import compare
from watermark_engine.reading.scene import Scene
from watermark_engine.signal.chips import chips_of, trial_proof
from watermark_engine.signal.geometry import TURNS

LPIPS = 0.005
EDITS = ("jpeg", "noise", "blur")


def bases() -> dict[str, torch.Tensor]:
    profile = load_profile(PROFILE)
    # Four points, one in each quarter of a cell: a lift that owes nothing to the autoencoder.
    points = torch.zeros_like(profile.decoder_lift)
    points[range(4), (18, 18, 22, 22), (18, 22, 18, 22)] = 1
    return {
        "band-pass": band_kernels(points, profile.merit, power=0),
        "bare lift": band_kernels(profile.decoder_lift, profile.merit, power=0),
        "null space": profile.kernels,
    }


@on_pictures
def main(views: list[np.ndarray]) -> None:
    """Each basis gets the same mask, and is scaled to the same real LPIPS-VGG."""
    lpips, rng, rows = Lpips(), np.random.default_rng(0), defaultdict(list)
    profiles = {name: replace(load_profile(PROFILE), kernels=k) for name, k in bases().items()}
    for view in views:
        real, proof = lpips_from(lpips, view), trial_proof(rng)
        shipped = Fields.fast(view, load_profile(PROFILE), keep_reference=True)
        for name, profile in profiles.items():
            field, scale = replace(shipped, profile=profile).field(proof), 0.7
            for _ in range(2):
                scale *= (LPIPS / real(stamp(view, scale * field))) ** 0.5
            marked = stamp(view, scale * field)
            residuals = (
                compare(Scene(view), PLAIN[e](marked, 0), TURNS[0], "cpu").residual for e in EDITS
            )
            chips = chips_of(proof, "cpu").flatten()
            scores = [(project(r, shipped.mask, profile) @ chips).item() for r in residuals]
            rows[name].append((cv2.PSNR(view, marked), *scores))
    print_row("Basis", "PSNR", (f"Median z, {edit}" for edit in EDITS))
    for name, measured in rows.items():
        print_row(name, (f"{value:.1f}" for value in np.median(measured, axis=0)))


if __name__ == "__main__":
    main()
