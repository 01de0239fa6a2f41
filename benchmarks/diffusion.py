"""The diffusion mode against the fast one, at equal PSNR, through another autoencoder."""

from collections import defaultdict

import cv2
import numpy as np
import torch

from benchmarks.common import SERIAL_SECRET, on_pictures, print_row
from benchmarks.tracing.edits import OTHER_AUTOENCODER, round_trip
from watermark_engine.diffusion.networks import Autoencoder
from watermark_engine.diffusion.survey import load_backbone
from watermark_engine.evaluation.edits import PLAIN
from watermark_engine.imaging.stamp import stamp
from watermark_engine.judging.significance import z_scores
from watermark_engine.marking.field import Fields
from watermark_engine.presets import DEFAULT_PRESET, PRESETS, PROFILE
from watermark_engine.profiles import load_profile
from watermark_engine.reading.comparison import compare
from watermark_engine.reading.scene import Scene
from watermark_engine.signal.chips import trial_proof
from watermark_engine.signal.geometry import TURNS

EDITS = ("clean", "brightness", "contrast", "jpeg", "noise", "blur")


def at_psnr(view: np.ndarray, field: torch.Tensor, psnr: float) -> np.ndarray:
    for _ in range(4):
        field = field * 10 ** ((cv2.PSNR(view, stamp(view, field)) - psnr) / 20)
    return stamp(view, field)


@on_pictures
def main(views: list[np.ndarray]) -> None:
    """Each mode marks within the standard budget, and the stronger mark is weakened to match."""
    profile, rng, rows = load_profile(PROFILE), np.random.default_rng(0), defaultdict(list)
    redrawn = round_trip(Autoencoder(OTHER_AUTOENCODER))
    for view in views:
        (survey,) = load_backbone("cpu").survey([view], profile)
        modes = {
            "fast": Fields.fast(view, profile, True),
            "diffusion": survey.fields(profile, True),
        }
        proof, budget = trial_proof(rng), PRESETS[DEFAULT_PRESET].usual
        marks = {m: f.within(f.field(proof, 0, SERIAL_SECRET), budget)[0] for m, f in modes.items()}
        psnr = max(cv2.PSNR(view, stamp(view, field)) for field in marks.values())
        for mode, field in marks.items():
            marked = at_psnr(view, field, psnr)
            suspects = [redrawn(marked, 0), *(PLAIN[edit](marked, 0) for edit in EDITS)]
            residuals = (
                compare(Scene(view), suspect, TURNS[0], "cpu").residual for suspect in suspects
            )
            scores = (z_scores(residual, modes[mode].mask, [proof])[0] for residual in residuals)
            rows[mode].append((cv2.PSNR(view, marked), *scores))
    print_row("Median (least)", "PSNR", "autoencoder", EDITS)
    for mode, measured in rows.items():
        print_row(mode, (f"{np.median(c):.1f} ({c.min():.1f})" for c in np.array(measured).T))
    fast, diffusion = (np.median(measured, axis=0)[1] for measured in rows.values())
    print(f"Ratio of median z after the autoencoder: {diffusion / fast:.3f}")


if __name__ == "__main__":
    main()
