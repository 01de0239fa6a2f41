"""How far an attacker must go to remove a `standard` mark, and what that costs the picture."""

from collections import defaultdict

import cv2
import numpy as np

from benchmarks.common import Registered, on_pictures, print_row
from benchmarks.disguises import bent, grained, levels
from benchmarks.speed.inputs import decoded, encoded

AVERAGED, GRAIN_PSNRS = (3, 10, 20, 30, 60), (30, 26, 22)
BENDS = ((0.01, 6), (0.03, 6), (0.01, 24), (0.01, 64))


def _attacked(copies: list[np.ndarray]) -> dict[str, np.ndarray]:
    return {
        "JPEG 75 alone": copies[0],
        **{f"The mean of {n} copies": levels(np.mean(copies[:n], axis=0)) for n in AVERAGED},
        **{f"Grain at {psnr} dB": grained(copies[0], psnr) for psnr in GRAIN_PSNRS},
        **{f"Bent by {by:.0%}, in {n} hills a side": bent(copies[0], by, n) for by, n in BENDS},
    }


@on_pictures
def main(views: list[np.ndarray]) -> None:
    """Each attack ends with a JPEG at quality 75. All of a picture's copies are tested."""
    rng, rows = np.random.default_rng(0), defaultdict(list)
    for view in views:
        registered = Registered(encoded(view, "PNG"))
        copies = [registered.mark(rng) for _ in range(max(AVERAGED))]
        for name, attacked in _attacked(copies).items():
            suspect = decoded(encoded(attacked, quality=75))
            rows[name].append((len(registered.look_up(suspect).matches), cv2.PSNR(view, suspect)))
    print_row("Attack", "Pictures with a copy named", "Copies named, median", "PSNR, median")
    for name, measured in rows.items():
        named, psnr = np.array(measured).T
        traced = f"{np.count_nonzero(named)} of {len(named)}"
        print_row(name, traced, f"{np.median(named):g}", f"{np.median(psnr):.0f}")


if __name__ == "__main__":
    main()
