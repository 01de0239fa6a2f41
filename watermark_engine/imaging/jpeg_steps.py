"""Marking a JPEG where it lies: whole quantisation steps are added to its luma coefficients.

Chroma is never decoded and coded again, and a re-save with the same tables keeps every step.
"""

import math
from functools import lru_cache

import numpy as np
import torch
from scipy.sparse import csr_array

from watermark_engine.imaging import coefficients
from watermark_engine.imaging.containers import jpeg
from watermark_engine.imaging.stamp import stretch

# A step of this size in a coefficient moves its block by one level.
LEVEL = 8
# The finest detail in a field, in cycles per picture. More costs time and moves nothing.
FINEST_CYCLES = 160
# Steps fit a field badly, so they may spend more than its energy to carry it: between these
# multiples, by the size of the step. A coarse file's own noise hides more.
ENERGY_ALLOWANCES, STEP_PER_ALLOWANCE = (1.6, 4), 5
# The most mean squared error that steps may spend: 41 dB, leaving room for the decoder's rounding.
MOST_ERROR = 5.1
# The largest step in a flat block. Larger steps survive coarser re-saves, but show as squares.
FLAT_STEP = 2 * LEVEL
# A block hides a step that is larger by this share of its own detail.
MASKING = 0.5
# With less than this share of its blocks able to hide a step, a picture counts as flat.
LEAST_TEXTURE = 0.1
# Coefficients that the search for the threshold looks at: enough for about 1% in energy.
SEARCH_SAMPLES = 30_000
_LARGEST_COEFFICIENT = 1023
# How many codes of each length the standard's example table for luma has. Cameras use it as is.
_STANDARD_CODES = bytes((0x10, 0, 2, 1, 3, 3, 2, 4, 3, 5, 5, 4, 4, 0, 0, 1, 0x7D))


@lru_cache(maxsize=8)
def _projector(cells: int, samples: int) -> tuple[csr_array, int]:
    """Takes a line of a field to each block's lowest DCT coefficients, and how many those are."""
    orders = min(8, math.ceil(16 * FINEST_CYCLES / samples) + 1)
    stretched = stretch(torch.eye(cells), samples, cells)
    padded = torch.cat([stretched, stretched[-1:].expand(-samples % 8, -1)])
    waves = torch.cos(torch.outer(torch.arange(orders), torch.arange(8) + 0.5) * math.pi / 8)
    weights = (waves / waves.norm(dim=1, keepdim=True)) @ padded.reshape(-1, 8, cells)
    return csr_array(weights.flatten(0, 1).numpy()), orders


def _block_transform(field: torch.Tensor, height: int, width: int) -> np.ndarray:
    """The low DCT coefficients of the stretched field, without stretching it."""
    (down, rows), (across, columns) = map(_projector, field.shape, (height, width))
    low = torch.from_numpy(down @ (across @ field.numpy().T).T)
    by_block = low.unflatten(1, (-1, columns)).unflatten(0, (-1, rows)).transpose(1, 2)
    return by_block.contiguous().numpy()


