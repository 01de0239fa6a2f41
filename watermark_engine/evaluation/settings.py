"""What an evaluation can be asked for. Imports no torch, so that help is instant."""

from collections.abc import Iterable
from dataclasses import dataclass

from watermark_engine.presets import DEFAULT_PRESET

METHODS = {
    "nullguard": "NullGuard with reference",
    "nullguard-blind": "NullGuard no reference",
    "dwtdct": "DwtDct",
    "dwtdctsvd": "DwtDctSvd",
    "rivagan": "RivaGAN",
    "published": "Published method",
}
DEFAULT_METHODS = tuple(name for name in METHODS if name != "published")

# The columns of the paper's Table 1, in its order.
TABLE = {
    "clean": "No edit",
    "brightness": "Brightness 0.5",
    "contrast": "Contrast 0.5",
    "jpeg": "JPEG 50",
    "noise": "Noise 0.05",
    "blur": "Blur 5×5",
    "bm3d": "BM3D 0.1",
    "bmshj18": "Bmshj18",
    "cheng20": "Cheng20",
    "regeneration": "Zhao23",
    "combined": "Combined",
    "rotation": "Quarter turn",
}
# What "combined" applies, one after another.
COMBINED = tuple(name for name in TABLE if name not in ("clean", "combined", "rotation"))
# The paper's Figure 4: each point's edit, and its JPEG quality or blur radius.
JPEG_CURVE = {f"jpeg-{quality}": quality for quality in range(90, 0, -10)}
BLUR_CURVE = {f"blur-{sigma}": sigma for sigma in (0.5, 1.0, 1.5, 2.0, 2.5, 3.0)}
GROUPS: dict[str, Iterable[str]] = {
    "table": TABLE,
    "jpeg-curve": JPEG_CURVE,
    "blur-curve": BLUR_CURVE,
}


def _expanded(names: Iterable[str]) -> set[str]:
    return {edit for name in names for edit in GROUPS.get(name, [name])}


@dataclass(frozen=True)
class Settings:
    preset: str = DEFAULT_PRESET
    methods: tuple[str, ...] = DEFAULT_METHODS
    # Each holds names of edits and of groups.
    edits: tuple[str, ...] = tuple(GROUPS)
    skip: tuple[str, ...] = ()
    limit: int | None = None
    # Larger pictures are shrunk to the area of a square this wide.
    size: int = 512
    seed: int = 0
    device: str = "cpu"
    # Names or paths of weights, where the user gave them.
    checkpoint: str | None = None
    regeneration: str | None = None
    bmshj18: str | None = None
    cheng20: str | None = None

    def chosen_edits(self) -> list[str]:
        chosen = _expanded(self.edits) - _expanded(self.skip)
        return [edit for group in GROUPS.values() for edit in group if edit in chosen]


class NotRun(Exception):
    """A method or an edit lacks something. The message says how to supply it."""
