"""Small squares of large pictures: whether they are traced, and how visible the mark is at 100%."""

from collections import defaultdict
from pathlib import Path

import click
import cv2
import numpy as np

from benchmarks.common import Registered, lpips_from, print_row
from benchmarks.speed.inputs import decoded, encoded
from watermark_engine.diffusion.networks import Lpips
from watermark_engine.presets import PRESETS, PROFILE

SIDES, SQUARES = (512, 256), 3
TILE = 512


def _square(pixels: np.ndarray, side: int, seed: int) -> np.ndarray:
    top, left = np.random.default_rng(seed).integers(0, np.array(pixels.shape[:2]) - side + 1)
    return pixels[top : top + side, left : left + side]


def _tracing(uploads: list[bytes], rng: np.random.Generator) -> None:
    print_row("Profile", "Square", "Traced", "With the asset named", "Median z")
    for profile in range(1, PROFILE + 1):
        rows = defaultdict(list)
        for number, upload in enumerate(uploads):
            registered = Registered(upload, profile=profile)
            copy = registered.mark(rng)
            for side, square in ((s, number * SQUARES + n) for s in SIDES for n in range(SQUARES)):
                suspect = decoded(encoded(_square(copy, side, square), quality=80))
                unaided = registered.look_up(suspect).matches
                named = unaided or registered.look_up(suspect, is_named=True).matches
                rows[side].append((bool(unaided), bool(named), named[0].z if named else 0))
        for side, measured in rows.items():
            unaided, named, z = np.array(measured).T
            shares = (f"{share.mean():.0%}" for share in (unaided, named))
            print_row(str(profile), f"{side} px", shares, f"{np.median(z):.0f}")


def _visibility(uploads: list[bytes], rng: np.random.Generator) -> None:
    """Each upload is made lossless, since the budgets bind the mark before any lossy encoding."""
    lpips, rows = Lpips(), defaultdict(list)
    for number, upload in enumerate(uploads):
        original = decoded(upload)
        real = lpips_from(lpips, _square(original, TILE, number))
        for preset in PRESETS:
            copy = Registered(encoded(original, "TIFF"), preset).mark(rng)
            rows[preset].append((cv2.PSNR(original, copy), real(_square(copy, TILE, number))))
    print_row("Preset", "PSNR: mean, least", "LPIPS-VGG at 100%: mean, most")
    for preset, measured in rows.items():
        psnr, true = np.array(measured).T
        print_row(
            preset, f"{psnr.mean():.1f}, {psnr.min():.1f}", f"{true.mean():.4f}, {true.max():.4f}"
        )


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    uploads, rng = (
        [path.read_bytes() for path in sorted(folder.iterdir())],
        np.random.default_rng(0),
    )
    _visibility(uploads, rng)
    _tracing(uploads, rng)


if __name__ == "__main__":
    main()
