"""The engine beside the `invisible-watermark` package, on arrays."""

from functools import partial
from statistics import median

import numpy as np

from benchmarks.common import print_row
from benchmarks.speed import shelf
from benchmarks.speed.inputs import Inputs
from benchmarks.speed.sharing import edited
from benchmarks.speed.timing import seconds, shown, table, typical
from watermark_engine import api
from watermark_engine.evaluation import baselines
from watermark_engine.judging.memory import MemoryCatalogue

BITS = np.arange(baselines.BITS) % 2
# The peers' times hardly depend on the picture, and they are slow.
PEER_RUNS = 5
LOOKUPS = ("recompressed", "halved", "cropped to a quarter", "in a screenshot")


def _print(work: str, time_s: float, peer: str, peer_s: float) -> None:
    print_row(work, shown(time_s), peer, shown(peer_s), f"{peer_s / time_s:.1f}× faster")


def _peer(method: str, pictures: list[np.ndarray]) -> tuple[float, float]:
    """Its times to encode and to decode."""
    baselines.load(method)
    return (
        typical(lambda pixels: baselines.encode(method, pixels, BITS), pictures),
        typical(partial(baselines.decode, method), pictures),
    )


def measure(inputs: Inputs) -> None:
    table("The engine, beside its peers", ("Work", "Time", "Peer", "Its time", "Ratio"))
    key, mark = api.new_key(), shelf.mark
    riva_encode, riva_decode = _peer("rivagan", inputs.small[:PEER_RUNS])
    svd_encode, _ = _peer("dwtdctsvd", inputs.small[:PEER_RUNS])
    _print("Mark 512², `standard`", typical(mark, inputs.small), "RivaGAN", riva_encode)
    subtle = typical(partial(mark, preset="subtle"), inputs.small)
    _print("Mark 512², `subtle`", subtle, "DwtDctSvd", svd_encode)

    catalogue = MemoryCatalogue()
    copies, look_up = shelf.register(catalogue, inputs.small), partial(shelf.named, catalogue)
    for edit in LOOKUPS:
        time_s = typical(look_up, edited(edit, copies))
        _print(f"Look up 512², {edit}", time_s, "RivaGAN", riva_decode)
    _print("Look up 512², unknown", typical(look_up, inputs.unknown), "RivaGAN", riva_decode)
    checks = []
    for pixels in inputs.small:
        marked = api.mark(pixels, key)
        checks.append(partial(api.detect, marked.pixels, key, marked.copy_id, original=pixels))
    _print(
        "`api.detect` 512², with the original", median(map(seconds, checks)), "RivaGAN", riva_decode
    )

    svd_encode, svd_decode = _peer("dwtdctsvd", inputs.large[:3])
    _print("Mark 12 MP, `standard`", typical(mark, inputs.large), "DwtDctSvd", svd_encode)
    catalogue = MemoryCatalogue()
    suspects = edited("recompressed", shelf.register(catalogue, inputs.large))
    time_s = typical(partial(shelf.named, catalogue), suspects)
    _print("Look up 12 MP, recompressed", time_s, "DwtDctSvd", svd_decode)
