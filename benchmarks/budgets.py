"""Each preset's PSNR and real LPIPS-VGG, and how far the estimate of it was out."""

from collections import defaultdict

import numpy as np

from benchmarks.common import identity, lpips_from, marker_of, on_pictures, print_row
from watermark_engine.diffusion.networks import Lpips
from watermark_engine.presets import PRESETS


@on_pictures
def main(views: list[np.ndarray]) -> None:
    """Use pictures that the profile was not built from."""
    lpips, rng, rows = Lpips(), np.random.default_rng(0), defaultdict(list)
    for view in views:
        real = lpips_from(lpips, view)
        for preset in PRESETS:
            copy = marker_of(view, preset).mark(*identity(rng, preset))
            rows[preset].append((copy.rendition.psnr, real(copy.rendition.view), copy.lpips))
    print_row("Preset", "PSNR: mean, least", "LPIPS: mean, most", "Over the limit", "Real/estimate")
    for preset, measured in rows.items():
        psnr, true, estimate = np.array(measured).T
        print_row(
            preset,
            f"{psnr.mean():.1f}, {psnr.min():.1f}",
            f"{true.mean():.4f}, {true.max():.4f}",
            str((true > PRESETS[preset].usual.most_lpips).sum()),
            "{:.2f} ({:.2f} to {:.2f})".format(*np.percentile(true / estimate, [50, 0, 100])),
        )


if __name__ == "__main__":
    main()
