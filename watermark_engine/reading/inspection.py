"""Looking for small changes, such as a retyped digit, pixel by pixel."""

from dataclasses import dataclass

import cv2
import numpy as np

from watermark_engine.imaging.stamp import LUMA
from watermark_engine.reading.prediction import Tone
from watermark_engine.reading.scene import Scene
from watermark_engine.retrieval.features import grey_of
from watermark_engine.signal import grid
from watermark_engine.signal.geometry import warp

# A place has changed when its detail, as an RMS over a window of so many pixels, differs by more
# than all of these together: so many levels, a multiple of the picture's usual difference, and a
# share of the detail there.
WINDOW, CHANGE_LEVELS, CHANGE_OVER_USUAL, CHANGE_OVER_DETAIL = 7, 5.0, 3.5, 0.5
# Clipping and glare change the strength of detail from place to place, within these factors.
GAINS = (0.75, 1.6)
# Detail of this RMS, in levels, is an edge.
EDGE_LEVELS = 10.0
# Detail is compared in the octaves between these blurs, each at the strength that the suspect kept.
BLURS = (0.7, 1.5, 3.0)
SAMPLES = 20_000
# Pixels this near the edge of the picture or of the suspect blend with what lies beyond.
RIM_PIXELS = 5


@dataclass(frozen=True)
class Inspection:
    # On the grid.
    changed: np.ndarray
    # By cell: the share of it that is edges, and the share of those that changed.
    edges: np.ndarray
    lost: np.ndarray
    # How many of the compared pixels make one that the suspect resolves.
    softness: float


def _octaves(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    fine, middle, coarse = (cv2.GaussianBlur(plane, (2 * round(2 * s) + 1,) * 2, s) for s in BLURS)
    return fine - middle, middle - coarse


def _strengths(octaves: np.ndarray, found: np.ndarray) -> np.ndarray:
    """How much of each octave the suspect kept, from samples, with changes weighted down."""
    weight = np.ones_like(found)
    for _ in range(3):
        gram = (octaves * weight) @ octaves.T + 10 * np.eye(2)
        kept = np.linalg.solve(gram, octaves * weight @ found + 10).astype(np.float32)
        weight = 1 / (1 + np.square((found - kept @ octaves) / EDGE_LEVELS))
    return kept


def _local_mean(plane: np.ndarray) -> np.ndarray:
    """Over the window around every second pixel."""
    return cv2.blur(plane, (WINDOW, WINDOW))[::2, ::2].copy()


def _on_grid(flags: np.ndarray) -> np.ndarray:
    """Whether any pixel is set, for each point of the grid."""
    rows, columns = np.divmod(np.flatnonzero(flags), flags.shape[1])
    size = np.minimum(flags.shape, grid.GRID)
    found = np.zeros(size, np.uint8)
    found[rows * size[0] // flags.shape[0], columns * size[1] // flags.shape[1]] = 1
    return cv2.resize(found, (grid.GRID, grid.GRID), interpolation=cv2.INTER_NEAREST_EXACT) > 0


def _inner(compared: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    reach = np.maximum(RIM_PIXELS, np.array(size[::-1]) // grid.GRID + 2)
    inner = cv2.resize(compared.astype(np.uint8), size)
    return cv2.erode(inner, np.ones(2 * reach + 1, np.uint8), borderValue=0) > 0


def inspect(
    scene: Scene,
    suspect: np.ndarray,
    placement: np.ndarray,
    flow: np.ndarray | None,
    size: tuple[int, int],
    tone: Tone | None,
    compared: np.ndarray,
) -> Inspection:
    """`compared` says, on the grid, where to look."""
    aligned = warp(suspect, placement, size, flow)
    known, found = scene.on_ground(aligned), grey_of(aligned)
    if tone is None:
        expected = grey_of(known)
    else:
        channels = grid.channels_of(known, tone.mix.device)
        expected = tone.grey(channels, channels.new_tensor(LUMA)).cpu().numpy()
    inner = _inner(compared, size)
    sample = np.flatnonzero(inner)[:: 1 + 2 * (inner.size // SAMPLES // 2)]
    if not len(sample):
        nothing = np.zeros((grid.CELLS, grid.CELLS))
        return Inspection(np.zeros_like(compared), nothing, nothing, 1)

    (fine, middle), found = _octaves(expected), cv2.add(*_octaves(found))
    kept = _strengths(np.stack([fine.flat[sample], middle.flat[sample]]), found.flat[sample])
    detail = cv2.addWeighted(fine, float(kept[0]), middle, float(kept[1]), 0)
    power, other, shared = map(_local_mean, (detail * detail, found * found, detail * found))
    gain = (shared / (power + 1e-3)).clip(*GAINS)
    error = np.sqrt((other - 2 * gain * shared + gain * gain * power).clip(0))
    strength, inner = np.sqrt(np.maximum(power, other).clip(0)), inner[::2, ::2]
    least = CHANGE_LEVELS + CHANGE_OVER_USUAL * float(np.median(error[inner][::7]))
    changed = (error > least + CHANGE_OVER_DETAIL * strength) & inner
    is_edge = (power > EDGE_LEVELS**2) & inner
    edges, lost = (
        grid.resize(f.astype(np.float32), grid.CELLS, grid.CELLS)
        for f in (is_edge, is_edge & changed)
    )
    return Inspection(
        _on_grid(changed), edges, lost / (edges + 1e-6), 1 / float(np.clip(kept.mean(), 0.25, 1))
    )
