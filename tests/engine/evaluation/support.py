from functools import cache

from watermark_engine.diffusion.networks import Lpips


@cache
def real_lpips(device="cpu"):
    """Loaded once, since that takes seconds."""
    return Lpips(device)
