"""Laying a copy's fine layers over its field."""

import numpy as np
import torch
from torch.nn import functional

from watermark_engine.imaging.stamp import stretch
from watermark_engine.presets import Budget
from watermark_engine.records import Proof
from watermark_engine.signal.chips import layer_chips_of
from watermark_engine.signal.layers import SHARE, Layer, layer_mask


class Layering:
    """One picture's layers, masked and scaled once for all its copies."""

    def __init__(self, layers: list[Layer], grey: np.ndarray, budget: Budget, device: str) -> None:
        self._device = device
        amplitude = (SHARE * budget.most_error / len(layers)) ** 0.5
        self._masks = {
            layer: amplitude
            * torch.from_numpy(layer_mask(grey, layer.columns, layer.rows)).to(device)
            for layer in layers
        }
        # An upper limit on their mean squared error: interpolation takes some of it away.
        self.error = sum(mask.square().mean().item() for mask in self._masks.values())

    def over(self, field: torch.Tensor, proof: Proof) -> torch.Tensor:
        """The field with the layers added, on a grid of two points to each of the finest chips."""
        finest = next(iter(self._masks))
        size = 2 * finest.rows, 2 * finest.columns
        for layer, mask in self._masks.items():
            chips = mask * layer_chips_of(proof, layer, self._device)
            laid = functional.interpolate(chips[None, None], size, mode="bicubic")[0, 0]
            field = stretch(field, *size) + laid
        return field
