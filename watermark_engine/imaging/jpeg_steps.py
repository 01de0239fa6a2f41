"""Marking a JPEG where it lies: whole quantisation steps are added to its luma coefficients.

Chroma is never decoded and coded again, and a re-save with the same tables keeps every step.
"""

import math
from functools import cached_property, lru_cache

import numpy as np
import torch
from scipy.sparse import csr_array, eye_array, kron

from watermark_engine.imaging import coefficients
from watermark_engine.imaging.containers import jpeg

# Adding this much to a block's DC coefficient makes the block one level brighter.
LEVEL = 8
# A field has no detail finer than this, in cycles per point, so higher frequencies are skipped.
FINEST_CYCLES = 160 / 512
# A field with a side of more points than this holds fine layers.
UNLAYERED_POINTS = 512
# Whole steps only approximate a field, so they may spend a multiple of its energy. The multiple is
# the step's size over STEP_PER_ALLOWANCE, within these limits, as a coarse file's noise hides more.
ENERGY_ALLOWANCES, STEP_PER_ALLOWANCE = (1.6, 4), 5
# The most mean squared error that steps may spend: 41 dB, leaving room for the decoder's rounding.
MOST_ERROR = 5.1
# The largest step in a flat block. Larger steps survive coarser re-saves, but show as squares.
FLAT_STEP = 2 * LEVEL
# A textured block hides FLAT_STEP plus this share of the norm of its AC coefficients.
MASKING = 0.5
# With less than this share of its blocks able to hide a step, a picture counts as flat.
LEAST_TEXTURE = 0.1
# Coefficients that the search for the gain samples: enough for about 1% in energy.
SEARCH_SAMPLES = 30_000
_LARGEST_VALUE = 1023
# The start of the standard's example Huffman table. A file without it has optimised tables.
_STANDARD_CODES = bytes((0x10, 0, 2, 1, 3, 3, 2, 4, 3, 5, 5, 4, 4, 0, 0, 1, 0x7D))


