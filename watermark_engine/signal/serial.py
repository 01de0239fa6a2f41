"""The serial: a copy's number, spelt so that it can be read with no reference.

Each byte chooses one of 256 Hadamard codes, laid over its own secret set of DCT coefficients.
"""

import hashlib
from functools import cache, lru_cache

import numpy as np
import torch
from scipy.linalg import hadamard

from watermark_engine.presets import SERIAL_BITS
from watermark_engine.signal import grid

SYMBOLS = SERIAL_BITS // 8
VALUES = 256
# The serial's band, in cycles per picture. Lower, the picture drowns it; higher, JPEG removes it.
LOWEST, HIGHEST = 28, 100


@cache
def _codes(device: torch.device) -> torch.Tensor:
    return torch.tensor(hadamard(VALUES) / VALUES**0.5).float().to(device)


@lru_cache(maxsize=4)
def _carriers(secret: bytes, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """The coefficients that carry each entry of each symbol's code, and their signed weights."""
    cycles = np.hypot(*np.indices((grid.GRID, grid.GRID))).ravel() / 2
    usable = np.flatnonzero((cycles >= LOWEST) & (cycles < HIGHEST))
    stream = hashlib.shake_256(b"nullguard/serial" + secret).digest(8 * len(usable))
    draws = np.frombuffer(stream, "<u8")
    # The lowest bit of a coefficient's draw is its sign, and the others shuffle it.
    order = np.argsort(draws >> 1, kind="stable")[: len(usable) - len(usable) % (SYMBOLS * VALUES)]
    order = order.reshape(SYMBOLS, VALUES, -1)
    weights = np.where(draws[order] & 1, 1, -1) / order.shape[-1] ** 0.5
    return torch.tensor(usable[order]).to(device), torch.tensor(weights).float().to(device)


def symbol_scores(spectra: torch.Tensor, secret: bytes) -> torch.Tensor:
    """How much cosine spectra hold of each value of each symbol: (..., SYMBOLS, VALUES)."""
    places, weights = _carriers(secret, spectra.device)
    carried = spectra.flatten(-2).index_select(-1, places.flatten()).unflatten(-1, places.shape)
    return (carried * weights).sum(-1) @ _codes(spectra.device)


def symbol_plane(amounts: torch.Tensor, secret: bytes) -> torch.Tensor:
    """The grid plane with these scores and no other content."""
    cosines, codes = grid.cosines(amounts.device), _codes(amounts.device)
    places, weights = _carriers(secret, amounts.device)
    coefficients = amounts.new_zeros(grid.GRID**2)
    coefficients[places] = (amounts @ codes)[..., None] * weights
    return cosines.T @ coefficients.reshape(grid.GRID, grid.GRID) @ cosines


def spell(serial: int, host_scores: torch.Tensor) -> torch.Tensor:
    """The amounts, of unit norm, that give the serial's symbols the greatest lead.

    `host_scores` is what the unmarked picture scores already, in the same units. The right value
    is raised and its nearest rivals are lowered, and a symbol that the picture favours costs less.
    """
    values = torch.tensor(list(serial.to_bytes(SYMBOLS, "big")), device=host_scores.device)
    right = torch.nn.functional.one_hot(values, VALUES).bool()
    own = host_scores[right][:, None]
    rivals = host_scores.masked_fill(right, -torch.inf)
    best_first = rivals.sort(descending=True).values[:, :-1]
    counts = torch.arange(2, VALUES + 1, device=rivals.device)

    # Many leads are tried at once. For each, the rivals are pressed down to a common level, and the
    # level that takes the least power is the highest of these running means (water-filling).
    leads = torch.linspace(-4, 1, 101, device=rivals.device)[:, None, None]
    levels = ((own - leads + best_first.cumsum(1)) / counts).amax(-1, keepdim=True)
    # A floor keeps every symbol readable against a reference, where the picture is no help.
    raised = (levels + leads - own).clamp(min=0.5 / SYMBOLS**0.5)
    amounts = torch.where(right, raised, -(rivals - levels).clamp(min=0))
    norms = amounts.norm(dim=(1, 2))
    chosen = (norms - 1).abs().argmin()
    return amounts[chosen] / norms[chosen]
