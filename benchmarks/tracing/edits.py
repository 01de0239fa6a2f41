"""The edits that a copy should survive, by group, and the suspects that must name nobody."""

from functools import partial

import numpy as np
from PIL import Image, ImageEnhance

from benchmarks import disguises
from benchmarks.speed import sharing
from benchmarks.speed.inputs import decoded, encoded
from watermark_engine.diffusion.networks import Autoencoder
from watermark_engine.evaluation.edits import LOADERS, PLAIN, Edit, in_turn
from watermark_engine.evaluation.settings import TABLE, Settings
from watermark_engine.published.pipeline import as_batch, as_pixels

Groups = dict[str, dict[str, Edit]]

# The mark is built from nothing of this one.
OTHER_AUTOENCODER = "stabilityai/sdxl-vae"


def _seeded(edit: sharing.Edit) -> Edit:
    return lambda pixels, seed: edit(pixels, np.random.default_rng(seed))


def _enhanced(kind: type, factor: float) -> Edit:
    return lambda pixels, seed: np.array(kind(Image.fromarray(pixels)).enhance(factor))


def _crop(share: float) -> Edit:
    return _seeded(partial(sharing.cropped, share=share))


def _chain(*edits: Edit) -> Edit:
    return partial(in_turn, list(edits))


def round_trip(autoencoder: Autoencoder) -> Edit:
    def redrawn(pixels: np.ndarray, seed: int) -> np.ndarray:
        latents = autoencoder.encode(as_batch(pixels, "cpu"))
        return as_pixels(autoencoder.decode(latents), pixels)

    return redrawn


QUICK: Groups = {
    "The paper's": {label: PLAIN[name] for name, label in TABLE.items() if name in PLAIN},
    "Sharing": {
        # The paper's edits include the same JPEG.
        **{name: _seeded(edit) for name, edit in sharing.EDITS.items() if name != "recompressed"},
        "grey": _enhanced(ImageEnhance.Color, 0),
    },
    "Harsh": {
        "JPEG 10": PLAIN["jpeg-10"],
        "Blur 3": PLAIN["blur-3.0"],
        "Brightness 0.2": _enhanced(ImageEnhance.Brightness, 0.2),
        "Contrast 0.2": _enhanced(ImageEnhance.Contrast, 0.2),
        "Quarter size": lambda pixels, seed: sharing.scaled(pixels, 0.25, 0.25),
        "Cropped to a tenth": _crop(0.1),
        "JPEG 40, cropped and darkened": _chain(PLAIN["jpeg-40"], _crop(0.5), PLAIN["brightness"]),
        "Five at once": _chain(
            *(PLAIN[name] for name in ("brightness", "contrast", "jpeg", "noise", "blur"))
        ),
    },
    "Disguises": {
        name: _chain(edit, lambda pixels, seed: decoded(encoded(pixels, quality=80)))
        for name, edit in {
            "Bent by 1%": lambda pixels, seed: disguises.bent(pixels, seed=seed),
            "Rippled": lambda pixels, seed: disguises.bent(pixels, 0.004, 16, seed),
            "Cut in nine": lambda pixels, seed: disguises.in_tiles(pixels),
            "Lettered over": lambda pixels, seed: disguises.lettered_over(pixels),
            "Negative": lambda pixels, seed: 255 - pixels,
        }.items()
    },
}


def load_slow() -> Groups:
    bm3d = LOADERS["bm3d"](Settings())
    return {"Slow": {"BM3D 0.1": bm3d, "Autoencoder": round_trip(Autoencoder(OTHER_AUTOENCODER))}}


def decoys(original: np.ndarray, copy: np.ndarray, other: np.ndarray) -> dict[str, np.ndarray]:
    """Suspects that are no copy of anything, though each is close to being one."""
    mark = copy.astype(int) - original
    return {
        "the original": original,
        "a JPEG of the original": decoded(encoded(original, quality=75)),
        "a crop of the original": _crop(0.5)(original, 0),
        "the mark on another picture": (other + mark).clip(0, 255).astype(np.uint8),
    }