@lru_cache(maxsize=8)
def _projector(cells: int, samples: int) -> tuple[csr_array, int]:
    """A matrix from one axis of a field to the blocks' low DCT terms, and their count per block."""
    frequencies = min(8, math.ceil(16 * FINEST_CYCLES * cells / samples) + 1)
    basis = np.cos(np.outer(np.arange(frequencies), np.arange(8) + 0.5) * math.pi / 8)
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    blocks = kron(eye_array(-(-samples // 8)), basis)
    return csr_array(blocks @ _stretcher(cells, samples), dtype=np.float32), frequencies


def _stretcher(cells: int, samples: int) -> csr_array:
    """`stretch` along one axis as a matrix, with the last sample repeated to fill its block."""
    reach = max(1, cells / samples)
    rows = np.arange(samples + -samples % 8)[:, None]
    centres = (rows.clip(max=samples - 1) + 0.5) * cells / samples - 0.5
    columns = np.floor(centres).astype(int) + np.arange(-int(reach), int(reach) + 2)
    weights = (1 - abs(columns - centres) / reach).clip(0) * (columns >= 0) * (columns < cells)
    weights /= weights.sum(1, keepdims=True)
    places = np.broadcast_to(rows, columns.shape).ravel(), columns.clip(0, cells - 1).ravel()
    return csr_array((weights.ravel(), places), (len(rows), cells))


def _block_transform(field: torch.Tensor, height: int, width: int) -> np.ndarray:
    """The field's low DCT coefficients at this size, as (block rows, block columns, u, v)."""
    (down, rows), (across, columns) = map(_projector, field.shape, (height, width))
    low = torch.from_numpy(down @ (across @ field.numpy().T).T)
    by_block = low.unflatten(1, (-1, columns)).unflatten(0, (-1, rows)).transpose(1, 2)
    return by_block.contiguous().numpy()


def whole_steps(wanted: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """How many steps to move each coefficient of each block.

    Rounding `gain * wanted / steps` gives the most correlation with `wanted` for the error that it
    spends. Bisection raises the gain until the change holds all of `wanted` or the energy runs out.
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

    @cached_property
    def largest_hidden_step(self) -> np.ndarray:
        """One value for each block. It is first read before any step is added."""
        weights = np.square(self.table).ravel()
        weights[0] = 0
        rows = self.values.reshape(*self.values.shape[:2], 64)
        ac_norm = np.sqrt([np.square(row, dtype=np.float32) @ weights for row in rows])
        return (FLAT_STEP + MASKING * ac_norm)[..., None, None]

    def move(self, field: torch.Tensor, least_step: int, dc_step: float) -> None:
        """Set `values` to the source's plus the field. `dc_step` is that of the output's table."""
        wanted = _block_transform(field, *self.size)
        low_frequencies = (..., slice(wanted.shape[2]), slice(wanted.shape[3]))
        table = self.table[low_frequencies]
        if self._source is None:
            self._source = self.values[low_frequencies].copy()
        multiples = np.ceil(least_step / table)
        would_show = table > self.largest_hidden_step if table.max() > FLAT_STEP else None
        hidden = wanted if would_show is None else np.where(would_show, np.float32(0), wanted)
        steps = whole_steps(hidden, table * multiples)
        if max(field.shape) > UNLAYERED_POINTS:
            # The layers are faint beside the rest, which lies in the DC terms, and at one gain for
            # both they would be rounded away.
            is_ac = np.arange(table.size).reshape(table.shape) > 0
            steps = np.where(is_ac, whole_steps(hidden * is_ac, table * multiples), steps)
        moved = steps * multiples.astype(np.int16) + self._source
        if would_show is not None and dc_step != table[0, 0]:
            # The finer DC step lets flat blocks move by one level. In a picture that is flat all
            # over they move by just over half of the source's step, which a re-save rounds up.
            is_flat = would_show[..., 0, 0].mean() > 1 - LEAST_TEXTURE
            step = LEVEL * (1 + (table[0, 0] // (2 * LEVEL) if is_flat else np.float32(0)))
            unmet_dc = (wanted - hidden)[..., :1, :1]
            extra = whole_steps(unmet_dc, np.full((1, 1), step, np.float32))[..., 0, 0] * step
            moved[..., 0, 0] = np.rint((moved[..., 0, 0] * table[0, 0] + extra) / dc_step)
        self.values[low_frequencies] = moved.clip(-_LARGEST_VALUE, _LARGEST_VALUE, out=moved)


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
        # YCCK's luma measures ink, so more of it is darker.
        self.sign = -1 if len(source.components) == 4 and source.has_luma else 1
        self.optimise = not any(_STANDARD_CODES in b for b in source.bodies(jpeg.HUFFMAN_TABLES))
        # A DC step too coarse for flat blocks is made finer, if no other component uses its table.
        slots = [part.table for part in source.components]
        self.refines_dc = tables[slots[0], 0, 0] > FLAT_STEP and slots.count(slots[0]) == 1

    def encode(self, field: torch.Tensor, least_step: int) -> bytes:
        """A file with no metadata. A larger `least_step` moves fewer coefficients, further."""
        for plane in self.planes:
            refined = self.refines_dc and plane is self.planes[0]
            plane.move(self.sign * field, least_step, LEVEL if refined else plane.table[0, 0])
        written = coefficients.write(self.source, self.values, self.optimise or least_step > 1)
        coded = written.coded
        if self.refines_dc:
            # Luma's table comes first: marker, length, a byte for its precision, then the DC step.
            step_bytes = 2 if coded[4] & 0xF0 else 1
            coded = coded[:5] + LEVEL.to_bytes(step_bytes) + coded[5 + step_bytes :]
        return b"".join((jpeg.START, self.source.colour_segments(), coded, jpeg.END))
