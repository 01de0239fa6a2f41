"""A profile's card: what its basis was built from."""

import hashlib
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

from watermark_engine.basis.kernels import BAND_EDGES, NULL_SPACE_POWER
from watermark_engine.diffusion.networks import REVISIONS, VGG_WEIGHTS
from watermark_engine.profiles import Profile
from watermark_engine.signal.chips import CHIP_SHAPE


def card_of(
    profile: Profile, checkpoints: Mapping[str, Path], pictures: int, credit: str
) -> dict[str, object]:
    return {
        "profile": profile.number,
        "sha256": hashlib.sha256(profile.pack()).hexdigest(),
        "chips": CHIP_SHAPE,
        "bands_in_cycles_per_picture": list(pairwise(BAND_EDGES)),
        "null_space_power": NULL_SPACE_POWER,
        "checkpoints": [
            {"name": name, "revision": REVISIONS.get(name), "unet": (folder / "unet").is_dir()}
            for name, folder in checkpoints.items()
        ],
        "lpips_trunk": {"name": VGG_WEIGHTS, "revision": REVISIONS[VGG_WEIGHTS]},
        "pictures": {"count": pictures, "credit": credit},
    }