def whole_steps(wanted: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """How many steps to move each coefficient of each block.

    Rounding `gain * wanted / steps` gives the most correlation with `wanted` for the error that it
    spends. The gain is raised until the change holds all of `wanted`, or the energy runs out.
    """
    blocks = wanted.reshape(-1, steps.size)
    # A stride that shares a factor with the row length would look at a few columns only.
    stride = 1 + wanted.size // SEARCH_SAMPLES
    while math.gcd(stride, wanted.shape[1]) > 1:
        stride += 1
    sample, sizes = blocks[::stride], steps.ravel()
    energy = float(np.vdot(sample, sample))
    allowance = np.clip(np.median(sizes[:3]) / STEP_PER_ALLOWANCE, *ENERGY_ALLOWANCES)
    allowed = min(allowance * energy, MOST_ERROR * LEVEL**2 * len(sample))
    low, high = 0.05, 200.0
    for _ in range(13):
        gain = math.sqrt(low * high)
        change = np.rint(sample * (gain / sizes)) * sizes
        if np.vdot(change, sample) <= energy and np.vdot(change, change) <= allowed:
            low = gain
        else:
            high = gain
    return np.rint(blocks * (low / sizes)).astype(np.int16).reshape(wanted.shape)


class _Plane:
    """One component's coefficients, which each rendering overwrites from the source's."""

    def __init__(self, values: np.ndarray, table: np.ndarray, size: tuple[int, int]) -> None:
        self.values = values
        self.table = np.maximum(table, 1).astype(np.float32)
        self.size = size
        self._source: np.ndarray | None = None
        self._hidden: np.ndarray | None = None

    def hidden_steps(self) -> np.ndarray:
        """The largest step that each block hides. First called before any step is added."""
        if self._hidden is None:
            weights = np.square(self.table).ravel()
            weights[0] = 0
            rows = self.values.reshape(*self.values.shape[:2], 64)
            detail = np.sqrt([np.square(row, dtype=np.float32) @ weights for row in rows])
            self._hidden = (FLAT_STEP + MASKING * detail)[..., None, None]
        return self._hidden

    def move(self, field: torch.Tensor, least_step: int, dc_step: float) -> None:
        wanted = _block_transform(field, *self.size)
        corner = (..., slice(wanted.shape[2]), slice(wanted.shape[3]))
        table = self.table[corner]
        if self._source is None:
            self._source = self.values[corner].copy()
        multiples = np.ceil(least_step / table)
        shows = table > self.hidden_steps() if table.max() > FLAT_STEP else None
        hidden = wanted if shows is None else np.where(shows, np.float32(0), wanted)
        moved = whole_steps(hidden, table * multiples)
        moved *= multiples.astype(np.int16)
        moved += self._source
        if shows is not None and dc_step != table[0, 0]:
            # Flat blocks move by one level. Where they are all there is, they move by just over
            # half of the source's step, which a re-save with its tables rounds up.
            is_flat = shows[..., 0, 0].mean() > 1 - LEAST_TEXTURE
            step = LEVEL * (1 + is_flat * (table[0, 0] // (2 * LEVEL)))
            rest = (wanted - hidden)[..., :1, :1]
            extra = whole_steps(rest, np.full((1, 1), step, np.float32))[..., 0, 0] * step
            moved[..., 0, 0] = np.rint((moved[..., 0, 0] * table[0, 0] + extra) / dc_step)
        self.values[corner] = moved.clip(-_LARGEST_COEFFICIENT, _LARGEST_COEFFICIENT, out=moved)


class JpegSteps:
    def __init__(self, source: jpeg.Jpeg) -> None:
        self.source = source
        # Without luma, all of R, G and B move; or C, M and Y, which JPEG stores as light.
        marked = source.components[: 1 if source.has_luma else 3]
        self.values, tables = coefficients.read(source)
        self.planes = [
            _Plane(self.values[index], tables[part.table], coefficients.plane_size(source, index))
            for index, part in enumerate(marked)
        ]
        # YCCK's luma is that of the inks.
        self.sign = -1 if len(source.components) == 4 and source.has_luma else 1
        self.optimise = not any(_STANDARD_CODES in b for b in source.bodies(jpeg.HUFFMAN_TABLES))
        # A DC step too coarse for flat blocks is made finer, if no other component uses its table.
        slots = [part.table for part in source.components]
        self.refines = tables[slots[0], 0, 0] > FLAT_STEP and slots.count(slots[0]) == 1

    def encode(self, field: torch.Tensor, least_step: int) -> bytes:
        """A file with no metadata. A larger `least_step` moves fewer coefficients, further."""
        for plane in self.planes:
            refined = self.refines and plane is self.planes[0]
            plane.move(self.sign * field, least_step, LEVEL if refined else plane.table[0, 0])
        written = coefficients.write(self.source, self.values, self.optimise or least_step > 1)
        coded = written.coded
        if self.refines:
            # libjpeg writes the first component's table first, with its DC step at the front.
            coded = coded[:5] + LEVEL.to_bytes(1 + (coded[4] >> 4)) + coded[6 + (coded[4] >> 4) :]
        return b"".join((jpeg.START, self.source.colour_segments(), coded, jpeg.END))
