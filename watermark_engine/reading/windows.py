"""Carrying the residual of a window of a picture over to the grids that the chips lie on."""

import math

import numpy as np
import torch

from watermark_engine.reading.scene import Scene
from watermark_engine.signal import grid
from watermark_engine.signal.layers import Layer, LayerWeights, layer_mask, layers_of

# The lobes of the Lanczos filter: many to keep fine detail out of the grid, and for a layer as many
# as a chip has.
GRID_LOBES, CHIP_LOBES = 5, 2
# Where a window has more of a layer's chips than this, the rest of the mark is plenty.
MOST_CHIPS = 100_000


def _resampler(targets: range, count: int, start: float, length: float, lobes: int) -> np.ndarray:
    """A matrix from one axis of a window's grid to some of `count` points across the picture."""
    sources = start + (np.arange(grid.GRID) + 0.5) * length / grid.GRID
    pitch = max(1 / count, length / grid.GRID)
    apart = ((np.array(targets)[:, None] + 0.5) / count - sources) / pitch
    lanczos = np.sinc(apart) * np.sinc(apart / lobes) * (abs(apart) < lobes)
    return (lanczos * length / grid.GRID / pitch).astype(np.float32)


def on_whole_grid(residual: torch.Tensor, scene: Scene) -> torch.Tensor:
    if not scene.is_window:
        return residual
    (width, _, left), (_, height, top), _ = scene.box
    down, across = (
        residual.new_tensor(_resampler(range(grid.GRID), grid.GRID, *axis, GRID_LOBES))
        for axis in ((top, height), (left, width))
    )
    return down @ residual @ across.T


def on_layers(residual: torch.Tensor, scene: Scene, size: tuple[int, int]) -> list[LayerWeights]:
    """The weights on the layers of a picture of this size."""
    layers = layers_of(*size) if scene.is_window else []
    return [
        _on_layer(residual.cpu().numpy(), scene, layer)
        for layer in layers
        if layer.columns * layer.rows * np.linalg.det(scene.box) < MOST_CHIPS
    ]


def _on_layer(residual: np.ndarray, scene: Scene, layer: Layer) -> LayerWeights:
    (width, _, left), (_, height, top), _ = scene.box
    rows, columns = (
        range(int(start * count), min(count, math.ceil((start + length) * count)))
        for start, length, count in ((top, height, layer.rows), (left, width, layer.columns))
    )
    down = _resampler(rows, layer.rows, top, height, CHIP_LOBES)
    across = _resampler(columns, layer.columns, left, width, CHIP_LOBES)
    amplitude = layer_mask(scene.grey, len(columns), len(rows))
    weights = np.zeros((len(rows), layer.padded_columns), np.float32)
    weights[:, columns] = down @ residual @ across.T * amplitude * layer.pitch**2
    return LayerWeights(layer, rows, weights)
